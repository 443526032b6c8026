//! Follows pods, each into the stream `NAMESPACE.POD`.
//!
//! The [router](router) watches pods and events, and hands each to the [recorder](recorder) of its
//! stream, which takes the pods of that name in turn. Each [container](container) has a task that
//! takes its instances in turn, and reads their lines through the [API](api) or from the
//! [node's files](node). Each of these commits its checkpoint with its records, and goes back to
//! that checkpoint when the store fails. So a task can be dropped at any `await`, which is how all
//! of them stop.

mod api;
mod client;
mod cluster;
mod container;
mod departed;
mod ledger;
mod node;
mod notes;
mod output;
mod pod;
mod recorder;
mod router;

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use self::cluster::Cluster;
use self::router::Router;
use crate::file::Workspace;
use crate::{Collector, Environment, Error, Result};

#[derive(Clone, Debug)]
pub struct Options {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// By default that of the kubeconfig's context, or of our own pod.
    pub namespace: Option<String>,
    pub all_namespaces: bool,
    pub selector: Option<String>,
    /// Only the pods on this node.
    pub node: Option<String>,
    /// The directory that holds `pods/`.
    pub node_logs: Option<PathBuf>,
}

pub struct Pods(Options);

struct Shared {
    environment: Environment,
    cluster: Cluster,
    options: Options,
    /// Each holds buffers, so there are only as many as files are read at a time.
    workspaces: Mutex<Vec<Workspace>>,
}

impl Pods {
    /// Every error is a wrong call.
    pub fn new(mut options: Options) -> Result<Self> {
        if options.namespace.is_some() && options.all_namespaces {
            return Err(Error::Usage("give either namespace or all_namespaces".into()));
        }
        let is_allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.');
        for (what, name) in [("namespace", &options.namespace), ("node", &options.node)] {
            let Some(name) = name else { continue };
            if !name.starts_with(char::is_alphanumeric) || !name.chars().all(is_allowed) {
                return Err(Error::Usage(format!(
                    "{name:?} is not the name of a {what}: use lowercase letters, digits and hyphens"
                )));
            }
        }
        options.node_logs = options.node_logs.as_deref().map(node::check_root).transpose()?;
        Ok(Self(options))
    }
}

impl Collector for Pods {
    fn run(self: Box<Self>, environment: &Environment) -> Result<()> {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(2).thread_name("kube").enable_all().build()?;
        let collect = async {
            let cluster = Cluster::connect(&self.0).await?;
            let (environment, workspaces) = (environment.clone(), Mutex::default());
            let shared = Shared { environment, cluster, options: self.0, workspaces };
            Router::new(Arc::new(shared)).run().await
        };
        runtime.block_on(environment.stop().token().run_until_cancelled(collect)).unwrap_or(Ok(()))
    }
}

fn joined<T>(outcome: Result<Result<T>, tokio::task::JoinError>) -> Result<T> {
    outcome.map_err(std::io::Error::other)?
}
