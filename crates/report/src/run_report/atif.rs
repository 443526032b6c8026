//! The Agent Trajectory Interchange Format, which evaluation tools import.
//!
//! A step is a prompt, or an answer with its calls and their results. The totals are the summary's.

use std::io::{self, Write};

use serde_json::{Map, Value, json};
use tailspool_analysis::{Summary, UNKNOWN_MODEL};
use tailspool_common::{counted, rfc3339};
use tailspool_journal::Level;
use tailspool_parse::agents::Tokens;
use tailspool_parse::json::Json;
use tailspool_parse::terminal::escape_controls;
use tailspool_query::Result;

use super::RunReport;
use super::entry::{Answer, Body, Call, CallResult, Entry, Moment};
use super::subagents::Subagents;

/// The first that has subagents within the file.
const VERSION: &str = "ATIF-v1.7";
const NOTES: &str = "Recorded by Tailspool, with secrets masked. The totals include subagents and requests whose \
     responses were not recorded, so they may be more than the sum of the steps.";

pub(super) fn write(report: &RunReport<'_>, out: &mut dyn Write) -> Result<()> {
    let summary = &report.summary;
    let mut subagents = Subagents::new();
    let mut has_answers = false;
    report.each_entry(|entry| {
        has_answers |= matches!(entry.body, Body::Answer(_));
        subagents.take(&entry, |entry, before| {
            step_of(entry, &mut |_| None).map_or_else(Vec::new, |step| numbered(step, before))
        })
    })?;
    subagents.find_places();

    let session = summary.session_ids.first().unwrap_or(&summary.stream);
    let model = summary.models.first().map(|it| &*it.name).filter(|&it| it != UNKNOWN_MODEL);
    let head = json!({
        "schema_version": VERSION,
        "session_id": session,
        "trajectory_id": format!("{}#{}", summary.stream, summary.first_seq),
        "agent": agent(summary, model),
        "notes": NOTES,
        "extra": about_the_run(summary),
    });
    begin_trajectory(head, out)?;
    let mut count = 0;
    let mut put = |step: Value| {
        count += 1;
        out.write_all(&numbered(step, count - 1))
    };
    report.each_entry(|entry| {
        // Beside an agent's answers, plain output is only noise.
        if entry.subagent.is_some() || has_answers && matches!(entry.body, Body::Output(_)) {
            return Ok(());
        }
        while let Some(index) = subagents.next_before(entry.moment.seq) {
            put(delegation(&subagents, index))?;
        }
        step_of(&entry, &mut |call| subagents.started_by(call)).map_or(Ok(()), &mut put)
    })?;
    subagents.unplaced().into_iter().try_for_each(|index| put(delegation(&subagents, index)))?;
    if count == 0 {
        let step = json!({"source": "system", "message": "No conversation was recorded."});
        out.write_all(&numbered(step, 0))?;
    }
    out.write_all(b"\n]")?;
    write_subagents(summary, &mut subagents, out)?;
    Ok(end_trajectory(totals(summary, count.max(1)), out)?)
}

fn write_subagents(
    summary: &Summary,
    subagents: &mut Subagents,
    out: &mut dyn Write,
) -> io::Result<()> {
    let indices =
        Vec::from_iter((0..subagents.all.len()).filter(|&it| subagents.all[it].entries > 0));
    for (nth, &index) in indices.iter().enumerate() {
        out.write_all(if nth == 0 { b",\"subagent_trajectories\":[\n" } else { b"," })?;
        let subagent = &subagents.all[index];
        let head = json!({
            "schema_version": VERSION,
            "trajectory_id": trajectory_id(index),
            "agent": agent(summary, subagent.model.as_deref()),
            "extra": {"subagent_id": subagent.id},
        });
        let mut totals = token_totals(subagent.tokens);
        totals["total_steps"] = subagent.entries.into();
        begin_trajectory(head, out)?;
        subagents.copy(index, out)?;
        out.write_all(b"\n]")?;
        end_trajectory(totals, out)?;
    }
    out.write_all(if indices.is_empty() { b"" } else { b"]" })
}

