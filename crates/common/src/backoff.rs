//! The growing delay between attempts at something that fails.

use std::time::Duration;

/// Delays that double from `first` up to `longest`.
///
/// It can count the failures in a row itself ([`Self::next_delay`]), or be told ([`Self::delay`]).
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
    jitter: Option<(f64, f64)>,
    failures: u32,
}

impl Backoff {
    pub const fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, jitter: None, failures: 0 }
    }

    /// Multiplies each delay by a random factor in this range, so that those who failed together
    /// do not come back together.
    #[must_use]
    pub const fn with_jitter(self, least: f64, most: f64) -> Self {
        Self { jitter: Some((least, most)), ..self }
    }

    /// The delay after a failure that had this many before it.
    pub fn delay(&self, earlier_failures: u32) -> Duration {
        let factor = 2u32.saturating_pow(earlier_failures);
        let nominal = self.first.saturating_mul(factor).min(self.longest);
        let Some((least, most)) = self.jitter else { return nominal };
        let factor = least + fastrand::f64() * (most - least);
        Duration::try_from_secs_f64(nominal.as_secs_f64() * factor).unwrap_or(Duration::MAX)
    }

    /// Counts a failure, and returns the delay after it.
    pub fn next_delay(&mut self) -> Duration {
        let delay = self.delay(self.failures);
        self.failures = self.failures.saturating_add(1);
        delay
    }

    /// How many were counted since the last reset.
    pub fn failures(&self) -> u32 {
        self.failures
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BACKOFF: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(1));

    #[test]
    fn delays_double_up_to_the_longest_and_start_over_after_a_reset() {
        let mut backoff = BACKOFF;
        let delays = [(); 6].map(|()| backoff.next_delay().as_millis());
        assert_eq!(delays, [100, 200, 400, 800, 1000, 1000]);
        assert_eq!(backoff.failures(), 6);
        backoff.reset();
        assert_eq!(backoff.next_delay().as_millis(), 100);
    }

    #[test]
    fn jitter_spreads_delays_over_its_range_and_no_further() {
        fastrand::seed(1);
        let backoff = BACKOFF.with_jitter(0.5, 1.25);
        let mut delays = [(); 1000].map(|()| backoff.delay(2).as_millis());
        delays.sort_unstable();
        assert!((200..210).contains(&delays[0]), "{}", delays[0]);
        assert!((490..=500).contains(&delays[999]), "{}", delays[999]);
    }

    #[test]
    fn nothing_overflows() {
        assert_eq!(BACKOFF.delay(u32::MAX), Duration::from_secs(1));
        let longest = Backoff::new(Duration::MAX, Duration::MAX).with_jitter(1.0, 2.0);
        assert_eq!(longest.delay(u32::MAX), Duration::MAX);
    }
}
