//! Where `logs` reads from: the store, or a server.

use std::sync::Arc;

use tailspool_client::{Client, Following, RemoteReader, Selecting};
use tailspool_journal::{Store, StreamName, Watch};
use tailspool_query::{Error, Range, Reader, Result, Scan, Wakeup};

use crate::output::notice;

pub trait Origin {
    type Reader: Reader;

    /// With `wakeup`, for a reader that will follow.
    fn open(&self, selecting: Selecting<'_>, wakeup: Option<&Wakeup>) -> Result<Self::Reader>;

    /// Wakes a follower of a stream that may not exist yet, if opening does not see to that.
    fn watch(&self, name: &StreamName, wakeup: &Wakeup) -> Option<Watch>;
}

pub struct Local<'a> {
    pub store: &'a dyn Store,
    /// Reading ahead takes threads and memory, so it is not for each of many streams.
    pub reads_ahead: bool,
}

impl Origin for Local<'_> {
    type Reader = Scan;

    fn open(&self, selecting: Selecting<'_>, _: Option<&Wakeup>) -> Result<Scan> {
        let Selecting { name, cursor, range, filter } = selecting;
        let foreign = |()| {
            Error::BadCursor(
                "the cursor is a server's; give --server, or start again without it".into(),
            )
        };
        let cursor = cursor.map(str::parse).transpose().map_err(foreign)?;
        let scan =
            Scan::open(self.store, name, &Range { cursor, ..range.clone() }, filter.clone())?;
        Ok(if self.reads_ahead { scan.reading_ahead() } else { scan })
    }

    fn watch(&self, name: &StreamName, wakeup: &Wakeup) -> Option<Watch> {
        Some(self.store.watch(name, wakeup.waker()))
    }
}

impl Origin for Client {
    type Reader = RemoteReader;

    fn open(&self, selecting: Selecting<'_>, wakeup: Option<&Wakeup>) -> Result<RemoteReader> {
        let Some(wakeup) = wakeup else { return RemoteReader::open(self, selecting, None) };
        let following =
            Following { wake: wakeup.waker(), notice: Arc::new(|message| notice(message)) };
        RemoteReader::follow(self, selecting, following)
    }

    fn watch(&self, _: &StreamName, _: &Wakeup) -> Option<Watch> {
        None
    }
}
