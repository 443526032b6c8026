//! Appends to a server, always under a producer and a batch, so that a repeat is stored once.

use std::hash::{BuildHasher, RandomState};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tailspool_client::{Append, Client};
use tailspool_common::rfc3339;
use tailspool_journal::{Kind, StreamName};

use crate::client::Batch;
use crate::{Appended, Error, ErrorKind, NewRecord, Result};

/// A server hangs up on more, which would look like an outage.
const MAX_BODY_BYTES: usize = 16 << 20;

pub(super) struct RemoteAppender {
    client: Client,
    /// Its own producers that are not in use, with their last batches. A producer's batches must
    /// arrive in order, so appends that overlap take one each.
    idle_producers: Mutex<Vec<(String, u64)>>,
}

impl RemoteAppender {
    pub fn new(client: Client) -> Self {
        Self { client, idle_producers: Mutex::default() }
    }

    pub fn append(
        &self,
        name: &StreamName,
        batch: Option<Batch<'_>>,
        records: &[NewRecord],
    ) -> Result<Appended> {
        if let Some(batch) = batch {
            return send(&self.client, name, batch, records);
        }
        let random = || RandomState::new().hash_one(std::process::id());
        let idle = self.idle_producers.lock().pop();
        let (producer, last) =
            idle.unwrap_or_else(|| (format!("{:016x}{:016x}", random(), random()), 0));
        let batch = Batch { producer: &producer, number: last + 1 };
        let answer = send(&self.client, name, batch, records);
        self.idle_producers.lock().push((producer, last + 1));
        answer
    }
}

fn send(
    client: &Client,
    name: &StreamName,
    Batch { producer, number }: Batch<'_>,
    records: &[NewRecord],
) -> Result<Appended> {
    let body = String::from_iter(records.iter().map(|record| format!("{}\n", json(record))));
    if body.len() > MAX_BODY_BYTES {
        let message = "the batch is over 16 MiB as JSON; append fewer records at a time";
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    let append = Append { producer, batch: number, body: body.as_bytes(), is_zstd: false };
    let answer = client.persist(|| client.append(name, append));
    let (first_seq, last_seq) = answer.map_err(|failure| Error::query(failure.into()))?;
    Ok(Appended { first_seq, last_seq })
}

fn json(record: &NewRecord) -> Value {
    let mut json = json!({"source": record.source});
    match str::from_utf8(&record.text) {
        Ok(text) => json["text"] = text.into(),
        Err(_) => json["bytes"] = BASE64_STANDARD.encode(&record.text).into(),
    }
    if let Kind::Event { reason } = &record.kind {
        json["kind"] = "event".into();
        json["reason"] = reason.as_str().into();
    }
    if let Some(time) = record.time {
        json["time"] = rfc3339(time).into();
    }
    if let Some(level) = record.level {
        json["level"] = level.to_string().into();
    }
    if !record.fields.is_empty() {
        json["fields"] = record.fields.iter().cloned().collect();
    }
    if record.content {
        json["content"] = true.into();
    }
    json
}
