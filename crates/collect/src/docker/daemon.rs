//! The daemon's API, in our terms. Requests carry no API version, so any daemon answers in its own.
//!
//! Only the fields that we need are looked at, and one of another type counts as missing.

use std::error::Error;
use std::io::{self, ErrorKind};

use bollard::container::LogOutput;
use bollard::errors::Error as ApiError;
use bollard::query_parameters::LogsOptions;
use futures_util::StreamExt;
use futures_util::stream::LocalBoxStream;
use serde_json::Value;
use tailspool_journal::Labels;

use super::http::{self, TIMEOUT};
use crate::follow::{Attempt, Failure, root_cause};
use crate::overlap::Nanos;

pub(super) const SECOND: Nanos = 1_000_000_000;
/// `{"type":["container"]}`
const OF_CONTAINERS: &str = "%7B%22type%22%3A%5B%22container%22%5D%7D";

pub(super) type Answers<'a, T> = LocalBoxStream<'a, Result<T, ApiError>>;

#[derive(Clone)]
pub(super) struct Daemon {
    socket: String,
    client: bollard::Docker,
    pub is_podman: bool,
    /// A follow that ends with its container has sent the whole log. Those of Podman and of older
    /// Dockers drop its end.
    pub follows_to_the_end: bool,
}

pub(super) struct Listed {
    pub id: String,
    pub name: String,
    pub labels: Labels,
}

#[derive(Default)]
pub(super) struct Container {
    pub name: String,
    pub image: String,
    pub is_running: bool,
    pub started: Option<Nanos>,
    pub finished: Option<Nanos>,
    pub exit_code: Option<i64>,
    pub has_tty: bool,
    pub log_driver: String,
    /// The daemon drops its oldest lines as new ones come.
    pub rotates: bool,
}

/// Where a read of a container's log starts.
#[derive(Clone, Copy)]
pub(super) enum Start {
    Since(Option<Nanos>),
    Tail(usize),
}

impl Daemon {
    pub async fn connect(socket: &str) -> Attempt<Self> {
        let version = bollard::API_DEFAULT_VERSION;
        let client = bollard::Docker::connect_with_unix(socket, TIMEOUT.as_secs(), version);
        let client = client.map_err(|error| failure(socket, &error))?;
        let about =
            http::json(socket, "/version").await.map_err(|error| failure(socket, &error))?;
        let is_podman =
            items(&about["Components"]).any(|it| text(&it["Name"]).starts_with("Podman"));
        let major = text(&about["Version"]).split('.').next().and_then(|it| it.parse::<u32>().ok());
        let follows_to_the_end = !is_podman && major >= Some(24);
        Ok(Self { socket: socket.into(), client, is_podman, follows_to_the_end })
    }

    pub fn failure(&self, error: &ApiError) -> Failure {
        failure(&self.socket, error)
    }

    pub async fn list(&self) -> Attempt<Vec<Listed>> {
        let answer = http::json(&self.socket, "/containers/json?all=true").await;
        let answer = answer.map_err(|error| self.failure(&error))?;
        let listed = items(&answer).filter_map(|it| {
            // Its other names are links from other containers.
            let mut names = items(&it["Names"]).filter_map(Value::as_str);
            let name = names.find(|name| !name.trim_start_matches('/').contains('/'))?;
            let name = name.trim_start_matches('/').into();
            Some(Listed { id: it["Id"].as_str()?.into(), name, labels: labels(&it["Labels"]) })
        });
        Ok(listed.collect())
    }

