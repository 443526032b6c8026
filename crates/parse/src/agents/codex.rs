//! Codex: `exec --json`. An item is said whole each time that it starts, changes or completes.

use super::{Agent, Json, Part, Reading, Tokens, Totals, first_text, main_input, tool_name};
use crate::failure::cause;
use crate::json::Text;

pub(super) static AGENT: Agent = Agent {
    name: "codex",
    error_texts: &[
        (&cause::PROMPT_TOO_LONG, r"(Codex )?ran out of room in the model's context window"),
        (&cause::NO_CREDIT, r"Quota exceeded\. Check your plan"),
        (&cause::CONNECTION_LOST, r"stream disconnected before completion"),
    ],
    read,
    ..Agent::DEFAULT
};

const USAGE: [&str; 4] =
    ["input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens"];

fn read<'a>(kind: &[u8], line: Json<'a>) -> Option<Reading<'a>> {
    let parts = match kind {
        b"thread.started" => vec![Part::Session { model: None }],
        b"turn.started" => Vec::new(),
        b"turn.completed" => vec![
            Part::End { failed: false, text: Text::default() },
            Part::Totals(Totals {
                running: Tokens::of(line.get("usage"), USAGE),
                ..Totals::default()
            }),
        ],
        b"turn.failed" => {
            let text = line.get("error").get("message").text().unwrap_or_default();
            vec![Part::End { failed: true, text }]
        }
        b"item.started" | b"item.updated" => item(line.get("item"), false)?,
        b"item.completed" => item(line.get("item"), true)?,
        // With more members it is some other program's.
        b"error" if line.members().count() == 2 => {
            vec![Part::Error { text: line.get("message").text()? }]
        }
        _ => return None,
    };
    Some(Reading { session: line.get("thread_id").text(), ..Reading::new(&AGENT, parts) })
}

fn item<'a>(item: Json<'a>, is_complete: bool) -> Option<Vec<Part<'a>>> {
    let (id, kind) = (item.get("id").text()?, item.get("type"));
    let paths = || item.get("changes").elements().filter_map(|change| change.get("path").text());
    let once_complete = |part| Some(Vec::from_iter(is_complete.then_some(part)));
    let (name, input, output) = match kind.word() {
        b"agent_message" => {
            return once_complete(Part::Message { text: item.get("text").text()?, delta: false });
        }
        b"reasoning" => return once_complete(Part::Thinking { text: item.get("text").text()? }),
        b"error" => return once_complete(Part::Warning { text: item.get("message").text()? }),
        b"command_execution" | b"web_search" => {
            (tool_name(kind)?, main_input(item), item.get("aggregated_output").text())
        }
        b"file_change" => (tool_name(kind)?, paths().next().unwrap_or_default(), None),
        b"mcp_tool_call" => {
            let (server, tool) = (tool_name(item.get("server"))?, tool_name(item.get("tool"))?);
            let error = item.get("error").get("message").text();
            let output = error.unwrap_or(first_text(item.get("result").get("content")));
            (
                format!("mcp__{server}__{tool}").into(),
                main_input(item.get("arguments")),
                Some(output),
            )
        }
        _ => return None,
    };
    let mut parts = vec![Part::ToolCall { id, name, input }];
    if is_complete {
        parts.extend(paths().map(|path| Part::FileEdit { id, path }));
        let failed = matches!(item.get("status").word(), b"failed" | b"declined")
            || item.get("exit_code").number::<i64>().is_some_and(|code| code != 0);
        parts.push(Part::ToolResult { id, failed, text: output.unwrap_or_default() });
    }
    Some(parts)
}
