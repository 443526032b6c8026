//! Follows a server's stream from its last cursor, through outages and deletions: by server-sent
//! events on a thread of its own, or by polling on the caller's.

use std::io::{BufRead, BufReader, Read};
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use tailspool_journal::StreamName;
use tailspool_streams::{RecordPage, RetryState};

use crate::api::stream_path;
use crate::client::{Call, Client, Failure, MAX_ANSWER_BYTES, Result};
use crate::parameters::Parameters;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A shorter break is not worth a word.
const FAILURES_BEFORE_NOTICE: u32 = 3;

pub(crate) enum Update {
    Page {
        page: RecordPage<'static>,
        ends_outage: bool,
    },
    /// The stream has gone, and is being waited for.
    Missing,
    /// The end.
    Failed(Failure),
    /// Only finds out whether anyone still listens.
    Heartbeat,
}

pub(crate) struct Subscription {
    client: Client,
    name: StreamName,
    start: Parameters,
    filter: Parameters,
    notice: fn(&str),
    /// A page has come.
    has_begun: bool,
    retry: RetryState,
}

impl Subscription {
    pub fn new(
        client: &Client,
        name: &StreamName,
        start: Parameters,
        filter: Parameters,
        notice: fn(&str),
    ) -> Self {
        let (client, name, retry) = (client.clone(), name.clone(), RetryState::default());
        Self { client, name, start, filter, notice, has_begun: false, retry }
    }

    /// The thread ends soon after the receiver is dropped.
    pub fn watch(mut self, wake: Arc<dyn Fn() + Send + Sync>) -> std::io::Result<Receiver<Update>> {
        let (sender, receiver) = mpsc::sync_channel(1);
        let send = move |subscription: &Self, update| {
            let is_last = matches!(update, Update::Failed(_));
            let is_heard = sender.send(update).is_ok();
            // Until then the follower waits on the channel, and a wake-up would cut short its pause
            // before it opens a missing stream again.
            if subscription.has_begun {
                wake();
            }
            if is_heard && !is_last { Continue(()) } else { Break(()) }
        };
        std::thread::Builder::new().name("watch".into()).spawn(move || {
            while let Err(failure) = self.listen(&send) {
                let update = self.on_failure(failure);
                if send(&self, update).is_break() {
                    return;
                }
                self.retry.wait(Duration::MAX);
            }
        })?;
        Ok(receiver)
    }

    /// Holds no thread and no connection. None if no request is due within `timeout`.
    pub fn poll(&mut self, timeout: Duration) -> Option<Update> {
        // Whoever waits for the first page has nothing else to do.
        self.retry.wait(if self.has_begun { timeout } else { Duration::MAX }).then(|| {
            let page = self.client.fetch_page(&self.name, &self.query());
            if page.as_ref().is_ok_and(|page| !page.more) {
                self.retry.pause(POLL_INTERVAL);
            }
            match page {
                Ok(page) => self.on_page(page),
                Err(failure) => self.on_failure(failure),
            }
        })
    }

    /// Ends well only when nobody listens any more.
    fn listen(&mut self, send: &dyn Fn(&Self, Update) -> ControlFlow<()>) -> Result<()> {
        let path = stream_path(&self.name, "/watch");
        let response = self.client.send(Call::get(&path, &self.query()))?;
        let mut lines = BufReader::new(response.into_body().into_reader());
        let (mut line, mut is_problem) = (Vec::new(), false);
        loop {
            line.clear();
            let read = lines.by_ref().take(MAX_ANSWER_BYTES).read_until(b'\n', &mut line);
            read.map_err(|error| self.client.unreachable(error))?;
            let Some(line) = line.strip_suffix(b"\n") else {
                return Err(self.client.unreachable("it ended the watch"));
            };
            let colon = line.iter().position(|&byte| byte == b':');
            let update = match colon.map(|colon| line.split_at(colon + 1)) {
                Some((b"event:", name)) => {
                    is_problem = name.trim_ascii() == b"problem";
                    continue;
                }
                Some((b"data:", json)) if is_problem => {
                    return Err(Failure::of_problem(None, json, self.client.url()));
                }
                Some((b"data:", json)) => self.on_page(self.client.parse_page(json)?),
                Some((b":", _)) => Update::Heartbeat,
                _ => continue,
            };
            if send(self, update).is_break() {
                return Ok(());
            }
        }
    }

    fn query(&self) -> Parameters {
        [&self.start[..], &self.filter].concat()
    }

    fn on_page(&mut self, page: RecordPage<'static>) -> Update {
        self.start = vec![("cursor", page.cursor.clone())];
        self.has_begun = true;
        Update::Page { page, ends_outage: self.retry.outage.take().is_some() }
    }

    fn on_failure(&mut self, failure: Failure) -> Update {
        let earlier = self.retry.outage.map_or(0, |(_, failures)| failures);
        self.client.note_failure(&failure, &mut self.retry);
        if failure.code == "not_found" && self.has_begun {
            return Update::Missing;
        }
        if !self.client.is_worth_retrying(&failure) {
            return Update::Failed(failure);
        }
        if earlier == FAILURES_BEFORE_NOTICE {
            (self.notice)(&format!("{failure} (retrying)"));
        }
        Update::Heartbeat
    }
}
