//! Appends to a server, always under a producer and a batch, so that a repeat is stored once.

use std::hash::{BuildHasher, RandomState};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};
use tailspool_common::rfc3339;
use tailspool_journal::{Kind, StreamName};
use tailspool_query::{Error, JsonRecord, NDJSON_TYPE};
use tailspool_streams::{AppendRequest, ProducerBatch};
use ureq::http::HeaderMap;

use crate::api::stream_path;
use crate::client::{Call, Client, Result};

/// A server hangs up on more, which would look like an outage.
const MAX_BODY_BYTES: usize = 16 << 20;

impl Client {
    /// Sends records as JSON, one a line, and returns their first and last sequence number. It is
    /// tried once.
    pub fn post_batch(
        &self,
        name: &StreamName,
        batch: ProducerBatch<'_>,
        body: &[u8],
        is_zstd: bool,
    ) -> Result<(u64, u64)> {
        let headers = [("content-type", NDJSON_TYPE)];
        let (span, _) = self.post_with_headers(name, batch, body, is_zstd, &headers)?;
        Ok(span)
    }

    /// Also returns the answer's headers. `more_headers` must give the body's type.
    pub(crate) fn post_with_headers(
        &self,
        name: &StreamName,
        batch: ProducerBatch<'_>,
        body: &[u8],
        is_zstd: bool,
        more_headers: &[(&str, &str)],
    ) -> Result<((u64, u64), HeaderMap)> {
        #[derive(Deserialize)]
        struct Appended {
            first_seq: u64,
            last_seq: u64,
        }

        let number = batch.number.to_string();
        let headers = [
            ("content-encoding", if is_zstd { "zstd" } else { "identity" }),
            ("tailspool-producer", batch.producer),
            ("tailspool-batch", &number),
        ];
        let headers = &[&headers[..], more_headers].concat();
        let path = &stream_path(name, "/records");
        let call = Call { method: "POST", path, headers, body: Some(body), ..Call::default() };
        let mut response = self.send(call)?;
        let headers = std::mem::take(response.headers_mut());
        let Appended { first_seq, last_seq } = self.parse(&self.body_of(response)?)?;
        Ok(((first_seq, last_seq), headers))
    }

    /// It persists. Without a batch, it numbers one of a producer of its own.
    pub(crate) fn append_records(&self, request: AppendRequest<'_>) -> Result<(u64, u64), Error> {
        let AppendRequest { name, batch, records, .. } = request;
        let body = String::from_iter(records.iter().map(|record| format!("{}\n", json(record))));
        if body.len() > MAX_BODY_BYTES {
            let message = "the batch is over 16 MiB as JSON; append fewer records at a time";
            return Err(Error::BadParameter(message.into()));
        }
        let send = |batch| self.persist(|| self.post_batch(name, batch, body.as_bytes(), false));
        if let Some(batch) = batch {
            return Ok(send(batch)?);
        }
        let random = || RandomState::new().hash_one(std::process::id());
        let idle = self.idle_producers.lock().pop();
        let (producer, last) =
            idle.unwrap_or_else(|| (format!("{:016x}{:016x}", random(), random()), 0));
        let answer = send(ProducerBatch { producer: &producer, number: last + 1 });
        self.idle_producers.lock().push((producer, last + 1));
        Ok(answer?)
    }
}

fn json(record: &JsonRecord<'_>) -> Value {
    let mut json = json!({"source": record.source.as_deref().unwrap_or_default()});
    match str::from_utf8(&record.text) {
        Ok(text) => json["text"] = text.into(),
        Err(_) => json["bytes"] = BASE64_STANDARD.encode(&record.text).into(),
    }
    if let Kind::Event { reason } = record.kind() {
        json["kind"] = "event".into();
        json["reason"] = reason.as_str().into();
    }
    if let Some(time) = record.time {
        json["time"] = rfc3339(time).into();
    }
    if let Some(level) = record.level {
        json["level"] = level.as_str().into();
    }
    if !record.fields().is_empty() {
        json["fields"] = record.fields().iter().cloned().collect();
    }
    if record.content {
        json["content"] = true.into();
    }
    json
}
