//! Records one stream: the pods that have had its name, one after the other, and their events.
//!
//! A pod is closed only once its containers are drained, and the next begins only then. The stream
//! is open only while a pod in it can still print, so finished pods cost no descriptors.

use std::collections::VecDeque;
use std::sync::Arc;

use tailspool_journal::{Labels, StreamName};
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinSet, block_in_place};
use tokio_util::sync::CancellationToken;

use super::container::Job;
use super::ledger::{self, Ledger, Stage};
use super::notes::{self, PodEvent};
use super::output::{BACKOFF, Output, digest};
use super::pod::Pod;
use super::{Shared, joined};
use crate::item::Item;
use crate::{Claim, Result, Stream};

/// These are OpenTelemetry's names.
pub(super) const NAMESPACE_LABEL: &str = "k8s.namespace.name";
pub(super) const NAME_LABEL: &str = "k8s.pod.name";
pub(super) const UID_LABEL: &str = "k8s.pod.uid";
pub(super) const NODE_LABEL: &str = "k8s.node.name";

const DELETED_UNSEEN: &str =
    "the pod was deleted while it was not being collected; its last lines may be missing";

pub(super) enum Message {
    /// With its events that came before it.
    Pod(Assignment, Vec<PodEvent>),
    Event(PodEvent),
}

pub(super) struct Assignment {
    pub pod: watch::Sender<Pod>,
    /// Kept until the pod is done with.
    pub changes: watch::Receiver<Pod>,
    /// Signals that the pod lives on, but is no longer selected.
    pub released: CancellationToken,
    /// The uids of pods that are known to have had its name after it.
    pub successors: Vec<String>,
}

/// The containers of the first pod that have been given a task.
#[derive(Default)]
struct Started {
    /// For each, the signal that it and the init containers before it are stored.
    turns: Vec<Option<CancellationToken>>,
    /// Those tasks read only what was there, which is not all if the pod has ended since.
    stops_short: bool,
}

pub(super) struct Recorder {
    shared: Arc<Shared>,
    name: StreamName,
    pods: VecDeque<Assignment>,
    events: Vec<PodEvent>,
    containers: JoinSet<Result<()>>,
    started: Started,
    labels: Labels,
    ledger: Option<Output<Ledger>>,
    open: Option<(Stream, Claim)>,
}

impl Recorder {
    pub fn new(shared: Arc<Shared>, name: StreamName) -> Self {
        let (pods, events, containers, started, labels, ledger, open) = Default::default();
        Self { shared, name, pods, events, containers, started, labels, ledger, open }
    }

