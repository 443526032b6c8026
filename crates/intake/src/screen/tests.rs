use tailspool_mask::Rules;

use super::*;
use crate::OutputMasker;

const TERMINAL: Option<(usize, usize)> = Some((40, 10));
const OTHER_SCREEN: &str = "\x1b[?1049h";

/// A screen with a clock of its own.
struct Rig {
    screen: Screen,
    now: Instant,
    out: Vec<u8>,
}

impl Sink for Vec<u8> {
    fn write(&mut self, text: &[u8]) {
        self.extend_from_slice(text);
    }

    fn abandon_line(&mut self) {
        self.truncate(memchr::memrchr(b'\n', self).map_or(0, |newline| newline + 1));
    }
}

impl Rig {
    fn new(size: Option<(usize, usize)>) -> Self {
        let mut rules = Rules::builtin();
        rules.add_secret(b"correct-horse-battery-staple").unwrap();
        let mut screen = Screen::new(Arc::new(rules));
        screen.size = size;
        Self { screen, now: Instant::now(), out: Vec::new() }
    }

    /// Prints, and then is quiet for so many milliseconds.
    fn print(&mut self, text: &str, pause: u64) -> &mut Self {
        self.screen.push(text.as_bytes(), self.now, &mut self.out);
        self.now += Duration::from_millis(pause);
        while let Some(due) = self.screen.deadline().filter(|&due| due <= self.now) {
            self.screen.release_due(due, &mut self.out);
        }
        self
    }

    fn so_far(&self) -> String {
        String::from_utf8(self.out.clone()).unwrap()
    }

    fn end(&mut self) -> String {
        self.screen.finish(self.now, &mut self.out);
        self.so_far()
    }
}

fn random(len: usize, seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| rng.alphanumeric()).collect()
}

#[track_caller]
fn assert_hidden(secret: &str, out: &str) {
    let joined = String::from_iter(out.chars().filter(char::is_ascii_graphic));
    assert!((8..=secret.len()).all(|end| !joined.contains(&secret[end - 8..end])), "{out}");
}

/// Draws rows from the top, with a move in the place of each space.
fn page(rows: &[String]) -> String {
    let row = |(index, row): (usize, &String)| {
        format!("\x1b[{};1H\x1b[K{}", index + 1, row.replace(' ', "\x1b[C"))
    };
    rows.iter().enumerate().map(row).collect::<String>() + "\x1b[J\x1b[10;1H"
}

/// As a program would, at spaces or else anywhere.
fn wrapped(text: &str, width: usize, at_spaces: bool) -> Vec<String> {
    let (mut rows, mut rest) = (Vec::new(), text);
    while rest.len() > width {
        let end = rest[..=width].rfind(' ').filter(|_| at_spaces).unwrap_or(width);
        rows.push(format!("  {}", &rest[..end]));
        rest = rest[end..].trim_start();
    }
    rows.push(format!("  {rest}"));
    rows
}

#[test]
fn lines_with_colours_pass_as_they_are_however_they_are_cut() {
    let lines = "\x1b[1;31mé\x1b[0m\ta \r\n\n\x1b]0;title\x07\x1b[Kb\r\r\nend\x1b[";
    for (size, more) in [(TERMINAL, ""), (None, "10% \r20%\r\x1b[2K\x1b[1Gdone\r")] {
        let text = [lines, more].concat();
        for len in 1..text.len() {
            let mut rig = Rig::new(size);
            for part in text.as_bytes().chunks(len) {
                rig.screen.push(part, rig.now, &mut rig.out);
            }
            assert_eq!(rig.end(), text, "{len}");
        }
    }
}

#[test]
fn a_move_in_the_place_of_a_space_hides_no_secret_and_no_word() {
    for size in [TERMINAL, None] {
        let out =
            Rig::new(size).print("first\nthe\x1b[5Gpassword:\x1b[15Ghunter2\x1b[23Gé\n", 0).end();
        assert_eq!(out, "first\nthe password: [redacted:password] é\n");
    }
}

#[test]
fn an_answer_that_is_drawn_again_as_it_grows_leaks_at_no_pace_and_no_width() {
    let (password, token, key) = (random(14, 1), random(36, 2), random(95, 3));
    let secrets = [&*password, &token, &key, "correct-horse-battery-staple"];
    let answer = format!(
        "Use pg://me:{password}@db or ghp_{token} which works, then sk-ant-api03-{key} and {} too, \
         zebra.",
        secrets[3]
    );
    for (width, pause, at_spaces) in (28..38).flat_map(|width| {
        [(width, 0, true), (width, 100, false), (width, 4000, true), (width, 4000, false)]
    }) {
        let mut rig = Rig::new(TERMINAL);
        rig.print(OTHER_SCREEN, 0);
        for end in (5..answer.len()).step_by(5).chain([answer.len()]) {
            let rows = wrapped(&answer[..end], width, at_spaces);
            rig.print(&page(&rows[rows.len().saturating_sub(6)..]), pause);
        }
        let out = rig.end();
        secrets.iter().for_each(|secret| assert_hidden(secret, &out));
        let words = ["Use", "which", "works", "then", "zebra"];
        assert!(!at_spaces || words.iter().all(|word| out.contains(word)), "{out}");
    }
}

