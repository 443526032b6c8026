//! A store's reader as a request needs it.

use std::io;
use std::sync::Arc;

use tailspool_journal::{
    Block, BlockReader, Header, Identity, Micros, Position, Reach, Removal, Result, Seek, Snapshot,
    Store, StreamName, open_pinned,
};
use tokio_util::sync::CancellationToken;

use crate::access::Caller;

pub(super) struct ServedReader {
    pub reader: Box<dyn BlockReader>,
    pub store: Arc<dyn Store>,
    pub name: StreamName,
    /// The name may have been another tenant's, of whose streams nothing is told.
    pub reach: Reach,
    /// The store's first word that it lies past the stream's end is not taken. That would be told
    /// as a gap, and a replicated store may only be lagging.
    pub cursor: Option<Position>,
    /// Fails the reading once nobody waits for it. An export has no deadline, and one whose search
    /// finds nothing would not otherwise notice that its client has gone.
    pub cancellation: Option<CancellationToken>,
}

impl Caller {
    pub(super) fn reader(&self, name: &StreamName, identity: Identity) -> ServedReader {
        let store = self.service.settings.store.clone();
        let reader = open_pinned(&*store, name, identity);
        let reach = self.grant.reach.clone();
        ServedReader { reader, store, name: name.clone(), reach, cursor: None, cancellation: None }
    }
}

impl BlockReader for ServedReader {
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
        if self.cancellation.as_ref().is_some_and(CancellationToken::is_cancelled) {
            return Err(io::Error::other(
                "the export's client disconnected, or its token is no longer valid",
            )
            .into());
        }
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
