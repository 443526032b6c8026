//! The loop around the attempts: run, diagnose, check, decide, clean up, wait.
//!
//! What an attempt left running is swept away only once a restart is certain, since after the last
//! attempt it is left alone.

use std::ffi::OsString;
use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant, SystemTime};

use jiff::{Timestamp, Zoned};
use rustix::fs::SeekFrom;
use rustix::stdio::stdin;
use tailspool_intake::Recorder;
use tailspool_journal::{Micros, Outcome, RunStatus};
use tailspool_parse::events::{Diagnosis, RunLimits, describe_cause};

use crate::attempt::{Attempt, Ended, Job, OurEnds};
use crate::capture::Echo;
use crate::diagnosis::{diagnose, last_words};
use crate::events::{self, Events};
use crate::notice::notice;
use crate::observer::{Observation, Observer};
use crate::plan::Plan;
use crate::policy::{Cause, Decision, Ending, Failure, Judge};
use crate::process::{Child, Exit, Standby};
use crate::signals::{Signals, StopRequest};
use crate::verdict::Verdict;
use crate::wording;

/// The monotonic clock stands still while a laptop sleeps, so a long wait looks at the time of day.
const WALL_CLOCK_CHECK: Duration = Duration::from_secs(60);

/// Another writer to the run's stream.
pub trait Guest {
    /// An attempt's command has just been executed, at `_since` or later. This must not wait.
    fn started(&self, _command: &[OsString], _pid: i32, _since: Micros) {}

    /// Waits for what it has to write, so that an attempt's lines stand before its `exited` event.
    fn catch_up(&self);
}

/// A plan whose first attempt is ready to start. Make it before opening the store, so that the two
/// overlap; if it is dropped, nothing has run.
pub struct ReadyRun {
    plan: Plan,
    job: Job,
    prepared: (Standby, OurEnds),
}

impl ReadyRun {
    pub fn new(plan: Plan) -> io::Result<Self> {
        let job = plan.job(1, None);
        Ok(ReadyRun { plan, prepared: job.prepare()?, job })
    }

    /// Unlike dropping it, this leaves no zombie.
    pub fn cancel(self) {
        self.prepared.0.cancel();
    }

    /// Starts the command, and does `work` meanwhile. Call it on the main thread: it takes over the
    /// process's signals.
    pub fn start(self, recorder: &Recorder, work: impl FnOnce()) -> io::Result<StartedRun<'_>> {
        let signals = Signals::install()?;
        let stdin_start = rustix::fs::tell(stdin()).ok();
        // Opening the stream has published the status of a first attempt.
        let events = Events { recorder, attempt: 1 };
        let first = Attempt::start(self.job, self.prepared, events, work);
        Ok(StartedRun { plan: self.plan, events, signals, stdin_start, first })
    }
}

/// A plan whose first attempt has begun. If it is dropped, the command is killed.
pub struct StartedRun<'a> {
    plan: Plan,
    events: Events<'a>,
    signals: Signals,
    stdin_start: Option<u64>,
    first: Attempt,
}

impl StartedRun<'_> {
    /// Runs the plan to its end.
    ///
    /// An error is a failure of ours; whatever was running is then killed.
    pub fn supervise(self, guests: &[&dyn Guest], observer: &dyn Observer) -> io::Result<Verdict> {
        let StartedRun { plan, events, signals, stdin_start, first: mut attempt } = self;
        let mut supervisor = Supervisor {
            plan: &plan,
            guests,
            observer,
            events,
            signals,
            judge: Judge::new(plan.policy),
            last_status: None,
        };
        loop {
            if let Break(verdict) = supervisor.attend(attempt)? {
                supervisor.last_status = Some(verdict.exit_code);
                supervisor.publish_status(Some(verdict.outcome));
                return Ok(verdict);
            }
            if let Some(offset) = stdin_start {
                let _ = rustix::fs::seek(stdin(), SeekFrom::Start(offset));
            }
            supervisor.events.attempt = supervisor.events.attempt.saturating_add(1);
            let job = plan.job(supervisor.events.attempt, supervisor.last_status);
            let prepared = job.prepare()?;
            supervisor.publish_status(None);
            attempt = Attempt::start(job, prepared, supervisor.events, || ());
        }
    }
}

struct Supervisor<'a> {
    plan: &'a Plan,
    guests: &'a [&'a dyn Guest],
    observer: &'a dyn Observer,
    events: Events<'a>,
    signals: Signals,
    judge: Judge,
    last_status: Option<i32>,
}

