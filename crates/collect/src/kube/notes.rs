//! The events and gaps of a pod's stream, in words.
//!
//! Kubernetes' own reasons are in CamelCase and ours in snake_case, so the two never collide. What
//! concerns one container has it as its source.

use k8s_openapi::api::core::v1 as core;
use tailspool_journal::{Kind, Level};
use tailspool_parse::events::{Diagnosis, Event, Exited, Started, Subject};

use super::output::digest;
use super::pod::{Container, Exit, Instance, Outcome, Pod, PodId, Waiting, nanos};
use crate::item::Item;
use crate::overlap::Nanos;

/// The source of what concerns the whole pod.
pub(super) const POD: &str = "kubernetes";

/// One state of an Event object. A repeat changes the object's count and time.
#[derive(Clone, Debug)]
pub(super) struct PodEvent {
    pub pod: PodId,
    pub id: u64,
    pub count: i32,
    pub time: Nanos,
    pub note: Item,
}

pub(super) fn pod_created(pod: &Pod) -> Item {
    let text = format!("pod {}, uid {}", pod.id, pod.id.uid);
    Item::event(POD, &Event::PodCreated, &subject(&pod.id.uid), Level::Info, text).at(pod.created)
}

pub(super) fn pod_finished(uid: &str, outcome: &Outcome) -> Item {
    let why = Diagnosis { cause: outcome.reason.clone(), ..Diagnosis::default() };
    let (event, level, text) = match outcome.failed {
        true => (Event::PodFailed(why), Level::Error, "the pod failed"),
        false => (Event::PodSucceeded(why), Level::Info, "the pod succeeded"),
    };
    let words = [Some(text), outcome.reason.as_deref(), outcome.message.as_deref()];
    let text = words.into_iter().flatten().collect::<Vec<_>>().join(": ");
    Item::event(POD, &event, &subject(uid), level, text)
}

pub(super) fn pod_deleted(uid: &str) -> Item {
    Item::event(POD, &Event::PodDeleted, &subject(uid), Level::Info, "the pod was deleted".into())
}

pub(super) fn started(uid: &str, container: &Container, instance: &Instance) -> Item {
    let text = match instance.number {
        0 => format!("container {}", container.name),
        number => format!("container {}, restart {number}", container.name),
    };
    let start = Started {
        restarts: Some(instance.number.into()),
        image: container.image.clone(),
        ..Started::default()
    };
    Item::event(&container.name, &Event::Started(start), &subject(uid), Level::Info, text)
        .at(instance.started)
}

pub(super) fn exited(uid: &str, container: &str, instance: &Instance, exit: Option<&Exit>) -> Item {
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
    Item::event(container, &event, &subject(uid), level, text).at(exit.and_then(|exit| exit.time))
}

pub(super) fn waiting(uid: &str, container: &str, Waiting { reason, message }: &Waiting) -> Item {
    let text = message.as_ref().map_or(reason.clone(), |why| format!("{reason}: {why}"));
    let why = Diagnosis { cause: Some(reason.clone()), ..Diagnosis::default() };
    Item::event(container, &Event::Waiting(why), &subject(uid), Level::Warn, text)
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
        let reporter = reporter.or(event.reporting_component).filter(|name| !name.is_empty());
        let (source, text) = (container.unwrap_or(POD), event.message.unwrap_or_default());
        let mut note = Item::new(time.div_euclid(1000), source, Kind::Event { reason }, text);
        note.level = Some(if is_warning { Level::Warn } else { Level::Info });
        note.fields = subject(&pod.uid).fields();
        note.fields.push(("count".into(), count.to_string()));
        note.fields.extend(reporter.map(|reporter| ("reporter".into(), reporter)));
        Some(Self { pod, id: digest(&event.metadata.uid?), count, time, note })
    }
}

fn subject(uid: &str) -> Subject {
    Subject { uid: Some(uid.into()), ..Subject::default() }
}
