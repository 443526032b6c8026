//! Runs probes over one stream, and releases what none of them holds.
//!
//! Invariants: every span that starts before the released position is known when that position
//! is released; nothing before a newline is held; and at most [`crate::MAX_HELD_BYTES`] are.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::buffer::Buffer;
use crate::find::{self, Context};
use crate::locate::Found;
use crate::marker::ExistingMarkers;
use crate::outer::OuterChain;
use crate::probe_queue::{Input, ProbeQueue, Task};
use crate::rewrite::Rewriter;
use crate::rules::Rules;
use crate::text::{Beyond, Text};
use crate::triggers::GRAM_LEN;

/// Input is taken in slices that stay in the processor's cache and bound our memory.
const SLICE_LEN: usize = 32 * 1024;
/// A trigger is tried again when this much of it has been released. By then it is known which
/// marker it follows, and nothing that it could mask has gone out.
const RETRY_LAG: usize = GRAM_LEN - 1;

/// The streaming state of one source.
pub struct Masker {
    rules: Arc<Rules>,
    outer: OuterChain,
    stream: Stream,
}

impl Masker {
    pub fn new(rules: Arc<Rules>) -> Masker {
        Masker { outer: rules.outer_chain(), rules, stream: Stream::default() }
    }

    /// Takes more input, and appends to `out` all that is safe to release.
    pub fn push(&mut self, input: &[u8], out: &mut Vec<u8>) {
        let released = self.outer.push(input, false);
        self.stream.push(&self.rules, released.as_deref().unwrap_or(input), false, out);
    }

    /// Ends the input and releases the rest. The masker can then take another stream.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        let released = self.outer.push(&[], true).unwrap_or_default();
        self.stream.push(&self.rules, &released, true, out);
    }

    /// The number of secrets masked so far, in all streams.
    pub fn masked(&self) -> u64 {
        self.outer.masked + self.stream.rewriter.masked()
    }

    /// The number of input bytes held back.
    pub fn held(&self) -> usize {
        self.outer.held() + self.stream.held()
    }
}

#[derive(Default)]
pub struct Stream {
    buffer: Buffer,
    rewriter: Rewriter,
    probe_queue: ProbeQueue,
    /// Where the search for triggers goes on.
    scanned: usize,
    /// How much of the text has been searched for users' patterns and for markers.
    seen: usize,
    /// Triggers to try again if they turn out to follow a marker.
    retries: VecDeque<Task>,
    /// Backslashes that are out already, though they may yet turn out to start a colour code.
    released_early: usize,
}

impl Stream {
    /// The secrets in a whole text.
    pub fn secrets(rules: &Rules, text: &[u8]) -> Vec<Vec<u8>> {
        let mut stream = Stream::searched(rules, text);
        let spans = std::iter::from_fn(|| stream.probe_queue.take_span(usize::MAX));
        let whole = spans.filter(|span| span.kind != "private-key" && !span.continues);
        whole.map(|span| stream.buffer.plain()[span.start..span.end].to_vec()).collect()
    }

    /// Where the secrets of a whole text are, by their starts.
    pub fn locate(rules: &Rules, text: &[u8]) -> Vec<Found> {
        let mut stream = Stream::searched(rules, text);
        let spans = Vec::from_iter(std::iter::from_fn(|| stream.probe_queue.take_span(usize::MAX)));
        let position = stream.buffer.raw_positions();
        let spans = spans.into_iter().filter(|span| span.start < span.end);
        let found = |span: find::Span| Found {
            range: position(span.start)..position(span.end - 1) + 1,
            kind: span.kind,
        };
        spans.map(found).collect()
    }

    fn searched(rules: &Rules, text: &[u8]) -> Stream {
        let mut stream = Stream::default();
        if let Some(lexicon) = rules.lexicon() {
            stream.buffer.extend(text, true);
            let existing_markers = ExistingMarkers::find(stream.buffer.plain(), true);
            stream.search(&Context { rules, lexicon: &lexicon }, &existing_markers, true);
        }
        stream
    }

    pub fn held(&self) -> usize {
        self.buffer.held() - self.released_early
    }

    /// How much is held because something before it or in it tells of a secret. Hashes and other random
    /// words are held too, only in case a mark follows them.
    pub fn suspected(&self) -> usize {
        let plain = self.buffer.plain();
        let starts = [Some(self.probe_queue.held_from()), find::data_source_ending(plain)];
        match starts.into_iter().flatten().fold(plain.len(), usize::min) {
            start if start <= self.buffer.released() => self.held(),
            start => plain.len() - start,
        }
    }

    pub fn push(&mut self, rules: &Rules, input: &[u8], ended: bool, out: &mut Vec<u8>) {
        let Some(lexicon) = rules.lexicon() else { return out.extend_from_slice(input) };
        let context = &Context { rules, lexicon: &lexicon };
        let mut rest = input;
        while let Some(slice) = rest.split_off(..slice_len(rest)).filter(|slice| !slice.is_empty())
        {
            self.take(context, slice, false, out);
        }
        if ended {
            self.take(context, &[], true, out);
            self.rewriter.reset();
            *self = Stream { rewriter: std::mem::take(&mut self.rewriter), ..Stream::default() };
        }
    }

    fn take(&mut self, context: &Context, input: &[u8], ended: bool, out: &mut Vec<u8>) {
        self.buffer.extend(input, ended);
        let existing_markers = ExistingMarkers::find(self.buffer.plain(), ended);
        let safe = self.search(context, &existing_markers, ended);
        let out_start = out.len();
        self.release(context, &existing_markers, ended, safe, out);
        self.release_backslashes(context, out_start, out);
        self.forget();
    }

