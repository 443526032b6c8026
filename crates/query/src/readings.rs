//! What chosen lines add to the conversation, as JSON, for a reader that shows records and cannot read
//! agents' JSON itself.
//!
//! Every answer settles at least the first line asked for, so asking on from `next` ends.

use std::collections::BTreeMap;
use std::time::Instant;

use serde::Serialize;
use tailspool_common::counted;
use tailspool_journal::StreamName;
use tailspool_parse::agents::{may_read, telemetry};

use crate::conversation::{Conversation, Lookback, Speech, Utterance};
use crate::lines::MAX_DISTANCE;
use crate::{Filter, Item, OpenReader, Range, Reader, Result, Scan, SequencedRecord};

/// A line that is further on than this gets a reader of its own.
const MAX_STRIDE: u64 = 512;
/// Of the lines that may end while an earlier one is waited for.
const MAX_WAITING_LINES: usize = 64;
/// Of a message, unless all of it is asked for.
const MESSAGE_BYTES: usize = 8 * 1024;
/// With every byte escaped, a text takes six times its size.
const WHOLE_MESSAGE_SHARE: usize = 8;

pub struct Readings {
    /// In order of `seq`, with commas between.
    pub items: Vec<u8>,
    /// The first line for which there was no room or time.
    pub next: Option<u64>,
}

pub struct ReadingsQuery<'a> {
    pub name: &'a StreamName,
    /// Where the lines start. They rise.
    pub seqs: &'a [u64],
    /// Those that the reader shows, or none for all. A line is a repeat only of a line among them.
    pub sources: Vec<String>,
    /// As in [`Conversation::whole`].
    pub is_whole: bool,
    pub max_bytes: usize,
    pub deadline: Instant,
}

#[derive(Serialize)]
struct NumberedSpeech<'a> {
    seq: u64,
    #[serde(flatten)]
    speech: &'a Speech,
}

impl ReadingsQuery<'_> {
    pub fn read(&self, open: OpenReader<'_>) -> Result<Readings> {
        let filter = &Filter { sources: self.sources.clone(), ..Filter::default() };
        let open = &|range: &Range, filter: &Filter| -> Result<Box<dyn Reader>> {
            let range = Range { deadline: Some(self.deadline), ..range.clone() };
            Ok(Box::new(Scan::open_with(open, self.name, &range, filter.clone())?))
        };
        let mut readings = Readings { items: Vec::new(), next: None };
        let mut conversation =
            if self.is_whole { Conversation::whole() } else { Conversation::default() };
        let mut ended = BTreeMap::new();
        let mut reader = None;
        // The record after the last that was read.
        let mut position = 0;
        for (nth, &seq) in self.seqs.iter().enumerate() {
            let reader = match &mut reader {
                Some(reader) if seq.saturating_sub(position) <= MAX_STRIDE => reader,
                stale => {
                    Lookback { open, filter }.read_before(&mut conversation, seq)?;
                    position = seq;
                    stale.insert(open(&Range { from: Some(seq), ..Range::default() }, filter)?)
                }
            };
            let is_awaited = |conversation: &Conversation, position: u64, waiting: usize| {
                conversation.held_seqs().any(|held| held == seq)
                    && position - seq < MAX_DISTANCE
                    && waiting < MAX_WAITING_LINES
                    && Instant::now() < self.deadline
            };
            while position <= seq || is_awaited(&conversation, position, ended.len()) {
                let is_live = reader.is_live();
                let item = reader.peek()?;
                let lines = match &item {
                    Some(item) => {
                        let step = conversation.take(item);
                        ended.extend(self.echo(item).filter(|_| step.is_taken));
                        step.lines
                    }
                    None if is_live => Vec::new(),
                    None => conversation.release(),
                };
                let asked = lines.into_iter().filter(|it| self.seqs.binary_search(&it.seq).is_ok());
                ended.extend(asked.filter_map(|it| Some((it.seq, self.json(it.seq, it.speech?)?))));
                match item {
                    Some(Item::Record(entry)) => position = entry.seq + 1,
                    Some(_) => {}
                    None => break,
                }
                reader.advance();
            }
            let json = ended.remove(&seq).unwrap_or_default();
            let fits = readings.items.len() + json.len() < self.max_bytes;
            if nth > 0 && (!fits || Instant::now() >= self.deadline) {
                readings.next = Some(seq);
                break;
            }
            if !json.is_empty() {
                readings.items.extend(json.into_iter().chain(*b","));
            }
        }
        readings.items.pop();
        Ok(readings)
    }

    /// For a plain line that the conversation takes, since the agent's session tells it better.
    fn echo(&self, item: &Item<'_>) -> Option<(u64, Vec<u8>)> {
        let Item::Record(SequencedRecord { seq, record, .. }) = item else { return None };
        let is_plain = record.is_line()
            && record.link.is_none()
            && !may_read(record.text)
            && !telemetry::may_read(record);
        let json = || format!(r#"{{"seq":{seq},"agent":"","parts":[]}}"#).into_bytes();
        (is_plain && self.seqs.binary_search(seq).is_ok()).then(|| (*seq, json()))
    }

    /// A line that says too much keeps its end.
    fn json(&self, seq: u64, mut speech: Speech) -> Option<Vec<u8>> {
        let message_bytes =
            if self.is_whole { self.max_bytes / WHOLE_MESSAGE_SHARE } else { MESSAGE_BYTES };
        speech.parts.iter_mut().for_each(|remark| remark.shorten(message_bytes));
        let mut left_out = 0;
        loop {
            let json = serde_json::to_vec(&NumberedSpeech { seq, speech: &speech }).ok()?;
            if json.len() < self.max_bytes {
                return Some(json);
            }
            let half = Some(speech.parts.len() / 2).filter(|&half| half > 1)?;
            left_out += half as u64 - u64::from(left_out > 0);
            let text = format!("{} of this line left out", counted(left_out, "earlier item"));
            speech.parts.splice(..half, [Utterance::Warning { text }.into()]);
        }
    }
}
