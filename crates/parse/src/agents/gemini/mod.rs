//! Gemini CLI. Its types are common words, so each line must also have its time and the members that
//! go with its type.

mod chat;
mod pieces;
mod sessions;
mod stream;
mod telemetry;

use std::borrow::Cow;

use super::shapes::{call_parts, states_failure, tool_name};
use super::{Agent, Change, Part};
use crate::failure::cause;
use crate::json::{Json, Text};

pub(super) static AGENT: Agent = Agent {
    name: "gemini",
    pieces: Some(&pieces::FORMAT),
    input_keys: &[("path", "dir_path")],
    sessions: Some(&sessions::SESSIONS),
    error_texts: &[
        (
            &cause::PROMPT_TOO_LONG,
            r"(The input token count \(\d+\) )?exceeds the maximum number of tokens allowed",
        ),
        (&cause::INVALID_API_KEY, r"API key not valid"),
        (&cause::NOT_LOGGED_IN, r"Please set an Auth method"),
        (&cause::MAX_TURNS, r"Reached max session turns"),
        (&cause::USAGE_LIMIT, r"You have exhausted your (capacity|daily quota)"),
        (&cause::OVERLOADED, r"model is overloaded"),
    ],
    prints_message_ids: false,
    prints_usage: false,
    read: |kind, line, context| {
        chat::read(kind, line, context).or_else(|| stream::read(kind, line))
    },
    read_telemetry: telemetry::read,
    ..Agent::DEFAULT
};

fn tool_call<'a>(id: Text<'a>, name: Json<'a>, args: Json<'a>) -> Option<Vec<Part<'a>>> {
    Some(named_call(&id, tool_name(name)?, args))
}

fn named_call<'a>(id: &Text<'a>, name: Cow<'a, str>, args: Json<'a>) -> Vec<Part<'a>> {
    let change = match &*name {
        "replace" => Some(Change::replacing(args.get("old_string"), args.get("new_string"))),
        "write_file" => Some(Change::writing(args.get("content"))),
        _ => None,
    };
    call_parts(id, name, args, args.get("file_path"), change)
}

/// The shell's call succeeds whatever its command does, and only its text has the status.
fn command_failed(output: Json<'_>) -> bool {
    let output = output.word();
    states_failure(output, r"\nExit Code: ")
        || output.starts_with(b"Command exited with code: ") && states_failure(output, "code: ")
}
