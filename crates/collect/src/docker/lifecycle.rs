//! What happens to a container: the daemon's events, and the records that they become.

use bollard::models::EventMessage;
use tailspool_journal::{Labels, Level};
use tailspool_parse::events::{Event as Stored, Exited, Health, Renamed, Signal, Started, Subject};

use super::SOURCE;
use super::daemon::{Container, SECOND};
use crate::follow::Item;
use crate::overlap::Nanos;

/// Attributes of an event that are not the container's labels.
const NOT_LABELS: [&str; 8] = [
    "containerExitCode",
    "execDuration",
    "exitCode",
    "image",
    "name",
    "oldName",
    "podId",
    "signal",
];
/// A start is announced after the first lines have been stamped, but not by this much.
const START_LAG: Nanos = 5 * SECOND;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// No event: the container has this name now. With an empty id, none has.
    Seen,
    Started {
        image: String,
    },
    Exited {
        code: Option<i64>,
    },
    OomKilled,
    Signalled {
        signal: String,
    },
    Paused,
    Resumed,
    Health {
        status: String,
    },
    Renamed {
        from: String,
        to: String,
    },
    Deleted,
}

#[derive(Clone, Debug)]
pub(super) struct Event {
    pub id: String,
    pub time: Nanos,
    pub action: Action,
    /// It happened while we watched, so it cannot be stored already.
    pub is_live: bool,
    /// The daemon has forgotten it, and it was read from the container's state.
    pub is_inferred: bool,
}

pub(super) struct Announced {
    pub name: String,
    pub labels: Labels,
    pub event: Event,
}

impl Announced {
    /// None for what is not worth a record, such as an `exec`.
    pub fn read(message: EventMessage) -> Option<Self> {
        let actor = message.actor?;
        let mut labels: Labels = actor.attributes?.into_iter().collect();
        let get = |key: &str| labels.get(key).map_or("", String::as_str).to_owned();
        let name = get("name").trim_start_matches('/').to_owned();
        let action = match message.action?.as_str() {
            "start" => Action::Started { image: get("image") },
            "die" | "died" => Action::Exited { code: get("exitCode").parse().ok() },
            "oom" => Action::OomKilled,
            "kill" => Action::Signalled { signal: get("signal") },
            "pause" => Action::Paused,
            "unpause" => Action::Resumed,
            "rename" => Action::Renamed {
                from: get("oldName").trim_start_matches('/').into(),
                to: name.clone(),
            },
            "destroy" | "remove" => Action::Deleted,
            other => Action::Health { status: other.strip_prefix("health_status: ")?.into() },
        };
        labels.retain(|key, _| !NOT_LABELS.contains(&key.as_str()));
        Some(Self { name, labels, event: Event::new(&actor.id?, message.time_nano?, action) })
    }
}

impl Event {
    pub fn new(id: &str, time: Nanos, action: Action) -> Self {
        Self { id: id.into(), time, action, is_live: false, is_inferred: false }
    }

    /// The last start and exit that a container's state tells of.
    pub fn inferred(id: &str, container: &Container) -> impl Iterator<Item = Self> {
        let start = container.started.zip(Some(Action::Started { image: container.image.clone() }));
        let exit = container.finished.filter(|_| start.is_some() && !container.is_running);
        // A short run can be noted as finished before it is noted as started.
        let exit = exit.max(exit.and(container.started.map(|started| started + 1)));
        let exit = exit.zip(Some(Action::Exited { code: container.exit_code }));
        let event = |(time, action)| Self { is_inferred: true, ..Self::new(id, time, action) };
        start.into_iter().chain(exit).map(event)
    }

    pub fn is_start(&self) -> bool {
        matches!(self.action, Action::Started { .. })
    }

    pub fn is_exit(&self) -> bool {
        matches!(self.action, Action::Exited { .. })
    }

    /// Whether it shows that its container has the name.
    pub fn introduces(&self, name: &str) -> bool {
        match &self.action {
            Action::Renamed { to, .. } => to == name,
            action => self.is_start() || *action == Action::Seen,
        }
    }

    pub fn precedes_line_at(&self, time: Nanos) -> bool {
        match self.action {
            Action::Started { .. } => self.time.saturating_sub(START_LAG) <= time,
            // A last line without a newline is stamped after the state's time of exit.
            Action::Exited { .. } if self.is_inferred => false,
            _ => self.time <= time,
        }
    }

    /// `starts` is how many the container has had before.
    pub fn item(&self, starts: u64) -> Option<Item> {
        let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let (event, level, text) = match &self.action {
            Action::Seen => return None,
            Action::Started { image } => {
                let start =
                    Started { image: given(image), restarts: Some(starts), ..Started::default() };
                (Stored::Started(start), Level::Info, format!("started {image}"))
            }
            &Action::Exited { code } => {
                let (level, text) = match code {
                    None => (Level::Warn, "exited".into()),
                    Some(0) => (Level::Info, "exit status 0".into()),
                    Some(code) => (Level::Error, format!("exit status {code}")),
                };
                (Stored::Exited(Exited { code, ..Exited::default() }), level, text)
            }
            Action::OomKilled => (Stored::OomKilled, Level::Error, "ran out of memory".into()),
            Action::Signalled { signal } => (
                Stored::Signalled(Signal { signal: given(signal) }),
                Level::Info,
                "was sent a signal".into(),
            ),
            Action::Paused => (Stored::Paused, Level::Info, "was paused".into()),
            Action::Resumed => (Stored::Resumed, Level::Info, "was resumed".into()),
            Action::Health { status } => {
                let level = if status == "unhealthy" { Level::Warn } else { Level::Info };
                (Stored::Health(Health { status: given(status) }), level, format!("is {status}"))
            }
            Action::Renamed { from, to } => {
                let names = Renamed { from: given(from), to: given(to) };
                (Stored::Renamed(names), Level::Info, format!("was renamed to {to}"))
            }
            Action::Deleted => (Stored::Deleted, Level::Info, "was removed".into()),
        };
        let subject = Subject {
            container: given(&self.id.chars().take(12).collect()),
            inferred: self.is_inferred.then_some(true),
            ..Subject::default()
        };
        Some(Item {
            level: Some(level),
            fields: event.fields(&subject),
            ..Item::new(self.time / 1000, SOURCE, event.kind(), text)
        })
    }
}
