//! Claude Code.

pub(super) mod lines;
mod sessions;
mod usage;

use super::Agent;
use crate::failure::{all_strings, cause, names_an_error};
use crate::json::Json;

pub(super) static AGENT: Agent = Agent {
    name: "claude",
    input_keys: &[("file_path", "notebook_path")],
    // By the costs that Claude Code 2.1.358 reports.
    priced_as: &[("claude-opus-5-6", "claude-opus-5-5")],
    sessions: Some(&sessions::SESSIONS),
    error_texts: &[
        (&cause::BUFFER_OVERFLOW, r"(JSON message )?exceeded maximum buffer size"),
        (&cause::PROMPT_TOO_LONG, r"Prompt is too long"),
        (&cause::INVALID_API_KEY, r"invalid x-api-key"),
        (&cause::NO_CREDIT, r"(Your )?Credit balance is too low"),
        (&cause::MODEL_UNAVAILABLE, r"There's an issue with the selected model"),
        (&cause::MAX_TURNS, r"Reached max(imum number of)? turns|error_max_turns"),
        (&cause::NO_CONVERSATION, r"No conversation found with"),
        (&cause::USAGE_LIMIT, r"Claude AI usage limit reached|[\w-]+ limit reached (·|∙) resets"),
        (&cause::RATE_LIMIT, r"Request rejected \(429\)"),
        (&cause::OVERLOADED, r"Repeated 529 Overloaded"),
    ],
    read: lines::read,
    describe_failure,
    is_printed_error,
    ..Agent::DEFAULT
};

fn describe_failure(line: Json<'_>) -> String {
    // The input of a refused tool call is the agent's own writing.
    let members = line.members().filter(|(key, _)| key.word() != b"permission_denials");
    let status = line.get("api_error_status").number::<u64>();
    let status = status.map(|status| format!("API Error: {status}"));
    members.map(|(_, value)| all_strings(value)).chain(status).collect()
}

/// Python's `print(message)` shows `UserMessage(…)` and its kin.
fn is_printed_error(text: &str) -> Option<bool> {
    let (class, members) = text.split_once('(')?;
    let is_message = class.ends_with("Message") && !class.contains(' ') && !names_an_error(class);
    is_message.then(|| class == "ResultMessage" && members.contains(" is_error=True"))
}
