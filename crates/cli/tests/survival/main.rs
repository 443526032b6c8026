//! What must hold however long the product runs, whatever it is given, and in every later version.

#![cfg(feature = "server")]
#![allow(clippy::unwrap_used, clippy::print_stderr)]

mod docs;
mod errors;
mod first_store;
mod fixture;
#[cfg(feature = "jetstream")]
mod jetstream_store;
mod limits;
mod second_store;
mod soak;
mod threats;
