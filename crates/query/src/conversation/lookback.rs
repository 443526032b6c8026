//! For a conversation that starts in the middle of a stream, or whose filter skips lines.
//!
//! What a line shows depends on those before it: its call, its twin on another source, its session's
//! directory. So the start of its attempt and the records just before it are read, and not shown.
//! A failure here only costs context: the reader of what is shown meets it too, and reports or outwaits it.

use std::collections::VecDeque;

use tailspool_parse::agents;
use tailspool_parse::events::{Event, SESSIONS, SUPERVISOR, starts_again};
use tailspool_parse::json::Json;

use super::{Conversation, may_be_agents};
use crate::{Filter, Item, Range, Reader, Result, SequencedRecord, Topics};

/// More than the parts of the longest line that is joined.
const RECENT_RECORDS: u64 = 512;
/// Of an attempt. They name its sessions, and tell which source speaks first.
const OPENING_RECORDS: u64 = 64;
const MAX_ATTACHED_SESSIONS: usize = 1024;
/// A tail is looked for among no more lines than this.
const MAX_TAIL_LINES: u64 = 1 << 16;

type OpenRange<'a> = &'a dyn Fn(&Range, &Filter) -> Result<Box<dyn Reader>>;

/// More readers of the conversation's stream.
#[derive(Clone, Copy)]
pub struct Lookback<'a> {
    pub open: OpenRange<'a>,
    /// Of what is shown.
    pub filter: &'a Filter,
}

impl Lookback<'_> {
    /// Goes before [`Conversation::take`]. It reads nothing for an ordinary line.
    pub fn catch_up(&self, conversation: &mut Conversation, item: &Item<'_>) {
        let Item::Record(entry) = item else { return };
        if entry.seq <= conversation.heard_through + 1 || !may_be_agents(entry) {
            return;
        }
        let has_skipped_some = || {
            let record = &entry.record;
            self.filter.level.is_some()
                && record.link.is_none()
                && (record.partial || agents::read(Json::unchecked(record.text)).is_some())
        };
        if !conversation.has_looked_back || has_skipped_some() {
            let _ = self.read_before(conversation, entry.seq);
        }
    }

    /// The range in which a tail counts only the lines that show something.
    pub fn widen(&self, range: Range) -> Range {
        let Some(wanted) = range.tail.filter(|lines| (1..MAX_TAIL_LINES).contains(lines)) else {
            return range;
        };
        let mut lines = wanted;
        loop {
            let wider = Range { tail: Some(lines), ..range.clone() };
            let Ok((shown, read)) = self.shown_lines(&wider) else { return range };
            if shown.len() as u64 == read {
                return range;
            } else if let Some(first) = shown.len().checked_sub(wanted as usize) {
                return Range { from: Some(shown[first]), tail: None, ..range };
            } else if read < lines || lines >= MAX_TAIL_LINES {
                return wider;
            }
            lines = MAX_TAIL_LINES.min(lines * 8);
        }
    }

    /// Where the lines that show something start, and how many lines there are in all.
    fn shown_lines(&self, range: &Range) -> Result<(Vec<u64>, u64)> {
        let mut reader = (self.open)(range, self.filter)?;
        let mut conversation = Conversation::default();
        let mut shown = Vec::new();
        let mut read = 0;
        while let Some(item) = reader.peek()? {
            self.catch_up(&mut conversation, &item);
            let step = conversation.take(&item);
            shown.extend(step.lines.iter().filter(|line| !line.is_silent()).map(|line| line.seq));
            if let Item::Record(SequencedRecord { seq, record, .. }) = item
                && record.is_line()
                && record.link.is_none()
            {
                read += 1;
                shown.extend((!step.is_taken).then_some(seq));
            }
            reader.advance();
        }
        shown.extend(conversation.held_seqs());
        shown.sort_unstable();
        Ok((shown, read))
    }

    pub(crate) fn read_before(&self, conversation: &mut Conversation, seq: u64) -> Result<()> {
        conversation.has_looked_back = true;
        let unheard = conversation.heard_through + 1;
        let recent = seq.saturating_sub(RECENT_RECORDS).max(unheard);
        if unheard < recent {
            self.read_opening(conversation, unheard..recent)?;
        }
        self.replay(conversation, recent..seq)
    }

    fn read_opening(
        &self,
        conversation: &mut Conversation,
        seqs: std::ops::Range<u64>,
    ) -> Result<()> {
        // A store goes by the topics, and a server by the source.
        let events = Filter {
            topics: Some(Topics { lines: false, events: true, lines_since: None }),
            sources: vec![SUPERVISOR.into(), SESSIONS.into()],
            ..Filter::default()
        };
        let mut start = seqs.start;
        let mut attached = VecDeque::new();
        self.each(seqs.clone(), &events, |entry| {
            if starts_again(&entry.record).is_some() {
                start = entry.seq;
                attached.clear();
            } else if let Some(Event::SessionAttached(session)) = Event::of(&entry.record) {
                attached.push_back((entry.seq, session));
                attached.drain(..attached.len().saturating_sub(MAX_ATTACHED_SESSIONS));
            }
        })?;
        let end = seqs.end.min(start + OPENING_RECORDS);
        self.replay(conversation, start..end)?;
        for (_, session) in attached.iter().filter(|(seq, _)| *seq >= end) {
            conversation.attach(session);
        }
        Ok(())
    }

    fn replay(&self, conversation: &mut Conversation, seqs: std::ops::Range<u64>) -> Result<()> {
        let filter = Filter { sources: self.filter.sources.clone(), ..Filter::default() };
        self.each(seqs, &filter, |entry| drop(conversation.take_record(entry, false)))
    }

    fn each(
        &self,
        seqs: std::ops::Range<u64>,
        filter: &Filter,
        mut visit: impl FnMut(&SequencedRecord<'_>),
    ) -> Result<()> {
        if seqs.is_empty() {
            return Ok(());
        }
        let range = Range { from: Some(seqs.start), end: Some(seqs.end), ..Range::default() };
        let mut reader = (self.open)(&range, filter)?;
        while let Some(item) = reader.peek()? {
            match item {
                Item::Record(entry) if entry.seq >= seqs.end => break,
                Item::Record(entry) => visit(&entry),
                _ => {}
            }
            reader.advance();
        }
        Ok(())
    }
}
