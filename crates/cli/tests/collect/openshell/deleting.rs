//! Sandboxes that are deleted, and those that only seem so.

use serde_json::json;
use testkit::{Process, output_of};

use super::{GATEWAYS, Rig, Wire, around_gap, line, numbered_lines, numbered_texts};

#[test]
fn a_sandbox_that_is_deleted_ends_its_stream_with_a_gap_unless_it_was_watched() {
    for (wire, flags) in GATEWAYS {
        let Some(mut rig) = Rig::start(wire, flags) else { return };
        rig.log(0..2);
        let mut collector = rig.follow();
        rig.await_record("line 1");
        rig.tell(json!(["delete", "box"]));
        assert_eq!(collector.finish().code(), Some(0));
        let is_watched = !flags.contains(&"--no-watch");
        let mut expected = if is_watched { numbered_texts(0..2) } else { around_gap(0..2, 0..0) };
        expected.push("<deleted>".into());
        assert_eq!(rig.story(), expected);

        rig.tell(json!(["create", "box"]));
        rig.log(0..3);
        rig.once(&["box"]).exits(0);
        assert_eq!(rig.story(), [expected, numbered_texts(0..3)].concat());
    }
}

#[test]
fn a_sandbox_that_was_made_again_meanwhile_is_told_apart() {
    for (wire, flags) in [GATEWAYS[0], GATEWAYS[3]] {
        let Some(mut rig) = Rig::start(wire, flags) else { return };
        for lines in [2, 3] {
            rig.tell(json!(["create", "box"]));
            rig.log(0..lines);
            rig.once(&["box"]).exits(0);
        }
        assert_eq!(rig.story(), around_gap(0..2, 0..3));
        assert_eq!(rig.home.status("box")["labels"], json!({"team": "red"}));
    }
}

#[test]
fn the_lines_between_the_last_poll_and_a_deletion_are_stored() {
    for (wire, flags) in [
        (Wire::Old, &[][..]),
        (Wire::Old, &["--echo", "--member-of", "default"]),
        (Wire::Old, &["--empty-for-unknown"]),
        (Wire::Current, &["--no-cursors"]),
    ] {
        let Some(mut rig) = Rig::start(wire, flags) else { return };
        let same = || vec![line(9, "same"); 2];
        rig.tell(json!(["log", "box", ([numbered_lines(0..5), same()].concat())]));
        let call = ["collect", "openshell", "box", "--gateway", &rig.url, "--poll", "1h"];
        let mut collector = rig.home.spawn(&call);
        rig.await_record("same");
        rig.tell(json!(["delete", "box", ([same(), numbered_lines(5..300)].concat())]));
        assert_eq!(collector.finish().code(), Some(0));
        let (same, deleted) = (vec!["same".into(); 4], vec!["<deleted>".into()]);
        let expected = [numbered_texts(0..5), same, numbered_texts(5..300), deleted].concat();
        assert_eq!(rig.story(), expected, "{flags:?}");
    }
}

#[test]
fn a_member_that_is_removed_is_refused_and_keeps_its_place() {
    const REFUSAL: &str = "not a member of workspace 'default'";
    for (wire, flags) in [GATEWAYS[2], GATEWAYS[3]] {
        let flags = [flags, &["--member-of", "default"]].concat();
        let Some(mut rig) = Rig::start(wire, &flags) else { return };
        rig.log(0..3);
        let mut collector = Process::start(&mut rig.command(&["box"]));
        rig.await_record("line 2");
        rig.await_watches();
        rig.tell(json!(["set_option", "member_of", "another"]));
        let mut notices = collector.stderr_lines();
        let notice = notices.next().unwrap();
        assert!(notice.contains(REFUSAL) && notice.contains("collecting is paused"), "{notice}");
        rig.log(3..5);
        rig.tell(json!(["set_option", "member_of", "default"]));
        assert_eq!(rig.await_record("line 4"), numbered_texts(0..5));
        drop(collector);

        rig.tell(json!(["set_option", "member_of", "another"]));
        let said = output_of(&mut rig.command(&["box"]), b"").exits(1).stderr;
        assert!(said.contains(REFUSAL), "{said}");
        rig.tell(json!(["set_option", "member_of", "default"]));
        rig.log(5..7);
        rig.once(&["box"]).exits(0);
        assert_eq!(rig.story(), numbered_texts(0..7));
        assert!(rig.once(&["typo"]).exits(1).stderr.contains("no sandbox \"typo\""));
    }
}
