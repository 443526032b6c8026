//! What a shipper asks beyond a plain append, so that a restore on either side is noticed. Each request
//! is tried once.

use std::sync::atomic::Ordering::Relaxed;

use serde::Deserialize;
use tailspool_common::rfc3339;
use tailspool_journal::{Micros, Position, StreamName};
use tailspool_query::{NDJSON_TYPE, SHORT_LINES_TYPE};
use tailspool_streams::ProducerBatch;
use ureq::http::HeaderMap;

use crate::api::stream_path;
use crate::client::{Call, Client, Result};

const RECEIPT: &str = "tailspool-receipt";
const MARK: &str = "tailspool-mark";

#[derive(Clone, Copy)]
pub struct ShippedBatch<'a> {
    pub numbered: ProducerBatch<'a>,
    /// Records as JSON, one a line.
    pub body: &'a [u8],
    /// Some are short lines instead. See [`Client::takes_short_lines`].
    pub has_short_lines: bool,
    pub is_zstd: bool,
    /// Where it ends in the sender's stream.
    pub end: Option<Position>,
    /// When its records were first stored.
    pub written: Option<Micros>,
    /// The server takes the batch only if it still has what it gave this for.
    pub receipt: Option<&'a str>,
}

impl<'a> ShippedBatch<'a> {
    pub fn plain(numbered: ProducerBatch<'a>, body: &'a [u8]) -> Self {
        Self {
            numbered,
            body,
            has_short_lines: false,
            is_zstd: false,
            end: None,
            written: None,
            receipt: None,
        }
    }
}

/// How far a producer has come, as a conflict tells it.
#[derive(Clone, Debug)]
pub struct ProducerProgress {
    pub latest_batch: u64,
    /// The last `seq` that it sent, or 0.
    pub seq: u64,
    /// The epoch and the `seq` of the end of the batch that had it.
    pub mark: Option<(u32, u64)>,
    pub receipt: Option<String>,
}

/// What has become of the records that a receipt was given for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Delivery {
    Kept,
    Removed,
    Lost,
    /// There was no receipt, and the stream has records.
    Unknown,
}

#[derive(Deserialize)]
struct DeliveryAnswer {
    delivery: Delivery,
    removed: Option<RemovedRecords>,
}

#[derive(Deserialize)]
struct RemovedRecords {
    seq: u64,
    mark: Option<(u32, u64)>,
}

impl ProducerProgress {
    pub(crate) fn of_headers(headers: &HeaderMap) -> Option<Self> {
        let numbers = |name| {
            let (first, second) = headers.get(name)?.to_str().ok()?.split_once(' ')?;
            first.parse::<u64>().ok().zip(second.parse::<u64>().ok())
        };
        let (latest_batch, seq) = numbers("tailspool-progress")?;
        let mark = numbers(MARK).and_then(|(epoch, seq)| Some((epoch.try_into().ok()?, seq)));
        Some(Self { latest_batch, seq, mark, receipt: receipt_in(headers) })
    }
}

/// It is stored as one word of a checkpoint.
fn receipt_in(headers: &HeaderMap) -> Option<String> {
    let receipt = headers.get(RECEIPT)?.to_str().ok()?;
    let is_word = receipt.bytes().all(|byte| byte.is_ascii_graphic());
    (is_word && (2..=256).contains(&receipt.len())).then(|| receipt.into())
}

fn offers_short_lines(headers: &HeaderMap) -> bool {
    let types = headers.get("accept-post").and_then(|types| types.to_str().ok());
    types.is_some_and(|types| types.split(',').any(|offered| offered.trim() == SHORT_LINES_TYPE))
}

impl Client {
    /// Returns the server's receipt.
    pub fn ship_batch(&self, name: &StreamName, batch: ShippedBatch<'_>) -> Result<Option<String>> {
        let ShippedBatch { numbered, body, has_short_lines, is_zstd, end, written, receipt } =
            batch;
        let written = written.map(rfc3339);
        let mark = end.map(|end| format!("{} {}", end.epoch, end.seq));
        let headers = [
            ("content-type", Some(if has_short_lines { SHORT_LINES_TYPE } else { NDJSON_TYPE })),
            (MARK, mark.as_deref()),
            (RECEIPT, receipt),
            ("tailspool-written", written.as_deref()),
        ];
        let headers = Vec::from_iter(headers.iter().filter_map(|&(name, it)| Some((name, it?))));
        let answer = self.post_with_headers(name, numbered, body, is_zstd, &headers);
        let answer = answer.map(|(_, headers)| headers);
        self.takes_short_lines.store(answer.as_ref().is_ok_and(offers_short_lines), Relaxed);
        Ok(receipt_in(&answer?))
    }

    /// False until the server has said so, and again after any failure: an earlier version may have
    /// taken its place.
    pub fn takes_short_lines(&self) -> bool {
        self.takes_short_lines.load(Relaxed)
    }

    pub fn delivery(&self, name: &StreamName, receipt: Option<&str>) -> Result<Delivery> {
        let query = Vec::from_iter(receipt.map(|receipt| ("receipt", receipt.to_owned())));
        Ok(self.ask_delivery(name, &query)?.delivery)
    }

    /// How far a producer had come in a stream that the server has removed. Its batches start over.
    pub fn removed_of(
        &self,
        name: &StreamName,
        producer: &str,
    ) -> Result<Option<ProducerProgress>> {
        let removed = self.ask_delivery(name, &[("producer", producer.to_owned())])?.removed;
        Ok(removed.map(|RemovedRecords { seq, mark }| ProducerProgress {
            latest_batch: 0,
            seq,
            mark,
            receipt: None,
        }))
    }

    fn ask_delivery(&self, name: &StreamName, query: &[(&str, String)]) -> Result<DeliveryAnswer> {
        match self.bytes(Call::get(&stream_path(name, "/delivery"), query)) {
            // A server that gives no receipts cannot be asked.
            Err(failure) if failure.code == "route_unknown" => {
                Ok(DeliveryAnswer { delivery: Delivery::Kept, removed: None })
            }
            answer => self.parse(&answer?),
        }
    }
}
