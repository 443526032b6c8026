//! Gemini CLI: `--output-format stream-json`. Its types are common words, so each line must also
//! have its time and the members that go with its type.

mod sessions;

use super::{Agent, Json, Part, Reading, Tokens, Totals, main_input, tool_name};
use crate::failure::cause;

pub(super) static AGENT: Agent = Agent {
    name: "gemini",
    sessions: Some(&sessions::SESSIONS),
    error_texts: &[
        (
            &cause::PROMPT_TOO_LONG,
            r"(The input token count \(\d+\) )?exceeds the maximum number of tokens allowed",
        ),
        (&cause::INVALID_API_KEY, r"API key not valid"),
        (&cause::OVERLOADED, r"model is overloaded"),
    ],
    read,
    ..Agent::DEFAULT
};

/// It reports no cache writes.
const STATS: [&str; 4] = ["input_tokens", "output_tokens", "cached", "cache_write"];

fn read<'a>(kind: &[u8], line: Json<'a>) -> Option<Reading<'a>> {
    let time = line.get("timestamp").text()?;
    let (status, error) = (line.get("status").word(), line.get("error").get("message").text());
    let failed = status == b"error";
    let parts = match kind {
        b"init" if line.get("session_id").is_given() => {
            vec![Part::Session { model: line.get("model").text() }]
        }
        b"message" => {
            let text = line.get("content").text()?;
            vec![match line.get("role").word() {
                b"user" => Part::Prompt { text },
                b"assistant" => Part::Message { text, delta: line.get("delta").is_true() },
                _ => return None,
            }]
        }
        b"tool_use" => {
            let (id, name) = (line.get("tool_id").text()?, tool_name(line.get("tool_name"))?);
            let input = line.get("parameters");
            let edits = matches!(&*name, "write_file" | "replace");
            let edited = input.get("file_path").text().filter(|_| edits);
            let call = Part::ToolCall { id, name, input: main_input(input) };
            [call].into_iter().chain(edited.map(|path| Part::FileEdit { id, path })).collect()
        }
        b"tool_result" => {
            let text = error.or(line.get("output").text()).unwrap_or_default();
            vec![Part::ToolResult { id: line.get("tool_id").text()?, failed, text }]
        }
        b"error" => {
            let text = line.get("message").text()?;
            vec![match line.get("severity").word() {
                b"warning" => Part::Warning { text },
                b"error" => Part::Error { text },
                _ => return None,
            }]
        }
        b"result" if failed || status == b"success" => vec![
            Part::End { failed, text: error.unwrap_or_default() },
            Part::Totals(Totals {
                turn: Tokens::of(line.get("stats"), STATS),
                ..Totals::default()
            }),
        ],
        _ => return None,
    };
    let session = line.get("session_id").text();
    Some(Reading { session, time: Some(time), ..Reading::new(&AGENT, parts) })
}
