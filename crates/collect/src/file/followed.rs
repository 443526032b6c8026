//! A log among a follower's: when it is next polled, and what has been said of its troubles.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use super::log::{Expect, Log, Progress};
use super::member::Member;
use super::tracked::Workspace;
use crate::{Error, Result};

const WAITING_INTERVAL: Duration = Duration::from_millis(100);
const RETRY_INTERVAL: Duration = Duration::from_millis(500);

pub(super) struct Followed {
    pub path: OsString,
    pub log: Log,
    pub due: Option<Instant>,
    /// A pattern names it still.
    pub is_nominated: bool,
    pub has_failed: bool,
    /// Its problems at the last poll, which are not said again.
    said: Vec<String>,
}

impl Followed {
    pub fn new(path: OsString, log: Log) -> Self {
        let (due, said) = (Some(Instant::now()), Vec::new());
        Self { path, log, due, is_nominated: true, has_failed: false, said }
    }

    /// Says whether there is more to read at once.
    pub fn poll(&mut self, workspace: &mut Workspace, expect: Expect) -> Result<bool> {
        let polled = self.log.poll(workspace, expect);
        let mut problems = self.log.files.problems.clone();
        let pause = match &polled {
            Ok(Progress::Drained) => None,
            Ok(Progress::Waiting) => Some(WAITING_INTERVAL),
            Ok(Progress::More) => Some(Duration::ZERO),
            Err(_) => Some(RETRY_INTERVAL).filter(|_| expect == Expect::More),
        };
        self.due = pause.map(|pause| Instant::now() + pause);
        self.has_failed = polled.is_err() || expect != Expect::More && !problems.is_empty();
        if expect == Expect::Pause && self.log.files.members.iter().any(Member::has_half_an_entry) {
            let path = self.path.display();
            problems
                .push(format!("the last line of {path} is incomplete; it will be read next time"));
        }
        let is_one_log = |error: &_| matches!(error, tailspool_journal::Error::TooLarge { .. });
        match polled {
            Ok(_) => {}
            Err(Error::Store(error)) if error.is_refusal() && !is_one_log(&error) => {
                return Err(error.into());
            }
            Err(Error::Store(error)) => {
                let next = match expect {
                    Expect::More => "collecting is paused, and will resume where it stopped",
                    _ => "run the command again to resume where it stopped",
                };
                let name = &self.log.plan.stream;
                problems.push(format!("cannot record to {name}: {error} ({next})"));
            }
            Err(error) => problems.push(error.to_string()),
        }
        if self.said.len() < problems.len() {
            let unsaid = problems.iter().filter(|it| !self.said.contains(it));
            unsaid.for_each(|it| self.log.environment.notice(it));
        }
        self.said = problems;
        Ok(pause == Some(Duration::ZERO))
    }
}
