//! The daemon's API, in our terms. Requests carry no API version, so any daemon answers in its own.

use std::collections::HashMap;
use std::time::Duration;

use bollard::container::LogOutput;
use bollard::errors::Error as ApiError;
use bollard::models::{ContainerInspectResponse, EventMessage};
use bollard::query_parameters::{EventsOptions, ListContainersOptions, LogsOptions};
use futures_util::StreamExt;
use futures_util::stream::LocalBoxStream;
use tailspool_journal::Labels;

use crate::follow::{Attempt, Failure, root_cause};
use crate::overlap::Nanos;

pub(super) const SECOND: Nanos = 1_000_000_000;
const TIMEOUT_SECONDS: u64 = 60;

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
        let client = bollard::Docker::connect_with_unix(socket, TIMEOUT_SECONDS, version);
        let client = client.map_err(|error| failure(socket, &error))?;
        let version = client.version().await.map_err(|error| failure(socket, &error))?;
        let is_podman = version.components.iter().flatten().any(|it| it.name.starts_with("Podman"));
        let major = version.version.and_then(|it| it.split('.').next()?.parse::<u32>().ok());
        let follows_to_the_end = !is_podman && major >= Some(24);
        Ok(Self { socket: socket.into(), client, is_podman, follows_to_the_end })
    }

    pub fn failure(&self, error: &ApiError) -> Failure {
        failure(&self.socket, error)
    }

    pub async fn list(&self) -> Attempt<Vec<Listed>> {
        let all = || Some(ListContainersOptions { all: true, ..Default::default() });
        let listed = settled(async || self.client.list_containers(all()).await).await;
        let listed = listed.map_err(|error| self.failure(&error))?.into_iter().filter_map(|it| {
            // Its other names are links from other containers.
            let mut names = it.names.iter().flatten().map(|name| name.trim_start_matches('/'));
            let name = names.find(|name| !name.contains('/'))?.into();
            Some(Listed { id: it.id?, name, labels: it.labels.into_iter().flatten().collect() })
        });
        Ok(listed.collect())
    }

    /// None if the container is gone.
    pub async fn inspect(&self, id: &str) -> Attempt<Option<Container>> {
        match settled(async || self.client.inspect_container(id, None).await).await {
            Ok(answer) => Ok(Some(answer.into())),
            Err(error) if is_gone(&error) => Ok(None),
            Err(error) => Err(self.failure(&error)),
        }
    }

    pub fn events(&self, since: Nanos, until: Option<Nanos>) -> Answers<'_, EventMessage> {
        let options = EventsOptions {
            since: Some((since / SECOND).max(1).to_string()),
            until: until.map(|until| format!("{}.{:09}", until / SECOND, until % SECOND)),
            filters: Some(HashMap::from([("type".into(), vec!["container".into()])])),
        };
        self.client.events(Some(options)).boxed_local()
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

impl From<ContainerInspectResponse> for Container {
    fn from(answer: ContainerInspectResponse) -> Self {
        let (state, config) = (answer.state.unwrap_or_default(), answer.config.unwrap_or_default());
        let log = answer.host_config.and_then(|host| host.log_config).unwrap_or_default();
        let log_driver = log.typ.unwrap_or_default();
        let has_limit = log.config.is_some_and(|options| options.contains_key("max-size"));
        // The year 1 stands for never.
        let time = |text: Option<String>| nanos(&text?).filter(|&time| time > 0);
        Self {
            name: answer.name.unwrap_or_default().trim_start_matches('/').into(),
            image: config.image.unwrap_or_default(),
            is_running: state.running == Some(true) && state.restarting != Some(true),
            started: time(state.started_at),
            finished: time(state.finished_at),
            exit_code: state.exit_code,
            has_tty: config.tty == Some(true),
            rotates: has_limit || uses_local_files(&log_driver),
            log_driver,
        }
    }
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

/// Podman passes through states that Docker's API has no words for.
async fn settled<T>(ask: impl AsyncFn() -> Result<T, ApiError>) -> Result<T, ApiError> {
    for _ in 0..50 {
        match ask().await {
            Err(ApiError::JsonDataError { .. }) => {}
            answer => return answer,
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    ask().await
}

fn failure(socket: &str, error: &ApiError) -> Failure {
    let cause = match error {
        ApiError::DockerResponseServerError { message, .. } => {
            return Failure::Transient(format!("the daemon at {socket} says: {}", message.trim()));
        }
        ApiError::SocketNotFoundError(_) => "there is no such socket".into(),
        error => root_cause(error).to_string(),
    };
    let advice = if cause.contains("Permission denied") {
        "run as a user who may open it, such as one in the group docker"
    } else {
        "is Docker or Podman's service running there?"
    };
    Failure::Transient(format!("cannot reach the daemon at {socket}: {cause}; {advice}"))
}
