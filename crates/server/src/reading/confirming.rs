//! A reader that does not take a store's first word for it that a cursor lies past the stream's end.
//! That would be told as a gap, and a replicated store may only be lagging.

use std::sync::Arc;

use tailspool_journal::{
    Block, BlockReader, Header, Micros, Position, Reach, Removal, Result, Seek, Snapshot, Store,
    StreamName,
};

pub(super) struct ConfirmingReader {
    pub reader: Box<dyn BlockReader>,
    pub store: Arc<dyn Store>,
    pub name: StreamName,
    pub cursor: Option<Position>,
    /// The name may have been another tenant's, of whose streams nothing is told.
    pub reach: Reach,
}

impl BlockReader for ConfirmingReader {
    fn snapshot(&mut self) -> Result<Snapshot> {
        let stream = self.reader.snapshot()?;
        let is_ahead = |cursor: Position| {
            let seen_end = cursor.seq.saturating_add(u64::from(cursor.offset > 0));
            cursor.identity == stream.identity
                && (seen_end > stream.next_seq || cursor.epoch > stream.epochs.current())
        };
        if !self.cursor.is_some_and(is_ahead) {
            return Ok(stream);
        }
        self.store.confirm(&self.name)?;
        self.reader.snapshot()
    }

    fn block(&mut self, seek: Seek) -> Result<Option<Block>> {
        self.reader.block(seek)
    }

    fn header(&mut self, seek: Seek) -> Result<Option<Header>> {
        self.reader.header(seek)
    }

    fn seek_time(&mut self, time: Micros) -> Result<u64> {
        self.reader.seek_time(time)
    }

    fn removals(&mut self) -> Vec<Removal> {
        let mut removals = self.reader.removals();
        removals.retain(|removal| self.reach.holds_labels(&removal.labels));
        removals
    }
}
