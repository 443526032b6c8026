//! The other end of `tailspool serve`, in plain threads. Internal to Tailspool: no stable Rust API.
//!
//! A [`Client`] makes requests, and implements [`tailspool_streams::Streams`] with them.

mod across;
mod api;
mod append;
mod client;
mod parameters;
mod reader;
mod shipping;
mod streams;
mod watch;

pub use client::{Client, Credential, Failure, RetryPolicy};
pub use shipping::{Delivery, ProducerProgress, ShippedBatch};
