//! Every way of reading a stream: a range, a filter and a budget. Internal to Tailspool.
//!
//! A [`Reader`] yields [`Item`]s: each record that passes its filter once and in order, or a gap
//! where records are missing. [`Scan`] is the reader of a store. Replay and live are the same loop:
//! a [`Follower`] reads to the end, sleeps and refreshes. A [`Merge`] reads several streams as one,
//! and a [`Budget`] bounds what is made of the items.

mod agent_levels;
mod blocks;
mod budget;
mod context;
mod conversation;
pub mod cursor;
mod describe;
mod edits;
mod error;
mod filter;
mod follow;
mod highlight;
mod histogram;
mod item;
mod json;
mod lines;
mod merge;
mod page;
mod preview;
mod range;
mod read_ahead;
mod readings;
mod removal;
mod reopen;
mod resume;
mod scan;
mod search;
mod status;
mod tails;
mod tally;
mod visible;
mod withhold;

pub use blocks::Blocks;
pub use budget::{Admitted, Budget};
pub use conversation::{
    AnswerUsage, Conversation, ConversationLine, Lookback, Remark, Speech, Step, SubagentId,
    Utterance, Verbatim,
};
pub use describe::{describe_gap, describe_missing, describe_withheld};
pub use edits::{Edits, EditsQuery};
pub use error::{Error, Result};
pub use filter::{Filter, Pattern, Topics};
pub use follow::Follower;
pub use histogram::{Bucket, Histogram, HistogramQuery};
pub use item::{Item, Reader, SequencedRecord};
pub use json::{
    JsonRecord, NDJSON_TYPE, SHORT_LINES_TYPE, ShortLineReader, ShortLineWriter, write_json,
};
pub use lines::{MAX_DISTANCE, OpenLines, find_recent_line};
pub use merge::Merge;
pub use page::{JsonItems, Page, PageItems, Paging};
pub use preview::Preview;
pub use range::{Bookmark, Carried, Range, find_back, is_due};
pub use readings::{Readings, ReadingsQuery};
pub use removal::{RemovalNotice, describe_removal, explain_missing};
pub use resume::reconcile;
pub use scan::{OpenReader, Scan};
pub use status::Status;
pub use tails::{TailQuery, TailStart};
pub use tally::Tally;
pub use visible::{EscapedSieve, find_visible, is_json};
pub use withhold::without_arguments;
