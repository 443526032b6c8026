//! Internal to Tailspool: runs a child and records it.
//!
//! A [`ReadyRun`] carries out a [`Plan`] and returns a [`Verdict`]. Beneath it:
//!
//! | module | job |
//! |---|---|
//! | `supervisor`, `policy`, `events`, `wording` | the loop of attempts, its decisions, and how they are told |
//! | `attempt`, `watch`, `limits`, `signals` | one run of the command, its timeouts, and job control |
//! | `observer`, `live_runs` | what else ends an attempt: a limit on what the agent does, and `tailspool stop` |
//! | `capture`, `terminal` | the command's output, and the pty of `--tty` |
//! | `piped` | one run whose output goes to the caller, for `exec` and `shim` |
//! | `diagnosis` | what a failed attempt's last output means |
//! | [`process`] | starting a command so that none of its descendants can be lost |
//!
//! A program that uses this crate must call [`process::become_keeper_if_asked`] first in `main`.

mod attempt;
mod capture;
mod diagnosis;
mod events;
mod limits;
mod live_runs;
mod notice;
mod observer;
mod piped;
mod plan;
mod policy;
pub mod process;
mod signals;
mod supervisor;
mod terminal;
mod verdict;
mod watch;
mod wording;

pub use attempt::Wiring;
pub use capture::Echo;
pub use diagnosis::{Pattern, PatternError, Signature};
pub use limits::Limits;
pub use live_runs::{LiveRun, LiveRuns, ask_to_stop};
pub use notice::notice;
pub use observer::{Breach, Limit, Observation, Observer};
pub use piped::{Finished, Piped, PipedError, Sink};
pub use plan::Plan;
pub use policy::Policy;
pub use supervisor::{Guest, ReadyRun, StartedRun};
pub use tailspool_parse::failure::FailureClass;
pub use verdict::Verdict;
pub use wording::brief;
