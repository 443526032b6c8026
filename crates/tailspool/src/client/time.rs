//! Between the standard library's times and the journal's.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tailspool_journal::Micros;

/// Rounds towards 1970, and stops at the ends.
pub(super) fn micros(time: SystemTime) -> Micros {
    let count = |span: Duration| Micros::try_from(span.as_micros()).unwrap_or(Micros::MAX);
    time.duration_since(UNIX_EPOCH).map_or_else(|before| -count(before.duration()), count)
}

pub(super) fn system_time(time: Micros) -> SystemTime {
    let span = Duration::from_micros(time.unsigned_abs());
    let time = if time < 0 { UNIX_EPOCH.checked_sub(span) } else { UNIX_EPOCH.checked_add(span) };
    time.unwrap_or(UNIX_EPOCH)
}
