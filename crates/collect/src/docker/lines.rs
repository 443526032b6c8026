//! Joins a container's frames into lines, each of which it gives once. Pure.
//!
//! The overlap resolver sees frames, since those are the same in every read. While a line is open,
//! the other source's lines go on being stored. The position is then before the open line's first
//! fragment, with a count of the frames since: those are read again, and only the open line is kept.

use super::SOURCE;
use super::daemon::SECOND;
use super::frames::{Frame, SOURCES};
use crate::follow::CONTEXT_BYTES;
use crate::item::{Ending, Item};
use crate::overlap::{Nanos, Occurrence, Replays, Reread, Verdict};

/// Docker's fragments are this long, but for a line's last.
const FRAGMENT_BYTES: usize = 16 * 1024;
/// Past either of these, open lines are stored as far as they have come.
const MOST_OPEN_BYTES: usize = 1 << 20;
const MOST_OPEN_FRAMES: u64 = 100_000;
const UNJOINED: &str =
    "the daemon no longer has the last lines that were collected, so later lines may be missing";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct LinePosition {
    pub after: Occurrence,
    /// Lines that end within this many further frames are stored.
    pub frames_done: u64,
}

struct Open {
    time: Nanos,
    text: Vec<u8>,
    after: Occurrence,
    /// How many frames came before it.
    index: u64,
}

#[derive(Default)]
pub(super) struct Lines {
    reread: Reread,
    /// After the last frame that was dealt with.
    after: Occurrence,
    pub frames: u64,
    frames_done: u64,
    open: [Option<Open>; 2],
    /// The end of what each source said before the first new line.
    earlier: [Vec<u8>; 2],
    /// Each with the position before it.
    pub ready: Vec<(Item, LinePosition)>,
    pub has_tty: bool,
    /// Docker 20.10's `local` driver drops the newline of a line's last fragment.
    pub drops_last_newline: bool,
}

impl Lines {
    pub fn new(position: LinePosition) -> Self {
        let LinePosition { after, frames_done } = position;
        Self { reread: Reread::new(after, Replays::Never), after, frames_done, ..Self::default() }
    }

    pub fn position(&self) -> LinePosition {
        let oldest = self.open.iter().flatten().min_by_key(|open| open.index);
        let (after, index) = oldest.map_or((self.after, self.frames), |it| (it.after, it.index));
        LinePosition { after, frames_done: self.frames - index + self.frames_done }
    }

    /// The time of the last frame that was accepted.
    pub fn time(&self) -> Option<Nanos> {
        self.after.time()
    }

    pub fn earlier(&self) -> impl Iterator<Item = (&str, &[u8])> {
        SOURCES.into_iter().zip(self.earlier.iter().map(Vec::as_slice))
    }

    /// Starts a read, and says from when. Docker stamps all of a line's fragments like the first.
    pub fn begin(&mut self) -> Option<Nanos> {
        let open = self.open.iter().flatten().map(|open| open.time.saturating_sub(SECOND));
        self.reread.begin().map(|since| open.fold(since, Nanos::min))
    }

    /// A resolver that can tell whether a read has anything new, and changes nothing here.
    pub fn probe(&self) -> Reread {
        Reread::new(self.after, Replays::Never)
    }

    pub fn offer(&mut self, frame: &Frame<'_>) {
        match self.reread.offer(frame.time, frame.mark()) {
            Verdict::Old => return self.remember(frame.source, frame.text),
            Verdict::New => {}
            Verdict::NewAfterGap => self.add_gap(UNJOINED, frame.time),
        }
        let (before, source) = (self.position(), frame.source);
        let continues = self.open[source].is_some();
        let mut line = self.open[source].take().unwrap_or_else(|| Open {
            time: frame.own_time,
            text: Vec::new(),
            after: self.after,
            index: self.frames,
        });
        if continues {
            line.text.extend_from_slice(frame.doubtful);
        }
        line.text.extend_from_slice(frame.text);
        let is_stored = self.frames_done > 0;
        (self.after, self.frames) = (self.reread.position(), self.frames + 1);
        self.frames_done = self.frames_done.saturating_sub(1);

        let has_newline = line.text.pop_if(|byte| *byte == b'\n').is_some();
        if has_newline && self.has_tty {
            line.text.pop_if(|byte| *byte == b'\r');
        }
        let lost_newline =
            self.drops_last_newline && continues && frame.text.len() < FRAGMENT_BYTES;
        if !(has_newline || lost_newline) {
            self.open[source] = Some(line);
        } else if is_stored {
            line.text.push(b'\n');
            self.remember(source, &line.text);
        } else {
            self.ready.push((item(source, line, Ending::Newline), before));
        }
        let is_too_much = |open: &Open| {
            open.text.len() >= MOST_OPEN_BYTES || self.frames - open.index >= MOST_OPEN_FRAMES
        };
        if self.open.iter().flatten().any(is_too_much) {
            self.release(Ending::GoesOn);
        }
    }

    /// Ends the open lines, as when the container has stopped.
    pub fn cut(&mut self) {
        self.release(Ending::Cut);
    }

    /// Whether a read has yet to come to the last frame that was accepted.
    pub fn is_seeking(&self) -> bool {
        self.reread.is_seeking()
    }

    /// Adds a gap, unless one stands here.
    pub fn lose(&mut self, cause: &str, time: Nanos) {
        if self.reread.lose() {
            self.add_gap(cause, time);
        }
    }

    fn add_gap(&mut self, cause: &str, time: Nanos) {
        self.frames_done = 0;
        self.cut();
        self.ready.push((Item::gap(SOURCE, cause).at(Some(time)), self.position()));
        self.after = self.after.after_gap();
    }

    fn release(&mut self, ending: Ending) {
        if self.frames_done > 0 {
            return;
        }
        let mut sources = [0, 1];
        sources.sort_by_key(|&source| self.open[source].as_ref().map(|open| open.index));
        for source in sources {
            let before = self.position();
            let line = self.open[source].take();
            self.ready.extend(line.map(|it| (item(source, it, ending), before)));
        }
    }

    fn remember(&mut self, source: usize, text: &[u8]) {
        let earlier = &mut self.earlier[source];
        earlier.extend_from_slice(text);
        // What is stored was not held back, so the masker must not take it for unfinished.
        earlier.extend((!text.ends_with(b"\n")).then_some(b'\n'));
        if earlier.len() > 2 * CONTEXT_BYTES {
            earlier.drain(..earlier.len() - CONTEXT_BYTES);
        }
    }
}

fn item(source: usize, line: Open, ending: Ending) -> Item {
    let kind = tailspool_journal::Kind::Line;
    Item { ending, ..Item::new(line.time / 1000, SOURCES[source], kind, line.text) }
}

#[cfg(test)]
mod tests;
