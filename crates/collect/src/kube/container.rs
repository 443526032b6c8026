//! Records one container: for each instance in turn `started`, its lines and `exited`, each once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::output::{BACKOFF, Output, digest};
use super::pod::{Container, Instance, Pod, PodId};
use super::{Shared, api, node, notes};
use crate::item::Item;
use crate::overlap::Nanos;
use crate::{Result, Stream};

/// How long records are held back for the sake of their order.
const ORDER_TIMEOUT: Duration = Duration::from_secs(10);
/// A failure this long after the last is a new one.
const RECOVERED: Duration = Duration::from_secs(60);

pub(super) struct Job {
    pub shared: Arc<Shared>,
    pub stream: Stream,
    pub id: PodId,
    pub name: String,
    pub pod: watch::Sender<Pod>,
    /// Signals that the init containers before this one are stored.
    pub turn: Option<CancellationToken>,
    /// Signals the same of this one.
    pub passed: CancellationToken,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ContainerCheckpoint {
    uid: String,
    /// The number, id and start of the last instance whose `started` is stored.
    instance: Option<(u32, Option<u64>, Option<Nanos>)>,
    exited: bool,
    /// A digest of the reason in the last `waiting` since then.
    waiting: Option<u64>,
    pub lines: Lines,
}

pub(super) type ContainerOutput = Output<ContainerCheckpoint>;

/// The position in that instance's log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Lines {
    #[default]
    Unread,
    Api(Vec<u8>),
    Node(node::Stage),
}

impl ContainerCheckpoint {
    fn new(uid: &str, instance: Option<&Instance>) -> Self {
        let instance = instance.map(|it| (it.number, it.id, it.started));
        Self { uid: uid.into(), instance, ..Self::default() }
    }

    fn instance(&self) -> Option<Instance> {
        let (number, id, started) = self.instance?;
        Some(Instance { number, id, started, ..Instance::default() })
    }
}

impl Job {
    pub async fn run(self) -> Result<()> {
        let _passed = self.passed.clone().drop_guard();
        let mut backoff = BACKOFF;
        loop {
            let began = Instant::now();
            let Err(error) = self.record().await else { return Ok(()) };
            if began.elapsed() > RECOVERED {
                backoff.reset();
            }
            self.shared.wait_out(error, self.stream.name(), &mut backoff).await?;
        }
    }

    async fn record(&self) -> Result<()> {
        let mut output = ContainerOutput::open(&self.stream, &format!("kube/{}", self.name))?;
        if output.checkpoint.uid != self.id.uid {
            output.checkpoint = ContainerCheckpoint::new(&self.id.uid, None);
        }
        loop {
            let unfinished = output.checkpoint.instance().filter(|_| !output.checkpoint.exited);
            let Some(instance) = unfinished else {
                if self.start_next(&mut output).await? {
                    continue;
                }
                return Ok(());
            };
            // A position in the files is none in the API, so an instance is read in one way
            // throughout.
            match (&self.shared.options.node_logs, &output.checkpoint.lines) {
                (Some(root), Lines::Unread | Lines::Node(_)) => {
                    node::drain(self, root, &instance, &mut output).await?;
                }
                _ => api::drain(self, &instance, &mut output).await?,
            }
            if !self.is_once() {
                let is_told =
                    |pod: &Pod| pod.is_over() || pod.exit(&self.name, &instance).is_some();
                self.wait_for(Duration::from_secs(1), is_told).await;
            }
            if !self.has_ended(&instance) {
                return Ok(());
            }
            let exit = self.pod.borrow().exit(&self.name, &instance).cloned();
            let exited = notes::exited(&self.id.uid, &self.name, &instance, exit.as_ref());
            output.record(&[exited], |checkpoint| {
                (checkpoint.exited, checkpoint.lines) = (true, Lines::Unread)
            })?;
        }
    }

    /// Waits for an instance after the last, and stores its `started`. False if none will come.
    async fn start_next(&self, output: &mut ContainerOutput) -> Result<bool> {
        let (last, mut changes) = (output.checkpoint.instance(), self.pod.subscribe());
        let (container, next) = loop {
            let is_over = changes.borrow_and_update().is_over();
            if let Some(root) = &self.shared.options.node_logs {
                node::find_instances(self, root);
            }
            let container = self.pod.borrow().container(&self.name).cloned().unwrap_or_default();
            let next = last.as_ref().map_or(container.instances.first(), |it| container.after(it));
            if let Some(next) = next.cloned() {
                break (container, next);
            }
            self.note_waiting(&container, output)?;
            let exit = container.instances.last().and_then(|last| last.exit.as_ref());
            if exit.is_some_and(|exit| exit.code == 0) {
                self.passed.cancel();
            }
            if is_over || self.is_once() {
                return Ok(false);
            }
            let _ = match self.shared.options.node_logs {
                Some(_) => timeout(node::LOOK_FOR_FILES, changes.changed()).await.ok(),
                None => Some(changes.changed().await),
            };
        };
        if let (Some(turn), None) = (&self.turn, &last) {
            let _ = timeout(ORDER_TIMEOUT, turn.cancelled()).await;
        }
        let expected = last.map_or(0, |last| last.number.saturating_add(1));
        let gap = Some(next.number.saturating_sub(expected)).filter(|&missed| missed > 0);
        let gap = gap.map(|missed| {
            let instances = if missed == 1 { "instance" } else { "instances" };
            let name = &self.name;
            let text = format!("the logs of {missed} earlier {instances} of {name} are gone");
            Item::gap(name, text).at(next.started)
        });
        let started = notes::started(&self.id.uid, &container, &next);
        output.importer.break_off(&self.name);
        output.record(&Vec::from_iter(gap.into_iter().chain([started])), |checkpoint| {
            *checkpoint = ContainerCheckpoint::new(&self.id.uid, Some(&next));
        })?;
        Ok(true)
    }

    fn note_waiting(&self, container: &Container, output: &mut ContainerOutput) -> Result<()> {
        let Some(waiting) = &container.waiting else { return Ok(()) };
        let reason = Some(digest(&waiting.reason));
        if reason == output.checkpoint.waiting {
            return Ok(());
        }
        let note = notes::waiting(&self.id.uid, &self.name, waiting);
        output.record(&[note], |checkpoint| checkpoint.waiting = reason)
    }

    pub fn is_once(&self) -> bool {
        self.shared.environment.once()
    }

    pub fn has_ended(&self, instance: &Instance) -> bool {
        self.pod.borrow().has_ended(&self.name, instance)
    }

    /// False if the time ran out first.
    pub async fn wait_for(&self, limit: Duration, condition: impl FnMut(&Pod) -> bool) -> bool {
        timeout(limit, self.pod.subscribe().wait_for(condition)).await.is_ok()
    }
}
