//! The one scanner of JSON that others wrote. Values are slices of the text that they came in.
//!
//! Nothing is decoded unless it is asked for, so a huge string is skipped at the speed of a search
//! for its end, and what we leave alone keeps its bytes. The scanner also takes what a strict parser
//! refuses and agents do write: half a surrogate pair, and bytes that are not UTF-8.

mod abridge;
mod index;
mod layout;
mod object;
mod scan;
mod string;
#[cfg(test)]
mod tests;
mod value;

pub use self::abridge::Abridged;
pub use self::index::Index;
pub use self::layout::{array, compact, indent, is_valid};
pub use self::object::Object;
pub use self::scan::tokens;
pub(crate) use self::scan::{string_end, value_end};
pub use self::string::{Text, escaped_len, quote, unescaped};
pub use self::value::Json;
