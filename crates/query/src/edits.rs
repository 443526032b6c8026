//! The diffs of one file: its part of a run's patch, or each edit that an agent made to it.
//!
//! Every answer passes at least one record, so asking on from `next` ends.

use std::time::Instant;

use serde::Serialize;
use tailspool_common::rfc3339;
use tailspool_journal::StreamName;

use crate::{
    Conversation, ConversationLine, Filter, Item, Lookback, OpenReader, Range, Reader, Remark,
    Result, Scan, Topics, Utterance, is_due,
};

/// What a line of a diff takes as JSON beside its text.
const LINE_OVERHEAD_BYTES: usize = 4;

pub struct EditsQuery<'a> {
    pub name: &'a StreamName,
    /// As a summary has it.
    pub path: &'a str,
    pub seqs: std::ops::Range<u64>,
    /// The repository's patch is wanted, and not the agent's edits.
    pub is_patch: bool,
    /// No further edit is added beyond it.
    pub max_bytes: usize,
    pub deadline: Instant,
}

#[derive(Default, Serialize)]
pub struct Edits {
    /// Without those whose calls failed.
    edits: Vec<Edit>,
    /// The first record for which there was no room or time.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<u64>,
    #[serde(skip)]
    bytes: usize,
}

#[derive(Serialize)]
struct Edit {
    seq: u64,
    time: String,
    lines: Vec<String>,
    cut: bool,
    /// While that has no result.
    #[serde(skip)]
    call_id: Option<String>,
}

impl EditsQuery<'_> {
    pub fn read(&self, open: OpenReader<'_>) -> Result<Edits> {
        let topics = Topics { lines: !self.is_patch, events: true, lines_since: None };
        let filter = &Filter { topics: Some(topics), ..Filter::default() };
        let open = &|range: &Range, filter: &Filter| -> Result<Box<dyn Reader>> {
            Ok(Box::new(Scan::open_with(open, self.name, range, filter.clone())?))
        };
        let std::ops::Range { start, end } = self.seqs;
        let mut conversation = Conversation::whole();
        if !self.is_patch {
            Lookback { open, filter }.read_before(&mut conversation, start)?;
        }
        let mut reader =
            open(&Range { from: Some(start), end: Some(end), ..Range::default() }, filter)?;
        let mut edits = Edits::default();
        while let Some(item) = reader.peek()? {
            // A line is not left between its parts.
            if let Item::Record(entry) = item
                && entry.seq > start
                && entry.record.link.is_none()
                && (edits.bytes >= self.max_bytes
                    || is_due(Some(self.deadline), entry.seq, &entry.record))
            {
                edits.next = Some(entry.seq);
                break;
            }
            conversation.take(&item).lines.into_iter().for_each(|line| self.take(line, &mut edits));
            reader.advance();
        }
        Ok(edits)
    }

    fn take(&self, line: ConversationLine, all: &mut Edits) {
        let remarks = line.speech.into_iter().flat_map(|speech| speech.parts);
        for Remark { utterance, file, call_id, cut, .. } in remarks {
            match utterance {
                Utterance::Edit { lines, .. }
                    if self.wants(&file, &call_id) && !lines.is_empty() =>
                {
                    all.bytes +=
                        lines.iter().map(|it| it.len() + LINE_OVERHEAD_BYTES).sum::<usize>();
                    let time = rfc3339(line.time);
                    all.edits.push(Edit {
                        seq: line.seq,
                        time,
                        lines,
                        cut,
                        call_id: Some(call_id),
                    });
                }
                Utterance::Result { id, failed, .. } => all
                    .edits
                    .retain_mut(|edit| edit.call_id.take_if(|own| *own == id).is_none() || !failed),
                _ => {}
            }
        }
    }

    /// A summary gives whole paths for the changes in other worktrees, and a patch never does.
    fn wants(&self, file: &str, call_id: &str) -> bool {
        let is_within = || self.path.strip_suffix(file).is_some_and(|root| root.ends_with('/'));
        match self.is_patch {
            true => file == self.path || self.path.starts_with('/') && is_within(),
            false => file == self.path && !call_id.is_empty(),
        }
    }
}
