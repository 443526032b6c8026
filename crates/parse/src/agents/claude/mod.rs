//! Claude Code.

pub(super) mod lines;
mod pieces;
mod sessions;
mod signals;
mod telemetry;
mod usage;

use super::Agent;
use crate::failure::{cause, names_an_error};

pub(super) static AGENT: Agent = Agent {
    name: "claude",
    pieces: Some(&pieces::FORMAT),
    input_keys: &[("file_path", "notebook_path")],
    // By the costs that Claude Code 2.1.358 reports.
    priced_as: &[("claude-opus-5-6", "claude-opus-5-5")],
    sessions: Some(&sessions::SESSIONS),
    waiting_tools: &["TaskOutput", "BashOutput", "AgentOutputTool", "Monitor", "Sleep"],
    error_texts: &[
        (&cause::BUFFER_OVERFLOW, r"(JSON message )?exceeded maximum buffer size"),
        (&cause::PROMPT_TOO_LONG, r"Prompt is too long"),
        (&cause::INVALID_API_KEY, r"invalid x-api-key|api_?error_?status: 401"),
        (&cause::NO_CREDIT, r"(Your )?Credit balance is too low"),
        (&cause::NO_CREDIT, r"Your org is out of usage"),
        (&cause::NO_CREDIT, r"(\w+ [\d.]+ )?requires usage credits"),
        (&cause::SPEND_LIMIT, r"You('|’)ve (hit|reached) your .{0,30}(spend|budget)"),
        (&cause::SPEND_LIMIT, r"Your seat type doesn('|’)t include"),
        (&cause::SPEND_LIMIT, r"Your usage allocation has been disabled"),
        (&cause::SPEND_LIMIT, r"Your group('|’)s usage limit is set to \$0"),
        (&cause::SPEND_LIMIT, r"This service is disabled for your org"),
        (&cause::MAX_BUDGET, r"error_max_budget_usd|Exceeded USD budget|Reached maximum budget"),
        (&cause::MODEL_UNAVAILABLE, r"There's an issue with the selected model"),
        (&cause::MAX_TURNS, r"Reached max(imum number of)? turns|error_max_turns"),
        (&cause::NO_CONVERSATION, r"No conversation found with"),
        (&cause::USAGE_LIMIT, r"Claude AI usage limit reached|[\w-]+ limit reached (·|∙) resets"),
        (&cause::USAGE_LIMIT, r"You('|’)re out of extra usage"),
        (&cause::RATE_LIMIT, r"Request rejected \(429\)"),
        (&cause::OVERLOADED, r"Repeated 529 Overloaded"),
    ],
    read: lines::read,
    read_telemetry: telemetry::read,
    describe_failure: signals::describe_failure,
    is_printed_error,
    ..Agent::DEFAULT
};

/// Python's `print(message)` shows `UserMessage(…)` and its kin.
fn is_printed_error(text: &str) -> Option<bool> {
    let (class, members) = text.split_once('(')?;
    let is_message = class.ends_with("Message") && !class.contains(' ') && !names_an_error(class);
    is_message.then(|| class == "ResultMessage" && members.contains(" is_error=True"))
}
