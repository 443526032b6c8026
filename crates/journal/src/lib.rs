//! Records, blocks and the stores that keep them. Internal to Tailspool: no stable API.
//!
//! A writer fills a [`Batch`] with [`Record`]s, has an [`Encoder`] compress it into a [`Body`], and
//! hands that to an [`Appender`], which gives it its place in the stream's one dense sequence. A
//! [`BlockReader`] takes a [`Snapshot`] of where the stream starts and ends, and reads [`Block`]s
//! between the two. Both come from a [`Store`]; [`FileStore`] is the embedded one.
//!
//! `docs/internals/format.md` specifies every byte.

mod batch;
mod block;
pub mod bytes;
pub mod catalog_files;
mod checkpoint;
mod codec;
mod columns;
pub mod disk;
mod epoch_note;
mod error;
mod eviction;
mod files;
mod keys;
mod memory;
mod name;
mod outcome;
pub mod parts;
mod pinned;
mod pools;
mod position;
mod reach;
mod record;
pub mod removals;
mod store;
pub mod store_limit;
mod tenants;
mod tool_results;

pub use batch::{Batch, WholeLine};
pub use block::{Block, Body, Header, Summary};
pub use checkpoint::{Checkpoint, CheckpointKey};
pub use codec::{Decoder, Encoder};
pub use error::{Error, Result};
pub use files::{FileStore, Finding, Pruned, Verified};
pub use memory::MemoryStore;
pub use name::StreamName;
pub use outcome::Outcome;
pub use pinned::open_pinned;
pub use position::{Epochs, Identity, Position};
pub use reach::{Glob, Reach};
pub use record::{
    Detail, GapReason, Kind, Level, Link, MAX_TEXT_BYTES, Micros, Record, now, whole_characters,
};
pub use removals::{Removal, RemovalReason, RemovedStream};
pub use store::{
    Appender, BlockReader, Fence, Labels, Limits, Loss, Role, RunStatus, Seek, Snapshot, Stamp,
    StandIn, Store, StreamInfo, StreamState, Wake, Watch, WriterOptions,
};
pub use tenants::{Tenant, Tenants};
pub use tool_results::{RUN_LABEL, TOOL_LABEL, is_tool_result, remove_many, result_prefix, run_of};
