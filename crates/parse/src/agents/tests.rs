use serde_json::{Value, json};
use tailspool_common::shorten;

use super::*;
use crate::json::Abridged;

fn random_text(rng: &mut fastrand::Rng) -> String {
    let alphabet: Vec<_> = "a u\"\\/\n\r\t\x08\x0c\0{}[],:é日😀".chars().collect();
    (0..rng.usize(..12)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
}

fn random_value(rng: &mut fastrand::Rng, depth: u32) -> Value {
    match rng.u32(..if depth == 0 { 3 } else { 6 }) {
        0 => json!(random_text(rng)),
        1 => json!(f64::from(rng.i32(..)) / 8.0),
        2 => json!(rng.bool().then_some(true)),
        3 | 4 => (0..rng.u32(..3)).map(|_| random_value(rng, depth - 1)).collect(),
        _ => (0..rng.u32(..4)).map(|_| (random_text(rng), random_value(rng, depth - 1))).collect(),
    }
}

fn abridge(line: &[u8], part_bytes: usize) -> Option<Vec<u8>> {
    let mut abridged = Abridged::default();
    line.chunks(part_bytes)
        .all(|part| abridged.push(part))
        .then(|| abridged.whole())?
        .map(Vec::from)
}

#[test]
fn the_index_agrees_with_serde_and_takes_no_cut_line() {
    let (mut rng, mut index) = (fastrand::Rng::with_seed(9), Index::default());
    for _ in 0..1000 {
        let (before, text) = (random_value(&mut rng, 12), random_text(&mut rng));
        let value = json!({"a": before, "b": [7, text]});
        let line = if rng.bool() { format!("{value}") } else { format!("{value:#}") };
        let json = index.parse(line.as_bytes()).unwrap();
        let source = json.get("a").source().decode(usize::MAX);
        assert_eq!(serde_json::from_str::<Value>(&source).unwrap(), before);
        let found = json.get("b").elements().nth(1).unwrap().text().unwrap_or_default();
        assert_eq!(found.decode(usize::MAX), text);
        let (max_bytes, mut short) = (rng.usize(..12), text);
        shorten(&mut short, max_bytes);
        assert_eq!(found.decode(max_bytes), short);

        assert_eq!(abridge(line.as_bytes(), rng.usize(1..9)).unwrap(), line.as_bytes());
        assert!(index.parse(&line.as_bytes()[..rng.usize(..line.len())]).is_none());
    }
}

#[test]
fn half_a_surrogate_pair_and_stray_bytes_are_replaced() {
    let text = Text::escaped(b"\\ud83d\\ude00\\ud83d\\u0041\\ude00\xff\\u12");
    assert_eq!(text.decode(99), "😀\u{fffd}A\u{fffd}\u{fffd}\\u12");
}

#[test]
fn a_huge_line_keeps_its_shape() {
    let line = json!({
        "a": "\"\\".repeat(1 << 20),
        "b": {"patch": [{"lines": vec!["+ [\"x\"],"; 300_000]}], "last": 1},
        "c": vec![0; 1 << 20],
        "type": "user",
    });
    let kept = abridge(line.to_string().as_bytes(), 65_535).unwrap();
    let kept: Value = serde_json::from_slice(&kept).unwrap();
    assert_eq!((&kept["b"]["last"], &kept["type"]), (&json!(1), &json!("user")));
    assert_eq!(abridge("[".repeat(2 << 20).as_bytes(), 65_536), None);
}

#[test]
fn a_reading_serializes_small() {
    let input = json!({"file_path": "a.rs", "content": "x".repeat(9999)});
    let block = json!({"type": "tool_use", "id": "t", "name": "Write", "input": input});
    let line =
        json!({"type": "assistant", "uuid": "u", "message": {"content": [block]}}).to_string();
    let reading = Adapters::default().read(line.as_bytes()).unwrap();
    let parts = json!([
        {"kind": "tool_call", "id": "t", "name": "Write", "input": "a.rs"},
        {"kind": "file_edit", "id": "t", "path": "a.rs"},
    ]);
    assert_eq!(json!(reading), json!({"agent": "claude", "id": "u", "parts": parts}));
}

#[test]
fn lookalikes_have_no_reading() {
    for line in [
        r#"{"type":"user","name":"ada"}"#,
        r#"{"type":"result","value":3}"#,
        r#"{"type":"error","message":"x","code":3}"#,
        r#"{"type":"message","timestamp":"1","content":"x"}"#,
        r#"{"type":"assistant","message":{"content":[{"type":"hologram"}]}}"#,
        r#"{"type":"item.completed","item":{"id":"1","type":"hologram"}}"#,
    ] {
        assert_eq!(
            Adapters::default().read(line.as_bytes()).err(),
            Some(Unread::Unknown),
            "{line}"
        );
    }
}
