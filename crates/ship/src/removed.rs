//! Tells a server of what was removed here before it had been shipped.
//!
//! The gap is the removed stream's last batch, under that stream's producer. So the server's own word
//! on how far it had come makes the count exact, however far the saved progress lagged.

use serde_json::json;
use tailspool_client::{Client, Delivery, Failure, ShippedBatch};
use tailspool_common::{counted, rfc3339};
use tailspool_journal::removals::mark_reported;
use tailspool_journal::{
    Identity, Position, Removal, RemovalReason, Store, StreamInfo, StreamName, StreamState,
    is_tool_result,
};
use tailspool_query::{Error, describe_removal};
use tailspool_streams::ProducerBatch;

use super::ShipError;
use super::progress::{Progress, key_for};
use super::server::{Report, ask};

/// The removals that a shipper of everything has yet to tell of. A run's gap stands for the tool results
/// that went with it. With `may_have_lost` it adds those that the server has given a receipt for.
pub(super) fn unreported(client: &Client, store: &dyn Store, may_have_lost: bool) -> Vec<Removal> {
    let key = key_for(client.url());
    let mut removals = store.all_removals().unwrap_or_default();
    removals.retain(|removal| {
        let saved = Progress::at_removal(removal, &key);
        let has_receipt = saved.as_ref().is_some_and(|saved| saved.receipt.is_some());
        if may_have_lost && has_receipt && !is_tool_result(&removal.labels) {
            return true;
        }
        let was_begun = saved.as_ref().is_some_and(|saved| saved.batch > 1);
        !removal.reported_to.contains(&key)
            && (was_begun || !removal.with_run)
            && needs_gap(removal, saved.map(|saved| saved.position))
    });
    removals
}

/// Tells of each removed stream of the name once, oldest first, and returns them all. `current` is the
/// stream that has the name now, and `known` a later progress than was saved.
pub(super) fn report(
    client: &Client,
    store: &dyn Store,
    name: &StreamName,
    current: Option<Identity>,
    known: Option<&Progress>,
) -> Result<Vec<Removal>, ShipError> {
    let key = key_for(client.url());
    let mut removals = store.removals(name).map_err(Error::from)?;
    removals.retain(|removal| current.is_none() || removal.identity() != current);
    for removal in removals.iter().filter(|removal| !removal.reported_to.contains(&key)) {
        let saved = Progress::at_removal(removal, &key);
        let known = known.filter(|known| Some(known.position.identity) == removal.identity());
        let sent = send_gap(client, removal, known.or(saved.as_ref()));
        // What the token does not reach must not hold up the name for ever.
        let is_out_of_reach = sent.as_ref().is_err_and(|failure| {
            matches!(failure.status, Some(403 | 404)) && failure.code != "scope_missing"
        });
        if sent.is_ok() || is_out_of_reach {
            // If this fails, the server knows the batch again.
            let _ = mark_reported(store, removal, &key);
        }
        // Deleting a stream is how a user ends the complaints about it.
        if !(is_out_of_reach && removal.reason == RemovalReason::Deleted) {
            sent?;
        }
    }
    Ok(removals)
}

/// Sends a gap for what the server has lost of the removed streams of the name, as by a restore.
pub(super) fn report_lost(
    client: &Client,
    store: &dyn Store,
    name: &StreamName,
    current: Option<Identity>,
) -> Result<(), Failure> {
    let key = key_for(client.url());
    for removal in store.removals(name).unwrap_or_default() {
        let stream = removal.stream.as_ref().filter(|stream| Some(stream.identity) != current);
        let Some((stream, saved)) = stream.zip(Progress::at_removal(&removal, &key)) else {
            continue;
        };
        if saved.receipt.is_none()
            || client.delivery(name, saved.receipt.as_deref())? != Delivery::Lost
        {
            continue;
        }
        let has_records = client.delivery(name, None)? == Delivery::Unknown;
        let told =
            has_records.then(|| ask(client, name, &stream.identity.producer())).transpose()?;
        let (latest_batch, last_seq) = told.map_or((0, 0), |told| (told.latest_batch, told.seq));
        let next_seq = last_seq.saturating_add(1).max(saved.removed_before);
        if next_seq < stream.next_seq {
            let start = Progress::at(Position::at(&stream.remains(), next_seq));
            send_gap(
                client,
                &removal,
                Some(&Progress { batch: latest_batch.saturating_add(1), ..start }),
            )?;
            let _ = mark_reported(store, &removal, &key);
        }
    }
    Ok(())
}

/// How many of its records lay after the position, or after its start.
fn unshipped(removal: &Removal, shipped: Option<Position>) -> Option<u64> {
    let stream = removal.stream.as_ref()?;
    shipped.map_or(Some(stream.next_seq - 1), |position| stream.records_after(&position))
}

fn needs_gap(removal: &Removal, shipped: Option<Position>) -> bool {
    let had_writer = removal.stream.as_ref().is_some_and(|it| it.state == StreamState::Running);
    had_writer || unshipped(removal, shipped) != Some(0)
}

fn send_gap(
    client: &Client,
    removal: &Removal,
    progress: Option<&Progress>,
) -> Result<(), Failure> {
    let mut shipped = progress.map(|progress| progress.position);
    if !needs_gap(removal, shipped) {
        return Ok(());
    }
    let Removal { name, labels, stream, time, .. } = removal;
    let Some(stream) = stream else {
        let batch = ProducerBatch { producer: &format!("ship-removed-{time:x}"), number: 1 };
        return client.post_batch(name, batch, &gap_line(removal, None), false).map(drop);
    };
    let info = StreamInfo { snapshot: stream.remains(), labels: labels.clone(), disk_bytes: 0 };
    // Labels first, since they choose the tenant.
    client.report(name, &Report::new(&info, None))?;
    let producer = &stream.identity.producer();
    let mut number = progress.map_or(1, |progress| progress.batch);
    while needs_gap(removal, shipped) {
        let line = gap_line(removal, unshipped(removal, shipped));
        let batch = ShippedBatch::plain(ProducerBatch { producer, number }, &line);
        match client.ship_batch(name, ShippedBatch { written: Some(stream.updated), ..batch }) {
            Err(Failure { progress: Some(told), .. }) if told.latest_batch >= number => {
                shipped = Some(Position::at(&info.snapshot, told.seq.saturating_add(1)));
                number = told.latest_batch.saturating_add(1);
            }
            sent => {
                sent?;
                break;
            }
        }
    }
    client.report(name, &Report::new(&info, Some(info.snapshot.state)))
}

fn gap_line(removal: &Removal, lost: Option<u64>) -> Vec<u8> {
    let missing = lost.map_or("records may be missing".into(), |lost| {
        format!("{} had not been shipped", counted(lost, "record"))
    });
    let text = format!("{missing}: where it was recorded, {}", describe_removal(removal));
    let time = rfc3339(removal.time);
    let mut gap = json!({"kind": "gap", "reason": "replaced", "time": time, "text": text});
    if let Some(lost) = lost {
        gap["lost"] = lost.into();
    }
    if let Some(stream) = removal.stream.as_ref().filter(|stream| stream.next_seq > 1) {
        gap["seq"] = (stream.next_seq - 1).into();
    }
    format!("{gap}\n").into()
}
