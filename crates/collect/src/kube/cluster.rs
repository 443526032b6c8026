//! The connection to the API server, and its refusals in words that say what to do.

use std::error::Error as _;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1 as core;
use kube::api::ListParams;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config, Resource};
use tailspool_common::check_authority;

use super::Options;
use super::pod::PodId;
use crate::{Error, Result};

/// For anything but a watch or a follow.
pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Cluster {
    client: Client,
    pub url: String,
    /// None for all.
    pub namespace: Option<String>,
    has_been_away: AtomicBool,
}

/// Why a request came to nothing.
#[derive(Debug)]
pub(super) struct Failure {
    /// None if the server gave no answer.
    pub status: Option<u16>,
    pub message: String,
}

impl Cluster {
    pub async fn connect(options: &Options) -> Result<Self> {
        let unusable = |cause: &dyn std::error::Error| {
            let (cause, advice) = (with_causes(cause), "set KUBECONFIG, or pass --kubeconfig");
            Error::Source(format!("cannot tell how to reach Kubernetes: {cause} ({advice})"))
        };
        let choice = KubeConfigOptions { context: options.context.clone(), ..Default::default() };
        let config = match (&options.kubeconfig, &options.context) {
            (Some(path), _) => {
                let file = Kubeconfig::read_from(path).map_err(|error| unusable(&error))?;
                Config::from_custom_kubeconfig(file, &choice).await.map_err(|e| unusable(&e))?
            }
            (None, Some(_)) => Config::from_kubeconfig(&choice).await.map_err(|e| unusable(&e))?,
            (None, None) => Config::infer().await.map_err(|error| unusable(&error))?,
        };
        let namespace = options.namespace.as_ref().unwrap_or(&config.default_namespace);
        let namespace = (!options.all_namespaces).then(|| namespace.clone());
        let urls = [("cluster", Some(&config.cluster_url)), ("proxy", config.proxy_url.as_ref())];
        for (whose, url) in urls {
            let Some(authority) = url.and_then(|url| url.authority()) else { continue };
            check_authority(authority.as_str()).map_err(|cause| {
                let advice = "check the kubeconfig's `server` and `proxy-url`, and HTTPS_PROXY";
                Error::Usage(format!("the {whose}'s URL is not valid: {cause}; {advice}"))
            })?;
        }
        let url = config.cluster_url.to_string();
        let client = Client::try_from(config).map_err(|error| unusable(&error))?;
        Ok(Self { client, url, namespace, has_been_away: AtomicBool::new(false) })
    }

    /// In the namespaces that are collected.
    pub fn all<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        match &self.namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        }
    }

    pub fn pods_beside(&self, pod: &PodId) -> Api<core::Pod> {
        Api::namespaced(self.client.clone(), &pod.namespace)
    }

    /// Whichever pod has that name now. It lists, so that `get` need not be granted.
    pub async fn look_up(&self, pod: &PodId) -> Result<Option<core::Pod>, Failure> {
        let by_name = ListParams::default().fields(&format!("metadata.name={}", pod.name));
        Ok(in_time(self.pods_beside(pod).list(&by_name)).await?.items.pop())
    }

    /// Whether a failure shows a mistake in the setup. A server that has been away refuses everybody
    /// until it has read its roles again, so from then on a refusal is waited out.
    pub fn lacks_permission(&self, failure: &Failure) -> bool {
        let is_away = failure.status.is_none();
        let has_been_away = self.has_been_away.fetch_or(is_away, Ordering::Relaxed);
        failure.is_forbidden() && !has_been_away
    }

    /// `verbs` on `resource` were needed.
    pub fn explain(&self, failure: &Failure, verbs: &str, resource: &str) -> Error {
        let (Failure { status, message }, url) = (failure, &self.url);
        let scope = match &self.namespace {
            Some(namespace) => format!("in the namespace {namespace}"),
            None => "in all namespaces".into(),
        };
        let refused = format!("Kubernetes at {url} does not accept the credentials: {message}");
        let grant = format!("grant {verbs} on {resource} {scope}");
        Error::Source(match status {
            Some(400) => {
                return Error::Usage(format!("Kubernetes refuses the selection: {message}"));
            }
            Some(401) => format!("{refused} (log in again)"),
            Some(403) => format!("a permission is missing: {grant} ({message})"),
            _ => format!("cannot read {resource} from Kubernetes at {url}: {message}"),
        })
    }
}

pub(super) async fn in_time<T>(
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, Failure> {
    let answer = tokio::time::timeout(REQUEST_TIMEOUT, request).await;
    Ok(answer.map_err(|_| Failure::unanswered("no answer came in time"))??)
}

impl Failure {
    pub fn unanswered(message: impl ToString) -> Self {
        Self { status: None, message: message.to_string() }
    }

    pub fn is_forbidden(&self) -> bool {
        self.status == Some(403)
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self { status: Some(status.code), message: status.message },
            other => Self::unanswered(with_causes(other.source().unwrap_or(&other))),
        }
    }
}

impl From<kube::runtime::watcher::Error> for Failure {
    fn from(error: kube::runtime::watcher::Error) -> Self {
        use kube::runtime::watcher::Error::*;
        match error {
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
            WatchError(status) => kube::Error::Api(status).into(),
            NoResourceVersion => Self::unanswered(error),
        }
    }
}

fn with_causes(error: &dyn std::error::Error) -> String {
    let mut message = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    message
}
