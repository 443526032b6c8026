//! Record to Tailspool from Rust, and read what is recorded.
//!
//! A [`Layer`] stores `tracing` events in a stream: masked, compressed, within a size limit, and
//! with a gap that counts whatever could not be stored.
//!
//! ```no_run
#![doc = include_str!("../examples/layer.rs")]
//! ```
//!
//! A [`Client`] lists streams, reads them in [`Pages`], [watches](Watch) them and appends to them.
//! It also answers [across runs](Client::runs).
//! Its calls block, and nothing here needs an async runtime. With the feature `remote`, it does the
//! same on a server.
//!
//! ```no_run
#![doc = include_str!("../examples/client.rs")]
//! ```

#![warn(missing_docs, missing_debug_implementations, unnameable_types)]

mod client;
mod error;
mod layer;
mod location;
mod masking;

#[cfg(feature = "remote")]
pub use client::Timeouts;
pub use client::{
    Answer, Appended, Client, Coverage, FailureGroup, FailureKind, FailuresPage, Gap, GapReason,
    Item, Level, Match, NewRecord, Page, Pages, Query, Record, Run, RunQuery, RunsPage, SearchPage,
    Spent, Stream, StreamState, Summary, UsagePage, UsageRow, Watch,
};
pub use error::{Error, ErrorKind, Result};
pub use layer::{Guard, Layer, LayerBuilder, TextFiles, WhenFull, layer};
pub use location::default_dir;
pub use masking::Masking;
