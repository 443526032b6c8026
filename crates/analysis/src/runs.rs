//! Where runs begin and end in a stream that holds several.
//!
//! A run begins with the first start of a command or a container, or with a pod's creation, and ends
//! where the next begins. Whatever stands before the first is that run's. Only events tell, so only
//! the blocks that have some are decoded.

use std::time::Instant;

use tailspool_journal::{Record, Seek, Summary};
use tailspool_parse::events::{Event, GIT, SUPERVISOR, Subject, starts_again};
use tailspool_query::{Blocks, Error, OpenReader, Result, find_back, is_due};

/// As a range's `from` and `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunBounds {
    /// None for the stream's first run.
    pub start: Option<u64>,
    /// None for its last.
    pub end: Option<u64>,
}

/// Finds the beginnings in records that are read in order.
#[derive(Clone, Default)]
pub struct RunSplitter {
    has_run: bool,
    /// A beginning may show only with a record that is not there yet. Whoever reads on must start over.
    pub is_unsure: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    Opens,
    /// `run --git` reads the repository just before it starts the command.
    MayPrecede,
    OfRun,
}

#[inline]
fn sign(record: &Record<'_>) -> Option<Sign> {
    if record.is_line() {
        return None;
    }
    let subject = || Subject::of(record);
    let is_watched = || record.source == SUPERVISOR || subject().container.is_some();
    match Event::of(record)? {
        Event::GitStarted(_) if record.source == GIT => Some(Sign::MayPrecede),
        Event::Started(_) if is_watched() && starts_again(record) == Some(false) => {
            Some(Sign::Opens)
        }
        Event::PodCreated => Some(Sign::Opens),
        Event::Started(_)
        | Event::Exited(_)
        | Event::Checked(_)
        | Event::Restarting(_)
        | Event::GaveUp(_)
        | Event::Stopped(_)
        | Event::PodSucceeded(_)
        | Event::PodFailed(_)
        | Event::PodDeleted => (is_watched() || subject().uid.is_some()).then_some(Sign::OfRun),
        _ => None,
    }
}

fn sign_at(blocks: &mut Blocks, seq: u64) -> Result<Option<Sign>> {
    Ok(blocks.fetch(seq)?.as_ref().and_then(sign))
}

impl RunSplitter {
    /// Whether another run begins with this record. It may look at the next one in `blocks`.
    #[inline]
    pub fn begins(&mut self, seq: u64, record: &Record<'_>, blocks: &mut Blocks) -> Result<bool> {
        sign(record).map_or(Ok(false), |sign| self.take(seq, sign, blocks))
    }

    fn take(&mut self, seq: u64, sign: Sign, blocks: &mut Blocks) -> Result<bool> {
        if sign != Sign::MayPrecede {
            return Ok(std::mem::replace(&mut self.has_run, true) && sign == Sign::Opens);
        }
        self.is_unsure |= blocks.fetch(seq + 1)?.is_none();
        let precedes = sign_at(blocks, seq + 1)? == Some(Sign::Opens);
        Ok(precedes && std::mem::take(&mut self.has_run))
    }
}

/// The run that holds the record `at`, or else the last. A bound that is not found by the deadline is
/// the stream's own.
pub fn run_around(
    open: OpenReader<'_>,
    at: Option<u64>,
    deadline: Option<Instant>,
) -> Result<RunBounds> {
    let mut blocks = Blocks::new(open());
    let stream = blocks.reader.snapshot()?;
    let last_seq = stream.next_seq - 1;
    if let Some(at) = at.filter(|at| !(1..=last_seq).contains(at)) {
        let message = format!("the stream has no record {at}; its last is {last_seq}");
        return Err(Error::BadParameter(message));
    }
    let start = start_of(&mut blocks, at.unwrap_or(last_seq), deadline)?;
    let from = start.unwrap_or(stream.first_seq);
    let end = match at {
        Some(at) => end_of(&mut blocks, from, at, deadline)?,
        None => None,
    };
    Ok(RunBounds { start, end })
}

fn start_of(blocks: &mut Blocks, at: u64, deadline: Option<Instant>) -> Result<Option<u64>> {
    let before = |blocks: &mut Blocks, end: u64, wanted: &[Sign]| -> Result<Option<u64>> {
        let mut is_late = false;
        let found = find_back(blocks, 1..end, has_events, |seq, record| {
            is_late = is_due(deadline, seq, record);
            Ok(is_late || sign(record).is_some_and(|sign| wanted.contains(&sign)))
        })?;
        Ok(found.filter(|_| !is_late))
    };
    let precedes = sign_at(blocks, at)? == Some(Sign::MayPrecede);
    let Some(opening) = before(blocks, at + 1 + u64::from(precedes), &[Sign::Opens])? else {
        return Ok(None);
    };
    let start = opening - u64::from(sign_at(blocks, opening - 1)? == Some(Sign::MayPrecede));
    Ok(before(blocks, start, &[Sign::Opens, Sign::OfRun])?.map(|_| start))
}

fn end_of(
    blocks: &mut Blocks,
    mut from: u64,
    at: u64,
    deadline: Option<Instant>,
) -> Result<Option<u64>> {
    let mut splitter = RunSplitter::default();
    while let Some(header) = blocks.reader.header(Seek::From(from))?
        && deadline.is_none_or(|deadline| Instant::now() < deadline)
    {
        if has_events(header.summary()) {
            for seq in header.first_seq.max(from)..header.end_seq() {
                if let Some(sign) = sign_at(blocks, seq)?
                    && splitter.take(seq, sign, blocks)?
                    && seq > at
                {
                    return Ok(Some(seq));
                }
            }
        }
        from = header.end_seq();
    }
    Ok(None)
}

fn has_events(block: &Summary) -> bool {
    block.events > 0
}
