//! What a line says, in terms that all agents share.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::Agent;
use crate::json::{Json, Text};

/// One line. It has no parts if it only repeats what another line says.
#[derive(Clone, Serialize)]
pub struct Reading<'a> {
    pub agent: &'static Agent,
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
    pub(super) fn of(usage: Json<'_>, keys: [&str; 4]) -> Option<Self> {
        let [input, output, cache_read, cache_write] = keys.map(|key| usage.get(key).count());
        Some(Self { input, output, cache_read, cache_write }).filter(|tokens| !tokens.is_zero())
    }
}

impl<'a> Reading<'a> {
    pub(super) fn new(agent: &'static Agent, parts: Vec<Part<'a>>) -> Self {
        Self { agent, id: None, session: None, time: None, subagent: false, parts }
    }

    /// Whether the turn failed, if this line ends one.
    pub fn turn_failed(&self) -> Option<bool> {
        self.parts.iter().find_map(|part| match part {
            Part::End { failed, .. } => Some(*failed),
            _ => None,
        })
    }
}
