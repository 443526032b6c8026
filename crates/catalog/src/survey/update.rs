//! Brings entries up to date, and stores those that are worth it.

use std::cmp::Reverse;
use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use tailspool_journal::catalog_files::Shard;
use tailspool_journal::{Micros, StreamState, now, open_pinned};
use tailspool_parse::content::ContentRule;
use tailspool_query::Result;

use super::{Findings, Known, Stream, Survey, Surveyor, Unstamped};
use crate::entry::Entry;
use crate::index::Indexing;
use crate::parallel;

/// A stream that has not grown for so long may have stopped, and its entry is stored.
const QUIET: Micros = 60_000_000;
/// Until then it is stored again once so many times its size has been read.
const READ_PER_STORED: usize = 16;

struct Task<'a> {
    stream: &'a Unstamped,
    shard: Option<&'a Mutex<Shard>>,
}

/// How much has been read, in the streams' bytes on disk.
struct Progress<'a> {
    tell: Option<&'a (dyn Fn(u64, u64) + Sync)>,
    total: u64,
    done: Mutex<u64>,
    has_begun: AtomicBool,
    deadline: Option<Instant>,
}

impl Progress<'_> {
    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn add(&self, bytes: u64) {
        let mut done = self.done.lock();
        *done += bytes;
        self.tell.inspect(|tell| tell(*done, self.total));
    }
}

impl Surveyor<'_> {
    pub(super) fn update_all(
        &self,
        findings: &[Findings],
        deadline: Option<Instant>,
        survey: &mut Survey,
    ) {
        let mut tasks = Vec::new();
        for Findings { shard, others, .. } in findings {
            tasks.extend(others.iter().map(|stream| Task { stream, shard: shard.as_ref() }));
        }
        // If time runs out, the latest are the ones to have.
        tasks.sort_by_key(|task| Reverse(task.stream.info.snapshot.updated));
        let to_read = tasks.iter().filter(|it| self.current(&it.stream.known, it.stream).is_none());
        let progress = Progress {
            tell: self.asker.progress,
            total: to_read.map(|task| task.stream.info.disk_bytes).sum(),
            done: Mutex::new(0),
            has_begun: AtomicBool::new(false),
            deadline,
        };
        for (task, entry) in
            tasks.iter().zip(parallel::map(&tasks, |it| self.update(it, &progress)))
        {
            match entry {
                Ok(Some(entry)) => {
                    survey.streams.push(Stream::new(task.stream.name.clone(), entry))
                }
                Ok(None) => survey.unread += 1,
                Err(error) => survey.unreadable += u64::from(!error.is_not_found()),
            }
        }
    }

    /// None if there was no time.
    fn update(&self, task: &Task<'_>, progress: &Progress<'_>) -> Result<Option<Arc<Entry>>> {
        let Unstamped { name, info, known, .. } = task.stream;
        if let Some(entry) = self.current(known, task.stream) {
            return Ok(Some(self.confirm(task, known, entry)));
        }
        // Every question gets somewhere, however late it is.
        if progress.has_begun.swap(true, Ordering::Relaxed) && progress.is_late() {
            return Ok(None);
        }
        let slot = self.memory.slot(name);
        let locked =
            progress.deadline.map_or_else(|| Some(slot.lock()), |it| slot.try_lock_until(it));
        let Some(mut fold) = locked else { return Ok(None) };

        // Another thread or process may have read it meanwhile.
        let mut shard = task.shard.map(Mutex::lock);
        shard.iter_mut().for_each(|shard| shard.refresh());
        let known = self.known(shard.as_deref(), name);
        drop(shard);
        if let Some(entry) = self.current(&known, task.stream) {
            progress.add(info.disk_bytes);
            return Ok(Some(self.confirm(task, &known, entry)));
        }

        let indexing = Indexing {
            open: &|| open_pinned(self.store, name, info.snapshot.identity),
            name,
            rule: ContentRule::of(&info.labels),
            prices: self.prices,
            wants_words: self.can_store(),
        };
        let latest =
            known.entries().filter(|it| self.is_usable(it)).max_by_key(|it| it.source.next_seq);
        let mut told = 0;
        let mut goes_on = |share: f64| {
            let done = ((share * info.disk_bytes as f64) as u64).clamp(told, info.disk_bytes);
            progress.add(done - std::mem::replace(&mut told, done));
            !progress.is_late()
        };
        let read = indexing.read(&mut fold, latest.map(Arc::as_ref), &mut goes_on);
        goes_on(1.0);
        let is_unfinished = matches!(read, Ok(None));
        let entry = read.map(|entry| {
            let bytes_read = fold.as_mut().map(|fold| &mut fold.bytes_read);
            Some(self.keep(task, &known, entry?, bytes_read.unwrap_or(&mut 0)))
        });

        let may_grow = info.snapshot.state == StreamState::Running || latest.is_some();
        let size = fold.as_ref().filter(|_| may_grow || is_unfinished).map(|fold| fold.size());
        if !size.is_some_and(|size| self.memory.reserve(name, size, is_unfinished)) {
            *fold = None;
            self.memory.release(name);
        }
        entry
    }

    fn current<'a>(&self, known: &'a Known, stream: &Unstamped) -> Option<&'a Arc<Entry>> {
        known.entries().find(|entry| self.is_current(entry, &stream.info))
    }

    /// For an entry that needs no reading, but may lack its stamp, its labels or its place on disk.
    fn confirm(&self, task: &Task<'_>, known: &Known, entry: &Arc<Entry>) -> Arc<Entry> {
        let Unstamped { info, stamp, .. } = task.stream;
        let is_stored = known.stored.as_ref().is_some_and(|stored| Arc::ptr_eq(stored, entry));
        if entry.labels == info.labels
            && (stamp.is_none() || entry.stamp == *stamp)
            && (is_stored || !self.can_store())
        {
            return entry.clone();
        }
        self.keep(task, known, Entry::clone(entry), &mut 0)
    }

    fn keep(
        &self,
        task: &Task<'_>,
        known: &Known,
        entry: Entry,
        bytes_read: &mut usize,
    ) -> Arc<Entry> {
        let Unstamped { name, info, stamp, .. } = task.stream;
        let mut entry = Entry { stamp: *stamp, labels: info.labels.clone(), ..entry };
        let is_due = known.stored.is_none()
            || stamp.is_some()
            || now().saturating_sub(info.snapshot.updated) > QUIET
            || *bytes_read > READ_PER_STORED * entry.size();
        if is_due && let Some(stored) = self.store_entry(task, &mut entry) {
            *bytes_read = 0;
            self.memory.entries.lock().remove(name);
            return Arc::new(stored);
        }
        let entry = Arc::new(entry);
        self.memory.entries.lock().insert(name.clone(), entry.clone());
        entry
    }

    /// Returns it with its blobs on disk.
    fn store_entry(&self, task: &Task<'_>, entry: &mut Entry) -> Option<Entry> {
        let name = &task.stream.name;
        let shard = task.shard.filter(|_| self.can_store())?;
        let (outline, body) = entry.encode()?;
        let is_still_there = || {
            let stream = self.store.open_reader(name).snapshot();
            stream.is_ok_and(|stream| entry.source.starts_like(&stream))
        };
        let mut shard = shard.lock();
        if let Err(error) = shard.append(name, &outline, &body, is_still_there) {
            self.can_store.fetch_and(error.kind() == ErrorKind::WouldBlock, Ordering::Relaxed);
            return None;
        }
        Entry::decode(shard.get(name).filter(|stored| stored.outline == outline)?)
    }
}
