//! The platform's events.

use std::ops::Range;

use serde_json::json;

use super::{EPOCH_MS, GATEWAYS, Rig, Wire};

fn told(numbers: Range<u64>) -> Vec<String> {
    numbers.map(|n| format!("<E{n}>")).collect()
}

#[test]
fn events_arrive_once_with_cursors_or_without() {
    for (wire, flags) in [GATEWAYS[0], GATEWAYS[2], GATEWAYS[3]] {
        let Some(mut rig) = Rig::start(wire, flags) else { return };
        let event = |reason| {
            let event = json!({"ms": EPOCH_MS, "source": "kubernetes", "type": "Warning",
                "reason": reason, "message": "pulling", "metadata": {"count": "2"}});
            json!(["event", "box", event])
        };
        for last in ["First", "Second"] {
            let collector = rig.follow();
            for reason in ["BackOff", "BackOff", last] {
                rig.tell(event(reason));
            }
            rig.await_record(&format!("<{last}>"));
            collector.terminate();
        }
        let expected = ["BackOff", "BackOff", "First", "BackOff", "BackOff", "Second"];
        assert_eq!(rig.story(), expected.map(|reason| format!("<{reason}>")));
        let expected = json!({
            "kind": "event", "seq": 1, "time": "2026-04-01T00:00:00.000000Z", "level": "warn",
            "source": "kubernetes", "reason": "BackOff", "text": "pulling", "fields": {"count": "2"},
        });
        assert_eq!(rig.home.records(&["box"])[0], expected);
    }
}

#[test]
fn events_that_come_as_a_watch_begins_are_sent_twice_and_stored_once() {
    let Some(mut rig) = Rig::start(Wire::Old, &[]) else { return };
    let mut expected = Vec::new();
    // The first watch of all, and then one whose tail is full. Both have truly identical events too.
    for (before, racing) in [(0..1, ["A", "Same", "Same"]), (1..46, ["Twin", "Twin", "B"])] {
        before.clone().for_each(|n| rig.event(EPOCH_MS, &format!("E{n}")));
        let events = racing.map(|reason| json!({"ms": EPOCH_MS, "reason": reason}));
        rig.tell(json!(["events_as_a_watch_begins", "box", events]));
        expected.extend(told(before));
        expected.extend(racing.map(|reason| format!("<{reason}>")));
        rig.once(&["box"]).exits(0);
        assert_eq!(rig.story(), expected);
    }
    rig.once(&["box"]).exits(0);
    assert_eq!(rig.story(), expected);
}

#[test]
fn more_events_in_one_second_than_the_gateway_keeps_are_a_gap_and_the_rest() {
    let Some(mut rig) = Rig::start(Wire::Old, &[]) else { return };
    for numbers in [0..3, 3..63, 63..70] {
        numbers.for_each(|n| rig.event(EPOCH_MS, &format!("E{n}")));
        rig.once(&["box"]).exits(0);
    }
    assert_eq!(rig.story(), [told(0..3), vec!["<gap>".into()], told(13..70)].concat());
}

#[test]
fn after_a_restart_events_with_an_earlier_time_or_none_are_a_gap_and_the_events() {
    let Some(mut rig) = Rig::start(Wire::Old, &[]) else { return };
    rig.event(EPOCH_MS + 9000, "Before");
    rig.once(&["box"]).exits(0);
    rig.tell(json!(["restart"]));
    rig.event(EPOCH_MS, "Earlier");
    rig.event(0, "Timeless");
    let _collector = rig.follow();
    rig.await_record("<Timeless>");
    rig.tell(json!(["restart"]));
    testkit::wait_until("a gap", || rig.story().len() == 5);
    rig.event(0, "Timeless");
    rig.event(0, "Last");
    let expected = ["Before", "gap", "Earlier", "Timeless", "gap", "Timeless", "Last"];
    assert_eq!(rig.await_record("<Last>"), expected.map(|it| format!("<{it}>")));
}

#[test]
fn events_that_two_replicas_have_are_stored_once() {
    let Some(mut rig) = Rig::start(Wire::Old, &[]) else { return };
    // The second replica started later, and the first has missed one.
    for (replica, numbers) in [(0, &[0, 1, 2][..]), (1, &[2, 3]), (0, &[4])] {
        rig.tell(json!(["use_replica", replica]));
        numbers.iter().for_each(|n| rig.event(EPOCH_MS, &format!("E{n}")));
        rig.once(&["box"]).exits(0);
    }
    assert_eq!(rig.story(), [told(0..4), vec!["<gap>".into()], told(4..5)].concat());
}
