//! Finds the streams that a question is about, and an entry for each that is up to date.
//!
//! A stream whose stamp is its entry's costs no more than that stamp. Any other is looked at, and read
//! only if it has changed. Whatever cannot be stored is kept in memory, so no answer needs the disk.

mod memory;
mod update;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use tailspool_analysis::Prices;
use tailspool_journal::catalog_files::{CatalogDir, SHARDS, Shard, shard_of};
use tailspool_journal::{
    Error as StoreError, Labels, Reach, Stamp, Store, StreamInfo, StreamName, is_tool_result,
    result_prefix,
};
use tailspool_parse::content::ContentRule;
use tailspool_query::Result;

pub(crate) use self::memory::Memory;
use crate::entry::{Entry, Source};
use crate::{Asker, RunFilter, parallel};

pub(crate) struct Surveyor<'a> {
    pub store: &'a dyn Store,
    pub dir: Option<&'a CatalogDir>,
    pub prices: &'a Prices,
    pub memory: &'a Memory,
    pub asker: &'a Asker<'a>,
    pub filter: &'a RunFilter,
    /// Until a write fails.
    pub can_store: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Survey {
    /// In order of name. They include the tool results of those that the filter names.
    pub streams: Vec<Stream>,
    pub unreadable: u64,
    pub unread: u64,
}

pub(crate) struct Stream {
    pub name: StreamName,
    pub entry: Arc<Entry>,
    is_outdated: AtomicBool,
}

/// The streams of one shard.
#[derive(Default)]
struct Findings {
    shard: Option<Mutex<Shard>>,
    unchanged: Vec<Stream>,
    others: Vec<Unstamped>,
    unreadable: u64,
}

struct Unstamped {
    name: StreamName,
    info: StreamInfo,
    /// Taken before `info`, of a stream that had no writer.
    stamp: Option<Stamp>,
    known: Known,
}

#[derive(Clone, Default)]
struct Known {
    stored: Option<Arc<Entry>>,
    unstored: Option<Arc<Entry>>,
}

impl Stream {
    fn new(name: StreamName, entry: Arc<Entry>) -> Self {
        Self { name, entry, is_outdated: AtomicBool::new(false) }
    }

    /// Its entry is damaged, or the stream is not as it says. The question is then asked again.
    pub fn mark_outdated(&self) {
        self.is_outdated.store(true, Ordering::Relaxed);
    }

    pub fn is_outdated(&self) -> bool {
        self.is_outdated.load(Ordering::Relaxed)
    }
}

impl Known {
    fn entries(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.stored.iter().chain(&self.unstored)
    }
}

