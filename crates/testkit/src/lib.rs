//! The harness of the tests that run the `tailspool` binary.
//!
//! A [`Sandbox`] gives a test its own home, store and cleared environment, and a [`TestServer`]
//! puts a server on one. Nothing here waits without a timeout, and a [`Process`] ends with its
//! test. A failure is a panic, and a missing tool is a [`skip`].

#![allow(clippy::unwrap_used, clippy::new_without_default)]

pub mod agent_lab;
pub mod counterparts;
mod data;
pub mod http;
pub mod nats;
mod paths;
mod process;
mod sandbox;
pub mod scripted;
mod server;
mod terminal;
pub mod tools;
mod wait;

pub use self::data::{
    assert_hidden, fake_token, ndjson, noise, numbered, pick, random_alphanumeric,
};
pub use self::paths::{binary, make_executable, project_path, support_file};
pub use self::process::{
    LineReader, Output, Process, is_alive, output_of, process_state, send_signal,
};
pub use self::sandbox::Sandbox;
pub use self::server::{ServerHost, TestServer, unique_loopback};
pub use self::terminal::on_terminal;
pub use self::tools::skip;
pub use self::wait::{TIMEOUT, wait_for, wait_until, wait_within};
