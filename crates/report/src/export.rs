//! A range as one file that ends in a manifest. A file without that last line was cut short, and
//! the hash in it covers every byte before it.

use std::io::{self, Read, Write};

use serde::Serialize;
use sha2::{Digest, Sha256};
use tailspool_journal::{Loss, StreamName, whole_characters};
use tailspool_parse::terminal::inert;
use tailspool_query::{Error, Item, Reader, Result};

use crate::{Format, Printer};

const CHUNK_BYTES: usize = 256 * 1024;
const MAX_MANIFEST_BYTES: usize = 4096;

#[serde_with::skip_serializing_none]
#[derive(Debug, Default, Serialize)]
#[serde(tag = "kind", rename = "manifest")]
pub struct Manifest {
    pub stream: String,
    pub first_seq: Option<u64>,
    pub last_seq: Option<u64>,
    /// Records with a sequence number.
    pub count: u64,
    pub withheld: Option<u64>,
    pub sha256: String,
    /// One entry for each reason, so that the manifest is bounded.
    pub gaps: Vec<GapTotal>,
}

#[derive(Debug, Serialize)]
pub struct GapTotal {
    pub reason: &'static str,
    pub count: u64,
    /// Left out if any of them is uncounted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost: Option<u64>,
}

impl Manifest {
    fn add_gap(&mut self, Loss { reason, lost }: Loss) {
        let reason = reason.as_str();
        match self.gaps.iter_mut().find(|total| total.reason == reason) {
            Some(total) => {
                total.count += 1;
                total.lost = total.lost.zip(lost).map(|(sum, lost)| sum.saturating_add(lost));
            }
            None => self.gaps.push(GapTotal { reason, count: 1, lost }),
        }
    }
}

/// `progress` hears the last sequence number of each chunk that is written.
pub fn export(
    name: &StreamName,
    reader: &mut impl Reader,
    format: Format,
    out: &mut dyn Write,
    progress: &mut dyn FnMut(u64),
) -> Result<Manifest> {
    let mut manifest = Manifest { stream: name.to_string(), ..Manifest::default() };
    let (mut printer, mut chunk, mut hash) = (Printer::new(format), Vec::new(), Sha256::new());
    while let Some(item) = reader.peek()? {
        printer.print(None, &item, &mut chunk);
        if let Some(loss) = item.loss() {
            manifest.add_gap(loss);
        }
        if let Item::Withheld(count) = item {
            *manifest.withheld.get_or_insert(0) += count;
        }
        if let Item::Record(entry) = item {
            manifest.first_seq.get_or_insert(entry.seq);
            manifest.last_seq = Some(entry.seq);
            manifest.count += 1;
        }
        reader.advance();
        if chunk.len() >= CHUNK_BYTES {
            hash.update(&chunk);
            out.write_all(&chunk)?;
            chunk.clear();
            progress(manifest.last_seq.unwrap_or(0));
        }
    }
    printer.end_line(&mut chunk);
    hash.update(&chunk);
    manifest.sha256 = format!("{:x}", hash.finalize());
    if matches!(format, Format::Text { .. }) {
        chunk.extend_from_slice(b"# ");
    }
    serde_json::to_writer(&mut chunk, &manifest).map_err(io::Error::from)?;
    chunk.push(b'\n');
    out.write_all(&chunk)?;
    Ok(manifest)
}

/// Copies an export that was made elsewhere, and returns how many gaps it has. It fails unless the
/// export ends in the manifest of what came. `for_terminal` makes control characters inert.
/// `progress` is told how many bytes have been copied.
pub fn copy_export(
    mut from: impl Read,
    out: &mut dyn Write,
    for_terminal: bool,
    progress: &mut dyn FnMut(u64),
) -> Result<u64> {
    let mut put = |bytes: &[u8]| write_copied(bytes, for_terminal, out);
    let (mut held, mut hash, mut copied) = (Vec::new(), Sha256::new(), 0);
    let mut read = |into: &mut Vec<u8>| from.by_ref().take(CHUNK_BYTES as u64).read_to_end(into);
    while read(&mut held).map_err(|error| cut(&error.to_string()))? > 0 {
        let sure = whole_characters(&held[..held.len().saturating_sub(MAX_MANIFEST_BYTES)]);
        hash.update(&held[..sure]);
        put(&held[..sure])?;
        held.drain(..sure);
        copied += sure as u64;
        progress(copied);
    }
    let start = memchr::memrchr(b'\n', held.trim_ascii_end()).map_or(0, |newline| newline + 1);
    let (records, last) = held.split_at(start);
    let manifest: serde_json::Value =
        serde_json::from_slice(last.strip_prefix(b"# ").unwrap_or(last)).unwrap_or_default();
    if manifest["sha256"] != format!("{:x}", hash.chain_update(records).finalize()) {
        return Err(cut("it does not end with a manifest"));
    }
    put(&held)?;
    let gaps = manifest["gaps"].as_array().into_iter().flatten();
    Ok(gaps.filter_map(|total| total["count"].as_u64()).fold(0, u64::saturating_add))
}

/// Copies a report that was made elsewhere. One that was cut short fails to be read.
pub fn copy_report(mut from: impl Read, out: &mut dyn Write, for_terminal: bool) -> Result<()> {
    let mut held = Vec::new();
    let mut read = |into: &mut Vec<u8>| from.by_ref().take(CHUNK_BYTES as u64).read_to_end(into);
    while read(&mut held).map_err(|error| cut(&error.to_string()))? > 0 {
        let whole = whole_characters(&held);
        write_copied(&held[..whole], for_terminal, out)?;
        held.drain(..whole);
    }
    Ok(write_copied(&held, for_terminal, out)?)
}

fn cut(cause: &str) -> Error {
    Error::Remote(format!("the export is incomplete ({cause}); try again"))
}

fn write_copied(bytes: &[u8], for_terminal: bool, out: &mut dyn Write) -> io::Result<()> {
    if !for_terminal {
        return out.write_all(bytes);
    }
    let lines: Vec<_> = String::from_utf8_lossy(bytes).split('\n').map(inert).collect();
    out.write_all(lines.join("\n").as_bytes())
}
