//! How long a server asks us to stay away.

use std::time::Duration;

use http::HeaderMap;
use http::header::RETRY_AFTER;

/// It may be given as seconds, or as a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    text.parse().ok().map(Duration::from_secs).or_else(|| {
        let then = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        then.duration_since(jiff::Timestamp::now()).try_into().ok()
    })
}
