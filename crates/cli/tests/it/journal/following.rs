//! `logs -f` and its kin.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;
use serde_json::Value;
use testkit::{Sandbox, wait_until};

use super::{account_for, gaps, numbered_noise};

fn parse(line: Option<String>) -> Value {
    serde_json::from_str(&line.unwrap()).unwrap()
}

#[test]
fn a_follower_waits_for_the_stream_sees_a_prompt_and_ends_with_the_writer() {
    let sandbox = Sandbox::new();
    let mut follower = sandbox.spawn(&["logs", "s", "--until-exit", "--json", "-n", "0"]);
    assert!(follower.stderr_lines().next().unwrap().contains("waiting"));
    let mut records = follower.stdout_lines();

    let mut writer = sandbox.spawn(&["record", "s"]);
    writer.write("one\nContinue? ");
    assert_eq!(parse(records.next())["text"], "one");
    let prompt = parse(records.next());
    assert_eq!((&prompt["text"], &prompt["partial"]), (&"Continue? ".into(), &true.into()));
    assert_eq!(sandbox.status("s")["state"], "running");

    writer.write("yes\n");
    let answer = parse(records.next());
    assert_eq!((&answer["text"], &answer["continues"]), (&"yes".into(), &prompt["seq"]));
    assert!(writer.finish().success());
    assert_eq!(records.next(), None);
    assert!(follower.finish().success());
    assert_eq!(sandbox.logs(&["s"]), "one\nContinue? yes\n");
    assert_eq!(sandbox.status("s")["state"], "idle");
}

#[test]
fn a_follower_of_a_stream_that_is_made_again_gets_a_replaced_gap() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], "old\n");
    let mut follower = sandbox.spawn(&["logs", "s", "-f", "--json"]);
    let mut records = follower.stdout_lines();
    assert_eq!(parse(records.next())["text"], "old");
    sandbox.call(&["rm", "s"]).exits(0);
    assert!(!sandbox.stream_dir("s").exists());
    sandbox.record(&["s"], "new\n");
    assert_eq!(parse(records.next())["reason"], "replaced");
    assert_eq!(parse(records.next())["text"], "new");
}

#[test]
fn a_live_search_shows_the_whole_of_a_line_that_matches_late() {
    let sandbox = Sandbox::new();
    let mut writer = sandbox.spawn(&["record", "s"]);
    writer.write("FAILED first\ntest slow ... ");
    wait_until("the unfinished line", || sandbox.status("s")["last_seq"] == 2);
    let mut follower = sandbox.spawn(&["logs", "s", "-f", "--grep", "FAILED"]);
    let mut lines = follower.stdout_lines();
    assert_eq!(lines.next().unwrap(), "FAILED first");
    writer.write("FAILED\n");
    assert_eq!(lines.next().unwrap(), "test slow ... FAILED");
}

#[test]
fn a_follower_that_is_told_to_stop_saves_its_cursor() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], "one\n");
    let mut follower = sandbox.spawn(&["logs", "s", "-f", "--cursor-file", "cursor"]);
    assert_eq!(follower.stdout_lines().next().unwrap(), "one");
    follower.signal(Signal::TERM);
    assert_eq!(follower.finish().signal(), Some(15));
    sandbox.record(&["s"], "two\n");
    assert_eq!(sandbox.records(&["s", "--cursor-file", "cursor"])[0]["text"], "two");
}

#[test]
fn a_closed_pipe_ends_a_reader_quietly_even_an_idle_one() {
    let sandbox = Sandbox::new();
    sandbox.record(&["long"], "a line\n".repeat(500_000));
    sandbox.record(&["short"], "a line\n");
    for args in [&["logs", "long"][..], &["logs", "-f", "short"], &["export", "long"]] {
        let mut reader = sandbox.spawn(args);
        let mut stdout = reader.child.stdout.take().unwrap();
        std::io::Read::read_exact(&mut stdout, &mut [0; 7]).unwrap();
        drop(stdout);
        assert!(reader.finish().success(), "{args:?}");
        assert_eq!(reader.stderr_lines().next(), None, "{args:?}");
    }
}

#[test]
fn a_reader_of_a_stream_that_is_deleted_under_it_is_told_how_much_it_missed() {
    let sandbox = Sandbox::new();
    for flag in ["--until-exit", "--timestamps"] {
        sandbox.record(&["s", "--max-size", "8MiB"], numbered_noise(1..=100_000));
        let last = sandbox.status("s")["last_seq"].clone();
        let mut reader = sandbox.spawn(&["logs", "s", "--json", "--strict", flag]);
        let lines = BufReader::new(reader.child.stdout.take().unwrap()).lines();
        let mut records = lines.map(|line| parse(line.ok())).peekable();
        records.peek();
        sandbox.call(&["rm", "s"]).exits(0);
        let records: Vec<_> = records.collect();
        assert!(matches!(gaps(&records)[..], [("replaced", Some(_))]), "{:?}", gaps(&records));
        assert_eq!(account_for(&records), last);
        assert_eq!(reader.finish().code(), Some(3));
    }
}
