use tailspool_journal::MAX_TEXT_BYTES;

use super::*;

const BUDGET: usize = 8192;

fn digest_of(text: impl AsRef<[u8]>, budget: usize) -> Digest {
    let mut digester = Digester::new(budget);
    digester.push(0, text.as_ref());
    digester.finish()
}

fn render(digest: &Digest, size: impl Fn(&str) -> usize) -> String {
    let read_on = &|from| Some(format!("Read on from {from}."));
    digest.render(&Frame { headline: "", masked: 0, trouble: None, read_on }, size)
}

fn shown(text: impl AsRef<[u8]>) -> String {
    let shown = render(&digest_of(text, BUDGET), str::len);
    assert!(shown.len() <= BUDGET);
    shown
}

fn filler(lines: usize) -> String {
    (0..lines).map(|n| format!("step {n} went well\n")).collect()
}

fn number_after(text: &str, before: &str) -> usize {
    let rest = text.split_once(before).unwrap().1;
    rest.split([' ', '.']).next().unwrap().replace(',', "").parse().unwrap()
}

#[test]
fn the_counts_are_exact_and_reading_goes_on_at_the_first_line_left_out() {
    let text = filler(5000) + "error: it broke\nbecause of this\n" + &filler(5000);
    let shown = shown(&text);
    let lines: Vec<_> = text.lines().collect();
    let numbered = shown.lines().filter(|line| !line.starts_with('['));
    let numbered: Vec<(usize, &str)> = numbered
        .map(|line| line.split_once(": ").unwrap())
        .map(|(seq, line)| (seq.parse().unwrap(), line))
        .collect();
    assert!(numbered.iter().all(|&(seq, line)| lines[seq - 1] == line));
    assert!(shown.contains("5001: error: it broke\n5002: because of this\n"));
    assert!(shown.ends_with("10002: step 4999 went well\n") && shown.len() > BUDGET - 100);

    let bytes: usize = numbered.iter().map(|(_, line)| line.len() + 1).sum();
    assert_eq!(number_after(&shown, "Left out: "), lines.len() - numbered.len());
    assert_eq!(number_after(shown.split_once("Left out").unwrap().1, "("), text.len() - bytes);
    let unbroken = (1..).zip(&numbered).take_while(|(seq, line)| *seq == line.0).count();
    assert_eq!(number_after(&shown, "Read on from "), unbroken + 1);
}

#[test]
fn repeats_colours_and_redrawn_lines_take_no_room() {
    let bar: String = (0..30_000).map(|n| format!("\r\x1b[32m{n}%\x1b[0m")).collect();
    let layers = "a 1%\nb 1%\n\x1b[2Aa 50%\nb 50%\n\x1b[2Aa done\nb done\n";
    let shown = shown("same\r\n".repeat(9000) + &bar + "\n" + layers);
    let expected = "1: same\n[repeated: 9,000 times in a row]\n9001: 29999%\n\
                    [... 4 lines left out ...]\n9013: a done\n9014: b done\n";
    assert!(shown.ends_with(expected), "{shown}");
}

#[test]
fn floods_of_complaints_do_not_hide_a_rare_one() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut noise = || -> String {
        let line = |n| {
            let word: String = (0..8).map(|_| rng.lowercase()).collect();
            format!("ERROR retry {n}\nerror: user {word} is unknown\n{word} failed\n")
        };
        (0..3000).map(line).collect()
    };
    let shown = shown(noise() + "ERROR ledger is corrupt\n" + &noise());
    assert!(shown.contains("9001: ERROR ledger is corrupt\n"), "{shown}");
    assert!(shown.contains("1: ERROR retry 0\n[the first of 6,000 similar lines]\n"), "{shown}");
}

#[test]
fn a_flood_of_one_form_hides_no_failure_of_another() {
    let mut rng = fastrand::Rng::with_seed(4);
    let mut line = || format!("error: {}\n", (0..8).map(|_| rng.lowercase()).collect::<String>());
    let [before, after] = [(); 2].map(|()| (0..1000).map(|_| line()).collect::<String>());
    for failure in [
        "FAILED tests/a.py::test_sum",
        "thread 'main' panicked at src/a.rs:1:1:",
        "ValueError: not a number",
        "error[E0308]: mismatched types",
        "ERROR ledger is corrupt",
    ] {
        let shown = shown(format!("{before}{failure}\n{after}"));
        assert!(shown.contains(&format!("\n1001: {failure}\n")), "{shown}");
    }
}

