//! Tests of the server and its clients, through the real binary and real sockets.

#![cfg(feature = "server")]
#![allow(clippy::unwrap_used, clippy::print_stderr)]

mod access;
mod across;
mod append;
mod audit;
mod commands;
mod console;
mod diagnostics;
mod grpc;
mod highlights;
mod histogram;
mod many_streams;
mod operating;
mod otlp;
mod pages;
mod removals;
mod restores;
mod sender;
mod ship;
mod ship_in_bulk;
mod stalls;
mod tenants;
mod watch;
mod ways_in;
mod withholding;
