//! Tells a line that reports an error from one that only talks about it.

use std::borrow::Cow;

use serde_json::Value;

use super::tail::Line;

/// The text to look for signatures in. For JSON, that is only a record that calls itself an error:
/// the rest is conversation and tool output.
pub(super) fn reported_text(line: &Line) -> Option<Cow<'_, str>> {
    if !line.looks_like_json {
        return Some(Cow::Borrowed(&line.text));
    }
    let record: Value = serde_json::from_str(&line.text).ok()?;
    if !is_error_record(&record) {
        return None;
    }
    let mut text = String::new();
    append_strings(&record, &mut text);
    if let Some(status) = record["api_error_status"].as_u64() {
        text.push_str(&format!("API Error: {status}"));
    }
    Some(Cow::Owned(text))
}

fn is_error_record(record: &Value) -> bool {
    match record["type"].as_str() {
        Some("result") => record["is_error"] == true || record["status"] == "error",
        Some(kind) => matches!(kind, "error" | "turn.failed"),
        None => {
            let level =
                ["level", "levelname", "severity"].iter().find_map(|key| record[key].as_str());
            level.map_or(!record["error"].is_null(), names_an_error)
        }
    }
}

fn append_strings(value: &Value, text: &mut String) {
    match value {
        Value::String(string) => {
            text.push_str(string);
            text.push('\n');
        }
        Value::Array(items) => items.iter().for_each(|item| append_strings(item, text)),
        Value::Object(members) => members
            .iter()
            // The input of a refused tool call is the agent's own writing.
            .filter(|(key, _)| *key != "permission_denials")
            .for_each(|(_, member)| append_strings(member, text)),
        _ => {}
    }
}

/// Whether a signature that follows `before` on its line is being reported.
pub(super) fn reports(before: &str, is_last_line: bool) -> bool {
    let outside_quotes = before.split(['"', '`', '“']).next().unwrap_or(before);
    if has_error_label(outside_quotes) {
        return true;
    }
    let marks = |mark| before.matches(mark).count();
    let opened_single_quote = before.matches(" '").count() > before.matches("' ").count();
    let quoted = marks('"') % 2 == 1 || marks('`') % 2 == 1 || marks('“') > marks('”');
    if quoted || opened_single_quote || before.starts_with('\'') {
        return false;
    }
    // After a time, a tag or nothing at all, it is a message of its own and no part of a sentence.
    let last_word = before.split_whitespace().next_back().unwrap_or("");
    is_last_line || !last_word.ends_with(char::is_alphabetic)
}

/// `Error:`, `ValueError(`, `[ERROR]`, `level=fatal`, `Request failed:`; not "the error was".
fn has_error_label(text: &str) -> bool {
    text.split_whitespace().any(|word| {
        let in_a_sentence = word.chars().all(|c| c.is_lowercase() || c == ',' || c == '.');
        !in_a_sentence && names_an_error(word)
    })
}

fn names_an_error(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    ["error", "exception", "fatal", "critical", "failed"].iter().any(|name| word.contains(name))
}
