//! A range as one file that ends in a manifest. A file without that last line was cut short, and
//! the hash in it covers every byte before it.

use std::fmt::Write as _;
use std::io::Write;

use serde::Serialize;
use sha2::{Digest, Sha256};
use tailspool_journal::{Loss, StreamName};

use crate::{Format, Item, Printer, Reader, Result};

const CHUNK_BYTES: usize = 256 * 1024;

#[derive(Debug, Default, Serialize)]
#[serde(tag = "kind", rename = "manifest")]
pub struct Manifest {
    pub stream: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_seq: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_seq: Option<u64>,
    /// Records with a sequence number.
    pub count: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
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
    for byte in hash.finalize() {
        let _ = write!(manifest.sha256, "{byte:02x}");
    }
    if matches!(format, Format::Text { .. }) {
        chunk.extend_from_slice(b"# ");
    }
    serde_json::to_writer(&mut chunk, &manifest).map_err(std::io::Error::from)?;
    chunk.push(b'\n');
    out.write_all(&chunk)?;
    Ok(manifest)
}
