//! Checks a position against a stream as it is now.

use tailspool_journal::{BlockReader, GapReason, Position, Result, Seek, Snapshot};

/// None if the position still stands. Otherwise why not, and the record to go on from.
pub fn reconcile(
    position: &Position,
    stream: &Snapshot,
    reader: &mut dyn BlockReader,
) -> Result<Option<(GapReason, u64)>> {
    if position.identity != stream.identity {
        return Ok(Some((GapReason::Replaced, 1)));
    }
    // The reader has seen something of every record before this.
    let seen_end = position.seq.saturating_add(u64::from(position.offset > 0));
    let current = stream.epochs.current();
    let intact_end = match stream.epochs.end_of(position.epoch) {
        Some(end) => end.min(stream.next_seq),
        None if position.epoch == current => stream.next_seq,
        None if position.epoch < current => {
            end_of_forgotten(position.epoch, seen_end, stream, reader)?
        }
        // The store is older than the position, as when it comes from a backup.
        None => return Ok(Some((GapReason::Interrupted, position.seq.min(stream.next_seq)))),
    };
    Ok((seen_end > intact_end).then_some((GapReason::Interrupted, intact_end)))
}

/// For an epoch so old that only the blocks tell of it: where it ended, if before `seen_end`.
fn end_of_forgotten(
    epoch: u32,
    seen_end: u64,
    stream: &Snapshot,
    reader: &mut dyn BlockReader,
) -> Result<u64> {
    let mut end = seen_end.min(stream.next_seq);
    while let Some(header) = reader.header(Seek::Before(end))?.filter(|header| header.epoch > epoch)
    {
        end = header.first_seq;
    }
    // Repacking joins the blocks of many epochs.
    let epochs = reader.block(Seek::Before(end))?.map(|block| block.epochs()).unwrap_or_default();
    Ok(epochs.iter().find(|(later, _)| *later > epoch).map_or(end, |&(_, start)| start.min(end)))
}
