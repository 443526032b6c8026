//! Sends notifications to a command and to a webhook.
//!
//! Each has a thread and a short queue of its own, so neither holds up the run or the other. What
//! cannot be delivered in time is an event.

mod command;
mod message;
mod webhook;

use std::ffi::OsString;
use std::io;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tailspool_common::Backoff;
use tailspool_intake::EventSource;
use tailspool_journal::StreamName;
use tailspool_parse::events::{Event, NotifyFailed};
use tailspool_supervise::notice;
use tailspool_supervise::process::EnvChanges;

use self::command::ShellCommand;
pub(crate) use self::message::Notification;
pub use self::webhook::Webhook;
use crate::alerts::record;

const QUEUE_LENGTH: usize = 32;
const TRY_TIMEOUT: Duration = Duration::from_secs(10);
const BACKOFF: Backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(60));
/// While the run goes on, an outage may pass.
const RETRY_TIME: Duration = Duration::from_secs(5 * 60);
/// Once it has ended, someone waits for us to exit.
const FINISH_TIME: Duration = Duration::from_secs(15);

/// What a user may ask to be told of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    Failure,
    Loop,
    Limit,
    Quota,
    Success,
}

#[derive(Default)]
pub struct Channels {
    pub command: Option<OsString>,
    /// What the command gets beside our own environment.
    pub env: EnvChanges,
    pub webhook: Option<Webhook>,
    pub triggers: Vec<Trigger>,
}

/// Why one try failed, in words that hold no secret.
struct Refusal {
    why: String,
    may_pass: bool,
}

trait Target: Send {
    fn deliver(&self, body: &[u8], timeout: Duration) -> Result<(), Refusal>;
}

#[derive(Clone)]
struct Parcel {
    event: &'static str,
    attempt: u32,
    body: Arc<[u8]>,
}

pub(crate) struct Notifier {
    stream: StreamName,
    triggers: Vec<Trigger>,
    events: EventSource,
    queues: Vec<(&'static str, SyncSender<Parcel>, JoinHandle<()>)>,
    finish_by: Arc<OnceLock<Instant>>,
}

impl Notifier {
    pub fn start(channels: Channels, stream: &StreamName, events: EventSource) -> io::Result<Self> {
        let Channels { command, env, webhook, triggers } = channels;
        let mut notifier = Self {
            stream: stream.clone(),
            triggers,
            events,
            queues: Vec::new(),
            finish_by: Arc::default(),
        };
        if let Some(script) = command {
            notifier.add("command", ShellCommand { script, env })?;
        }
        if let Some(webhook) = webhook {
            notifier.add("webhook", webhook)?;
        }
        Ok(notifier)
    }

    fn add(&mut self, name: &'static str, target: impl Target + 'static) -> io::Result<()> {
        let (queue, parcels): (_, Receiver<Parcel>) = mpsc::sync_channel(QUEUE_LENGTH);
        let (events, finish_by) = (self.events.clone(), self.finish_by.clone());
        let thread =
            std::thread::Builder::new().name(format!("notify-{name}")).spawn(move || {
                for parcel in parcels {
                    if let Err(why) = deliver(&target, &parcel.body, &finish_by) {
                        report_failure(&events, name, &parcel, &why);
                    }
                }
            })?;
        self.queues.push((name, queue, thread));
        Ok(())
    }

    /// It does not wait.
    pub fn send(&self, notification: &Notification) {
        if !notification.triggers.iter().any(|trigger| self.triggers.contains(trigger)) {
            return;
        }
        for (name, queue, _) in &self.queues {
            let body =
                notification.to_json(&self.stream, |text| self.events.rules().mask_str(text));
            let parcel = Parcel {
                event: notification.event,
                attempt: notification.attempts,
                body: body.into(),
            };
            if queue.try_send(parcel.clone()).is_err() {
                report_failure(&self.events, name, &parcel, "too many notifications are queued");
            }
        }
    }

    /// Returns when each notification is delivered or given up.
    pub fn finish(&mut self) {
        let _ = self.finish_by.set(Instant::now() + FINISH_TIME);
        let threads = Vec::from_iter(self.queues.drain(..).map(|(_, _, thread)| thread));
        threads.iter().for_each(|thread| thread.thread().unpark());
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}

fn deliver(target: &impl Target, body: &[u8], finish_by: &OnceLock<Instant>) -> Result<(), String> {
    let own_deadline = Instant::now() + RETRY_TIME;
    let left = || {
        let deadline = finish_by.get().map_or(own_deadline, |&end| end.min(own_deadline));
        deadline.saturating_duration_since(Instant::now())
    };
    let mut backoff = BACKOFF;
    let mut why = "the run ended before it could be sent".to_owned();
    while !left().is_zero() {
        match target.deliver(body, TRY_TIMEOUT.min(left())) {
            Ok(()) => return Ok(()),
            Err(refusal) if !refusal.may_pass => return Err(refusal.why),
            Err(refusal) => why = refusal.why,
        }
        let delay = backoff.next_delay();
        if delay >= left() {
            break;
        }
        tracing::info!(cause = why, pause = ?delay, "will notify again");
        std::thread::park_timeout(delay);
    }
    Err(why)
}

fn report_failure(events: &EventSource, target: &str, parcel: &Parcel, why: &str) {
    let text = format!("could not send the `{}` notification to the {target}: {why}", parcel.event);
    let failure = NotifyFailed { target: Some(target.into()), event: Some(parcel.event.into()) };
    record(events, parcel.attempt, &Event::NotifyFailed(failure), &text);
    notice(format_args!("{}", events.rules().mask_str(&text)));
}
