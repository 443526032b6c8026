//! Records by sequence number, from one decoded block at a time.
//!
//! A page ends inside the block in which the next one starts, so a reader leaves its last block for
//! the next. It is known again by all of its bytes, so it can never stand in for another.

use parking_lot::Mutex;
use tailspool_journal::{Batch, Block, BlockReader, Decoder, Record, Result, Seek};

use crate::SequencedRecord;
use crate::preview::{Preview, Previews};

/// A smaller block is decoded again in no time.
const MIN_CACHED_BYTES: usize = 32 * 1024;
const MAX_CACHED_BLOCKS: usize = 4;
/// About what a record, or a field of one, takes in memory beside its text.
const OVERHEAD_BYTES: usize = 48;

/// Oldest first.
static BLOCK_CACHE: Mutex<Vec<DecodedBlock>> = Mutex::new(Vec::new());

#[derive(Default)]
struct DecodedBlock {
    decoder: Decoder,
    batch: Batch,
    /// Of that batch, if it was decoded ahead.
    previews: Previews,
    /// What the batch came from, if it is worth caching.
    block: Option<Block>,
}

pub struct Blocks {
    pub reader: Box<dyn BlockReader>,
    loaded: DecodedBlock,
    first_seq: u64,
}

impl Blocks {
    pub fn new(reader: Box<dyn BlockReader>) -> Self {
        Self { reader, loaded: DecodedBlock::default(), first_seq: 0 }
    }

    /// The records that are loaded.
    pub fn seqs(&self) -> std::ops::Range<u64> {
        self.first_seq..self.first_seq + self.loaded.batch.len() as u64
    }

    #[inline(always)]
    pub fn get(&self, seq: u64) -> Option<Record<'_>> {
        let index = self.seqs().contains(&seq).then(|| seq - self.first_seq)?;
        Some(self.loaded.batch.record(index as usize))
    }

    /// For `seqs` that are loaded.
    pub(crate) fn previewed(
        &self,
        seqs: std::ops::Range<u64>,
    ) -> impl Iterator<Item = (SequencedRecord<'_>, Option<Preview<'_>>)> {
        seqs.map(|seq| {
            let nth = (seq - self.first_seq) as usize;
            let record = self.loaded.batch.record(nth);
            (SequencedRecord::whole(seq, record), self.loaded.previews.get(nth, record.text))
        })
    }

    /// [`Batch::plain_lines`] of `seqs` that are loaded.
    pub(crate) fn plain_lines(&self, seqs: std::ops::Range<u64>) -> (usize, &[u8]) {
        if seqs.is_empty() {
            return (0, &[]);
        }
        let index = |seq: u64| (seq - self.first_seq) as usize;
        self.loaded.batch.plain_lines(index(seqs.start)..index(seqs.end))
    }

    /// False, with nothing loaded, if the block is malformed.
    pub fn load(&mut self, block: Block) -> bool {
        self.first_seq = block.header.first_seq;
        let is_large = block.header.decoded_len() >= MIN_CACHED_BYTES;
        if is_large && let Some(cached) = take_cached(&block) {
            self.loaded = cached;
            return true;
        }
        self.loaded.previews.clear();
        let is_intact = self.loaded.decoder.decode(&block, &mut self.loaded.batch);
        self.loaded.block = (is_large && is_intact).then_some(block);
        is_intact
    }

    /// Loads a block that was decoded elsewhere, and leaves the one before in its place.
    pub(crate) fn swap(&mut self, first_seq: u64, batch: &mut Batch, previews: &mut Previews) {
        self.first_seq = first_seq;
        self.loaded.block = None;
        std::mem::swap(&mut self.loaded.batch, batch);
        std::mem::swap(&mut self.loaded.previews, previews);
    }

    /// For when sequence numbers have come to mean other records.
    pub fn forget(&mut self) {
        self.loaded.batch.clear();
        self.loaded.previews.clear();
        self.loaded.block = None;
    }

    /// Keeps only the first of `seqs`, and as many after it as are intact and fit in `max_bytes`,
    /// whichever blocks they are in.
    pub(crate) fn shrink(&mut self, seqs: std::ops::Range<u64>, max_bytes: usize) {
        let (mut kept, mut bytes) = (Batch::default(), 0);
        for seq in seqs.clone() {
            // Whoever reads that far meets the error again.
            let Ok(Some(record)) = self.fetch(seq) else { break };
            let fields = record.fields().iter().map(|(key, value)| key.len() + value.len());
            bytes +=
                fields.chain([record.text.len()]).map(|len| len + OVERHEAD_BYTES).sum::<usize>();
            if bytes > max_bytes && seq > seqs.start || !kept.push(&record) {
                break;
            }
        }
        self.first_seq = seqs.start;
        self.loaded = DecodedBlock { batch: kept, ..DecodedBlock::default() };
    }

    /// None if the record is missing.
    pub fn fetch(&mut self, seq: u64) -> Result<Option<Record<'_>>> {
        if !self.seqs().contains(&seq)
            && let Some(block) = self.reader.block(Seek::From(seq))?
        {
            self.load(block);
        }
        Ok(self.get(seq))
    }
}

impl Drop for Blocks {
    fn drop(&mut self) {
        if self.loaded.block.is_some() {
            let mut cache = BLOCK_CACHE.lock();
            if cache.len() == MAX_CACHED_BLOCKS {
                cache.remove(0);
            }
            cache.push(std::mem::take(&mut self.loaded));
        }
    }
}

fn take_cached(block: &Block) -> Option<DecodedBlock> {
    let mut cache = BLOCK_CACHE.lock();
    let index = cache.iter().position(|loaded| loaded.block.as_ref() == Some(block))?;
    Some(cache.remove(index))
}
