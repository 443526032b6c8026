//! The last output of one source, already masked, and when it arrived.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const CAPACITY_BYTES: usize = 64 * 1024;
const ARRIVAL_RESOLUTION: Duration = Duration::from_millis(100);

pub(crate) struct Tail {
    pub source: &'static str,
    bytes: VecDeque<u8>,
    dropped_bytes: u64,
    /// The first byte of the oldest line, if that line's start has been dropped.
    dropped_line_start: Option<u8>,
    /// Offsets in the whole output, each with the time from which bytes arrived there.
    arrivals: VecDeque<(u64, Instant)>,
}

/// A line that is not blank, as a terminal would show it.
pub(super) struct TailLine {
    pub text: String,
    /// As it was recorded, with its escape sequences.
    pub recorded: Vec<u8>,
    pub arrived: Instant,
    /// Also true for the end of a JSON line that is longer than the tail.
    pub looks_like_json: bool,
}

impl Tail {
    pub fn new(source: &'static str) -> Tail {
        let (bytes, arrivals) = Default::default();
        Tail { source, bytes, dropped_bytes: 0, dropped_line_start: None, arrivals }
    }

    pub fn push(&mut self, output: &[u8], now: Instant) {
        let is_new_moment = |&(_, last): &(u64, Instant)| now - last >= ARRIVAL_RESOLUTION;
        if !output.is_empty() && self.arrivals.back().is_none_or(is_new_moment) {
            self.arrivals.push_back((self.dropped_bytes + self.bytes.len() as u64, now));
        }
        self.bytes.extend(output);
        let excess = self.bytes.len().saturating_sub(CAPACITY_BYTES);
        if excess == 0 {
            return;
        }
        self.dropped_line_start = match self.bytes.range(..excess).rposition(|&b| b == b'\n') {
            Some(newline) => self.bytes.range(newline + 1..excess).next().copied(),
            None => self.dropped_line_start.or(self.bytes.front().copied()),
        };
        self.bytes.drain(..excess);
        self.dropped_bytes += excess as u64;
        while self.arrivals.get(1).is_some_and(|&(offset, _)| offset <= self.dropped_bytes) {
            self.arrivals.pop_front();
        }
    }

    /// Newest first. A carriage return ends a line too, since what follows is drawn over it.
    pub(super) fn lines(&self) -> Vec<TailLine> {
        let bytes: Vec<u8> = self.bytes.iter().copied().collect();
        let mut lines = Vec::new();
        let mut start = self.dropped_bytes;
        let mut dropped_start = self.dropped_line_start;
        for recorded in bytes.split(|&byte| byte == b'\n' || byte == b'\r') {
            let end = start + recorded.len() as u64;
            start = end + 1;
            let shown = anstream::adapter::strip_bytes(recorded).into_vec();
            let text = String::from_utf8_lossy(&shown).trim_end().to_owned();
            let looks_like_json = dropped_start.take().map_or_else(
                || text.starts_with('{') || text.starts_with("[{\""),
                |first| matches!(first, b'{' | b'['),
            );
            let moment = self.arrivals.partition_point(|&(offset, _)| offset < end);
            if let Some(&(_, arrived)) = self.arrivals.get(moment.saturating_sub(1))
                && !text.is_empty()
            {
                lines.push(TailLine {
                    text,
                    recorded: recorded.to_vec(),
                    arrived,
                    looks_like_json,
                });
            }
        }
        lines.reverse();
        lines
    }
}
