use serde_json::{Value, json};
use tailspool_common::shorten;

use super::*;

fn random_text(rng: &mut fastrand::Rng) -> String {
    let alphabet: Vec<_> = "a u\"\\/\n\r\t\x08\x0c\0\x7f{}[],:é日😀".chars().collect();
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
        let scanned = Json::unchecked(line.as_str());
        assert_eq!(scanned.get("a").raw(), source);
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
fn strings_and_layouts_agree_with_serde() {
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..2000 {
        let text = random_text(&mut rng);
        assert_eq!(Json::unchecked(quote(&text).as_str()).string(), text);
        assert_eq!(escaped_len(&text) + 2, quote(&text).len());

        let value = random_value(&mut rng, 4);
        let pretty = format!("{value:#}");
        let mut indented = Vec::new();
        indent(value.to_string().bytes(), |piece| indented.extend(piece));
        assert_eq!(String::from_utf8(indented).unwrap(), pretty);
        assert_eq!(tokens(&pretty).collect::<String>(), value.to_string());
        let elements = Json::unchecked(pretty.as_str()).elements();
        let elements: Vec<Value> = elements.map(|it| it.raw().parse().unwrap()).collect();
        assert_eq!(elements, value.as_array().cloned().unwrap_or_default());
        assert!(is_valid(pretty.bytes()) && !is_valid(pretty.bytes().chain(*b"]")));
    }
}

#[test]
fn a_long_string_comes_whole_in_bounded_pieces() {
    let text = "日\n\"😀x".repeat(20_000);
    let quoted = quote(&text);
    let pieces = Vec::from_iter(Json::unchecked(quoted.as_str()).text().unwrap().pieces());
    assert!(pieces.iter().all(|piece| piece.len() < 17_000));
    assert_eq!(pieces.concat(), text.as_bytes());
}

#[test]
fn the_last_of_equal_keys_counts_however_it_is_escaped() {
    let line = br#"{"type":"a","types":"c","ty\u0070e":"b","\u0069d":1}"#;
    for json in [Index::default().parse(line).unwrap(), Json::unchecked(line)] {
        assert_eq!((json.get("type").word(), json.get("id").count()), (&b"b"[..], 1));
    }
}

#[test]
fn an_index_finds_the_same_values_as_a_scan() {
    let mut rng = fastrand::Rng::with_seed(6);
    for _ in 0..2000 {
        let keys = [(); 6].map(|()| random_text(&mut rng));
        let members = keys[..4].iter().map(|key| (key.clone(), random_value(&mut rng, 2)));
        let line = Value::Object(members.collect()).to_string();
        let mut index = Index::default();
        let indexed = index.parse(line.as_bytes()).unwrap();
        for key in &keys {
            let scanned = Json::unchecked(line.as_bytes()).get(key);
            assert_eq!(indexed.get(key).raw(), scanned.raw(), "{key:?} in {line}");
        }
    }
}

#[test]
fn an_object_that_breaks_off_gives_the_members_before() {
    let object = Object::salvage(r#" {"id":7,"result":{"content":"cut sho"#);
    assert_eq!(Vec::from_iter(object.members()), [("id", "7"), ("result", "")]);
    assert!(Object::parse(r#"{"id":7,}"#).is_none() && Object::parse("[]").is_none());
}

#[test]
fn any_depth_is_read_without_deep_recursion() {
    let line = format!(r#"{{"a":{}{},"b":1}}"#, "[".repeat(100_000), "]".repeat(100_000));
    assert_eq!(Index::default().parse(line.as_bytes()).unwrap().get("b").count(), 1);
}

#[test]
fn a_count_may_be_written_as_a_float() {
    let count = |text: &str| Json::unchecked(text.as_bytes()).count();
    assert_eq!(["100", "100.0", "1e2"].map(count), [100; 3]);
    assert_eq!(["1.5", "-3", "-3.0", "1e300", "inf", "null"].map(count), [0; 6]);
}
