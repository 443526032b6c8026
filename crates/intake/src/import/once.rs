//! Exactly-once append: a producer's batch is stored once, however often it is sent, by whichever
//! processes, and wherever a crash cuts it.
//!
//! The caller chooses the producer's key and the batch's checksum. Both are stored, so a caller must
//! never change how it makes them. It syncs before it answers, also after a repeat or a conflict,
//! since each tells of records that may not be on disk yet.

use std::sync::Arc;

use tailspool_journal::{CheckpointKey, Error, Kind, Result, Store};

use super::ledger::{Admission, BatchId, Ledger, OriginMark, Span};
use super::{Destination, Imported, Importer};

const KEPT_IMPORTERS: usize = 8;
/// Of the sources of one push, so many are looked up in the store.
const RECALLED_SOURCES: usize = 8;

/// Appends batches to one stream.
pub struct BatchAppender {
    destination: Arc<Destination>,
    /// Kept for what their maskers remember, the latest last.
    importers: Vec<(Option<CheckpointKey>, Importer)>,
}

/// A batch was neither new nor a repeat, and none of it was stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conflict {
    pub batch: u64,
    pub latest_batch: u64,
    /// The last `seq` that a stored record of this producer came with, or 0.
    pub origin_seq: u64,
    pub origin_mark: Option<OriginMark>,
}

impl Conflict {
    /// `content` is the caller's word for what a batch holds.
    pub fn explain(&self, content: &str) -> String {
        format!(
            "batch {} is neither new nor a repeat: this producer's latest is {}. Nothing was \
             stored; go on with a higher number, and repeat a batch only with the same {content}",
            self.batch, self.latest_batch
        )
    }
}

/// Where a batch's records are, unless it had none.
pub type BatchOutcome = std::result::Result<Option<Span>, Conflict>;

impl BatchAppender {
    pub fn new(destination: Arc<Destination>) -> Self {
        Self { destination, importers: Vec::new() }
    }

    pub fn destination(&self) -> &Arc<Destination> {
        &self.destination
    }

    /// `write` pushes the whole batch from its start. It is not called for a repeat, and is called
    /// again if another process overtakes it.
    ///
    /// A batch without an `id` is always new. Its `key` then only joins lines across batches.
    pub fn append(
        &mut self,
        store: &dyn Store,
        key: Option<CheckpointKey>,
        id: Option<BatchId>,
        mut write: impl FnMut(&mut BatchWriter<'_>) -> Result<()>,
    ) -> Result<BatchOutcome> {
        let mut is_confirmed = false;
        loop {
            let mut importer = self.take_importer(&key, id.is_some())?;
            let outcome = match attempt(store, &mut importer, id, &mut write) {
                // The ledger now says how much the other has stored.
                Err(Error::Overtaken(_)) if id.is_some() => continue,
                outcome => outcome?,
            };
            self.importers.drain(..self.importers.len().saturating_sub(KEPT_IMPORTERS - 1));
            self.importers.push((key.clone(), importer));
            if outcome.is_ok() || is_confirmed {
                return Ok(outcome);
            }
            // The ledger that refused it may have come from a replica that lags.
            store.confirm(self.destination.name())?;
            is_confirmed = true;
        }
    }

    /// The one that was kept, unless another process has stored something under its key since.
    fn take_importer(&mut self, key: &Option<CheckpointKey>, has_ledger: bool) -> Result<Importer> {
        let destination = self.destination.clone();
        let fresh = match key.clone() {
            Some(key) if !has_ledger => Importer::without_position(destination, key)?,
            key => Importer::new(destination, key)?,
        };
        let kept = self.importers.iter().position(|(other, _)| other == key);
        let kept = kept.map(|index| self.importers.remove(index).1);
        Ok(kept.filter(|kept| kept.has_same_progress(&fresh)).unwrap_or(fresh))
    }
}

fn attempt(
    store: &dyn Store,
    importer: &mut Importer,
    id: Option<BatchId>,
    write: impl FnOnce(&mut BatchWriter<'_>) -> Result<()>,
) -> Result<BatchOutcome> {
    let ledger = match id.map(|id| Ledger::admit(importer, id)).transpose()? {
        Some(Admission::Wanted(ledger)) => ledger,
        Some(Admission::Repeat(span)) => return Ok(Ok(span)),
        Some(Admission::Conflict(conflict)) => return Ok(Err(conflict)),
        None => {
            importer.begin_span();
            Ledger::default()
        }
    };
    let mut writer = BatchWriter { store, importer, to_skip: ledger.stored, ledger, mark: None };
    write(&mut writer)?;
    let ledger = writer.ledger.whole();
    importer.commit(ledger.encode())?;
    Ok(Ok(importer.span()))
}

/// Takes a batch's records, and stores those that an earlier attempt has not.
pub struct BatchWriter<'a> {
    store: &'a dyn Store,
    importer: &'a mut Importer,
    ledger: Ledger,
    to_skip: usize,
    mark: Option<OriginMark>,
}

impl BatchWriter<'_> {
    /// It is kept with the `seq` of the batch's records, and told in a conflict.
    pub fn set_mark(&mut self, mark: Option<OriginMark>) {
        self.mark = mark;
    }

