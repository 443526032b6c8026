//! Internal to Tailspool: what one line says. Nothing here does I/O.

pub mod agents;
pub mod classify;
pub mod events;
pub mod failure;
pub mod json;
mod level;
pub mod raw;
pub mod terminal;

pub use level::parse_level;
