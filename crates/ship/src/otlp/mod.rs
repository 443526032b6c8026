//! Ships to a receiver of OTLP/HTTP, where each record arrives at least once.
//!
//! The position moves only on a success, partial or whole. OTLP has no way to ask what arrived, so a
//! batch whose answer was lost is sent again, as is one whose position was not saved before a kill.

mod receiver;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tailspool_common::grouped;
use tailspool_journal::removals::mark_reported;
use tailspool_journal::{
    Position, Removal, Store, StreamInfo, StreamName, StreamState, open_pinned,
};
use tailspool_otlp::Export;
use tailspool_parse::content::ContentRule;
use tailspool_query::{Error, Filter, Range, Reader, Scan};

pub use self::receiver::OtlpReceiver;
use self::receiver::Sent;
use super::progress::{Progress, ProgressStore, key_for};
use super::{STEP_TIME, ShipError, Shipment, Step, Target};

/// Within what receivers, and the proxies before them, take by default.
const BATCH_BYTES: usize = 768 << 10;
const BATCH_RECORDS: usize = 4096;
const SAVE_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct ToOtlp {
    pub receiver: Arc<OtlpReceiver>,
    /// Hears of what the receiver rejected, which is not sent again.
    pub notice: fn(&str),
}

impl ToOtlp {
    /// What its progress is saved under.
    fn name(&self) -> String {
        format!("otlp {}", self.receiver.url())
    }
}

impl Target for ToOtlp {
    fn shipment(
        &self,
        store: Arc<dyn Store>,
        name: &StreamName,
        follow: bool,
    ) -> Box<dyn Shipment> {
        Box::new(Exporter {
            progress_store: ProgressStore::new(store.clone(), name.clone(), &self.name()),
            target: self.clone(),
            store,
            name: name.clone(),
            follow,
            batch_bytes: BATCH_BYTES,
            position: None,
            first_end: None,
            last_notice: String::new(),
        })
    }

    fn takes_tool_results(&self) -> bool {
        false
    }

    fn unreported_removals(&self, store: &dyn Store, _: bool) -> Vec<Removal> {
        let (mut removals, key) = (store.all_removals().unwrap_or_default(), key_for(&self.name()));
        removals.retain(|removal| {
            let begun = removal.stream.as_ref().zip(Progress::after_removal(removal, &key));
            begun.is_some_and(|(stream, position)| stream.was_missed_at(&position))
        });
        removals
    }
}

struct Exporter {
    target: ToOtlp,
    store: Arc<dyn Store>,
    name: StreamName,
    follow: bool,
    batch_bytes: usize,
    /// After all that has been acknowledged. If the stream is replaced, reading from it says so.
    position: Option<Position>,
    /// Where the stream ended at the first look, which is as far as a shipper goes that does not follow.
    first_end: Option<u64>,
    progress_store: ProgressStore,
    last_notice: String,
}

impl Shipment for Exporter {
    fn step(&mut self, unsent: &dyn Fn(u64)) -> Result<Step, ShipError> {
        let mut info = match self.store.info(&self.name).map_err(Error::from) {
            Err(error) if error.is_not_found() => return self.send_gap(unsent),
            info => info?,
        };
        if self.position.is_none() {
            let saved = self.progress_store.load().map(|progress| progress.position);
            self.position = saved.or_else(|| self.progress_store.after_removals());
            // Loading has stored the gaps of writers that died.
            info = self.store.info(&self.name).map_err(Error::from)?;
        }
        if self.position.is_some_and(|position| position.identity != info.snapshot.identity) {
            self.progress_store.close();
            self.first_end = None;
        }
        let live = info.snapshot.state == StreamState::Running;
        let sent = self.send(&info, unsent);
        let goes_on = sent.as_ref().is_ok_and(|&more| more || live && self.follow);
        if !goes_on || self.progress_store.is_due(SAVE_INTERVAL) {
            self.save();
        }
        if !goes_on {
            self.progress_store.close();
        }
        Ok(Step { more: sent?, live, ..Step::default() })
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        self.save();
    }
}

