//! All that is known about each agent, in a folder of its own. Nothing else names an agent or its keys.
//!
//! To add one, describe it as an [`Agent`] and put it in the list below. Nothing here is stored, so
//! old runs gain from new readers. A line that no reader knows stays an ordinary line.

mod claude;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod genai;
mod openclaw;
mod opencode;
mod pi;
pub mod pieces;
mod reader;
mod reading;
mod repeats;
pub mod sessions;
mod shapes;
pub mod telemetry;
#[cfg(test)]
mod tests;
mod tokens;

use serde::{Serialize, Serializer};

use self::reader::SourceContext;
pub use self::reader::{AgentReader, Unread, may_read, read};
pub use self::reading::{Change, Channel, ModelUsage, Part, Quota, Reading, Totals, TurnResult};
pub use self::shapes::is_alias;
use self::telemetry::{Memory, Telemetry};
pub use self::tokens::Tokens;
use crate::events::Started;
use crate::failure::Cause;
use crate::json::Json;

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
    &genai::AGENT,
];

pub struct Agent {
    pub name: &'static str,
    pub sessions: Option<&'static sessions::Sessions>,
    /// What it prints gives a call the id that the call has in its session.
    prints_call_ids: bool,
    /// Likewise a message.
    prints_message_ids: bool,
    /// What it prints has each answer's tokens. Otherwise only the totals of a turn tell them.
    pub prints_usage: bool,
    /// In print mode it also tells of its work on stderr, as text.
    pub narrates: bool,
    /// Its models that the list of prices does not have yet, each with one that costs the same.
    pub priced_as: &'static [(&'static str, &'static str)],
    /// Its own keys for a tool's main input, each after the usual key that it ranks with.
    input_keys: &'static [(&'static str, &'static str)],
    /// Its tools that wait for something else to happen, and are rightly called again and again.
    pub waiting_tools: &'static [&'static str],
    /// How it streams a text a few characters at a time, if it does.
    pieces: Option<&'static pieces::Format>,
    /// How it words known failures: regular expressions, matched without regard to ASCII case.
    pub(crate) error_texts: &'static [(&'static Cause, &'static str)],
    /// Is given the line's `type` and the line. None if the line is not this agent's.
    read: for<'a> fn(&[u8], Json<'a>, &mut SourceContext) -> Option<Reading<'a>>,
    /// None if the event or the span is not this agent's.
    read_telemetry: for<'a> fn(&Telemetry<'a>, &mut Memory) -> Option<Reading<'a>>,
    /// All that the line which ends a failed turn says of the failure.
    describe_failure: fn(Json<'_>) -> String,
    /// If a line of text is a message of its SDK as a program printed it, whether that is an error.
    pub(crate) is_printed_error: fn(&str) -> Option<bool>,
}

impl Agent {
    pub fn named(name: &str) -> Option<&'static Self> {
        AGENTS.iter().copied().find(|agent| agent.name == name)
    }

    /// If an attempt's command is itself an agent.
    pub fn started_by(event: &Started) -> Option<&'static Self> {
        Self::named(event.program.as_deref()?.rsplit('/').next()?)
    }

    /// For the members that an agent has nothing to say about.
    const DEFAULT: Self = Self {
        name: "",
        sessions: None,
        prints_call_ids: true,
        prints_message_ids: true,
        prints_usage: true,
        narrates: false,
        priced_as: &[],
        input_keys: &[],
        waiting_tools: &[],
        pieces: None,
        error_texts: &[],
        read: |_, _, _| None,
        read_telemetry: |_, _| None,
        describe_failure: crate::failure::describe,
        is_printed_error: |_| None,
    };
}

impl Serialize for Agent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}
