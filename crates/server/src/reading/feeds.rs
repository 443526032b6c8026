//! Reads a stream's tail once for all who wait on it, and keeps its last few small blocks in memory.
//!
//! So a line reaches any number of followers that keep up for one read of the store. There is no
//! queue for each: one that has fallen behind finds its place missing here, and reads the store.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tailspool_journal::{Block, BlockReader, Header, Micros, Result, Seek, Snapshot, StreamName};
use tokio::sync::{Notify, watch};

use crate::service::Service;

/// Little enough to turn into a page on an async thread.
const RECENT_BYTES: usize = 16 * 1024;
const RECENT_BLOCKS: usize = 32;
const RECENT_RECORDS: u64 = 256;

/// None while the stream is missing or cannot be read.
pub(super) type LatestTail = Option<CachedTail>;

/// A stream's state and its last few blocks, as one read found them.
#[derive(Clone)]
pub(super) struct CachedTail(Arc<TailContents>);

struct TailContents {
    stream: Snapshot,
    /// Without a hole, up to the stream's end.
    recent: VecDeque<Arc<Block>>,
}

#[derive(Default)]
pub(crate) struct Feeds(Mutex<HashMap<StreamName, watch::Sender<LatestTail>>>);

impl Service {
    /// Changes at least once, with a tail that is read after the store's watch is in place.
    pub(super) fn feed(self: &Arc<Self>, name: &StreamName) -> watch::Receiver<LatestTail> {
        let mut feeds = self.feeds.0.lock();
        if let Some(feed) = feeds.get(name) {
            let mut latest = feed.subscribe();
            latest.mark_changed();
            return latest;
        }
        let (feed, latest) = watch::channel(None);
        feeds.insert(name.clone(), feed.clone());
        tokio::spawn(run(self.clone(), name.clone(), feed));
        latest
    }
}

async fn run(service: Arc<Service>, name: StreamName, feed: watch::Sender<LatestTail>) {
    let changed = Arc::new(Notify::new());
    let wake = changed.clone();
    let _watch = service.store().watch(&name, Arc::new(move || wake.notify_one()));
    let (mut reader, mut first) = (None, true);
    loop {
        let mut own = reader.take().unwrap_or_else(|| service.store().open_reader(&name));
        let before = feed.borrow().clone();
        let read = move || (refresh(&mut *own, before).ok(), Some(own));
        let now;
        (now, reader) = tokio::task::spawn_blocking(read).await.unwrap_or_default();
        feed.send_if_modified(|latest| {
            let differs =
                latest.as_ref().map(CachedTail::version) != now.as_ref().map(CachedTail::version);
            *latest = now;
            std::mem::take(&mut first) || differs
        });
        tokio::select! {
            () = changed.notified() => {}
            () = feed.closed() => {
                let mut feeds = service.feeds.0.lock();
                if feed.is_closed() {
                    feeds.remove(&name);
                    return;
                }
            }
        }
    }
}

fn refresh(reader: &mut dyn BlockReader, before: LatestTail) -> Result<CachedTail> {
    let stream = reader.snapshot()?;
    let before = before.filter(|before| {
        let earlier = before.stream();
        let added = stream.next_seq.checked_sub(earlier.next_seq);
        (earlier.identity, &earlier.epochs) == (stream.identity, &stream.epochs)
            && added.is_some_and(|added| added <= RECENT_RECORDS)
    });
    let mut seq = before.as_ref().map_or(stream.next_seq, |before| before.stream().next_seq);
    let mut recent = before.map(|before| before.0.recent.clone()).unwrap_or_default();
    let size = |block: &Arc<Block>| block.header.decoded_len();
    while seq < stream.next_seq {
        let block = reader.block(Seek::From(seq))?.map(Arc::new);
        let Some(block) =
            block.filter(|block| block.header.first_seq == seq && size(block) <= RECENT_BYTES)
        else {
            recent.clear();
            break;
        };
        seq = block.header.end_seq();
        recent.push_back(block);
        while recent.len() > RECENT_BLOCKS || recent.iter().map(size).sum::<usize>() > RECENT_BYTES
        {
            recent.pop_front();
        }
    }
    Ok(CachedTail(Arc::new(TailContents { stream, recent })))
}

impl CachedTail {
    pub fn stream(&self) -> &Snapshot {
        &self.0.stream
    }

    /// Whether all from `seq` on can be read from it.
    pub fn holds(&self, seq: u64) -> bool {
        let TailContents { stream, recent } = &*self.0;
        let start = recent.front().map_or(stream.next_seq, |block| block.header.first_seq);
        (start.max(stream.first_seq)..=stream.next_seq).contains(&seq)
    }

    /// All that a follower could find new.
    fn version(&self) -> impl PartialEq {
        let Snapshot { identity, epochs, next_seq, state, unstored, .. } = self.stream();
        (*identity, epochs.current(), *next_seq, *state, unstored.len())
    }

    fn find(&self, seek: Seek) -> Option<&Block> {
        let mut blocks = self.0.recent.iter().map(|block| &**block);
        match seek {
            Seek::From(seq) => blocks.find(|block| block.header.end_seq() > seq),
            Seek::Before(seq) => blocks.rfind(|block| block.header.first_seq < seq),
        }
    }
}

impl BlockReader for CachedTail {
    fn snapshot(&mut self) -> Result<Snapshot> {
        Ok(self.stream().clone())
    }

    fn block(&mut self, seek: Seek) -> Result<Option<Block>> {
        Ok(self.find(seek).cloned())
    }

    fn header(&mut self, seek: Seek) -> Result<Option<Header>> {
        Ok(self.find(seek).map(|block| block.header))
    }

    fn seek_time(&mut self, _: Micros) -> Result<u64> {
        Ok(1)
    }
}
