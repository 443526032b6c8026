use serde_json::{Value, json};
use tailspool_journal::{Link, Record};

use super::*;

fn line(seq: u64, text: &[u8]) -> SequencedRecord<'_> {
    SequencedRecord::whole(seq, Record { source: "stdout", text, ..Record::default() })
}

fn parts(step: Step) -> Value {
    json!(Vec::from_iter(step.lines.into_iter().flat_map(|line| line.speech.unwrap().parts)))
}

#[test]
fn a_failure_names_its_call_and_paths_are_within_the_first_directory() {
    let call = json!({"type": "tool_use", "id": "t", "name": "Read", "input": {"path": "/shop/a"}});
    let output = "Exit code 1\nlooking\nerror: no /shop/a in /usr/shop/a";
    let result =
        json!({"type": "tool_result", "tool_use_id": "t", "is_error": true, "content": output});
    let mut conversation = Conversation::default();
    let mut say = |seq, kind: &str, cwd: &str, block: Value| {
        let text =
            json!({"type": kind, "sessionId": "s", "cwd": cwd, "message": {"content": [block]}});
        parts(conversation.take(&Item::Record(line(seq, text.to_string().as_bytes()))))
    };
    assert_eq!(say(1, "assistant", "/shop", call)[0]["input"], "a");
    let failure = &say(2, "user", "/usr", result)[0];
    assert_eq!(failure["call"], "Read a");
    assert_eq!(failure["text"], "error: no a in /usr/shop/a");
    assert_eq!(failure["output"], "Exit code 1\nlooking\nerror: no a in /usr/shop/a");
}

#[test]
fn a_long_result_says_that_it_is_cut_unless_the_conversation_is_whole() {
    let content = Vec::from_iter((1..=3000).map(|number| format!("line {number}"))).join("\n");
    let said = |mut conversation: Conversation, is_error: bool| {
        let block = json!({"type": "tool_result", "tool_use_id": "t", "is_error": is_error, "content": content});
        let text = json!({"type": "user", "message": {"content": [block]}}).to_string();
        parts(conversation.take(&Item::Record(line(1, text.as_bytes()))))[0].clone()
    };
    assert_eq!(said(Conversation::default(), false)["cut"], true);
    let failure = said(Conversation::default(), true);
    assert_eq!(failure["output"], content[content.find("line 2991").unwrap()..]);
    assert_eq!(failure["cut"], true);
    for (is_error, key) in [(false, "text"), (true, "output")] {
        let whole = said(Conversation::whole(), is_error);
        assert_eq!((&whole[key], &whole["cut"]), (&json!(content), &Value::Null));
    }
}

#[test]
fn a_line_is_read_when_its_last_part_comes() {
    let text = br#"{"type":"assistant","message":{"content":"Hello"}}"#;
    let mut first = line(1, &text[..20]);
    first.record.partial = true;
    let mut last = line(2, &text[20..]);
    last.record.link = Some(Link::Seq(1));
    let mut conversation = Conversation::default();
    let step = conversation.take(&Item::Record(first));
    assert!(step.is_taken && step.lines.is_empty());
    let expected = json!([{"kind": "message", "text": "Hello"}]);
    assert_eq!(parts(conversation.take(&Item::Record(last))), expected);
}

#[test]
fn a_cautious_one_does_not_hold_other_json() {
    let mut part = line(1, br#"{"rows":[1,2,"#);
    part.record.partial = true;
    assert!(Conversation::default().take(&Item::Record(part)).is_taken);
    assert!(!Conversation::cautious().take(&Item::Record(part)).is_taken);
}

#[test]
fn a_patch_that_only_the_session_has_is_shown_without_its_call() {
    let input = "*** Begin Patch\n*** Update File: a.c\n@@\n-a\n+b\n*** End Patch";
    let call =
        json!({"type": "custom_tool_call", "call_id": "c", "name": "apply_patch", "input": input});
    let stored = |kind, payload| json!({"timestamp": "2026-03-04T10:00:00Z", "type": kind, "payload": payload});
    let mut conversation = Conversation::default();
    let mut say = |source, value: Value| {
        let text = value.to_string();
        let record = Record { source, text: text.as_bytes(), ..Record::default() };
        parts(conversation.take(&Item::Record(SequencedRecord::whole(1, record))))
    };
    say("stdout", json!({"type": "thread.started", "thread_id": "t"}));
    say("session", stored("session_meta", json!({"id": "t"})));
    let expected = json!([{"kind": "edit", "path": "a.c", "lines": ["-a", "+b"]}]);
    assert_eq!(say("session", stored("response_item", call)), expected);
}
