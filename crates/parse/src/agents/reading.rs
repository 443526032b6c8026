//! What a line says, in terms that all agents share.

use std::borrow::Cow;
use std::time::Duration;

use serde::Serialize;
use tailspool_journal::{Level, Micros};

use super::{Agent, Tokens};
use crate::json::{Json, Text};

/// One line. It has no parts if it is bookkeeping, or only repeats what another line says.
#[derive(Clone, Serialize)]
pub struct Reading<'a> {
    pub agent: &'static Agent,
    #[serde(skip)]
    pub channel: Channel,
    /// The same wherever the agent repeats the line, or writes it again with more in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<Text<'a>>,
    #[serde(skip)]
    pub cwd: Option<Text<'a>>,
    /// The one at work from this line on.
    #[serde(skip)]
    pub model: Option<Text<'a>>,
    /// By the agent's own clock.
    #[serde(skip)]
    pub time: Option<Micros>,
    /// Of a call that is told together with its result.
    #[serde(skip)]
    pub call_time: Option<Micros>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub subagent: bool,
    /// Tells apart the subagents that share a session's id.
    #[serde(skip)]
    pub subagent_id: Option<Text<'a>>,
    /// If the line ends a turn, how. A session's file may tell that without an [`Part::End`].
    #[serde(skip)]
    pub result: Option<TurnResult>,
    /// The turn has not ended, whatever an earlier line has said.
    #[serde(skip)]
    pub is_at_work: bool,
    /// The agent says that it will do nothing for so long.
    #[serde(skip)]
    pub wait: Option<Duration>,
    #[serde(skip)]
    pub quota: Option<Quota>,
    pub parts: Vec<Part<'a>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TurnResult {
    Success,
    /// With all that the line says of it.
    Failure(String),
}

/// What the agent says of its account's usage limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quota {
    Available,
    Exhausted { resets_at: Option<Micros> },
}

/// Where an agent writes a line. A run may hold the first two, and then has most things twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Stdout,
    SessionFile,
    Telemetry,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Part<'a> {
    /// A session starts or resumes.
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
    /// Its id may be used again once it has a result.
    ToolCall {
        id: Text<'a>,
        name: Cow<'a, str>,
        /// The command, path or query, or else the rest of the input in words.
        input: Text<'a>,
        /// Equal for calls that are given the same. None if the line does not tell all of that.
        #[serde(skip)]
        arguments: Option<u64>,
        /// All that it is given, as written. Empty if the line does not tell that.
        #[serde(skip)]
        arguments_json: Text<'a>,
    },
    /// A later one for the same call may correct a success to a failure.
    ToolResult {
        id: Text<'a>,
        failed: bool,
        text: Text<'a>,
        /// Equal for results that hold the same beside that text, such as a picture.
        #[serde(skip)]
        attachments: u64,
    },
    /// What the call with this id changes, unless it fails.
    FileEdit {
        id: Text<'a>,
        path: Text<'a>,
        #[serde(flatten)]
        change: Change<'a>,
    },
    /// Of one answer so far. Several lines may give it, under the same key.
    Usage {
        #[serde(skip)]
        key: u64,
        /// Otherwise only totals will tell the rest of its tokens.
        #[serde(skip)]
        is_final: bool,
        #[serde(flatten)]
        usage: ModelUsage<'a>,
    },
    Totals(Totals<'a>),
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

/// As much of an edit as its line tells.
#[derive(Clone, Debug, Default, Hash, Serialize)]
pub struct Change<'a> {
    /// The text that is replaced. A file that is written whole has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new: Option<Text<'a>>,
    /// In place of those two: lines that start with `+`, `-`, a space or `@@`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<Text<'a>>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct ModelUsage<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<Text<'a>>,
    pub tokens: Tokens,
    /// The agent's own figure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Totals<'a> {
    /// Of this turn alone. It may leave out subagents, unless it has costs.
    pub turn: Vec<ModelUsage<'a>>,
    /// Of the session so far. A resumed one may go on from its earlier life, or start from nothing.
    pub running: Vec<ModelUsage<'a>>,
    /// Likewise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

impl<'a> Reading<'a> {
    pub(super) fn new(agent: &'static Agent, channel: Channel, parts: Vec<Part<'a>>) -> Self {
        Self {
            agent,
            channel,
            id: None,
            session: None,
            cwd: None,
            model: None,
            time: None,
            call_time: None,
            subagent: false,
            subagent_id: None,
            result: None,
            is_at_work: false,
            wait: None,
            quota: None,
            parts,
        }
    }

    /// Whether the turn failed, if one of the parts ends it.
    pub(super) fn turn_failed(&self) -> Option<bool> {
        self.parts.iter().rev().find_map(|part| match part {
            Part::End { failed, .. } => Some(*failed),
            _ => None,
        })
    }

    /// Error for the agent's errors and failed calls, and warn for its warnings.
    pub fn level(&self) -> Option<Level> {
        let level = |part: &Part<'_>| match part {
            Part::Error { .. }
            | Part::End { failed: true, .. }
            | Part::ToolResult { failed: true, .. } => Some(Level::Error),
            Part::Warning { .. } => Some(Level::Warn),
            _ => None,
        };
        self.parts.iter().filter_map(level).max()
    }
}

impl<'a> Part<'a> {
    /// A result that is all text.
    pub(super) fn result(id: Text<'a>, failed: bool, text: Text<'a>) -> Self {
        Self::ToolResult { id, failed, text, attachments: 0 }
    }

    /// Whether the model itself has done something.
    pub fn is_work(&self) -> bool {
        matches!(self, Self::Message { .. } | Self::Thinking { .. } | Self::ToolCall { .. })
    }
}

impl<'a> Change<'a> {
    pub(super) fn writing(content: Json<'a>) -> Self {
        Self { new: content.text(), ..Self::default() }
    }

    pub(super) fn replacing(old: Json<'a>, new: Json<'a>) -> Self {
        Self { old: old.text(), new: new.text(), patch: None }
    }
}

impl<'a> ModelUsage<'a> {
    /// None without tokens. A cost of zero is an agent's way to say that it knows no price.
    pub(super) fn new(model: Json<'a>, tokens: Tokens, cost: Option<f64>) -> Option<Self> {
        Self::named(model.text(), tokens, cost)
    }

    pub(super) fn named(
        model: Option<Text<'a>>,
        tokens: Tokens,
        cost: Option<f64>,
    ) -> Option<Self> {
        let cost_usd = cost.filter(|&cost| cost > 0.0 && cost < 1e12);
        (!tokens.is_zero()).then_some(Self { model, tokens, cost_usd })
    }
}

impl Totals<'_> {
    /// Of the session if that is known, and else of the turn.
    pub fn tokens(&self) -> Tokens {
        let models = if self.running.is_empty() { &self.turn } else { &self.running };
        models.iter().map(|it| it.tokens).fold(Tokens::default(), Tokens::plus)
    }
}
