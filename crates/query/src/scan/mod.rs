//! The one loop that reads a stream from a store.
//!
//! It passes every sequence number exactly once, as a record or inside a gap. It holds a few blocks,
//! takes no lock and tells the writers nothing, so a slow reader costs them nothing.

mod start;

use std::sync::Arc;
use std::time::Instant;

use memchr::memmem::Finder;
use tailspool_journal::{
    BlockReader, Detail, GapReason, Header, Kind, Level, Loss, Micros, Position, Seek, Snapshot,
    Store, StreamName, StreamState, Summary,
};

use crate::agent_levels::{Admission, AgentLevels};
use crate::blocks::Blocks;
use crate::context::{ContextStep, MatchContext};
use crate::range::{Gate, is_due};
use crate::read_ahead::{Chores, ReadAhead};
use crate::removal::Unread;
use crate::reopen::Reopener;
use crate::search::{Search, Verdict};
use crate::withhold::without_arguments;
use crate::{
    Bookmark, Carried, Error, Filter, Item, Pattern, Preview, Range, Reader, Result,
    SequencedRecord, resume,
};

/// Makes the readers of one stream. A search needs two.
pub type OpenReader<'a> = &'a dyn Fn() -> Box<dyn BlockReader>;

/// A place in the stream that the snapshot describes.
#[derive(Clone, Copy)]
struct ScanPosition {
    seq: u64,
    gaps_told: u16,
    offset: u32,
}

impl ScanPosition {
    fn at(seq: u64) -> Self {
        Self { seq, gaps_told: 0, offset: 0 }
    }
}

#[derive(Clone, Copy)]
enum Next {
    Record { detached: bool, agent_level: Option<Level> },
    Gap { loss: Loss, then: ScanPosition },
}

pub struct Scan {
    blocks: Blocks,
    ahead: Option<ReadAhead>,
    reopener: Option<Reopener>,
    stream: Snapshot,
    filter: Filter,
    search: Option<Search>,
    levels: Option<Box<AgentLevels>>,
    context: MatchContext,
    gate: Gate,
    /// Where the range ends for good.
    range_end: Option<u64>,
    stop_at: Option<Micros>,
    /// The last look found no stream.
    deleted: bool,
    /// Where the stream ended at the caller's last refresh, so that a reader of a flood finishes.
    end: u64,
    /// It had a writer then. A later look may find none, and more records than `end` allows.
    live: bool,
    position: ScanPosition,
    /// A position that the stream no longer has. It stays the cursor until its gap is delivered.
    broken: Option<Position>,
    next: Option<Next>,
    deadline: Option<Instant>,
    paused: bool,
    /// Where it was opened.
    first: u64,
    /// The deadline came before the start of a tail was found, this many lines further back.
    lines_back: u32,
    /// The context's state before the record that is next.
    context_before: u32,
    /// Content that has been passed and not yet told of: where it starts, and how many records.
    withheld: Option<(ScanPosition, u64)>,
    /// Stands for the next record's own.
    shown_detail: Option<Detail>,
}

impl Scan {
    pub fn open(
        store: &dyn Store,
        name: &StreamName,
        range: &Range,
        filter: Filter,
    ) -> Result<Self> {
        Self::open_with(&|| store.open_reader(name), name, range, filter)
    }

