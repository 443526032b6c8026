//! Finds the pods that were deleted while nobody watched. The API has no trace of them, but the node
//! may still have their files, and the store a stream that stops short.

use tailspool_journal::{Labels, StreamName};
use tokio::task::block_in_place;

use super::ledger::{self, Ledger, Stage};
use super::output::{decode, digest};
use super::pod::{Pod, PodId};
use super::recorder::{NAME_LABEL, NAMESPACE_LABEL, NODE_LABEL, UID_LABEL};
use super::{Shared, node};

/// Oldest first. `is_known` is true of the pods that are being collected.
pub(super) async fn on_the_node(shared: &Shared, is_known: impl Fn(&PodId) -> bool) -> Vec<Pod> {
    let Some(root) = &shared.options.node_logs else { return Vec::new() };
    let mut departed = Vec::new();
    for pod in block_in_place(|| node::pods(root)) {
        // Its labels went with it, so only its stream can show that a selector matched.
        let was_selected = || {
            let labels = block_in_place(|| labels(shared, &pod.id.stream()));
            shared.options.selector.is_none() || labels.get(UID_LABEL) == Some(&pod.id.uid)
        };
        if is_in_scope(shared, &pod.id)
            && !is_known(&pod.id)
            && was_selected()
            && is_gone(shared, &pod.id).await
        {
            departed.push(pod);
        }
    }
    departed
}

/// A stream that cannot be looked at now is left for the next start.
pub(super) async fn in_the_store(shared: &Shared, known: &[StreamName]) -> Vec<Pod> {
    let names = block_in_place(|| shared.environment.store().list()).unwrap_or_default();
    let mut departed = Vec::new();
    for name in names.iter().filter(|name| known.binary_search(name).is_err()) {
        if let Some(id) = block_in_place(|| unclosed_pod(shared, name))
            && is_gone(shared, &id).await
        {
            departed.push(Pod { id, deleted: true, ..Pod::default() });
        }
        // So that a stop need not wait for a large store.
        tokio::task::yield_now().await;
    }
    departed
}

fn unclosed_pod(shared: &Shared, name: &StreamName) -> Option<PodId> {
    let mut labels = labels(shared, name);
    let (namespace, pod) = (labels.remove(NAMESPACE_LABEL)?, labels.remove(NAME_LABEL)?);
    let id = PodId { namespace, name: pod, uid: labels.remove(UID_LABEL)? };
    let on_our_node = shared.options.node.iter().all(|node| labels.get(NODE_LABEL) == Some(node));
    if !on_our_node || !is_in_scope(shared, &id) || id.stream() != *name {
        return None;
    }
    // It may be another collector's stream, whose labels and limits are not ours to set.
    let ledger: Ledger = decode(&shared.environment.peek(name, ledger::KEY)?)?;
    let is_ours = ledger.cluster == digest(&shared.cluster.url);
    (is_ours && ledger.stage != Stage::Deleted).then_some(PodId { uid: ledger.uid, ..id })
}

fn labels(shared: &Shared, name: &StreamName) -> Labels {
    shared.environment.store().info(name).map(|info| info.labels).unwrap_or_default()
}

fn is_in_scope(shared: &Shared, pod: &PodId) -> bool {
    shared.cluster.namespace.iter().all(|namespace| *namespace == pod.namespace)
}

async fn is_gone(shared: &Shared, pod: &PodId) -> bool {
    let now = shared.cluster.look_up(pod).await;
    now.is_ok_and(|now| now.is_none_or(|now| PodId::of(&now) != *pod))
}
