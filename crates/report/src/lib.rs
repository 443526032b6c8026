//! Internal to Tailspool: text for people and models, made from what `query` and `analysis` give.
//!
//! Recorded text is hostile: nothing of it acts on a terminal, or passes for a remark of ours.

pub mod across;
mod ci_log;
mod digest;
mod export;
mod git;
mod held;
pub mod markup;
mod readable;
mod render;
mod run_report;
mod said;
pub mod summary;
pub mod table;
mod text_files;

pub use ci_log::write_ci_lines;
pub use digest::{Digest, Digester, Frame, MIN_DIGEST_BYTES};
pub use export::{Manifest, copy_export, copy_report, export};
pub use held::HeldOutput;
pub use readable::Readable;
pub use render::{Format, Printer, Screen};
pub use run_report::{DEFAULT_MARKDOWN_BYTES, MIN_MARKDOWN_BYTES, ReportFormat, RunReport};
pub use text_files::{Rotation, TextFiles, TextFollower};
