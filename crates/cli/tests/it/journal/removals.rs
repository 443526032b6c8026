//! What readers are told of a stream that has been removed.

use rustix::process::Signal;
use serde_json::Value;
use testkit::{Output, Sandbox, numbered, wait_until};

use super::gaps;

fn read_on(sandbox: &Sandbox) -> Output {
    sandbox.call(&["logs", "s", "--json", "--strict", "--cursor-file", "cursor"])
}

/// With a cursor that has read one line, and not the hundred after it.
fn removed_unread() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], "a\n");
    read_on(&sandbox).exits(0);
    sandbox.record(&["s"], numbered(1..=100));
    sandbox.call(&["rm", "s"]).exits(0);
    sandbox
}

#[test]
fn every_reader_is_told_when_why_and_how_many() {
    let before = jiff::Timestamp::now().as_second();
    let sandbox = removed_unread();
    for command in ["logs", "export", "summary", "verify", "rm"] {
        let said = sandbox.call(&[command, "s"]).exits(1).stderr;
        let (time, rest) =
            said.split_once("s was removed at ").unwrap().1.split_once(", ").unwrap();
        let time = time.parse::<jiff::Timestamp>().unwrap().as_second();
        assert!((before..=jiff::Timestamp::now().as_second()).contains(&time), "{said}");
        assert_eq!(rest, "with its 101 records, by `tailspool rm` or a request to delete it\n");
    }
    assert!(sandbox.call(&["logs", "typo"]).exits(1).stderr.contains("no stream named typo"));
}

#[test]
fn a_cursor_gets_one_counted_gap_and_then_the_next_stream_whole() {
    let sandbox = removed_unread();
    let told = read_on(&sandbox).exits(3);
    assert_eq!(gaps(&told.json()), [("replaced", Some(100))]);
    assert!(told.stderr.contains("s was removed at"), "{}", told.stderr);
    assert_eq!(read_on(&sandbox).exits(1).text(), "");

    sandbox.record(&["s"], "b\n");
    let records = read_on(&sandbox).exits(0).json();
    assert!(records.len() == 1 && records[0]["text"] == "b", "{records:?}");
}

#[test]
fn the_gap_counts_the_streams_in_between_when_the_name_is_in_use_again() {
    let sandbox = removed_unread();
    sandbox.record(&["s"], numbered(1..=7));
    sandbox.call(&["rm", "s"]).exits(0);
    sandbox.record(&["s"], "b\n");
    let records = read_on(&sandbox).exits(3).json();
    assert_eq!((gaps(&records), &records[1]["text"]), (vec![("replaced", Some(107))], &"b".into()));
}

#[test]
fn a_follower_is_told_of_what_came_and_went_between_two_looks() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], "a\n");
    let mut follower = sandbox.spawn(&["logs", "s", "-f", "--json"]);
    let mut records =
        follower.stdout_lines().map(|line| serde_json::from_str::<Value>(&line).unwrap());
    assert_eq!(records.next().unwrap()["text"], "a");
    follower.signal(Signal::STOP);
    sandbox.record(&["s"], numbered(1..=100));
    sandbox.call(&["rm", "s"]).exits(0);
    follower.signal(Signal::CONT);
    assert_eq!(records.next().unwrap()["lost"], 100);
    assert!(follower.stderr_lines().next().unwrap().contains("s was removed at"));
    sandbox.record(&["s"], "b\n");
    assert_eq!(records.next().unwrap()["text"], "b");
}

#[test]
fn damage_to_what_is_remembered_costs_the_count_and_no_later_removal() {
    let sandbox = removed_unread();
    for entry in std::fs::read_dir(sandbox.path("store/keys")).unwrap() {
        std::fs::write(entry.unwrap().path(), "damage").unwrap();
    }
    let mut recorder = sandbox.spawn(&["record", "s"]);
    recorder.write("b\n");
    wait_until("the line", || sandbox.status("s")["last_seq"] == 1);
    assert_eq!(gaps(&read_on(&sandbox).exits(3).json()), [("replaced", None)]);
    // Its writer may go on elsewhere, so even a cursor at its end hears of that.
    sandbox.call(&["rm", "s", "--force"]).exits(0);
    assert_eq!(gaps(&read_on(&sandbox).exits(3).json()), [("replaced", Some(0))]);
}