    pub fn open_with(
        open: OpenReader<'_>,
        name: &StreamName,
        range: &Range,
        filter: Filter,
    ) -> Result<Self> {
        let mut blocks = Blocks::new(open());
        let (stream, deleted) = match blocks.reader.snapshot().map_err(Error::from) {
            Err(error) if error.is_not_found() => {
                (remains_to_tell_of(&mut *blocks.reader, range).ok_or(error)?, true)
            }
            stream => (stream?, false),
        };
        let mut scan = Self {
            blocks,
            ahead: None,
            reopener: None,
            search: Search::of(&filter, open),
            levels: AgentLevels::of(&filter, open),
            context: MatchContext::new(filter.context),
            filter,
            gate: Gate::default(),
            range_end: range.end,
            stop_at: range.stop_at,
            deleted,
            end: stream.next_seq,
            live: stream.state == StreamState::Running,
            stream,
            position: ScanPosition::at(1),
            broken: None,
            next: None,
            deadline: None,
            paused: false,
            first: 0,
            lines_back: 0,
            context_before: 0,
            withheld: None,
            shown_detail: None,
        };
        scan.set_deadline(range.deadline);
        if let Some(cursor) = scan.place(name, range)? {
            let is_replaced = deleted || cursor.identity != scan.stream.identity;
            let cursor = if is_replaced { rewound(cursor, range) } else { cursor };
            scan.resume(cursor)?;
            match (range.rewind, &mut scan.next) {
                _ if is_replaced => {}
                (None, _) => scan.context.restore(range.carried.context),
                (Some((seq, offset)), None) if (seq, offset) < (cursor.seq, cursor.offset) => {
                    scan.position = ScanPosition { offset, ..ScanPosition::at(seq.max(1)) };
                }
                (Some((seq, _)), Some(Next::Gap { then, .. })) => {
                    then.seq = then.seq.min(seq.max(1))
                }
                _ => {}
            }
        }
        scan.first = scan.position.seq;
        Ok(scan)
    }

    /// Lets it decode and search a long range on two more threads.
    #[must_use]
    pub fn reading_ahead(mut self) -> Self {
        let Filter { pattern, context, withhold, .. } = &self.filter;
        // Each of these needs a look at records that do not match.
        let may_skip = *context == 0 && withhold.is_none() && self.stop_at.is_none();
        let sieve = pattern.as_ref().filter(|_| may_skip).and_then(Pattern::sieve);
        self.ahead = Some(ReadAhead::new(Chores { sieve, ..Chores::default() }));
        self
    }

    /// Lets it decode a long range on two more threads, which also index its JSON and count a word.
    #[must_use]
    pub fn previewing(mut self, counted: &'static Finder<'static>) -> Self {
        // Only `take_loaded` gives previews, and it gives nothing under a deadline or a filter.
        let counted = (self.deadline.is_none() && self.filter.passes_all()).then_some(counted);
        self.ahead = Some(ReadAhead::new(Chores { counted, ..Chores::default() }));
        self
    }

    /// Lets it be [suspended](Reader::suspend). The store and the name are those that it was opened
    /// with.
    #[must_use]
    pub fn suspendable(mut self, store: Arc<dyn Store>, name: &StreamName) -> Self {
        self.reopener = Some(Reopener::new(store, name.clone()));
        self
    }

