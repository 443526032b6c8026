//! Whether a line tells of a failure, and how surely.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use regex_automata::meta::Regex;

use super::ascii_regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Uses a word of failure.
    Mention,
    /// Has the form of an error message, which healthy programs log too.
    Error,
    /// Is how a test runner, a compiler or a runtime says that it has failed.
    Failure,
}

/// The words by which a line tells of a failure.
#[derive(Clone, Copy)]
pub struct Sign {
    pub severity: Severity,
    /// Equal for the same words, such as `panicked at` or `error:`, whatever their numbers.
    pub form: u64,
}

/// Every line of interest has one of these, and few others do.
const HINT: &str = r"(?i:err|fail|panic|fatal|exception|traceback|assert|abort|fault|denied|refused|timed out|not found|no such|cannot|unable to|killed|critical|undefined ref|out of memory)|not ok|\*\*\*|E   |✕|✗|✘|✖|●";

const FAILURE: &str = concat!(
    r"\bpanicked at\b|^panic: |^fatal error: |Traceback \(most recent call last\)",
    r"|\bFAILED\b|^\s*(--- )?FAIL\b|^\s*not ok\b|^E   |^\s*(✕|✗|✘|✖) |^\s*● .* › ",
    r"|^(error|fatal)(\[\w+\])?: |\berror\[E\d+\]: |\berror [A-Z]+\d+: ",
    r"|:\d+(:\d+)?: (fatal )?error\b",
    r"|^\s*([\w$]+\.)*[A-Z]\w*(Error|Exception)( \[\w+\])?(: |$)|^Exception in thread ",
    r"|(?i:\bassertion\b.{0,200}\bfailed\b)|Segmentation fault|undefined reference to",
    r"|^make(\[\d+\])?: \*\*\*|\bERROR: \w+Sanitizer|\b(FATAL|PANIC)\b",
);

const ERROR: &str = concat!(
    r"\b(ERROR|CRITICAL|FAIL|FAILURE)\b|\bERR!|(?i:\b(error|fatal|failed|panic)\]?:)",
    r#"|(?i:\b(level|severity)"?[=:] ?"?(error|fatal))|^Caused by\b|^npm error "#,
    r"|\w(Error|Exception): |\b[1-9]\d* (failed|failing|errors?)\b",
);

const MENTION: &str = concat!(
    r"(?i)\b(errors?|fail(s|ed|ing|ures?)?|panic(ked)?|fatal|exception|traceback|aborted|denied",
    r"|refused|timed out|not found|no such file|cannot|unable to|killed|out of memory)\b",
    // Written into the middle of other output.
    r"|(error|fatal|panic)(\[\w+\])?: |(?-i:ERROR|FATAL|FAILED|PANIC)",
);

/// A test that passed, whatever its name.
const PASSED: &str = r"\.\.\. (ok|ignored)$|\bPASSED\b|^\s*(ok |--- PASS|PASS |✓|✔)";
/// A longer line holds more than one test's verdict.
const MAX_PASSED_BYTES: usize = 1024;

/// A count of none.
const NONE: &str = concat!(
    r"(?i)\b(0|no|without) (errors?|failed|failures?)\b",
    r#"|\b(errors?|failed|failures?)"? ?[=:] ?(0\b|null|false|none|""|\[\])"#,
);

struct Patterns {
    hint: Regex,
    passed: Regex,
    none: Regex,
    by_severity: [(Severity, Regex); 3],
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let compile = |pattern| ascii_regex(&[pattern]);
    Patterns {
        hint: compile(HINT),
        passed: compile(PASSED),
        none: compile(NONE),
        by_severity: [
            (Severity::Failure, compile(FAILURE)),
            (Severity::Error, compile(ERROR)),
            (Severity::Mention, compile(MENTION)),
        ],
    }
});

/// The line's gravest sign, and where in it that is.
pub fn assess(line: &str) -> Option<(Sign, usize)> {
    let Patterns { hint, passed, none, by_severity } = &*PATTERNS;
    if !hint.is_match(line) || line.len() <= MAX_PASSED_BYTES && passed.is_match(line) {
        return None;
    }
    by_severity.iter().find_map(|(severity, pattern)| {
        let mut denials = none.find_iter(line).peekable();
        let found = pattern.find_iter(line).find(|found| {
            while denials.next_if(|denial| denial.end() <= found.start()).is_some() {}
            denials.peek().is_none_or(|denial| denial.start() > found.start())
        })?;
        let mut form = DefaultHasher::new();
        let words = line.as_bytes()[found.range()].iter();
        words.filter(|byte| byte.is_ascii_alphabetic()).for_each(|byte| byte.hash(&mut form));
        Some((Sign { severity: *severity, form: form.finish() }, found.start()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_outrank_errors_and_good_news_is_neither() {
        let failures = [
            "thread 'a' (7) panicked at src/lib.rs:3:5:",
            "test parses ... FAILED",
            "error[E0308]: mismatched types",
            "#8 12.50 error[E0308]: mismatched types",
            "src/a.ts(3,7): error TS2322: Type 'string' is not assignable",
            "main.c:4:2: error: expected ';'",
            "Traceback (most recent call last):",
            "json.decoder.JSONDecodeError: Expecting value",
            "E       assert 1 == 2",
            "--- FAIL: TestSum (0.00s)",
            "not ok 3 - adds",
            "  ✕ adds (3 ms)",
            "make[1]: *** [all] Error 2",
        ];
        let errors = ["12:00 ERROR lost it", r#"{"level":"error"}"#, "0 errors, 2 failed"];
        let mentions = ["connection refused", "retrying after an error"];
        let harmless = [
            "test error::failed ... ok",
            "test_error.py::test_it PASSED",
            "5 passed; 0 failed",
            r#"  "error": null,"#,
            "Compiling thiserror v2",
        ];
        for (lines, expected) in [
            (&failures[..], Some(Severity::Failure)),
            (&errors, Some(Severity::Error)),
            (&mentions, Some(Severity::Mention)),
            (&harmless, None),
        ] {
            for line in lines {
                assert_eq!(assess(line).map(|(sign, _)| sign.severity), expected, "{line}");
            }
        }
    }
}