    /// Runs all probes as far as the input allows, and returns how much of it is decided.
    fn search(
        &mut self,
        context: &Context,
        existing_markers: &ExistingMarkers,
        ended: bool,
    ) -> usize {
        let (plain, probe_queue) = (self.buffer.plain(), &mut self.probe_queue);
        let (input, triggers) =
            (Input { plain, existing_markers, ended }, &context.lexicon.triggers);
        probe_queue.resume();
        for (end, kind) in existing_markers.kinds(plain, self.seen) {
            if let Some(probe) = find::after_marker(kind) {
                probe_queue.add(Task::new(end, probe));
            }
        }
        self.scanned = triggers.scan(plain, self.scanned, |at, probe| {
            if !probe.is_hopeless(plain, at) {
                probe_queue.run_due(context, &input, at);
                probe_queue.run(context, &input, Task::new(at, probe));
                if probe.heeds_its_line() {
                    self.retries.push_back(Task::new(at, probe));
                }
            }
        });
        for (at, probe) in context.rules.patterns().starts(plain, self.seen) {
            probe_queue.run(context, &input, Task::new(at, probe));
        }
        self.seen = plain.len();
        probe_queue.run_due(context, &input, usize::MAX);
        if ended {
            return plain.len();
        }
        let opens_secret = |&at: &usize| {
            triggers.opened_by(&plain[at..]).next().is_some_and(|_| {
                let starts_word = Text::new(plain, at, Beyond::More).starts_word(at);
                triggers
                    .opened_by(&plain[at..])
                    .any(|probe| starts_word || !probe.needs_word_start())
            })
        };
        let unscanned = (self.scanned..plain.len()).find(opens_secret);
        [unscanned, find::undecided_ending(plain)]
            .into_iter()
            .flatten()
            .fold(probe_queue.held_from().min(plain.len()), usize::min)
    }

    /// Writes out the text before `safe`, or less if a trigger that is tried again holds some.
    fn release(
        &mut self,
        context: &Context,
        existing_markers: &ExistingMarkers,
        ended: bool,
        mut safe: usize,
        out: &mut Vec<u8>,
    ) {
        let Stream { buffer, rewriter, probe_queue, retries, .. } = self;
        rewriter.release(buffer.released(), buffer, out);
        while buffer.released() < safe {
            let at = buffer.released();
            while let Some(task) = retries.pop_front_if(|task| task.at + RETRY_LAG <= at) {
                if let after @ Some(_) = rewriter.marker_before(task.at) {
                    probe_queue.add(Task { after, ..task });
                }
            }
            if let Some(after) = rewriter.marker_just_passed(at)
                && let Some(probe) = find::after_marker(after.marker.kind.as_bytes())
            {
                probe_queue.add(Task { at: at - 1, probe, after: Some(after) });
            }
            probe_queue.run_due(
                context,
                &Input { plain: buffer.plain(), existing_markers, ended },
                at + 1,
            );
            safe = safe.min(probe_queue.held_from());
            if at >= safe {
                break;
            }
            while let Some(span) = probe_queue.take_span(at) {
                rewriter.mask(span, buffer);
            }
            let retry = retries.front().filter(|_| rewriter.is_near_marker(at));
            let stops = [probe_queue.next_stop(), retry.map(|task| task.at + RETRY_LAG)];
            rewriter.release(stops.into_iter().flatten().fold(safe, usize::min), buffer, out);
        }
        probe_queue.run_due(
            context,
            &Input { plain: buffer.plain(), existing_markers, ended },
            usize::MAX,
        );
    }

    /// Lets a spinner's backslash through at once, unless a secret could start with it.
    fn release_backslashes(&mut self, context: &Context, out_start: usize, out: &mut Vec<u8>) {
        let Context { rules, lexicon } = context;
        let repeated = self.released_early.min(out.len() - out_start);
        out.drain(out_start..out_start + repeated);
        self.released_early -= repeated;
        let unparsed = self.buffer.unparsed();
        if !unparsed.is_empty()
            && unparsed.iter().all(|&byte| byte == b'\\')
            && unparsed.len() == self.buffer.held()
            && self.probe_queue.first_incomplete().is_none()
            && rules.patterns().is_empty()
            && [b"\\", b"/"].iter().all(|start| lexicon.triggers.opened_by(*start).next().is_none())
            && find::undecided_ending(self.buffer.plain()).is_none()
        {
            out.extend_from_slice(&unparsed[self.released_early..]);
            self.released_early = unparsed.len();
        }
    }

    fn forget(&mut self) {
        let released = self.buffer.released();
        while self.retries.pop_front_if(|task| task.at + RETRY_LAG < released).is_some() {}
        let waiting =
            [self.probe_queue.first_incomplete(), self.retries.front().map(|task| task.at)];
        let shift =
            self.buffer.forget(waiting.into_iter().flatten().fold(self.scanned, usize::min));
        self.rewriter.shift(shift);
        self.probe_queue.shift(shift);
        self.retries.iter_mut().for_each(|task| task.at -= shift);
        self.scanned -= shift;
        self.seen -= shift;
    }
}

/// A slice ends with a line if it can, since nothing is held or has to be read twice then.
fn slice_len(input: &[u8]) -> usize {
    let Some(longest) = input.get(..SLICE_LEN) else { return input.len() };
    memchr::memrchr(b'\n', longest).map_or(SLICE_LEN, |newline| newline + 1)
}
