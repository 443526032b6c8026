//! Claude Code: `--output-format stream-json` and `json`, and the lines of its transcripts, which
//! hold the same messages under keys in camel case.

use super::{Agent, Json, Part, Reading, Tokens, Totals, first_text, main_input, tool_name};
use crate::failure::{all_strings, cause, names_an_error};

pub(super) static AGENT: Agent = Agent {
    name: "claude",
    has_unique_call_ids: true,
    reports_usage_by_message: true,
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
    read,
    describe_failure,
    is_printed_error,
};

const USAGE: [&str; 4] =
    ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
const MODEL_USAGE: [&str; 4] =
    ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];

fn read<'a>(kind: &[u8], line: Json<'a>) -> Option<Reading<'a>> {
    let parts = match (kind, line.get("subtype").word()) {
        (b"assistant", _) => message(line, true)?,
        (b"user", _) => message(line, false)?,
        (b"result", subtype) if !subtype.is_empty() || line.get("is_error").is_given() => {
            result(line)
        }
        (b"system", b"init") => vec![Part::Session { model: line.get("model").text() }],
        (b"system", b"api_retry") => vec![Part::Warning { text: line.get("error").text()? }],
        // The whole message follows.
        (b"stream_event", _) if line.get("event").get("type").is_given() => Vec::new(),
        _ => return None,
    };
    Some(Reading {
        id: line.get("uuid").text(),
        session: line.get("session_id").or(|| line.get("sessionId")).text(),
        time: line.get("timestamp").text(),
        subagent: line.get("parent_tool_use_id").is_given() || line.get("isSidechain").is_true(),
        ..Reading::new(&AGENT, parts)
    })
}

fn message<'a>(line: Json<'a>, is_assistant: bool) -> Option<Vec<Part<'a>>> {
    let message = line.get("message");
    let content = message.get("content");
    // The CLI words a failed request as a message of the model's.
    let is_error =
        is_assistant && (line.get("error").is_given() || line.get("isApiErrorMessage").is_true());
    let said = |text| match (is_assistant, is_error) {
        (false, _) => Part::Prompt { text },
        (true, false) => Part::Message { text, delta: false },
        (true, true) => Part::Error { text },
    };
    let mut parts = Vec::from_iter(content.text().map(said));
    let mut is_known = !parts.is_empty();
    for block in content.elements() {
        match block.get("type").word() {
            b"text" => parts.extend(block.get("text").text().map(said)),
            b"thinking" | b"redacted_thinking" => {
                parts.extend(block.get("thinking").text().map(|text| Part::Thinking { text }));
            }
            b"tool_use" | b"server_tool_use" | b"mcp_tool_use" => {
                let Some(()) = tool_use(block, &mut parts) else { continue };
            }
            kind if kind.ends_with(b"tool_result") => parts.push(Part::ToolResult {
                id: block.get("tool_use_id").text()?,
                failed: block.get("is_error").is_true(),
                text: first_text(block.get("content")),
            }),
            _ => continue,
        }
        is_known = true;
    }
    if is_assistant && let Some(tokens) = Tokens::of(message.get("usage"), USAGE) {
        let id = message.get("id").or(|| line.get("uuid")).text().unwrap_or_default();
        parts.push(Part::Usage { id, tokens });
        is_known = true;
    }
    is_known.then_some(parts)
}

fn tool_use<'a>(block: Json<'a>, parts: &mut Vec<Part<'a>>) -> Option<()> {
    let (id, name) = (block.get("id").text()?, tool_name(block.get("name"))?);
    let input = block.get("input");
    let edited = match &*name {
        "Edit" | "MultiEdit" | "Write" => input.get("file_path").text(),
        "NotebookEdit" => input.get("notebook_path").text(),
        _ => None,
    };
    parts.push(Part::ToolCall { id, name, input: main_input(input) });
    parts.extend(edited.map(|path| Part::FileEdit { id, path }));
    Some(())
}

fn result<'a>(line: Json<'a>) -> Vec<Part<'a>> {
    let by_model = line.get("modelUsage").members().map(|(_, usage)| usage);
    let totals = Totals {
        turn: Tokens::of(line.get("usage"), USAGE),
        running: by_model.filter_map(|usage| Tokens::of(usage, MODEL_USAGE)).reduce(Tokens::plus),
        cost_usd: line.get("total_cost_usd").number().filter(|cost| (0.0..1e12).contains(cost)),
    };
    let failed = line.get("is_error").is_true() || line.get("subtype").word().starts_with(b"error");
    let cause = || line.get("errors").elements().chain([line.get("subtype")]).find_map(Json::text);
    let text = line.get("result").text().or_else(|| cause().filter(|_| failed));
    vec![Part::End { failed, text: text.unwrap_or_default() }, Part::Totals(totals)]
}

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
