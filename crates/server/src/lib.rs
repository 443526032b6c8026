//! Serves a store over HTTP. Internal to Tailspool: no stable Rust API.
//!
//! A [`Service`](service::Service) does the work in blocking calls that know nothing of HTTP:
//! `access` says who calls and what they may do, `audit` records it, `reading` makes pages and
//! `writing` appends. The handlers in `http` are thin, and run those calls off the async threads.
//!
//! Every queue, body and table here is bounded, and nothing is read before it has been audited.

mod access;
mod allocator;
mod audit;
mod http;
mod metrics;
mod problem;
mod reading;
mod service;
mod writing;

pub use access::{Grant, Scope, TokenRequest, Tokens};
pub use http::{Server, Tls};
pub use problem::Problem;
pub use service::Settings;
