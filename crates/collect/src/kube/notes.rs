//! The events and gaps of a pod's stream: their names, fields and words.
//!
//! Kubernetes' own reasons are in CamelCase and ours in snake_case, so the two never collide. What
//! concerns one container has it as its source.

use k8s_openapi::api::core::v1 as core;
use tailspool_intake::Imported;
use tailspool_journal::{GapReason, Kind, Level, now};

use super::output::digest;
use super::pod::{Container, Exit, Instance, Outcome, Pod, PodId, Waiting, nanos};
use crate::overlap::Nanos;

/// The source of what concerns the whole pod.
pub(super) const POD: &str = "kubernetes";

#[derive(Clone, Debug)]
pub(super) struct Note {
    time: Option<Nanos>,
    source: String,
    kind: Kind,
    level: Option<Level>,
    text: String,
    fields: Vec<(String, String)>,
}

/// One state of an Event object. A repeat changes the object's count and time.
#[derive(Clone, Debug)]
pub(super) struct PodEvent {
    pub pod: PodId,
    pub id: u64,
    pub count: i32,
    pub time: Nanos,
    pub note: Note,
}

impl Note {
    pub fn imported(&self) -> Imported<'_> {
        let time = self.time.map_or_else(now, |time| time.div_euclid(1000));
        let line = Imported::line(time, &self.source, self.text.as_bytes());
        Imported { kind: &self.kind, level: self.level, fields: &self.fields, ..line }
    }

    pub fn gap(source: &str, time: Option<Nanos>, text: impl Into<String>) -> Self {
        let kind = Kind::Gap { reason: GapReason::SourceLost, lost: None };
        Self { time, source: source.into(), kind, level: None, text: text.into(), fields: vec![] }
    }

    fn event(source: &str, reason: &str, level: Level, uid: &str, text: String) -> Self {
        let kind = Kind::Event { reason: reason.into() };
        Self { kind, level: Some(level), ..Self::gap(source, None, text) }.with("uid", Some(uid))
    }

    fn at(self, time: Option<Nanos>) -> Self {
        Self { time, ..self }
    }

    fn with(mut self, key: &str, value: Option<impl ToString>) -> Self {
        self.fields.extend(value.map(|value| (key.into(), value.to_string())));
        self
    }

    pub fn pod_created(pod: &Pod) -> Self {
        let text = format!("pod {}, uid {}", pod.id, pod.id.uid);
        Self::event(POD, "pod_created", Level::Info, &pod.id.uid, text).at(pod.created)
    }

    pub fn pod_finished(uid: &str, outcome: &Outcome) -> Self {
        let (reason, level, text) = match outcome.failed {
            true => ("pod_failed", Level::Error, "the pod failed"),
            false => ("pod_succeeded", Level::Info, "the pod succeeded"),
        };
        let words = [Some(text), outcome.reason.as_deref(), outcome.message.as_deref()];
        let text = words.into_iter().flatten().collect::<Vec<_>>().join(": ");
        Self::event(POD, reason, level, uid, text).with("cause", outcome.reason.as_ref())
    }

    pub fn pod_deleted(uid: &str) -> Self {
        Self::event(POD, "pod_deleted", Level::Info, uid, "the pod was deleted".into())
    }

    pub fn started(uid: &str, container: &Container, instance: &Instance) -> Self {
        let text = match instance.number {
            0 => format!("container {}", container.name),
            number => format!("container {}, restart {number}", container.name),
        };
        Self::event(&container.name, "started", Level::Info, uid, text)
            .at(instance.started)
            .with("restarts", Some(instance.number))
            .with("image", container.image.as_ref())
    }

    pub fn exited(uid: &str, container: &str, instance: &Instance, exit: Option<&Exit>) -> Self {
        // The other two only repeat the code.
        let cause = exit.and_then(|exit| exit.reason.as_deref());
        let cause = cause.filter(|cause| !matches!(*cause, "Completed" | "Error"));
        let (level, text) = match (exit.map(|exit| exit.code), cause) {
            (None, _) => (Level::Warn, "exit status unknown".into()),
            (Some(0), None) => (Level::Info, "exit status 0".into()),
            (Some(code), None) => (Level::Error, format!("exit status {code}")),
            (Some(code), Some(cause)) => (Level::Error, format!("exit status {code} ({cause})")),
        };
        Self::event(container, "exited", level, uid, text)
            .at(exit.and_then(|exit| exit.time))
            .with("restarts", Some(instance.number))
            .with("code", exit.map(|exit| exit.code))
            .with("cause", cause)
    }

    pub fn waiting(uid: &str, container: &str, Waiting { reason, message }: &Waiting) -> Self {
        let text = message.as_ref().map_or(reason.clone(), |why| format!("{reason}: {why}"));
        Self::event(container, "waiting", Level::Warn, uid, text).with("cause", Some(reason))
    }
}

impl PodEvent {
    pub fn of(event: core::Event) -> Option<Self> {
        let object = event.involved_object;
        let pod = PodId { namespace: object.namespace?, name: object.name?, uid: object.uid? };
        let series = event.series.unwrap_or_default();
        let exact = series.last_observed_time.or(event.event_time);
        let time = nanos(event.last_timestamp.as_ref())
            .or_else(|| exact?.0.as_nanosecond().try_into().ok())
            .or(nanos(event.metadata.creation_timestamp.as_ref()))?;
        let count = series.count.or(event.count).unwrap_or(1);
        let container = object.field_path.as_deref().and_then(|path| {
            Some(path.strip_suffix('}')?.split_once('{')?.1) // spec.containers{main}
        });
        let is_warning = event.type_.as_deref() == Some("Warning");
        let reporter = event.source.and_then(|source| source.component);
        let note = Note::event(
            container.unwrap_or(POD),
            event.reason.as_deref().filter(|reason| !reason.is_empty()).unwrap_or("Unknown"),
            if is_warning { Level::Warn } else { Level::Info },
            &pod.uid,
            event.message.unwrap_or_default(),
        )
        .at(Some(time))
        .with("count", Some(count))
        .with("reporter", reporter.or(event.reporting_component).filter(|name| !name.is_empty()));
        Some(Self { pod, id: digest(&event.metadata.uid?), count, time, note })
    }
}
