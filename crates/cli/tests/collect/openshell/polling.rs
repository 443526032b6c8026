//! Gateways without cursors.

use serde_json::{Value, json};

use super::{GATEWAYS, Rig, Wire, around_gap, line, numbered_texts};

#[test]
fn a_moving_window_gives_each_line_once() {
    // Whether the ten lines of a millisecond are identical.
    for (copies, wire) in [(1, Wire::Current), (10, Wire::Current), (10, Wire::Old)] {
        let Some(mut rig) = Rig::start(wire, &["--no-watch", "--window", "1000"]) else { return };
        let text = |n: u64| format!("{:02048}", n / copies);
        let lines: Vec<Value> = (0..1021).map(|n| line(n / 10, &text(n))).collect();
        rig.tell(json!(["log", "box", lines[..1000]]));
        rig.tell(json!(["log_between_polls", "box", Vec::from_iter(lines[1000..].chunks(3))]));
        let collector = rig.follow();
        rig.await_polls(8);
        assert_eq!(collector.terminate(), [""; 0]);
        assert!(rig.story() == Vec::from_iter((0..1021).map(text)));
    }
}

#[test]
fn a_whole_tail_of_long_lines_fits_one_answer() {
    let Some(mut rig) = Rig::start(Wire::Current, &["--no-watch"]) else { return };
    rig.tell(json!(["log", "box", vec![line(0, &"x ".repeat(1200)); 2000]]));
    rig.once(&["box"]).exits(0);
    assert_eq!(rig.home.status("box")["last_seq"], 2000);
}

#[test]
fn late_lines_and_late_identical_copies_arrive() {
    let Some(mut rig) = Rig::start(Wire::Current, &["--no-watch", "--window", "30"]) else {
        return;
    };
    rig.log(0..30);
    let collector = rig.follow();
    let mut expected = numbered_texts(0..30);
    // A copy of the line that it pushes out, of the last line, of itself; then one from long ago.
    for (ms, text) in [(0, "line 0"), (2, "line 29"), (2, "line 29"), (0, "late")] {
        rig.await_polls(1);
        rig.tell(json!(["log", "box", [line(ms, text)]]));
        expected.push(text.into());
    }
    rig.await_polls(2);
    collector.terminate();
    assert_eq!(rig.story(), expected);
}

#[test]
fn a_window_that_is_wholly_replaced_is_one_gap() {
    for (wire, flags) in &GATEWAYS[1..] {
        let flags = [flags, &["--window", "50"][..]].concat();
        let Some(mut rig) = Rig::start(*wire, &flags) else { return };
        rig.log(0..50);
        let collector = rig.follow();
        rig.await_record("line 49");
        rig.log(50..200);
        rig.await_polls(3);
        collector.terminate();
        rig.once(&["box"]).exits(0);
        assert_eq!(rig.story(), around_gap(0..50, 150..200));
    }
}

#[test]
fn a_gateway_that_restarts_is_one_gap() {
    let Some(mut rig) = Rig::start(Wire::Old, &[]) else { return };
    rig.log(0..5);
    let collector = rig.follow();
    rig.await_record("line 4");
    rig.tell(json!(["restart"]));
    assert_eq!(rig.await_record("<gap>"), around_gap(0..5, 0..0));
    rig.await_polls(3);
    rig.log(7..9);
    assert_eq!(rig.await_record("line 8"), around_gap(0..5, 7..9));
    collector.terminate();

    rig.tell(json!(["restart"]));
    rig.once(&["box"]).exits(0);
    assert_eq!(rig.story(), [around_gap(0..5, 7..9), vec!["<gap>".into()]].concat());
}

#[test]
fn replicas_that_take_turns_give_each_line_once() {
    let Some(mut rig) = Rig::start(Wire::Old, &[]) else { return };
    // One gap for each tail that is new, and none for a return.
    for (replica, lines) in [(0, 0..3), (1, 3..5), (0, 5..7), (1, 7..7)] {
        rig.tell(json!(["use_replica", replica]));
        rig.log(lines);
        rig.once(&["box"]).exits(0);
    }
    assert_eq!(rig.story(), around_gap(0..3, 3..7));
    let collector = rig.follow();
    for (replica, lines) in [(1, 7..9), (0, 9..11), (2, 11..11), (0, 11..12), (1, 12..13)] {
        rig.tell(json!(["use_replica", replica]));
        rig.log(lines);
        rig.await_polls(2);
    }
    collector.terminate();
    assert_eq!(rig.story(), around_gap(0..3, 3..13));
}

#[test]
fn a_gateway_that_stops_offering_the_watch_is_polled_from_the_same_place() {
    let Some(mut rig) = Rig::start(Wire::Current, &[]) else { return };
    rig.log(0..5);
    rig.once(&["box"]).exits(0);
    for (no_watch, lines) in [(true, 5..8), (false, 8..10)] {
        rig.tell(json!(["set_option", "no_watch", no_watch]));
        rig.log(lines);
        rig.once(&["box"]).exits(0);
    }
    assert_eq!(rig.story(), numbered_texts(0..10));
}
