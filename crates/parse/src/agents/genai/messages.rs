//! The conversation in a request. Each request carries all of it again, so only its end is read.

use super::input_of;
use crate::agents::Part;
use crate::agents::shapes::{arguments_key, tool_name};
use crate::agents::telemetry::fields::TRACE_ID;
use crate::agents::telemetry::{Memory, Telemetry};
use crate::json::Json;

pub(super) const INPUT: &str = "gen_ai.input.messages";
pub(super) const OUTPUT: &str = "gen_ai.output.messages";
/// Pydantic AI leaves the input out of a request that fails, and has it on the agent's span.
pub(super) const ALL: &str = "pydantic_ai.all_messages";
/// With a tool's name: its calls have spans, which tell more than the messages do.
pub(super) const TRACED_TOOL: &str = "traced tool";

pub(super) fn read<'a>(record: &Telemetry<'a>, memory: &mut Memory) -> Vec<Part<'a>> {
    let trace = record.field(TRACE_ID);
    let mut parts = Vec::from_iter(of_event(record, memory));
    let input = record.json(if record.has_failed() { &[INPUT, ALL] } else { &[INPUT] });
    // The end of a list that is cut short is not the end of the conversation.
    let input = Some(input).filter(|list| list.raw().ends_with(b"]"));
    let input = Vec::from_iter(input.into_iter().flat_map(Json::elements));
    let last_answer = input.iter().rposition(|it| it.get("role").word() == b"assistant");
    let asked = input[last_answer.map_or(0, |nth| nth + 1)..].iter();
    let asked = asked.filter(|message| message.get("role").word() != b"system");
    for block in asked.flat_map(|message| message.get("parts").elements()) {
        if !memory.is_new(("asked", trace, input.len(), block.raw())) {
            continue;
        }
        match (block.get("type").word(), last_answer) {
            (b"text", _) => {
                parts.extend(block.get("content").text().map(|text| Part::Prompt { text }))
            }
            (b"tool_call_response", Some(nth)) => {
                parts.extend(untraced_call(input[nth], block, memory).into_iter().flatten());
            }
            _ => {}
        }
    }
    for block in record.json(&[OUTPUT]).elements().flat_map(|it| it.get("parts").elements()) {
        let text = block.get("content").text();
        let text = text.filter(|text| memory.is_new(("said", trace, input.len(), text)));
        parts.extend(match block.get("type").word() {
            b"text" => text.map(|text| Part::Message { text, delta: false }),
            b"reasoning" | b"thinking" => text.map(|text| Part::Thinking { text }),
            _ => None,
        });
    }
    parts
}

/// The earlier conventions have an event for each message, which every later request repeats.
fn of_event<'a>(record: &Telemetry<'a>, memory: &mut Memory) -> Option<Part<'a>> {
    let body = Json::unchecked(record.text);
    match record.event_name() {
        "gen_ai.user.message" => {
            let text = body.get("content").text()?;
            memory.is_new(("asked", record.session(), &text)).then_some(Part::Prompt { text })
        }
        "gen_ai.choice" => {
            Some(Part::Message { text: body.get("message").get("content").text()?, delta: false })
        }
        _ => None,
    }
}

/// Where only the model's library is traced, a call shows when its result is sent back.
fn untraced_call<'a>(
    answer: Json<'a>,
    response: Json<'a>,
    memory: &mut Memory,
) -> Option<[Part<'a>; 2]> {
    let id = response.get("id").text()?;
    let call = answer.get("parts").elements().find(|it| it.get("id").word() == id.as_written())?;
    let name = tool_name(call.get("name")).filter(|name| !memory.has((TRACED_TOOL, &**name)))?;
    // They may be JSON within a string.
    let given = call.get("arguments");
    let decoded = given.string();
    let given = if given.is_string() { Json::unchecked(decoded.as_bytes()) } else { given };
    let (input, arguments) = (input_of(given).into_owned(), arguments_key(given));
    let result = response.get("response").or(|| response.get("result"));
    let text = result.text().unwrap_or_else(|| result.source());
    let arguments_json = given.source().into_owned();
    let call = Part::ToolCall { id: id.clone(), name, input, arguments, arguments_json };
    Some([call, Part::result(id, false, text)])
}
