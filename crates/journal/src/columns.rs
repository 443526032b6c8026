//! Records' metadata as columns, apart from their text, where it compresses to almost nothing.
//!
//! Decoding accepts only columns that describe the text exactly, so [`Batch::record`] cannot fail.

use crate::batch::{Extra, Origin, RecordSlot, flag};
use crate::bytes::{Input, Put};
use crate::{Batch, Detail, GapReason, Kind, Link};

const LINE: u8 = 0;
const EVENT: u8 = 1;
const GAP: u8 = 2;
const COUNTED_GAP: u8 = 3;

pub(crate) fn encode(batch: &Batch, out: &mut Vec<u8>) {
    if batch.entries.is_empty() {
        return;
    }
    out.extend(batch.entries.iter().map(|entry| entry.flags));
    let mut sizes = Vec::new();
    for (index, entry) in batch.entries.iter().enumerate() {
        if entry.flags & flag::SIZED != 0 {
            sizes.put_len(batch.record(index).text.len());
        }
    }

    out.put_len(batch.origins.len());
    for origin in &batch.origins {
        out.put_counted(&origin.source);
        out.put_counted(&origin.via);
    }
    put_runs(out, &batch.entries, |entry| entry.origin.into());
    put_runs(out, &batch.entries, |entry| entry.time);
    out.put_counted(sizes);
    for extra in &batch.extras {
        match extra.link {
            Some(Link::Back(distance)) => out.put_varint(u64::from(distance) << 1),
            Some(Link::Seq(seq)) => out.put_varint(seq << 1 | 1),
            None => {}
        }
        if let Some(detail) = &extra.detail {
            put_detail(out, detail);
        }
    }
}

/// Fills in the entries of a batch that holds its text and nothing else.
pub(crate) fn decode(columns: &[u8], count: usize, batch: &mut Batch) -> Option<()> {
    if count == 0 {
        return (columns.is_empty() && batch.text.is_empty()).then_some(());
    }
    let mut input = Input(columns);
    let blank = |&flags| RecordSlot { time: 0, end: 0, extra: 0, origin: 0, flags };
    batch.entries.extend(input.take(count)?.iter().map(blank));
    for _ in 0..input.count().filter(|&origins| origins <= count)? {
        batch.origins.push(Origin { source: input.string()?, via: input.string()? });
    }
    take_runs(&mut input, &mut batch.entries, |entry, origin| {
        entry.origin = origin.try_into().ok()?;
        (usize::from(entry.origin) < batch.origins.len()).then_some(())
    })?;
    take_runs(&mut input, &mut batch.entries, |entry, time| {
        entry.time = time;
        Some(())
    })?;

    let mut sizes = Input(input.counted()?);
    let mut end = 0usize;
    for entry in &mut batch.entries {
        let partial = entry.flags & flag::PARTIAL != 0;
        let len = if entry.flags & flag::SIZED != 0 {
            sizes.count()?
        } else {
            memchr::memchr(b'\n', batch.text.get(end..)?)?
        };
        end = end.checked_add(len)?.checked_add(usize::from(!partial))?;
        entry.end = end.try_into().ok()?;

        let (linked, detailed) = (entry.flags & flag::LINKED, entry.flags & flag::DETAILED);
        if linked | detailed != 0 {
            let link = if linked != 0 { Some(take_link(&mut input)?) } else { None };
            let detail = if detailed != 0 { Some(take_detail(&mut input)?) } else { None };
            entry.extra = batch.extras.len().try_into().ok()?;
            batch.extras.push(Extra { link, detail });
        }
    }
    (end == batch.text.len() && input.is_empty() && sizes.is_empty()).then_some(())
}

/// Runs of equal values: all their lengths, then each value as a step from the one before.
fn put_runs(out: &mut Vec<u8>, entries: &[RecordSlot], value: impl Fn(&RecordSlot) -> i64) {
    let (mut lengths, mut steps, mut previous) = (Vec::new(), Vec::new(), 0i64);
    for run in entries.chunk_by(|a, b| value(a) == value(b)) {
        lengths.put_len(run.len());
        steps.put_signed(value(&run[0]).wrapping_sub(previous));
        previous = value(&run[0]);
    }
    out.put_counted(lengths);
    out.put(steps);
}

fn take_runs(
    input: &mut Input<'_>,
    mut entries: &mut [RecordSlot],
    mut set: impl FnMut(&mut RecordSlot, i64) -> Option<()>,
) -> Option<()> {
    let mut lengths = Input(input.counted()?);
    let mut value = 0i64;
    while !lengths.is_empty() {
        value = value.wrapping_add(input.signed()?);
        for entry in entries.split_off_mut(..lengths.count()?)? {
            set(entry, value)?;
        }
    }
    entries.is_empty().then_some(())
}

fn take_link(input: &mut Input<'_>) -> Option<Link> {
    let code = input.varint()?;
    Some(if code & 1 == 1 {
        Link::Seq(code >> 1)
    } else {
        Link::Back((code >> 1).try_into().ok()?)
    })
}

fn put_detail(out: &mut Vec<u8>, detail: &Detail) {
    match &detail.kind {
        Kind::Line => out.push(LINE),
        Kind::Event { reason } => {
            out.push(EVENT);
            out.put_counted(reason);
        }
        Kind::Gap { reason, lost: None } => out.put([GAP, *reason as u8]),
        Kind::Gap { reason, lost: Some(lost) } => {
            out.put([COUNTED_GAP, *reason as u8]);
            out.put_varint(*lost);
        }
    }
    out.put_pairs(detail.fields.iter().map(|(key, value)| (key, value)));
}

fn take_detail(input: &mut Input<'_>) -> Option<Detail> {
    let kind = match input.u8()? {
        LINE => Kind::Line,
        EVENT => Kind::Event { reason: input.string()? },
        tag @ (GAP | COUNTED_GAP) => {
            let code = input.u8()?;
            let reason = GapReason::ALL.into_iter().find(|&reason| reason as u8 == code)?;
            let lost = if tag == COUNTED_GAP { Some(input.varint()?) } else { None };
            Kind::Gap { reason, lost }
        }
        _ => return None,
    };
    Some(Detail { kind, fields: input.pairs()? })
}