impl Supervisor<'_> {
    fn limits(&self) -> RunLimits {
        let millis = |limit: Duration| u64::try_from(limit.as_millis()).unwrap_or(u64::MAX);
        RunLimits {
            timeout_ms: self.plan.limits.timeout.map(millis),
            idle_timeout_ms: self.plan.limits.idle_timeout.map(millis),
            ..self.observer.limits()
        }
    }

    fn attend(&mut self, attempt: Attempt) -> io::Result<ControlFlow<Verdict>> {
        let Attempt { job, shown, child, ends, since } = attempt;
        let pid = child.as_ref().ok().and_then(Child::pid);
        self.events.started(&shown, pid, &self.limits());
        if let Some(pid) = pid {
            self.guests.iter().for_each(|guest| guest.started(&job.command, pid, since));
        }
        let observed = Some((self.observer, self.events.attempt));
        let mut ended = match child {
            Ok(child) => {
                job.watch(child, ends, self.events.recorder, &mut self.signals, observed)?
            }
            Err(error) => return Ok(Break(self.not_started(&job.command, &shown, &error))),
        };
        self.guests.iter().for_each(|guest| guest.catch_up());
        ended.observation = self.observe_the_end(&ended);
        self.events.output_cuts(&ended);
        self.events.exited(&ended);
        self.last_status = Some(ended.status());
        self.publish_status(None);

        let mut check = None;
        let next = self.decide(&ended, &mut check)?;
        let exit = ended.exit;
        let remains = [ended.remains].into_iter().chain(check.map(|check| check.remains));
        match next {
            Break(verdict) => {
                remains.for_each(Child::release);
                Ok(Break(verdict))
            }
            Continue(delay) => {
                let since = (Instant::now(), SystemTime::now());
                if !self.guests.is_empty() {
                    // Or their lines of the next attempt could overtake the events in our queue.
                    self.events.recorder.flush();
                }
                remains.for_each(|child| self.sweep(child));
                Ok(self.wait(since, delay).map_break(|request| self.cut_short(request, exit)))
            }
        }
    }

    fn observe_the_end(&mut self, ended: &Ended) -> Observation {
        self.observer.end_attempt();
        let last = self.observer.observe(self.events.attempt);
        self.signals.take();
        // What an agent says as it is being ended is no result of its work.
        let was_ended = ended.timeout.is_some();
        let result = if was_ended { ended.observation.result.clone() } else { last.result };
        let is_stopped = self.signals.stop_request().is_some();
        let breach = last.breach.filter(|_| !is_stopped).or(ended.observation.breach.clone());
        Observation { result: result.filter(|_| !is_stopped), breach, ..last }
    }

    /// Gives the run's verdict, or the wait before its next attempt.
    fn decide(
        &mut self,
        ended: &Ended,
        check: &mut Option<Ended>,
    ) -> io::Result<ControlFlow<Verdict, Duration>> {
        self.signals.take();
        if let Some(request) = self.signals.stop_request() {
            return Ok(Break(self.stopped(request, ended.exit)));
        }
        let mut ending = self.examine(ended);
        if let Some(script) = self.plan.done_when.as_ref().filter(|_| !ending.is_final()) {
            if check.insert(self.run_check(script)?).status() == 0 {
                return Ok(Break(self.verdict(Outcome::Succeeded, 0, "the work is done".into())));
            }
            if let Some(request) = self.signals.stop_request() {
                return Ok(Break(self.cut_short(request, ended.exit)));
            }
            if let Ending::Succeeded = ending {
                ending = Ending::Unfinished;
            }
        }
        Ok(match self.judge.decide(&ending, ended.duration, Timestamp::now()) {
            Decision::End => {
                let outcome = match ending {
                    Ending::Succeeded => Outcome::Succeeded,
                    _ if ended.timeout.is_some() => Outcome::TimedOut,
                    _ => Outcome::Failed,
                };
                Break(self.verdict(outcome, ended.status(), wording::describe_end(ended)))
            }
            Decision::GiveUp(cause) => {
                let diagnosis = self.events.diagnosis(cause.name(), &ending);
                let what = wording::describe_ending(&ending, ended, &diagnosis);
                let advice =
                    wording::advise(cause, &ending, &self.plan.policy, self.events.attempt);
                let why = describe_cause(cause.name());
                let message = format!("gave up ({why}): {what}; {advice}");
                // Unfinished work must not look like success to whoever started us.
                let verdict = self.give_up(ended.status().max(1), message, diagnosis);
                Break(Verdict { limit: ending.limit(), ..verdict })
            }
            Decision::Restart(delay) => {
                self.announce_restart(&ending, ended, delay);
                Continue(delay)
            }
        })
    }

    fn examine(&self, ended: &Ended) -> Ending {
        if let Some(breach) = &ended.observation.breach {
            return Ending::PastLimit(breach.clone());
        }
        let status = ended.status();
        if status == 0 {
            return Ending::Succeeded;
        }
        match diagnose(&ended.tails, &ended.observation, &self.plan.signatures, &Zoned::now()) {
            Some(finding) => Ending::Known(finding),
            None => Ending::Unknown(Failure { status, last_words: last_words(&ended.tails) }),
        }
    }

    fn run_check(&mut self, script: &OsString) -> io::Result<Ended> {
        let job = self.plan.check(script, self.events.attempt, self.last_status);
        let (standby, ends) = job.prepare()?;
        let child = standby.start().map_err(|error| {
            io::Error::other(format!("cannot run --done-when with /bin/sh: {error}"))
        })?;
        let check = job.watch(child, ends, self.events.recorder, &mut self.signals, None)?;
        self.events.output_cuts(&check);
        self.events.checked(&check);
        Ok(check)
    }

    fn announce_restart(&self, ending: &Ending, ended: &Ended, delay: Duration) {
        let diagnosis = self.events.diagnosis(events::restart_cause(ending, ended), ending);
        let text = format!(
            "{}; restart {} of {} in {}",
            wording::describe_ending(ending, ended, &diagnosis),
            self.events.attempt,
            self.plan.policy.restarts,
            wording::brief(delay),
        );
        self.events.restarting(&text, diagnosis.clone(), delay);
        let masked = self.events.mask(&text);
        self.observer.restarting(self.events.attempt, &masked, &diagnosis, ending.limit(), delay);
        if self.plan.echo != Echo::Nothing {
            notice(format_args!("{text}"));
        }
    }

    /// Returns when all that descends from the child is gone, or the keeper has given up on it.
    fn sweep(&mut self, mut child: Child) {
        child.terminate_all();
        let mut kill_at = Instant::now().checked_add(self.plan.limits.grace());
        while let Some(news) = child.news() {
            if self.signals.sleep(kill_at, Some(news)) {
                child.update();
            } else if kill_at.take_if(|due| *due <= Instant::now()).is_some() {
                child.kill_all();
            }
        }
    }

    fn wait(&mut self, since: (Instant, SystemTime), delay: Duration) -> ControlFlow<StopRequest> {
        loop {
            self.signals.take();
            if let Some(request) = self.signals.stop_request() {
                return Break(request);
            }
            let waited = since.0.elapsed().max(since.1.elapsed().unwrap_or_default());
            let Some(left) = delay.checked_sub(waited) else { return Continue(()) };
            self.signals.sleep(Some(Instant::now() + left.min(WALL_CLOCK_CHECK)), None);
        }
    }

    fn not_started(&self, command: &[OsString], shown: &[String], error: &io::Error) -> Verdict {
        let program = command.first().cloned().unwrap_or_default();
        let (status, why) = wording::explain_failed_start(&program, error);
        let message = format!("cannot run {:?}: {why}", shown.first().map_or("", String::as_str));
        self.events.not_started(status);
        let signature = Some("cannot_start".into());
        let cause = Some(Cause::Fatal.name().into());
        let diagnosis = Diagnosis { cause, signature, ..Diagnosis::default() };
        self.give_up(status, message, diagnosis)
    }

    fn give_up(&self, status: i32, message: String, diagnosis: Diagnosis) -> Verdict {
        self.events.gave_up(&message, &diagnosis, status);
        Verdict { diagnosis: Some(diagnosis), ..self.verdict(Outcome::GaveUp, status, message) }
    }

    /// Stopped while an attempt ran.
    fn stopped(&self, request: StopRequest, exit: Exit) -> Verdict {
        let status = match self.last_status.unwrap_or(exit.status()) {
            // Work that we cut off must not look like success to whoever started us.
            0 if self.signals.is_stop_commanded() => Exit::Signal(libc::SIGTERM).status(),
            status => status,
        };
        Verdict {
            interrupted_by_keyboard: request.from_keyboard && exit == Exit::Signal(libc::SIGINT),
            ..self.record_stop(request, status)
        }
    }

    /// Stopped between attempts: the last one's success does not make the run's.
    fn cut_short(&self, request: StopRequest, exit: Exit) -> Verdict {
        let status = match self.last_status.unwrap_or(exit.status()) {
            0 => Exit::Signal(request.signal).status(),
            status => status,
        };
        Verdict {
            interrupted_by_keyboard: request.from_keyboard,
            ..self.record_stop(request, status)
        }
    }

    fn record_stop(&self, request: StopRequest, status: i32) -> Verdict {
        let signal = Some(request.signal).filter(|_| !self.signals.is_stop_commanded());
        let message = wording::describe_stop(signal);
        self.events.stopped(&message, signal, status);
        self.verdict(Outcome::Stopped, status, message)
    }

    fn verdict(&self, outcome: Outcome, exit_code: i32, message: String) -> Verdict {
        let attempts = self.events.attempt;
        Verdict {
            outcome,
            exit_code,
            attempts,
            message: self.events.mask(&message),
            diagnosis: None,
            limit: None,
            interrupted_by_keyboard: false,
        }
    }

    fn publish_status(&self, outcome: Option<Outcome>) {
        let restarts = self.events.attempt - 1;
        self.events.recorder.set_run(RunStatus { exit_code: self.last_status, restarts, outcome });
    }
}
