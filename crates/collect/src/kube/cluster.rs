//! The connection to the API server, and its refusals in words that say what to do.

use std::error::Error as _;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1 as core;
use kube::api::ListParams;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config, Resource};
use tailspool_common::HttpUrl;
use tailspool_net::Proxy;

use super::pod::PodId;
use super::{Options, client};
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
            Error::Source(format!(
                "cannot find the Kubernetes connection settings: {cause} ({advice})"
            ))
        };
        let choice = KubeConfigOptions { context: options.context.clone(), ..Default::default() };
        let file = options.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        let proxy_setting = |file| client::proxy_setting(file, options.context.as_ref());
        let proxy_setting = file.as_ref().ok().and_then(proxy_setting);
        let config = if options.kubeconfig.is_none() && options.context.is_none() {
            Config::infer().await.map_err(|error| unusable(&error))?
        } else {
            let file = file.map_err(|error| unusable(&error))?;
            Config::from_custom_kubeconfig(file, &choice).await.map_err(|e| unusable(&e))?
        };
        let namespace = options.namespace.as_ref().unwrap_or(&config.default_namespace);
        let namespace = (!options.all_namespaces).then(|| namespace.clone());
        let server = HttpUrl::parse(&config.cluster_url.to_string()).map_err(|cause| {
            let advice = "check the kubeconfig's `server`";
            Error::Usage(format!("the cluster's URL is not valid: {cause}; {advice}"))
        })?;
        let proxy = match proxy_setting {
            Some(setting) => Proxy::given(&server, &setting, "the kubeconfig's proxy-url"),
            None => Proxy::for_url(&server),
        };
        let url = config.cluster_url.to_string();
        let client = client::build(config, &server, proxy.map_err(Error::Usage)?);
        let client = client.map_err(|error| unusable(&*error))?;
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
    Ok(answer.map_err(|_| Failure::unanswered("the request timed out"))??)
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
