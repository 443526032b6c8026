//! Request bodies: bounded in size and in time, and all together by what they cost at each stage.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue};
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};
use zstd::zstd_safe;

use crate::access::{Caller, MemoryShare, Pool, ReservedMemory};
use crate::allocator::{buffer_for, recycle, shrink};
use crate::problem::{Code, Problem, Result};

pub(super) const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_JSON_BYTES: usize = 128 * 1024;
const SMALL_BODY_BYTES: usize = MAX_JSON_BYTES;
/// A body has this long, and a second more for each so many bytes that have come.
const TIMEOUT: Duration = Duration::from_secs(5);
const MIN_BYTES_PER_SECOND: usize = 16 * 1024;
/// How long a request waits for memory. A shipper is silent meanwhile, so it is half of `shipper_timeout`.
pub(super) const MEMORY_TIMEOUT: Duration = Duration::from_secs(8);
/// For a body that holds some of a pool and needs more, as all the others may.
const GROWTH_TIMEOUT: Duration = Duration::from_millis(100);
/// Work that costs less is bounded by the number of workers.
const NEGLIGIBLE_COST: usize = 512 * 1024;
/// The first guess at how a body expands, if it does not say.
const USUAL_COMPRESSION: usize = 32;
pub(super) const BOM: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Copy)]
pub(super) enum Encoding {
    Identity,
    Gzip,
    Zstd,
}

pub(super) struct Received {
    bytes: Vec<u8>,
    encoding: Encoding,
    limit: usize,
    /// How many bytes `memory` is for.
    room: usize,
    memory: Option<ReservedMemory>,
}

