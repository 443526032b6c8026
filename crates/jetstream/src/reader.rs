//! A [`BlockReader`] on JetStream. Its snapshot is the stream's last entry.

use std::sync::Arc;

use tailspool_journal::{
    Block, BlockReader, Header, Micros, Removal, Result, Seek, Snapshot, removals,
};

use crate::chain::Chain;
use crate::entry::ChainEntry;
use crate::log::{End, Fetched, Log};

pub(crate) struct Reader {
    log: Log,
    chain: Option<Chain>,
}

impl Reader {
    pub fn new(log: Log) -> Self {
        Self { log, chain: None }
    }
}

impl BlockReader for Reader {
    fn snapshot(&mut self) -> Result<Snapshot> {
        let (log, seen) = (&self.log, self.chain.take());
        let head = match log.end()? {
            // It has shrunk, unless a new leader is still catching up.
            end if seen.as_ref().is_some_and(|seen| end.seq() < seen.head.seq) => {
                log.shared.confirm(&log.name)?;
                log.head()?
            }
            End::ChainEntry(head) => head,
            _ => log.head()?,
        };
        let mut chain = seen.unwrap_or_else(|| Chain::new(head.clone()));
        chain.advance(head);
        log.shared.snapshot(&self.chain.insert(chain).head.state)
    }

    fn block(&mut self, mut seek: Seek) -> Result<Option<Block>> {
        loop {
            let Some(chain) = &mut self.chain else { return Ok(None) };
            let Some((entry, header)) = find(chain, &self.log, seek)? else { return Ok(None) };
            seek = match (self.log.block(&entry)?, seek) {
                (Fetched::Found(block), _) => return Ok(Some(block)),
                (Fetched::Removed, _) => return Ok(None),
                (Fetched::Damaged, Seek::From(_)) => Seek::From(entry.state.next_seq),
                (Fetched::Damaged, Seek::Before(seq)) => {
                    Seek::Before(header.first_seq.min(seq - 1))
                }
            };
        }
    }

    fn header(&mut self, seek: Seek) -> Result<Option<Header>> {
        let Some(chain) = &mut self.chain else { return Ok(None) };
        Ok(find(chain, &self.log, seek)?.map(|(_, header)| header))
    }

    fn seek_time(&mut self, time: Micros) -> Result<u64> {
        let Some(chain) = self.chain.as_ref().filter(|it| it.head.state.floor.latest < time) else {
            return Ok(1);
        };
        let head = &*chain.head;
        let first = chain.first_reaching(&self.log, head, &head.state.links, time)?;
        Ok(first.unwrap_or(head.state.next_seq))
    }

    fn removals(&mut self) -> Vec<Removal> {
        removals::of(&*self.log.shared, &self.log.name).unwrap_or_default()
    }
}

fn find(chain: &mut Chain, log: &Log, seek: Seek) -> Result<Option<(Arc<ChainEntry>, Header)>> {
    let with_header =
        |entry: Arc<ChainEntry>| entry.header().copied().map(|header| (entry, header));
    let end = match seek {
        Seek::From(seq) => return Ok(chain.holder(log, seq)?.and_then(with_header)),
        Seek::Before(seq) => seq.min(chain.head.state.next_seq),
    };
    if end <= chain.head.state.floor.next_seq {
        return Ok(None);
    }
    Ok(chain.holder(log, end - 1)?.and_then(with_header).filter(|(_, it)| it.first_seq < end))
}
