//! Internal to Tailspool: questions across runs.
//!
//! The journal is the truth and the catalog is a cache, so every answer equals that of a plain scan.
//!
//! A question starts with a `survey`, which brings each stream's `entry` up to date: `index` folds
//! what is new. Then `select` chooses the runs, and the answer is drawn from their entries. Only a
//! search goes back to the journal, for the chunks whose filters may hold its words.

mod answer;
mod catalog;
mod cursor;
mod duplicates;
mod entry;
mod failures;
mod index;
mod lines;
mod parallel;
mod paths;
mod question;
mod search;
mod select;
mod survey;
#[cfg(test)]
mod tests;
mod usage;
mod wire;
mod words;

pub use self::answer::{
    Coverage, FailureGroup, FailureKind, FailuresPage, Match, Run, RunsPage, SearchPage, Spent,
    UsagePage, UsageRow,
};
pub use self::catalog::Catalog;
pub use self::question::{
    Asker, PageLimit, RunFilter, SearchText, UsageGrouping, UsageKey, parse_outcome,
};
pub use self::wire::{Paged, fitted_page};
