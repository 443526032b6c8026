//! The one way into the journal: bytes become masked, classified records. Internal to Tailspool.
//!
//! A [`Recorder`] writes one stream. Each [`Source`] splits its bytes into lines on the caller's
//! thread and queues them; one thread compresses and appends, and others sync and trim. The queue is
//! bounded. When it is full a source waits, but only while the disk makes progress: otherwise its
//! records are counted, and a gap takes their place.
//!
//! A source that can be read again goes through an [`Importer`] instead, which never drops a record
//! and commits the source's position with each block.

mod appending;
mod chore;
mod event;
mod event_source;
mod import;
mod output_masker;
mod pieces;
mod pump;
mod queue;
mod recorder;
mod screen;
mod source;
mod structured;

pub use event::{Event, check_masking, masked_labels};
pub use event_source::EventSource;
pub use import::{
    BatchAppender, BatchId, BatchOutcome, BatchWriter, Conflict, Destination, Imported, Importer,
    MAX_POSITION_BYTES, Origin, OriginMark, Span, last_origin,
};
pub use output_masker::OutputMasker;
pub use pump::{PipeWidth, await_input, pump};
pub use recorder::{OnTrouble, Options, Recorder};
pub use source::Source;
pub use structured::{Draft, Entries, StructuredSource};
