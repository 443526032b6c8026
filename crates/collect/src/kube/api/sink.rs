//! Stores the lines of an instance that are new, and one gap for each loss.

use tailspool_intake::Imported;
use tailspool_journal::now;
use tokio::task::block_in_place;

use crate::item::Item;
use crate::kube::container::{ContainerOutput, Job, Lines};
use crate::kube::output::{Output, encode, newer};
use crate::kube::pod::Instance;
use crate::overlap::{Nanos, Occurrence, Replays, Reread, StampedLine, Verdict};
use crate::{Error, Result};

pub(super) const SKIPPED: &str = "the log was rotated faster than Kubernetes served it; lines are \
                                  probably missing (--node-logs reads rotated files)";
pub(super) const TORN: &str = "the log was rotated while it was being written; a few lines may be \
                               missing (--node-logs reads rotated files)";
pub(super) const UNJOINED: &str = "the log no longer holds the last line collected; lines may be missing \
                        (--node-logs reads rotated files)";
const LATE: &str = "collecting began after the container did, and Kubernetes does not say whether \
                    earlier lines were rotated away (--node-logs reads rotated files)";

/// A first line that is this close to the container's start, which is cut to a second, is its first.
pub(in crate::kube) const PROMPT_LINE: Nanos = 2_000_000_000;
/// A status takes a second or two to arrive, so no request can be much prompter than this.
const PROMPT_REQUEST: Nanos = 4_000_000_000;
const REMINDER_BYTES: usize = 8 << 10;

pub(super) struct Sink<'a> {
    job: &'a Job,
    instance: &'a Instance,
    output: &'a mut ContainerOutput,
    reread: Reread,
    /// While no line is stored, up to when the log is known to have been empty.
    empty_until: Option<Nanos>,
    /// When the latest request was made.
    asked: Nanos,
    /// The text before the position, until the importer has been reminded of it.
    earlier: Option<Vec<u8>>,
    has_progressed: bool,
}

impl<'a> Sink<'a> {
    pub fn new(
        job: &'a Job,
        instance: &'a Instance,
        output: &'a mut ContainerOutput,
    ) -> Result<Self> {
        let name = job.stream.name();
        let position = match &output.checkpoint.lines {
            Lines::Unread => Occurrence::default(),
            Lines::Api(bytes) => Occurrence::from_bytes(bytes).ok_or_else(|| newer(name))?,
            Lines::Node(_) => {
                return Err(Error::Source(format!(
                    "{name} was collected with --node-logs; pass it again, or use another store"
                )));
            }
        };
        Ok(Self {
            job,
            instance,
            output,
            reread: Reread::new(position, Replays::Unannounced),
            empty_until: instance.started,
            asked: 0,
            earlier: Some(Vec::new()),
            has_progressed: false,
        })
    }

    /// Starts a request, and says from when to ask.
    pub fn begin(&mut self) -> Option<Nanos> {
        self.asked = now().saturating_mul(1000);
        self.earlier.iter_mut().for_each(Vec::clear);
        self.reread.begin()
    }

    /// Of the last line stored.
    pub fn time(&self) -> Option<Nanos> {
        self.reread.position().time()
    }

    pub fn is_seeking(&self) -> bool {
        self.reread.is_seeking()
    }

    /// Whether this request is known to go on from what is stored, or from the log's very start.
    pub fn has_joined(&self) -> bool {
        !self.is_seeking() && !self.is_late(self.asked)
    }

    pub fn take_progress(&mut self) -> bool {
        std::mem::take(&mut self.has_progressed)
    }

    /// A follow has ended.
    pub fn watched_until_now(&mut self) {
        if !self.is_late(self.asked) {
            self.empty_until = Some(now().saturating_mul(1000));
        }
    }

    /// Whether a log that shows nothing before `time` may have had lines rotated away unseen.
    fn is_late(&self, time: Nanos) -> bool {
        let Some(since) = self.empty_until.filter(|_| self.time().is_none()) else { return false };
        time.saturating_sub(since) > PROMPT_LINE
            && self.asked.saturating_sub(since) > PROMPT_REQUEST
    }

