//! What must hold however long the product runs, whatever it is given, and in every later version.

#![cfg(feature = "server")]
#![allow(clippy::unwrap_used, clippy::print_stderr)]

mod docs;
mod errors;
mod first_store;
mod limits;
mod soak;
mod threats;