/// Up to its first step.
fn begin_trajectory(head: Value, out: &mut dyn Write) -> io::Result<()> {
    let mut json = to_bytes(&head);
    json.pop();
    out.write_all(&json)?;
    out.write_all(b",\"steps\":[\n")
}

fn end_trajectory(totals: Value, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(&[b",\"final_metrics\":", &to_bytes(&totals)[..], b"}\n"].concat())
}

/// As the element of a list that has so many before it.
fn numbered(mut step: Value, before: u64) -> Vec<u8> {
    step["step_id"] = (before + 1).into();
    [if before == 0 { "" } else { ",\n" }.as_bytes(), &to_bytes(&step)].concat()
}

fn to_bytes(value: &Value) -> Vec<u8> {
    let mut json = value.to_string().into_bytes();
    escape_controls(&mut json, 0);
    json
}

/// Without the members that are null or an empty list.
fn given(mut object: Value) -> Value {
    let is_given =
        |value: &Value| !value.is_null() && value.as_array().is_none_or(|it| !it.is_empty());
    object.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| is_given(value)));
    object
}

fn agent(summary: &Summary, model: Option<&str>) -> Value {
    let name = summary.agent.as_deref().unwrap_or("unknown");
    given(json!({"name": name, "version": "unknown", "model_name": model}))
}

fn about_the_run(summary: &Summary) -> Value {
    given(json!({
        "stream": summary.stream,
        "first_seq": summary.first_seq,
        "last_seq": summary.last_seq,
        "outcome": summary.outcome,
        "exit_code": summary.exit_code,
        "attempts": summary.attempts,
        "duration_ms": summary.duration_ms,
        "partial": summary.partial,
        "partial_reasons": summary.partial_reasons,
        "gaps": summary.gaps,
    }))
}

fn totals(summary: &Summary, steps: u64) -> Value {
    let tokens = Tokens {
        input: summary.input_tokens.unwrap_or(0),
        output: summary.output_tokens.unwrap_or(0),
        cache_read: summary.cache_read_tokens.unwrap_or(0),
        cache_write: summary.cache_write_tokens.unwrap_or(0),
        ..Tokens::default()
    };
    let mut totals = token_totals(tokens);
    totals["total_steps"] = steps.into();
    totals["total_cost_usd"] = summary.cost_usd.into();
    if summary.cost_usd.is_some() {
        totals["extra"]["cost_estimated"] = summary.cost_estimated.into();
    }
    given(totals)
}

fn token_totals(tokens: Tokens) -> Value {
    if tokens.is_zero() {
        return json!({});
    }
    json!({
        "total_prompt_tokens": tokens.all_input(),
        "total_completion_tokens": tokens.output,
        "total_cached_tokens": tokens.cache_read,
        "extra": {"total_cache_write_tokens": tokens.cache_write},
    })
}

fn trajectory_id(index: usize) -> String {
    format!("subagent-{}", index + 1)
}

fn reference(index: usize) -> Value {
    json!([{"trajectory_id": trajectory_id(index)}])
}

/// For a subagent whose call is not known.
fn delegation(subagents: &Subagents, index: usize) -> Value {
    let mut step = step("system", subagents.all[index].start, "A subagent starts.");
    step["observation"] = json!({"results": [{"subagent_trajectory_ref": reference(index)}]});
    step
}

fn step(source: &str, Moment { seq, time }: Moment, message: &str) -> Value {
    let time = (time != 0).then(|| rfc3339(time));
    given(json!({"source": source, "timestamp": time, "message": message, "extra": {"seq": seq}}))
}

type StartedBy<'a> = &'a mut dyn FnMut(&Call) -> Option<usize>;

