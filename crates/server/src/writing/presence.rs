//! A stream that is recorded elsewhere is `running` here for as long as its shipper keeps saying so.
//!
//! The server that heard from the shipper last is the stream's stand-in, and only it minds the silence.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use tailspool_intake::{Destination, Imported, Importer};
use tailspool_journal::{Labels, Level, Outcome, Role, RunStatus, StandIn, StreamName, now};
use tailspool_parse::events::Event;
use utoipa::ToSchema;

use super::OpenStream;
use crate::access::Caller;
use crate::problem::{Code, Result};
use crate::service::Service;

/// How long appends may go on before we look whether another server has taken over.
const ROLE_HOLDS_FOR: Duration = Duration::from_secs(1);

/// What a writer says of its stream.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Report {
    /// Added to the stream's own.
    #[serde(default)]
    #[schema(value_type = HashMap<String, String>, required = false)]
    labels: Labels,
    /// `running` lasts until the writer has been silent for the server's `shipper_timeout`.
    state: Option<ReportedState>,
    /// Needed with `exited`.
    exit_code: Option<i32>,
    /// With `exited`, the run's verdict: `succeeded`, `failed`, `timed_out`, `stopped` or `gave_up`.
    outcome: Option<String>,
    /// With `running`, says that the stream is a run's, which a silence interrupts.
    restarts: Option<u32>,
    /// A shipper's `Tailspool-Producer`, by which a stream is kept from being shipped into itself.
    producer: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum ReportedState {
    Running,
    Exited,
    Interrupted,
    Idle,
}

pub(super) struct Presence {
    /// A writer that writes nothing, and is what makes the stream `running`.
    writer: Arc<Destination>,
    heard: Instant,
    /// When it was last known to be the stand-in.
    checked: Instant,
    run: Option<RunStatus>,
}

impl Caller {
    pub fn report(&self, name: &StreamName, report: &Report) -> Result<()> {
        let Report { labels, state, exit_code, outcome, restarts, producer } = report;
        let unknown = "an `outcome` is `succeeded`, `failed`, `timed_out`, `stopped` or `gave_up`";
        let named = |name| Outcome::named(name).ok_or_else(|| Code::BodyInvalid.because(unknown));
        let outcome = outcome.as_deref().map(named).transpose()?;
        let run = |exit_code: Option<i32>| RunStatus {
            exit_code,
            restarts: restarts.unwrap_or(0),
            outcome: exit_code.and(outcome),
        };
        let run = match (state, exit_code) {
            (Some(ReportedState::Exited), None) => {
                return Err(Code::BodyInvalid.because("`exited` needs an `exit_code`"));
            }
            (Some(ReportedState::Exited), _) => Some(run(*exit_code)),
            (Some(ReportedState::Interrupted), _) => Some(run(None)),
            // With no exit code it reads as interrupted, should we die before it ends.
            (Some(ReportedState::Running), _) => restarts.map(|_| run(None)),
            _ => None,
        };
        if labels.contains_key("") {
            return Err(Code::BodyInvalid.because("a label needs a key"));
        }
        self.write(name, labels, |open| {
            if *producer == Some(open.identity.producer()) {
                return Err(Code::Forbidden.because(format!(
                    "{name} is in the server's own store already; to try shipping on one machine, give one side another --dir"
                )));
            }
            let is_running = *state == Some(ReportedState::Running);
            if state.is_some() {
                self.service.stand_in(open, is_running)?;
            }
            let told =
                open.presence.as_ref().and_then(|presence| presence.run).filter(|_| is_running);
            if let Some(run) = run.filter(|&run| Some(run) != told) {
                open.appender.destination().set_run(run)?;
            }
            match &mut open.presence {
                Some(presence) if is_running => {
                    (presence.heard, presence.run) = (Instant::now(), run)
                }
                _ if state.is_some() => {
                    open.presence = None;
                    open.appender.destination().sync()?;
                }
                _ => {}
            }
            Ok(())
        })
    }
}

impl Service {
    /// An append is a sign of life, whichever server was told that the stream is running.
    pub(super) fn hear_from_writer(&self, open: &mut OpenStream) -> Result<()> {
        let is_known = |presence: &Presence| presence.checked.elapsed() < ROLE_HOLDS_FOR;
        if open.presence.as_ref().map_or(open.is_running, |presence| !is_known(presence)) {
            self.stand_in(open, false)?;
        }
        if let Some(presence) = &mut open.presence {
            presence.heard = Instant::now();
        }
        Ok(())
    }

    /// Becomes the stream's stand-in if another server is, or `in_any_case`.
    fn stand_in(&self, open: &mut OpenStream, in_any_case: bool) -> Result<()> {
        let writer =
            open.presence.as_ref().map_or(open.appender.destination(), |presence| &presence.writer);
        let (name, now) = (open.appender.destination().name(), Instant::now());
        match (writer.stand_in()?, &mut open.presence) {
            (Some(StandIn::This), Some(presence)) => presence.checked = now,
            (None, presence) if !in_any_case => *presence = None,
            (holder, presence) => {
                let writer =
                    self.open_destination(name, Role::StandIn, Labels::new(), &Labels::new())?;
                let run = holder.map(|_| self.store().info(name)).transpose()?;
                let run =
                    run.and_then(|info| info.snapshot.run).filter(|run| run.exit_code.is_none());
                *presence = Some(Presence { writer, heard: now, checked: now, run });
            }
        }
        Ok(())
    }

    /// No gap is stored, since the shipper may come back with all that it has.
    pub(super) fn check_presence(&self, open: &mut OpenStream) -> Result<()> {
        let timeout = self.settings.shipper_timeout;
        let is_silent = |presence: &&mut Presence| presence.heard.elapsed() > timeout;
        let Some(presence) = open.presence.as_mut().filter(is_silent) else { return Ok(()) };
        // While the store fails, no shipper gets far enough to be heard.
        presence.heard = Instant::now();
        let is_ours = presence.writer.stand_in()? == Some(StandIn::This);
        let gone = open.presence.take().filter(|_| is_ours);
        let name = open.appender.destination().name();
        let is_same = || {
            self.store()
                .open_reader(name)
                .snapshot()
                .is_ok_and(|stream| stream.identity == open.identity)
        };
        if gone.as_ref().is_some_and(|presence| presence.run.is_some()) && is_same() {
            let text = format!(
                "its shipper has been silent for {timeout:?}, so the rest of this run may be missing"
            );
            let event = Imported {
                kind: &Event::ShipperLost.kind(),
                level: Some(Level::Warn),
                ..Imported::line(now(), "server", text.as_bytes())
            };
            let mut importer = Importer::new(open.appender.destination().clone(), None)?;
            importer.push(&[event], |_| Vec::new())?;
            importer.commit(Vec::new())?;
        }
        Ok(())
    }
}
