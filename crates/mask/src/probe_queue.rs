//! The probes that are under way in one stream, and what they found.
//!
//! Each is run on the text between two markers, which is all that it may see.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use crate::find::{Context, Outcome, Probe, Span};
use crate::marker::{self, ExistingMarkers, Written};
use crate::text::{Beyond, Incomplete, Text, WINDOW};

/// The stream's plain text, as far as it has arrived.
pub struct Input<'a> {
    pub plain: &'a [u8],
    pub existing_markers: &'a ExistingMarkers,
    pub ended: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Task {
    pub at: usize,
    pub probe: Probe,
    /// The probe is to see this marker in place of what it replaced.
    pub after: Option<Written>,
}

impl Task {
    pub fn new(at: usize, probe: Probe) -> Task {
        Task { at, probe, after: None }
    }
}

#[derive(Default)]
pub struct ProbeQueue {
    /// Run in the order of the text, so that equal probes meet and become one. That keeps time
    /// linear when each word of a line starts a probe that reads to its end.
    due: BTreeSet<Task>,
    incomplete: Vec<Task>,
    spans: BinaryHeap<Reverse<Span>>,
    held_from: usize,
}

impl ProbeQueue {
    /// Makes the incomplete probes due again, since there is more input.
    pub fn resume(&mut self) {
        self.held_from = usize::MAX;
        self.due.extend(self.incomplete.drain(..));
    }

    pub fn add(&mut self, task: Task) {
        self.due.insert(task);
    }

    pub fn held_from(&self) -> usize {
        self.held_from
    }

    pub fn first_incomplete(&self) -> Option<usize> {
        self.incomplete.iter().map(|task| task.at).min()
    }

    /// Where the next span starts or the next probe is due.
    pub fn next_stop(&self) -> Option<usize> {
        let span = self.spans.peek().map(|Reverse(span)| span.start);
        span.into_iter().chain(self.due.first().map(|task| task.at)).min()
    }

    /// Takes the first span, if it starts by `at`.
    pub fn take_span(&mut self, at: usize) -> Option<Span> {
        self.spans.peek().filter(|Reverse(span)| span.start <= at)?;
        self.spans.pop().map(|Reverse(span)| span)
    }

    /// Follows the buffer's positions as they move back.
    pub fn shift(&mut self, shift: usize) {
        self.incomplete.iter_mut().for_each(|task| task.at -= shift);
        self.held_from = self.held_from.saturating_sub(shift);
        let moved = |Reverse(span): Reverse<Span>| Reverse(span.moved(shift, 0));
        self.spans = std::mem::take(&mut self.spans).into_iter().map(moved).collect();
    }

    #[inline]
    pub fn run_due(&mut self, context: &Context, input: &Input, before: usize) {
        while let Some(&task) = self.due.first().filter(|task| task.at < before) {
            self.due.pop_first();
            if task.at >= input.plain.len() {
                self.incomplete.extend((!input.ended).then_some(task));
            } else if !task.probe.is_hopeless(input.plain, task.at) {
                self.run(context, input, task);
            }
        }
    }

    pub fn run(&mut self, context: &Context, input: &Input, task: Task) {
        let (behind, ahead) = input.existing_markers.around(task.at);
        let (end, beyond) = match (ahead, input.existing_markers.unfinished()) {
            (Some(wall), _) => (wall.start, Beyond::Marker),
            (None, Some(start)) => (start, Beyond::More),
            (None, None) => {
                (input.plain.len(), if input.ended { Beyond::End } else { Beyond::More })
            }
        };
        let wall = behind.map_or(0..0, Clone::clone);
        let result = match task.after {
            _ if task.at >= end => Err(usize::MAX),
            None => try_on(
                context,
                &Text::new(&input.plain[..end], task.at, beyond).since(wall.start),
                task.at,
                task.probe,
            ),
            // A nearer marker hides the written one, so this is no new view.
            Some(written) if task.at - written.distance < wall.end => return,
            Some(written) => try_after(context, written, &input.plain[..end], beyond, task),
        };
        match result {
            Ok(outcome) => {
                self.spans.extend(outcome.span.filter(|span| span.start >= wall.end).map(Reverse));
                for (at, probe) in outcome.next.into_iter().flatten() {
                    let after = task.after.and_then(|written| written.further(at - task.at));
                    self.add(Task { at, probe, after });
                }
            }
            Err(_) if beyond == Beyond::Marker => {}
            Err(held_from) => {
                // If the ending is no marker after all, the probe may want any of it.
                self.held_from = self.held_from.min(held_from).min(end);
                self.incomplete.push(task);
            }
        }
    }
}

/// What the probe finds, or else from where it holds the text back.
#[inline]
fn try_on(context: &Context, text: &Text, at: usize, probe: Probe) -> Result<Outcome, usize> {
    probe.run(context, text, at).map_err(|Incomplete| text.held_from())
}

/// The same on a copy of the text that starts with a written marker.
#[cold]
fn try_after(
    context: &Context,
    written: Written,
    plain: &[u8],
    beyond: Beyond,
    task: Task,
) -> Result<Outcome, usize> {
    let origin = task.at - written.distance;
    let rest = &plain[origin..plain.len().min(task.at + WINDOW)];
    let mut copy = Vec::with_capacity(2 * marker::MAX_LEN + rest.len());
    written.marker.write(&mut copy);
    let (opening, len) = (memchr::memchr(b'[', &copy).unwrap_or(0), copy.len());
    copy.extend_from_slice(rest);

    let at = len + written.distance;
    match try_on(context, &Text::new(&copy, at, beyond).since(opening), at, task.probe) {
        Ok(Outcome { span, next }) => Ok(Outcome {
            span: span.map(|span| span.moved(len, origin)),
            next: next.map(|next| next.map(|(at, probe)| (at - len + origin, probe))),
        }),
        Err(held_from) => Err((held_from - len).saturating_add(origin)),
    }
}
