//! A push's messages, as bytes. Like any body they count against their subject's stock and the
//! server's room, and must come in time. Between messages a push holds nothing, and may be silent.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use axum::body::{Body, BodyDataStream};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;

use crate::access::{Caller, Resource, Share};
use crate::http::body::Received;
use crate::problem::{Code, Problem, Result};

/// What gRPC's own servers take.
const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// Messages that have already come share one sync, up to about this much.
const GATHERED_BYTES: usize = 256 * 1024;
/// Before each message: whether it is compressed, and its length.
const PREFIX_BYTES: usize = 5;

pub(super) struct Inbox(Arc<Mutex<Wire>>);

struct Wire {
    /// None once it has ended.
    body: Option<BodyDataStream>,
    is_broken: bool,
    unread: Vec<u8>,
}

/// Whole messages, which hold their part of the budgets until they are dropped.
pub(super) struct Gathered {
    received: Received,
    _share: Share,
}

impl Inbox {
    pub fn new(body: Body) -> Self {
        let wire = Wire { body: Some(body.into_data_stream()), is_broken: false, unread: vec![] };
        Self(Arc::new(Mutex::new(wire)))
    }

    /// The next message, and those that have wholly come behind it. None at the end.
    pub async fn gather(&self, caller: &Caller) -> Result<Option<Gathered>> {
        poll_fn(|cx| self.0.lock().fill(PREFIX_BYTES, cx)).await;
        let mut share = caller.share(Resource::BodyBytes);
        let wanted = {
            let mut wire = self.0.lock();
            if wire.unread.is_empty() && !wire.is_broken {
                return Ok(None);
            }
            let _ = wire.fill(GATHERED_BYTES, &mut Context::from_waker(Waker::noop()));
            let mut wanted = framed_len(&wire.unread)?;
            while let Some(rest) = wire.unread.get(wanted..)
                && let Some(len) = framed_len(rest).ok().filter(|&len| len <= rest.len())
            {
                wanted += len;
            }
            share.take(wanted.max(wire.unread.len()))?;
            wanted
        };
        let (wire, mut left) = (self.0.clone(), wanted);
        let body = Body::from_stream(stream::poll_fn(move |cx| wire.lock().take(&mut left, cx)));
        // Without the headers, since gRPC has no `Content-Encoding`.
        let received = Received::read(&Default::default(), body, wanted).await?;
        Ok(Some(Gathered { received, _share: share }))
    }
}

impl Wire {
    /// Ready once that much is unread, or no more will come.
    fn fill(&mut self, bytes: usize, cx: &mut Context<'_>) -> Poll<()> {
        while let Some(body) = self.body.as_mut().filter(|_| self.unread.len() < bytes) {
            match ready!(body.poll_next_unpin(cx)) {
                Some(Ok(data)) => self.unread.extend_from_slice(&data),
                end => (self.body, self.is_broken) = (None, end.is_some()),
            }
        }
        Poll::Ready(())
    }

    fn take(&mut self, left: &mut usize, cx: &mut Context<'_>) -> Poll<Option<Result<Vec<u8>>>> {
        if *left == 0 {
            return Poll::Ready(None);
        }
        ready!(self.fill(1, cx));
        let rest = self.unread.split_off(self.unread.len().min(*left));
        let taken = std::mem::replace(&mut self.unread, rest);
        *left -= taken.len();
        Poll::Ready(Some(if taken.is_empty() { Err(cut_short()) } else { Ok(taken) }))
    }
}

impl Gathered {
    pub fn messages(&mut self) -> Result<impl Iterator<Item = &[u8]>> {
        let mut rest = self.received.decompressed()?;
        Ok(std::iter::from_fn(move || {
            rest.split_off(..framed_len(rest).ok()?)?.get(PREFIX_BYTES..)
        }))
    }
}

/// Of the first message, with its prefix.
fn framed_len(bytes: &[u8]) -> Result<usize> {
    let [is_compressed, len @ ..] = *bytes.first_chunk::<PREFIX_BYTES>().ok_or_else(cut_short)?;
    match (is_compressed, u32::from_be_bytes(len) as usize) {
        (0, len @ ..=MAX_MESSAGE_BYTES) => Ok(PREFIX_BYTES + len),
        (0, _) => Err(too_large()),
        _ => Err(Code::BodyInvalid.because("a message is compressed; send it as it is")),
    }
}

fn cut_short() -> Problem {
    Code::BodyInvalid.because("a message was cut short; those before it are stored")
}

pub(super) fn too_large() -> Problem {
    Code::TooLarge.because("a message may take 4 MiB and hold 100,000 lines; send smaller ones")
}
