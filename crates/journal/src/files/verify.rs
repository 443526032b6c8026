//! Checks every byte of a stream, and changes none.

use std::ops::Range;

use super::head::{HEAD, Head};
use super::labels::{self, LABELS};
use super::root::StreamDir;
use super::scan::StreamScan;
use super::segment::PREAMBLE_LEN;
use crate::disk::Access;
use crate::error::if_present;
use crate::{Batch, Decoder, Result, StreamState};

/// A report is bounded too.
const MAX_FINDINGS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    /// Records that should be there and cannot be read.
    Missing(Range<u64>),
    /// Bytes of a segment that belong to no intact block.
    BadBytes { file: String, bytes: Range<u64> },
    /// The head or the labels.
    BadFile(&'static str),
}

#[derive(Debug, Default)]
pub struct Verified {
    pub blocks: u64,
    pub records: u64,
    pub missing: u64,
    /// The first hundred. None means that the stream is whole.
    pub findings: Vec<Finding>,
    /// A writer died. That is no damage: all that it stored is there.
    pub interrupted: bool,
}

impl Verified {
    fn note(&mut self, finding: Finding) {
        if self.findings.len() < MAX_FINDINGS {
            self.findings.push(finding);
        }
    }

    /// What retention took while we looked is not missing.
    fn note_hole(&mut self, stream: &StreamDir, seqs: Range<u64>) -> Result<()> {
        if !seqs.is_empty() {
            let seqs = seqs.start.max(StreamScan::steady(stream)?.head.first_seq)..seqs.end;
            if !seqs.is_empty() {
                self.missing += seqs.end - seqs.start;
                self.note(Finding::Missing(seqs));
            }
        }
        Ok(())
    }
}

pub(super) fn verify(stream: &StreamDir, progress: &mut dyn FnMut(u64)) -> Result<Verified> {
    let scan = StreamScan::steady(stream)?;
    let interrupted = scan.snapshot().state == StreamState::Interrupted;
    let mut report = Verified { interrupted, ..Verified::default() };
    if !scan.segments.is_empty() && !head_is_whole(stream)? {
        report.note(Finding::BadFile(HEAD));
    }
    if labels::read(stream)?.is_none() {
        report.note(Finding::BadFile(LABELS));
    }

    let (mut decoder, mut batch) = (Decoder::default(), Batch::default());
    let mut next_seq = scan.head.first_seq;
    for &id in &scan.segments {
        let salt = scan.head.metadata.salt;
        let Some(mut segment) = stream.segment(id, salt, Access::Read)? else {
            continue;
        };
        let bad_bytes = |bytes| Finding::BadBytes { file: id.file_name(), bytes };
        if segment.metadata()?.is_none() {
            report.note(bad_bytes(0..PREAMBLE_LEN));
        }
        let (mut at, mut good_end) = (0, PREAMBLE_LEN);
        while let Some(found) = segment.header_from(at)?
            && found.header.first_seq < scan.next_seq + u64::from(found.header.summary().count == 0)
        {
            at = found.past_header();
            if !segment.block(&found)?.is_some_and(|block| decoder.decode(&block, &mut batch)) {
                continue;
            }
            if found.at > good_end {
                report.note(bad_bytes(good_end..found.at));
            }
            report.note_hole(stream, next_seq..found.header.first_seq)?;
            report.blocks += 1;
            report.records += batch.len() as u64;
            progress(found.end() - good_end);
            (at, good_end, next_seq) = (found.end(), found.end(), found.header.end_seq());
        }
        // Past the stream's end lies a torn tail, or what has been appended since the scan.
        let past_the_end = Some(&id) == scan.segments.last() && scan.appendable;
        if good_end < segment.len && !past_the_end {
            report.note(bad_bytes(good_end..segment.len));
        }
    }
    report.note_hole(stream, next_seq..scan.next_seq)?;
    Ok(report)
}

fn head_is_whole(stream: &StreamDir) -> Result<bool> {
    let Some(file) = if_present(stream.dir.open(HEAD, Access::Read))? else { return Ok(false) };
    // A read that meets a write can see half of it.
    for _ in 0..3 {
        if Head::read_copies(&*file, &stream.name)?.iter().all(Option::is_some) {
            return Ok(true);
        }
        std::thread::yield_now();
    }
    Ok(false)
}
