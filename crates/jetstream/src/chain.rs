//! Finds entries by following links back from a stream's last. No search scans, and reading on from
//! the entry that was found last costs about one read for each.

use std::sync::Arc;

use tailspool_journal::{Micros, Result};

use crate::entry::{ChainEntry, Link};
use crate::log::{Fetched, Log};

/// Reading backwards would otherwise keep all that it has passed.
const MAX_PATH: usize = 128;

pub(crate) struct Chain {
    pub head: Arc<ChainEntry>,
    /// The entries on the way to the one that was found last, the newest first.
    path: Vec<Arc<ChainEntry>>,
}

impl Chain {
    pub fn new(head: Arc<ChainEntry>) -> Self {
        Self { head, path: Vec::new() }
    }

    pub fn advance(&mut self, head: Arc<ChainEntry>) {
        let (old, new) = (&self.head.state, &head.state);
        if (old.identity, &old.epochs) != (new.identity, &new.epochs) || head.seq < self.head.seq {
            self.path.clear();
        }
        self.path.retain(|entry| entry.seq > new.floor.seq);
        self.head = head;
    }

    /// The entry with the record `seq`, or else the first intact one with a later record.
    pub fn holder(&mut self, log: &Log, seq: u64) -> Result<Option<Arc<ChainEntry>>> {
        let mut seq = seq.max(self.head.state.floor.next_seq);
        if self.path.len() > MAX_PATH {
            self.path.clear();
        }
        while seq < self.head.state.next_seq {
            while self.path.pop_if(|entry| entry.state.next_seq <= seq).is_some() {}
            let entry = self.path.last().unwrap_or(&self.head).clone();
            let Some(link) = self.kept(&entry.state.links).find(|link| link.next_seq > seq) else {
                if entry.header().is_some_and(|header| header.summary().count > 0) {
                    return Ok(Some(entry));
                }
                seq = entry.state.next_seq;
                continue;
            };
            match log.entry(&self.head, link.seq)? {
                Fetched::Found(earlier) if earlier.state.next_seq > seq => self.path.push(earlier),
                Fetched::Removed => return Ok(None),
                _ => match log.intact_before(&self.head, link.seq)? {
                    Some(earlier) if earlier.state.next_seq > seq => self.path.push(earlier),
                    _ => seq = link.next_seq,
                },
            }
        }
        Ok(None)
    }

    /// The last entry that is not `is_late`, where all after a late one are late too.
    pub fn last_early(
        &self,
        log: &Log,
        is_late: impl Fn(&ChainEntry) -> bool,
    ) -> Result<Option<Arc<ChainEntry>>> {
        if !is_late(&self.head) {
            return Ok(Some(self.head.clone()));
        }
        let (mut late, mut early, mut passed) = (self.head.clone(), None, 0);
        loop {
            let Some(link) = self.kept(&late.state.links).find(|link| link.seq > passed) else {
                return Ok(early);
            };
            match log.entry(&self.head, link.seq)? {
                Fetched::Found(entry) if is_late(&entry) => late = entry,
                Fetched::Found(entry) => (early, passed) = (Some(entry), link.seq),
                Fetched::Damaged => passed = link.seq,
                Fetched::Removed => return Ok(None),
            }
        }
    }

    /// The first sequence number of the first block that reaches `time`, among `entry` and those
    /// that `links` stand for.
    pub fn first_reaching(
        &self,
        log: &Log,
        entry: &ChainEntry,
        links: &[Link],
        time: Micros,
    ) -> Result<Option<u64>> {
        for link in self.kept(links).filter(|link| link.latest >= time) {
            let Fetched::Found(earlier) = log.entry(&self.head, link.seq)? else {
                return Ok(Some(self.head.state.floor.next_seq));
            };
            let (all, own) = (&earlier.state.links, earlier.state.own_links());
            if let Some(seq) = self.first_reaching(log, &earlier, &all[all.len() - own..], time)? {
                return Ok(Some(seq));
            }
        }
        let reaching = entry
            .header()
            .filter(|header| header.summary().count > 0 && header.summary().latest >= time);
        Ok(reaching.map(|header| header.first_seq))
    }

    fn kept<'a>(&self, links: &'a [Link]) -> impl Iterator<Item = Link> + use<'a> {
        let floor = self.head.state.floor.seq;
        links.iter().copied().filter(move |link| link.seq > floor)
    }
}
