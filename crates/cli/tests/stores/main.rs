//! What every store must do, and what only several servers on one store can show.

#![cfg(all(feature = "server", feature = "jetstream"))]
#![allow(clippy::unwrap_used, clippy::print_stderr)]

mod cluster;
mod conformance;
mod gateways;
mod history;
mod relay;
mod reservations;
mod setup;
mod trouble;
mod uncertainty;
mod upgrades;
