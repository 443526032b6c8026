//! Internal to Tailspool: a run's state, folded from its records in bounded memory.
//!
//! A [`RunState`] takes records one at a time, answers at any moment, and can be added to another.
//! Every figure about a run comes from it, so no two views can differ. It knows only what it is
//! given: a reader from whom content is withheld gets nothing that is drawn from content.

mod agent;
mod attempts;
mod course;
mod figures;
mod git;
mod guards;
mod ledger;
mod loops;
mod masked;
mod models;
mod narration;
mod plain;
mod prices;
mod quote;
mod runs;
mod state;
mod summarizing;
mod summary;
mod tally;
#[cfg(test)]
mod tests;
mod tools;
mod totals;
mod turn;
mod usage;

pub use self::course::{Course, SpendingPoint};
pub use self::git::{ChangedFile, GitSummary};
pub use self::ledger::{Amount, Expense, Expenses, PricedModel, SessionTurn};
pub use self::loops::LOOP_ROUNDS;
pub use self::models::UNKNOWN_MODEL;
pub use self::prices::Prices;
pub use self::runs::{RunBounds, RunSplitter, run_around};
pub use self::state::{Blindness, Failed, RunState, StreamEnd};
pub use self::summarizing::Summarizing;
pub use self::summary::{
    DEFAULT_SUMMARY_BYTES, Group, Loop, MAX_ITEMS, MIN_SUMMARY_BYTES, Quote, Summary,
};
pub use self::turn::{Said, Turn};
pub use self::usage::{Spending, UsageTotals};
