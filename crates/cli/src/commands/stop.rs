//! `tailspool stop`.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};
use tailspool_journal::{Store, StreamName, StreamState};
use tailspool_supervise::{LiveRun, LiveRuns, ask_to_stop};

use crate::context::Context;
use crate::input::text_variable;
use crate::output::{Usage, notice};

const POLL: Duration = Duration::from_millis(50);
/// A run that has just opened its stream may not be registered yet.
const START_TIMEOUT: Duration = Duration::from_secs(2);
const QUIET_WAIT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    /// The stream of the run to stop [default: the run that this command is called from, or else
    /// the only live run]
    #[arg(value_name = "STREAM")]
    name: Option<StreamName>,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let store = context.store()?;
        let runs = LiveRuns::of(store.dir());
        let enclosing = || text_variable("TAILSPOOL_STREAM")?.parse().ok();
        let name =
            self.name.or_else(enclosing).map_or_else(|| only_live_run(&**store, &runs), Ok)?;
        let run = find(&**store, &runs, &name)?;
        let LiveRun::Here(pid) = run else {
            bail!(
                "the run of {name} is in another container or on another machine; stop it from there"
            );
        };
        let mut tell_at = Some(Instant::now() + QUIET_WAIT);
        while runs.find(&name)? == Some(run) {
            ask_to_stop(pid).with_context(|| {
                format!("cannot stop the run of {name}; try again as the user who started it")
            })?;
            if tell_at.take_if(|at| *at <= Instant::now()).is_some() {
                notice(format_args!(
                    "waiting for {name} to end; processes that outlast its --grace will be killed"
                ));
            }
            std::thread::sleep(POLL);
        }
        notice(format_args!("stopped {name}"));
        Ok(ExitCode::SUCCESS)
    }
}

fn find(store: &dyn Store, runs: &LiveRuns, name: &StreamName) -> Result<LiveRun> {
    let since = Instant::now();
    loop {
        if let Some(run) = runs.find(name)? {
            return Ok(run);
        }
        let state = store.info(name)?.snapshot.state;
        if state != StreamState::Running {
            bail!(
                "{name} has no live run (it is {}); `tailspool ls` lists the streams",
                state.as_str()
            );
        }
        if since.elapsed() >= START_TIMEOUT {
            bail!(
                "{name} is not being written by a `tailspool run` on this store; stop its writer \
                 with a signal instead"
            );
        }
        std::thread::sleep(POLL);
    }
}

/// Stopping cannot be undone, so of several none is chosen.
fn only_live_run(store: &dyn Store, runs: &LiveRuns) -> Result<StreamName> {
    let mut live = store.list()?;
    live.retain(|name| runs.find(name).is_ok_and(|run| run.is_some()));
    match &live[..] {
        [] => bail!("no run is live; `tailspool ls` lists the streams"),
        [name] => Ok(name.clone()),
        _ => {
            let names = Vec::from_iter(live.iter().take(20).map(StreamName::as_str)).join(", ");
            Err(Usage(format!("{} runs are live; name the one to stop: {names}", live.len()))
                .into())
        }
    }
}
