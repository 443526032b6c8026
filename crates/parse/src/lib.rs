//! Internal to Tailspool: what one line says. Nothing here does I/O.

pub mod agents;
pub mod ci_commands;
pub mod classify;
pub mod content;
pub mod events;
pub mod failure;
pub mod json;
mod level;
pub mod log_record;
pub mod ocsf;
mod python;
pub mod repetition;
pub mod terminal;

pub use level::{named_level, numbered_level, parse_level};
