//! Searches one chunk, as the asker may see it.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use tailspool_journal::{Record, open_pinned};
use tailspool_parse::agents::{may_read, read, telemetry};
use tailspool_parse::content::ContentRule;
use tailspool_parse::json::Json;
use tailspool_query::{Filter, Item, JsonRecord, Range, Reader, Result, Scan, is_due};

use super::matcher::{Excerpt, Matcher};
use crate::entry::Chunk;
use crate::index::bloom::may_hold;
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
}

struct Candidate {
    first_seq: u64,
    seq: u64,
    excerpts: Vec<Excerpt>,
    role: Role,
}

/// An agent stores one saying several times: as it prints it, in its session, and in its bookkeeping.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Ordinary,
    Conversation,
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

    /// None if it has gone since it was found.
    pub fn record(&self, scope: &Scope<'_>, seq: u64) -> Option<JsonRecord<'static>> {
        let record = self.scan(scope, seq, seq + 1).ok().and_then(|mut scan| match scan.peek() {
            Ok(Some(item @ Item::Record(_))) => Some(JsonRecord::from(item).into_owned()),
            _ => None,
        });
        if record.is_none() {
            self.of.stream.mark_outdated();
        }
        record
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
        let mut take = |line: Line<'_>| {
            if scope.filter.overlaps((line.head.time, line.head.time))
                && let Some(excerpts) = matcher.excerpts(&line)
            {
                let role = if has_agent { role_of(&line) } else { Role::Ordinary };
                found.push(Candidate {
                    first_seq: line.head.seq,
                    seq: matcher.seq_in(&line),
                    excerpts,
                    role,
                });
            }
        };
        let mut lines = LineJoiner::default();
        let mut scan = self.scan(scope, self.chunk.first_seq, self.end_seq)?;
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

    fn scan(&self, scope: &Scope<'_>, from: u64, end: u64) -> Result<Scan> {
        let stream = self.of.stream;
        let withhold = (!scope.asker.sees_content).then(|| ContentRule::of(&stream.entry.labels));
        let open = &|| open_pinned(scope.store, &stream.name, stream.entry.source.identity());
        let range = Range { from: Some(from), end: Some(end), ..Range::default() };
        Scan::open_with(open, &stream.name, &range, Filter { withhold, ..Filter::default() })
    }
}

fn role_of(line: &Line<'_>) -> Role {
    if telemetry::may_read(&Record { detail: line.detail, ..Record::default() }) {
        return Role::Conversation;
    }
    if line.head.level.is_some() || !may_read(line.text) {
        return Role::Ordinary;
    }
    let has_parts =
        read(Json::unchecked(line.text)).is_some_and(|reading| !reading.parts.is_empty());
    if has_parts { Role::Conversation } else { Role::Bookkeeping }
}

/// A line counts once, and an agent's only if it says something new. Newest first.
fn without_repeats(mut found: Vec<Candidate>) -> Vec<Hit> {
    found.sort_by_key(|it| it.first_seq);
    found.dedup_by_key(|it| it.first_seq);
    found.sort_by_key(|it| (it.role, Reverse(it.seq)));
    let mut said = HashSet::default();
    let mut hits = Vec::new();
    for Candidate { seq, mut excerpts, role, .. } in found {
        if role != Role::Ordinary {
            excerpts.retain(|excerpt| said.insert(excerpt.saying));
        }
        hits.extend(excerpts.into_iter().next().map(|excerpt| Hit { seq, excerpt: excerpt.text }));
    }
    hits.sort_by_key(|hit| Reverse(hit.seq));
    hits
}
