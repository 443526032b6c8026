//! Input for tests. The same arguments give the same text.

use serde_json::Value;

pub fn random_alphanumeric(len: usize, seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| rng.alphanumeric()).collect()
}

/// Has the shape of a GitHub token.
pub fn fake_token(seed: u64) -> String {
    format!("ghp_{}", random_alphanumeric(36, seed))
}

/// Fails if `text` has 8 characters of `secret` in a row, even with blanks or line breaks among them.
#[track_caller]
pub fn assert_hidden(secret: &str, text: &str) {
    let joined = String::from_iter(text.chars().filter(char::is_ascii_graphic));
    let leak = (8..=secret.len()).map(|end| &secret[end - 8..end]).find(|it| joined.contains(it));
    assert_eq!(leak, None, "in {text:.20000}");
}

pub fn ndjson(records: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

/// `line 1`, `line 2` and so on, each with its newline.
pub fn numbered(numbers: impl IntoIterator<Item = u64>) -> String {
    numbers.into_iter().map(|number| format!("line {number}\n")).collect()
}

/// Lines that hardly compress.
pub fn noise(bytes: usize) -> String {
    const LETTERS: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    let mut text = vec![0; bytes];
    fastrand::Rng::with_seed(bytes as u64).fill(&mut text);
    for (index, byte) in text.iter_mut().enumerate() {
        *byte = match index {
            _ if index % 200 == 199 => b'\n',
            _ if index % 8 == 7 => b' ',
            _ => LETTERS[usize::from(*byte) % LETTERS.len()],
        };
    }
    String::from_utf8(text).unwrap() + "\n"
}

/// These members of an object, or of each object in a list.
pub fn pick(value: &Value, keys: &[&str]) -> Value {
    match value.as_array() {
        Some(list) => list.iter().map(|item| pick(item, keys)).collect(),
        None => keys.iter().map(|key| value[key].clone()).collect(),
    }
}
