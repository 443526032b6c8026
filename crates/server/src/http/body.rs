//! Request bodies: bounded in size, in time and all together, and checked whole before any of one
//! is stored.

use std::borrow::Cow;
use std::io::Read;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::HeaderMap;
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use tailspool_query::JsonRecord;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

use crate::access::Caller;
use crate::problem::{Code, Problem, Result};
use crate::writing::Records;

pub(super) const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_JSON_BYTES: usize = 128 * 1024;
/// A body has this long, and a second more for each so many bytes that have come.
const TIMEOUT: Duration = Duration::from_secs(5);
const MIN_BYTES_PER_SECOND: usize = 16 * 1024;
/// More records or fields than this are parsed twice rather than held.
const HELD_RECORDS: usize = 100_000;
const HELD_FIELDS: usize = 200_000;
const MAX_ZSTD_WINDOW_LOG: u32 = 24;
const BOM: &[u8] = "\u{feff}".as_bytes();

/// The bytes of all bodies in memory.
static BODY_MEMORY: Semaphore = Semaphore::const_new(256 << 20);

#[derive(Clone, Copy)]
enum Encoding {
    Identity,
    Gzip,
    Zstd,
}

pub(super) struct Received {
    bytes: Vec<u8>,
    encoding: Encoding,
    limit: usize,
    memory: Option<SemaphorePermit<'static>>,
}

/// In lower case, without its parameters.
pub(super) fn media_type(headers: &HeaderMap) -> String {
    let value = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

impl Received {
    /// It counts against the subject of `sender` for as long as it is coming.
    pub async fn read(
        headers: &HeaderMap,
        mut body: Body,
        limit: usize,
        sender: Option<&Caller>,
    ) -> Result<Self> {
        let encoding = match headers
            .get(CONTENT_ENCODING)
            .map(|name| name.as_bytes().to_ascii_lowercase())
            .as_deref()
        {
            None | Some(b"identity") => Encoding::Identity,
            Some(b"gzip") => Encoding::Gzip,
            Some(b"zstd") => Encoding::Zstd,
            _ => {
                return Err(Code::MediaTypeUnsupported
                    .because("a body's Content-Encoding may be gzip or zstd"));
            }
        };
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large(limit));
        }
        let mut received = Self { bytes: Vec::new(), encoding, limit, memory: None };
        // Pages that are never written cost nothing.
        received.bytes.reserve_exact(body.size_hint().lower() as usize);
        let mut reservation = sender.map(|caller| caller.subject.body_bytes());
        let (started, mut last_frame) = (Instant::now(), Instant::now());
        loop {
            let earned = Duration::from_secs((received.bytes.len() / MIN_BYTES_PER_SECOND) as u64);
            let deadline = (started + TIMEOUT + earned).min(last_frame + 2 * TIMEOUT);
            let frame = timeout_at(deadline, body.frame()).await.map_err(|_| {
                Code::RequestTimeout
                    .because("the body came slower than 16 KiB a second; nothing was stored")
            })?;
            let Some(frame) = frame else { return Ok(received) };
            let frame = frame.map_err(|error| match error.into_inner().downcast::<Problem>() {
                Ok(refusal) => *refusal,
                Err(_) => Code::BodyInvalid.because("the body was cut short; nothing was stored"),
            })?;
            if let Some(data) = frame.data_ref() {
                reservation.as_mut().map_or(Ok(()), |held| held.take(data.len()))?;
                if received.bytes.len() + data.len() > limit {
                    return Err(too_large(limit));
                }
                received.reserve_memory(data.len())?;
                received.bytes.extend_from_slice(data);
            }
            last_frame = Instant::now();
        }
    }

    pub fn as_sent(&self) -> &[u8] {
        &self.bytes
    }

    /// Not for an async thread.
    pub fn decompressed(&mut self) -> Result<&[u8]> {
        let mut plain = Vec::new();
        let most = self.limit as u64 + 1;
        let read = match std::mem::replace(&mut self.encoding, Encoding::Identity) {
            Encoding::Identity => return Ok(&self.bytes),
            Encoding::Gzip => flate2::bufread::MultiGzDecoder::new(&self.bytes[..])
                .take(most)
                .read_to_end(&mut plain),
            Encoding::Zstd => {
                zstd::Decoder::with_buffer(&self.bytes[..]).and_then(|mut decoder| {
                    decoder.window_log_max(MAX_ZSTD_WINDOW_LOG)?;
                    decoder.take(most).read_to_end(&mut plain)
                })
            }
        };
        read.map_err(|error| {
            Code::BodyInvalid
                .because(format!("the body is not what its Content-Encoding says: {error}"))
        })?;
        if plain.len() > self.limit {
            return Err(too_large(self.limit));
        }
        self.reserve_memory(plain.len().saturating_sub(self.bytes.len()))?;
        self.bytes = plain;
        Ok(&self.bytes)
    }

    fn reserve_memory(&mut self, bytes: usize) -> Result<()> {
        let full = |_| {
            Code::Overloaded
                .because("the server is receiving too much at once; wait, and try again")
        };
        let more = BODY_MEMORY.try_acquire_many(bytes as u32).map_err(full)?;
        match &mut self.memory {
            Some(memory) => memory.merge(more),
            none => *none = Some(more),
        }
        Ok(())
    }
}

