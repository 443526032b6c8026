//! The real binary under conditions that a test has to arrange: another clock, a read-only file
//! system, systemd, an image.

#![cfg(feature = "server")]
#![allow(clippy::unwrap_used)]

mod client;
mod clock;
mod deploy;
mod protocols;
mod read_only;
mod time;
