//! Finds out where the server is, when that is not where the sender left it.

use tailspool_client::{Client, Delivery, Failure, ProducerProgress, ShippedBatch};
use tailspool_journal::{Position, Snapshot, StreamInfo, StreamName};
use tailspool_streams::ProducerBatch;

use super::{Report, Sender, SenderState};
use crate::progress::Progress;
use crate::removed;

impl Sender {
    /// Takes the progress back if the server has lost some of what it acknowledged.
    pub(super) fn check(&self, info: &StreamInfo, state: &mut SenderState) -> Result<(), Failure> {
        let (stream, progress) = (&info.snapshot, &mut state.progress);
        let is_only_reported = progress.position.seq == 1 && progress.reported != 0;
        if progress.position.seq <= progress.removed_before
            && progress.receipt.is_none()
            && !is_only_reported
        {
            let is_behind = progress.position.seq < stream.next_seq;
            return if is_behind { self.pass_removed(info, state) } else { Ok(()) };
        }
        match self.client.delivery(&self.name, progress.receipt.as_deref())? {
            Delivery::Kept => {}
            Delivery::Removed => {
                (progress.removed_before, progress.receipt) = (progress.position.seq, None);
                state.announced = None;
                self.pass_removed(info, state)?;
            }
            // As with no saved progress, the first batch meets a conflict that says where to go on.
            Delivery::Lost => {
                removed::report_lost(
                    &self.client,
                    &*self.store,
                    &self.name,
                    Some(stream.identity),
                )?;
                let start = Position::at(stream, progress.removed_before);
                *progress = Progress { removed_before: start.seq, ..Progress::at(start) };
                (state.announced, state.has_lost) = (None, true);
                state.head_starts.forget_answers();
            }
            Delivery::Unknown => {
                match ask(&self.client, &self.name, &stream.identity.producer())? {
                    // The token's subject is new, and the stream has our records under the old one.
                    told if told.seq == 0 => progress.receipt = told.receipt,
                    told => state.follow_conflict(told, stream),
                }
            }
        }
        Ok(())
    }

    /// Moves on past what the server has had and removed. The saved progress may lag, or be missing.
    fn pass_removed(&self, info: &StreamInfo, state: &mut SenderState) -> Result<(), Failure> {
        let stream = &info.snapshot;
        let removed = self.client.removed_of(&self.name, &stream.identity.producer())?;
        if let Some(told) = removed.filter(|told| told.seq >= state.progress.position.seq) {
            state.follow_conflict(told, stream);
            state.progress.removed_before = state.progress.position.seq;
            // A report would make the stream again.
            state.progress.reported = Report::new(info, Some(stream.state)).checksum();
        }
        Ok(())
    }
}

impl SenderState {
    /// Goes on from where the server says that it is.
    pub(super) fn follow_conflict(&mut self, told: ProducerProgress, stream: &Snapshot) {
        let (progress, next) = (&mut self.progress, told.seq.saturating_add(1));
        progress.position = match told.mark {
            _ if told.seq == 0 => Position::at(stream, progress.removed_before),
            // If our store was restored since, the epoch shows it, and reading from there gives a gap.
            Some((epoch, end)) => {
                let seq = next.min(end).max(1);
                let gaps_told = u16::try_from(next - seq).unwrap_or(0);
                Position { epoch, gaps_told, ..Position::at(stream, seq) }
            }
            None if self.progress_store.saved.is_some() => {
                Position { epoch: progress.position.epoch, ..position_after(told.seq, stream) }
            }
            None => position_after(told.seq, stream),
        };
        progress.batch = told.latest_batch.saturating_add(1);
        progress.receipt = told.receipt;
        progress.removed_before = progress.removed_before.min(progress.position.seq);
    }
}

/// How far a producer has come. Its first batch had records, so an empty one is a conflict.
pub(crate) fn ask(
    client: &Client,
    name: &StreamName,
    producer: &str,
) -> Result<ProducerProgress, Failure> {
    let numbered = ProducerBatch { producer, number: 1 };
    match client.ship_batch(name, ShippedBatch::plain(numbered, &[])) {
        Ok(receipt) => Ok(ProducerProgress { latest_batch: 1, seq: 0, mark: None, receipt }),
        Err(Failure { progress: Some(told), .. }) => Ok(*told),
        Err(failure) => Err(failure),
    }
}

/// The numbers just past a stream's end are those of the gaps that no writer has stored yet.
fn position_after(seq: u64, stream: &Snapshot) -> Position {
    let next = seq.saturating_add(1);
    let unstored = u16::try_from(next.saturating_sub(stream.next_seq)).ok();
    let gaps_told =
        unstored.filter(|&told| usize::from(told) <= stream.unstored.len()).unwrap_or(0);
    Position { gaps_told, ..Position::at(stream, next - u64::from(gaps_told)) }
}
