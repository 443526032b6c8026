//! `tailspool collect kube`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use tailspool_collect::Collector;
use tailspool_collect::kube::{Options, Pods};

use super::source::Source;
use crate::output::Usage;

#[derive(clap::Args, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[group(id = "kube")]
pub struct Args {
    /// The namespace of the pods [default: the namespace of the kubeconfig context]
    #[arg(short, long, value_name = "NAME", conflicts_with = "all_namespaces")]
    namespace: Option<String>,

    /// Follow pods in all namespaces
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    /// Only pods with these labels, such as `app=agent,tier!=test`
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,

    /// Only pods on this node
    #[arg(long, value_name = "NAME")]
    node: Option<String>,

    /// Read logs from the node's files, including rotated ones, instead of the API. DIR contains
    /// `pods/`, and is usually /var/log
    #[arg(long, value_name = "DIR")]
    node_logs: Option<PathBuf>,

    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the service account inside a
    /// pod]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig context to use [default: the current context]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl Source for Args {
    fn collector(&self) -> Result<Box<dyn Collector>> {
        let pods = Pods::new(Options {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
            namespace: self.namespace.clone(),
            all_namespaces: self.all_namespaces,
            selector: self.selector.clone(),
            node: self.node.clone(),
            node_logs: self.node_logs.clone(),
        });
        Ok(Box::new(pods.map_err(|error| Usage(error.to_string()))?))
    }

    fn resolve_paths(&mut self, resolve: &dyn Fn(&Path) -> PathBuf) {
        for path in [&mut self.kubeconfig, &mut self.node_logs].into_iter().flatten() {
            *path = resolve(path);
        }
    }
}
