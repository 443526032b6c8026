use serde_json::Value;

use super::*;

const KNOWN: &str = "correct-horse-battery";

fn gemini(piece: &str) -> String {
    let piece = quote(piece);
    format!(r#"{{"type":"message","role":"assistant","content":{piece},"delta":true}}"#) + "\n"
}

fn claude(index: usize, piece: &str) -> String {
    let delta = format!(r#"{{"type":"thinking_delta","thinking":{}}}"#, quote(piece));
    let event = format!(r#"{{"type":"content_block_delta","index":{index},"delta":{delta}}}"#);
    format!(r#"{{"type":"stream_event","event":{event}}}"#) + "\n"
}

fn pi(piece: &str, so_far: &str) -> String {
    let message = format!(r#"{{"content":[{{"arguments":{{"lines":[{}]}}}}]}}"#, quote(so_far));
    let event =
        format!(r#"{{"type":"toolcall_delta","delta":{},"partial":{message}}}"#, quote(piece));
    format!(r#"{{"type":"message_update","assistantMessageEvent":{event},"message":{message}}}"#)
        + "\n"
}

fn rules() -> Arc<Rules> {
    let mut rules = Rules::builtin();
    rules.add_secret(KNOWN.as_bytes()).unwrap();
    Arc::new(rules)
}

fn masked(rules: &Arc<Rules>, lines: &str, write_len: usize) -> String {
    let (mut masker, mut out) = (crate::OutputMasker::new(rules.clone()), Vec::new());
    lines.as_bytes().chunks(write_len).for_each(|part| masker.push(part, &mut out));
    masker.finish(&mut out);
    String::from_utf8(out).unwrap()
}

fn joined(lines: &str, pointer: &str) -> String {
    let parsed = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    parsed.filter_map(|line| Some(line.pointer(pointer)?.as_str()?.to_owned())).collect()
}

/// The lines of each agent for a text in pieces of `len` characters, and where their pieces are.
fn streams(text: &str, len: usize) -> [(String, &'static str); 3] {
    let chars = Vec::from_iter(text.chars());
    let pieces = Vec::from_iter(chars.chunks(len).map(String::from_iter));
    let with_draft = |(index, piece): (usize, &String)| pi(piece, &pieces[..=index].concat());
    [
        (pieces.iter().map(|piece| gemini(piece)).collect(), "/content"),
        (pieces.iter().map(|piece| claude(0, piece)).collect(), "/event/delta/thinking"),
        (pieces.iter().enumerate().map(with_draft).collect(), "/assistantMessageEvent/delta"),
    ]
}

#[test]
fn the_pieces_join_to_the_masked_text_and_no_draft_begins_a_secret() {
    let (rules, value) = (rules(), "q7Wm2XkP9zRt4VbN8cLs3HdJ6gFy5TeA1uKo");
    let text = format!("é \"ghp_{value}\" or {KNOWN},\npg://me:{}@db 日本.", &value[4..20]);
    for (len, write_len) in [(1, 4096), (3, 1), (8, 7), (8, 1 << 20), (21, 100)] {
        for (lines, pointer) in streams(&text, len) {
            let out = masked(&rules, &lines, write_len);
            assert_eq!(joined(&out, pointer), rules.mask_str(&text));
            assert_eq!(out.lines().count(), lines.lines().count());
            for secret in [value, KNOWN] {
                assert!(
                    (8..=secret.len()).all(|end| !out.contains(&secret[end - 8..end])),
                    "{out}"
                );
            }
        }
    }
}

#[test]
fn harmless_pieces_keep_their_bytes() {
    let text = "A ghost skips \"the token\" at https://example.com:8080/a, max_tokens=4096, s";
    for len in 1..12 {
        for (lines, _) in streams(text, len) {
            assert_eq!(masked(&rules(), &lines, 50), lines);
        }
    }
}

#[test]
fn texts_that_are_written_at_once_stay_apart_and_other_lines_keep_their_place() {
    let lines = |first: &str, second: &str| {
        [claude(0, first), claude(1, "other"), "plain\n".into(), claude(0, second)].concat()
    };
    let out = masked(&rules(), &lines("a correct-ho", "rse-battery b"), 9);
    assert_eq!(out, lines("a [redacted:known]", " b"));
}

#[test]
fn each_marker_stands_in_the_piece_where_its_secret_starts() {
    let lines = |pieces: [&str; 5]| pieces.map(gemini).concat();
    let written = lines(["a correct-ho", "rse-battery b", " and ", "correct-horse", "-battery."]);
    let expected = lines(["a [redacted:known]", " b", " and ", "[redacted:known]", "."]);
    assert_eq!(masked(&rules(), &written, 4096), expected);
}

#[test]
fn a_line_waits_only_so_long_and_the_rest_of_its_secret_is_still_masked() {
    let (mut pieces, mut out) = (Pieces::new(rules()), Vec::new());
    pieces.push(gemini("a correct-ho").as_bytes(), &mut |text| out.extend_from_slice(text));
    assert!(out.is_empty() && pieces.deadline().is_some());
    let flood = "plain\n".repeat(MAX_WAITING_BYTES / 6);
    for line in [&flood, &gemini("rse-battery ok\n")] {
        pieces.push(line.as_bytes(), &mut |text| out.extend_from_slice(text));
    }
    assert!(out == [gemini("a [redacted:secret]"), flood, gemini(" ok\n")].concat().as_bytes());
    assert_eq!(pieces.deadline(), None);
}
