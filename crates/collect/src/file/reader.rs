//! Moves a log's lines from its files to its importer.
//!
//! Each read takes in the bytes before the cursor too and checks them against the mark, so a file
//! that was truncated is never read on, however far it has grown again.

use std::sync::Arc;

use tailspool_intake::{Imported, Importer};
use tailspool_journal::{CheckpointKey, GapReason, Kind, Store, now};

use super::candidates::packed_size;
use super::format::{Format, Shape, hole_len};
use super::lookback::Lookback;
use super::mark::{self, Bookmark, Cursor, Open, PRINT_LEN, print};
use super::member::{Loss, Member, checkpoint, is_abandoned};
use super::split::{FileLine, Lines, Splitter, TEXT_LANE, Tail};
use crate::{Result, Stream};

const CHUNK_LEN: usize = 256 * 1024;

#[derive(Default)]
pub(super) struct Buffers {
    bytes: Vec<u8>,
    lines: Lines,
    /// About how many more bytes are to pass through them in this turn.
    pub budget: usize,
}

pub(super) struct Reader {
    importer: Importer,
    /// Tells what a source was in the middle of, where its files no longer do.
    store: Arc<dyn Store>,
    /// By lane: the importer has seen nothing of it.
    is_unseen: [bool; 3],
    key: CheckpointKey,
    horizon: u32,
    format: Format,
    /// By lane.
    sources: [String; 3],
    splitter: Splitter,
    /// The member whose last lines the splitter and the masker have seen, and how it is read.
    at: Option<(usize, Shape)>,
}

/// What to do at a file's end.
#[derive(Clone, Copy)]
pub(super) struct EofPolicy {
    /// It has been unchanged for long enough to take its last line as it is.
    pub is_quiet: bool,
    /// Its log goes on elsewhere, or not at all.
    pub ends: bool,
    /// Nobody will read on for now, so nothing may wait.
    pub pauses: bool,
}

#[derive(PartialEq, Eq)]
pub(super) enum Outcome {
    Finished,
    /// The rest of its last line may yet come.
    Unfinished,
    OutOfTurn,
    /// It is not the file that its mark describes.
    Changed,
}

impl Reader {
    pub fn new(
        stream: &Stream,
        store: Arc<dyn Store>,
        key: &CheckpointKey,
        horizon: u32,
        format: Format,
        sources: [String; 3],
    ) -> Result<Self> {
        let importer = Importer::new(stream.destination(), Some(key.clone()))?;
        let (key, splitter) = (key.clone(), Splitter::default());
        let is_unseen = [false; 3];
        Ok(Self { importer, store, is_unseen, key, horizon, format, sources, splitter, at: None })
    }

    pub fn position(&self) -> &[u8] {
        self.importer.position().unwrap_or_default()
    }

    pub fn commit(&mut self, members: &[Member]) -> Result<()> {
        Ok(self.importer.commit(checkpoint(self.horizon, members))?)
    }

