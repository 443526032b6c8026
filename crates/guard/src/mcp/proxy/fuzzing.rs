//! What must hold of any line from a server, for the fuzzer.

use std::sync::{Arc, LazyLock};

use tailspool_journal::Limits;
use tailspool_mask::Rules;
use tailspool_mcp::message::{Frame, intended_for, not_a_message, too_long};
use tailspool_parse::json;
use tailspool_parse::json::Json;

use super::content::Shape;
use super::cut::{Budgets, Cutter};
use super::listing::offering_tools;
use crate::{Guard, Setup};

/// With no store, so that it starts no thread.
static GUARD: LazyLock<Guard> = LazyLock::new(|| {
    let (rules, limits) = (Arc::new(Rules::none()), Limits::default());
    Guard::new(Setup { kind: "mcp", store: None, rules, limits, run: None, notice: |_| {} })
});

pub fn check(line: &str, budget: usize) {
    let is_json = |text: &str| Json::parse(text).is_some();
    intended_for(line.as_bytes());
    assert!(is_json(&too_long(line.as_bytes())));
    let Some(frame) = Frame::parse(line) else { return assert!(is_json(&not_a_message(line))) };
    check_text(line);

    let budgets = Budgets { text: budget, media: budget / 2 };
    let cutter = Cutter { guard: &GUARD, budgets, server: "server", name: "tool", uri: "file:///" };
    for message in &frame.messages {
        let _ = (message.cancels(), message.era());
        if let Some(error) = message.members.get("error") {
            let sent = cutter.error(error).map_or(error.into(), |cut| cut.json);
            assert!(is_json(&sent) && sent.len() <= budget);
        }
        let Some(result) = message.members.get("result") else { continue };
        assert!(offering_tools(result).is_none_or(|json| is_json(&json)));
        // A question to the client passes whole, and so does a task's own state.
        let is_final =
            Json::parse(result).is_some_and(|json| json.get("resultType").raw().is_empty());
        for shape in [Shape::Tool, Shape::Resource, Shape::Prompt] {
            let sent = cutter.result(shape, result).map_or(result.into(), |cut| cut.json);
            assert!(is_json(&sent), "{sent}");
            assert!(!is_final || sent.len() <= budgets.text + budgets.media, "{sent}");
        }
    }
}

/// Our own scanners agree with `serde_json`.
fn check_text(valid: &str) {
    let compact = |text: &[u8]| Vec::from_iter(json::compact(text.iter().copied()).map(|it| it.0));
    let mut indented = Vec::new();
    json::indent(valid.bytes(), |piece| indented.extend_from_slice(piece));
    assert_eq!(compact(&indented), compact(valid.as_bytes()));
    assert_eq!(json::tokens(valid).collect::<String>().as_bytes(), compact(valid.as_bytes()));
    for token in json::tokens(valid) {
        if let Ok(text) = serde_json::from_str::<String>(token) {
            assert_eq!(Json::unchecked(token).string(), text);
            assert_eq!(json::escaped_len(&text) + 2, json::quote(&text).len());
        }
    }
}