fn step_of(entry: &Entry, started_by: StartedBy<'_>) -> Option<Value> {
    let system = |kind: &str, message: &str| {
        let mut step = step("system", entry.moment, message);
        step["extra"]["kind"] = kind.into();
        step
    };
    Some(match &entry.body {
        Body::Prompt(text) => step("user", entry.moment, text),
        Body::Answer(answer) => answer_step(entry.moment, answer, started_by),
        Body::LoneResult { call, result } => {
            let mut step = system("result", call);
            step["observation"] = json!({"results": [observed(None, Some(result), None)]});
            step
        }
        Body::Notice { level, text } => system(level.as_str(), text),
        Body::Event { reason, level, text } if *level >= Some(Level::Warn) => system(reason, text),
        Body::Missing(text) => system("gap", text),
        Body::Output(lines) => {
            let cut = (lines.omitted > 0)
                .then(|| format!("[{} left out]", counted(lines.omitted, "line")));
            let head = lines.head.iter().map(|line| &*line.text);
            let all = head.chain(cut.as_deref()).chain(lines.tail().map(|line| &*line.text));
            system("output", &Vec::from_iter(all).join("\n"))
        }
        Body::Event { .. } | Body::Patch(_) | Body::LoneEdit(_) => return None,
    })
}

fn answer_step(moment: Moment, answer: &Answer, started_by: StartedBy<'_>) -> Value {
    let calls = answer.calls.iter().map(|call| {
        json!({"tool_call_id": call.id, "function_name": call.name, "arguments": arguments(call)})
    });
    let results = Vec::from_iter(answer.calls.iter().filter_map(|call| {
        let subagent = started_by(call);
        let has_any = call.result.is_some() || subagent.is_some();
        has_any.then(|| observed(Some(&call.id), call.result.as_ref(), subagent))
    }));
    let mut step = step("agent", moment, &answer.message);
    step["reasoning_content"] = Some(&*answer.thinking).filter(|it| !it.is_empty()).into();
    step["tool_calls"] = calls.collect();
    step["observation"] = (!results.is_empty()).then(|| json!({"results": results})).into();
    step["model_name"] = answer.usage.first().and_then(|usage| usage.model.as_deref()).into();
    step["metrics"] = metrics(answer).into();
    given(step)
}

fn observed(id: Option<&str>, result: Option<&CallResult>, subagent: Option<usize>) -> Value {
    given(json!({
        "source_call_id": id,
        "content": result.map(|result| &result.text),
        "subagent_trajectory_ref": subagent.map(reference),
        "extra": result.filter(|result| result.failed).map(|_| json!({"is_error": true})),
    }))
}

fn metrics(answer: &Answer) -> Option<Value> {
    let tokens = answer.usage.iter().map(|usage| usage.tokens).reduce(Tokens::plus)?;
    let is_final = answer.usage.iter().all(|usage| usage.is_final);
    Some(given(json!({
        "prompt_tokens": tokens.all_input(),
        "completion_tokens": is_final.then_some(tokens.output),
        "cached_tokens": tokens.cache_read,
        "cost_usd": answer.usage.iter().map(|usage| usage.cost_usd).sum::<Option<f64>>(),
        "extra": (tokens.cache_write > 0).then(|| json!({"cache_write_tokens": tokens.cache_write})),
    })))
}

/// The format wants an object. What is not one, or is not known in full, stands under `input`.
fn arguments(call: &Call) -> Map<String, Value> {
    // Strict JSON has no half of a surrogate pair, and no byte that is not text.
    let strict = |value: Json<'_>| -> Value {
        let text = || Value::from(value.text().unwrap_or(value.source()).decode(usize::MAX));
        serde_json::from_slice(value.raw()).unwrap_or_else(|_| text())
    };
    let arguments = call.arguments();
    if arguments.is_object() {
        let members = arguments.members();
        return members.map(|(key, value)| (key.string().into(), strict(value))).collect();
    }
    let known = Some(&*call.input).filter(|input| !input.is_empty()).map(Value::from);
    let input = arguments.is_given().then(|| strict(arguments)).or(known);
    input.map(|input| ("input".into(), input)).into_iter().collect()
}
