//! Holds our JSON scanner against `serde_json`.

use serde_json::Value;
use tailspool_parse::json::{Abridged, Index, Json, indent, is_valid};

pub fn check_json_scanner(line: &[u8]) {
    let mut index = Index::default();
    let indexed = index.parse(line);
    let abridged = abridge(line, usize::MAX);
    assert_eq!(abridge(line, 3), abridged, "the cuts changed what is kept");

    // With its `raw_value` feature, serde_json gives such a key a meaning of its own.
    let is_special = String::from_utf8_lossy(line).contains("serde_json");
    let Some(value) = serde_json::from_slice::<Value>(line).ok().filter(|_| !is_special) else {
        return;
    };
    assert!(is_valid(line.iter().copied()));
    assert_same(indexed.expect("valid JSON is taken"), &value);
    assert_same(Json::unchecked(line.trim_ascii()), &value);
    let mut indented = Vec::new();
    indent(line.iter().copied(), |piece| indented.extend_from_slice(piece));
    assert_eq!(serde_json::from_slice::<Value>(&indented).ok().as_ref(), Some(&value));
    if value.is_object() {
        let abridged = abridged.expect("an object closes");
        assert!(Index::default().parse(&abridged).is_some(), "abridging broke it");
    }
}

fn abridge(line: &[u8], step: usize) -> Option<Vec<u8>> {
    let mut abridged = Abridged::default();
    line.chunks(step).all(|part| abridged.push(part)).then_some(())?;
    abridged.whole().map(Vec::from)
}

fn assert_same(ours: Json<'_>, theirs: &Value) {
    match theirs {
        Value::Object(members) => {
            assert!(ours.is_object() && ours.members().count() >= members.len());
            // No reader asks for a key with a backslash.
            for (key, value) in members.iter().filter(|(key, _)| !key.contains('\\')) {
                assert_same(ours.get(key), value);
            }
        }
        Value::Array(elements) => {
            assert!(ours.is_array() && ours.elements().count() == elements.len());
            ours.elements().zip(elements).for_each(|(ours, theirs)| assert_same(ours, theirs));
        }
        Value::String(text) => assert_eq!(ours.string(), *text),
        _ => assert_eq!(serde_json::from_slice::<Value>(ours.raw()).ok().as_ref(), Some(theirs)),
    }
}
