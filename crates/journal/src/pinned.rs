//! A reader of one stream, to which a later stream of the same name does not exist.

use crate::{
    Block, BlockReader, Error, Header, Identity, Micros, Removal, Result, Seek, Snapshot, Store,
    StreamName,
};

/// For a reader whose right to the stream, or whose place in it, holds for this one alone.
pub fn open_pinned(
    store: &dyn Store,
    name: &StreamName,
    identity: Identity,
) -> Box<dyn BlockReader> {
    Box::new(Pinned { reader: store.open_reader(name), name: name.clone(), identity, gone: false })
}

struct Pinned {
    reader: Box<dyn BlockReader>,
    name: StreamName,
    identity: Identity,
    gone: bool,
}

impl BlockReader for Pinned {
    fn snapshot(&mut self) -> Result<Snapshot> {
        let snapshot = self.reader.snapshot()?;
        self.gone = snapshot.identity != self.identity;
        if self.gone { Err(Error::NotFound(self.name.clone())) } else { Ok(snapshot) }
    }

    fn block(&mut self, seek: Seek) -> Result<Option<Block>> {
        if self.gone { Ok(None) } else { self.reader.block(seek) }
    }

    fn header(&mut self, seek: Seek) -> Result<Option<Header>> {
        if self.gone { Ok(None) } else { self.reader.header(seek) }
    }

    fn seek_time(&mut self, time: Micros) -> Result<u64> {
        self.reader.seek_time(time)
    }

    fn removals(&mut self) -> Vec<Removal> {
        self.reader.removals()
    }
}
