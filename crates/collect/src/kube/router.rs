//! Watches pods and their events, and hands each to the recorder of its stream.
//!
//! It never waits for a recorder, so a stream whose disk is slow holds up no other.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use k8s_openapi::api::core::v1 as core;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use tailspool_journal::StreamName;
use tokio::sync::{Semaphore, mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, interval_at, timeout};
use tokio_util::sync::CancellationToken;

use super::cluster::{Failure, REQUEST_TIMEOUT};
use super::notes::PodEvent;
use super::pod::{Pod, PodId};
use super::recorder::{Assignment, Message, Recorder};
use super::{Shared, departed, joined, node};
use crate::Result;

/// Events can come before their pod, and after it.
const MAX_STRAYS: usize = 4096;
const LINGER: Duration = Duration::from_secs(60);
/// With `once`, how many streams are read at a time.
const AT_ONCE: usize = 16;
const VERBS: &str = "list and watch";

pub(super) struct Router {
    shared: Arc<Shared>,
    routes: BTreeMap<StreamName, Route>,
    recorders: JoinSet<Result<()>>,
    turns: Arc<Semaphore>,
    strays: VecDeque<PodEvent>,
    /// What the lists that are under way have held so far.
    listed_pods: Vec<Pod>,
    listed_events: Vec<PodEvent>,
    /// The watches whose trouble the user has been told of, and whether it was a refusal.
    troubled: HashSet<(&'static str, bool)>,
}

struct Route {
    inbox: mpsc::UnboundedSender<Message>,
    pods: Vec<Tracked>,
}

struct Tracked {
    id: PodId,
    pod: watch::Sender<Pod>,
    released: CancellationToken,
    /// Its recorder was done with it at the last tidying already.
    lingered: bool,
}

impl Router {
    pub fn new(shared: Arc<Shared>) -> Self {
        let turns = if shared.environment.once() { AT_ONCE } else { Semaphore::MAX_PERMITS };
        let turns = Arc::new(Semaphore::new(turns));
        let (routes, recorders, strays, listed_pods, listed_events, troubled) = Default::default();
        Self { shared, routes, recorders, turns, strays, listed_pods, listed_events, troubled }
    }

