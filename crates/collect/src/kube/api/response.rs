//! One request for a log: makes sure that it is the right instance's, and passes its lines on.
//!
//! A kubelet only falls behind a container that writes much. So only such a follow is *wary*: its
//! lines wait for a look at the node's current file, and its last line for the next.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use kube::api::LogParams;
use tokio::time::{sleep, timeout, timeout_at};

use super::refresh;
use super::seams::{Seam, Seams};
use super::sink::{SKIPPED, Sink, TORN, UNJOINED};
use crate::Result;
use crate::kube::cluster::{Failure, REQUEST_TIMEOUT, in_time};
use crate::kube::container::Job;
use crate::kube::pod::{Address, Instance};
use crate::overlap::{Nanos, Splitter, StampedLine};

const TICK: Duration = Duration::from_secs(1);
/// Lines that come this close together are stored together.
const GATHERING: Duration = Duration::from_millis(10);
const BATCH_BYTES: usize = 1 << 20;
/// A follow is wary for a window after it has had this much within one.
const BUSY_BYTES: usize = 256 << 10;
const BUSY_WINDOW: Duration = Duration::from_secs(30);
/// Silent ticks after which a follow that has more to give is taken to be stuck.
const STUCK_TICKS: i64 = 3;
/// And after which any is renewed, in case its connection has died unnoticed.
const IDLE_TICKS: i64 = 300;
const HEAD_BYTES: i64 = 1024;
/// The runtime's limit for one record. Only a longer line can be left open at a file's end.
const RECORD_BYTES: usize = 8192;
/// The kubelet knows of a restart this much before the API server does.
const STATUS_LAG: Duration = Duration::from_millis(300);

pub(super) struct Request<'a> {
    pub job: &'a Job,
    pub instance: &'a Instance,
    pub address: Address,
    pub follow: bool,
}

pub(super) enum End {
    /// `rest` is a last line without a newline.
    Clean {
        rest: Option<StampedLine>,
        is_level: bool,
    },
    /// Another request is to be made at once.
    Abandoned,
    Failed(Failure),
}

struct Response {
    splitter: Splitter,
    received: Vec<StampedLine>,
    seams: Seams,
    /// The last line, with the loss before it.
    held: Option<(Option<&'static str>, StampedLine)>,
    window: (Instant, usize),
    busy_until: Option<Instant>,
}

enum Received {
    Some,
    Nothing,
    End,
    Broken(std::io::Error),
}

impl Request<'_> {
    pub async fn read(&self, sink: &mut Sink<'_>) -> Result<End> {
        let since =
            sink.begin().and_then(|time| jiff::Timestamp::from_nanosecond(time.into()).ok());
        let parameters = LogParams { follow: self.follow, since_time: since, ..self.parameters() };
        let (pods, id) = (self.job.shared.cluster.pods_beside(&self.job.id), &self.job.id);
        let mut response = Response::new();
        let mut body = pin!(match in_time(pods.log_stream(&id.name, &parameters)).await {
            Ok(body) => body,
            Err(failure) => return Ok(End::Failed(failure)),
        });
        let (mut is_verified, mut silence) = (false, 0);
        let end = loop {
            let received = response.receive(&mut body, self.follow).await;
            silence = if matches!(received, Received::Nothing) { silence + 1 } else { 0 };
            let mut end = match received {
                Received::Some => None,
                Received::Nothing => self.give_up(silence, &response.seams),
                Received::End => Some(response.end()),
                Received::Broken(error) => Some(End::Failed(Failure::unanswered(error))),
            };
            let first = match &end {
                Some(End::Clean { rest, .. }) => Some(response.received.first().or(rest.as_ref())),
                _ => response.received.first().map(Some),
            };
            if let Some(first) = first.filter(|_| !std::mem::replace(&mut is_verified, true))
                && let Err(end) = self.verify(first.map(|line| line.time), sink.time()).await
            {
                return Ok(end);
            }
            let is_wary = self.follow && response.is_wary();
            if is_wary {
                let asked = Instant::now();
                match self.head().await {
                    Some(head) => response.seams.saw(head, asked, Instant::now()),
                    None => response.seams.saw_nothing(Instant::now()),
                }
            }
            sink.store(response.judge())?;
            if !is_wary || silence > 0 || end.is_some() {
                response.release(sink)?;
            }
            if let Some(End::Clean { is_level, .. }) = &mut end {
                *is_level = response.seams.is_level() && sink.has_joined();
            }
            if let Some(end) = end {
                break end;
            }
            // An emptied file has no line before which the gap would be found.
            if silence == STUCK_TICKS && sink.is_seeking() && self.head().await == Some(None) {
                sink.lose(UNJOINED)?;
            }
        };
        if matches!(end, End::Abandoned) && response.seams.is_stranded() {
            sink.lose(SKIPPED)?;
        }
        if self.follow && !matches!(end, End::Failed(Failure { status: Some(_), .. })) {
            sink.watched_until_now();
        }
        Ok(end)
    }

