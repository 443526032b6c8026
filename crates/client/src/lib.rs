//! The other end of `tailspool serve`, in plain threads. Internal to Tailspool: no stable Rust API.
//!
//! A [`Client`] makes requests. A [`RemoteReader`] yields a server's stream as a local reader does,
//! so every view works on either.

mod api;
mod client;
mod connect;
mod page;
mod reader;
mod watch;

pub use api::{Append, Selecting};
pub use client::{Client, Credential, Failure, RetryPolicy};
pub use connect::{agent_config, why_unreachable};
pub use page::Page;
pub use reader::RemoteReader;
pub use watch::Following;
