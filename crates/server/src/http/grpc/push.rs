//! `PushSandboxLogs`. Each message is stored whole and in order, or ends the call; those before it stay.

use std::borrow::Cow;
use std::sync::Arc;

use futures_util::{FutureExt, StreamExt};
use prost::Message;
use tailspool_journal::{Detail, StreamName};
use tailspool_view::JsonRecord;
use tailspool_wire::openshell::Entry;
use tailspool_wire::openshell::v1::PushSandboxLogsRequest;
use tonic::{Status, Streaming};

use super::{selecting, stopping};
use crate::access::{Caller, Patience, Scope};
use crate::problem::{Code, Problem, Result};
use crate::reading::revoked;
use crate::writing::Batch;

/// What gRPC's own servers take.
pub(super) const MAX_MESSAGE_BYTES: usize = 4 << 20;
const MAX_LINES: usize = 100_000;
/// Messages that have already come share one sync, up to about this much.
const GATHERED_BYTES: usize = 256 * 1024;

type Received = std::result::Result<PushSandboxLogsRequest, Status>;

pub(super) async fn push(
    caller: &Arc<Caller>,
    messages: Streaming<PushSandboxLogsRequest>,
) -> Result<()> {
    caller.work(Patience::Bounded, |caller| caller.require(Scope::Write, None)).await?;
    let (session, mut messages) = (caller.session(), messages.fuse());
    loop {
        let first = tokio::select! {
            biased;
            () = session.cancelled() => return caller.confirm_revoked().await.and(Err(revoked())),
            () = caller.service.stopping.cancelled() => return Err(stopping()),
            first = messages.next() => first,
        };
        let (mut next, mut gathered, mut bytes) = (first, Vec::new(), 0);
        while let Some(message) = next {
            bytes += message.as_ref().map_or(GATHERED_BYTES, |message| message.encoded_len() + 1);
            gathered.push(message);
            next = (bytes < GATHERED_BYTES).then(|| messages.next().now_or_never()?).flatten();
        }
        if gathered.is_empty() {
            return Ok(());
        }
        // A sandbox does not send a batch again, so it is made to wait and never refused for haste.
        caller.work(Patience::Endless, move |caller| store(caller, gathered)).await?;
        caller.pace().await;
    }
}

fn store(caller: &Caller, messages: Vec<Received>) -> Result<()> {
    let (mut runs, mut outcome) = (Vec::<(StreamName, Vec<Entry>)>::new(), Ok(()));
    for message in messages {
        match (message.map_err(unreadable).and_then(entries), runs.last_mut()) {
            (Ok((name, entries)), Some(run)) if run.0 == name => run.1.extend(entries),
            (Ok(run), _) => runs.push(run),
            (Err(problem), _) => {
                outcome = Err(problem);
                break;
            }
        }
    }
    for (name, entries) in runs {
        let records = Box::new(entries.into_iter().map(record));
        caller.append(&name, Batch { records, source: "gateway", producer: None })?;
    }
    outcome
}

fn entries(message: PushSandboxLogsRequest) -> Result<(StreamName, Vec<Entry>)> {
    if message.logs.len() > MAX_LINES {
        return Err(too_large());
    }
    for (index, line) in message.logs.iter().enumerate() {
        selecting::time(&format!("logs[{index}].event_time"), line.event_time, line.timestamp_ms)?;
    }
    Ok((message.sandbox_id.parse()?, message.logs.into_iter().map(Entry::from).collect()))
}

fn record(entry: Entry) -> JsonRecord<'static> {
    let Entry { time, source, kind, level, text, fields } = entry;
    JsonRecord {
        time,
        source: Some(source.into()),
        level,
        text: Cow::Owned(text.into_bytes()),
        detail: (!fields.is_empty()).then_some(Detail { kind, fields }),
        ..JsonRecord::default()
    }
}

fn unreadable(status: Status) -> Problem {
    match status.code() {
        tonic::Code::OutOfRange | tonic::Code::ResourceExhausted => too_large(),
        _ => Code::BodyInvalid.because(format!("a message cannot be read: {}", status.message())),
    }
}

fn too_large() -> Problem {
    Code::TooLarge.because("a message may take 4 MiB and hold 100,000 lines; send smaller ones")
}
