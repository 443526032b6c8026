//! Records that may have been shipped from memory before they reached the disk.
//!
//! They went under the producer of the stream in memory, with its numbers. The stream on disk keeps a note
//! of where it has them, and its shipper asks the server how many to pass over. Only the server knows that
//! for sure, and after a restore it knows better.

use std::collections::BTreeMap;
use std::ops::Range;

use tailspool_client::{Failure, ProducerProgress};
use tailspool_journal::CheckpointKey;

use super::progress::Progress;

/// The oldest are forgotten, and if they have not been dealt with they arrive twice.
const MAX_STRETCHES: usize = 256;

/// Records that follow each other both in memory and on disk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Stretch {
    pub producer: String,
    pub first_in_memory: u64,
    pub on_disk: Range<u64>,
}

impl Stretch {
    /// Where it would have the record that has that number in memory.
    pub fn seq_on_disk(&self, in_memory: u64) -> Option<u64> {
        self.on_disk.start.checked_add(in_memory.checked_sub(self.first_in_memory)?)
    }

    fn decode(line: &str) -> Option<Self> {
        let mut words = line.split(' ');
        let producer = words.next()?.into();
        let mut number = || words.next()?.parse().ok();
        Some(Self { producer, first_in_memory: number()?, on_disk: number()?..number()? })
    }
}

#[derive(Default)]
pub(super) struct HeadStarts {
    /// Oldest first.
    pub stretches: Vec<Stretch>,
    /// The last `seq` that the server has of each producer that it was asked about.
    answers: BTreeMap<String, u64>,
}

impl HeadStarts {
    pub fn key() -> CheckpointKey {
        CheckpointKey::Source(b"head-starts".into())
    }

    pub fn decode(bytes: Option<Vec<u8>>) -> Self {
        let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default();
        Self { stretches: text.lines().filter_map(Stretch::decode).collect(), ..Self::default() }
    }

    pub fn encode(&self) -> Vec<u8> {
        let line = |Stretch { producer, first_in_memory, on_disk }: &Stretch| {
            format!("{producer} {first_in_memory} {} {}\n", on_disk.start, on_disk.end)
        };
        String::from_iter(self.stretches.iter().map(line)).into()
    }

    pub fn add(&mut self, next: Stretch) {
        if let Some(last) = self.stretches.last_mut()
            && (&last.producer, last.on_disk.end) == (&next.producer, next.on_disk.start)
            && last.seq_on_disk(next.first_in_memory) == Some(next.on_disk.start)
        {
            last.on_disk.end = next.on_disk.end;
        } else {
            self.stretches.drain(..self.stretches.len().saturating_sub(MAX_STRETCHES - 1));
            self.stretches.push(next);
        }
    }

    /// Asks about those that lie ahead, once.
    pub fn ask(
        &mut self,
        progress: &mut Progress,
        ask: impl Fn(&str) -> Result<ProducerProgress, Failure>,
    ) -> Result<(), Failure> {
        for Stretch { producer, on_disk, .. } in &self.stretches {
            if on_disk.end > progress.position.seq && !self.answers.contains_key(producer) {
                let told = ask(producer)?;
                progress.receipt = progress.receipt.take().or(told.receipt);
                self.answers.insert(producer.clone(), told.seq);
            }
        }
        Ok(())
    }

    pub fn forget_answers(&mut self) {
        self.answers.clear();
    }

    /// The records on disk that the server has said that it has.
    pub fn arrived(&self) -> Vec<Range<u64>> {
        let arrived = |stretch: &Stretch| {
            let last = stretch.seq_on_disk(*self.answers.get(&stretch.producer)?)?;
            Some(stretch.on_disk.start..stretch.on_disk.end.min(last.saturating_add(1)))
        };
        self.stretches.iter().filter_map(arrived).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_has_arrived_is_found_among_the_records_of_other_writers() {
        let mut noted = HeadStarts::default();
        for (first_in_memory, on_disk) in [(1, 11..14), (4, 14..16), (6, 18..22), (10, 30..31)] {
            noted.add(Stretch { producer: "p".into(), first_in_memory, on_disk });
        }
        let mut loaded = HeadStarts::decode(Some(noted.encode()));
        assert_eq!(loaded.arrived(), []);
        loaded.answers.insert("p".into(), 7);
        assert_eq!(loaded.arrived(), [11..16, 18..20]);
    }
}
