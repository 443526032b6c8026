//! Copies a stream that is recorded in memory to the disk, block by block, as soon as the disk works.
//!
//! The writers go on in memory, so their numbers and checkpoints stay true. After any failure the next
//! call goes on where this one stopped, and what memory has dropped meanwhile becomes an `overflow` gap.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tailspool_intake::{Destination, Importer};
use tailspool_journal::removals::SHIPPER_PREFIX;
use tailspool_journal::{
    Appender, Batch, Checkpoint, CheckpointKey, Decoder, Detail, Encoder, GapReason, Link, Record,
    Result, Role, RunStatus, Seek, Store, StreamName, WriterOptions, now,
};
use tailspool_mask::Rules;

use super::head_start::{HeadStarts, Stretch};

const SYNC_INTERVAL: Duration = Duration::from_millis(400);

pub struct Mirror {
    pub(super) memory: Arc<dyn Store>,
    pub(super) disk: Arc<dyn Store>,
    pub(super) name: StreamName,
    /// Its labels are those that the disk has been given.
    options: WriterOptions,
    appender: Option<Arc<dyn Appender>>,
    /// In memory.
    next_seq: u64,
    run: Option<RunStatus>,
    copied: HeadStarts,
    /// The note on disk has the records before this one, in memory.
    noted_seq: u64,
    unsynced_since: Option<Instant>,
    encoder: Encoder,
}

impl Mirror {
    /// The labels are taken from the stream in memory, where they are masked.
    pub fn new(
        memory: Arc<dyn Store>,
        disk: Arc<dyn Store>,
        name: StreamName,
        options: WriterOptions,
    ) -> Self {
        Self {
            memory,
            disk,
            name,
            options,
            appender: None,
            next_seq: 1,
            run: None,
            copied: HeadStarts::default(),
            noted_seq: 1,
            unsynced_since: None,
            encoder: Encoder::fast(),
        }
    }

    pub(super) fn has_opened(&self) -> bool {
        self.appender.is_some()
    }

    pub(super) fn has_copied(&self) -> bool {
        self.next_seq > 1
    }

    /// Copies all that memory has now. `on_progress` hears of each block.
    pub(super) fn catch_up(&mut self, on_progress: &dyn Fn()) -> Result<()> {
        let appender = self.open()?;
        let mut reader = self.memory.open_reader(&self.name);
        let stream = reader.snapshot()?;
        let producer = stream.identity.producer();
        let (mut decoder, mut batch) = (Decoder::default(), Batch::default());
        while self.next_seq < stream.next_seq
            && let Some(block) = reader.block(Seek::From(self.next_seq))?
        {
            let (start, mut end) = (block.header.first_seq, block.header.end_seq());
            if start == self.next_seq && decoder.decode(&block, &mut batch) {
                self.adapt(&mut batch);
            } else {
                end = if start > self.next_seq { start } else { end };
                batch = gap(end - self.next_seq);
            }
            let (first, count) =
                (appender.append(&self.encoder.encode(&batch))?, batch.len() as u64);
            let (producer, on_disk) = (producer.clone(), first..first + count);
            self.copied.add(Stretch { producer, first_in_memory: end - count, on_disk });
            self.next_seq = end;
            self.unsynced_since.get_or_insert_with(Instant::now);
            on_progress();
        }
        if let Some(run) = stream.run.filter(|&run| Some(run) != self.run) {
            appender.set_run(run)?;
            self.run = Some(run);
        }
        if self.unsynced_since.is_some_and(|since| since.elapsed() >= SYNC_INTERVAL) {
            appender.sync()?;
            appender.maintain()?;
            self.unsynced_since = None;
        }
        Ok(())
    }

    /// Says on disk that all that is copied may have been shipped from memory.
    pub(super) fn note_head_start(&mut self) -> Result<()> {
        if self.noted_seq == self.next_seq {
            return Ok(());
        }
        let guest = Destination::open(&*self.disk, &self.name, guest(), Arc::new(Rules::none()))?;
        let mut importer = Importer::new(guest, Some(HeadStarts::key()))?;
        let mut noted = HeadStarts::decode(importer.position().map(Vec::from));
        let ours = &self.copied.stretches;
        noted.stretches.retain(|old| ours.first().is_none_or(|new| old.producer != new.producer));
        ours.iter().for_each(|stretch| noted.add(stretch.clone()));
        importer.commit(noted.encode())?;
        self.noted_seq = self.next_seq;
        Ok(())
    }

    /// Once all is copied. The checkpoints tell a collector what the run has recorded of a session.
    pub(super) fn close(&mut self) -> Result<()> {
        let appender = self.open()?;
        let in_memory = self.memory.open_writer(&self.name, &guest())?;
        for key in
            in_memory.source_keys()?.into_iter().filter(|key| !key.starts_with(SHIPPER_PREFIX))
        {
            let mut batch = Batch::default();
            if let Some(Checkpoint { key, value, .. }) =
                in_memory.checkpoint(&CheckpointKey::Source(key))?
                && batch.set_checkpoint(Checkpoint::new(key, value))
            {
                // The records are whole without it.
                let _ = appender.append(&self.encoder.encode(&batch));
            }
        }
        appender.close()
    }

    fn open(&mut self) -> Result<Arc<dyn Appender>> {
        let labels = self.memory.info(&self.name)?.labels;
        let Some(appender) = &self.appender else {
            self.options.labels = labels;
            return Ok(self
                .appender
                .insert(self.disk.open_writer(&self.name, &self.options)?)
                .clone());
        };
        if labels != self.options.labels {
            let labelling = WriterOptions { labels: labels.clone(), ..guest() };
            self.disk.open_writer(&self.name, &labelling)?.close()?;
            self.options.labels = labels;
        }
        Ok(appender.clone())
    }

    /// Takes its checkpoints out, and gives its links to earlier blocks the disk's numbers.
    fn adapt(&self, batch: &mut Batch) {
        batch.clear_checkpoints();
        for index in 0..batch.len() {
            let Some(Link::Seq(seq)) = batch.record(index).link else { continue };
            let holding = |it: &Stretch| it.seq_on_disk(seq).filter(|seq| it.on_disk.contains(seq));
            let on_disk = self.copied.stretches.iter().rev().find_map(holding);
            batch.relink(index, Link::Seq(on_disk.unwrap_or(0)));
        }
    }
}

fn guest() -> WriterOptions {
    WriterOptions { role: Role::Guest, ..WriterOptions::default() }
}

fn gap(lost: u64) -> Batch {
    let (mut batch, detail) = (Batch::default(), Detail::gap(GapReason::Overflow, Some(lost)));
    let fits = batch.push(&Record { time: now(), detail: Some(&detail), ..Record::default() });
    debug_assert!(fits, "the block is empty");
    batch
}
