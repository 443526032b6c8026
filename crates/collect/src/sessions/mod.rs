//! Gets agents' sessions into the journal: those of one run ([`RunSessions`]), or all ([`Agents`]).
//!
//! Nothing here knows an agent: `tailspool_parse::agents::sessions` describes them. The `inventory`
//! finds sessions, `transcript` and `database` read their lines, and `copy` stores those.
//!
//! Lines are chosen by the agent's own times. A run takes those from the start of the agent's process
//! on, and its checkpoint keeps that span. The collector takes the lines outside all such spans. So a
//! resumed session, or a fork's copy of its parent, needs no look at the file beforehand.

mod agents;
mod checkpoint;
mod copy;
mod database;
mod inventory;
mod lines;
mod process;
mod run;
mod transcript;
mod walk;

use tailspool_journal::Micros;

pub use self::agents::Agents;
pub use self::run::{RunPlan, RunSessions};

const SECOND: Micros = 1_000_000;
const DAY: Micros = 86_400 * SECOND;
