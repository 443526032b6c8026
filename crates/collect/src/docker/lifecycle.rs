//! What happens to a container: the daemon's events, and the records that they become.

use serde_json::Value;
use tailspool_journal::{Labels, Level};
use tailspool_parse::events::{Event as Action, Exited, Health, Renamed, Signal, Started, Subject};

use super::SOURCE;
use super::daemon::{Container, SECOND, labels, text};
use crate::item::Item;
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

#[derive(Clone, Debug)]
pub(super) struct Event {
    pub id: String,
    pub time: Nanos,
    /// None is no event: the container has this name now. With an empty id, none has.
    pub action: Option<Action>,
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
    pub fn read(message: &Value) -> Option<Self> {
        let actor = &message["Actor"];
        let mut labels = labels(&actor["Attributes"]);
        let get = |key: &str| labels.get(key).map_or("", String::as_str);
        let name = get("name").trim_start_matches('/').to_owned();
        let action = match text(&message["Action"]) {
            "start" => started(get("image")),
            "die" | "died" => exited(get("exitCode").parse().ok()),
            "oom" => Action::OomKilled,
            "kill" => Action::Signalled(Signal { signal: given(get("signal")) }),
            "pause" => Action::Paused,
            "unpause" => Action::Resumed,
            "rename" => {
                let from = given(get("oldName").trim_start_matches('/'));
                Action::Renamed(Renamed { from, to: given(&name) })
            }
            "destroy" | "remove" => Action::Deleted,
            other => {
                Action::Health(Health { status: given(other.strip_prefix("health_status: ")?) })
            }
        };
        labels.retain(|key, _| !NOT_LABELS.contains(&key.as_str()));
        let event = Event::new(actor["ID"].as_str()?, Self::time(message)?, Some(action));
        (!name.is_empty()).then_some(Self { name, labels, event })
    }

    pub fn time(message: &Value) -> Option<Nanos> {
        message["timeNano"].as_i64()
    }
}

impl Event {
    pub fn new(id: &str, time: Nanos, action: Option<Action>) -> Self {
        Self { id: id.into(), time, action, is_live: false, is_inferred: false }
    }

    /// The last start and exit that a container's state tells of.
    pub fn inferred(id: &str, container: &Container) -> impl Iterator<Item = Self> {
        let start = container.started.zip(Some(started(&container.image)));
        let exit = container.finished.filter(|_| start.is_some() && !container.is_running);
        // A short run can be noted as finished before it is noted as started.
        let exit = exit.max(exit.and(container.started.map(|started| started + 1)));
        let exit = exit.zip(Some(exited(container.exit_code)));
        let event =
            |(time, action)| Self { is_inferred: true, ..Self::new(id, time, Some(action)) };
        start.into_iter().chain(exit).map(event)
    }

    pub fn is_start(&self) -> bool {
        matches!(self.action, Some(Action::Started(_)))
    }

    pub fn is_exit(&self) -> bool {
        matches!(self.action, Some(Action::Exited(_)))
    }

    /// Whether it shows that its container has the name.
    pub fn introduces(&self, name: &str) -> bool {
        let takes_name = self.renaming().is_some_and(|it| it.to.as_deref() == Some(name));
        takes_name || self.is_start() || self.action.is_none()
    }

    pub fn renaming(&self) -> Option<&Renamed> {
        let Some(Action::Renamed(names)) = &self.action else { return None };
        Some(names)
    }

    pub fn precedes_line_at(&self, time: Nanos) -> bool {
        match self.action {
            Some(Action::Started(_)) => self.time.saturating_sub(START_LAG) <= time,
            // A last line without a newline is stamped after the state's time of exit.
            Some(Action::Exited(_)) if self.is_inferred => false,
            _ => self.time <= time,
        }
    }

    /// `starts` is how many the container has had before.
    pub fn item(&self, starts: u64) -> Option<Item> {
        let mut action = self.action.clone()?;
        let shown = |text: &Option<String>| text.clone().unwrap_or_default();
        let (level, text) = match &mut action {
            Action::Started(start) => {
                start.restarts = Some(starts);
                (Level::Info, format!("started {}", shown(&start.image)))
            }
            Action::Exited(exit) => match exit.code {
                None => (Level::Warn, "exited".into()),
                Some(0) => (Level::Info, "exit status 0".into()),
                Some(code) => (Level::Error, format!("exit status {code}")),
            },
            Action::OomKilled => (Level::Error, "ran out of memory".into()),
            Action::Signalled(_) => (Level::Info, "was sent a signal".into()),
            Action::Paused => (Level::Info, "was paused".into()),
            Action::Resumed => (Level::Info, "was resumed".into()),
            Action::Health(health) => {
                let status = shown(&health.status);
                let level = if status == "unhealthy" { Level::Warn } else { Level::Info };
                (level, format!("is {status}"))
            }
            Action::Renamed(names) => (Level::Info, format!("was renamed to {}", shown(&names.to))),
            Action::Deleted => (Level::Info, "was removed".into()),
            _ => return None,
        };
        let subject = Subject {
            container: given(&String::from_iter(self.id.chars().take(12))),
            inferred: self.is_inferred.then_some(true),
            ..Subject::default()
        };
        Some(Item::event(SOURCE, &action, &subject, level, text).at(Some(self.time)))
    }
}

fn started(image: &str) -> Action {
    Action::Started(Started { image: given(image), ..Started::default() })
}

fn exited(code: Option<i64>) -> Action {
    Action::Exited(Exited { code, ..Exited::default() })
}

fn given(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.into())
}
