use tailspool_journal::Kind;

use super::*;
use crate::agents::TurnResult;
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
