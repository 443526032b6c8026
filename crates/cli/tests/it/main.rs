//! Tests of the real binary, as users call it. One crate, so that they link once.

#![allow(clippy::unwrap_used, clippy::print_stderr)]

mod guard;
mod imports;
mod journal;
mod masking;
mod mcp;
mod pieces;
mod supervision;
mod urls;