fn too_large(limit: usize) -> Problem {
    let limit = tailspool_common::units::show_size(limit as u64);
    Code::TooLarge.because(format!(
        "a body may take {limit}, also once it is decompressed; send it in smaller parts"
    ))
}

/// A small JSON object.
pub(super) async fn json<T: DeserializeOwned>(
    caller: &Caller,
    headers: &HeaderMap,
    body: Body,
) -> Result<T> {
    if media_type(headers) != "application/json" {
        return Err(Code::MediaTypeUnsupported.because("send `Content-Type: application/json`"));
    }
    let mut received = Received::read(headers, body, MAX_JSON_BYTES, Some(caller)).await?;
    parse_json(received.decompressed()?)
}

pub(super) fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let bytes = bytes.strip_prefix(BOM).unwrap_or(bytes);
    // serde would take an array for the fields in their order.
    if !bytes.trim_ascii_start().starts_with(b"{") {
        return Err(Code::BodyInvalid.because("the body must be a JSON object"));
    }
    serde_json::from_slice(bytes).map_err(|error| Code::BodyInvalid.because(error.to_string()))
}

/// Each line exactly as it is. The last needs no newline.
pub(super) fn text_records(body: &[u8]) -> Records<'_> {
    Box::new(
        lines(body).map(|text| JsonRecord { text: Cow::Borrowed(text), ..JsonRecord::default() }),
    )
}

pub(super) fn json_records(body: &[u8]) -> Result<Records<'_>> {
    let body = body.strip_prefix(BOM).unwrap_or(body);
    if let Some(records) = parse_at_once(body) {
        return Ok(Box::new(records.into_iter()));
    }
    let numbered = (1..).zip(lines(body));
    let mut rest = numbered.filter(|(_, line)| !line.trim_ascii().is_empty()).map(parse_line);
    let (mut held, mut fields) = (Vec::new(), 0);
    while held.len() < HELD_RECORDS
        && fields < HELD_FIELDS
        && let Some(record) = rest.next().transpose()?
    {
        fields += record.fields().len();
        held.push(record);
    }
    rest.clone().try_for_each(|record| record.map(drop))?;
    Ok(Box::new(held.into_iter().chain(rest.flatten())))
}

/// The usual body, with one parser and so one buffer for all of its lines. None if it is very many
/// records, or anything but one good record on each line.
fn parse_at_once(body: &[u8]) -> Option<Vec<JsonRecord<'_>>> {
    let count = Some(lines(body).count()).filter(|&count| count <= HELD_RECORDS)?;
    let mut parser = serde_json::Deserializer::from_str(str::from_utf8(body).ok()?)
        .into_iter::<JsonRecord<'_>>();
    let mut records = Vec::with_capacity(count);
    while let Some(record) = parser.next() {
        let ends_its_line = matches!(body.get(parser.byte_offset()), None | Some(b'\n'));
        records.push(record.ok().filter(|record| ends_its_line && record.withheld.is_none())?);
    }
    (records.len() == count).then_some(records)
}

fn lines(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    std::iter::from_fn(move || {
        let end = memchr::memchr(b'\n', rest).or((!rest.is_empty()).then_some(rest.len()))?;
        let line = &rest[..end];
        rest = rest.get(end + 1..).unwrap_or_default();
        Some(line)
    })
}

fn parse_line((number, line): (u64, &[u8])) -> Result<JsonRecord<'_>> {
    let cause = match str::from_utf8(line).map(serde_json::from_str::<JsonRecord<'_>>) {
        Ok(Ok(record)) if record.withheld.is_none() => return Ok(record),
        Ok(Ok(_)) => "`kind` must be line, event or gap".into(),
        Ok(Err(error)) => error.to_string().replace(" at line 1 column ", " at column "),
        Err(_) => "it is not UTF-8; put such text in `bytes`, as base64".into(),
    };
    Err(Code::BodyInvalid
        .because(format!("line {number} is no record, so nothing was stored: {cause}")))
}