    /// Past `deadline`, a peek that has found nothing [pauses](Reader::is_paused).
    /// It has moved the cursor on by then, so even a deadline in the past makes progress.
    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.deadline = deadline;
        if deadline.is_some() {
            self.hurry();
        }
    }

    /// No one line holds its search for long, as with a deadline.
    pub(crate) fn hurry(&mut self) {
        self.search.iter_mut().for_each(|search| search.is_hurried = true);
    }

    /// Passes the rest of the block that is being read, if no record of it needs a closer look. That is
    /// quicker than a peek at each, and gives the previews that [`Self::previewing`] has asked for.
    pub fn take_loaded(
        &mut self,
    ) -> impl Iterator<Item = (SequencedRecord<'_>, Option<Preview<'_>>)> {
        let seqs = self.unfiltered();
        if !seqs.is_empty() {
            self.position = ScanPosition::at(seqs.end);
        }
        self.blocks.previewed(seqs)
    }

    pub fn position(&self) -> Position {
        let ScanPosition { seq, gaps_told, offset } =
            self.withheld.map_or(self.position, |(start, _)| start);
        // The epoch of the last record seen: a later one may not be on disk yet.
        let epoch = self.stream.epochs.at(seq - u64::from(offset == 0));
        let identity = self.stream.identity;
        self.broken.unwrap_or(Position { identity, epoch, seq, gaps_told, offset })
    }

    pub fn bookmark(&self) -> Bookmark {
        let mut position = self.position();
        // Lines that a later match would show are read again, unless that undoes all progress.
        if let (None, None, Some(seq)) = (self.next, self.withheld, self.context.earliest_wanted())
            && (seq > self.first || !self.paused)
        {
            position = Position::at(&self.stream, seq);
        }
        let is_gated = self.lines_back > 0 || self.gate.seq > position.seq;
        let carried = Carried {
            end: self.range_end,
            from: if is_gated { self.gate.seq } else { 0 },
            since: self.gate.time,
            lines_back: self.lines_back,
            context: match self.next {
                Some(Next::Record { .. }) => self.context_before,
                _ => self.context.state(),
            },
        };
        Bookmark { position, carried }
    }

    /// Whether its position is where the next item is, and not one that is gone or yet to be found.
    pub fn is_placed(&self) -> bool {
        self.broken.is_none() && self.lines_back == 0
    }

    /// Whether a look after a miss has found records that only a refresh would let it read.
    pub fn has_grown(&self) -> bool {
        self.end < self.range_end.unwrap_or(self.stream.next_seq).min(self.stream.next_seq)
    }

    /// As of the last look.
    pub fn stream(&self) -> &Snapshot {
        &self.stream
    }

    /// The sequence numbers that are left to pass.
    pub fn remaining(&self) -> std::ops::Range<u64> {
        self.position.seq.max(self.stream.first_seq)..self.range_end.unwrap_or(self.end)
    }

    fn resume(&mut self, position: Position) -> Result<()> {
        // Until it has been checked.
        self.broken = Some(position);
        if self.deleted || position.identity != self.stream.identity {
            self.resume_after_removal(position);
            return Ok(());
        }
        match resume::reconcile(&position, &self.stream, &mut *self.blocks.reader)? {
            None => {
                let Position { seq, gaps_told, offset, .. } = position;
                self.position = ScanPosition { seq, gaps_told, offset };
                self.broken = None;
            }
            Some((reason, seq)) => {
                let loss = Loss { reason, lost: None };
                self.next = Some(Next::Gap { loss, then: ScanPosition::at(seq) });
            }
        }
        Ok(())
    }

    /// For a position in a stream that is gone.
    fn resume_after_removal(&mut self, position: Position) {
        let current = (!self.deleted).then_some(self.stream.identity);
        let unread = Unread::after(&position, self.blocks.reader.removals(), current);
        let (loss, then) = match current {
            Some(_) => (unread.gap_before_successor(), ScanPosition::at(1)),
            None => (unread.gap_at_the_end(), ScanPosition::at(self.stream.next_seq)),
        };
        self.gate = Gate::default();
        self.next = loss.map(|loss| Next::Gap { loss, then });
        if loss.is_none() {
            self.position = then;
            self.broken = None;
        }
    }

    fn look_again(&mut self) -> Result<()> {
        let position = self.position();
        let stream = self.blocks.reader.snapshot().map_err(Error::from);
        self.deleted = stream.as_ref().is_err_and(Error::is_not_found);
        let stream = stream?;
        let history_changed = stream.identity != self.stream.identity
            || stream.epochs != self.stream.epochs
            || stream.next_seq < self.stream.next_seq;
        self.stream = stream;
        if self.withheld.take().is_some() {
            self.next = None;
        }
        self.search.iter_mut().for_each(|search| search.lines.refreshed(history_changed));
        self.levels.iter_mut().for_each(|levels| levels.lines.refreshed(history_changed));
        // A gap is worked out again, from what is true now.
        if history_changed || matches!(self.next, Some(Next::Gap { .. })) {
            self.next = None;
        }
        if history_changed {
            self.blocks.forget();
            self.ahead.iter_mut().for_each(ReadAhead::forget);
            self.end = self.stream.next_seq;
        }
        self.resume(position)
    }

    fn find_next(&mut self) -> Result<Option<Next>> {
        let (start, mut misses) = (self.position.seq, 0);
        self.paused = self.lines_back > 0;
        while self.next.is_none() && !self.paused {
            let ScanPosition { seq, gaps_told, .. } = self.position;
            let end = self.range_end.map_or(self.end, |end| end.min(self.end));
            if self.deleted && (seq >= end || !self.blocks.seqs().contains(&seq)) {
                return Ok(self.deletion_gap(end));
            }
            if seq >= end {
                let at_the_very_end = seq == self.stream.next_seq && self.range_end.is_none();
                let loss =
                    self.stream.unstored.get(usize::from(gaps_told)).filter(|_| at_the_very_end);
                let told = gaps_told.checked_add(1);
                let then = told.map(|gaps_told| ScanPosition { gaps_told, ..self.position });
                return Ok(loss.zip(then).map(|(&loss, then)| Next::Gap { loss, then }));
            }

            if let Some(record) = self.blocks.get(seq) {
                if self.stop_at.is_some_and(|stop| record.time >= stop) {
                    return Ok(None);
                }
                if seq > start && is_due(self.deadline, seq, &record) {
                    self.paused = true;
                    return Ok(None);
                }
                self.context_before = self.context.state();
                if matches!(record.kind(), Kind::Gap { .. }) {
                    if let Some(gaps_told) = gaps_told.checked_sub(1) {
                        self.position = ScanPosition { gaps_told, ..ScanPosition::at(seq + 1) };
                        continue;
                    }
                    if self.gate.passes(seq, record.time) {
                        self.context.reset();
                        return Ok(Some(Next::Record { detached: false, agent_level: None }));
                    }
                } else if !self.gate.passes(seq, record.time) {
                    // The range has not begun.
                } else if self.filter.withholds(&record) {
                    self.withheld.get_or_insert((self.position, 0)).1 += 1;
                    self.context.reset();
                } else {
                    let levels = self.levels.as_deref_mut();
                    let admission =
                        AgentLevels::admit(levels, &self.filter, (seq, &record), &self.stream)?;
                    let agent_level = match admission {
                        Admission::Passes(level) => level,
                        Admission::Undecided => return Ok(None),
                        Admission::Hidden => {
                            self.position = ScanPosition::at(seq + 1);
                            continue;
                        }
                    };
                    let Some(search) = &mut self.search else {
                        return Ok(Some(Next::Record { detached: false, agent_level }));
                    };
                    let matched = match search.judge(seq, &record, &self.stream)? {
                        Verdict::Undecided => return Ok(None),
                        // A record that was begun is finished, even if it was only context.
                        verdict => verdict == Verdict::Match || self.position.offset > 0,
                    };
                    match self.context.step(seq, &record, matched, self.stream.first_seq) {
                        ContextStep::Show { detached } => {
                            return Ok(Some(Next::Record { detached, agent_level }));
                        }
                        ContextStep::Back(start) => {
                            self.position = ScanPosition::at(start);
                            continue;
                        }
                        ContextStep::Skip => {}
                    }
                }
                self.position = ScanPosition::at(seq + 1);
                continue;
            }

            if seq < self.stream.first_seq {
                return Ok(Some(self.gap(GapReason::Retention, self.stream.first_seq)));
            }
            if seq > start && self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                self.paused = true;
                return Ok(None);
            }
            if let Some(ahead) = &mut self.ahead
                && let Some((header, mut decoded)) = ahead.take(seq)
            {
                let is_miss = decoded.is_miss;
                self.blocks.swap(seq, &mut decoded.batch, &mut decoded.previews);
                ahead.spare.push(decoded);
                if is_miss {
                    self.pass_block(&header, end);
                }
                self.read_ahead(&header, end)?;
                continue;
            }
            let mut later = self.blocks.reader.block(Seek::From(seq))?;
            let Some(block) = later.take_if(|block| block.header.first_seq <= seq) else {
                if self.withheld.is_some() {
                    return Ok(None);
                }
                // Only a look after the miss can tell damage from retention, and only a second miss
                // can tell it from a file that was being replaced.
                match self.look_again() {
                    Err(_) if self.deleted => continue,
                    looked => looked?,
                }
                misses += 1;
                if misses >= 2 && self.next.is_none() && seq >= self.stream.first_seq {
                    let found = later.map_or(end, |block| block.header.first_seq.min(end));
                    return Ok(Some(self.gap(GapReason::Damaged, found)));
                }
                continue;
            };
            misses = 0;
            let header = block.header;
            if !may_want(&self.filter, self.gate, self.stop_at, header.summary()) {
                self.pass_block(&header, end);
            } else if self.blocks.load(block) {
                self.read_ahead(&header, end)?;
            } else {
                return Ok(Some(self.gap(GapReason::Damaged, header.end_seq().min(end))));
            }
        }
        Ok(self.next)
    }

    /// The loaded records that come next, if each is sure to be shown as it is. Otherwise none.
    fn unfiltered(&self) -> std::ops::Range<u64> {
        let ScanPosition { seq, gaps_told, offset } = self.position;
        let is_between_records =
            self.next.is_none() && self.is_placed() && gaps_told == 0 && offset == 0;
        let is_unbounded = self.gate.time.is_none()
            && self.gate.seq <= seq
            && self.stop_at.is_none()
            && self.deadline.is_none();
        let loaded = self.blocks.seqs();
        if !(is_between_records
            && is_unbounded
            && self.filter.passes_all()
            && loaded.contains(&seq))
        {
            return seq..seq;
        }
        seq..self.range_end.map_or(self.end, |end| end.min(self.end)).min(loaded.end)
    }

    /// Moves past a block that has nothing to show.
    fn pass_block(&mut self, block: &Header, end: u64) {
        self.gate.passes(self.position.seq, block.summary().latest);
        self.position = ScanPosition::at(block.end_seq().min(end));
    }

    fn read_ahead(&mut self, last: &Header, end: u64) -> Result<()> {
        let Self { ahead: Some(ahead), blocks, filter, gate, stop_at, .. } = self else {
            return Ok(());
        };
        let wanted = |block: &Summary| may_want(filter, *gate, *stop_at, block);
        Ok(ahead.fill(&mut *blocks.reader, last, end, wanted)?)
    }

    /// What went unread with a deleted stream. If the store does not remember it and it had a writer,
    /// nobody knows how much that is.
    fn deletion_gap(&mut self, end: u64) -> Option<Next> {
        // What is withheld lies before the gap, and is told first.
        if self.withheld.is_some() {
            return None;
        }
        let position = self.position();
        let unread = Unread::after(&position, self.blocks.reader.removals(), None);
        if self.range_end.is_none()
            && unread.is_counted()
            && let Some(remains) = unread.remains.clone()
        {
            self.live = false;
            let loss = unread.gap_at_the_end()?;
            self.blocks.forget();
            self.broken = Some(position);
            self.end = remains.next_seq;
            self.stream = remains;
            return Some(Next::Gap { loss, then: ScanPosition::at(self.end) });
        }
        let unread = end.saturating_sub(self.position.seq);
        let open_ended = std::mem::take(&mut self.live);
        let loss = Loss { reason: GapReason::Replaced, lost: (!open_ended).then_some(unread) };
        (unread > 0 || open_ended)
            .then_some(Next::Gap { loss, then: ScanPosition::at(self.position.seq + unread) })
    }

    fn gap(&mut self, reason: GapReason, until: u64) -> Next {
        let until = self.range_end.map_or(until, |end| until.min(end));
        self.context.reset();
        let loss = Loss { reason, lost: Some(until - self.position.seq) };
        Next::Gap { loss, then: ScanPosition::at(until) }
    }
}

