//! Batches to compressed bodies and back. Contexts and buffers are made on first use and kept.

use zstd::bulk::{Compressor, Decompressor};

use crate::block::{BodyLayout, Section};
use crate::bytes::Input;
use crate::{Batch, Block, Body, Checkpoint, Summary, checkpoint, columns};

/// Less than this does not shrink, and a lone line should reach its followers at once.
const MIN_COMPRESSED_LEN: usize = 384;

pub struct Encoder {
    /// None stores everything as it is.
    level: Option<i32>,
    compressor: Option<Compressor<'static>>,
    columns: Vec<u8>,
    compressed: Vec<u8>,
}

impl Encoder {
    /// For the recording path.
    pub fn fast() -> Self {
        Self::new(Some(1))
    }

    /// For a stream at rest. Higher levels take twice the time and gain some 2%.
    pub(crate) fn at_rest() -> Self {
        Self::new(Some(7))
    }

    /// For a live stream's sealed segments, within a recorder's memory.
    pub(crate) fn thorough() -> Self {
        Self::new(Some(3))
    }

    /// For use under the append lock.
    pub(crate) fn plain() -> Self {
        Self::new(None)
    }

    fn new(level: Option<i32>) -> Self {
        Self { level, compressor: None, columns: Vec::new(), compressed: Vec::new() }
    }

    pub fn encode(&mut self, batch: &Batch) -> Body {
        self.encode_with(batch, &batch.checkpoints)
    }

    pub(crate) fn encode_with<'a>(
        &mut self,
        batch: &Batch,
        checkpoints: impl IntoIterator<Item = &'a Checkpoint>,
    ) -> Body {
        let mut bytes = Vec::new();
        checkpoint::encode(checkpoints, &mut bytes);
        let checkpoints_len = bytes.len() as u32;

        let mut raw_columns = std::mem::take(&mut self.columns);
        raw_columns.clear();
        columns::encode(batch, &mut raw_columns);
        let columns = self.put_section(&raw_columns, &mut bytes);
        self.columns = raw_columns;
        let text = self.put_section(&batch.text, &mut bytes);

        let (summary, checksum) = (Summary::of(batch), crc32fast::hash(&bytes));
        let layout = BodyLayout { summary, checkpoints_len, columns, text, checksum };
        Body { layout, bytes, first_written: None }
    }

    fn put_section(&mut self, raw: &[u8], out: &mut Vec<u8>) -> Section {
        let stored = self.compress(raw).filter(|packed| packed.len() < raw.len()).unwrap_or(raw);
        out.extend_from_slice(stored);
        Section { stored: stored.len() as u32, raw: raw.len() as u32 }
    }

    /// A failure here costs space and nothing else.
    fn compress(&mut self, raw: &[u8]) -> Option<&[u8]> {
        let level = self.level.filter(|_| raw.len() >= MIN_COMPRESSED_LEN)?;
        if self.compressor.is_none() {
            self.compressor = Compressor::new(level).ok();
        }
        self.compressed.clear();
        self.compressed.reserve(zstd::zstd_safe::compress_bound(raw.len()));
        self.compressor.as_mut()?.compress_to_buffer(raw, &mut self.compressed).ok()?;
        Some(&self.compressed)
    }
}

#[derive(Default)]
pub struct Decoder {
    decompressor: Option<Decompressor<'static>>,
    columns: Vec<u8>,
}

impl Decoder {
    /// Replaces the contents of `batch` with the block's. False, with the batch empty, if the body
    /// is not what its header says; the block then counts as damaged.
    #[must_use]
    pub fn decode(&mut self, block: &Block, batch: &mut Batch) -> bool {
        batch.clear();
        let decoded = self.try_decode(block, batch).is_some();
        if !decoded {
            batch.clear();
        }
        decoded
    }

