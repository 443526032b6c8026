//! Compares frames, and sends each line of them once, masked.
//!
//! A line goes out when it has stood still for a moment, or when it leaves the screen. One that is
//! drawn over by a later state of itself does not: so neither half an answer nor a typing mistake is
//! sent, and a spinner is sent ever more rarely.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, capture_diff_slices};
use tailspool_common::{Recent, key_of};
use tailspool_mask::{Found, Rules, with_key_stand_ins};

use super::Sink;
use super::emulator::{Frame, FrameLine};
use super::secrets::{ScreenSecrets, has_random_word, merge};

/// How long a line must stand still; and one that is being typed, or that counts something.
const STILL: Duration = Duration::from_millis(500);
const LONG_STILL: Duration = Duration::from_millis(2500);
/// A line that keeps counting goes out after the first, and then at intervals that double.
const TICK_INTERVALS: Range<Duration> = Duration::from_secs(1)..Duration::from_secs(60);
/// More lines than this that change together may be a new page, unless they keep doing so.
const MAX_TICKING_LINES: usize = 4;
const MAX_QUICK_PAGES: u8 = 8;
/// How far ahead a line's later state is looked for.
const MAX_CANDIDATES: usize = 64;

pub(super) struct Transcript {
    secrets: ScreenSecrets,
    lines: Vec<ShownLine>,
    /// By the letters of lines that went out.
    paces: Recent<Option<Pace>, 256>,
    masked: u64,
}

struct ShownLine {
    text: String,
    secrets: Vec<Found>,
    since: Instant,
    is_sent: bool,
    has_cursor: bool,
    is_typed: bool,
    /// It counts something in place, and is due then at the latest.
    tick_due: Option<Instant>,
    /// Names all the states of one line.
    lineage: u64,
    quick_pages: u8,
}

#[derive(Clone, Copy)]
struct Pace {
    next: Instant,
    interval: Duration,
}

/// What a line of a new frame is to the frame before.
#[derive(Clone, Copy)]
enum Origin {
    New,
    Same(usize),
    Edited(usize),
    /// Only figures or symbols differ. With so many others that it may be a page.
    Ticked {
        old: usize,
        is_page: bool,
    },
}

impl Transcript {
    pub fn new(rules: Arc<Rules>) -> Self {
        let secrets = ScreenSecrets::new(rules);
        Self { secrets, lines: Vec::new(), paces: Recent::default(), masked: 0 }
    }

    pub fn take(&mut self, frame: Frame, now: Instant, sink: &mut dyn Sink) {
        if frame.is_sent {
            self.finish(now, sink);
        }
        // A screen that was only cleared is usually drawn again.
        if frame.lines.is_empty() {
            return;
        }
        let origins = self.trace(&frame);
        self.send_vanished(&origins, now, sink);
        let is_new = Vec::from_iter(origins.iter().map(|it| !matches!(it, Origin::Same(_))));
        let found = self.secrets.find(&frame, &is_new);
        let mut old = Vec::from_iter(std::mem::take(&mut self.lines).into_iter().map(Some));
        for ((line, origin), secrets) in frame.lines.into_iter().zip(origins).zip(found) {
            let mut shown = self.follow(line, origin, &mut old, now);
            shown.is_typed = shown.has_cursor && (shown.is_typed || frame.is_editing);
            shown.is_sent |= frame.is_sent;
            shown.secrets.extend(secrets);
            merge(&mut shown.secrets);
            self.lines.push(shown);
        }
        (0..frame.gone).for_each(|index| self.send(index, now, sink));
        self.lines.drain(..frame.forgotten);
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.lines.iter().filter_map(ShownLine::due).min()
    }

    pub fn release_due(&mut self, now: Instant, sink: &mut dyn Sink) {
        for index in 0..self.lines.len() {
            if self.lines[index].due().is_some_and(|due| due <= now) {
                self.send(index, now, sink);
            }
        }
    }

    pub fn finish(&mut self, now: Instant, sink: &mut dyn Sink) {
        (0..self.lines.len()).for_each(|index| self.send(index, now, sink));
        self.lines.clear();
    }

