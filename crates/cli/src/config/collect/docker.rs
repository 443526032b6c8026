//! `tailspool collect docker`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use tailspool_collect::Collector;
use tailspool_collect::docker::Docker;

use super::source::Source;
use crate::input::variable;
use crate::output::Usage;

const DOCKERS_SOCKET: &str = "/var/run/docker.sock";

#[derive(clap::Args, Deserialize)]
#[group(skip)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// The containers to follow: names or globs. Each is recorded to a stream with the same name
    /// [default: all]
    #[arg(value_name = "CONTAINER")]
    #[serde(default)]
    containers: Vec<String>,

    /// Only containers with this label; can be repeated, and all must match
    #[arg(long, value_name = "KEY[=VALUE]")]
    #[serde(default)]
    selector: Vec<String>,

    /// The Docker or Podman socket [default: DOCKER_HOST, then Docker's usual socket, then
    /// Podman's]
    #[arg(long, value_name = "PATH")]
    socket: Option<PathBuf>,
}

impl Source for Args {
    fn collector(&self) -> Result<Box<dyn Collector>> {
        let host = variable("DOCKER_HOST");
        let socket = match self.socket.clone().or(host.map(PathBuf::from)) {
            Some(address) => socket_at(&address)?,
            None => usual_socket(variable("XDG_RUNTIME_DIR").map(PathBuf::from), Path::exists),
        };
        let docker = Docker::new(socket, &self.containers, &self.selector);
        Ok(Box::new(docker.map_err(|error| Usage(error.to_string()))?))
    }

    fn resolve_paths(&mut self, resolve: &dyn Fn(&Path) -> PathBuf) {
        if let Some(socket) =
            self.socket.as_mut().filter(|it| !it.to_string_lossy().contains("://"))
        {
            *socket = resolve(socket);
        }
    }
}

/// `address` is a path or a `unix://` URL.
fn socket_at(address: &Path) -> Result<PathBuf, Usage> {
    match address.to_string_lossy().split_once("://") {
        None => Ok(address.into()),
        Some(("unix", path)) => Ok(path.into()),
        Some((scheme, _)) => Err(Usage(format!(
            "cannot connect to a daemon over {scheme}://; run the collector on its host, or \
             forward its socket and give that as --socket"
        ))),
    }
}

fn usual_socket(runtime_dir: Option<PathBuf>, exists: impl Fn(&Path) -> bool) -> PathBuf {
    let users = |name| runtime_dir.as_ref().map(|dir| dir.join(name));
    let dockers = [Some(DOCKERS_SOCKET.into()), users("docker.sock")];
    let podmans = [users("podman/podman.sock"), Some("/run/podman/podman.sock".into())];
    let mut sockets = dockers.into_iter().chain(podmans).flatten();
    sockets.find(|socket: &PathBuf| exists(socket)).unwrap_or_else(|| DOCKERS_SOCKET.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dockers_socket_comes_before_podmans() {
        let among = |present: &[&str]| {
            usual_socket(Some("/user".into()), |path| present.iter().any(|it| path == *it))
        };
        let podman = "/user/podman/podman.sock";
        assert_eq!(among(&[]), Path::new(DOCKERS_SOCKET));
        assert_eq!(among(&[podman, "/run/podman/podman.sock"]), Path::new(podman));
        assert_eq!(among(&[podman, "/user/docker.sock"]), Path::new("/user/docker.sock"));
    }
}
