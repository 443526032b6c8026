//! `--output-format stream-json`, and the outcome in `json`.

use super::{AGENT, command_failed, tool_call};
use crate::agents::shapes::{error_text, time};
use crate::agents::{Channel, ModelUsage, Part, Reading, Tokens, Totals};
use crate::json::Json;

pub(super) fn read<'a>(kind: &[u8], line: Json<'a>) -> Option<Reading<'a>> {
    // All that `--output-format json` prints.
    if kind.is_empty() && line.get("response").is_string() && line.get("stats").is_object() {
        let failed = line.get("error").is_given();
        let text = line.get("error").get("message").text().unwrap_or_default();
        return Some(Reading::new(&AGENT, Channel::Stdout, vec![Part::End { failed, text }]));
    }
    let written = Some(line.get("timestamp")).filter(|time| time.is_string())?;
    let status = line.get("status").word();
    let error = line.get("error").get("message").text().map(|text| error_text(&text));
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
            tool_call(line.get("tool_id").text()?, line.get("tool_name"), line.get("parameters"))?
        }
        b"tool_result" => {
            let output = line.get("output");
            let text = error.or(output.text()).unwrap_or_default();
            vec![Part::result(line.get("tool_id").text()?, failed || command_failed(output), text)]
        }
        b"error" => {
            let text = error_text(&line.get("message").text()?);
            vec![match line.get("severity").word() {
                b"warning" => Part::Warning { text },
                b"error" => Part::Error { text },
                _ => return None,
            }]
        }
        b"result" if failed || status == b"success" => {
            vec![Part::End { failed, text: error.unwrap_or_default() }, totals(line.get("stats"))]
        }
        _ => return None,
    };
    Some(Reading {
        session: line.get("session_id").text(),
        model: line.get("model").text(),
        time: time(written),
        ..Reading::new(&AGENT, Channel::Stdout, parts)
    })
}

fn totals(stats: Json<'_>) -> Part<'_> {
    let of_model = |(model, stats): (_, Json<'_>)| {
        // It reports no cache writes, and counts thinking only in the total.
        let mut tokens =
            Tokens::of_inclusive(stats, ["input_tokens", "output_tokens", "cached", ""]);
        tokens.output =
            tokens.output.max(stats.get("total_tokens").count().saturating_sub(tokens.all_input()));
        ModelUsage::new(model, tokens, None)
    };
    let mut turn = Vec::from_iter(stats.get("models").members().filter_map(of_model));
    if turn.is_empty() {
        turn.extend(of_model((stats.get("model"), stats)));
    }
    Part::Totals(Totals { turn, ..Totals::default() })
}
