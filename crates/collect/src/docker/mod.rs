//! Follows the containers of a Docker or Podman daemon, each into a stream of its name.
//!
//! One thread watches the daemon's events and hands each to the follower of that name, which has a
//! thread for as long as its container runs. A name's containers come one after another, so a stream
//! has one checkpoint however often its container is replaced.

mod checkpoint;
mod daemon;
mod departed;
mod follower;
mod frames;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod http;
mod inbox;
mod lifecycle;
mod lines;
mod reading;
mod watcher;

use std::path::PathBuf;

use glob::Pattern;
use tailspool_journal::Labels;

use crate::{Collector, Environment, Error, Result};

/// The source of lifecycle events and gaps.
const SOURCE: &str = "docker";

pub struct Docker {
    socket: String,
    names: Vec<Pattern>,
    selectors: Vec<(String, Option<String>)>,
}

impl Docker {
    /// One of `names`, which may be globs, must match, unless there is none. All of `selectors`, each
    /// `KEY` or `KEY=VALUE`, must. It connects to nothing yet.
    pub fn new(socket: PathBuf, names: &[String], selectors: &[String]) -> Result<Self> {
        let name = |name: &String| {
            let wrong = |error| Error::Usage(format!("{name:?} is not a name or a glob: {error}"));
            Pattern::new(name.trim_start_matches('/')).map_err(wrong)
        };
        let selector = |text: &String| {
            let (key, value) = text.split_once('=').map_or((&**text, None), |(k, v)| (k, Some(v)));
            if key.is_empty() || key.ends_with('!') {
                let advice = "write it like KEY or KEY=VALUE";
                return Err(Error::Usage(format!("{text:?} is not a selector: {advice}")));
            }
            Ok((key.into(), value.map(Into::into)))
        };
        let socket = socket.into_os_string().into_string();
        Ok(Self {
            socket: socket.map_err(|_| Error::Usage("the socket's path must be UTF-8".into()))?,
            names: names.iter().map(name).collect::<Result<_>>()?,
            selectors: selectors.iter().map(selector).collect::<Result<_>>()?,
        })
    }

    fn selects(&self, name: &str, labels: &Labels) -> bool {
        let holds = |(key, wanted): &(String, Option<String>)| {
            labels.get(key).is_some_and(|value| wanted.as_ref().is_none_or(|it| it == value))
        };
        (self.names.is_empty() || self.names.iter().any(|pattern| pattern.matches(name)))
            && self.selectors.iter().all(holds)
    }

    /// Tells this daemon's streams from another's.
    fn origin(&self) -> String {
        let socket = std::path::absolute(&self.socket);
        socket.map_or_else(|_| self.socket.clone(), |path| path.display().to_string())
    }

    /// The names that are no globs.
    fn exact_names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(Pattern::as_str).filter(|name| Pattern::escape(name) == *name)
    }
}

impl Collector for Docker {
    fn run(self: Box<Self>, environment: &Environment) -> Result<()> {
        watcher::run(&self, environment)
    }
}
