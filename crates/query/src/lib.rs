//! Every way of reading a stream: a range, a filter and a budget. Internal to Tailspool.
//!
//! A [`Reader`] yields [`Item`]s: each record that passes its filter once and in order, or a gap
//! where records are missing. [`Scan`] is the reader of a store. Replay and live are the same loop:
//! read to the end, wait for a [`Wakeup`], refresh. A [`Budget`] bounds what is made of the items.

mod ahead;
mod blocks;
mod budget;
mod context;
pub mod cursor;
mod describe;
mod error;
mod filter;
mod histogram;
mod item;
mod json;
mod page;
mod range;
mod readings;
mod resume;
mod scan;
mod search;
mod status;
mod tails;
mod wakeup;
mod withhold;

pub use blocks::Blocks;
pub use budget::{Admitted, Budget};
pub use describe::{describe_gap, describe_withheld};
pub use error::{Error, Result};
pub use filter::{Filter, Pattern, Topics};
pub use histogram::{Bucket, Charting, Histogram};
pub use item::{Item, Reader, SequencedRecord};
pub use json::{JsonRecord, write_json};
pub use page::{JsonItems, Page, PageItems, Paging};
pub use range::{Bookmark, Carried, Range, find_back, is_due};
pub use readings::Readings;
pub use scan::{OpenReader, Scan};
pub use status::Status;
pub use tails::{TailStart, Tails};
pub use wakeup::Wakeup;