    /// Ends once the inbox is closed and nothing is left to read.
    pub async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Message>) -> Result<()> {
        let mut is_last = false;
        while !(is_last && self.containers.is_empty()) {
            let (changes, released) = match self.pods.front_mut() {
                Some(first) => (Some(&mut first.changes), Some(first.released.clone())),
                None => (None, None),
            };
            tokio::select! {
                message = inbox.recv(), if !is_last => match message {
                    Some(Message::Pod(pod, events)) => {
                        self.pods.push_back(pod);
                        self.events.extend(events);
                    }
                    Some(Message::Event(event)) => self.events.push(event),
                    None => is_last = true,
                },
                Some(ended) = self.containers.join_next() => joined(ended)?,
                Some(()) = async { changes?.changed().await.ok() } => {}
                Some(()) = async { released?.cancelled().await; Some(()) } => {
                    self.containers.shutdown().await;
                    self.next_pod();
                }
            }
            let mut backoff = BACKOFF;
            while let Err(error) = block_in_place(|| self.advance()) {
                self.ledger = None;
                self.shared.wait_out(error, &self.name, &mut backoff).await?;
            }
        }
        Ok(())
    }

    fn next_pod(&mut self) {
        self.pods.pop_front();
        self.started.turns.clear();
    }

    /// Stores all that can be stored now. After an error it can be called again.
    fn advance(&mut self) -> Result<()> {
        while let Some(first) = self.pods.front_mut() {
            let pod = first.changes.borrow_and_update().clone();
            if self.begin(&pod)? {
                self.record_events()?;
                if !self.carry_on(&pod)? {
                    break;
                }
            }
            self.next_pod();
        }
        self.record_events()?;
        if self.containers.is_empty() {
            (self.ledger, self.open) = (None, None);
        }
        Ok(())
    }

    /// Puts the ledger on the pod. False if the stream has moved past it.
    fn begin(&mut self, pod: &Pod) -> Result<bool> {
        let uid = &pod.id.uid;
        if pod.deleted {
            let ledger = self.ledger()?.checkpoint.clone();
            let is_past = match ledger.uid == *uid {
                true => ledger.stage == Stage::Deleted,
                false => ledger.had(uid) || self.pods[0].successors.contains(&ledger.uid),
            };
            if is_past {
                return Ok(false);
            }
        }
        self.label(pod)?;
        let cluster = digest(&self.shared.cluster.url);
        let output = self.ledger()?;
        let Ledger { uid: last, stage, .. } = &output.checkpoint;
        if last != uid {
            let mut notes = deletion(last, *stage);
            notes.push(notes::pod_created(pod));
            output.record(&notes, |ledger| ledger.begin(cluster, uid))?;
        } else if *stage == Stage::Deleted {
            // A static pod keeps its uid.
            output.record(&[], |ledger| ledger.stage = Stage::Open)?;
        }
        Ok(true)
    }

    /// Starts its containers' tasks or, after them, stores its end. True once it is done with.
    fn carry_on(&mut self, pod: &Pod) -> Result<bool> {
        if self.ledger()?.checkpoint.stage == Stage::Open {
            if self.started.stops_short && self.containers.is_empty() && pod.is_over() {
                self.started.turns.clear();
            }
            if self.started.turns.is_empty() {
                self.started.stops_short = self.shared.environment.once() && !pod.is_over();
            }
            self.start_containers(pod)?;
        }
        if !self.containers.is_empty() {
            return Ok(false);
        }
        let output = self.ledger()?;
        if let (Some(outcome), Stage::Open) = (&pod.outcome, output.checkpoint.stage) {
            let finished = notes::pod_finished(&pod.id.uid, outcome);
            output.record(&[finished], |ledger| ledger.stage = Stage::Finished)?;
        }
        if pod.deleted {
            // Containers answer for their own losses.
            let stage =
                if pod.containers.is_empty() { output.checkpoint.stage } else { Stage::Finished };
            output.record(&deletion(&pod.id.uid, stage), |it| it.stage = Stage::Deleted)?;
        }
        Ok(pod.deleted)
    }

    fn start_containers(&mut self, pod: &Pod) -> Result<()> {
        for container in pod.containers.iter().skip(self.started.turns.len()) {
            let (turn, passed) =
                (self.started.turns.last().cloned().flatten(), CancellationToken::new());
            let job = Job {
                shared: self.shared.clone(),
                stream: self.stream()?,
                id: pod.id.clone(),
                name: container.name.clone(),
                pod: self.pods[0].pod.clone(),
                turn: turn.clone(),
                passed: passed.clone(),
            };
            self.started.turns.push(if container.runs_first { Some(passed) } else { turn });
            self.containers.spawn(job.run());
        }
        Ok(())
    }

    /// Those of a pod that waits its turn wait with it.
    fn record_events(&mut self) -> Result<()> {
        let waiting: Vec<_> =
            self.pods.iter().skip(1).map(|next| next.pod.borrow().id.uid.clone()).collect();
        while let Some(index) = self.events.iter().position(|it| !waiting.contains(&it.pod.uid)) {
            let PodEvent { id, time, count, note, .. } = self.events[index].clone();
            let output = self.ledger()?;
            let mut after = output.checkpoint.clone();
            if after.admit(id, time, count) {
                output.record(&[note], |ledger| *ledger = after)?;
            }
            self.events.remove(index);
        }
        Ok(())
    }

    fn label(&mut self, pod: &Pod) -> Result<()> {
        let id = &pod.id;
        let own = [(NAMESPACE_LABEL, &id.namespace), (NAME_LABEL, &id.name), (UID_LABEL, &id.uid)];
        let own = own.into_iter().chain(pod.node.iter().map(|node| (NODE_LABEL, node)));
        let own: Labels = own.map(|(key, value)| (key.into(), value.clone())).collect();
        let labels: Labels = pod.labels.clone().into_iter().chain(own.clone()).collect();
        if labels == self.labels {
            return Ok(());
        }
        let environment = &self.shared.environment;
        // While this lives, opening the stream shares its writer.
        let _labelled = match environment.stream(&self.name, &labels) {
            Err(error) if error.is_refusal() => {
                environment.notice(format_args!("the labels of {id} are left out: {error}"));
                environment.stream(&self.name, &own)?
            }
            other => other?,
        };
        self.labels = labels;
        self.stream().map(drop)
    }

    fn stream(&mut self) -> Result<Stream> {
        if let Some((stream, _)) = &self.open {
            return Ok(stream.clone());
        }
        let environment = &self.shared.environment;
        let stream = environment.stream(&self.name, &Labels::new())?;
        self.open = Some((stream.clone(), environment.claim(&stream, "the pod")?));
        Ok(stream)
    }

    fn ledger(&mut self) -> Result<&mut Output<Ledger>> {
        let ledger = match self.ledger.take() {
            Some(ledger) => ledger,
            None => Output::open(&self.stream()?, ledger::KEY)?,
        };
        Ok(self.ledger.insert(ledger))
    }
}

/// What is left to say of a pod that is gone.
fn deletion(uid: &str, stage: Stage) -> Vec<Item> {
    match stage {
        Stage::Open => vec![Item::gap(notes::POD, DELETED_UNSEEN), notes::pod_deleted(uid)],
        Stage::Finished => vec![notes::pod_deleted(uid)],
        Stage::Deleted => Vec::new(),
    }
}
