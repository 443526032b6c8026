//! What `exec`, the MCP proxy and the shim share: a store, the masking rules and the enclosing run.
//!
//! No call fails, or waits long, because the store does.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use tailspool_intake::{OnTrouble, Options, Recorder};
use tailspool_journal::{Labels, Limits, RUN_LABEL, Role, Store, StreamName, WriterOptions};
use tailspool_mask::Rules;
use tailspool_supervise::{Finished, Piped, PipedError};

use crate::ToolCall;
use crate::calls::CallLog;
use crate::keep::tool_name;

const STORE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Setup {
    /// `exec`, `mcp` or `shim`: the source of events, and the start of kept streams' names.
    pub kind: &'static str,
    /// None if there is no place for one.
    pub store: Option<Arc<dyn Store>>,
    pub rules: Arc<Rules>,
    /// For kept streams.
    pub limits: Limits,
    /// The stream of the run that we are inside.
    pub run: Option<StreamName>,
    /// Tells the user of trouble, from any thread.
    pub notice: fn(&str),
}

/// Shared by all of a process's threads. Call [`Self::finish`] before the process exits.
pub struct Guard {
    pub(crate) setup: Arc<Setup>,
    calls: Option<CallLog>,
}

impl Guard {
    pub fn new(setup: Setup) -> Self {
        let setup = Arc::new(setup);
        Self { calls: CallLog::start(&setup), setup }
    }

    pub fn rules(&self) -> &Arc<Rules> {
        &self.setup.rules
    }

    /// Whether [`Self::report`] has anywhere to go.
    pub fn is_inside_run(&self) -> bool {
        self.calls.is_some()
    }

    /// Adds an event to the enclosing run's stream, if there is one. It never waits.
    pub fn report(&self, call: ToolCall) {
        if let Some(calls) = &self.calls {
            calls.report(call);
        }
    }

    /// Waits, for a bounded time, until the calls reported so far are stored.
    pub fn finish(&self) {
        self.calls.iter().for_each(CallLog::finish);
    }

    /// Runs a child. One that cannot start is named, masked, since it may be a whole command line
    /// given as one word.
    pub(crate) fn run(&self, piped: Piped<'_>) -> Result<Finished, PipedError> {
        let program = piped.command.first().cloned().unwrap_or_default();
        piped.run().map_err(|mut error| {
            if let PipedError::NotStarted { message, .. } = &mut error {
                let program = tool_name(&self.setup, &program.to_string_lossy());
                *message = format!("cannot run \"{program}\": {message}");
            }
            error
        })
    }

    pub fn notice(&self, text: &str) {
        (self.setup.notice)(text);
    }
}

impl Setup {
    /// None outside a run, or if its stream is not in this store.
    pub(crate) fn run_labels(&self) -> Option<Labels> {
        let run = self.run.clone()?;
        let mut labels = self.ask({
            let run = run.clone();
            move |store| store.info(&run).ok().map(|info| info.labels)
        })?;
        labels.insert(RUN_LABEL.into(), run.to_string());
        Some(labels)
    }

    /// Reads from a store that may be stuck.
    pub(crate) fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&dyn Store) -> Option<T> + Send + 'static,
    ) -> Option<T> {
        let (store, (answer, answered)) = (self.store.clone()?, mpsc::channel());
        std::thread::Builder::new().spawn(move || answer.send(question(&*store))).ok()?;
        answered.recv_timeout(STORE_TIMEOUT).ok()?
    }

    /// An error is the cause of a refusal; `on_trouble` hears the cause of any other failure.
    pub(crate) fn record(
        &self,
        name: &StreamName,
        role: Role,
        labels: Labels,
        on_trouble: impl Fn(&str) + Send + Sync + 'static,
    ) -> Result<Recorder, String> {
        let store = self.store.clone().ok_or("there is no store; set TAILSPOOL_DIR")?;
        let (default_limits, rules) = (self.limits, self.rules.clone());
        let writer = WriterOptions { role, default_limits, labels, ..WriterOptions::default() };
        let options =
            Options { writer, rules, on_trouble: OnTrouble::Count, notice: Box::new(on_trouble) };
        Recorder::start(store, name, options).map_err(|error| error.to_string())
    }
}
