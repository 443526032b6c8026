//! Masking twice equals masking once, and what a marker in the input does not hide.

use tailspool_mask::Rules;
use tailspool_mask_invariants::{check, demanding_rules};

/// Checks all invariants on a text that holds a secret, and returns it masked.
fn settled(text: &str) -> String {
    let rules = demanding_rules();
    for piece_len in 1..8 {
        check(&rules, text.as_bytes(), || piece_len);
    }
    let masked = rules.mask_str(text);
    assert_ne!(masked, text);
    masked
}

#[test]
fn masking_a_line_break_does_not_join_a_name_to_an_earlier_table() {
    settled(r"|badge=\nf apikey | N1badg");
}

#[test]
fn masking_spaces_does_not_bring_a_flag_next_to_a_name() {
    settled(r#"--name Kn0wn/"v4lue" 7&q,""pass"value=37\]"#);
    settled(r#"--name Kn0wn/"v4lue" 7&q,""ApiKey"value=7&q"#);
}

#[test]
fn a_name_that_only_a_marker_sets_free_is_found_at_once() {
    assert_eq!(
        settled("qX7vR2mPz9LwK4tYb8NcD3fHs6JgA5pass=hunter2"),
        "[redacted:known]pass=[redacted:password]"
    );
}

#[test]
fn every_marker_of_a_long_line_can_set_a_name_free() {
    let link = "qX7vR2mPz9LwK4tYb8NcD3fHs6JgA5pass=hunter2 ";
    assert!(!settled(&link.repeat(40)).contains("hunter2"));
}

#[test]
fn a_word_boundary_that_only_a_marker_makes_is_none() {
    let mut rules = Rules::builtin();
    rules.add_secret(b"7730115529").unwrap();
    rules.add_pattern(r"\bid\d+").unwrap();
    let once = rules.mask_str("7730115529id12 id34");
    assert_eq!(once, "[redacted:known]id12 [redacted:custom]");
    assert_eq!(rules.mask_str(&once), once);
}

#[test]
fn a_secret_just_before_or_after_a_marker_is_masked() {
    for text in [
        "password=hunter2 [redacted:jwt]",
        "password: hunter2 [redacted:jwt]",
        "mysql -phunter2 [redacted:jwt]",
        "[redacted:jwt]password=hunter2",
        "[redacted:jwt] https://bob:hunter2@example.com/[redacted:jwt]",
        "[redacted:jw password=hunter2 [redacted:jw",
    ] {
        assert_eq!(settled(text), text.replace("hunter2", "[redacted:password]"));
    }
}

#[test]
fn a_quote_that_starts_a_first_argument_is_held_back_with_it() {
    settled(r#"ConvertTo-SecureString "'hunter2" -Force"#);
}

#[test]
fn what_only_starts_like_a_marker_hides_nothing() {
    assert_eq!(settled("[redacted:7730115529 x]"), "[redacted:[redacted:known] x]");
}