    pub fn masked(&self) -> u64 {
        self.masked
    }

    fn trace(&mut self, frame: &Frame) -> Vec<Origin> {
        let old = Vec::from_iter(self.lines.iter().map(|line| line.text.as_str()));
        let new = Vec::from_iter(frame.lines.iter().map(|line| line.text.as_str()));
        let (mut origins, mut changes) = (vec![Origin::New; new.len()], Vec::new());
        for step in capture_diff_slices(Algorithm::Myers, &old, &new) {
            match step {
                DiffOp::Equal { .. } => {
                    let pairs = step.old_range().zip(step.new_range());
                    pairs.for_each(|(old, new)| origins[new] = Origin::Same(old));
                }
                _ => changes.push((step.old_range(), step.new_range())),
            }
        }
        // A line that has moved past others is no change either.
        let left = changes.iter().flat_map(|(range, _)| range.clone());
        let mut left: HashMap<_, _> = left.map(|index| (old[index], index)).collect();
        let mut is_taken = vec![false; old.len()];
        for index in changes.iter().flat_map(|(_, range)| range.clone()) {
            if let Some(moved) = left.remove(new[index]) {
                (origins[index], is_taken[moved]) = (Origin::Same(moved), true);
            }
        }
        for (olds, news) in changes {
            let olds = Vec::from_iter(olds.filter(|&index| !is_taken[index]));
            let mut news = Vec::from_iter(news.filter(|&it| matches!(origins[it], Origin::New)));
            let is_page = olds.len() > MAX_TICKING_LINES;
            let is_alone = olds.len() == 1 && news.len() == 1 && !frame.has_scrolled;
            for index in olds {
                let before = &self.lines[index];
                let mut candidates = news.iter().take(MAX_CANDIDATES).enumerate();
                let successor = candidates.find_map(|(position, &candidate)| {
                    let after = &frame.lines[candidate];
                    let is_kin = before.has_cursor && after.has_cursor;
                    let origin = if after.text.starts_with(&before.text) {
                        Origin::Edited(index)
                    } else if frame.has_scrolled && !is_kin {
                        return None;
                    } else if letters(&before.text) == letters(&after.text) && !before.is_typed {
                        Origin::Ticked { old: index, is_page }
                    } else if !is_page && is_edit(&before.text, &after.text) {
                        Origin::Edited(index)
                    } else if is_alone
                        && (is_kin || self.paces.get_mut(letters(&after.text)).is_some())
                    {
                        Origin::Ticked { old: index, is_page }
                    } else {
                        return None;
                    };
                    Some((position, origin))
                });
                if let Some((position, origin)) = successor {
                    origins[news.remove(position)] = origin;
                }
            }
        }
        origins
    }

    /// Sends the lines that have no later state in the new frame, after those above them.
    fn send_vanished(&mut self, origins: &[Origin], now: Instant, sink: &mut dyn Sink) {
        let (mut stays, mut is_outdated) =
            (vec![false; self.lines.len()], vec![false; self.lines.len()]);
        for &origin in origins {
            match origin {
                Origin::New => {}
                Origin::Same(old) => stays[old] = true,
                Origin::Edited(old) => is_outdated[old] = true,
                Origin::Ticked { old, is_page } => {
                    is_outdated[old] = !is_page || self.lines[old].quick_pages >= MAX_QUICK_PAGES;
                }
            }
        }
        for (index, line) in self.lines.iter().enumerate() {
            let has_gone_out = self
                .paces
                .get_mut(line.lineage)
                .is_some_and(|pace| pace.is_some_and(|pace| pace.interval > TICK_INTERVALS.start));
            // A spinner that has only moved.
            is_outdated[index] |= line.tick_due.is_some() && has_gone_out && !stays[index];
        }
        let is_lost =
            |&index: &usize| !(stays[index] || is_outdated[index] || self.lines[index].is_sent);
        let Some(last) = (0..self.lines.len()).rfind(is_lost) else { return };
        for index in (0..=last).filter(|&index| !is_outdated[index]) {
            let line = &self.lines[index];
            if !stays[index] || !line.has_cursor && line.tick_due.is_none() {
                self.send(index, now, sink);
            }
        }
    }

