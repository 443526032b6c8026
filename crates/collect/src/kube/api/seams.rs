//! Finds where a follow passes from one of the node's files to another, and whether it lost lines.
//!
//! The kubelet marks no such place. At a file's end it opens whichever file is current by then, so
//! one that lags skips files, and joins half a line of one to half a line of another. Even one that
//! keeps up drops what the runtime writes to the old file after the new one exists.
//!
//! A second request shows the *head*, the first line of the current file. Rotation is polled, at
//! most every 3 s, so asking more often than that sees every file. Pure: the caller has the clock,
//! and asks after it has received the lines that it then has judged.

use std::time::{Duration, Instant};

use crate::overlap::{Nanos, StampedLine};

/// Between two looks that are further apart, a whole file may have come and gone.
const SHORTEST_LIFE: Duration = Duration::from_millis(2500);
/// A skipped file leaves a longer step than this in the times.
const JUMP: Nanos = 1_500_000_000;
/// After a pause as long as this, nothing was on its way into the old file.
const PAUSE: Nanos = 1_000_000_000;
/// The old file's last lines can be stamped this much later than the new one's first.
const DISORDER: Nanos = 250_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Seam {
    Whole,
    /// The kubelet has gone back to the start of a file.
    Repeat,
    /// The old file's last lines may be missing.
    Torn,
    /// Files may have been skipped. With `fused`, the line before may be halves of two.
    Skipped {
        fused: bool,
    },
}

#[derive(Default)]
pub(super) struct Seams {
    newest: Option<Nanos>,
    /// A look that is answered later may have missed a file.
    look_by: Option<Instant>,
    /// Heads that were seen and that the follow has not passed, oldest first.
    ahead: Vec<StampedLine>,
    passed: Option<Nanos>,
    /// There may be unseen files before the head with this time.
    blind_until: Option<Nanos>,
    /// Or before whichever head is seen next.
    blind: bool,
    /// The last look failed, and the one before is too long ago.
    failing: bool,
    is_empty: bool,
}

impl Seams {
    /// For a follow that was asked for at that moment, and so begins in the file current then.
    pub fn new(asked: Instant) -> Self {
        Self { look_by: Some(asked + SHORTEST_LIFE), ..Self::default() }
    }

    /// The current file has this head, or none yet.
    pub fn saw(&mut self, head: Option<StampedLine>, asked: Instant, answered: Instant) {
        self.blind |= Some(answered) > self.look_by;
        self.look_by = Some(asked + SHORTEST_LIFE);
        (self.failing, self.is_empty) = (false, head.is_none());
        let Some(head) = head else { return };
        let was_blind = std::mem::take(&mut self.blind);
        if self.ahead.iter().any(|known| known.time == head.time) {
            return;
        }
        if self.newest.is_some_and(|newest| head.time <= newest) {
            self.passed = Some(head.time);
            return;
        }
        if was_blind {
            self.blind_until = Some(head.time);
        }
        self.ahead.push(head);
    }

    pub fn saw_nothing(&mut self, now: Instant) {
        self.failing = Some(now) > self.look_by;
    }

    /// What lies before the next line.
    pub fn before(&mut self, time: Nanos) -> Seam {
        let Some(newest) = self.newest else {
            self.newest = Some(time);
            self.pass(time);
            return Seam::Whole;
        };
        if time < newest && self.passed == Some(time) {
            return Seam::Repeat;
        }
        self.newest = Some(newest.max(time));
        let step = time.saturating_sub(newest);
        let is_head = self.ahead.iter().any(|head| head.time == time);
        let overtaken = self.ahead.iter().filter(|head| newest < head.time && head.time <= time);
        if overtaken.count() > 1 || (step >= JUMP && self.is_blind()) {
            self.pass(time);
            return Seam::Skipped { fused: !is_head };
        }
        // A head that never comes by itself was joined to the old file's very last bytes.
        let left_blindness = self.pass(if is_head { time } else { time.saturating_sub(DISORDER) });
        if left_blindness || (is_head && step < PAUSE) { Seam::Torn } else { Seam::Whole }
    }

    /// Forgets the heads up to `time`, and says whether that ends a stretch of unseen files.
    fn pass(&mut self, time: Nanos) -> bool {
        let count = self.ahead.iter().take_while(|head| head.time <= time).count();
        self.passed = self.ahead.drain(..count).next_back().map(|head| head.time).or(self.passed);
        self.blind_until.take_if(|until| *until <= time).is_some()
    }

    pub fn has_begun(&self) -> bool {
        self.newest.is_some()
    }

    fn is_blind(&self) -> bool {
        self.blind || self.failing || self.blind_until.is_some()
    }

    /// A newer file has lines that the follow has not reached.
    pub fn is_behind(&self) -> bool {
        self.ahead.iter().any(|head| Some(head.time) > self.newest)
    }

    /// As far as is known, the follow has read every file up to the current one.
    pub fn is_level(&self) -> bool {
        !self.is_behind() && !self.is_blind()
    }

