//! Decodes the next blocks on other threads, while a reader deals with the one before.
//!
//! It holds only an unbroken run of intact blocks, and stops at anything else. The reader then meets
//! that by itself, so gaps are found in one place.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, channel};

use memchr::memmem::Finder;
use regex_automata::meta::Regex;
use tailspool_journal::{Batch, Block, BlockReader, Decoder, Header, Result, Seek, Summary};

use crate::preview::Previews;

const THREADS: usize = 2;
const BLOCKS_AHEAD: usize = 3 * THREADS;
/// No more are begun beyond this, which blocks at rest reach sooner.
const BYTES_AHEAD: usize = 4 << 20;
/// A smaller block is decoded in less time than it takes to hand it over.
const MIN_BLOCK_BYTES: usize = 32 * 1024;

/// What else is done with a block once it is decoded.
#[derive(Clone, Default)]
pub(crate) struct Chores {
    /// Matches a block's text if the reader's pattern matches any record of it.
    pub sieve: Option<Regex>,
    /// Asks for previews that count this word.
    pub counted: Option<&'static Finder<'static>>,
}

#[derive(Default)]
pub(crate) struct Decoded {
    pub batch: Batch,
    pub previews: Previews,
    /// It holds whole lines and events alone, and the sieve matches none of them.
    pub is_miss: bool,
}

struct Worker {
    blocks: Sender<(Block, Decoded)>,
    /// None for a block that is malformed.
    decoded: Receiver<Option<Decoded>>,
}

pub(crate) struct ReadAhead {
    chores: Chores,
    /// Started when first needed. They take turns.
    workers: Vec<Worker>,
    turn: usize,
    /// Oldest first, each with its worker.
    pending: VecDeque<(Header, usize)>,
    /// What the reader is done with, whose memory serves again.
    pub spare: Vec<Decoded>,
}

impl ReadAhead {
    pub fn new(chores: Chores) -> Self {
        Self { chores, workers: Vec::new(), turn: 0, pending: VecDeque::new(), spare: Vec::new() }
    }

    /// Starts on the blocks between `last` and `end`, as far as they are `wanted`.
    pub fn fill(
        &mut self,
        reader: &mut dyn BlockReader,
        last: &Header,
        end: u64,
        wanted: impl Fn(&Summary) -> bool,
    ) -> Result<()> {
        let is_short = end.saturating_sub(last.end_seq()) <= last.summary().count.into();
        if last.decoded_len() < MIN_BLOCK_BYTES || is_short && self.workers.is_empty() {
            return Ok(());
        }
        while self.pending.len() < BLOCKS_AHEAD && self.pending_bytes() < BYTES_AHEAD {
            let seq = self.pending.back().map_or(last, |(header, _)| header).end_seq();
            let block = if seq < end { reader.block(Seek::From(seq))? } else { None };
            let follows = |block: &Block| block.header.first_seq == seq;
            let block = block.filter(|block| follows(block) && wanted(block.header.summary()));
            if !block.is_some_and(|block| self.hand_over(block)) {
                break;
            }
        }
        Ok(())
    }

    /// The block that starts at `seq`, if that is the next here.
    pub fn take(&mut self, seq: u64) -> Option<(Header, Decoded)> {
        // The reader has gone back, and will come here again.
        if self.pending.front()?.0.first_seq > seq {
            return None;
        }
        let taken = self.next().filter(|(header, _)| header.first_seq == seq);
        if taken.is_none() {
            self.forget();
        }
        taken
    }

    /// For when sequence numbers have come to mean other records.
    pub fn forget(&mut self) {
        while !self.pending.is_empty() {
            self.next();
        }
    }

    fn pending_bytes(&self) -> usize {
        self.pending.iter().map(|(header, _)| header.decoded_len()).sum()
    }

    fn next(&mut self) -> Option<(Header, Decoded)> {
        let (header, worker) = self.pending.pop_front()?;
        Some((header, self.workers[worker].decoded.recv().ok()??))
    }

    /// False if no thread can be had.
    fn hand_over(&mut self, block: Block) -> bool {
        if self.turn == self.workers.len() {
            self.workers.extend(Worker::start(self.chores.clone()));
        }
        let (header, spare) = (block.header, self.spare.pop().unwrap_or_default());
        let worker = self.workers.get(self.turn);
        let sent = worker.is_some_and(|worker| worker.blocks.send((block, spare)).is_ok());
        if sent {
            self.pending.push_back((header, self.turn));
            self.turn = (self.turn + 1) % THREADS;
        }
        sent
    }
}

impl Chores {
    /// For a block whose batch alone has been filled.
    fn finish(&self, header: &Header, Decoded { batch, mut previews, .. }: Decoded) -> Decoded {
        let is_miss = header.summary().gaps == 0
            && self.sieve.as_ref().is_some_and(|sieve| {
                batch.text_of_whole_records().is_some_and(|text| !sieve.is_match(text))
            });
        if let Some(counted) = self.counted {
            previews.make(&batch, counted);
        }
        Decoded { batch, previews, is_miss }
    }
}

impl Worker {
    /// The thread ends when this is dropped.
    fn start(chores: Chores) -> Option<Self> {
        let ((blocks, inbox), (outbox, decoded)) = (channel::<(Block, Decoded)>(), channel());
        let work = move || {
            let mut decoder = Decoder::default();
            inbox.into_iter().try_for_each(|(block, mut spare)| {
                let is_intact = decoder.decode(&block, &mut spare.batch);
                outbox.send(is_intact.then(|| chores.finish(&block.header, spare))).ok()
            })
        };
        std::thread::Builder::new().name("decode".into()).spawn(work).ok()?;
        Some(Self { blocks, decoded })
    }
}