#[test]
fn a_program_that_dies_in_a_secret_leaves_no_start_of_it() {
    for start in ["ghp_a1B2c3D4", "pg://me:a1B2c3D4", "correct-horse", "ghp_a1B2c3D4…)"] {
        let out = Rig::new(TERMINAL).print(&format!("\x1b[Huse {start}"), 0).end();
        assert!(out.starts_with("use ") && out.contains("[redacted:"), "{out}");
        assert_hidden("a1B2c3D4 correct-", &out);
    }
}

#[test]
fn a_secret_is_masked_in_a_box_a_table_and_a_diff() {
    let token = random(36, 1);
    let (head, rest) = token.split_at(12);
    for text in [
        format!("│ use ghp_{head} │\n│ {} │\n│ {} it │", &rest[..16], &rest[16..]),
        format!(
            "│ a │ ghp_{head} │ it │\n│   │ {} │ is │\n│   │ {:16} │    │",
            &rest[..16],
            &rest[16..]
        ),
        format!(" 12 +the new key is ghp_{head}\n    +{rest} it"),
    ] {
        let out = Rig::new(TERMINAL).print(&format!("\x1b[H{text}"), 0).end();
        assert_hidden(&token, &out);
        assert!(out.contains(" it"), "{out}");
    }
}

#[test]
fn the_line_after_a_secret_is_not_taken_for_its_rest() {
    let text =
        format!("\x1b[HAPI_KEY={}\nDB_HOST=db1\npassword={}\nThanks", random(32, 1), random(31, 2));
    let out = Rig::new(TERMINAL).print(&text, 0).end();
    assert_eq!(
        out,
        "API_KEY=[redacted:secret]\nDB_HOST=db1\npassword=[redacted:password]\nThanks\n"
    );
}

#[test]
fn a_window_that_starts_inside_a_key_does_not_show_it() {
    let rows = [random(38, 1), random(38, 2), "Done".into()];
    let out = Rig::new(TERMINAL).print(OTHER_SCREEN, 0).print(&page(&rows), 0).end();
    assert_eq!(out, "[redacted:secret]\n[redacted:secret]\nDone\n");
}

#[test]
fn a_private_key_is_masked_beyond_the_screen_and_when_each_line_is_typed() {
    let mut lines = vec![format!("-----BEGIN {} KEY-----", "PRIVATE")];
    lines.extend((0..400).map(|seed| random(64, seed)));
    lines[1].insert_str(0, "MHcCAQEEI");
    let typed = lines.iter().map(|line| format!("\x1b[?2004h> {line}\r\n\x1b[?2004l\r"));
    let scrolled = format!("\x1b[?25l\x1b[H{}", lines.join("\r\n"));
    for text in [typed.collect(), scrolled, lines.windows(8).map(page).collect()] {
        let (mut masker, mut out) = (OutputMasker::new(Arc::new(Rules::builtin())), Vec::new());
        masker.set_terminal_size(80, 10);
        masker.push(text.as_bytes(), &mut out);
        masker.finish(&mut out);
        let out = String::from_utf8(out).unwrap();
        let masked = out.lines().filter(|line| line.ends_with("[redacted:private-key]"));
        assert!(masked.count() + 1 == out.lines().count(), "{out}");
    }
}

#[test]
fn a_typed_line_goes_out_as_it_was_entered_and_output_after_it_is_exact() {
    let token = random(36, 1);
    for size in [TERMINAL, None] {
        let mut rig = Rig::new(size);
        rig.print("\x1b[?2004h$ ", 0);
        for (column, key) in (3..).zip(format!("echo ghp_{token}").chars()) {
            let echo = if column == 40 { format!("{key} \r") } else { format!("#\x08\x1b[K{key}") };
            rig.print(&echo, 100);
        }
        let out = rig.print("\r\n\x1b[?2004l\r\x1b[1mout\tput\r\n", 0).end();
        assert_eq!(out, "$ echo [redacted:github]\n\x1b[1mout\tput\r\n");
    }
}

