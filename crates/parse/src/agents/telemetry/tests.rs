use tailspool_journal::Kind;

use super::*;
use crate::agents::{Part, TurnResult};
use crate::json::Text;

#[test]
fn a_long_attribute_is_found_in_the_text_whatever_the_others_quote() {
    let fields = vec![("prompt".into(), "short".into())];
    let text =
        br#"body arguments={"cmd":"x output=no"} other=1 output=[1] one prompt=two span.events=[]"#;
    let detail = Some(&Detail { kind: Kind::Line, fields });
    let record = Telemetry::of(&Record { text, detail, ..Record::default() });
    let keys = ["output", "arguments", "prompt", "error", "put"];
    let record = record.with_long(&keys);
    let found = keys.map(|key| record.text(&[key]).unwrap_or_default().decode(99));
    assert_eq!(found, ["[1] one prompt=two", r#"{"cmd":"x output=no"}"#, "short", "", ""]);
}

#[test]
fn a_long_saying_is_whole_though_it_names_other_events_attributes() {
    let said = "why error=timeout output=none metadata=x user_prompt=p response=r prompt=q here?";
    for (source, event, key) in [
        ("com.anthropic.claude_code.events", "user_prompt", "prompt"),
        ("com.anthropic.claude_code.events", "assistant_response", "response"),
        ("codex_otel", "codex.user_prompt", "prompt"),
        ("gemini-cli", "gemini_cli.user_prompt", "prompt"),
    ] {
        let detail = Detail { kind: Kind::Line, fields: vec![(EVENT_NAME.into(), event.into())] };
        let line = format!("{event} {key}={said}");
        let record =
            Record { source, text: line.as_bytes(), detail: Some(&detail), ..Record::default() };
        let parts = read(&record).unwrap().parts;
        let [Part::Prompt { text } | Part::Message { text, .. }] = &parts[..] else {
            panic!("{event}: {parts:?}")
        };
        assert_eq!(text.decode(999), said, "{event}");
    }
}

#[test]
fn a_turn_stands_by_its_times_and_not_by_the_order_of_its_records() {
    let mut turn = TurnClock::default();
    turn.answer(30, None);
    turn.answer(10, Some(&Text::default()));
    turn.work(20);
    assert_eq!(turn.result(), Some(TurnResult::Success));
    turn.open_call(Some("slow"));
    assert_eq!(turn.result(), None);
    turn.close_call(Some("slow"), 40);
    assert_eq!(turn.result(), None);
    turn.answer(50, None);
    assert_eq!(turn.result(), Some(TurnResult::Success));
}
