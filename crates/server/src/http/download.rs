//! A file that a thread of its own writes as the client reads it.

use std::io::{self, Write};
use std::sync::Arc;

use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use crate::access::Caller;
use crate::problem::{Code, Result};

/// Each has a thread and a few blocks.
static EXPORTS: Semaphore = Semaphore::const_new(32);
/// For a browser that shows the file in spite of its being an attachment.
const POLICY: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'";

pub(super) struct Download {
    pub file_name: String,
    pub media_type: &'static str,
}

impl Download {
    /// `open` may refuse, and must not take long. It is told when nobody waits for the file any more.
    pub async fn send<T: Send + 'static>(
        self,
        caller: Arc<Caller>,
        open: impl FnOnce(&Caller, CancellationToken) -> Result<T> + Send + 'static,
        write: impl FnOnce(&Caller, T, &mut dyn Write) -> tailspool_query::Result<()> + Send + 'static,
    ) -> Result<Response> {
        let reservation = caller.subject.export()?;
        let session = caller.session();
        let busy = "the server has too many exports in progress; wait, and try again";
        let turn = EXPORTS.try_acquire().map_err(|_| Code::Overloaded.because(busy))?;
        let cancellation = session.child_token();
        let wanted = cancellation.clone().drop_guard();
        let opened = caller.work(move |caller| open(caller, cancellation)).await?;
        let (sender, mut chunks) = mpsc::channel(1);
        tokio::task::spawn_blocking(move || {
            let mut out = Chunks(sender);
            if let Err(error) = write(&caller, opened, &mut out) {
                // The connection is then cut, so that no client takes the part for the whole.
                let _ = out.0.blocking_send(Err(io::Error::other(error.to_string())));
            }
            drop((turn, reservation, caller));
        });
        let chunks = futures_util::stream::poll_fn(move |cx| chunks.poll_recv(cx));
        let chunks = chunks.map(move |chunk| {
            let _as_long_as_the_body = &wanted;
            if session.is_cancelled() {
                Err(io::Error::other("the token was revoked"))
            } else {
                chunk
            }
        });
        let headers = [
            (CONTENT_TYPE, self.media_type.to_owned()),
            (CONTENT_DISPOSITION, format!("attachment; filename=\"{}\"", self.file_name)),
            (CONTENT_SECURITY_POLICY, POLICY.to_owned()),
        ];
        Ok((headers, Body::from_stream(chunks)).into_response())
    }
}

struct Chunks(mpsc::Sender<io::Result<Vec<u8>>>);

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(bytes.into())).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
