//! What a report's conversation is made of. Every text in it is as hostile as it was recorded.

use tailspool_journal::{Level, Micros};
use tailspool_parse::json::{Json, Text};
use tailspool_query::{AnswerUsage, SubagentId};

use super::ends::Ends;

pub(super) struct Entry {
    pub moment: Moment,
    pub subagent: Option<SubagentId>,
    pub body: Body,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Moment {
    pub seq: u64,
    /// By the agent's own clock, if its line has one. It is 0 for a gap before all records.
    pub time: Micros,
}

pub(super) enum Body {
    Prompt(String),
    Answer(Answer),
    /// A result whose call is missing, or was long ago. `call` names that, if it is known.
    LoneResult {
        call: String,
        result: CallResult,
    },
    /// An edit whose call is not known.
    LoneEdit(Edit),
    /// The agent's own warning or error.
    Notice {
        level: Level,
        text: String,
    },
    Event {
        reason: String,
        level: Option<Level>,
        text: String,
    },
    /// Lines that are no agent's, with nothing between them.
    Output(Ends<OutputLine>),
    /// A gap, or content that is withheld.
    Missing(String),
    /// One file's part of what the run changed in its repository.
    Patch(Edit),
}

/// What the model said to one request, and what came of it.
#[derive(Default)]
pub(super) struct Answer {
    pub thinking: String,
    pub message: String,
    pub calls: Vec<Call>,
    /// The model's own, and then those of any that it consulted.
    pub usage: Vec<AnswerUsage>,
    /// The keys of the sources of its latest words, and of its first tokens.
    pub source: u64,
    pub metered_by: Option<u64>,
}

pub(super) struct Call {
    pub moment: Moment,
    pub id: String,
    pub name: String,
    /// Its command, path or query.
    pub input: String,
    pub arguments_json: Text<'static>,
    pub edits: Vec<Edit>,
    pub result: Option<CallResult>,
}

pub(super) struct CallResult {
    pub moment: Moment,
    pub failed: bool,
    pub text: String,
}

#[derive(Clone)]
pub(super) struct Edit {
    pub path: String,
    /// As in [`tailspool_query::Utterance::Edit`].
    pub lines: Vec<String>,
}

pub(super) struct OutputLine {
    pub text: String,
    pub level: Option<Level>,
    pub is_stdout: bool,
    pub is_stderr: bool,
}

impl Entry {
    pub fn calls(&self) -> &[Call] {
        match &self.body {
            Body::Answer(answer) => &answer.calls,
            _ => &[],
        }
    }
}

impl Call {
    pub fn arguments(&self) -> Json<'_> {
        Json::unchecked(self.arguments_json.as_written())
    }

    pub fn has_failed(&self) -> bool {
        self.result.as_ref().is_some_and(|result| result.failed)
    }
}
