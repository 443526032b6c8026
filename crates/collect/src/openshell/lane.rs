//! One sandbox's lines, or its events: which sandbox it is, whether it still exists, and what a
//! gateway's errors mean. `watch` and `poll` do the reading.

use std::error::Error as _;

use tailspool_journal::{Level, StreamName, now};
use tailspool_openshell::v1::SandboxLogLine;
use tailspool_openshell::{LogEntry, micros};
use tailspool_parse::events::{Event, Subject};
use tonic::{Code, Status};

use super::checkpoint::SandboxCheckpoint;
use super::gateway::{Gateway, Sandbox};
use super::naming::key;
use super::{OpenShell, Options};
use crate::follow::{Attempt, CONTEXT_BYTES, Failure, Sink, Waiter, root_cause};
use crate::item::{Ending, Item};
use crate::overlap::Fingerprint;
use crate::{Environment, Error, Result};

/// The source of our own gaps and events.
pub(super) const SOURCE: &str = "openshell";

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Topic {
    Lines,
    Events,
}

pub(super) enum End {
    /// With `once`, or for events that the gateway does not offer.
    CaughtUp,
    /// `is_whole` if a watch was open until the end.
    Gone { is_whole: bool },
}

/// How one spell of reading ended.
pub(super) enum Outcome {
    End(End),
    /// Look the sandbox up, and go on.
    Again,
    /// The same, after the gateway closed a watch of its own accord.
    Closed,
    MustPoll,
}

pub(super) struct Lane<'a> {
    pub topic: Topic,
    pub environment: &'a Environment,
    pub waiter: &'a Waiter,
    pub gateway: Gateway<'a>,
    pub sandbox: Sandbox,
    pub sink: Sink,
    pub checkpoint: SandboxCheckpoint,
    /// The gateway has shown the sandbox to this process.
    pub was_seen: bool,
    /// The last tail that was polled.
    pub was_empty: bool,
    /// A tail has come back that seemed lost.
    pub has_replicas: bool,
}

impl<'a> Lane<'a> {
    pub fn new(
        collector: &'a OpenShell,
        sandbox: Sandbox,
        stream: &StreamName,
        topic: Topic,
        environment: &'a Environment,
        waiter: &'a Waiter,
    ) -> Result<Self> {
        let options = &collector.options;
        let dialer = collector.dialer.clone();
        let channel =
            waiter.wait(async { collector.endpoint.connect_with_connector_lazy(dialer) })?;
        let what = key(topic, &options.workspace, &sandbox.name);
        Ok(Self {
            topic,
            environment,
            waiter,
            gateway: Gateway { options, channel },
            sink: Sink::new(environment, stream.clone(), what),
            checkpoint: SandboxCheckpoint::default(),
            was_seen: !sandbox.id.is_empty(),
            was_empty: false,
            has_replicas: false,
            sandbox,
        })
    }

    pub fn follow(&mut self) -> Result<End> {
        self.waiter.retry(self.environment, || {
            let mut was_closed = false;
            loop {
                if !self.look_up()? {
                    return Ok(End::Gone { is_whole: was_closed });
                }
                self.load()?;
                let is_polled = self.topic == Topic::Lines
                    && (self.sandbox.is_old_wire || self.checkpoint.is_polled());
                let outcome = match if is_polled { Outcome::MustPoll } else { self.watch()? } {
                    Outcome::MustPoll if self.topic == Topic::Events => Outcome::End(End::CaughtUp),
                    Outcome::MustPoll => self.poll()?,
                    outcome => outcome,
                };
                match outcome {
                    Outcome::End(end) => return Ok(end),
                    _ => was_closed = matches!(outcome, Outcome::Closed),
                }
            }
        })
    }

    /// Records that the sandbox is gone, if it is. That is an error if it was never there.
    pub fn close(&mut self, end: End) -> Result<()> {
        let End::Gone { is_whole } = end else { return Ok(()) };
        self.waiter.retry(self.environment, || {
            let Some(checkpoint) = self.sink.load(SandboxCheckpoint::decode)? else {
                return Ok(());
            };
            self.checkpoint = checkpoint;
            if !is_whole {
                self.lose("the sandbox no longer exists, so its last lines may be missing")?;
            }
            // It may only be hidden from this caller, so only what was seen to go is forgotten.
            if !self.was_seen {
                return Ok(());
            }
            let text = "the sandbox was deleted".into();
            let deleted =
                Item::event(SOURCE, &Event::Deleted, &Subject::default(), Level::Info, text);
            let before = SandboxCheckpoint { after_gap: true, ..self.checkpoint.clone() };
            self.sink.store(&[deleted], |at| if at == 0 { before.encode() } else { Vec::new() })
        })?;
        let (name, Options { workspace, access, .. }) = (&self.sandbox.name, self.gateway.options);
        if self.was_seen {
            self.environment.notice(format_args!("sandbox {name} was deleted"));
            return Ok(());
        }
        Err(Error::Source(format!(
            "{} has no sandbox {name:?} in workspace {workspace:?}, or hides it from this caller; \
             check the name and the workspace",
            access.url
        )))
    }

    /// False if the sandbox is not there.
    pub fn look_up(&mut self) -> Attempt<bool> {
        self.sandbox = match self.waiter.wait(self.gateway.find(&self.sandbox))? {
            Ok(sandbox) => sandbox,
            Err(status) if status.code() == Code::NotFound => return Ok(false),
            Err(status) => return Err(self.failure(&status)),
        };
        self.was_seen |= !self.sandbox.id.is_empty();
        self.sink.labels = self.sandbox.labels.clone();
        Ok(true)
    }