    fn follow(
        &mut self,
        line: FrameLine,
        origin: Origin,
        old: &mut [Option<ShownLine>],
        now: Instant,
    ) -> ShownLine {
        let mut shown = ShownLine {
            lineage: letters(&line.text),
            text: line.text,
            secrets: Vec::new(),
            since: now,
            is_sent: false,
            has_cursor: line.has_cursor,
            is_typed: false,
            tick_due: None,
            quick_pages: 0,
        };
        match origin {
            Origin::New => {}
            Origin::Edited(_) => shown.is_typed = true,
            Origin::Same(index) => {
                let Some(same) = old[index].take() else { return shown };
                // The cursor leaves a progress bar when it is finished.
                let tick_due = same.tick_due.filter(|_| !same.has_cursor || shown.has_cursor);
                shown = ShownLine { has_cursor: shown.has_cursor, tick_due, ..same };
            }
            Origin::Ticked { old: index, is_page } => {
                let Some(before) = old[index].take() else { return shown };
                if is_page && before.quick_pages < MAX_QUICK_PAGES {
                    let was_quick = now < before.since + STILL;
                    shown.quick_pages = if was_quick { before.quick_pages + 1 } else { 0 };
                } else if shown.has_cursor || !before.has_cursor {
                    let interval = TICK_INTERVALS.start;
                    let pace = self.paces.get_or_default(before.lineage);
                    let pace = pace.get_or_insert(Pace { next: now + interval, interval });
                    shown.tick_due = Some(pace.next);
                    (shown.lineage, shown.quick_pages) = (before.lineage, before.quick_pages);
                }
            }
        }
        shown
    }

    fn send(&mut self, index: usize, now: Instant, sink: &mut dyn Sink) {
        let line = &mut self.lines[index];
        if std::mem::replace(&mut line.is_sent, true) {
            return;
        }
        let mut masked = Vec::with_capacity(line.text.len() + 1);
        Found::mask_all(&line.secrets, line.text.as_bytes(), 0..line.text.len(), &mut masked);
        masked.push(b'\n');
        // The masker that comes after us follows a key further than a frame reaches, and counts it.
        if line.secrets.iter().any(Found::is_private_key) {
            masked = with_key_stand_ins(&masked);
        }
        sink.write(&masked);
        self.masked += line.secrets.iter().filter(|it| !it.is_private_key()).count() as u64;
        if let (Some(pace), Some(_)) = (self.paces.get_or_default(line.lineage), line.tick_due) {
            pace.interval = (pace.interval * 2).min(TICK_INTERVALS.end);
            pace.next = now + pace.interval;
        }
    }
}

impl ShownLine {
    fn due(&self) -> Option<Instant> {
        let long_still = self.since + LONG_STILL;
        match self.tick_due {
            _ if self.is_sent => None,
            // What makes it a secret may be typed last.
            _ if self.is_typed && has_random_word(&self.text, &self.secrets) => None,
            Some(due) if !self.is_typed => Some(due.min(long_still)),
            _ if self.is_typed => Some(long_still),
            _ => Some(self.since + STILL),
        }
    }
}

fn letters(text: &str) -> u64 {
    key_of(String::from_iter(text.chars().filter(|c| c.is_alphabetic())))
}

/// Whether `after` is `before` cut short, or keeps most of it at its two ends.
fn is_edit(before: &str, after: &str) -> bool {
    let (before, after) = (before.trim_start().as_bytes(), after.trim_start().as_bytes());
    let same = |(a, b): &(&u8, &u8)| a == b;
    let start = before.iter().zip(after).take_while(same).count();
    let ends = before[start..].iter().rev().zip(after[start..].iter().rev());
    start == after.len() || (start + ends.take_while(same).count()) * 4 >= before.len() * 3
}
