//! A record as JSON, written and read back.

mod read;
mod short;
mod write;

pub use self::read::JsonRecord;
pub use self::short::{SHORT_LINES_TYPE, ShortLineReader, ShortLineWriter};
pub use self::write::write_json;
