//! What becomes an event, a notice or a notification.
//!
//! One thing is one notification: a loop or a limit that ends the run is told with that end.

use std::time::{Duration, Instant};

use tailspool_intake::EventSource;
use tailspool_journal::{Level, Outcome};
use tailspool_parse::events::{Diagnosis, Event, SUPERVISOR, Subject};
use tailspool_parse::terminal::inert;
use tailspool_supervise::{Breach, Limit, Verdict, notice};

use crate::limits::{Warning, WarningKind};
use crate::notify::{Notification, Notifier, Trigger};

/// Under `--max-loops`, word of a loop waits so long for the loop to be ended.
const LOOP_HOLD: Duration = Duration::from_secs(60);
/// An agent that loops in every attempt must not fill a channel.
const MAX_LOOP_NOTIFICATIONS: u32 = 10;
const LONG_WAIT: Duration = Duration::from_secs(60);

pub(crate) struct Alerts {
    pub events: EventSource,
    pub notifier: Notifier,
    pub ends_loops: bool,
    pub held_loop: Option<(Instant, Notification)>,
    pub loops_notified: u32,
    /// What the run has used, as last seen.
    pub figures: Diagnosis,
}

impl Alerts {
    pub fn warn(&mut self, attempt: u32, warning: Warning, breach: Option<&Breach>) {
        let Warning { kind, text, detail, figures } = warning;
        let (event, trigger) = match kind {
            WarningKind::Looping => (Event::Looping(figures.clone()), Trigger::Loop),
            WarningKind::NearLimit => (Event::NearLimit(figures.clone()), Trigger::Limit),
            WarningKind::Unenforced => (Event::LimitUnenforced(figures.clone()), Trigger::Limit),
        };
        let whole = detail.map_or(text.clone(), |detail| format!("{text}; {detail}"));
        record(&self.events, attempt, &event, &whole);
        let notification = Notification::new(event.reason(), &[trigger], attempt, text, figures);
        match kind {
            WarningKind::Looping => {
                self.release_loop();
                self.held_loop = Some((Instant::now(), notification));
            }
            WarningKind::NearLimit if breach.is_some_and(|breach| breach.limit != Limit::Loop) => {}
            WarningKind::NearLimit => self.notifier.send(&notification),
            WarningKind::Unenforced => {
                notice(format_args!("{}", inert(&whole)));
                self.notifier.send(&notification);
            }
        }
    }

    /// Sends what has been held for long enough.
    pub fn tick(&mut self) {
        let is_due = |(since, _): &(Instant, _)| !self.ends_loops || since.elapsed() >= LOOP_HOLD;
        if self.held_loop.as_ref().is_some_and(is_due) {
            self.release_loop();
        }
    }

    pub fn restarting(
        &mut self,
        attempt: u32,
        text: &str,
        diagnosis: &Diagnosis,
        limit: Option<Limit>,
        delay: Duration,
    ) {
        let figures =
            Diagnosis { delay_ms: Some(delay.as_millis() as u64), ..self.with_usage(diagnosis) };
        let notification = |event, trigger| {
            Notification::new(event, &[trigger], attempt, text.into(), figures.clone())
        };
        if limit == Some(Limit::Loop) {
            self.held_loop = Some((Instant::now(), notification("looping", Trigger::Loop)));
        }
        self.release_loop();
        if diagnosis.resets_at.is_some() && delay >= LONG_WAIT {
            self.notifier.send(&notification("quota_wait", Trigger::Quota));
        }
    }

    pub fn finish(&mut self, verdict: &Verdict) {
        let diagnosis = verdict.diagnosis.clone().unwrap_or_default();
        self.held_loop.take_if(|_| verdict.limit == Some(Limit::Loop));
        self.release_loop();
        let triggers: &[Trigger] = match (verdict.outcome, verdict.limit) {
            (Outcome::Stopped, _) => &[],
            (Outcome::Succeeded, _) => &[Trigger::Success],
            (_, Some(Limit::Loop)) => &[Trigger::Failure, Trigger::Loop],
            (_, Some(Limit::Cost | Limit::Tokens)) => &[Trigger::Failure, Trigger::Limit],
            (_, None) => &[Trigger::Failure],
        };
        let outcome = verdict.outcome.as_str();
        let text = match verdict.outcome {
            Outcome::GaveUp => verdict.message.clone(),
            _ => format!("{}: {}", outcome.replace('_', " "), verdict.message),
        };
        let event = if verdict.outcome == Outcome::TimedOut { "failed" } else { outcome };
        self.notifier.send(&Notification {
            outcome: Some(outcome),
            exit_code: Some(verdict.exit_code),
            ..Notification::new(
                event,
                triggers,
                verdict.attempts,
                text,
                self.with_usage(&diagnosis),
            )
        });
    }

    fn with_usage(&self, diagnosis: &Diagnosis) -> Diagnosis {
        let Diagnosis { cost_usd, tokens, max_cost, max_tokens, max_loops, .. } = self.figures;
        Diagnosis { cost_usd, tokens, max_cost, max_tokens, max_loops, ..diagnosis.clone() }
    }

    fn release_loop(&mut self) {
        let held = self.held_loop.take().filter(|_| self.loops_notified < MAX_LOOP_NOTIFICATIONS);
        if let Some((_, notification)) = held {
            self.loops_notified += 1;
            self.notifier.send(&notification);
        }
    }
}

pub(crate) fn record(events: &EventSource, attempt: u32, event: &Event, text: &str) {
    let subject = Subject { attempt: Some(attempt.into()), ..Subject::default() };
    events.record(tailspool_intake::Event::new(SUPERVISOR, event, &subject, Level::Warn, text));
}
