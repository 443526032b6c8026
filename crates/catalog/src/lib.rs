//! Internal to Tailspool: questions across runs.
//!
//! The journal is the truth and the catalog is a cache, so every answer equals that of a plain scan.

mod answer;
mod question;

pub use self::answer::{
    Coverage, FailureGroup, FailureKind, FailuresPage, Match, Run, RunsPage, SearchPage, Spent,
    UsagePage, UsageRow,
};
pub use self::question::{PageLimit, RunFilter, SearchText, UsageGrouping, UsageKey};
