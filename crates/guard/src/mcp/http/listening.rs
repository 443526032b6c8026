//! The event streams that we open by GET: the standing one, and the rest of a broken response.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use tailspool_common::Backoff;
use tailspool_net::retry_after;
use ureq::http::{Response, StatusCode};
use ureq::{Agent, Body};

use super::endpoint::{Answer, Exchange};
use super::events::{MAX_RETRY_DELAY, Resumption, read_events};
use super::{Post, Shared, is_event_stream};

const MAX_RETRY_AFTER: Duration = Duration::from_secs(600);
/// How long a response is tried for while its server is busy.
const RESUME_TIMEOUT: Duration = Duration::from_secs(60);
/// How often while its server cannot be reached.
const MAX_UNANSWERED_RESUMES: u32 = 2;

impl Shared {
    /// Reads what the server sends outside any request, for as long as it offers to. `opening` is
    /// dropped once the first GET has ended or been answered.
    pub(super) fn listen(&self, opening: Sender<()>) {
        let mut opening = Some(opening);
        let (agent, mut resumption) = (self.endpoint.borrow_agent(), Resumption::default());
        let session = self.session.lock().id.clone();
        let (mut failures, mut has_listened) = (0u32, false);
        while !self.ended.load(Relaxed) && self.session.lock().id == session {
            let mut asked = Duration::ZERO;
            failures = failures.saturating_add(1);
            let answer = self.open_stream(&agent, &resumption);
            drop(opening.take());
            match answer {
                Ok(response) if is_event_stream(&response) => {
                    (failures, has_listened) = (0, true);
                    let body = response.into_body().into_reader();
                    let end = read_events(body, &mut resumption, |data| _ = self.pass_on(data));
                    if let Err(too_long) = end {
                        self.relay.guard.notice(&too_long);
                        resumption.last_id = None;
                    }
                }
                Ok(response) if is_temporary(response.status()) => asked = asked_pause(&response),
                // It may have forgotten only that event.
                Ok(response) if resumption.last_id.take().is_some() => {
                    let status = response.status();
                    let notice = "some of its own messages may be missing";
                    let notice = format!("the server cannot resume ({status}), so {notice}");
                    self.relay.guard.notice(&notice);
                }
                Ok(response) => return self.note_final_refusal(response.status(), has_listened),
                Err(_) => {}
            }
            let backoff = Backoff::new(resumption.delay(), MAX_RETRY_DELAY);
            let pause = backoff.delay(failures.saturating_sub(1)).max(asked);
            tracing::info!(failures, ?pause, "will listen to the MCP server again");
            std::thread::sleep(pause);
        }
    }

    fn note_final_refusal(&self, status: StatusCode, has_listened: bool) {
        // So a server says that it offers no such stream.
        let is_expected = !has_listened && matches!(status.as_u16(), 404 | 405 | 501);
        if !is_expected && !self.ended.load(Relaxed) {
            let notice = "so only its responses to requests will arrive";
            self.relay.guard.notice(&format!("the server returned {status} for a GET, {notice}"));
        }
    }

    /// The rest of a response that broke off.
    pub(super) fn resume(&self, post: &Post, resumption: &Resumption) -> Option<Response<Body>> {
        let deadline = Instant::now() + RESUME_TIMEOUT;
        let mut backoff = Backoff::new(resumption.delay(), MAX_RETRY_DELAY);
        let (mut asked, mut unanswered) = (Duration::ZERO, 0);
        while unanswered < MAX_UNANSWERED_RESUMES && self.is_awaited(post) {
            let pause = Some(backoff.next_delay().max(asked));
            std::thread::sleep(pause.filter(|&pause| Instant::now() + pause < deadline)?);
            match self.open_stream(&post.agent, resumption) {
                Ok(response) if is_event_stream(&response) => return Some(response),
                Ok(response) if is_temporary(response.status()) => asked = asked_pause(&response),
                Ok(_) => return None,
                Err(_) => unanswered += 1,
            }
        }
        None
    }

    fn open_stream(&self, agent: &Agent, resumption: &Resumption) -> Answer {
        let mut headers = self.session_headers();
        headers.extend(resumption.last_id.clone().map(|id| ("last-event-id".to_owned(), id)));
        self.endpoint
            .run(agent, Exchange { method: "GET", headers: &headers, body: None, timeout: None })
    }
}

/// The official servers answer 409 until they have noticed that the last stream is closed.
fn is_temporary(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 409 | 425 | 429 | 500 | 502..)
}

pub(super) fn asked_pause(response: &Response<Body>) -> Duration {
    retry_after(response.headers()).unwrap_or_default().min(MAX_RETRY_AFTER)
}
