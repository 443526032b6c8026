//! Codex.

mod exec;
mod rollout;
mod sessions;
mod telemetry;

use super::{Agent, Reading, SourceContext, Tokens};
use crate::failure::cause;
use crate::json::Json;

pub(super) static AGENT: Agent = Agent {
    name: "codex",
    input_keys: &[("command", "cmd")],
    narrates: true,
    sessions: Some(&sessions::SESSIONS),
    error_texts: &[
        (&cause::PROMPT_TOO_LONG, r"(Codex )?ran out of room in the model's context window"),
        (&cause::NO_CREDIT, r"Quota exceeded\. Check your plan"),
        (&cause::NO_CREDIT, r"To use Codex with your ChatGPT plan"),
        (&cause::MAX_BUDGET, r"shared rollout token budget exhausted"),
        (&cause::INVALID_API_KEY, r"unexpected status 401"),
        (&cause::NOT_LOGGED_IN, r"Your access token could not be refreshed"),
        (&cause::RATE_LIMIT, r"exceeded retry limit, last status: 429"),
        (&cause::SERVER_ERROR, r"exceeded retry limit, last status: 5\d\d"),
        (&cause::OVERLOADED, r"Selected model is at capacity"),
        (&cause::CONNECTION_LOST, r"stream disconnected before completion"),
    ],
    waiting_tools: &["write_stdin", "wait", "wait_agent"],
    prints_call_ids: false,
    prints_message_ids: false,
    prints_usage: false,
    read,
    read_telemetry: telemetry::read,
    ..Agent::DEFAULT
};

fn read<'a>(kind: &[u8], line: Json<'a>, context: &mut SourceContext) -> Option<Reading<'a>> {
    rollout::read(kind, line, context).or_else(|| exec::read(kind, line))
}

fn tokens(usage: Json<'_>) -> Tokens {
    Tokens::of_inclusive(
        usage,
        ["input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens"],
    )
}
