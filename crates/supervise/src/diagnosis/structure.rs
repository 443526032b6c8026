//! What a line is a part of: a JSON record, a printed SDK message or a stack trace.

use serde_json::Value;

use super::quoting::names_an_error;
use super::tail::Line;

/// How to look for a signature in a line.
pub(super) enum Reading {
    /// It calls itself an error, and this is its text.
    Error(String),
    /// Conversation, tool output or source code: whatever it says is a quotation.
    Quotation,
    Plain,
}

/// A line among those of its output, which are newest first.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub lines: &'a [Line],
    pub index: usize,
}

impl<'a> Place<'a> {
    pub fn line(self) -> &'a Line {
        &self.lines[self.index]
    }

    pub fn reading(self) -> Reading {
        let text = &self.line().text;
        let error_if =
            |is_error| if is_error { Reading::Error(text.clone()) } else { Reading::Quotation };
        if let Some(record) = self.record() {
            return error_text(&record).map_or(Reading::Quotation, Reading::Error);
        }
        if let Some(record) = self.enclosing_record() {
            return error_if(is_error_record(&record));
        }
        if self.line().looks_like_json || is_printed_message(text) || self.is_source_code() {
            return error_if(is_printed_error(text));
        }
        Reading::Plain
    }

    /// Whether the agent ended a turn well here, and so survived all that came before.
    pub fn is_success(self) -> bool {
        self.record()
            .is_some_and(|record| record["type"] == "result" && record["is_error"] == false)
    }

    /// Whether it continues a message, as a stack trace does, and so shows no further work.
    pub fn is_continuation(self) -> bool {
        const OPENINGS: [&str; 6] =
            [" ", "\t", "│", "Traceback (", "During handling of", "The above exception"];
        let Line { text, looks_like_json, .. } = self.line();
        // Go names a function, and then its file after a tab.
        let next = self.index.checked_sub(1).map(|next| &self.lines[next].text);
        let is_go_frame = text.ends_with(')') && next.is_some_and(|next| next.starts_with('\t'));
        !looks_like_json && (is_go_frame || OPENINGS.iter().any(|it| text.starts_with(it)))
    }

    /// The line as JSON, or the stream-JSON `result` that a logger put after its own prefix.
    fn record(self) -> Option<Value> {
        let Line { text, looks_like_json, .. } = self.line();
        if *looks_like_json {
            return serde_json::from_str(text).ok();
        }
        let record: Value = serde_json::from_str(&text[text.find("{\"")?..]).ok()?;
        (record["type"] == "result").then_some(record)
    }

    /// The pretty-printed JSON that the line is a member of.
    fn enclosing_record(self) -> Option<Value> {
        let is_margin = |line: &Line| !line.text.starts_with([' ', '\t']);
        let last = self.lines[..self.index].iter().rposition(is_margin)?;
        let first = self.index + self.lines[self.index..].iter().position(is_margin)?;
        if self.lines[first].text != "{" {
            return None;
        }
        let json: String = self.lines[last..=first].iter().rev().map(|it| &*it.text).collect();
        serde_json::from_str(&json).ok()
    }

    /// Python shows a frame's code beneath its `File "…"` line, further indented.
    fn is_source_code(self) -> bool {
        let margin = |text: &str| text.len() - text.trim_start_matches([' ', '|']).len();
        self.lines.get(self.index + 1).is_some_and(|Line { text: above, .. }| {
            above[margin(above)..].starts_with("File \"")
                && margin(&self.line().text) > margin(above)
        })
    }
}

/// As Python's `print(message)` shows the SDK's `UserMessage(…)` and its kin.
fn is_printed_message(text: &str) -> bool {
    let class = text.split_once('(').map(|(class, _)| class);
    class.is_some_and(|it| it.ends_with("Message") && !it.contains(' ') && !names_an_error(it))
}

fn is_printed_error(text: &str) -> bool {
    (text.starts_with("ResultMessage(") && text.contains(" is_error=True"))
        || ["{'error': ", "{'type': 'error'"].iter().any(|opening| text.starts_with(opening))
}

fn error_text(record: &Value) -> Option<String> {
    is_error_record(record).then(|| {
        let mut text = String::new();
        append_strings(record, &mut text);
        if let Some(status) = record["api_error_status"].as_u64() {
            text.push_str(&format!("API Error: {status}"));
        }
        text
    })
}

fn is_error_record(record: &Value) -> bool {
    /// Where pino and bunyan put `error`.
    const ERROR_LEVEL: u64 = 50;
    let level = ["level", "levelname", "severity"].iter().find_map(|key| record.get(key));
    match (record["type"].as_str(), level) {
        (Some("result"), _) => record["is_error"] == true || record["status"] == "error",
        (Some("error" | "turn.failed"), _) => true,
        (_, Some(Value::String(level))) => names_an_error(level),
        (_, Some(level)) => level.as_u64().is_some_and(|level| level >= ERROR_LEVEL),
        (Some(_), None) => false,
        (None, None) => !record["error"].is_null() || record["is_error"] == true,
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
