//! Searches one chunk, as the asker may see it.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use tailspool_journal::{BlockReader, MAX_TEXT_BYTES, Micros, Record, open_pinned};
use tailspool_parse::agents::{may_read, read, telemetry};
use tailspool_parse::content::ContentRule;
use tailspool_parse::json::Index;
use tailspool_query::{
    Blocks, Filter, Item, JsonRecord, Range, Reader, Result, Scan, SequencedRecord, is_due,
    without_arguments,
};

use super::matcher::{Excerpt, Matcher};
use crate::entry::Chunk;
use crate::index::word_filter::may_hold;
use crate::lines::{Line, LineJoiner};
use crate::select::{RunRef, Scope};

/// A page must get somewhere, so its first chunk has this much more time.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub(super) struct ChunkRef<'a> {
    /// The run or the tool result that it is of.
    pub of: RunRef<'a>,
    pub chunk: &'a Chunk,
    pub end_seq: u64,
}

pub(super) struct Hit {
    pub seq: u64,
    pub excerpt: [String; 3],
    /// About its record's size.
    pub bytes: usize,
}

struct Candidate {
    first_seq: u64,
    seq: u64,
    excerpts: Vec<Excerpt>,
    bytes: usize,
    role: Role,
}

/// An agent stores one saying several times: as it prints it, in its session, and in its bookkeeping.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Conversation,
    Ordinary,
    Bookkeeping,
}

impl ChunkRef<'_> {
    /// Newest first. None if there was no time.
    pub fn search(&self, scope: &Scope<'_>, matcher: &Matcher, is_first: bool) -> Option<Vec<Hit>> {
        if !self.may_match(scope, matcher) {
            return Some(Vec::new());
        }
        let deadline = scope.asker.deadline;
        let deadline =
            deadline.map(|end| if is_first { end.max(Instant::now()) + GRACE } else { end });
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return None;
        }
        let found = self.candidates(scope, matcher, deadline).unwrap_or_else(|_| {
            self.of.stream.mark_outdated();
            Some(Vec::new())
        });
        found.map(without_repeats)
    }

    /// Gives a hit's record as the asker may see it, or none if that has gone since it was found.
    pub fn records(&self, scope: &Scope<'_>) -> impl FnMut(u64) -> Option<JsonRecord<'static>> {
        let (stream, withhold) = (self.of.stream, self.withhold(scope));
        let mut blocks = Blocks::new(self.open(scope));
        let is_there = blocks.reader.snapshot().is_ok();
        move |seq| {
            let is_shown =
                |record: &Record<'_>| is_there && !withhold.is_some_and(|rule| rule.covers(record));
            let Some(record) = blocks.fetch(seq).ok().flatten().filter(is_shown) else {
                stream.mark_outdated();
                return None;
            };
            let detail = withhold.and_then(|_| without_arguments(&record));
            let record = Record { detail: detail.as_ref().or(record.detail), ..record };
            Some(JsonRecord::from(Item::Record(SequencedRecord::whole(seq, record))).into_owned())
        }
    }

    /// Not even the time that it takes depends on words that the asker may not see.
    fn may_match(&self, scope: &Scope<'_>, matcher: &Matcher) -> bool {
        let Chunk { words, is_public, public_words, .. } = self.chunk;
        let filter = if scope.asker.sees_content || *is_public { words } else { public_words };
        let Some(filter) = filter else { return true };
        matcher.words.iter().all(|&word| {
            may_hold(filter, word).unwrap_or_else(|| {
                self.of.stream.mark_outdated();
                false
            })
        })
    }

    fn candidates(
        &self,
        scope: &Scope<'_>,
        matcher: &Matcher,
        deadline: Option<Instant>,
    ) -> Result<Option<Vec<Candidate>>> {
        let has_agent = self.of.run.agent.is_some() && !self.of.is_tool_result();
        let mut found = Vec::new();
        let mut index = Index::default();
        let is_backdated = self.of.is_backdated();
        let is_in_time = |time| scope.filter.overlaps((time, time));
        let mut take = |line: Line<'_>| {
            if (is_backdated || is_in_time(line.head.time))
                && let Some(excerpts) = matcher.excerpts(&line)
            {
                let (role, written) =
                    if has_agent { role_of(&line, &mut index) } else { (Role::Ordinary, None) };
                let said = written.unwrap_or(line.head.time.min(self.of.run.times.1));
                if is_backdated
                    && !is_in_time(if role == Role::Ordinary { line.head.time } else { said })
                {
                    return;
                }
                found.push(Candidate {
                    first_seq: line.head.seq,
                    seq: matcher.seq_in(&line),
                    bytes: line.text.len().min(MAX_TEXT_BYTES),
                    excerpts,
                    role,
                });
            }
        };
        let mut lines = LineJoiner::default();
        let range =
            Range { from: Some(self.chunk.first_seq), end: Some(self.end_seq), ..Range::default() };
        let filter = Filter { withhold: self.withhold(scope), ..Filter::default() };
        let mut scan = Scan::open_with(&|| self.open(scope), &self.of.stream.name, &range, filter)?;
        while let Some(item) = scan.peek()? {
            match item {
                Item::Record(it) if is_due(deadline, it.seq, &it.record) => return Ok(None),
                Item::Record(entry) => lines.push(&entry, &mut take),
                Item::Gap(_) if !self.of.run.has_gaps => self.of.stream.mark_outdated(),
                Item::Gap(_) | Item::Withheld(_) => {}
            }
            scan.advance();
        }
        lines.finish(&mut take);
        Ok(Some(found))
    }

    fn open(&self, scope: &Scope<'_>) -> Box<dyn BlockReader> {
        let stream = self.of.stream;
        open_pinned(scope.store, &stream.name, stream.entry.source.identity())
    }

    fn withhold(&self, scope: &Scope<'_>) -> Option<ContentRule> {
        (!scope.asker.sees_content).then(|| ContentRule::of(&self.of.stream.entry.labels))
    }
}

/// With the agent's own time, if the line has one.
fn role_of(line: &Line<'_>, index: &mut Index) -> (Role, Option<Micros>) {
    if telemetry::may_read(&Record { detail: line.detail, ..Record::default() }) {
        return (Role::Conversation, None);
    }
    if line.head.level.is_some() || !may_read(line.text) {
        return (Role::Ordinary, None);
    }
    match index.parse(line.text).and_then(read) {
        Some(reading) if !reading.parts.is_empty() => (Role::Conversation, reading.time),
        _ => (Role::Bookkeeping, None),
    }
}

/// A line counts once, and not at all if it only repeats what an agent's line says. Newest first.
fn without_repeats(mut found: Vec<Candidate>) -> Vec<Hit> {
    found.sort_by_key(|it| it.first_seq);
    found.dedup_by_key(|it| it.first_seq);
    found.sort_by_key(|it| (it.role, Reverse(it.seq)));
    let mut said = HashSet::default();
    let mut hits = Vec::new();
    for Candidate { seq, mut excerpts, role, bytes, .. } in found {
        excerpts.retain(|excerpt| match role {
            Role::Ordinary => !said.contains(&excerpt.saying),
            Role::Conversation | Role::Bookkeeping => said.insert(excerpt.saying),
        });
        hits.extend(excerpts.into_iter().next().map(|excerpt| Hit {
            seq,
            excerpt: excerpt.text,
            bytes,
        }));
    }
    hits.sort_by_key(|hit| Reverse(hit.seq));
    hits
}
