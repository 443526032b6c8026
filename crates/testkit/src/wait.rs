//! Waiting on a condition. Waiting too long fails the test.

use std::time::{Duration, Instant};

/// Only a hang takes this long.
pub const TIMEOUT: Duration = Duration::from_secs(90);

#[track_caller]
pub fn wait_for<T>(what: &str, condition: impl FnMut() -> Option<T>) -> T {
    wait_within(TIMEOUT, Duration::from_millis(5), what, condition)
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// For what is slow to happen, or costly to ask about.
#[track_caller]
pub fn wait_within<T>(
    timeout: Duration,
    interval: Duration,
    what: &str,
    mut condition: impl FnMut() -> Option<T>,
) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = condition() {
            return value;
        }
        assert!(start.elapsed() < timeout, "gave up waiting for {what}");
        std::thread::sleep(interval);
    }
}
