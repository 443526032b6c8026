//! `PushSandboxLogs`. Each message is stored whole and in order, or ends the call; those before it stay.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use prost::Message;
use tailspool_journal::{Detail, StreamName};
use tailspool_openshell::LogEntry;
use tailspool_openshell::v1::PushSandboxLogsRequest;
use tailspool_query::JsonRecord;

use super::framing::{MessageReader, messages, too_large};
use super::{params, stopping};
use crate::access::{Caller, Scope};
use crate::problem::{Code, Problem, Result};
use crate::writing::{Batch, storing_cost};

const MAX_LINES: usize = 100_000;
/// An empty line, as a message and as an entry.
const LINE_BYTES: usize = 512;
/// How many times its size the shortest field takes once it is decoded.
const FIELD_GROWTH: usize = 24;

/// Counts a message's lines without making them, since an empty one grows a hundredfold.
#[derive(Message)]
struct LineCount {
    #[prost(message, repeated, tag = "2")]
    logs: Vec<()>,
}

pub(super) async fn push(caller: &Arc<Caller>, body: Body) -> Result<()> {
    caller.work(|caller| caller.require(Scope::Write, None)).await?;
    let (session, reader) = (caller.session(), MessageReader::new(body));
    loop {
        let batch = tokio::select! {
            biased;
            () = session.cancelled() => return Err(caller.cancellation().await),
            () = caller.service.stopping.cancelled() => return Err(stopping()),
            batch = reader.next_batch(caller) => batch?,
        };
        let Some(batch) = batch else { return Ok(()) };
        // A sandbox does not send a batch again, so it is made to wait and never refused for haste.
        batch.process(caller, Duration::MAX, cost, store).await?;
        caller.subject.pace().await;
    }
}

fn cost(batch: &[u8]) -> usize {
    let count = |message| LineCount::decode(message).map_or(0, |count| count.logs.len());
    let lines = messages(batch).map(count).sum::<usize>();
    storing_cost(batch.len()) + lines * LINE_BYTES + batch.len() * FIELD_GROWTH
}

fn store(caller: &Caller, batch: &[u8]) -> Result<()> {
    let (mut runs, mut outcome) = (Vec::<(StreamName, Vec<LogEntry>)>::new(), Ok(()));
    for message in messages(batch) {
        match (entries(message), runs.last_mut()) {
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

fn entries(message: &[u8]) -> Result<(StreamName, Vec<LogEntry>)> {
    if LineCount::decode(message).map_err(unreadable)?.logs.len() > MAX_LINES {
        return Err(too_large());
    }
    let message = PushSandboxLogsRequest::decode(message).map_err(unreadable)?;
    for (index, line) in message.logs.iter().enumerate() {
        params::time(&format!("logs[{index}].event_time"), line.event_time, line.timestamp_ms)?;
    }
    Ok((message.sandbox_id.parse()?, message.logs.into_iter().map(LogEntry::from).collect()))
}

fn record(entry: LogEntry) -> JsonRecord<'static> {
    let LogEntry { time, source, kind, level, text, fields } = entry;
    JsonRecord {
        time,
        source: Some(source.into()),
        level,
        text: Cow::Owned(text.into_bytes()),
        detail: (!fields.is_empty()).then_some(Detail { kind, fields }),
        ..JsonRecord::default()
    }
}

fn unreadable(error: prost::DecodeError) -> Problem {
    Code::BodyInvalid.because(format!("a message cannot be read: {error}"))
}
