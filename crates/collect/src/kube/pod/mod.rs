//! What is known of a pod, summed over all the statuses seen.
//!
//! A status names at most two instances of a container, and statuses can come out of order. So
//! knowledge here only grows: an instance, once seen, stays, and so does its exit.

use k8s_openapi::api::core::v1::{self as core, ContainerStateTerminated, ContainerStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use tailspool_journal::{Labels, StreamName};

use super::output::digest;
use crate::overlap::Nanos;

/// Of each container. A recorder that is further behind finds no log of the older ones anyway.
const MAX_INSTANCES: usize = 32;
pub(super) const DEFAULT_GRACE_SECONDS: i64 = 30;
/// On the API's copy of a static pod: the uid that its node uses.
const MIRROR: &str = "kubernetes.io/config.mirror";

#[derive(Clone, Debug, Default, PartialEq, Eq, derive_more::Display)]
#[display("{namespace}/{name}")]
pub(super) struct PodId {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Pod {
    pub id: PodId,
    pub labels: Labels,
    pub node: Option<String>,
    pub created: Option<Nanos>,
    /// How long its containers may outlive its deletion.
    pub grace_seconds: i64,
    /// In the order in which they start.
    pub containers: Vec<Container>,
    pub outcome: Option<Outcome>,
    /// The API no longer has it.
    pub deleted: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Outcome {
    pub failed: bool,
    pub reason: Option<String>,
    pub message: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Container {
    pub name: String,
    pub image: Option<String>,
    /// The containers after it start once it has succeeded.
    pub runs_first: bool,
    /// Oldest first.
    pub instances: Vec<Instance>,
    pub waiting: Option<Waiting>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Waiting {
    pub reason: String,
    pub message: Option<String>,
}

/// One run of a container.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Instance {
    /// The restart count, which also names its files.
    pub number: u32,
    /// A digest of the runtime's. None if only its files are known.
    pub id: Option<u64>,
    /// This and the exit's time are cut to whole seconds.
    pub started: Option<Nanos>,
    pub exit: Option<Exit>,
    /// The kubelet now calls it "previous", though no later one has started.
    pub backing_off: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Exit {
    pub time: Option<Nanos>,
    pub code: i32,
    pub reason: Option<String>,
}

/// The only two ways to name an instance to the log API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Address {
    Current,
    Previous,
}

impl PodId {
    pub fn of(pod: &core::Pod) -> Self {
        let meta = &pod.metadata;
        let mirror = meta.annotations.as_ref().and_then(|annotations| annotations.get(MIRROR));
        Self {
            namespace: meta.namespace.clone().unwrap_or_default(),
            name: meta.name.clone().unwrap_or_default(),
            uid: mirror.or(meta.uid.as_ref()).cloned().unwrap_or_default(),
        }
    }

    pub fn stream(&self) -> StreamName {
        StreamName::derive(&format!("{}.{}", self.namespace, self.name))
    }
}

impl Pod {
    pub fn of(pod: &core::Pod) -> Self {
        let mut known = Self { id: PodId::of(pod), ..Self::default() };
        known.learn(pod);
        known
    }

    /// Returns whether anything was new.
    pub fn learn(&mut self, pod: &core::Pod) -> bool {
        let before = self.clone();
        self.labels = pod.metadata.labels.clone().unwrap_or_default();
        self.created = nanos(pod.metadata.creation_timestamp.as_ref());
        if let Some(spec) = &pod.spec {
            self.node = spec.node_name.clone().or(self.node.take());
            self.grace_seconds =
                spec.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS);
            for init in spec.init_containers.iter().flatten() {
                let is_sidecar = init.restart_policy.as_deref() == Some("Always");
                self.container_mut(&init.name).runs_first = !is_sidecar;
            }
            for container in &spec.containers {
                self.container_mut(&container.name);
            }
        }
        if let Some(status) = &pod.status {
            let lists = [
                &status.init_container_statuses,
                &status.container_statuses,
                &status.ephemeral_container_statuses,
            ];
            for status in lists.into_iter().flatten().flatten() {
                self.container_mut(&status.name).learn(status);
            }
            if let Some(phase @ ("Succeeded" | "Failed")) = status.phase.as_deref() {
                let (reason, message) = (status.reason.clone(), status.message.clone());
                self.outcome = Some(Outcome { failed: phase == "Failed", reason, message });
            }
        }
        *self != before
    }

    /// No further instance will start.
    pub fn is_over(&self) -> bool {
        self.deleted || self.outcome.is_some()
    }

    /// The instance will write no more. That the pod is deleted does not say so.
    pub fn has_ended(&self, container: &str, instance: &Instance) -> bool {
        let follows = |container: &Container| container.after(instance).is_some();
        self.outcome.is_some()
            || self.exit(container, instance).is_some()
            || self.container(container).is_some_and(follows)
    }

    pub fn exit(&self, container: &str, instance: &Instance) -> Option<&Exit> {
        self.container(container)?.find(instance)?.exit.as_ref()
    }

    pub fn container(&self, name: &str) -> Option<&Container> {
        self.containers.iter().find(|container| container.name == name)
    }

    pub fn container_mut(&mut self, name: &str) -> &mut Container {
        let index = self.containers.iter().position(|container| container.name == name);
        let index = index.unwrap_or_else(|| {
            self.containers.push(Container { name: name.into(), ..Container::default() });
            self.containers.len() - 1
        });
        &mut self.containers[index]
    }
}

impl Container {
    fn learn(&mut self, status: &ContainerStatus) {
        self.image = Some(status.image.clone());
        let number = u32::try_from(status.restart_count).unwrap_or_default();
        let (state, id) = (status.state.clone().unwrap_or_default(), &status.container_id);
        if let Some(last) = status.last_state.as_ref().and_then(|last| last.terminated.as_ref())
            && last.container_id.is_some()
        {
            // While it backs off, the count and the id are still those of the instance that ended.
            let is_latest = last.container_id == *id;
            if let Some(number) = number.checked_sub((!is_latest).into()) {
                self.add(Instance { backing_off: is_latest, ..Instance::ended(number, last) });
            }
        }
        if let Some(running) = &state.running {
            let started = nanos(running.started_at.as_ref());
            let id = id.as_deref().map(digest);
            self.add(Instance { number, id, started, ..Instance::default() });
        }
        // Without an id it never ran, or the kubelet has lost track of it.
        if let Some(ended) = state.terminated.filter(|ended| ended.container_id.is_some()) {
            self.add(Instance::ended(number, &ended));
        }
        self.waiting = state.waiting.and_then(|waiting| {
            let is_routine =
                |reason: &str| matches!(reason, "ContainerCreating" | "PodInitializing");
            let reason = waiting.reason.filter(|reason| !is_routine(reason))?;
            Some(Waiting { reason, message: waiting.message })
        });
    }

    pub fn add(&mut self, new: Instance) {
        if let Some(index) = self.position(&new) {
            let known = &mut self.instances[index];
            known.id = known.id.or(new.id);
            known.started = known.started.or(new.started);
            known.exit = known.exit.take().or(new.exit);
            known.backing_off |= new.backing_off;
            return;
        }
        let index = self.instances.iter().rposition(|known| new.follows(known));
        self.instances.insert(index.map_or(0, |index| index + 1), new);
        if self.instances.len() > MAX_INSTANCES {
            self.instances.remove(0);
        }
    }

    fn position(&self, instance: &Instance) -> Option<usize> {
        self.instances.iter().rposition(|known| known.is(instance))
    }

    /// The latest that is known of it.
    fn find(&self, instance: &Instance) -> Option<&Instance> {
        self.instances.get(self.position(instance)?)
    }

    pub fn after(&self, instance: &Instance) -> Option<&Instance> {
        self.instances.iter().find(|known| known.follows(instance))
    }

    /// None once the log API can no longer be asked for it.
    pub fn address(&self, instance: &Instance) -> Option<Address> {
        match &self.instances[self.position(instance)?..] {
            [_] => Some(Address::Current),
            [_, next] if next.number == instance.number + 1 && !next.backing_off => {
                Some(Address::Previous)
            }
            _ => None,
        }
    }
}

impl Instance {
    fn ended(number: u32, state: &ContainerStateTerminated) -> Self {
        let time = nanos(state.finished_at.as_ref());
        Self {
            number,
            id: state.container_id.as_deref().map(digest),
            started: nanos(state.started_at.as_ref()).or(time),
            exit: Some(Exit { time, code: state.exit_code, reason: state.reason.clone() }),
            backing_off: false,
        }
    }

    fn is(&self, other: &Self) -> bool {
        match (&self.id, &other.id) {
            (Some(one), Some(other)) => one == other,
            _ => self.number == other.number,
        }
    }

    /// A node that has lost its state counts restarts from 0 again, so times come first.
    fn follows(&self, other: &Self) -> bool {
        !self.is(other)
            && match (self.started, other.started) {
                (Some(own), Some(its)) if own > its => true,
                (Some(own), Some(its)) if own < its => false,
                _ => self.number > other.number,
            }
    }
}

/// A container that could not be started has 1970 for a time.
pub(super) fn nanos(time: Option<&Time>) -> Option<Nanos> {
    Nanos::try_from(time?.0.as_nanosecond()).ok().filter(|&time| time > 0)
}

#[cfg(test)]
mod tests;