    /// Takes the batch's next records, and returns those that were new.
    pub fn push<'a, 'b>(&mut self, records: &'a [Imported<'b>]) -> Result<&'a [Imported<'b>]> {
        let (stored, new) = records.split_at(self.to_skip.min(records.len()));
        stored.iter().for_each(|record| self.remind(record));
        self.to_skip -= stored.len();
        let mut sources = Vec::new();
        for record in new.iter().filter(|record| *record.kind == Kind::Line) {
            if sources.len() < RECALLED_SOURCES && !sources.contains(&record.source) {
                sources.push(record.source);
                self.importer.recall_for(self.store, record);
            }
        }
        let after = |count: usize| {
            let origin = new[..count].iter().rev().find_map(|record| record.origin);
            self.ledger.advanced(count, origin.map(|origin| (origin.seq, self.mark)))
        };
        self.importer.push(new, |index| after(index).encode())?;
        self.ledger = after(new.len());
        Ok(new)
    }

    /// Shows the masker a record that is stored already, so that a secret which began there is
    /// still masked. None of a settled one must wait again.
    fn remind(&mut self, record: &Imported<'_>) {
        let Imported { source, text, .. } = *record;
        match record.kind {
            Kind::Line if record.settle => self.importer.remind_settled(source, text),
            Kind::Line if record.partial => self.importer.remind(source, text),
            Kind::Line => self.importer.remind(source, &[text, b"\n"].concat()),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::super::Origin;
    use super::super::tests::Rig;
    use super::*;

    fn key() -> CheckpointKey {
        CheckpointKey::Producer(b"p".to_vec())
    }

    fn id(number: u64, checksum: u32) -> Option<BatchId> {
        Some(BatchId { number, checksum })
    }

    fn records(texts: &[impl AsRef<[u8]>]) -> Vec<Imported<'_>> {
        Vec::from_iter(texts.iter().map(|text| Imported::line(0, "a", text.as_ref())))
    }

    /// Enough for several blocks.
    fn many_lines() -> Vec<String> {
        Vec::from_iter((0..3000).map(|number| format!("{number} {}", "x ".repeat(300))))
    }

    /// As a new process would.
    fn append(rig: &Rig, id: Option<BatchId>, records: &[Imported<'_>]) -> BatchOutcome {
        let write = |writer: &mut BatchWriter<'_>| writer.push(records).map(drop);
        BatchAppender::new(rig.destination()).append(&rig.store, Some(key()), id, write).unwrap()
    }

    /// Stores the blocks that the records fill, and not the rest.
    fn crash_after(rig: &Rig, id: Option<BatchId>, records: &[Imported<'_>]) {
        let write = |writer: &mut BatchWriter<'_>| {
            writer.push(records)?;
            Err(io::Error::other("crash").into())
        };
        let mut appender = BatchAppender::new(rig.destination());
        assert!(appender.append(&rig.store, Some(key()), id, write).is_err());
        drop(appender);
        assert!((1..records.len()).contains(&rig.lines().len()));
    }

    #[test]
    fn a_repeat_gets_the_first_answer_and_stores_nothing() {
        let rig = Rig::new();
        for _ in 0..2 {
            assert_eq!(append(&rig, id(1, 7), &records(&["a", "b"])), Ok(Some((1, 2))));
            assert_eq!(append(&rig, id(2, 8), &records(&["c"])), Ok(Some((3, 3))));
        }
        assert_eq!(rig.lines(), ["a", "b", "c"]);
    }

    #[test]
    fn a_batch_without_an_id_is_always_new() {
        let rig = Rig::new();
        assert_eq!(append(&rig, None, &records(&["a"])), Ok(Some((1, 1))));
        assert_eq!(append(&rig, None, &records(&["a"])), Ok(Some((2, 2))));
    }

    #[test]
    fn an_old_number_or_another_checksum_is_a_conflict_that_tells_the_progress() {
        let rig = Rig::new();
        let origin = Some(Origin { seq: 40, continues: None });
        append(&rig, id(5, 7), &[Imported { origin, ..Imported::line(0, "a", b"a") }]).unwrap();
        for (batch, checksum) in [(5, 8), (4, 7)] {
            let conflict = Conflict { batch, latest_batch: 5, origin_seq: 40, origin_mark: None };
            assert_eq!(append(&rig, id(batch, checksum), &records(&["b"])), Err(conflict));
        }
        assert_eq!(rig.lines(), ["a"]);
    }

    #[test]
    fn a_batch_that_was_half_stored_is_completed() {
        let (rig, lines) = (Rig::new(), many_lines());
        crash_after(&rig, id(1, 7), &records(&lines));
        assert_eq!(append(&rig, id(1, 7), &records(&lines)), Ok(Some((1, 3000))));
        assert!(rig.lines() == lines);
    }

    #[test]
    fn a_conflict_closes_a_batch_that_was_half_stored() {
        let (rig, lines) = (Rig::new(), many_lines());
        crash_after(&rig, id(1, 7), &records(&lines));
        let stored = rig.lines();
        assert!(append(&rig, id(1, 8), &records(&["other"])).is_err());
        assert!(append(&rig, id(1, 7), &records(&lines)).is_err());
        assert!(rig.lines() == stored);
    }

    #[test]
    fn an_append_that_is_overtaken_stores_only_what_the_other_has_not() {
        let (rig, lines) = (Rig::new(), many_lines());
        let (records, mut new_counts) = (records(&lines), Vec::new());
        let write = |writer: &mut BatchWriter<'_>| {
            if new_counts.is_empty() {
                crash_after(&rig, id(1, 7), &records);
            }
            let pushed = writer.push(&records).map(<[_]>::len);
            new_counts.push(pushed.as_ref().ok().copied());
            pushed.map(drop)
        };
        let mut appender = BatchAppender::new(rig.destination());
        let outcome = appender.append(&rig.store, Some(key()), id(1, 7), write);
        assert_eq!(outcome.unwrap(), Ok(Some((1, 3000))));
        assert!(matches!(new_counts[..], [None, Some(1..3000)]), "{new_counts:?}");
        assert!(rig.lines() == lines);
    }

    /// A batch that is repeated across an upgrade is judged by these bytes.
    #[test]
    fn the_stored_ledger_is_as_the_format_specifies() {
        let rig = Rig::new();
        append(&rig, id(1, 0x0a0b_0c0d), &records(&["a", "b"])).unwrap();
        append(&rig, id(300, 7), &records(&["c"])).unwrap();
        let importer = Importer::new(rig.destination(), Some(key())).unwrap();
        let latest = [1, 1, 0xac, 2, 7, 0, 0, 0, 1, 0];
        let earlier = [1, 0x0d, 0x0c, 0x0b, 0x0a, 1, 2];
        assert_eq!(importer.position().unwrap(), [&latest[..], &earlier].concat());
    }
}
