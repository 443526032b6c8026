//! A push's messages, as bytes. Like any body they count against their subject's limit and the
//! server's room, and must come in time. Between messages a push holds nothing, and may be silent.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use axum::body::{Body, BodyDataStream};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;

use crate::access::{Caller, Pool};
use crate::http::body::Received;
use crate::problem::{Code, Problem, Result};

/// What gRPC's own servers take.
const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// Messages that have already come share one sync, up to about this much.
const BATCH_BYTES: usize = 256 * 1024;
/// Before each message: whether it is compressed, and its length.
pub const PREFIX_BYTES: usize = 5;

pub(super) struct MessageReader(Arc<Mutex<BodyBuffer>>);

struct BodyBuffer {
    /// None once it has ended.
    body: Option<BodyDataStream>,
    is_broken: bool,
    unread: Vec<u8>,
}

impl MessageReader {
    pub fn new(body: Body) -> Self {
        let buffer =
            BodyBuffer { body: Some(body.into_data_stream()), is_broken: false, unread: vec![] };
        Self(Arc::new(Mutex::new(buffer)))
    }

    /// The next message, and those that have wholly come behind it. None at the end.
    pub async fn next_batch(&self, caller: &Caller) -> Result<Option<Received>> {
        poll_fn(|cx| self.0.lock().fill(PREFIX_BYTES, cx)).await;
        let first = {
            let buffer = self.0.lock();
            if buffer.unread.is_empty() && !buffer.is_broken {
                return Ok(None);
            }
            framed_len(&buffer.unread)?
        };
        let room = first.max(BATCH_BYTES);
        let mut memory =
            caller.subject.memory.reserve(Pool::LargeBodies, room, Duration::MAX).await?;
        let mut wanted = first;
        while let Some(end) = self.0.lock().end_of_message_at(wanted) {
            wanted = end;
        }
        memory.shrink_to(wanted);
        let (buffer, mut left) = (self.0.clone(), wanted);
        let body = Body::from_stream(stream::poll_fn(move |cx| buffer.lock().take(&mut left, cx)));
        Received::read_into(memory, body, wanted, caller).await.map(Some)
    }
}

impl BodyBuffer {
    /// None unless it has wholly come, and fits the batch.
    fn end_of_message_at(&mut self, start: usize) -> Option<usize> {
        self.has_come(start + PREFIX_BYTES).then_some(())?;
        let end = start + framed_len(&self.unread[start..]).ok()?;
        self.has_come(end).then_some(end)
    }

    fn has_come(&mut self, bytes: usize) -> bool {
        bytes <= BATCH_BYTES
            && self.fill(bytes, &mut Context::from_waker(Waker::noop())).is_ready()
            && bytes <= self.unread.len()
    }

    /// Ready once that much is unread, or no more will come.
    fn fill(&mut self, bytes: usize, cx: &mut Context<'_>) -> Poll<()> {
        while let Some(body) = self.body.as_mut().filter(|_| self.unread.len() < bytes) {
            match ready!(body.poll_next_unpin(cx)) {
                Some(Ok(data)) => self.unread.extend_from_slice(&data),
                end => {
                    self.body = None;
                    self.is_broken = end.is_some();
                }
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

/// The messages of a batch.
pub(super) fn messages(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || rest.split_off(..framed_len(rest).ok()?)?.get(PREFIX_BYTES..))
}

/// Of the first message, with its prefix.
fn framed_len(bytes: &[u8]) -> Result<usize> {
    let [is_compressed, len @ ..] = *bytes.first_chunk::<PREFIX_BYTES>().ok_or_else(cut_short)?;
    match (is_compressed, u32::from_be_bytes(len) as usize) {
        (0, len @ ..=MAX_MESSAGE_BYTES) => Ok(PREFIX_BYTES + len),
        (0, _) => Err(too_large()),
        _ => Err(Code::BodyInvalid.because("a message is compressed; send it uncompressed")),
    }
}

fn cut_short() -> Problem {
    Code::BodyInvalid.because("a message is incomplete; the messages before it were stored")
}

pub(super) fn too_large() -> Problem {
    Code::TooLarge.because("a message may have at most 4 MiB and 100,000 lines; send smaller ones")
}