    pub async fn run(mut self) -> Result<()> {
        let shared = self.shared.clone();
        let Shared { cluster, options, environment, .. } = &*shared;
        let selection = watcher::Config {
            label_selector: options.selector.clone(),
            field_selector: options.node.as_ref().map(|node| format!("spec.nodeName={node}")),
            ..watcher::Config::default()
        };
        let mut pods = watcher(cluster.all(), selection).default_backoff().boxed();
        let of_pods = watcher::Config::default().fields("involvedObject.kind=Pod");
        let mut events = watcher(cluster.all(), of_pods).default_backoff().boxed();

        // What fails before the first list is complete is a mistake in the setup.
        while !self.on_pod(self.first(&mut pods, "pods").await?).await {}
        let known: Vec<_> = self.routes.keys().cloned().collect();
        let its = shared.clone();
        let mut sweep = JoinSet::new();
        sweep.spawn(async move { departed::in_the_store(&its, &known).await });
        if environment.once() {
            sweep.join_all().await.into_iter().for_each(|pods| self.track_departed(pods));
            let listed = async {
                while !self.on_event(self.first(&mut events, "events").await?) {}
                Ok(())
            };
            let listed = listed.await;
            return self.finish().await.and(listed);
        }

        let mut tidying = interval_at(Instant::now() + LINGER, LINGER);
        tidying.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(change) = pods.next() => if let Some(change) = self.heed(change, "pods")? {
                    self.on_pod(change).await;
                },
                Some(change) = events.next() => if let Some(change) = self.heed(change, "events")? {
                    self.on_event(change);
                },
                Some(Ok(pods)) = sweep.join_next() => self.track_departed(pods),
                Some(ended) = self.recorders.join_next() => joined(ended)?,
                _ = tidying.tick() => self.tidy(),
            }
        }
    }

    async fn first<K>(
        &self,
        changes: &mut (impl StreamExt<Item = watcher::Result<Event<K>>> + Unpin),
        resource: &str,
    ) -> Result<Event<K>> {
        let failure = match timeout(REQUEST_TIMEOUT, changes.next()).await {
            Ok(Some(Ok(change))) => return Ok(change),
            Ok(Some(Err(error))) => error.into(),
            _ => Failure::unanswered("the request timed out"),
        };
        Err(self.shared.cluster.explain(&failure, VERBS, resource))
    }

    /// A watch that fails is tried again. Lines are collected even without events.
    fn heed<K>(
        &mut self,
        change: watcher::Result<Event<K>>,
        resource: &'static str,
    ) -> Result<Option<Event<K>>> {
        let failure: Failure = match change {
            Ok(change) => {
                if matches!(change, Event::Apply(_) | Event::Delete(_)) {
                    self.troubled.retain(|(troubled, _)| *troubled != resource);
                }
                return Ok(Some(change));
            }
            Err(error) => error.into(),
        };
        let error = self.shared.cluster.explain(&failure, VERBS, resource);
        if self.shared.cluster.lacks_permission(&failure) && resource == "pods" {
            return Err(error);
        }
        // 410 only asks for a new list.
        if failure.status != Some(410) && self.troubled.insert((resource, failure.is_forbidden())) {
            self.shared.environment.notice(format_args!("{error}; trying again"));
        }
        Ok(None)
    }

    /// True when a list is complete.
    async fn on_pod(&mut self, change: Event<core::Pod>) -> bool {
        match change {
            Event::Init => self.listed_pods.clear(),
            Event::InitApply(pod) => {
                self.update(&pod);
                self.listed_pods.push(Pod::of(&pod));
            }
            Event::InitDone => {
                self.reconcile().await;
                return true;
            }
            Event::Apply(pod) if !self.update(&pod) => self.track_if_here(Pod::of(&pod)),
            Event::Apply(_) => {}
            Event::Delete(pod) => {
                self.update(&pod);
                self.depart(&PodId::of(&pod)).await;
            }
        }
        false
    }

    /// Older pods go first, so that each stream has them in order.
    async fn reconcile(&mut self) {
        let listed = std::mem::take(&mut self.listed_pods);
        let uids: HashSet<_> = listed.iter().map(|pod| &pod.id.uid).collect();
        let tracked = self.routes.values().flat_map(|route| &route.pods).map(|it| it.id.clone());
        for missing in Vec::from_iter(tracked.filter(|id| !uids.contains(&id.uid))) {
            self.depart(&missing).await;
        }
        let is_known = |id: &PodId| uids.contains(&id.uid) || self.tracked(id).is_some();
        let departed = departed::on_the_node(&self.shared, is_known).await;
        for (index, pod) in departed.iter().enumerate() {
            let later = departed[index + 1..].iter().chain(&listed);
            let successors = later.filter(|later| later.id.name == pod.id.name);
            self.track(pod.clone(), successors.map(|later| later.id.uid.clone()).collect());
        }
        for pod in listed {
            if self.live(&pod.id).is_none() {
                self.track_if_here(pod);
            }
        }
    }

    fn tracked(&self, id: &PodId) -> Option<&Tracked> {
        self.routes.get(&id.stream())?.pods.iter().rfind(|tracked| tracked.id == *id)
    }

    fn live(&self, id: &PodId) -> Option<&Tracked> {
        self.tracked(id).filter(|it| !it.released.is_cancelled() && !it.pod.is_closed())
    }

    /// False if the pod is not being collected.
    fn update(&self, pod: &core::Pod) -> bool {
        let tracked = self.live(&PodId::of(pod));
        tracked.map(|tracked| tracked.pod.send_if_modified(|known| known.learn(pod))).is_some()
    }

    /// A watch cannot tell a pod that was deleted from one whose labels no longer match.
    async fn depart(&self, id: &PodId) {
        let Some(tracked) = self.live(id) else { return };
        if self.shared.options.selector.is_some()
            && let Ok(Some(now)) = self.shared.cluster.look_up(id).await
            && PodId::of(&now) == *id
        {
            return tracked.released.cancel();
        }
        tracked.pod.send_modify(|pod| pod.deleted = true);
    }

    fn track_if_here(&mut self, pod: Pod) {
        let options = &self.shared.options;
        let files = options.node_logs.as_deref().filter(|_| options.node.is_none());
        if files.is_none_or(|root| node::has(root, &pod.id)) {
            self.track(pod, Vec::new());
        }
    }

    /// Where a later pod has the stream already, its recorder has closed the earlier one.
    fn track_departed(&mut self, pods: Vec<Pod>) {
        for pod in pods {
            if !self.routes.contains_key(&pod.id.stream()) {
                self.track(pod, Vec::new());
            }
        }
    }

    fn track(&mut self, pod: Pod, successors: Vec<String>) {
        let (id, released) = (pod.id.clone(), CancellationToken::new());
        let route = self.routes.entry(id.stream()).or_insert_with(|| {
            let (inbox, messages) = mpsc::unbounded_channel();
            let recorder = Recorder::new(self.shared.clone(), id.stream());
            let turns = self.turns.clone();
            self.recorders.spawn(async move {
                let _turn = turns.acquire().await;
                recorder.run(messages).await
            });
            Route { inbox, pods: Vec::new() }
        });
        let mut events = Vec::from_iter(self.strays.iter().filter(|it| it.pod == id).cloned());
        events.sort_by_key(|event| event.time);
        let (pod, changes) = watch::channel(pod);
        let tracked = Tracked { id, pod: pod.clone(), released: released.clone(), lingered: false };
        route.pods.push(tracked);
        let assignment = Assignment { pod, changes, released, successors };
        let _ = route.inbox.send(Message::Pod(assignment, events));
    }

    /// True when a list is complete.
    fn on_event(&mut self, change: Event<core::Event>) -> bool {
        let (event, is_listed) = match change {
            Event::Init | Event::Delete(_) => return false,
            Event::InitDone => {
                // A list is in order of name.
                let mut listed = std::mem::take(&mut self.listed_events);
                listed.sort_by_key(|event| event.time);
                listed.into_iter().for_each(|event| self.deliver(event));
                return true;
            }
            Event::InitApply(event) => (PodEvent::of(event), true),
            Event::Apply(event) => (PodEvent::of(event), false),
        };
        match event {
            Some(it) if is_listed && self.tracked(&it.pod).is_some() => self.listed_events.push(it),
            Some(event) => self.deliver(event),
            None => {}
        }
        false
    }

    fn deliver(&mut self, event: PodEvent) {
        if self.tracked(&event.pod).is_some_and(|tracked| !tracked.released.is_cancelled()) {
            let _ = self.routes[&event.pod.stream()].inbox.send(Message::Event(event));
        } else {
            self.strays.drain(..self.strays.len().saturating_sub(MAX_STRAYS - 1));
            self.strays.push_back(event);
        }
    }

    fn tidy(&mut self) {
        self.routes.retain(|_, route| {
            route.pods.retain_mut(|it| !std::mem::replace(&mut it.lingered, it.pod.is_closed()));
            !route.pods.is_empty()
        });
    }

    /// One pod's failure does not keep the others from being read.
    async fn finish(mut self) -> Result<()> {
        self.routes.clear();
        let mut outcome = Ok(());
        while let Some(ended) = self.recorders.join_next().await {
            outcome = outcome.and(joined(ended));
        }
        outcome
    }
}
