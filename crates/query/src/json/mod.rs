//! A record as JSON, written and read back.

mod read;
mod write;

pub use self::read::JsonRecord;
pub use self::write::write_json;
