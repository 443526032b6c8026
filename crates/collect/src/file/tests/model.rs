//! Random writes, rotations, truncations, full disks and kills, against a list of what was written.
//!
//! Every file opens with the same banner. `MODEL_SEEDS=100..5000` searches further.

use super::*;

const SOURCES: [&str; 3] = ["stdout", "stderr", "app.log"];

struct Written {
    lane: usize,
    text: String,
    /// The number of the file that holds its end.
    file: Option<usize>,
    was_read: bool,
}

struct World {
    rig: Rig,
    rng: fastrand::Rng,
    is_cri: bool,
    is_dated: bool,
    is_lossy: bool,
    banner: String,
    written: Vec<Written>,
    /// For each lane: its line that has been begun, and how much of that is written.
    begun: [Option<(usize, usize)>; 3],
    /// Oldest first: each one's number, and whether it is gzipped.
    rotated: Vec<(usize, bool)>,
    live: usize,
    /// The collector knows how the live file starts, and so can notice its truncation.
    is_live_known: bool,
    most_gaps: usize,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        Self {
            rig: Rig::new(),
            is_cri: seed & 1 == 0,
            is_lossy: seed & 2 == 0,
            is_dated: rng.bool(),
            banner: format!("banner {}", "= ".repeat([0, 20, 700][rng.usize(..3)])),
            rng,
            written: Vec::new(),
            begun: [None; 3],
            rotated: Vec::new(),
            live: 0,
            is_live_known: false,
            most_gaps: 0,
        }
    }

    fn is_live_empty(&self) -> bool {
        fs::metadata(self.rig.path("")).map_or(true, |found| found.len() == 0)
    }

    fn emit(&self, lane: usize, text: &str, is_last: bool) {
        let (stream, tag) = (SOURCES[lane], if is_last { 'F' } else { 'P' });
        match (self.is_cri, is_last) {
            (true, _) => {
                self.rig.append("", format!("2026-03-04T10:15:02.1Z {stream} {tag} {text}\n"))
            }
            (false, true) => self.rig.append("", format!("{text}\n")),
            (false, false) => self.rig.append("", text),
        }
    }

    fn begin(&mut self, lane: usize, text: String) {
        self.begun[lane] = Some((self.written.len(), 0));
        self.written.push(Written { lane, text, file: None, was_read: false });
    }

    fn write_piece(&mut self, lane: usize, to_the_end: bool) {
        let Some((index, done)) = self.begun[lane].take() else { return };
        let text = &self.written[index].text;
        let end = if to_the_end { text.len() } else { self.rng.usize(done + 1..=text.len()) };
        let end = text.ceil_char_boundary(end);
        self.emit(lane, &text[done..end], end == text.len());
        if end == text.len() {
            self.written[index].file = Some(self.live);
        } else {
            self.begun[lane] = Some((index, end));
        }
    }

    fn write(&mut self) {
        let lane = if self.is_cri { self.rng.usize(..2) } else { 2 };
        let is_first = self.is_live_empty() && self.begun == [None; 3];
        if is_first {
            self.begin(lane, self.banner.clone());
            self.write_piece(lane, true);
        }
        if self.begun[lane].is_none() {
            let len = [2, 2, 2, 30, 30, 300, 20_000][self.rng.usize(..7)];
            // The masker holds back a piece that ends in `gh`, as the start of a token.
            let words = "é gh ".repeat(self.rng.usize(..len));
            self.begin(lane, format!("line {} {words}.", self.written.len()));
        }
        let to_the_end = is_first || self.rng.u32(..3) > 0;
        self.write_piece(lane, to_the_end);
    }

    fn finish_lines(&mut self) {
        (0..3).for_each(|lane| self.write_piece(lane, true));
    }

    fn suffix(&self, index: usize) -> String {
        let (number, is_packed) = self.rotated[index];
        let extension = if is_packed { ".gz" } else { "" };
        match self.is_dated {
            true => format!(".20260304-{number:06}{extension}"),
            false => format!(".{}{extension}", self.rotated.len() - index),
        }
    }

    /// Moves the rotated files up, and returns the suffix that the live one's text is to get.
    fn make_room(&mut self) -> String {
        let old: Vec<_> = (0..self.rotated.len()).map(|index| self.suffix(index)).collect();
        self.rotated.push((self.live, false));
        for (index, old) in old.iter().enumerate() {
            self.rig.rename(old, &self.suffix(index));
        }
        self.suffix(old.len())
    }

    fn next_file(&mut self) {
        (self.live, self.is_live_known) = (self.live + 1, false);
    }

    fn rotate(&mut self) {
        // Only a container's line goes on in the next file.
        if !self.is_cri || self.is_lossy {
            self.finish_lines();
        }
        let suffix = self.make_room();
        self.rig.rename("", &suffix);
        self.next_file();
        self.maybe_disturb();
        self.rig.append("", "");
        // So that no file holds only a few characters, which another may share.
        if self.begun != [None; 3] {
            self.finish_lines();
            self.write();
        }
    }

    fn truncate(&mut self, with_copy: bool) {
        self.finish_lines();
        if with_copy {
            let suffix = self.make_room();
            self.rig.copy("", &suffix);
        }
        self.next_file();
        // What is written now is in no copy.
        if self.rng.bool() {
            self.write();
            self.finish_lines();
        }
        self.maybe_disturb();
        self.rig.truncate();
        self.next_file();
        self.most_gaps += 1;
    }

    fn gzip(&mut self) {
        let Some(index) = self.rotated.iter().position(|(_, is_packed)| !is_packed) else { return };
        let (suffix, packed) = (self.suffix(index), self.rig.packed(&self.suffix(index)));
        let (start, rest) = packed.split_at(self.rng.usize(..packed.len()));
        for piece in [start, rest] {
            self.rig.append(&format!("{suffix}.gz"), piece);
            self.maybe_disturb();
        }
        self.rig.replace_by_packed(&suffix);
        self.rotated[index].1 = true;
    }

    fn remove_oldest(&mut self) {
        if !self.is_lossy {
            self.poll(Expect::Pause);
        }
        if self.rotated.len() > usize::from(!self.is_lossy) {
            self.rig.remove(&self.suffix(0));
            self.rotated.remove(0);
            self.most_gaps += usize::from(self.is_lossy);
        }
    }

    fn poll(&mut self, expect: Expect) {
        if self.rig.try_poll(expect).unwrap() == Progress::Drained {
            self.is_live_known = !self.is_live_empty();
            self.written.iter_mut().for_each(|line| {
                line.was_read = line.is_on(&self.rotated, self.live) || line.was_read
            });
        }
    }

    fn maybe_disturb(&mut self) {
        match self.rng.u32(..10) {
            0 | 1 => self.poll(Expect::More),
            2 => self.poll(Expect::Pause),
            3 => self.rig.kill(),
            4 => {
                self.rig.machine.halt_after(Some(self.rng.u64(..8)));
                let _ = self.rig.try_poll(Expect::More);
                self.rig.kill();
                self.rig.machine.halt_after(None);
            }
            5 => {
                self.rig.machine.set_full(true);
                let _ = self.rig.try_poll(Expect::More);
                self.rig.machine.set_full(false);
            }
            6 => self.rig.log.iter_mut().for_each(|(log, _)| log.rest()),
            _ => {}
        }
    }

    fn run(&mut self) {
        self.write();
        self.poll(Expect::More);
        for _ in 0..60 {
            match self.rng.u32(..14) {
                0 | 1 if !self.is_live_empty() => self.rotate(),
                2 | 3 if self.is_lossy && self.is_live_known => {
                    let with_copy = self.rng.u32(..3) > 0;
                    self.truncate(with_copy);
                }
                4 => self.gzip(),
                5 => self.remove_oldest(),
                _ => (0..self.rng.usize(1..6)).for_each(|_| self.write()),
            }
            self.maybe_disturb();
        }
        self.finish_lines();
        self.poll(Expect::Pause);
    }

    fn check(&self) -> std::result::Result<usize, String> {
        let stored = self.rig.stored();
        let short = |text: &str| text.chars().take(24).collect::<String>();
        for (lane, source) in SOURCES.into_iter().enumerate() {
            // Which of two banners was lost cannot be told.
            let counts = |text: &str| !self.is_lossy || !text.starts_with("banner");
            let stored = stored
                .iter()
                .filter(|it| it.text == GAP || it.source == source && counts(&it.text));
            let (mut stored, mut after_gap) = (stored.peekable(), false);
            for line in self.written.iter().filter(|line| line.lane == lane && counts(&line.text)) {
                while stored.next_if(|it| it.text == GAP).is_some() {
                    after_gap = true;
                }
                if stored.next_if(|it| it.text == line.text && !it.is_partial).is_some() {
                    after_gap = false;
                    continue;
                }
                let is_cut = stored.next_if(|it| it.is_partial && line.text.starts_with(&it.text));
                let gap_follows =
                    is_cut.is_some() && stored.peek().is_some_and(|it| it.text == GAP);
                if line.was_read || !(after_gap || gap_follows) {
                    let next = stored.peek().map(|it| (short(&it.text), it.text.len()));
                    let (text, len, was_read) = (short(&line.text), line.text.len(), line.was_read);
                    return Err(format!(
                        "{text:?} ({len}, read: {was_read}) is missing before {next:?}"
                    ));
                }
            }
            if let Some(extra) = stored.find(|it| it.text != GAP) {
                return Err(format!("{:?} is extra", short(&extra.text)));
            }
        }
        let gaps = stored.iter().filter(|it| it.text == GAP).count();
        // One truncation can leave it open whether the files rotated since were truncated too.
        let most = if self.most_gaps == 0 { 0 } else { self.most_gaps + self.live };
        if gaps > most {
            Err(format!("{gaps} gaps, for {} losses", self.most_gaps))
        } else {
            Ok(gaps)
        }
    }
}

impl Written {
    fn is_on(&self, rotated: &[(usize, bool)], live: usize) -> bool {
        self.file.is_some_and(|file| file == live || rotated.iter().any(|it| it.0 == file))
    }
}

#[test]
fn each_line_is_stored_once_and_each_loss_is_a_gap() {
    let seeds = std::env::var("MODEL_SEEDS").unwrap_or_else(|_| "0..40".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let (mut gaps, mut failures) = (0, Vec::new());
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let mut world = World::new(seed);
        world.run();
        match world.check() {
            Ok(count) => gaps += count,
            Err(failure) => failures.push(format!("seed {seed}: {failure}")),
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
    assert!(gaps > 0, "nothing was ever lost");
}