    /// None if the container is gone.
    pub async fn inspect(&self, id: &str) -> Result<Option<Container>, ApiError> {
        match http::json(&self.socket, &format!("/containers/{id}/json")).await {
            Ok(answer) => Ok(Some(Container::from(&answer))),
            Err(error) if is_gone(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// One that is not JSON is null.
    pub fn events(&self, since: Nanos, until: Option<Nanos>) -> Answers<'_, Value> {
        let mut path = format!("/events?filters={OF_CONTAINERS}&since={}", (since / SECOND).max(1));
        path.extend(until.map(|until| format!("&until={}.{:09}", until / SECOND, until % SECOND)));
        http::json_lines(&self.socket, path).boxed_local()
    }

    pub fn log(&self, id: &str, start: Start, follow: bool) -> Answers<'_, LogOutput> {
        let (since, tail) = match start {
            Start::Since(since) => (since.unwrap_or(0) / SECOND, "all".into()),
            Start::Tail(frames) => (0, frames.to_string()),
        };
        let since = since.max(0).try_into().unwrap_or(0);
        let (stdout, stderr, timestamps) = (true, true, true);
        let options = LogsOptions { follow, stdout, stderr, since, until: 0, timestamps, tail };
        self.client.logs(id, Some(options)).boxed_local()
    }
}

impl From<&Value> for Container {
    fn from(answer: &Value) -> Self {
        let (state, config) = (&answer["State"], &answer["Config"]);
        let log = &answer["HostConfig"]["LogConfig"];
        let log_driver = text(&log["Type"]);
        // While a container is being stopped it still prints, but to Podman it is not `Running`.
        let is_running =
            state["Running"] == true || matches!(text(&state["Status"]), "running" | "stopping");
        // The year 1 stands for never.
        let time = |value| nanos(text(value)).filter(|&time| time > 0);
        Self {
            name: text(&answer["Name"]).trim_start_matches('/').into(),
            image: text(&config["Image"]).into(),
            is_running: is_running && state["Restarting"] != true,
            started: time(&state["StartedAt"]),
            finished: time(&state["FinishedAt"]),
            exit_code: state["ExitCode"].as_i64(),
            has_tty: config["Tty"] == true,
            rotates: log["Config"].get("max-size").is_some() || uses_local_files(log_driver),
            log_driver: log_driver.into(),
        }
    }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub(super) fn labels(object: &Value) -> Labels {
    let label = |(key, value): (&String, &Value)| match value {
        Value::String(text) => (key.clone(), text.clone()),
        Value::Null => (key.clone(), String::new()),
        other => (key.clone(), other.to_string()),
    };
    object.as_object().into_iter().flatten().map(label).collect()
}

/// The `local` driver, or the cache in its format that Docker keeps beside a remote one.
pub(super) fn uses_local_files(log_driver: &str) -> bool {
    !["json-file", "journald", "k8s-file"].contains(&log_driver)
}

pub(super) fn nanos(text: &str) -> Option<Nanos> {
    text.parse::<jiff::Timestamp>().ok()?.as_nanosecond().try_into().ok()
}

pub(super) fn now() -> Nanos {
    tailspool_journal::now().saturating_mul(1000)
}

/// 409 is for a container that is being removed.
pub(super) fn is_gone(error: &ApiError) -> bool {
    matches!(error, ApiError::DockerResponseServerError { status_code: 404 | 409, .. })
}

/// For a log driver that cannot be read back.
pub(super) fn is_unreadable(error: &ApiError) -> bool {
    matches!(error, ApiError::DockerResponseServerError { status_code, message }
        if *status_code == 501 || message.contains("cannot read logs"))
}

/// Whether the daemon is there, and the trouble lies in what it said.
pub(super) fn has_answered(error: &ApiError) -> bool {
    matches!(error, ApiError::DockerResponseServerError { .. } | ApiError::JsonSerdeError { .. })
}

fn failure(socket: &str, error: &ApiError) -> Failure {
    let daemon = format!("the daemon at {socket}");
    let unreachable = |cause: &dyn std::fmt::Display, advice: &str| {
        format!("cannot reach {daemon}: {cause}; {advice}")
    };
    let is_it_up = "check that the Docker or Podman service is running";
    let cause = root_cause(error);
    Failure::Transient(match (error, io_kind(error)) {
        (ApiError::DockerResponseServerError { status_code, message }, _) => {
            match message.trim().lines().next() {
                Some(message) => format!("{daemon} says: {message:.500}"),
                None => format!("{daemon} returned status {status_code}"),
            }
        }
        (ApiError::JsonSerdeError { .. }, _) => {
            format!(
                "the response of {daemon} is not JSON: {cause}; check that it is Docker or Podman"
            )
        }
        (ApiError::RequestTimeoutError, _) => {
            format!("{daemon} did not respond within {} s", TIMEOUT.as_secs())
        }
        (ApiError::SocketNotFoundError(_), _) | (_, Some(ErrorKind::NotFound)) => {
            unreachable(&"there is no such socket", is_it_up)
        }
        (_, Some(ErrorKind::PermissionDenied)) => {
            unreachable(cause, "run as a user who may open it, such as one in the group docker")
        }
        (_, Some(ErrorKind::ConnectionRefused)) => unreachable(cause, is_it_up),
        _ => format!("a request to {daemon} failed: {cause}"),
    })
}

fn io_kind(error: &ApiError) -> Option<ErrorKind> {
    if let ApiError::IOError { err } = error {
        return Some(err.kind());
    }
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.find_map(|cause| Some(cause.downcast_ref::<io::Error>()?.kind()))
}
