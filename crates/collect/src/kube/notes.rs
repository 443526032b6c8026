//! The events and gaps of a pod's stream, in words.
//!
//! Kubernetes' own reasons are in CamelCase and ours in snake_case, so the two never collide. What
//! concerns one container has it as its source.

use k8s_openapi::api::core::v1 as core;
use tailspool_intake::Imported;
use tailspool_journal::{GapReason, Kind, Level, now};
use tailspool_parse::events::{Diagnosis, Event, Exited, Started, Subject};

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

    fn event(source: &str, event: &Event, level: Level, uid: &str, text: String) -> Self {
        let fields = event.fields(&subject(uid));
        Self { kind: event.kind(), level: Some(level), fields, ..Self::gap(source, None, text) }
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
        Self::event(POD, &Event::PodCreated, Level::Info, &pod.id.uid, text).at(pod.created)
    }

    pub fn pod_finished(uid: &str, outcome: &Outcome) -> Self {
        let why = Diagnosis { cause: outcome.reason.clone(), ..Diagnosis::default() };
        let (event, level, text) = match outcome.failed {
            true => (Event::PodFailed(why), Level::Error, "the pod failed"),
            false => (Event::PodSucceeded(why), Level::Info, "the pod succeeded"),
        };
        let words = [Some(text), outcome.reason.as_deref(), outcome.message.as_deref()];
        let text = words.into_iter().flatten().collect::<Vec<_>>().join(": ");
        Self::event(POD, &event, level, uid, text)
    }

    pub fn pod_deleted(uid: &str) -> Self {
        Self::event(POD, &Event::PodDeleted, Level::Info, uid, "the pod was deleted".into())
    }

    pub fn started(uid: &str, container: &Container, instance: &Instance) -> Self {
        let text = match instance.number {
            0 => format!("container {}", container.name),
            number => format!("container {}, restart {number}", container.name),
        };
        let start = Started {
            restarts: Some(instance.number.into()),
            image: container.image.clone(),
            ..Started::default()
        };
        Self::event(&container.name, &Event::Started(start), Level::Info, uid, text)
            .at(instance.started)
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
        let event = Event::Exited(Exited {
            restarts: Some(instance.number.into()),
            code: exit.map(|exit| exit.code.into()),
            cause: cause.map(Into::into),
            ..Exited::default()
        });
        Self::event(container, &event, level, uid, text).at(exit.and_then(|exit| exit.time))
    }

    pub fn waiting(uid: &str, container: &str, Waiting { reason, message }: &Waiting) -> Self {
        let text = message.as_ref().map_or(reason.clone(), |why| format!("{reason}: {why}"));
        let why = Diagnosis { cause: Some(reason.clone()), ..Diagnosis::default() };
        Self::event(container, &Event::Waiting(why), Level::Warn, uid, text)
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
        let reason = event.reason.filter(|reason| !reason.is_empty()).unwrap_or("Unknown".into());
        let note = Note {
            kind: Kind::Event { reason },
            level: Some(if is_warning { Level::Warn } else { Level::Info }),
            fields: subject(&pod.uid).fields(),
            ..Note::gap(container.unwrap_or(POD), Some(time), event.message.unwrap_or_default())
        }
        .with("count", Some(count))
        .with("reporter", reporter.or(event.reporting_component).filter(|name| !name.is_empty()));
        Some(Self { pod, id: digest(&event.metadata.uid?), count, time, note })
    }
}

fn subject(uid: &str) -> Subject {
    Subject { uid: Some(uid.into()), ..Subject::default() }
}
