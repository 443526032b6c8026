//! What the collectors that write to a run's own stream have in common.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use tailspool_collect::{Environment, Settings};
use tailspool_intake::Recorder;
use tailspool_journal::{Role, StreamName, WriterOptions};
use tailspool_parse::content::ContentRule;
use tailspool_supervise::notice;

use super::shipping::Outbox;
use crate::context::Context;
use crate::recording::PlainLogsArgs;

/// How long the store may stand still before we go on without it.
pub const TIMEOUT: Duration = Duration::from_secs(5);
/// A file that something else keeps filling must not keep us from exiting.
const LONGEST_DRAIN: Duration = Duration::from_secs(60);

pub fn environment(recorder: &Recorder, outbox: Option<&Outbox>, context: &Context) -> Environment {
    let disk = context.store_dir().filter(|_| outbox.is_none_or(|it| !it.is_memory));
    let default_limits = crate::recording::default_limits(&context.config);
    let mut writer =
        WriterOptions { role: Role::Guest, default_limits, ..WriterOptions::default() };
    PlainLogsArgs::default()
        .declare(recorder.content_rule() == ContentRule::PlainLogs, &mut writer);
    Environment::new(Settings {
        store: recorder.store().clone(),
        rules: recorder.rules().clone(),
        writer,
        once: false,
        claims: disk.map(|dir| dir.join("collectors.lock")),
        notice: Arc::new(|message| {
            notice(format_args!("{}", tailspool_parse::terminal::inert(message)))
        }),
    })
}

/// Waits for `done` to hang up, for as long as the stream grows. Says whether it did.
pub fn await_end(done: &Receiver<()>, environment: &Environment, name: &StreamName) -> bool {
    let (since, mut end) = (Instant::now(), None);
    while done.recv_timeout(TIMEOUT) == Err(RecvTimeoutError::Timeout) {
        let before = end.replace(end_of(environment, name));
        if before == end || since.elapsed() >= LONGEST_DRAIN {
            return false;
        }
    }
    true
}

pub fn end_of(environment: &Environment, name: &StreamName) -> u64 {
    environment.store().open_reader(name).snapshot().map_or(0, |stream| stream.next_seq)
}