    /// Each line comes with the loss that was found before it.
    pub fn store(&mut self, lines: Vec<(Option<&'static str>, StampedLine)>) -> Result<()> {
        let mut new = Vec::with_capacity(lines.len());
        for (loss, line) in lines {
            let (mut before, is_late) = (self.reread.position(), self.is_late(line.time));
            let loss = match self.reread.offer(line.time, line.mark()) {
                Verdict::Old => {
                    self.remember(&line);
                    continue;
                }
                Verdict::New => loss.or(is_late.then_some(LATE)),
                Verdict::NewAfterGap => loss.or(Some(UNJOINED)),
            };
            if let Some(earlier) = self.earlier.take().filter(|_| before.time().is_some()) {
                // What the kubelet gave again may start in the middle of a private key.
                let (importer, store) =
                    (&mut self.output.importer, self.job.shared.environment.store());
                block_in_place(|| importer.recall(&**store, &self.job.name));
                importer.remind(&self.job.name, &earlier);
            }
            if let Some(text) = loss.filter(|_| before != before.after_gap()) {
                self.write(&std::mem::take(&mut new), before)?;
                before = before.after_gap();
                self.write_gap(text, before)?;
            }
            new.push((before, line));
        }
        self.write(&new, self.reread.position())
    }

    fn remember(&mut self, line: &StampedLine) {
        let Some(earlier) = &mut self.earlier else { return };
        earlier.extend(&line.text[line.text.len().saturating_sub(REMINDER_BYTES)..]);
        earlier.extend((!line.partial).then_some(b'\n'));
        if earlier.len() > 4 * REMINDER_BYTES {
            earlier.drain(..earlier.len() - REMINDER_BYTES);
        }
    }

    /// The instance has ended and its log was read to the end, where `rest` had no newline.
    /// `is_complete` says that a follow had seen it all.
    pub fn finish(&mut self, rest: Option<StampedLine>, is_complete: bool) -> Result<()> {
        if is_complete && self.reread.is_seeking() {
            // The follow has shown what a last read of an emptied file cannot.
            self.reread.lose();
        }
        self.store(Vec::from_iter(rest.map(|rest| (None, rest))))?;
        let exit = self.job.pod.borrow().exit(&self.job.name, self.instance).cloned();
        if is_complete {
            Ok(())
        } else if self.reread.is_seeking() {
            self.lose(UNJOINED)
        } else if self.is_late(exit.and_then(|exit| exit.time).unwrap_or(self.asked)) {
            self.lose(LATE)
        } else {
            Ok(())
        }
    }

    pub fn lose(&mut self, text: &str) -> Result<()> {
        if self.reread.lose() { self.write_gap(text, self.reread.position()) } else { Ok(()) }
    }

    fn write_gap(&mut self, text: &str, after: Occurrence) -> Result<()> {
        let gap = Item::gap(&self.job.name, text).at(after.time().or(self.instance.started));
        self.output.importer.break_off(&self.job.name);
        self.output.record(&[gap], |checkpoint| checkpoint.lines = Lines::Api(after.to_bytes()))
    }

    /// Each line comes with the position before it.
    fn write(&mut self, lines: &[(Occurrence, StampedLine)], after: Occurrence) -> Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        self.has_progressed = true;
        let records = Vec::from_iter(lines.iter().map(|(_, line)| Imported {
            partial: line.partial,
            settle: line.is_open_end(),
            ..Imported::line(line.time.div_euclid(1000), &self.job.name, &line.text)
        }));
        let Output { importer, checkpoint } = &mut *self.output;
        let mut at = |lines: Occurrence| {
            checkpoint.lines = Lines::Api(lines.to_bytes());
            encode(checkpoint)
        };
        block_in_place(|| {
            importer.push(&records, |index| at(lines[index].0))?;
            Ok(importer.commit(at(after))?)
        })
    }
}
