//! A reader that fails once nobody waits for it. An export has no deadline, and one whose search finds
//! nothing would not otherwise notice that its client has gone.

use std::io;

use tailspool_journal::{Block, BlockReader, Header, Micros, Removal, Result, Seek, Snapshot};
use tokio_util::sync::CancellationToken;

pub(super) struct CancellableReader {
    pub reader: Box<dyn BlockReader>,
    pub cancellation: CancellationToken,
}

impl BlockReader for CancellableReader {
    fn snapshot(&mut self) -> Result<Snapshot> {
        self.reader.snapshot()
    }

    fn block(&mut self, seek: Seek) -> Result<Option<Block>> {
        if self.cancellation.is_cancelled() {
            return Err(io::Error::other("an export's client or token has gone").into());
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
        self.reader.removals()
    }
}
