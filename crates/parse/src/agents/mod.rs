//! What a line of an agent's JSON says, in terms that all agents share.
//!
//! An adapter knows one format and looks at one line, with no memory of others; pairing and counting
//! are for its callers. Nothing here is stored, so old runs gain from new adapters. A line that no
//! adapter knows has no [`Reading`], and stays an ordinary line.

mod claude;
mod codex;
mod gemini;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::json::{Index, Json, Text};

const MAX_NAME_BYTES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
}

/// One line. It has no parts if it only repeats what another line says.
#[derive(Clone, Debug, Serialize)]
pub struct Reading<'a> {
    pub agent: Agent,
    /// The same wherever the agent repeats the line, as in its output and its transcript.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<Text<'a>>,
    /// By the agent's own clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Text<'a>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub subagent: bool,
    pub parts: Vec<Part<'a>>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Part<'a> {
    /// A session starts or resumes. The ids of calls may start anew.
    Session {
        #[serde(skip_serializing_if = "Option::is_none")]
        model: Option<Text<'a>>,
    },
    Prompt {
        text: Text<'a>,
    },
    Message {
        text: Text<'a>,
        /// A piece, which goes on from the piece in the line before.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        delta: bool,
    },
    Thinking {
        text: Text<'a>,
    },
    /// May be said again, with the same id.
    ToolCall {
        id: Text<'a>,
        name: Cow<'a, str>,
        /// The command, path or query, or else all of the input as JSON.
        input: Text<'a>,
    },
    ToolResult {
        id: Text<'a>,
        failed: bool,
        text: Text<'a>,
    },
    /// What the call with this id changes, unless it fails.
    FileEdit {
        id: Text<'a>,
        path: Text<'a>,
    },
    /// Of the message with this id so far. Each of its lines repeats it.
    Usage {
        id: Text<'a>,
        tokens: Tokens,
    },
    Totals(Totals),
    Warning {
        text: Text<'a>,
    },
    Error {
        text: Text<'a>,
    },
    /// The end of a turn, with its answer or the cause of its failure.
    End {
        failed: bool,
        text: Text<'a>,
    },
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Totals {
    /// Of this turn alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<Tokens>,
    /// Of the session so far, though a resumed one may have started again from nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running: Option<Tokens>,
    /// Likewise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Tokens {
    pub fn with(self, other: Self, join: fn(u64, u64) -> u64) -> Self {
        Self {
            input: join(self.input, other.input),
            output: join(self.output, other.output),
            cache_read: join(self.cache_read, other.cache_read),
            cache_write: join(self.cache_write, other.cache_write),
        }
    }

    pub fn plus(self, other: Self) -> Self {
        self.with(other, u64::saturating_add)
    }

    pub fn minus(self, other: Self) -> Self {
        self.with(other, u64::saturating_sub)
    }

    pub fn is_zero(self) -> bool {
        self == Self::default()
    }

    /// From the members that hold input, output, cache reads and cache writes. None if all are zero.
    fn of(usage: Json<'_, '_>, keys: [&str; 4]) -> Option<Self> {
        let [input, output, cache_read, cache_write] = keys.map(|key| usage.get(key).count());
        Some(Self { input, output, cache_read, cache_write }).filter(|tokens| !tokens.is_zero())
    }
}

/// Why a line has no reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unread {
    Unknown,
    /// It starts as a JSON object, and is cut or malformed.
    Broken,
}

/// Reads whole lines.
#[derive(Clone, Default)]
pub struct Adapters(Index);

impl Adapters {
    /// Whether a line that starts so could have a reading.
    #[inline]
    pub fn may_read(start: &[u8]) -> bool {
        matches!(start, [b'{'] | [b'{', b'"' | b' ', ..])
    }

    pub fn read<'a>(&mut self, line: &'a [u8]) -> Result<Reading<'a>, Unread> {
        // The pieces of a streamed message are many, and can be told without reading on.
        if !Self::may_read(line) || line.starts_with(br#"{"type":"content_block_"#) {
            return Err(Unread::Unknown);
        }
        let line = self.0.parse(line).ok_or(Unread::Broken)?;
        let kind = line.get("type").word();
        let reading = claude::read(kind, line).or_else(|| gemini::read(kind, line));
        reading.or_else(|| codex::read(kind, line)).ok_or(Unread::Unknown)
    }
}

impl<'a> Reading<'a> {
    fn new(agent: Agent, parts: Vec<Part<'a>>) -> Self {
        Self { agent, id: None, session: None, time: None, subagent: false, parts }
    }
}

fn tool_name<'a>(name: Json<'_, 'a>) -> Option<Cow<'a, str>> {
    Some(name.text()?.decode(MAX_NAME_BYTES))
}

/// What says most about a call.
fn gist<'a>(input: Json<'_, 'a>) -> Text<'a> {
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
fn first_text<'a>(content: Json<'_, 'a>) -> Text<'a> {
    let in_blocks = || content.elements().find_map(|block| block.get("text").text());
    content.text().or_else(in_blocks).unwrap_or_default()
}
