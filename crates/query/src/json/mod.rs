//! A record as JSON, written and read back.

mod read;
mod short;
mod write;

pub use self::read::JsonRecord;
pub use self::short::{SHORT_LINES_TYPE, ShortLineReader, ShortLineWriter};
pub use self::write::write_json;

/// Of a body with one JSON record on each line.
pub const NDJSON_TYPE: &str = "application/x-ndjson";
