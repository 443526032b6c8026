//! The invariants over seeded inputs, and what is held back when.

use std::sync::Arc;

use fastrand::Rng;
use tailspool_mask::{Masker, Rules};
use tailspool_mask_invariants::{KNOWN, assert_same, check, demanding_rules, mask_in_pieces};

use crate::cases::{self, Case};
use crate::fake::make;

fn all_cases(seed: u64) -> Vec<Case> {
    cases::planted(seed).into_iter().chain(cases::harmless(seed)).collect()
}

#[test]
fn the_invariants_hold_for_every_case_fed_byte_by_byte() {
    let rules = Arc::new(Rules::builtin());
    for case in all_cases(11) {
        check(&rules, case.text.as_bytes(), || 1);
    }
}

#[test]
fn one_cut_at_any_offset_changes_nothing() {
    let rules = demanding_rules();
    for case in all_cases(12).iter().step_by(29) {
        let (input, expected) = (case.text.as_bytes(), rules.mask(case.text.as_bytes()));
        for cut in 1..input.len() {
            let mut lens = [cut, usize::MAX].into_iter();
            let (found, _) = mask_in_pieces(&rules, input, || lens.next().unwrap());
            assert_same(&found, &expected, "a cut changed the output", input);
        }
    }
}

/// Pieces of cases, spliced with the bytes that parsers trip over.
fn spliced(cases: &[Case], rng: &mut Rng) -> String {
    let odd = [
        "\\",
        "\"",
        "'",
        "\n",
        "\r",
        "\0",
        "\0a\0",
        " ",
        "=",
        ":",
        ",",
        "\x1b[31m",
        "\x1b[",
        "%",
        "@@",
        "acme_",
        "badge=",
        "[redacted:secret]",
        "{a600}",
    ];
    let piece = |_| match rng.u8(..8) {
        0..3 => make(odd[rng.usize(..odd.len())], rng),
        3 => KNOWN[rng.usize(..KNOWN.len())].to_owned(),
        _ => {
            let text = &cases[rng.usize(..cases.len())].text;
            text.chars().skip(rng.usize(..12)).take(rng.usize(..120)).collect()
        }
    };
    (0..6).map(piece).collect()
}

#[test]
fn the_invariants_hold_for_spliced_text_and_json() {
    let (rules, cases, mut rng) = (demanding_rules(), all_cases(13), Rng::with_seed(13));
    let rounds = std::env::var("MASK_ROUNDS").map_or(10_000, |rounds| rounds.parse().unwrap());
    for _ in 0..rounds {
        let text = spliced(&cases, &mut rng);
        let (key, rest) = text.split_at(text.floor_char_boundary(rng.usize(..40)));
        let json =
            serde_json::json!([{key: rest, "password": 7730115529u64}, -17730115529.5, true, text]);
        for input in [&text, &json.to_string()] {
            check(&rules, input.as_bytes(), || rng.usize(1..24));
        }
    }
}

#[test]
fn prompts_and_progress_show_at_once() {
    let prompts = [
        "Continue? ",
        "Password: ",
        "Password:",
        "Enter passphrase for key '/home/bob/.ssh/id_rsa': ",
        "[sudo] password for bob: ",
        "Paste your API key: ",
        "Token (leave empty to skip): ",
        "Overwrite secret? [y/N] ",
        "Password for 'https://bob@example.com': ",
        "Checking token validity...",
        "Downloading",
        "\r 42%",
        "\r\\",
        ">>> ",
        "Enter password again: ",
        "\x1b[1mProceed\x1b[0m",
        "$ curl -s ",
    ];
    for prompt in prompts {
        let (mut masker, mut out) = (Masker::new(Arc::new(Rules::builtin())), Vec::new());
        masker.push(prompt.as_bytes(), &mut out);
        assert_eq!(String::from_utf8_lossy(&out), prompt);
    }
}

#[test]
fn only_what_could_become_a_secret_waits() {
    for (input, shown) in [
        ("use gh", "use "),
        ("password=hun", "password="),
        ("see https://bob:hu", "see https://bob:"),
    ] {
        let (mut masker, mut out) = (Masker::new(Arc::new(Rules::builtin())), Vec::new());
        masker.push(input.as_bytes(), &mut out);
        assert_eq!(String::from_utf8_lossy(&out), shown);
        assert_eq!(masker.held(), input.len() - shown.len());
    }
}

#[test]
fn a_secret_of_any_length_is_one_marker() {
    let (rules, mut rng) = (demanding_rules(), Rng::with_seed(14));
    for (recipe, expected) in [
        ("sk-ant-{u100000} end", "[redacted:anthropic] end"),
        ("password={a100000} end", "password=[redacted:password] end"),
        ("{\"secret\":\"{a50000} \\\" {a50000}\"}", "{\"secret\":\"[redacted:secret]\"}"),
        ("Cookie: a={a100000}; b=1", "Cookie: a=[redacted:cookie]; b=1"),
        ("acme_{a100000} end", "[redacted:custom] end"),
    ] {
        let (masked, count) = mask_in_pieces(&rules, make(recipe, &mut rng).as_bytes(), || 1000);
        assert_eq!((String::from_utf8_lossy(&masked).as_ref(), count), (expected, 1));
    }
}

/// Quadratic work on these would take hours, and a growing buffer fails the check of what is held.
#[test]
fn floods_of_triggers_pass_in_bounded_memory() {
    let rules = demanding_rules();
    for unit in [
        "password=",
        "token:\"",
        "sk-ant-a1B-",
        "curl -u ",
        "://a:",
        "\\",
        "\x1b[0m",
        "-----BEGIN PRIVATE KEY-----",
        "Cookie: a=b;",
        "kind: Secret ",
        "stringData:  a: ",
        "your token:\n",
        "a\0",
        "\0",
        "acme_",
    ] {
        let input = format!("ghp_{}", unit.repeat(200_000 / unit.len()));
        let (in_pieces, _) = mask_in_pieces(&rules, input.as_bytes(), || 4099);
        assert!(in_pieces == rules.mask(input.as_bytes()), "{unit:?}");
    }
}

#[test]
fn a_finished_masker_starts_afresh_and_keeps_its_count() {
    let (mut masker, mut out) = (Masker::new(Arc::new(Rules::builtin())), Vec::new());
    for input in ["password=hunter2", "and more; token", "=abc123def456"] {
        masker.push(input.as_bytes(), &mut out);
        masker.finish(&mut out);
    }
    assert_eq!(
        String::from_utf8_lossy(&out),
        "password=[redacted:password]and more; token=abc123def456"
    );
    assert_eq!(masker.masked(), 1);
}

#[test]
fn no_rules_pass_everything_at_once() {
    let (mut masker, mut out) = (Masker::new(Arc::new(Rules::none())), Vec::new());
    masker.push(b"password=hunter2", &mut out);
    assert_eq!((&out[..], masker.held(), masker.masked()), (&b"password=hunter2"[..], 0, 0));
}