impl Surveyor<'_> {
    pub fn survey(&self) -> Result<Survey> {
        let begun = Instant::now();
        let mut findings = self.look()?;
        let deadline = self.asker.deadline.map(|it| reading_deadline(it, begun, Instant::now()));
        let mut survey = Survey::default();
        for found in &mut findings {
            survey.streams.append(&mut found.unchanged);
            survey.unreadable += found.unreadable;
        }
        self.update_all(&findings, deadline, &mut survey);
        self.compact(&findings);
        survey.streams.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(survey)
    }

    /// Wipes the entries of what has been removed, and reads no stream.
    pub fn tidy(&self) -> Result<()> {
        self.look().map(|findings| self.compact(&findings))
    }

    fn compact(&self, findings: &[Findings]) {
        for shard in findings.iter().flat_map(|found| &found.shard).filter(|_| self.can_store()) {
            // The next question tries again.
            let _ = shard.lock().compact();
        }
    }

    fn look(&self) -> Result<Vec<Findings>> {
        let all = self.store.list()?;
        self.memory.keep_only(&all);
        let mut groups = Vec::from_iter((0..SHARDS).map(|index| (index, Vec::new())));
        self.wanted(&all).for_each(|name| groups[shard_of(name)].1.push(name.clone()));
        Ok(parallel::map(&groups, |(index, names)| self.look_at_shard(*index, names, &all)))
    }

    fn wanted<'a>(&self, all: &'a [StreamName]) -> impl Iterator<Item = &'a StreamName> {
        let named = Reach { globs: self.filter.streams.clone(), selector: Labels::new() };
        let runs = all.iter().filter(|name| !named.globs.is_empty() && named.holds_name(name));
        let prefixes: foldhash::HashSet<_> = runs.map(result_prefix).collect();
        all.iter().filter(move |name| {
            let text = name.as_str();
            let may_be_result =
                || text.match_indices('.').any(|(at, _)| prefixes.contains(&text[..=at]));
            !name.is_reserved()
                && self.asker.reach.holds_name(name)
                && (named.holds_name(name) || may_be_result())
        })
    }

    fn look_at_shard(&self, index: usize, names: &[StreamName], all: &[StreamName]) -> Findings {
        let mut shard = self.dir.map(|dir| dir.shard(index));
        if let Some(shard) = &mut shard {
            let gone = shard.names().filter(|name| all.binary_search(name).is_err());
            Vec::from_iter(gone.cloned()).iter().for_each(|name| shard.forget(name));
        }
        let mut found = Findings::default();
        let (mut unstamped, mut notes) = (Vec::new(), Vec::new());
        for (name, stamp) in names.iter().zip(self.store.stamps(names)) {
            let known = self.known(shard.as_ref(), name);
            let is_unchanged =
                |it: &&Arc<Entry>| stamp.is_some() && it.stamp == stamp && self.is_usable(it);
            if let Some(entry) = known.entries().find(is_unchanged) {
                let stream =
                    self.admits(&entry.labels).then(|| Stream::new(name.clone(), entry.clone()));
                found.unchanged.extend(stream);
                continue;
            }
            unstamped.push(name.clone());
            notes.push((stamp.filter(|_| !self.store.may_have_writer(name)), known));
        }
        let infos = self.store.infos(&unstamped);
        for ((name, info), (stamp, mut known)) in unstamped.into_iter().zip(infos).zip(notes) {
            let has_lost_records = match &info {
                Ok(info) => known.entries().any(|it| !it.source.starts_like(&info.snapshot)),
                Err(error) => matches!(error, StoreError::NotFound(_)),
            };
            // An entry of another version cannot tell what it was made from.
            let is_foreign =
                known.stored.is_none() && shard.iter().any(|it| it.get(&name).is_some());
            if has_lost_records || is_foreign {
                shard.iter_mut().for_each(|shard| shard.forget(&name));
                self.memory.entries.lock().remove(&name);
                known = Known::default();
            }
            match info {
                Ok(info) if self.admits(&info.labels) => {
                    found.others.push(Unstamped { name, info, stamp, known })
                }
                Ok(_) | Err(StoreError::NotFound(_)) => {}
                // Without its labels, it may be none of the asker's business.
                Err(_) => found.unreadable += u64::from(self.asker.reach.selector.is_empty()),
            }
        }
        Findings { shard: shard.map(Mutex::new), ..found }
    }

    fn known(&self, shard: Option<&Shard>, name: &StreamName) -> Known {
        Known {
            stored: shard.and_then(|shard| Entry::decode(shard.get(name)?)).map(Arc::new),
            unstored: self.memory.entries.lock().get(name).cloned(),
        }
    }

    /// A tool result goes by its run's labels.
    fn admits(&self, labels: &Labels) -> bool {
        self.asker.reach.holds_labels(labels)
            && (self.filter.holds_labels(labels) || is_tool_result(labels))
    }

    fn is_usable(&self, entry: &Entry) -> bool {
        (entry.has_words || !self.can_store())
            && entry.prices == self.prices.key_for(entry.models.iter().map(String::as_str))
    }

    fn is_current(&self, entry: &Entry, info: &StreamInfo) -> bool {
        entry.source == Source::of(&info.snapshot)
            && ContentRule::of(&entry.labels) == ContentRule::of(&info.labels)
            && self.is_usable(entry)
    }

    fn can_store(&self) -> bool {
        self.can_store.load(Ordering::Relaxed)
    }
}

/// A look at very many streams can use up a question's time. Reading then gets as long again, or
/// each question would read one stream and the catalog would never be made.
fn reading_deadline(deadline: Instant, begun: Instant, looked: Instant) -> Instant {
    if begun < deadline { deadline.max(looked + (looked - begun)) } else { deadline }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn reading_gets_at_least_as_long_as_looking_took() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        assert_eq!(reading_deadline(at(3), at(0), at(1)), at(3));
        assert_eq!(reading_deadline(at(3), at(0), at(5)), at(10));
        assert_eq!(reading_deadline(at(3), at(4), at(5)), at(3));
    }
}