    /// Reads `members[index]` on, within the buffers' budget.
    pub fn read(
        &mut self,
        members: &mut [Member],
        index: usize,
        eof_policy: EofPolicy,
        buffers: &mut Buffers,
    ) -> Result<Outcome> {
        let Some(shape) = self.enter(members, index)? else { return Ok(Outcome::Changed) };
        buffers.bytes.resize(PRINT_LEN + CHUNK_LEN, 0);
        let is_last = index + 1 == members.len();
        loop {
            let Member { mark, content: Some(content), signature, goal, .. } = &mut members[index]
            else {
                return Ok(Outcome::Changed);
            };
            let back = mark.cursor.offset.min(PRINT_LEN as u64) as usize;
            let start = mark.cursor.offset - back as u64;
            let len = content.read_at(start, &mut buffers.bytes)?;
            let Buffers { bytes, lines, budget } = &mut *buffers;
            let (is_at_end, bytes, end) = (len < bytes.len(), &bytes[..len], start + len as u64);
            if bytes.get(..back).is_none_or(|tail| print(tail) != mark.tail) {
                return Ok(Outcome::Changed);
            }
            // What is known of its quiet is older than these bytes.
            let is_as_seen = content.is_packed || end == signature.size;
            let is_cut_short = is_at_end && content.is_broken();
            let is_final = is_at_end && is_as_seen && (eof_policy.is_quiet || eof_policy.pauses);
            let hole = hole_len(bytes).saturating_sub(back);
            let fresh = &bytes[back + hole..];
            let tail = match (is_final, eof_policy.ends && !is_cut_short) {
                (true, true) => Tail::End,
                (true, false) if is_abandoned(&content.metadata()?) => Tail::Cut,
                (true, false) => Tail::Show,
                _ if !is_at_end && shape.encoding.find_newline(fresh).is_none() => Tail::Cut,
                _ => Tail::Keep,
            };
            lines.restart(mark.cursor);
            lines.at.advance(hole);
            self.splitter.split(fresh, shape, tail, lines);
            let is_whole = lines.at.offset == end && lines.at.open == Open::Nothing;
            let is_over =
                is_final || is_at_end && is_as_seen && is_whole && eof_policy.ends && !is_cut_short;
            let goal = goal.filter(|_| !content.is_packed);
            let is_enough = goal.is_some_and(|goal| is_at_end || lines.at.offset >= goal);
            if is_over {
                self.splitter.release(lines);
            }
            if is_over && eof_policy.pauses && is_last {
                lines.settle_last();
            }
            let is_done = is_over
                || is_at_end && is_as_seen && is_whole && lines.at.held == [0, 0] && !is_cut_short;
            self.store(members, index, lines, (start, bytes))?;
            if is_done {
                self.finish(members, index, eof_policy)?;
                return Ok(Outcome::Finished);
            }
            if is_enough && (!is_at_end || !is_as_seen) {
                return Ok(Outcome::Finished);
            }
            if is_at_end {
                members[index].content.iter_mut().for_each(|content| content.rest());
                return Ok(Outcome::Unfinished);
            }
            *budget = budget.saturating_sub(len);
            if *budget == 0 {
                return Ok(Outcome::OutOfTurn);
            }
        }
    }

    /// Stores the gap that follows a member.
    pub fn store_loss(&mut self, members: &mut [Member], index: usize, log: &str) -> Result<()> {
        let text = match members[index].loss {
            Loss::Truncated => {
                format!("{log} was truncated; lines written just before may be lost")
            }
            Loss::Vanished => format!("a file of {log} was removed, and may have had unread lines"),
            Loss::Damaged => format!("a gzipped file of {log} is damaged; the rest of it is lost"),
        };
        let (time, source) = (self.splitter.time.unwrap_or_else(now), &self.sources[2]);
        let kind = &Kind::Gap { reason: GapReason::SourceLost, lost: None };
        let source = source.split('\0').next().unwrap_or_default();
        let gap = Imported { kind, ..Imported::line(time, source, text.as_bytes()) };
        self.importer.push(&[gap], |_| checkpoint(self.horizon, members))?;
        let mark = &mut members[index].mark;
        self.break_off(&mut mark.cursor);
        (mark.loss_follows, mark.settled, mark.cursor.held) = (false, true, [0, 0]);
        Ok(())
    }

    /// Makes ready to read a member. None if its start has changed.
    fn enter(&mut self, members: &mut [Member], index: usize) -> Result<Option<Shape>> {
        // Another file's line must not go on in this one.
        for other in (0..members.len()).filter(|&other| other != index) {
            if members[other].mark.cursor.unended != 0 {
                self.turn_to(members, other)?;
                self.settle(members, other)?;
                self.break_off(&mut members[other].mark.cursor);
                self.at = None;
            }
        }
        self.turn_to(members, index)
    }

    fn turn_to(&mut self, members: &mut [Member], index: usize) -> Result<Option<Shape>> {
        members[index].open()?;
        let Member { mark, content: Some(content), .. } = &mut members[index] else {
            return Ok(None);
        };
        if let Some((_, shape)) = self.at.filter(|(at, _)| *at == index && content.is_packed) {
            return Ok(Some(shape));
        }
        let head = content.bytes(0, PRINT_LEN)?;
        if !mark.starts(&head) {
            return Ok(None);
        }
        mark.set_head(&head);
        let (shape, is_unread) = (Shape::of(&head, self.format), mark.cursor.offset == 0);
        let goes_on = self.at.is_some_and(|(at, _)| {
            at == index || at + 1 == index && is_unread && members[at].is_complete()
        });
        if !goes_on {
            // Only a new importer can be reminded.
            self.commit(members)?;
            let destination = self.importer.destination().clone();
            self.importer = Importer::new(destination, Some(self.key.clone()))?;
            let Lookback { splitter, said, .. } =
                Lookback::of(&mut members[..=index], self.format)?;
            let waiting = members[index].mark.cursor.waiting;
            for (lane, (source, said)) in self.sources.iter().zip(said).enumerate() {
                self.is_unseen[lane] = said.is_empty();
                self.importer.recall_before_reminder(&*self.store, source, &said);
                match waiting >> lane & 1 {
                    _ if said.is_empty() => {}
                    0 => self.importer.remind_settled(source, &said),
                    _ => self.importer.remind(source, &said),
                }
            }
            self.splitter = splitter;
        }
        self.at = Some((index, shape));
        Ok(Some(shape))
    }