impl Exporter {
    /// For a stream that was removed after some of it had been sent.
    fn send_gap(&mut self, unsent: &dyn Fn(u64)) -> Result<Step, ShipError> {
        self.position = self.position.or_else(|| self.progress_store.after_removals());
        let last = self.store.removals(&self.name).map_err(Error::from)?.pop();
        let removal = last.filter(|_| self.position.is_some()).ok_or(ShipError::Missing)?;
        let snapshot = removal.stream.as_ref().ok_or(ShipError::Missing)?.remains();
        self.send(&StreamInfo { snapshot, labels: removal.labels.clone(), disk_bytes: 0 }, unsent)?;
        // If this fails, the gap is sent again.
        let _ = mark_reported(&*self.store, &removal, &key_for(&self.target.name()));
        Ok(Step::default())
    }

    /// Says whether more is left.
    fn send(&mut self, info: &StreamInfo, unsent: &dyn Fn(u64)) -> Result<bool, ShipError> {
        let (stream, name, store) = (&info.snapshot, self.name.clone(), self.store.clone());
        let start = *self.position.get_or_insert_with(|| Position::at(stream, 1));
        let first_end = *self.first_end.get_or_insert(stream.next_seq);
        let range = Range { cursor: Some(start), ..Range::default() };
        let open = || open_pinned(&*store, &name, stream.identity);
        let mut scan = Scan::open_with(&open, &name, &range, Filter::default())?;
        let started = Instant::now();
        loop {
            unsent(scan.remaining().count() as u64);
            let mut export = Export::default();
            while export.bytes() < self.batch_bytes && export.count() < BATCH_RECORDS {
                let Some(position) = scan.peek()?.is_some().then(|| scan.position()) else { break };
                let Some(item) = scan.peek()? else { break };
                // A record's own epoch, which the position before it need not have.
                let epoch = stream.epochs.at(position.seq);
                export.add(&item, Position { epoch, ..position }, ContentRule::of(&info.labels));
                scan.advance();
            }
            let (count, bytes) = (export.count(), export.bytes());
            if count == 0 {
                self.position = Some(scan.position());
                return Ok(false);
            }
            match self.target.receiver.send(export.encode(&name, &info.labels))? {
                Sent::Taken { rejected, message } => self.tell_rejection(rejected, count, &message),
                Sent::TooLarge if count > 1 => {
                    self.batch_bytes = (bytes.min(self.batch_bytes) / 2).max(1);
                    return Ok(true);
                }
                Sent::TooLarge => {
                    let limit = "the receiver finds even one record too large; raise its limit";
                    return Err(ShipError::Final(limit.into()));
                }
            }
            self.position = Some(scan.position());
            if started.elapsed() >= STEP_TIME {
                return Ok(self.follow || scan.position().seq < first_end);
            }
        }
    }

    fn tell_rejection(&mut self, rejected: u64, count: usize, message: &str) {
        let name = &self.name;
        if rejected > 0 {
            let (rejected, count) = (grouped(rejected), grouped(count as u64));
            (self.target.notice)(&format!(
                "the receiver rejected {rejected} of {count} records of {name}, which are not sent \
                 again: {message}"
            ));
        } else if !message.is_empty() && message != self.last_notice {
            (self.target.notice)(&format!("the receiver took {name} with a warning: {message}"));
            self.last_notice = message.into();
        }
    }

    fn save(&mut self) {
        let Some(position) = self.position.filter(|position| position.seq > 1) else { return };
        if self.progress_store.save(Progress::at(position)) {
            return;
        }
        let name = &self.name;
        let failed = format!(
            "cannot save how far {name} has been shipped; it will be sent again after a restart"
        );
        if failed != self.last_notice {
            (self.target.notice)(&failed);
            self.last_notice = failed;
        }
    }
}
