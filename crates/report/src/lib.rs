//! Internal to Tailspool: text for people and models, made from what `query` and `analysis` give.
//!
//! Recorded text is hostile: nothing of it acts on a terminal, or passes for a remark of ours.

pub mod across;
mod digest;
mod export;
mod git;
pub mod markup;
mod render;
pub mod summary;
pub mod table;
mod text_files;

pub use digest::{Digest, Digester, Frame, MIN_DIGEST_BYTES};
pub use export::{Manifest, copy_export, export};
pub use render::{Format, Printer, Screen};
pub use text_files::{Rotation, TextFiles, TextFollower};
