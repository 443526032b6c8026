//! Users' own patterns and exceptions.

use std::sync::Arc;

use tailspool_mask::{Masker, Rules};

fn with_pattern(pattern: &str) -> Rules {
    let mut rules = Rules::builtin();
    rules.add_pattern(pattern).unwrap();
    rules
}

#[test]
fn a_pattern_masks_its_match_or_its_first_group() {
    assert_eq!(
        with_pattern(r"\bacme_[0-9]{4}\b").mask_str("acme_1234 xacme_1234 acme_12345"),
        "[redacted:custom] xacme_1234 acme_12345"
    );
    assert_eq!(
        with_pattern(r"(?i)badge (\d+)").mask_str("Badge 77, ok"),
        "Badge [redacted:custom], ok"
    );
    assert_eq!(
        with_pattern(r"^id .*$").mask_str("id 1\r\nmy id 2\nid 3"),
        "[redacted:custom]\r\nmy id 2\n[redacted:custom]"
    );
}

#[test]
fn a_pattern_holds_back_only_what_could_match() {
    let (mut masker, mut out) = (Masker::new(Arc::new(with_pattern(r"acme_\d+"))), Vec::new());
    masker.push(b"acme_x acme_1", &mut out);
    assert_eq!(out, b"acme_x ");
}

#[test]
fn a_greedy_pattern_keeps_the_structure_of_json() {
    let masked = with_pattern("badge.*").mask_str(r#"{"a":"my badge \"x\"","n":12,"b":true}"#);
    assert_eq!(
        masked,
        r#"{"a":"my [redacted:custom]","[redacted:custom]":"[redacted:custom]","[redacted:custom]":true}"#
    );
}

#[test]
fn an_exception_matches_a_whole_value_or_name_but_no_known_value() {
    let mut rules = Rules::builtin();
    rules.add_secret(b"demo-4471").unwrap();
    for exception in [r"demo-\d+", "BUILD_TOKEN"] {
        rules.add_exception(exception).unwrap();
    }
    assert_eq!(
        rules.mask_str("password=demo-12 BUILD_TOKEN=abc123 password=demo-12x demo-4471"),
        "password=demo-12 BUILD_TOKEN=abc123 password=[redacted:password] [redacted:known]"
    );
}

#[test]
fn a_bad_pattern_is_named_with_its_fault() {
    for (pattern, fault) in
        [("a(b", "unclosed group"), ("x*", "matches empty text"), ("[ab]*a[ab]{40}", "too complex")]
    {
        let message = Rules::builtin().add_pattern(pattern).unwrap_err().to_string();
        assert!(message.contains(pattern) && message.contains(fault), "{message}");
    }
}