    fn try_decode(&mut self, block: &Block, batch: &mut Batch) -> Option<()> {
        let layout = &block.header.layout;
        let mut input = Input(&block.bytes);
        let checkpoints = input.take(layout.checkpoints_len as usize)?;
        batch.checkpoints = checkpoint::decode(checkpoints, block.header.first_seq)?;
        for (section, out) in [(layout.columns, &mut self.columns), (layout.text, &mut batch.text)]
        {
            let (stored, raw_len) = (input.take(section.stored as usize)?, section.raw as usize);
            out.clear();
            if stored.len() == raw_len {
                out.extend_from_slice(stored);
                continue;
            }
            if self.decompressor.is_none() {
                self.decompressor = Decompressor::new().ok();
            }
            out.reserve(raw_len);
            let len = self.decompressor.as_mut()?.decompress_to_buffer(stored, out).ok()?;
            (len == raw_len).then_some(())?;
        }
        columns::decode(&self.columns, layout.summary.count.into(), batch)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::batch::MAX_WEIGHT;
    use crate::{CheckpointKey, Detail, GapReason, Header, Kind, Level, Link, Record};

    fn random_batch(rng: &mut Rng, limit: usize) -> Batch {
        let mut batch = Batch::default();
        let longest = rng.choice([0, 3, 200, 5000]).unwrap();
        for _ in 0..limit {
            let text: Vec<u8> =
                (0..rng.usize(..=longest)).map(|_| *rng.choice(b"ab\n\0\xff").unwrap()).collect();
            let kind = match rng.u8(..3) {
                0 => Kind::Line,
                1 => Kind::Event { reason: "why".into() },
                _ => Kind::Gap {
                    reason: rng.choice(GapReason::ALL).unwrap(),
                    lost: rng.bool().then(|| rng.u64(..)),
                },
            };
            let detail = Detail { kind, fields: vec![("k".into(), "é".into()); rng.usize(..3)] };
            let links = [None, None, Some(Link::Back(rng.u32(..))), Some(Link::Seq((1 << 62) - 1))];
            let times = [i64::MIN, i64::MAX, 7, 7, rng.i64(..)];
            let record = Record {
                time: rng.choice(times).unwrap(),
                source: rng.choice(["stdout", "stderr", ""]).unwrap(),
                via: rng.choice([None, Some("token")]).unwrap(),
                level: Level::from_code(rng.u8(..6)),
                content: rng.bool(),
                partial: rng.bool(),
                link: rng.choice(links).unwrap(),
                text: &text,
                detail: (rng.u8(..4) == 0).then_some(&detail),
            };
            if !batch.push(&record) {
                break;
            }
            assert_eq!(batch.record(batch.len() - 1), record);
        }
        let key = CheckpointKey::Producer(b"p".to_vec());
        let _ = batch.set_checkpoint(Checkpoint { key, value: vec![1, 2], block_seq: Some(7) });
        batch
    }

    fn block(body: Body) -> Block {
        let Body { layout, bytes, .. } = body;
        let header = Header {
            epoch: 0,
            first_seq: 1,
            written: 0,
            high_water: 0,
            opens_segment: false,
            is_packed: false,
            layout,
        };
        Block { header, bytes }
    }

    #[test]
    fn any_batch_comes_back_whole_and_within_the_size_limit() {
        for seed in 0..200 {
            let mut rng = Rng::with_seed(seed);
            let limit = rng.choice([0, 1, 50, usize::MAX]).unwrap();
            let batch = random_batch(&mut rng, limit);
            assert!(Encoder::plain().encode(&batch).bytes.len() <= MAX_WEIGHT, "seed {seed}");
            let mut decoded = Batch::default();
            assert!(
                Decoder::default().decode(&block(Encoder::fast().encode(&batch)), &mut decoded)
            );
            assert!(decoded.records().eq(batch.records()), "seed {seed}");
            assert_eq!(decoded.checkpoints, batch.checkpoints);
        }
    }

    #[test]
    fn a_malformed_body_is_refused_or_readable_and_never_panics() {
        let (mut decoder, mut decoded, mut refused) = (Decoder::default(), Batch::default(), 0);
        for seed in 0..5000 {
            let mut rng = Rng::with_seed(seed);
            let mut block = block(Encoder::plain().encode(&random_batch(&mut rng, 6)));
            let metadata = block.bytes.len() - block.header.layout.text.stored as usize;
            for _ in 0..rng.usize(1..4) {
                block.bytes[rng.usize(..metadata)] = rng.u8(..);
            }
            refused += usize::from(!decoder.decode(&block, &mut decoded));
            assert!(decoded.records().all(|record| record.text.len() <= block.bytes.len()));
        }
        assert!(refused > 2500, "{refused}");
    }
}