    fn finish(
        &mut self,
        members: &mut [Member],
        index: usize,
        eof_policy: EofPolicy,
    ) -> Result<()> {
        let member = &mut members[index];
        if let Some(content) = member.content.as_mut().filter(|content| content.is_packed) {
            if content.is_broken() {
                (member.mark.loss_follows, member.loss) = (true, Loss::Damaged);
            }
            member.mark.packed_size = packed_size(&member.signature);
            content.rest();
        }
        (member.finished, member.holding_up) = (Some(member.signature), None);
        let is_unread = |next: &Member| next.mark.cursor == Cursor::default() && !next.is_gone();
        match &mut members[index..] {
            [member, next, ..]
                if eof_policy.ends && !member.mark.loss_follows && is_unread(next) =>
            {
                // A container's line can go on in the next file.
                let (from, to) = (&mut member.mark.cursor, &mut next.mark.cursor);
                (to.unended, to.waiting) = (from.unended, from.waiting);
                to.open = if matches!(from.open, Open::Cri { .. }) { from.open } else { to.open };
                (from.unended, from.waiting, from.open) = (0, 0, Open::Nothing);
            }
            _ if eof_policy.ends => {
                self.settle(members, index)?;
                self.break_off(&mut members[index].mark.cursor);
                members[index].mark.cursor.open = Open::Nothing;
            }
            _ if eof_policy.pauses => self.settle(members, index)?,
            _ => {}
        }
        Ok(())
    }

    fn settle(&mut self, members: &mut [Member], index: usize) -> Result<()> {
        let mut lines = Lines::starting(members[index].mark.cursor);
        lines.settle(self.splitter.time);
        self.store(members, index, &lines, (0, &[]))
    }

    fn break_off(&mut self, cursor: &mut Cursor) {
        for lane in (0..=TEXT_LANE).filter(|lane| cursor.unended >> lane & 1 != 0) {
            self.importer.break_off(&self.sources[usize::from(lane)]);
        }
        (cursor.unended, cursor.waiting) = (0, 0);
    }

    /// Hands the lines on and moves the mark past them. `bytes` are the file's from `start` on.
    fn store(
        &mut self,
        members: &mut [Member],
        index: usize,
        Lines { text, lines, at }: &Lines,
        (start, bytes): (u64, &[u8]),
    ) -> Result<()> {
        let (old, time) = (members[index].mark, now());
        let mark_at = |cursor: Cursor| {
            if cursor.offset == old.cursor.offset {
                return Bookmark { cursor, ..old };
            }
            let end = (cursor.offset - start) as usize;
            let tail = print(&bytes[end.saturating_sub(PRINT_LEN)..end]);
            Bookmark { cursor, tail, read_at: time, settled: false, skipped: false, ..old }
        };
        let record = |line: &FileLine| {
            let (source, text) = (&self.sources[usize::from(line.lane)], &text[line.text.clone()]);
            let imported = Imported::line(line.time.unwrap_or(time), source, text);
            Imported { partial: line.partial, settle: line.settle, ..imported }
        };
        let records: Vec<_> = lines.iter().map(record).collect();
        for (lane, is_unseen) in (0..).zip(&mut self.is_unseen).filter(|(_, is_unseen)| **is_unseen)
        {
            if let Some(first) = lines.iter().position(|line| line.lane == lane) {
                self.importer.recall_for(&*self.store, &records[first]);
                *is_unseen = false;
            }
        }
        self.importer.push(&records, |line| {
            let marks = members.iter().map(|member| member.mark).enumerate();
            let own = mark_at(lines[line].before);
            mark::encode(self.horizon, marks.map(|(at, mark)| if at == index { own } else { mark }))
        })?;
        members[index].mark = mark_at(*at);
        Ok(())
    }
}
