//! Reads back the last that is stored of a source. It is masked, but its markers and armour still tell
//! a masker that a secret was cut there.

use tailspool_journal::{Batch, Decoder, Seek, Store, StreamName};
use tailspool_parse::agents::pieces;

/// Enough for a private key, or for the lines that a secret's pieces take.
const WANTED_BYTES: usize = 16 * 1024;
/// A trickle has a block for each line.
const MAX_BLOCKS: usize = 64;
const MAX_RECORDS: usize = 16 * 1024;
/// The lines of a private key are longer.
const MIN_KEY_LINE_BYTES: usize = 40;

/// Whether a line may be a piece of a text or of a private key.
pub(super) fn may_continue_secret(line: &[u8]) -> bool {
    let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let base64_len = line.trim_ascii_end().iter().rev().take_while(is_base64).count();
    base64_len >= MIN_KEY_LINE_BYTES
        || base64_len == line.len() && line.ends_with(b"=")
        || pieces::read(line).is_some_and(|streamed| streamed.piece.is_some())
}

/// Whether the lines may be the later ones of a secret that began before them.
pub(super) fn may_lack_start(lines: &[u8]) -> bool {
    lines.len() < WANTED_BYTES && lines.split(|&byte| byte == b'\n').any(may_continue_secret)
}

/// The source's last lines, up to the record `last` if one is given. Less if the store fails.
pub(super) fn last_text(
    store: &dyn Store,
    stream: &StreamName,
    source: &str,
    last: Option<u64>,
) -> Vec<u8> {
    let mut reader = store.open_reader(stream);
    let Ok(snapshot) = reader.snapshot() else { return Vec::new() };
    let mut end = last.map_or(snapshot.next_seq, |last| last + 1);
    let (mut decoder, mut batch) = (Decoder::default(), Batch::default());
    let (mut text, mut records) = (Vec::new(), 0);
    for _ in 0..MAX_BLOCKS {
        let Ok(Some(block)) = reader.block(Seek::Before(end)) else { break };
        if !decoder.decode(&block, &mut batch) {
            break;
        }
        let mut earlier = Vec::new();
        for (_, record) in (block.header.first_seq..end).zip(batch.records()) {
            if record.is_line() && record.source == source {
                earlier.extend_from_slice(record.text);
                earlier.extend((!record.partial).then_some(b'\n'));
            }
        }
        text = [earlier, text].concat();
        (end, records) = (block.header.first_seq, records + batch.len());
        if text.len() >= WANTED_BYTES || records >= MAX_RECORDS {
            break;
        }
    }
    text.split_off(text.len().saturating_sub(WANTED_BYTES))
}
