//! Codex.

mod exec;
mod rollout;
mod sessions;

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
        (&cause::CONNECTION_LOST, r"stream disconnected before completion"),
    ],
    prints_call_ids: false,
    prints_message_ids: false,
    prints_usage: false,
    read,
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
