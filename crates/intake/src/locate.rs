//! Finds a recent line again, so that an event can point at it instead of quoting it.

use tailspool_journal::{Batch, BlockReader, Decoder, Seek};

const MAX_TEXT_BYTES: usize = 256 * 1024;
const MAX_RECORDS: u64 = 128 * 1024;

pub(crate) fn locate(reader: &mut dyn BlockReader, source: &str, needle: &[u8]) -> Option<u64> {
    let end = reader.snapshot().ok()?.next_seq;
    let (mut decoder, mut batch) = (Decoder::default(), Batch::default());
    // The line so far, read from its end, and the part that it goes back to.
    let (mut line, mut wanted) = (Vec::new(), None);
    let (mut before, mut searched) = (end, 0);
    while searched < MAX_TEXT_BYTES && end - before < MAX_RECORDS {
        let block = reader.block(Seek::Before(before)).ok()??;
        before = block.header.first_seq;
        decoder.decode(&block, &mut batch).then_some(())?;
        for (index, record) in batch.records().enumerate().rev() {
            let seq = before + index as u64;
            if record.source != source
                || !record.is_line()
                || wanted.is_some_and(|part| part != seq)
            {
                continue;
            }
            searched += record.text.len();
            line.splice(..0, record.text.iter().copied());
            // A line too long to read back to its start is named by the part that was reached.
            wanted = record.continues(seq).filter(|_| searched < MAX_TEXT_BYTES);
            if wanted.is_none() {
                if memchr::memmem::find(&line, needle).is_some() {
                    return Some(seq);
                }
                line.clear();
            }
        }
    }
    None
}
