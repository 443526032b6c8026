//! Internal to Tailspool: holds a live run to its limits, and tells someone.
//!
//! A [`Monitor`] folds the run's own records as they are stored, so it sees sessions, subagents and
//! every attempt as `summary` will. It is the supervisor's observer, and works on a thread that nobody
//! waits for without a limit.
//!
//! | module | job |
//! |---|---|
//! | `monitor` | the thread, and when it looks |
//! | `following` | the run's state and its activity, from the journal |
//! | `limits` | what is past a limit, near one, or hidden from one; no I/O |
//! | `alerts` | which of that becomes an event, a notice or a notification |
//! | `notify` | the command and the webhook |

mod alerts;
mod following;
mod limits;
mod monitor;
mod notify;

pub use self::limits::AgentLimits;
pub use self::monitor::{Monitor, Settings};
pub use self::notify::{Channels, Trigger, Webhook};
