//! Internal to Tailspool: the small things that several crates need, each once.

mod backoff;
mod recent;
pub mod units;
#[cfg(feature = "url")]
mod url;
mod words;

pub use backoff::Backoff;
pub use recent::{Recent, key_of};
#[cfg(feature = "url")]
pub use url::{HttpUrl, UrlError, check_url};
pub use words::{
    Clock, clip, counted, grouped, hex, quoted, relative_to, rfc3339, shorten, to_the_second,
};
