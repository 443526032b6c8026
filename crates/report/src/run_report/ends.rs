//! The start and the end of a list that may be of any length.

use std::collections::VecDeque;

pub(super) struct Ends<T> {
    pub head: Vec<T>,
    pub omitted: u64,
    /// Each with its size.
    tail: VecDeque<(T, usize)>,
    head_room: usize,
    tail_bytes: usize,
    max_bytes: usize,
}

impl<T> Ends<T> {
    /// It keeps `max_bytes` in all, of which the head gets a third.
    pub fn new(max_bytes: usize) -> Self {
        let (head, tail) = Default::default();
        Self { head, omitted: 0, tail, head_room: max_bytes / 3, tail_bytes: 0, max_bytes }
    }

    pub fn push(&mut self, item: T, bytes: usize) {
        if bytes <= self.head_room {
            self.head_room -= bytes;
            self.max_bytes -= bytes;
            return self.head.push(item);
        }
        self.head_room = 0;
        self.tail.push_back((item, bytes));
        self.tail_bytes += bytes;
        while self.tail_bytes > self.max_bytes
            && let Some((_, bytes)) = self.tail.pop_front()
        {
            self.tail_bytes -= bytes;
            self.omitted += 1;
        }
    }

    /// So many items come next that are not known. Nothing before them can be of the tail.
    pub fn skip(&mut self, count: u64) {
        self.omitted += count + self.tail.len() as u64;
        self.tail.clear();
        self.tail_bytes = 0;
        self.head_room = 0;
    }

    pub fn tail(&self) -> impl Iterator<Item = &T> {
        self.tail.iter().map(|(item, _)| item)
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.head.iter().chain(self.tail())
    }

    pub fn retain(&mut self, keeps: impl Fn(&T) -> bool) {
        self.head.retain(&keeps);
        self.tail.retain(|(item, _)| keeps(item));
        self.tail_bytes = self.tail.iter().map(|(_, bytes)| bytes).sum();
    }
}