#[test]
fn an_error_in_a_giant_line_is_found_whatever_surrounds_it() {
    let error = "error: the ledger is corrupt";
    let across_parts = (0..=error.len()).map(|back| "x".repeat(MAX_TEXT_BYTES - back));
    for around in across_parts.chain(["ok ", "PASSED "].map(|word| word.repeat(30_000))) {
        let shown = shown(format!("{around}{error}{around}"));
        assert!(shown.contains(error), "{shown}");
    }
}

#[test]
fn a_last_line_within_half_of_the_budget_is_whole() {
    let last = "verdict ".repeat(BUDGET / 16);
    assert!(shown(filler(5000) + &last).ends_with(&format!("\n5001: {last}\n")));
}

#[test]
fn a_giant_line_shows_its_ends_and_its_error() {
    let half = "é ".repeat(1 << 20);
    let text = format!("BEGIN {half}TypeError: x is null {half}END");
    let shown = shown(&text);
    assert!(shown.contains("1: BEGIN é") && shown.ends_with("é END\n"), "{shown}");
    assert!(shown.contains(", up to 49 ...]") && shown.contains("TypeError: x is null"), "{shown}");
    assert!(shown.len() > BUDGET - 100);
}

#[test]
fn binary_output_is_counted_in_its_own_bytes() {
    let shown = shown(b"\0\xff".repeat(100_000));
    let left_out = number_after(&shown, "[... ");
    assert_eq!(left_out + shown.matches('?').count(), 200_000);
    assert_eq!(number_after(&shown, "parts of 1 ("), left_out);
}

#[test]
fn each_sources_last_line_is_shown() {
    let mut digester = Digester::new(MIN_DIGEST_BYTES);
    digester.push(1, b"the verdict\n\n");
    digester.push(0, filler(1000).as_bytes());
    digester.push(1, b"\n");
    let shown = render(&digester.finish(), str::len);
    assert!(shown.contains("1: the verdict\n") && shown.contains("1002: step 999"), "{shown}");
}

#[test]
fn it_says_what_was_masked_and_what_was_not_kept() {
    let trouble = Some("the disk is full");
    let frame = Frame { headline: "Exit status 1.", masked: 2, trouble, read_on: &|_| None };
    let shown = digest_of(filler(1000), BUDGET).render(&frame, str::len);
    assert!(shown.starts_with("[tailspool] Exit status 1. This is a digest of 1,000 lines"));
    assert!(shown.contains("2 secrets were masked"));
    assert!(shown.contains("The rest was not kept: the disk is full."));
}

#[test]
fn any_text_fits_as_serialized_however_it_arrives() {
    let pieces: Vec<&[u8]> =
        b"\n|\n|\"|\\|\0|\t|\r|\x1b[31m|\x1b[A|\x1b]|\xff|\xf0\x9f\x98\x80|\xc3|error: |FAILED |x "
            .split(|&byte| byte == b'|')
            .collect();
    let as_json = |text: &str| serde_json::json!({ "text": text }).to_string().len();
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..150 {
        let mut text = Vec::new();
        for _ in 0..rng.usize(..200) {
            let times = if rng.u8(..100) == 0 { rng.usize(..40_000) } else { rng.usize(1..4) };
            text.extend(pieces[rng.usize(..pieces.len())].repeat(times));
        }
        text.extend(b"\nthe end");
        let budget = rng.usize(MIN_DIGEST_BYTES..10_000);
        let shown = render(&digest_of(&text, budget), as_json);
        assert!(as_json(&shown) <= budget && shown.ends_with(": the end\n"), "{shown}");
        assert!(!shown.contains(|c: char| c.is_control() && c != '\n' && c != '\t'));

        let mut digester = Digester::new(budget);
        text.chunks(rng.usize(1..70_000)).for_each(|chunk| digester.push(0, chunk));
        assert_eq!(render(&digester.finish(), as_json), shown);
    }
}
