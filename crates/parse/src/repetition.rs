//! What tells a loop from progress, and from waiting.

use std::sync::LazyLock;
use std::time::Duration;

use regex_automata::meta::Regex;
use tailspool_common::key_of;
use tailspool_common::units::parse_duration;

use crate::failure::ascii_regex;

/// Times and ids. Counts and percentages are not among them: a change in those is progress.
const VOLATILE: [&str; 10] = [
    r"\d{4}[-/]\d\d[-/]\d\dT?",
    r"\d\d?:\d\d(:\d\d)?([.,]\d+)?",
    r"\b(\d+([.,]\d+)? ?([nmu]?s|µs|(milli)?sec(ond)?s?|m|min(ute)?s?|h|hours?))+\b",
    r"\b\d{10,}(\.\d+)?",
    r"(?i)\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
    r#"(?i)\b(p?g?id|port|seed|time|timestamp|duration|elapsed|process|\w+(_id|_ms|_at|(?-i:Id)))["':=# ]+[\w.-]*\d[\w.-]*"#,
    r"\breq[_-]\w+",
    r"\btmp[./_-]?[\w.-]+",
    // A process or a thread: `(node:812)`, `sshd[812]`, `thread 'main' (812)`.
    r"\(\w+:\d+\)|\w\[\d{3,}\]|' \(\d+\)",
    // Any word that may be random, which `is_volatile` decides.
    r"\b[0-9A-Za-z_]{6,}\b",
];

/// Whether two texts differ in nothing but times and ids.
pub fn is_repeated(earlier: &str, later: &str) -> bool {
    // Line by line, since most texts soon differ, and most lines of the others are equal.
    let is_same = |(one, other)| one == other || steady_key(one) == steady_key(other);
    let newlines = |text: &str| memchr::memchr_iter(b'\n', text.as_bytes()).count();
    newlines(earlier) == newlines(later) && earlier.split('\n').zip(later.split('\n')).all(is_same)
}

fn steady_key(text: &str) -> u64 {
    static REGEX: LazyLock<Regex> = LazyLock::new(|| ascii_regex(&VOLATILE));
    let is_volatile = |found: &regex_automata::Match| {
        found.pattern().as_usize() < VOLATILE.len() - 1
            || is_random(&text.as_bytes()[found.range()])
    };
    let mut key = 0;
    let mut start = 0;
    for found in REGEX.find_iter(text).filter(is_volatile) {
        key = key_of((key, &text.as_bytes()[start..found.start()]));
        start = found.end();
    }
    key_of((key, &text.as_bytes()[start..]))
}

/// A name such as `item_12` turns from letters to digits once, and a count has no letters.
fn is_random(word: &[u8]) -> bool {
    let digits = word.strip_prefix(b"0x").unwrap_or(word);
    let turns =
        word.windows(2).filter(|it| it[0].is_ascii_digit() != it[1].is_ascii_digit()).count();
    digits.iter().all(u8::is_ascii_hexdigit) && turns > 0 || turns > 2 && word.len() >= 8
}

/// How long a shell command says that it sleeps.
pub fn sleep_in(command: &str) -> Duration {
    let words = command.split(|c: char| c.is_whitespace() || ";&|()'\"".contains(c));
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    let amounts = words.windows(2).filter(|pair| pair[0] == "sleep").map(|pair| pair[1]);
    let parse =
        |amount: &str| parse_duration(amount).or_else(|_| parse_duration(&format!("{amount}s")));
    amounts.filter_map(|amount| parse(amount).ok()).fold(Duration::ZERO, Duration::saturating_add)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_and_ids_are_no_difference() {
        for (one, other) in [
            ("1 failed in 0.52s", "1 failed in 12ms"),
            ("a in 1s\nb\nc in 3s\n", "a in 2s\nb\nc in 4s\n"),
            ("real\t0m1.204s", "real\t1m0.007s"),
            ("Thu Dec 31 14:39:22 UTC 2026", "Thu Dec 31 14:40:01 UTC 2026"),
            ("2026-12-31T23:59:59.998Z no", "2027-01-01T00:00:00.120Z no"),
            ("at 1798727971.145 no", "at 1798727972.001 no"),
            ("request req_01AbC failed", "request req_9zzY2 failed"),
            (r#"{"request_id": "a-17", "pid": 4}"#, r#"{"request_id": "b-18", "pid": 55}"#),
            ("trace 0badf00d at 0x7f001a", "trace 1a2b3c4d at 0x11ffe0"),
            (
                "job 3f2a1b4c-0000-4000-8000-00000000000a",
                "job 99999999-1111-4111-8111-111111111111",
            ),
            ("thread 'main' (812) panicked", "thread 'main' (9311) panicked"),
            ("no /tmp/tmp.qWeRty/x", "no /tmp/tmp.a1b2c3/x"),
            ("object Zk3pQ9xT2m", "object b7Rw2Nq8Ls"),
        ] {
            assert!(is_repeated(one, other), "{one}");
        }
    }

    #[test]
    fn progress_is_one() {
        for (one, other) in [
            ("3 failed in 0.5s", "2 failed in 0.5s"),
            ("12% done", "13% done"),
            ("copied 1048576 bytes", "copied 2097152 bytes"),
            ("took item_12", "took item_13"),
            ("status: queued", "status: running"),
            ("a in 1s\nb queued", "a in 2s\nb done"),
            ("a in 1s", "a in 2s\nb"),
        ] {
            assert!(!is_repeated(one, other), "{one}");
        }
    }

    #[test]
    fn a_commands_sleeps_add_up() {
        assert_eq!(sleep_in("sleep 1.5 && ls; (sleep 2m)"), Duration::from_millis(121_500));
        assert_eq!(sleep_in("grep sleep notes; sleep $N; usleep 9"), Duration::ZERO);
    }
}
