//! The real binary under conditions that a test has to arrange: another clock, a read-only or overlay
//! file system, another version, a network with proxies, systemd, an image.

#![cfg(feature = "server")]
#![allow(clippy::unwrap_used)]

mod catalog;
mod client;
mod clock;
mod deploy;
mod network;
mod overlay;
mod protocols;
mod read_only;
mod shipping_versions;
mod time;
mod upgrades;
