//! A run's masking, for the other processes that write for it.
//!
//! The run keeps its secrets and patterns to itself. A writer sends it each text over a socket and
//! gets it back masked, so nothing of them is in the agent's environment, arguments or files. If a
//! run whose user named secrets cannot be asked, the writer's rules fail, and intake stores nothing.

mod address;
mod client;
mod protocol;
mod server;

use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::Result;
use tailspool_journal::StreamName;
use tailspool_mask::Rules;

use self::address::{Address, Notice};
use self::client::RunConnection;
use self::protocol::Greeting;
use crate::config::{Config, MaskConfig};
use crate::context::Context;
use crate::masking::MaskArgs;

/// How long a store that is stuck may hold up a command's start.
const STORE_TIMEOUT: Duration = Duration::from_secs(2);

/// The stream of the run that our environment names.
pub fn enclosing_stream() -> Option<StreamName> {
    let name: StreamName = std::env::var("TAILSPOOL_STREAM").ok()?.parse().ok()?;
    (!name.is_reserved()).then_some(name)
}

/// For a command that may write for a run: one that it is inside, or the live run of `target`.
pub fn rules_for_writer(
    mask: &MaskArgs,
    target: Option<&StreamName>,
    context: &Context,
) -> Result<Arc<Rules>> {
    joined_rules(mask, &context.config, find_runs(target, context))
}

/// The masking of `run` itself.
pub struct RunMasking {
    pub rules: Arc<Rules>,
    has_named_secrets: bool,
    is_off: bool,
}

impl RunMasking {
    /// A run inside another takes on the secrets that were named to that one.
    pub fn new(mask: &MaskArgs, context: &Context) -> Result<Self> {
        let mut outer = find_runs(None, context);
        outer.retain(|run| run.greeting().is_some_and(|greeting| greeting.has_named_secrets));
        let has_named_secrets = !outer.is_empty() || mask.names_secrets(&context.config.mask);
        let rules = joined_rules(mask, &context.config, outer)?;
        Ok(Self { rules, has_named_secrets, is_off: mask.is_off() && !has_named_secrets })
    }

    /// Masks for the writers of this run, until the process ends. The stream must have been opened.
    pub fn share(&self, name: &StreamName, is_new_name: bool, context: &Context) {
        let Self { has_named_secrets, is_off, .. } = *self;
        let exceptions = context.config.mask.exceptions.clone();
        let greeting = Greeting { stream: name.to_string(), has_named_secrets, is_off, exceptions };
        let address = Address::own(has_named_secrets);
        // Without the socket the command still runs, and its writers say what they cannot store.
        let _ = server::start(&address, self.rules.clone(), &greeting);
        let Ok(store) = context.store() else { return };
        let notice = Notice::of(store, name);
        if has_named_secrets {
            unless_stuck(move || notice.post(&address));
        } else if !is_new_name {
            unless_stuck(move || notice.remove());
        }
    }
}

/// The nearest run above us, and those of the streams that we are told of.
fn find_runs(target: Option<&StreamName>, context: &Context) -> Vec<RunConnection> {
    let mut runs = Vec::from_iter(RunConnection::to_ancestor());
    let Ok(store) = context.store() else { return runs };
    let enclosing = enclosing_stream();
    for name in enclosing.iter().chain(target) {
        if runs.iter().filter_map(RunConnection::greeting).any(|run| run.stream == name.as_str()) {
            continue;
        }
        let notice = Notice::of(store, name);
        runs.extend(match unless_stuck(move || notice.read()) {
            Some(None) => None,
            // Once a run has ended, its stream is anybody's to add to.
            Some(Some(posted)) if !posted.is_live && enclosing.as_ref() != Some(name) => None,
            Some(Some(posted)) if posted.is_live => Some(RunConnection::to(&posted.address)),
            Some(Some(_)) => Some(RunConnection::failed("it has ended")),
            None => Some(RunConnection::failed("the store does not respond")),
        });
    }
    runs
}

/// The runs' rules come first, so a text is masked exactly as they would. Ours then add to that.
fn joined_rules(mask: &MaskArgs, config: &Config, runs: Vec<RunConnection>) -> Result<Arc<Rules>> {
    if runs.is_empty() {
        return mask.rules(config);
    }
    let greetings = || runs.iter().map(RunConnection::greeting);
    let is_off = greetings().all(|run| run.is_some_and(|run| run.is_off));
    if is_off && !mask.names_secrets(&MaskConfig::default()) {
        return Ok(Arc::new(Rules::none()));
    }
    let mut own = config.mask.clone();
    own.exceptions.extend(greetings().flatten().flat_map(|run| run.exceptions.clone()));
    // Our `--no-mask` counts for nothing here: it would also leave screens and pieces unsearched.
    let defaults = MaskArgs::default();
    let mut rules = if mask.is_off() { &defaults } else { mask }.own_rules(&own)?;
    runs.into_iter().for_each(|run| rules.add_outer(Arc::new(run)));
    Ok(Arc::new(rules))
}

fn unless_stuck<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (answer, answered) = mpsc::channel();
    server::small_thread().spawn(move || answer.send(work())).ok()?;
    answered.recv_timeout(STORE_TIMEOUT).ok()
}
