//! Follows a stream by server-sent events, on a thread that reconnects from its last cursor.

use std::cell::Cell;
use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use tailspool_journal::StreamName;

use crate::api::{Query, stream_path};
use crate::client::{Call, Client, Failure, MAX_ANSWER_BYTES, Result};
use crate::page::Page;

const MISSING_PAUSE: Duration = Duration::from_millis(500);

/// How a follower hears of things.
#[derive(Clone)]
pub struct Following {
    /// There is something new to read.
    pub wake: Arc<dyn Fn() + Send + Sync>,
    /// The server has gone, and is being waited for.
    pub notice: Arc<dyn Fn(&str) + Send + Sync>,
}

pub(crate) enum News {
    Page(Page<'static>),
    Reconnected,
    /// The stream has gone, and is being waited for.
    Missing,
    /// The end.
    Failed(Failure),
    /// Only finds out whether anyone still listens.
    Nothing,
}

pub(crate) struct Watcher {
    pub client: Client,
    pub name: StreamName,
    pub start: Query,
    pub filter: Query,
    pub following: Following,
}

impl Watcher {
    /// The thread ends soon after the receiver is dropped.
    pub fn spawn(self) -> std::io::Result<Receiver<News>> {
        let (sender, receiver) = mpsc::sync_channel(1);
        std::thread::Builder::new().name("watch".into()).spawn(move || self.run(&sender))?;
        Ok(receiver)
    }

    fn run(mut self, sender: &SyncSender<News>) {
        let (wake, mut failures) = (self.following.wake.clone(), 0);
        let has_begun = Cell::new(false);
        let tell = |news| {
            has_begun.set(has_begun.get() || matches!(news, News::Page(_)));
            // Until then the follower waits on the channel, and a wake-up would cut short its pause
            // before it opens a missing stream again.
            let is_heard = sender.send(news).is_ok();
            if has_begun.get() {
                wake();
            }
            is_heard
        };
        loop {
            let Err(failure) = self.listen(&tell, &mut failures) else { return };
            let (news, pause) = if failure.code == "not_found" && has_begun.get() {
                (News::Missing, MISSING_PAUSE)
            } else if self.client.is_worth_retrying(&failure) {
                // A short break is not worth a word.
                if failures == 3 {
                    (self.following.notice)(&format!("{failure} (trying on)"));
                }
                (News::Nothing, failure.pause(failures))
            } else {
                tell(News::Failed(failure));
                return;
            };
            failures += 1;
            if !tell(news) {
                return;
            }
            std::thread::sleep(pause);
        }
    }

    /// Ends well only when nobody listens any more.
    fn listen(&mut self, tell: &dyn Fn(News) -> bool, failures: &mut u32) -> Result<()> {
        let query = [&self.start[..], &self.filter].concat();
        let response = self.client.send(Call::get(&stream_path(&self.name, "/watch"), &query))?;
        let mut lines = BufReader::new(response.into_body().into_reader());
        if *failures > 0 && !tell(News::Reconnected) {
            return Ok(());
        }
        let (mut line, mut is_problem) = (Vec::new(), false);
        loop {
            line.clear();
            let read = lines.by_ref().take(MAX_ANSWER_BYTES).read_until(b'\n', &mut line);
            read.map_err(|error| self.client.unreachable(error))?;
            let Some(line) = line.strip_suffix(b"\n") else {
                return Err(self.client.unreachable("it ended the watch"));
            };
            let news = match line
                .iter()
                .position(|&byte| byte == b':')
                .map(|colon| line.split_at(colon + 1))
            {
                Some((b"event:", name)) => {
                    is_problem = name.trim_ascii() == b"problem";
                    continue;
                }
                Some((b"data:", json)) if is_problem => {
                    return Err(Failure::of_problem(None, json, self.client.url()));
                }
                Some((b"data:", json)) => {
                    let page = Page::parse(&self.client, json)?;
                    (self.start, *failures) = (vec![("cursor", page.cursor.clone())], 0);
                    News::Page(page)
                }
                Some((b":", _)) => News::Nothing,
                _ => continue,
            };
            if !tell(news) {
                return Ok(());
            }
        }
    }
}
