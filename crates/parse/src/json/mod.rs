//! A lenient scanner of JSON.

mod abridge;
mod index;
mod string;

pub use self::abridge::Abridged;
pub use self::index::{Index, Json};
pub use self::string::Text;
