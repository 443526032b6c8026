//! What a message says beside its remarks, for a reader that hands the run on to other programs.

use std::collections::VecDeque;

use tailspool_common::key_of;
use tailspool_journal::Micros;
use tailspool_parse::agents::{Part, Reading, Tokens};
use tailspool_parse::json::Text;

const MAX_NAME_BYTES: usize = 200;

pub struct Verbatim {
    /// How many of its line's remarks are this message's.
    pub remarks: usize,
    /// By the agent's own clock.
    pub time: Option<Micros>,
    pub subagent: Option<SubagentId>,
    /// For each call its arguments as JSON, and for each result all its text, in their order.
    pub payloads: VecDeque<Text<'static>>,
    pub usage: Vec<AnswerUsage>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SubagentId {
    /// Tells it from the other subagents of its stream.
    pub key: u64,
    /// The agent's own for it, or else its session's. It may be empty.
    pub id: String,
}

/// Of one answer so far. Several lines may give it, under the same key.
#[derive(Clone, Debug)]
pub struct AnswerUsage {
    pub key: u64,
    /// Otherwise its count of output is not the true one.
    pub is_final: bool,
    pub model: Option<String>,
    pub tokens: Tokens,
    /// The agent's own figure.
    pub cost_usd: Option<f64>,
}

impl Verbatim {
    pub(super) fn of(reading: &Reading<'_>, source: &str, remarks: usize) -> Self {
        let name = |text: &Text<'_>| text.decode(MAX_NAME_BYTES).into_owned();
        let subagent = reading.subagent.then(|| {
            let id = reading.subagent_id.as_ref().or(reading.session.as_ref()).map(name);
            let own_file = reading.subagent_id.is_none().then_some(source);
            SubagentId { key: key_of((&id, own_file)), id: id.unwrap_or_default() }
        });
        let (mut payloads, mut answers) = (VecDeque::new(), Vec::new());
        for part in &reading.parts {
            match part {
                Part::ToolCall { arguments_json: text, .. } | Part::ToolResult { text, .. } => {
                    payloads.push_back(text.clone().into_owned());
                }
                &Part::Usage { key, is_final, ref usage } => answers.push(AnswerUsage {
                    key,
                    is_final,
                    model: usage.model.as_ref().map(name),
                    tokens: usage.tokens,
                    cost_usd: usage.cost_usd,
                }),
                _ => {}
            }
        }
        Self { remarks, time: reading.time, subagent, payloads, usage: answers }
    }
}