/// What is left of a removed stream, if the range's cursor is owed a gap.
fn remains_to_tell_of(reader: &mut dyn BlockReader, range: &Range) -> Option<Snapshot> {
    let cursor = range.cursor.filter(|_| !range.previous && range.carried.lines_back == 0)?;
    let unread = Unread::after(&rewound(cursor, range), reader.removals(), None);
    unread.gap_at_the_end().and(unread.remains)
}

/// The first place that the cursor's holder has not taken.
fn rewound(cursor: Position, range: &Range) -> Position {
    Position { seq: range.rewind.map_or(cursor.seq, |(seq, _)| seq.clamp(1, cursor.seq)), ..cursor }
}

/// False only if no record of the block can be shown, or end the range.
fn may_want(filter: &Filter, gate: Gate, stop_at: Option<Micros>, block: &Summary) -> bool {
    stop_at.is_some_and(|stop| block.latest >= stop)
        || gate.time.is_none_or(|since| block.latest >= since) && filter.may_want(block)
}

impl Reader for Scan {
    #[inline]
    fn peek(&mut self) -> Result<Option<Item<'_>>> {
        if self.next.is_none() && self.withheld.is_none() {
            self.next = self.find_next()?;
        }
        if let Some((_, count)) = self.withheld {
            return Ok(Some(Item::Withheld(count)));
        }
        Ok(match self.next {
            None => None,
            Some(Next::Gap { loss, .. }) => Some(Item::Gap(loss)),
            Some(Next::Record { detached, agent_level }) => {
                let ScanPosition { seq, offset, .. } = self.position;
                self.blocks.get(seq).map(|mut record| {
                    record.text = record.text.get(offset as usize..).unwrap_or_default();
                    record.level = agent_level.or(record.level);
                    if self.filter.withhold.is_some()
                        && let Some(detail) = without_arguments(&record)
                    {
                        record.detail = Some(self.shown_detail.insert(detail));
                    }
                    let offset = (offset > 0).then_some(offset);
                    Item::Record(SequencedRecord { seq, record, offset, detached })
                })
            }
        })
    }

    #[inline]
    fn advance(&mut self) {
        if self.withheld.take().is_some() {
            return;
        }
        match self.next.take() {
            Some(Next::Record { .. }) => self.position = ScanPosition::at(self.position.seq + 1),
            Some(Next::Gap { then, .. }) => {
                self.position = then;
                self.broken = None;
            }
            None => {}
        }
    }

    fn advance_within(&mut self, len: usize) {
        if let Some(Next::Record { detached, .. }) = &mut self.next {
            *detached = false;
            let offset = self.position.offset.saturating_add(len as u32);
            self.position = ScanPosition { offset, ..ScanPosition::at(self.position.seq) };
        }
    }

    fn take_plain_lines(&mut self) -> &[u8] {
        let (count, text) = self.blocks.plain_lines(self.unfiltered());
        if count > 0 {
            self.position = ScanPosition::at(self.position.seq + count as u64);
        }
        text
    }

    fn refresh(&mut self) -> Result<()> {
        self.look_again()?;
        self.end = self.stream.next_seq;
        self.live = self.stream.state == StreamState::Running;
        Ok(())
    }

    fn suspend(&mut self, keep_bytes: usize) {
        let Some(reopener) = self.reopener.as_ref().filter(|it| it.is_open()) else { return };
        let mut left = self.remaining();
        // A record that has been peeked is delivered, even if retention has taken it since.
        if matches!(self.next, Some(Next::Record { .. })) {
            left = self.position.seq..left.end.max(self.position.seq + 1);
        }
        self.blocks.shrink(left, keep_bytes);
        let open = &|| reopener.closed_reader(&self.stream);
        self.blocks.reader = open();
        self.search = Search::of(&self.filter, open);
        self.levels = AgentLevels::of(&self.filter, open);
        self.set_deadline(self.deadline);
    }

    fn is_paused(&self) -> bool {
        self.paused
    }

    fn is_live(&self) -> bool {
        self.live
    }

    fn cursor(&self) -> String {
        self.position().to_string()
    }
}
