//! Counts of tokens, which mean the same for every agent and so can be added up.

use serde::Serialize;

use crate::json::Json;

#[derive(Clone, Copy, Debug, Default, Hash, PartialEq, Eq, Serialize)]
pub struct Tokens {
    /// Without those that were read from the cache or written to it.
    pub input: u64,
    /// Thinking included.
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// Those of `cache_write` that are kept for an hour, which costs more.
    #[serde(skip)]
    pub cache_write_1h: u64,
}

impl Tokens {
    pub fn with(self, other: Self, join: fn(u64, u64) -> u64) -> Self {
        Self {
            input: join(self.input, other.input),
            output: join(self.output, other.output),
            cache_read: join(self.cache_read, other.cache_read),
            cache_write: join(self.cache_write, other.cache_write),
            cache_write_1h: join(self.cache_write_1h, other.cache_write_1h),
        }
    }

    pub fn plus(self, other: Self) -> Self {
        self.with(other, u64::saturating_add)
    }

    pub fn minus(self, other: Self) -> Self {
        self.with(other, u64::saturating_sub)
    }

    pub fn is_zero(self) -> bool {
        self.all_input() == 0 && self.output == 0
    }

    pub fn all_input(self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    /// From the members that hold input, output, cache reads and cache writes.
    pub(super) fn of(usage: Json<'_>, keys: [&str; 4]) -> Self {
        Self::of_counts(keys.map(|key| usage.get(key).count()))
    }

    /// The same, for an agent whose input includes the cached tokens.
    pub(super) fn of_inclusive(usage: Json<'_>, keys: [&str; 4]) -> Self {
        Self::of(usage, keys).less_cached()
    }

    pub(super) fn of_counts([input, output, cache_read, cache_write]: [u64; 4]) -> Self {
        Self { input, output, cache_read, cache_write, cache_write_1h: 0 }
    }

    /// For counts whose input includes the cached tokens.
    pub(super) fn less_cached(self) -> Self {
        let input = self.input.saturating_sub(self.cache_read).saturating_sub(self.cache_write);
        Self { input, ..self }
    }
}