#[test]
fn a_wrong_key_in_a_secret_does_not_let_its_start_out_where_the_terminal_itself_echoes() {
    let token = format!("ghp_{}", random(36, 1));
    let (mut masker, mut out) = (OutputMasker::new(Arc::new(Rules::builtin())), Vec::new());
    masker.set_terminal_size(80, 24);
    for key in format!("$ use {}!\x08 \x08{}\r\n", &token[..14], &token[14..]).bytes() {
        masker.push(&[key], &mut out);
    }
    masker.finish(&mut out);
    assert_eq!(String::from_utf8(out).unwrap(), "$ use \n$ use [redacted:github]\n");
}

#[test]
fn a_secret_that_is_named_last_is_not_sent_while_it_is_typed() {
    let (mut rig, value) = (Rig::new(TERMINAL), random(16, 1));
    rig.print("\x1b[?2004h$ ", 9000).print(&value, 9000);
    let out = rig.print(&format!("\r$ password={value}\r\n"), 0).end();
    assert_eq!(out, "$\n$ password=[redacted:password]\n");
}

#[test]
fn every_line_goes_out_once_however_it_scrolls() {
    let lines = Vec::from_iter((1..=700).map(|number| format!("line {number}")));
    let expected = lines.join("\n") + "\n";
    let printed = lines.join("\r\n");
    let redrawn = String::from_iter(lines.windows(8).map(page));
    for (setup, text) in [
        ("\x1b[?25l\x1b[H", &printed),
        (OTHER_SCREEN, &printed),
        ("\x1b[1;6r\x1b[6;1H", &printed),
        ("\x1b[3;6r\x1b[6;1H", &printed),
        (OTHER_SCREEN, &redrawn),
    ] {
        for size in [TERMINAL, None] {
            let out = Rig::new(size).print(setup, 0).print(text, 0).end();
            assert!(out == expected, "{setup:?} {size:?} {out}");
        }
    }
}

#[test]
fn neither_a_resize_nor_the_other_screen_nor_a_clearing_repeats_a_line() {
    let mut rig = Rig::new(TERMINAL);
    rig.print("\x1b[?25la line that a narrow screen wraps\r\n", 1000);
    rig.screen.set_terminal_size(20, 8);
    rig.print("\x1b[?1049h\x1b[Hpaged", 1000).print("\x1b[2J", 1000).print("\x1b[Hpaged", 1000);
    let out = rig.print("\x1b[?1049lafter\r\n", 1000).end();
    assert_eq!(out, "a line that a narrow screen wraps\npaged\nafter\n");
}

#[test]
fn a_line_goes_out_soon_and_an_hour_of_a_spinner_is_a_few() {
    for ending in ["", "\x1b[9;1H"] {
        let mut rig = Rig::new(TERMINAL);
        rig.print("\x1b[Hstarted\r\n", 0);
        for tick in 0..36_000 {
            let (glyph, verb) = (["|", "/", "-"][tick % 3], ["Thinking", "Musing"][tick / 7 % 2]);
            rig.print(&format!("\x1b[2;1H{glyph} {verb} ({}s)\x1b[K{ending}", tick / 10), 100);
            assert!(tick < 7 || rig.out.starts_with(b"started\n"));
        }
        assert!((30..150).contains(&rig.so_far().lines().count()), "{}", rig.so_far());
    }
}

#[test]
fn a_progress_bar_ends_with_its_last_state() {
    let mut rig = Rig::new(TERMINAL);
    (0..=100).for_each(|percent| _ = rig.print(&format!("\rfetched {percent}%"), 1));
    assert_eq!(rig.print("\r\nnext\r\n", 0).so_far(), "fetched 100%\nnext\r\n");
}

#[test]
fn any_controls_in_any_cuts_are_survived() {
    let parts: Vec<&str> = "\x1b|\x1b[|\x1b]|\x1b[?1049h|\x1b[?1049l|\x1b[?2026h|\x1b[?2026|\x1b[?2004h|\x1b[?2004l|\
        \x1b[2;4r|\x1b[9S|\x1b[999b|\x1b[A|\x1b[2J|\x1bM|\x1bc|65535|;|H|L|@|\r|\n|\x08| \r|日|│|…|<|password: |\
        ghp_a1B2c3D4|the quick brown fox jumps"
        .split('|')
        .collect();
    let (mut rng, rules) = (fastrand::Rng::with_seed(1), Arc::new(Rules::builtin()));
    for _ in 0..300 {
        let (mut masker, mut out) = (OutputMasker::new(rules.clone()), Vec::new());
        let is_terminal = rng.bool();
        let text = String::from_iter((0..100).map(|_| parts[rng.usize(..parts.len())]));
        for part in text.as_bytes().chunks(rng.usize(1..99)) {
            if is_terminal {
                masker.set_terminal_size(rng.u16(..30), rng.u16(..8));
            }
            masker.push(part, &mut out);
        }
        masker.finish(&mut out);
        assert!(str::from_utf8(&out).is_ok(), "{text:?}");
    }
}
