//! Turns the output of a program that moves about a screen into the lines that the screen showed.
//!
//! Output passes byte for byte until its first move (`moves`). From the start of that line it is drawn
//! on a terminal (`emulator`), whose frames are masked as they look (`secrets`) and compared, so that
//! each line goes out once (`transcript`). When the program prints lines again, they pass again.

mod emulator;
mod moves;
mod secrets;
mod transcript;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tailspool_mask::Rules;

use self::emulator::{Emulator, Frame};
use self::transcript::Transcript;

const MAX_COLUMNS: usize = 1000;
const MAX_ROWS: usize = 500;
/// Of the output before a move, this much is drawn too, since the move may go back into it.
const EARLIER_BYTES: usize = 4096;
/// A program that is quiet for this long has finished drawing.
const QUIET: Duration = Duration::from_millis(50);
/// One that is never quiet is looked at this often.
const MAX_UNSEEN: Duration = Duration::from_millis(500);

pub(crate) trait Sink {
    fn write(&mut self, text: &[u8]);

    /// The line so far will be written again: ends it, and drops what of it has not gone out.
    fn abandon_line(&mut self);
}

pub(crate) struct Screen {
    rules: Arc<Rules>,
    /// Columns and rows, if the output comes from a terminal.
    size: Option<(usize, usize)>,
    /// The end of what has passed since the last drawing.
    earlier: Vec<u8>,
    /// The end of the input, which may be half a control, half a character or a typing mistake.
    undecided: Vec<u8>,
    emulator: Option<Box<Emulator>>,
    transcript: Transcript,
    /// When the first and the last input came that no frame has shown.
    unseen: Option<(Instant, Instant)>,
}

impl Screen {
    pub fn new(rules: Arc<Rules>) -> Self {
        Self {
            rules: rules.clone(),
            size: None,
            earlier: Vec::new(),
            undecided: Vec::new(),
            emulator: None,
            transcript: Transcript::new(rules),
            unseen: None,
        }
    }

    pub fn set_terminal_size(&mut self, columns: usize, rows: usize) {
        let size = if columns == 0 || rows == 0 { (80, 24) } else { (columns, rows) };
        self.size = Some((size.0.min(MAX_COLUMNS), size.1.min(MAX_ROWS)));
    }

    pub fn push(&mut self, input: &[u8], now: Instant, sink: &mut dyn Sink) {
        // Whoever turns masking off for a pipe wants its bytes.
        if !self.rules.is_enabled() && self.size.is_none() {
            return sink.write(input);
        }
        let mut joined = std::mem::take(&mut self.undecided);
        let mut rest = input;
        if !joined.is_empty() {
            joined.extend_from_slice(input);
            rest = &joined;
        }
        let decided = match self.may_be_typing_mistake(rest) {
            true => 0,
            false => {
                rest.len()
                    - moves::undecided_len(rest, self.size.is_some(), self.emulator.is_some())
            }
        };
        self.undecided = rest[decided..].to_vec();
        rest = &rest[..decided];
        while !rest.is_empty() {
            rest = match self.emulator {
                None => self.pass(rest, now, sink),
                Some(_) => &rest[self.draw(rest, now, sink)..],
            };
        }
    }

    pub fn finish(&mut self, now: Instant, sink: &mut dyn Sink) {
        let undecided = std::mem::take(&mut self.undecided);
        if self.emulator.is_none() {
            sink.write(&undecided);
        }
        self.stop_drawing(now, sink);
    }

    pub fn deadline(&self) -> Option<Instant> {
        match (self.unseen, &self.emulator) {
            (Some((first, _)), Some(emulator)) if emulator.is_mid_frame() => {
                Some(first + MAX_UNSEEN)
            }
            (Some((first, last)), _) => Some((last + QUIET).min(first + MAX_UNSEEN)),
            (None, _) => self.transcript.deadline(),
        }
    }

    pub fn release_due(&mut self, now: Instant, sink: &mut dyn Sink) {
        if self.deadline().is_none_or(|due| due > now) {
            return;
        }
        if let (Some((_, last)), Some(emulator)) = (self.unseen.take(), &mut self.emulator) {
            self.transcript.take(emulator.frame(), last, sink);
        }
        self.transcript.release_due(now, sink);
    }