    /// None if it is still the same sandbox.
    pub fn look_up_again(&mut self) -> Attempt<Option<Outcome>> {
        let id = self.sandbox.id.clone();
        if !self.look_up()? {
            return Ok(Some(Outcome::End(End::Gone { is_whole: false })));
        }
        Ok((self.sandbox.id != id).then_some(Outcome::Again))
    }

    /// What it means that the sandbox's logs are not found. A gateway says that also to a caller who
    /// is no member of the workspace, and only a lookup tells the two apart.
    pub fn not_found(&mut self, status: &Status) -> Attempt<Outcome> {
        if !self.sandbox.id.is_empty() {
            return self.look_up_again()?.ok_or_else(|| self.failure(status));
        }
        match &self.sandbox.refusal {
            Some(refusal) if !self.was_seen => Err(self.failure(refusal)),
            _ => Ok(Outcome::End(End::Gone { is_whole: false })),
        }
    }

    fn load(&mut self) -> Attempt<()> {
        self.checkpoint = self.sink.load(SandboxCheckpoint::decode)?.unwrap_or_default();
        if self.sandbox.id.is_empty() || self.sandbox.id == self.checkpoint.id {
            return Ok(());
        }
        if self.checkpoint.id.is_empty() {
            self.checkpoint.id = self.sandbox.id.clone();
            return self.move_to(self.checkpoint.clone());
        }
        if self.topic == Topic::Lines {
            self.lose(
                "another sandbox has this name now, so the last lines of the previous one may be \
                 missing",
            )?;
        }
        self.move_to(SandboxCheckpoint::start_of(&self.sandbox.id, self.checkpoint.after_gap))
    }

    /// Stores a gap, unless one stands here.
    pub fn lose(&mut self, cause: &str) -> Attempt<()> {
        if self.checkpoint.after_gap {
            return Ok(());
        }
        let before = self.checkpoint.encode();
        self.checkpoint.after_gap = true;
        let checkpoints = [before, self.checkpoint.encode()];
        self.sink.store(&[Item::gap(SOURCE, cause)], |at| checkpoints[at].clone())
    }

    pub fn move_to(&mut self, checkpoint: SandboxCheckpoint) -> Attempt<()> {
        self.checkpoint = checkpoint;
        self.sink.store(&[], |_| self.checkpoint.encode())
    }

    /// Shows the masker the end of `earlier`, the lines that are stored already.
    pub fn remind(&mut self, earlier: &[SandboxLogLine]) {
        let mut room = Some(CONTEXT_BYTES);
        let fits = |line: &&SandboxLogLine| {
            let before = room;
            room = room.and_then(|room| room.checked_sub(line.message.len() + 1));
            before.is_some()
        };
        let start = earlier.len() - earlier.iter().rev().take_while(fits).count();
        let entries = earlier[start..].iter().cloned().map(LogEntry::from);
        let lines: Vec<_> = entries.map(|entry| (entry.source, entry.text + "\n")).collect();
        self.sink.remind(lines.iter().map(|(source, text)| (&**source, text.as_bytes())));
    }

    /// A refusal ends a collector that has just started. Later it may be a token that has expired.
    pub fn failure(&self, status: &Status) -> Failure {
        // To plaintext, a gateway with TLS hangs up, or on loopback answers that it has no such call.
        let may_need_tls = self.gateway.options.access.is_plaintext() && !self.was_seen;
        let (is_refusal, advice) = match status.code() {
            Code::Unauthenticated => (true, "; check the token or the client certificate"),
            Code::PermissionDenied => {
                (true, "; this caller needs permission to read the sandbox's logs")
            }
            Code::Unimplemented if may_need_tls => {
                (true, "; is this an OpenShell gateway? If it uses TLS, write https://")
            }
            Code::Unimplemented => (true, "; is this an OpenShell gateway?"),
            Code::InvalidArgument => (true, "; check the name and the workspace"),
            _ if may_need_tls && is_cut_off(status) => {
                (false, "; if the gateway uses TLS, write https://")
            }
            _ if status.source().is_some() => (false, "; check the URL and any certificates"),
            _ => (false, ""),
        };
        let cause = match (status.source(), status.message()) {
            (Some(source), _) => root_cause(source).to_string(),
            (None, "") => status.code().description().into(),
            (None, message) => message.into(),
        };
        let (name, url) = (&self.sandbox.name, &self.gateway.options.access.url);
        let topic = self.topic;
        let message = format!("cannot get the {topic} of {name} from {url}: {cause}{advice}");
        if is_refusal && !self.was_seen {
            return Error::Source(message).into();
        }
        Failure::Transient(message)
    }
}

/// Whether a connection was made, and then failed.
fn is_cut_off(status: &Status) -> bool {
    let mut causes = std::iter::successors(status.source(), |&cause| cause.source());
    status.source().is_some() && !causes.any(|it| it.is::<tonic::ConnectError>())
}

pub(super) fn item(entry: LogEntry) -> Item {
    let LogEntry { time, source, kind, level, text, fields } = entry;
    let (time, text) = (time.unwrap_or_else(now), text.into());
    Item { time, source, kind, level, text, ending: Ending::Newline, fields }
}

pub(super) fn mark(line: &SandboxLogLine) -> Fingerprint {
    let parts = [&line.level, &line.target, &line.message, &line.source].into_iter();
    let fields = line.fields.iter().flat_map(|(key, value)| [key, value]);
    let parts: Vec<_> = parts.chain(fields).map(String::as_bytes).collect();
    let time = micros(line.event_time, line.timestamp_ms).unwrap_or_default();
    Fingerprint::new(time.saturating_mul(1000), &parts)
}
