//! Gateways with cursors.

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::json;

use super::{Rig, Wire, around_gap, numbered_texts};

#[test]
fn the_whole_tail_is_taken_and_a_broken_watch_goes_on_from_its_cursor() {
    let Some(mut rig) = Rig::start(Wire::Current, &[]) else { return };
    rig.log(0..500);
    let mut collector = rig.follow();
    rig.await_record("line 499");
    rig.tell(json!(["set_down", true]));
    let notice = collector.stderr_lines().next().unwrap();
    assert!(notice.contains("collecting is paused"), "{notice}");
    rig.log(500..600);
    rig.tell(json!(["set_down", false]));
    assert_eq!(rig.await_record("line 599"), numbered_texts(0..600));
    assert_eq!(rig.tell(json!(["count_polls"])), 0);
}

#[test]
fn warnings_in_a_row_are_one_gap() {
    let Some(mut rig) = Rig::start(Wire::Current, &[]) else { return };
    let collector = rig.follow();
    rig.await_watches();
    rig.log(0..3);
    rig.tell(json!(["warn", "box", "lagged by 7"]));
    rig.tell(json!(["warn", "box", "lagged by 2"]));
    rig.log(12..14);
    assert_eq!(rig.await_record("line 13"), around_gap(0..3, 12..14));
    assert!(rig.home.records(&["box"])[3]["text"].as_str().unwrap().ends_with("lagged by 7"));
    collector.terminate();
}

#[test]
fn a_cursor_that_was_trimmed_away_is_one_gap() {
    let Some(mut rig) = Rig::start(Wire::Current, &["--window", "20"]) else { return };
    for lines in [0..10, 10..100, 100..100] {
        rig.log(lines);
        rig.once(&["box"]).exits(0);
    }
    assert_eq!(rig.story(), around_gap(0..10, 80..100));
}

#[test]
fn a_gateway_that_restarts_is_one_gap() {
    let Some(mut rig) = Rig::start(Wire::Current, &[]) else { return };
    rig.log(0..5);
    let collector = rig.follow();
    rig.await_record("line 4");
    rig.tell(json!(["restart"]));
    rig.await_record("<gap>");
    rig.log(7..9);
    assert_eq!(rig.await_record("line 8"), around_gap(0..5, 7..9));
    collector.terminate();
}

#[test]
fn on_a_full_disk_it_waits_and_drops_nothing() {
    for flags in [&[][..], &["--no-watch"]] {
        let Some(mut rig) = Rig::start(Wire::Current, flags) else { return };
        rig.log(0..5);
        let mut collector = rig.follow();
        rig.await_record("line 4");
        let pid = Some(Pid::from_child(&collector.child));
        let limit = |current| prlimit(pid, Resource::Fsize, Rlimit { current, maximum: None });
        limit(Some(1)).unwrap();
        rig.log(5..300);
        let notice = collector.stderr_lines().next().unwrap();
        assert!(notice.contains("cannot record to box"), "{notice}");
        limit(None).unwrap();
        assert_eq!(rig.await_record("line 299"), numbered_texts(0..300));
    }
}

#[test]
fn a_second_collector_of_one_sandbox_is_refused() {
    let Some(mut rig) = Rig::start(Wire::Current, &[]) else { return };
    rig.log(0..2);
    let collector = rig.follow();
    rig.await_watches();
    assert!(rig.once(&["box"]).exits(1).stderr.contains("another collector"));
    assert_eq!(rig.await_record("line 1"), numbered_texts(0..2));
    collector.terminate();
}