    pub fn masked(&self) -> u64 {
        self.transcript.masked()
    }

    /// Whether `input` goes on from half a secret on a terminal. A wrong key would make that look
    /// harmless before a backspace takes it back, so such input waits for a control.
    fn may_be_typing_mistake(&self, input: &[u8]) -> bool {
        let line_start = memchr::memrchr(b'\n', &self.earlier).map_or(0, |newline| newline + 1);
        self.size.is_some()
            && line_start < self.earlier.len()
            && input.len() < MAX_COLUMNS
            && !input.iter().any(u8::is_ascii_control)
            && self.rules.begun_secret(&self.earlier[line_start..]).is_some()
    }

    /// Passes lines on up to the first move, and returns what is left to draw.
    fn pass<'a>(&mut self, input: &'a [u8], now: Instant, sink: &mut dyn Sink) -> &'a [u8] {
        let is_terminal = self.size.is_some();
        // A move is judged by what stands before it, which at first is in `earlier`.
        let seam = [&self.earlier, &input[..input.len().min(2 * MAX_COLUMNS)]].concat();
        let first = moves::find(&seam, self.earlier.len(), is_terminal);
        let first = first.map(|at| at - self.earlier.len());
        let later = || moves::find(input, input.len().min(MAX_COLUMNS), is_terminal);
        let line_start = |text: &[u8]| memchr::memrchr(b'\n', text).map(|newline| newline + 1);
        let Some(at) = first.or_else(later) else {
            self.write(input, sink);
            return &[];
        };
        // A line whose start is forgotten cannot be drawn, so it ends at the move.
        let has_start = self.earlier.len() < EARLIER_BYTES || self.earlier.contains(&b'\n');
        // A character whose first half has gone out is completed first.
        let rest_of_character =
            input.iter().take(3).take_while(|&&byte| byte & 0xc0 == 0x80).count();
        let start = line_start(&input[..at]).or(has_start.then_some(rest_of_character));
        self.write(&input[..start.unwrap_or(at)], sink);
        if start.is_none() {
            self.write(b"\n", sink);
        }
        let mut earlier = std::mem::take(&mut self.earlier);
        if earlier.len() == EARLIER_BYTES {
            earlier.drain(..memchr::memchr(b'\n', &earlier).map_or(0, |newline| newline + 1));
        }
        sink.abandon_line();
        let (lines, line) = earlier.split_at(line_start(&earlier).unwrap_or(0));
        let mut emulator = Emulator::new(self.size);
        let mut show = |frame: Frame| self.transcript.take(frame, now, sink);
        emulator.draw_sent(lines, &mut show);
        emulator.draw(line, &mut show);
        self.emulator = Some(Box::new(emulator));
        &input[start.unwrap_or(at)..]
    }

    fn write(&mut self, text: &[u8], sink: &mut dyn Sink) {
        sink.write(text);
        self.earlier.extend_from_slice(&text[text.len().saturating_sub(EARLIER_BYTES)..]);
        self.earlier.drain(..self.earlier.len().saturating_sub(EARLIER_BYTES));
    }

    /// Returns how much of `input` was drawn: all, unless the program has gone back to lines.
    fn draw(&mut self, input: &[u8], now: Instant, sink: &mut dyn Sink) -> usize {
        let Some(emulator) = &mut self.emulator else { return 0 };
        let mut show = |frame: Frame| self.transcript.take(frame, now, sink);
        if let Some(size) = self.size {
            emulator.resize(size, &mut show);
        }
        self.unseen = Some((self.unseen.map_or(now, |(first, _)| first), now));
        let mut drawn = 0;
        for line in input.split_inclusive(|&byte| matches!(byte, b'\n' | b'\r')) {
            emulator.draw(line, &mut show);
            drawn += line.len();
            if emulator.has_ended() {
                self.stop_drawing(now, sink);
                break;
            }
        }
        drawn
    }

    fn stop_drawing(&mut self, now: Instant, sink: &mut dyn Sink) {
        if let Some(mut emulator) = self.emulator.take() {
            self.transcript.take(emulator.frame(), now, sink);
            self.transcript.finish(now, sink);
        }
        self.unseen = None;
    }
}

#[cfg(test)]
mod tests;