    /// Files may have gone by unread, and no line of the current one is there to show it.
    pub fn is_stranded(&self) -> bool {
        self.is_empty && (self.blind || self.is_behind())
    }

    /// A follow can miss that a new file was made, so an empty one is watched too.
    pub fn needs_watching(&self) -> bool {
        !self.is_level() || self.is_empty
    }

    /// For a line that no other follows: whether it may end in the head of a much later file.
    pub fn may_be_fused(&self, line: &StampedLine) -> bool {
        self.ahead.iter().filter(|head| head.time.saturating_sub(line.time) >= JUMP).any(|head| {
            let found = memchr::memmem::rfind(&line.text, &head.text);
            found.is_some_and(|at| at > 0 && (head.partial || line.text.ends_with(&head.text)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Seam::*;
    use super::*;

    /// All times are milliseconds from the start of the follow.
    struct Follow(Seams, Instant);

    fn line(at: u64, text: &str) -> StampedLine {
        StampedLine { time: at as Nanos * 1_000_000, part: 0, text: text.into(), partial: false }
    }

    impl Follow {
        fn new() -> Self {
            let start = Instant::now();
            let mut follow = Self(Seams::new(start), start);
            follow.look(1000, Some(0));
            assert_eq!(follow.lines([0, 900]), [Whole, Whole]);
            follow
        }

        fn look(&mut self, at: u64, head: Option<u64>) {
            let at = self.1 + Duration::from_millis(at);
            self.0.saw(head.map(|head| line(head, "rest")), at, at);
        }

        fn lines<const N: usize>(&mut self, times: [u64; N]) -> [Seam; N] {
            times.map(|at| self.0.before(line(at, "").time))
        }
    }

    #[test]
    fn a_pause_within_one_file_is_whole_however_late_the_look() {
        let mut follow = Follow::new();
        follow.look(60_000, Some(0));
        assert_eq!(follow.lines([50_000]), [Whole]);
        assert!(!follow.0.needs_watching());
    }

    #[test]
    fn a_rotation_amid_writing_is_torn_unless_a_line_spans_it() {
        let mut follow = Follow::new();
        follow.look(2000, Some(1500));
        assert_eq!(follow.lines([1499, 1501, 1500, 1502]), [Whole, Whole, Torn, Whole]);
        follow.look(3000, Some(2500));
        assert_eq!(follow.lines([2499, 2501, 2900]), [Whole; 3]);
        assert_eq!(follow.lines([2500]), [Repeat]);
        assert!(follow.0.is_level());
    }

    #[test]
    fn a_rotation_in_a_pause_is_whole() {
        let mut follow = Follow::new();
        for at in [2000, 3000, 4000] {
            follow.look(at, None);
            assert!(follow.0.needs_watching());
        }
        follow.look(5000, Some(4500));
        assert_eq!(follow.lines([4500]), [Whole]);
    }

    #[test]
    fn a_file_that_was_seen_and_not_read_is_skipped() {
        for (next, fused) in [(4500, false), (4501, true)] {
            let mut follow = Follow::new();
            follow.look(2000, Some(1500));
            follow.look(4000, Some(1500));
            follow.look(5000, Some(4500));
            assert!(follow.0.is_behind());
            assert!(follow.0.may_be_fused(&line(1499, "half and the rest")));
            assert!(!follow.0.may_be_fused(&line(1499, "the rest of it")));
            assert_eq!(follow.lines([1499, next, 5000]), [Whole, Skipped { fused }, Whole]);
        }
    }

    #[test]
    fn after_a_long_absence_a_jump_is_a_skip_and_no_jump_is_no_proof() {
        let mut follow = Follow::new();
        follow.look(45_000, Some(40_000));
        assert_eq!(follow.lines([1000, 20_000, 20_001]), [Whole, Skipped { fused: true }, Whole]);
        assert_eq!(follow.lines([40_000, 43_000]), [Skipped { fused: false }, Whole]);

        let mut follow = Follow::new();
        follow.look(5000, Some(2000));
        assert_eq!(follow.lines([1999, 2001, 2400, 2500]), [Whole, Whole, Torn, Whole]);
    }

    #[test]
    fn an_empty_file_strands_a_follow_that_was_absent_or_behind() {
        for (at, is_stranded) in [(2000, false), (45_000, true)] {
            let mut follow = Follow::new();
            follow.look(at, None);
            assert_eq!(follow.0.is_stranded(), is_stranded);
        }
        let mut follow = Follow::new();
        follow.look(2000, Some(1500));
        follow.look(4000, None);
        assert!(follow.0.is_stranded());
    }

    #[test]
    fn looks_that_fail_for_long_prove_nothing() {
        let mut follow = Follow::new();
        follow.0.saw_nothing(follow.1 + Duration::from_secs(2));
        assert!(follow.0.is_level());
        follow.0.saw_nothing(follow.1 + Duration::from_secs(5));
        assert_eq!(follow.lines([4000]), [Skipped { fused: true }]);
    }
}