/// In lower case, without its parameters.
pub(super) fn media_type(headers: &HeaderMap) -> String {
    let value = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

impl Encoding {
    /// None if it is one that we cannot read.
    pub fn named(header: Option<&HeaderValue>) -> Option<Self> {
        match header.map(|name| name.as_bytes().to_ascii_lowercase()).as_deref() {
            None | Some(b"identity") => Some(Self::Identity),
            Some(b"gzip") => Some(Self::Gzip),
            Some(b"zstd") => Some(Self::Zstd),
            _ => None,
        }
    }
}

impl Received {
    /// A body that has to wait for memory stays with its sender meanwhile.
    pub async fn read(
        headers: &HeaderMap,
        body: Body,
        limit: usize,
        sender: Option<&Caller>,
    ) -> Result<Self> {
        let encoding = Encoding::named(headers.get(CONTENT_ENCODING)).ok_or_else(|| {
            Code::MediaTypeUnsupported.because("a body's Content-Encoding must be gzip or zstd")
        })?;
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large(limit));
        }
        let mut received = Self { bytes: Vec::new(), encoding, limit, room: 0, memory: None };
        let share = sender.map_or(MemoryShare::of_strangers(), |caller| &caller.subject.memory);
        // A stranger's word for its length reserves nothing.
        if let Some(len) = body.size_hint().exact().filter(|_| sender.is_some()) {
            let len = len as usize;
            let pool = if len <= SMALL_BODY_BYTES { Pool::SmallBodies } else { Pool::LargeBodies };
            let memory = share.reserve(pool, len, MEMORY_TIMEOUT).await?;
            received.bytes = buffer_for(len);
            received.set_room(len, memory);
        }
        received.fill(body, share).await
    }

    /// For a plain body of `len` bytes, which `memory` has room for.
    pub async fn read_into(
        memory: ReservedMemory,
        body: Body,
        len: usize,
        sender: &Caller,
    ) -> Result<Self> {
        let encoding = Encoding::Identity;
        let mut received = Self { bytes: Vec::new(), encoding, limit: len, room: 0, memory: None };
        received.set_room(len, memory);
        received.fill(body, &sender.subject.memory).await
    }

    async fn fill(mut self, mut body: Body, share: &MemoryShare) -> Result<Self> {
        let (mut started, mut last_frame) = (Instant::now(), Instant::now());
        loop {
            let earned = Duration::from_secs((self.bytes.len() / MIN_BYTES_PER_SECOND) as u64);
            let deadline = (started + TIMEOUT + earned).min(last_frame + 2 * TIMEOUT);
            let frame = timeout_at(deadline, body.frame()).await.map_err(|_| {
                Code::RequestTimeout
                    .because("the body arrived slower than 16 KiB a second; nothing was stored")
            })?;
            let Some(frame) = frame else { return Ok(self.shrunk()) };
            let frame = frame.map_err(|error| match error.into_inner().downcast::<Problem>() {
                Ok(refusal) => *refusal,
                Err(_) => Code::BodyInvalid.because("the body is incomplete; nothing was stored"),
            })?;
            if let Some(data) = frame.data_ref() {
                let waiting = Instant::now();
                self.grow_to(self.bytes.len() + data.len(), share).await?;
                started += waiting.elapsed();
                self.bytes.extend_from_slice(data);
            }
            last_frame = Instant::now();
        }
    }

    /// A body of unknown length is counted as it comes while it is small, and then as the largest.
    async fn grow_to(&mut self, len: usize, share: &MemoryShare) -> Result<()> {
        if len > self.limit {
            return Err(too_large(self.limit));
        }
        if len > self.room.max(SMALL_BODY_BYTES) {
            let memory = share.reserve(Pool::LargeBodies, self.limit, MEMORY_TIMEOUT).await?;
            self.set_room(self.limit, memory);
        } else if len > self.room {
            let mut memory =
                share.reserve(Pool::SmallBodies, len - self.room, GROWTH_TIMEOUT).await?;
            self.memory.take().into_iter().for_each(|held| memory.merge(held));
            self.set_room(len, memory);
        }
        Ok(())
    }

    fn set_room(&mut self, room: usize, memory: ReservedMemory) {
        self.bytes.reserve_exact(room.saturating_sub(self.bytes.len()));
        (self.room, self.memory) = (room, Some(memory));
    }

    fn shrunk(mut self) -> Self {
        shrink(&mut self.bytes);
        self.room = self.bytes.len();
        self.memory.iter_mut().for_each(|memory| memory.shrink_to(self.room));
        self
    }

    /// What follows a prefix, which says how that is encoded.
    pub fn after_prefix(mut self, len: usize, encoding: Encoding) -> Self {
        self.bytes.drain(..len);
        Self { encoding, limit: self.limit - len, ..self }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Does blocking `work` on the decompressed body, once there is as much memory as `cost` says that it
    /// takes. `timeout` bounds each wait.
    pub async fn process<T: Send + 'static>(
        self,
        caller: &Arc<Caller>,
        timeout: Duration,
        cost: impl FnOnce(&[u8]) -> usize + Send + 'static,
        work: impl FnOnce(&Caller, &[u8]) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let plain = self.decompressed(caller).await?;
        let is_small = plain.bytes.len() <= SMALL_BODY_BYTES;
        let measure = move || (cost(plain.bytes()), plain);
        let (cost, plain) = match is_small {
            true => measure(),
            false => caller.work_within(timeout, |_| Ok(measure())).await?,
        };
        let memory = match cost > NEGLIGIBLE_COST {
            true => Some(caller.subject.memory.reserve(Pool::Decoded, cost, timeout).await?),
            false => None,
        };
        let work = move |caller: &Caller| {
            let _as_long_as_the_work = (memory, plain.memory);
            let done = work(caller, &plain.bytes);
            recycle(plain.bytes);
            done
        };
        caller.work_within(timeout, work).await
    }

    /// It is tried within the size that it is likely to have, and then within its limit.
    async fn decompressed(mut self, caller: &Arc<Caller>) -> Result<Self> {
        let declared = match self.encoding {
            Encoding::Identity => return Ok(self),
            Encoding::Gzip => None,
            Encoding::Zstd => zstd_safe::get_frame_content_size(&self.bytes).ok().flatten(),
        };
        let likely = declared.unwrap_or((self.bytes.len() * USUAL_COMPRESSION) as u64);
        let limit = self.limit;
        for room in [likely.min(limit as u64) as usize, limit] {
            let share = &caller.subject.memory;
            let memory = share.reserve(Pool::Decompressed, room, MEMORY_TIMEOUT).await?;
            let attempt = move |_: &Caller| {
                let Some(bytes) = self.decompress_within(room)? else { return Ok(self) };
                let (encoding, memory) = (Encoding::Identity, Some(memory));
                Ok(Self { bytes, encoding, limit, room, memory }.shrunk())
            };
            self = caller.work(attempt).await?;
            if matches!(self.encoding, Encoding::Identity) {
                return Ok(self);
            }
        }
        Err(too_large(limit))
    }

    /// None if it needs more room. With all of its output in one buffer, zstd needs no window.
    fn decompress_within(&self, room: usize) -> Result<Option<Vec<u8>>> {
        let mut plain = buffer_for(room + 1);
        let read = if matches!(self.encoding, Encoding::Gzip) {
            let decoder = flate2::bufread::MultiGzDecoder::new(&self.bytes[..]);
            decoder.take(room as u64 + 1).read_to_end(&mut plain).map_err(|error| error.to_string())
        } else {
            let too_small = zstd_safe::zstd_sys::ZSTD_ErrorCode::ZSTD_error_dstSize_tooSmall;
            match zstd_safe::decompress(&mut plain, &self.bytes) {
                Err(code) if code.wrapping_neg() == too_small as usize => return Ok(None),
                read => read.map_err(|code| zstd_safe::get_error_name(code).into()),
            }
        };
        let len = read.map_err(|cause| {
            Code::BodyInvalid
                .because(format!("the body does not match its Content-Encoding: {cause}"))
        })?;
        Ok((len <= room).then_some(plain))
    }
}

fn too_large(limit: usize) -> Problem {
    let limit = tailspool_common::units::show_size(limit as u64);
    Code::TooLarge.because(format!(
        "a body may be at most {limit}, compressed or decompressed; send it in smaller parts"
    ))
}

/// A small JSON object.
pub(super) async fn json<T: DeserializeOwned>(
    caller: &Arc<Caller>,
    headers: &HeaderMap,
    body: Body,
) -> Result<T> {
    if media_type(headers) != "application/json" {
        return Err(Code::MediaTypeUnsupported.because("send `Content-Type: application/json`"));
    }
    let received = Received::read(headers, body, MAX_JSON_BYTES, Some(caller)).await?;
    parse_json(received.decompressed(caller).await?.bytes())
}

pub(super) fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let bytes = bytes.strip_prefix(BOM).unwrap_or(bytes);
    // serde would take an array for the fields in their order.
    if !bytes.trim_ascii_start().starts_with(b"{") {
        return Err(Code::BodyInvalid.because("the body must be a JSON object"));
    }
    serde_json::from_slice(bytes).map_err(|error| Code::BodyInvalid.because(error.to_string()))
}