    fn parameters(&self) -> LogParams {
        LogParams {
            container: Some(self.job.name.clone()),
            previous: self.address == Address::Previous,
            timestamps: true,
            ..LogParams::default()
        }
    }

    fn give_up(&self, silence: i64, seams: &Seams) -> Option<End> {
        if !self.follow {
            let is_late = silence.unsigned_abs() > REQUEST_TIMEOUT.as_secs();
            return is_late.then(|| End::Failed(Failure::unanswered("the log stream stalled")));
        }
        let pod = self.job.pod.borrow();
        let is_stuck = seams.is_behind() || seams.is_stranded();
        let limit = if is_stuck || pod.has_ended(&self.job.name, self.instance) {
            STUCK_TICKS
        } else if pod.deleted {
            pod.grace_seconds.saturating_add(STUCK_TICKS)
        } else {
            IDLE_TICKS
        };
        (silence >= limit).then_some(End::Abandoned)
    }

    /// A request names a pod and "current" or "previous", and either may have come to mean another.
    async fn verify(&self, first: Option<Nanos>, stored: Option<Nanos>) -> Result<(), End> {
        let Self { job, instance, address, .. } = *self;
        let is_before = |time: Option<Nanos>| first.is_some() && first < time;
        let (exit, may_restart) = {
            let pod = job.pod.borrow();
            (pod.exit(&job.name, instance).cloned(), pod.outcome.is_none())
        };
        let overlaps = first.is_some() && first <= stored;
        if overlaps || is_before(exit.as_ref().and_then(|exit| exit.time)) {
            return Ok(());
        }
        if exit.is_some() && may_restart {
            sleep(STATUS_LAG).await;
        }
        if let Some(successor) = refresh(job).await.map_err(End::Failed)? {
            let replaced = Failure { status: Some(404), message: "the pod was replaced".into() };
            return if is_before(successor.created) { Ok(()) } else { Err(End::Failed(replaced)) };
        }
        let pod = job.pod.borrow();
        let is_ours = pod.container(&job.name).is_some_and(|container| {
            container.address(instance) == Some(address)
                || is_before(container.after(instance).and_then(|next| next.started))
        });
        if is_ours { Ok(()) } else { Err(End::Abandoned) }
    }

    /// The first line of the current file, if it has one. None if that cannot be told.
    async fn head(&self) -> Option<Option<StampedLine>> {
        timeout(2 * TICK, self.read_head()).await.ok()?
    }

    async fn read_head(&self) -> Option<Option<StampedLine>> {
        let parameters = LogParams { limit_bytes: Some(HEAD_BYTES), ..self.parameters() };
        let pods = self.job.shared.cluster.pods_beside(&self.job.id);
        let body = pods.log_stream(&self.job.id.name, &parameters).await.ok()?;
        let (mut bytes, mut lines, mut splitter) = (Vec::new(), Vec::new(), Splitter::default());
        pin!(body.take(HEAD_BYTES.unsigned_abs() + 1)).read_to_end(&mut bytes).await.ok()?;
        splitter.feed(&bytes, &mut lines);
        lines.into_iter().next().map_or_else(|| splitter.finish().ok(), |head| Some(Some(head)))
    }
}

