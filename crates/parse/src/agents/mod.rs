//! All that is known about each agent, in a folder of its own. Nothing else names an agent or its keys.
//!
//! To add one, describe it as an [`Agent`] and put it in the list below. An agent's reader looks at
//! one line, with no memory of others; pairing and counting are for its callers. Nothing here is
//! stored, so old runs gain from new readers. A line that no reader knows stays an ordinary line.

mod claude;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod openclaw;
mod opencode;
mod pi;
mod reading;
pub mod sessions;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use serde::{Serialize, Serializer};

pub use self::reading::{Part, Reading, Tokens, Totals};
use crate::failure::Cause;
use crate::json::{Index, Json, Text};

/// In the order in which they are asked about a line.
pub static AGENTS: &[&Agent] = &[
    &cursor::AGENT,
    &claude::AGENT,
    &gemini::AGENT,
    &codex::AGENT,
    &opencode::AGENT,
    &pi::AGENT,
    &openclaw::AGENT,
    &copilot::AGENT,
];

const MAX_NAME_BYTES: usize = 128;

pub struct Agent {
    pub name: &'static str,
    /// Otherwise the ids of its calls start anew in each session.
    pub has_unique_call_ids: bool,
    /// Otherwise only a turn's totals tell its tokens.
    pub reports_usage_by_message: bool,
    /// How it words known failures: regular expressions, matched without regard to ASCII case.
    pub(crate) error_texts: &'static [(&'static Cause, &'static str)],
    /// Is given the line's `type`, and the line.
    read: for<'a> fn(&[u8], Json<'a>) -> Option<Reading<'a>>,
    /// All that the line which ends a failed turn says of the failure.
    pub(crate) describe_failure: fn(Json<'_>) -> String,
    /// If a line of text is a message of its SDK as a program printed it, whether that is an error.
    pub(crate) is_printed_error: fn(&str) -> Option<bool>,
    pub sessions: Option<&'static sessions::Sessions>,
}

impl Agent {
    /// For the members that an agent has nothing to say about.
    const DEFAULT: Self = Self {
        name: "",
        has_unique_call_ids: false,
        reports_usage_by_message: false,
        error_texts: &[],
        read: |_, _| None,
        describe_failure: crate::failure::all_strings,
        is_printed_error: |_| None,
        sessions: None,
    };
}

impl Serialize for Agent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

/// Why a line has no reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unread {
    Unknown,
    /// It starts as a JSON object, and is cut or malformed.
    Broken,
}

/// Whether a line that starts so could have a reading.
#[inline]
pub fn may_read(start: &[u8]) -> bool {
    matches!(start, [b'{'] | [b'{', b'"' | b' ', ..])
}

pub fn read_line<'a>(index: &'a mut Index, line: &'a [u8]) -> Result<Reading<'a>, Unread> {
    if !may_read(line) {
        return Err(Unread::Unknown);
    }
    read(index.parse(line).ok_or(Unread::Broken)?).ok_or(Unread::Unknown)
}

pub fn read(line: Json<'_>) -> Option<Reading<'_>> {
    let kind = line.get("type").word();
    AGENTS.iter().find_map(|agent| (agent.read)(kind, line))
}

fn tool_name<'a>(name: Json<'a>) -> Option<Cow<'a, str>> {
    Some(name.text()?.decode(MAX_NAME_BYTES))
}

/// What says most about a call.
fn main_input<'a>(input: Json<'a>) -> Text<'a> {
    const KEYS: [&str; 9] = [
        "command",
        "file_path",
        "notebook_path",
        "pattern",
        "url",
        "query",
        "path",
        "dir_path",
        "description",
    ];
    KEYS.iter().find_map(|key| input.get(key).text()).unwrap_or(input.source())
}

/// A string, or the first text in a list of blocks.
fn first_text<'a>(content: Json<'a>) -> Text<'a> {
    let in_blocks = || content.elements().find_map(|block| block.get("text").text());
    content.text().or_else(in_blocks).unwrap_or_default()
}
