//! What must hold for every input. The tests and the fuzz target share it.

use std::sync::Arc;

use serde_json::Value;
use tailspool_mask::{MAX_HELD_BYTES, Masker, Rules};

pub const KNOWN: [&str; 3] =
    ["Kn0wn/\"v4lue\" 7&q", "7730115529", "qX7vR2mPz9LwK4tYb8NcD3fHs6JgA5"];

/// The built-in rules, with known values and patterns that try to break JSON.
pub fn demanding_rules() -> Arc<Rules> {
    let mut rules = Rules::builtin();
    for secret in KNOWN {
        assert_eq!(rules.add_secret(secret.as_bytes()), Ok(()));
    }
    for pattern in [r"acme_\w+", r"badge=(\S+)", r"@@.{3,9}@@"] {
        assert!(rules.add_pattern(pattern).is_ok());
    }
    Arc::new(rules)
}

/// Masks `input` in pieces of the given lengths, checking what is held back after each.
pub fn mask_in_pieces(
    rules: &Arc<Rules>,
    input: &[u8],
    mut next_len: impl FnMut() -> usize,
) -> (Vec<u8>, u64) {
    let (mut masker, mut out, mut at) = (Masker::new(Arc::clone(rules)), Vec::new(), 0);
    while at < input.len() {
        let end = input.len().min(at.saturating_add(next_len().max(1)));
        masker.push(&input[at..end], &mut out);
        at = end;
        assert!(masker.held() <= MAX_HELD_BYTES);
        assert!(
            !input[at - masker.held()..at].contains(&b'\n'),
            "a finished line is held: {}",
            input[..at].escape_ascii()
        );
    }
    masker.finish(&mut out);
    assert_eq!(masker.held(), 0);
    (out, masker.masked())
}

pub fn assert_same(found: &[u8], expected: &[u8], what: &str, input: &[u8]) {
    let alike =
        found.iter().zip(expected).take_while(|(found, expected)| found == expected).count();
    let near = |text: &[u8]| {
        text[alike.saturating_sub(120)..text.len().min(alike + 120)].escape_ascii().to_string()
    };
    assert!(
        found == expected,
        "{what}\nexpected: {}\n   found: {}\n   input: {}",
        near(expected),
        near(found),
        input.escape_ascii()
    );
}

pub fn check(rules: &Arc<Rules>, input: &[u8], next_len: impl FnMut() -> usize) {
    let masked = check_stream(rules, input, next_len);
    assert_same(&rules.mask(&masked), &masked, "masking again changed the output", input);
}

/// Checks that cuts change nothing, and that lines and JSON are kept. Returns the output.
fn check_stream(rules: &Arc<Rules>, input: &[u8], next_len: impl FnMut() -> usize) -> Vec<u8> {
    let (whole, count) = mask_in_pieces(rules, input, || usize::MAX);
    let (pieces, count_of_pieces) = mask_in_pieces(rules, input, next_len);
    assert_same(&pieces, &whole, "the cuts changed the output", input);
    assert_eq!(count, count_of_pieces);

    let lines = |text| <[u8]>::split(text, |&byte| byte == b'\n');
    assert_eq!(lines(input).count(), lines(&whole).count());
    for (before, after) in lines(input).zip(lines(&whole)) {
        if let Ok(Value::Object(_) | Value::Array(_) | Value::String(_)) =
            serde_json::from_slice(before)
        {
            let is_json = serde_json::from_slice::<Value>(after).is_ok();
            assert!(
                is_json,
                "JSON was broken\n{}\n{}",
                before.escape_ascii(),
                after.escape_ascii()
            );
        }
    }
    whole
}