impl Response {
    fn new() -> Self {
        let now = Instant::now();
        let (splitter, received, held, busy_until) = Default::default();
        Self { splitter, received, seams: Seams::new(now), held, window: (now, 0), busy_until }
    }

    fn is_wary(&self) -> bool {
        self.seams.needs_watching() || self.busy_until.is_some_and(|until| Instant::now() < until)
    }

    /// Gathers lines for at most a tick.
    async fn receive(&mut self, body: &mut (impl AsyncBufRead + Unpin), follow: bool) -> Received {
        let (tick, mut first, mut total) = (Instant::now() + TICK, None, 0);
        loop {
            let soon = first.filter(|_| follow && !self.is_wary()).map(|first| first + GATHERING);
            let deadline = soon.unwrap_or(tick);
            if total >= BATCH_BYTES || (total > 0 && Instant::now() >= deadline) {
                return Received::Some;
            }
            let len = match timeout_at(deadline.into(), body.fill_buf()).await {
                Err(_) => return if total > 0 { Received::Some } else { Received::Nothing },
                Ok(Err(error)) => return Received::Broken(error),
                Ok(Ok([])) => return Received::End,
                Ok(Ok(bytes)) => {
                    self.splitter.feed(bytes, &mut self.received);
                    bytes.len()
                }
            };
            body.consume_unpin(len);
            let now = Instant::now();
            first = first.or(Some(now));
            total += len;
            if now - self.window.0 > BUSY_WINDOW {
                self.window = (now, 0);
            }
            self.window.1 += len;
            if self.window.1 >= BUSY_BYTES {
                (self.window, self.busy_until) = ((now, 0), Some(now + BUSY_WINDOW));
            }
        }
    }

    fn end(&mut self) -> End {
        match self.splitter.finish() {
            Ok(rest) => End::Clean { rest, is_level: true },
            // At the file's end the kubelet asked whether the container runs, and it was removed.
            Err(message) if message.contains("code = NotFound") && self.seams.has_begun() => {
                End::Clean { rest: None, is_level: true }
            }
            Err(message) => End::Failed(Failure { status: Some(200), message }),
        }
    }

    /// All lines but the last, each with the loss before it. Those that may be fused are left out.
    fn judge(&mut self) -> Vec<(Option<&'static str>, StampedLine)> {
        let mut judged = Vec::with_capacity(self.received.len());
        for line in std::mem::take(&mut self.received) {
            let seam = if line.part == 0 { self.seams.before(line.time) } else { Seam::Whole };
            // A replay can begin inside a long line, and then brings that line again.
            let cuts_in = |(_, held): &(_, StampedLine)| {
                held.text.len() > RECORD_BYTES
                    && held.time.saturating_sub(line.time) > 2_000_000_000
            };
            let mut loss = None;
            if seam == (Seam::Skipped { fused: true }) || self.held.as_ref().is_some_and(cuts_in) {
                loss = self.held.take().and_then(|(loss, _)| loss);
            }
            let loss = match seam {
                Seam::Repeat => continue,
                Seam::Whole => loss,
                Seam::Torn => Some(TORN),
                Seam::Skipped { .. } => Some(SKIPPED),
            };
            judged.extend(self.held.replace((loss, line)));
        }
        judged
    }

    fn release(&mut self, sink: &mut Sink<'_>) -> Result<()> {
        match self.held.take() {
            Some((_, line)) if self.seams.may_be_fused(&line) => sink.lose(SKIPPED),
            held => sink.store(Vec::from_iter(held)),
        }
    }
}
