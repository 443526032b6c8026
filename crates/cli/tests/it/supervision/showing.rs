//! `run --show conversation`.

use std::io::{BufRead, BufReader, Read};

use rustix::process::Signal;
use serde_json::json;
use testkit::scripted::{answer, call, say, short_session};
use testkit::{fake_token, numbered, wait_until};

use super::rig::Rig;

const SHOW: &str = "--show=conversation";

#[test]
fn it_shows_each_attempt_of_this_run_masked_and_in_place_of_the_output() {
    let rig = Rig::new();
    rig.run(&[], "echo of an earlier run").exits(0);
    let secret = fake_token(1);
    let lines = rig.printing(&short_session());
    let script =
        format!("test -e again && exec {lines}; touch again; echo key {secret} >&2; exit 3");
    let ran = rig.run(&[SHOW, "--restarts=1"], &script).exits(0);
    let shown = Vec::from_iter(ran.text().lines());
    assert_eq!(shown[0], "[started] sh, attempt 1");
    assert!(shown[1].starts_with("key [redacted") && !ran.text().contains(&secret), "{shown:?}");
    assert!(
        shown[3].starts_with("[restarting] ") && shown.contains(&"→ Bash cargo test"),
        "{shown:?}"
    );
    assert!(shown[shown.len() - 1].starts_with("[exited] exit status 0"), "{shown:?}");
    assert!(!ran.text().contains("{\"") && ran.stderr.is_empty(), "{}", ran.stderr);
}

#[test]
fn it_is_live_also_for_a_line_that_may_be_an_answer() {
    let rig = Rig::new();
    let (reader, writer) = std::io::pipe().unwrap();
    let lines = rig.printing(&[say("a", "Working")]);
    let script = format!("{lines}; echo plain; until test -e go; do sleep 0.05; done");
    let running = rig.start_with_stdout(&mut rig.shell(&[SHOW], &script), writer);
    let mut shown = BufReader::new(reader).lines().map(Result::unwrap);
    assert_eq!(Vec::from_iter(shown.by_ref().skip(1).take(2)), ["● Working", "plain"]);
    rig.write("go", "");
    running.finish().exits(0);
    assert!(shown.last().unwrap().starts_with("[exited]"));
}

#[test]
fn no_line_can_act_as_a_command_of_a_ci_service() {
    let rig = Rig::new();
    let commands = "::notice::a\n  ::error::b\nx\r::error::c\n\x1b[31m:\x1b[0m:error::d\ne ##[error]\n\
        ##vso[task.complete]\n##teamcity[f]\n\x1b[0Ksection_start:1:g\r\x1b[0Kh\n--- i\n+++ j\n";
    let edit = json!({"file_path": commands, "old_string": "-- k", "new_string": commands});
    let lines = [say("a", commands), call("b", "Edit", edit), answer("b", true, commands)];
    rig.write("commands", commands);
    let script = format!(
        "cat commands; cat commands >&2; {}; printf ':'; sleep 0.3; echo ':error::l'
         {} event ::error:: \"$(cat commands)\"",
        rig.printing(&lines),
        testkit::binary()
    );
    let ran = rig.run(&[SHOW], &script);
    assert!(ran.text().matches("\\::notice::a\n").count() >= 2, "{}", ran.text());
    for line in ran.text().lines().chain(ran.stderr.lines()) {
        assert!(!["::", "---", "+++"].iter().any(|it| line.trim_start().starts_with(it)), "{line}");
        let anywhere = ["##[", "##vso", "##teamcity", "section_start:", "\r", "\x1b"];
        assert!(!anywhere.iter().any(|it| line.contains(it)), "{line}");
    }
}

#[test]
fn what_the_command_asks_the_service_to_hide_is_not_shown() {
    let rig = Rig::new();
    rig.write("commands", "::add-mask::tame-otter7\n");
    let ran = rig.run(&[SHOW], "cat commands").exits(0);
    assert!(ran.text().contains("\n\\::add-mask::[redacted:secret]\n"), "{}", ran.text());
}

#[test]
fn a_store_that_cannot_be_opened_is_named_as_the_cause() {
    let rig = Rig::new();
    let dir = rig.write("file", "").join("store");
    let ran = rig.run(&[SHOW, &format!("--dir={}", dir.display())], "echo a; exit 3").exits(3);
    let said = ran
        .stderr
        .lines()
        .find(|line| line.contains("could not show the whole conversation"))
        .unwrap();
    assert!(said.contains("--dir") && !said.contains("shows the rest"), "{said}");
}

const FLOOD: &str = "seq -f 'line %.0f' 100000; echo $$ > pid; exit 3";

#[test]
fn a_slow_reader_holds_up_no_command_and_misses_nothing() {
    let rig = Rig::new();
    let (mut reader, writer) = std::io::pipe().unwrap();
    let running = rig.start_with_stdout(&mut rig.shell(&[SHOW], FLOOD), writer);
    wait_until("the verdict", || !rig.contents("result.json").is_empty());
    let mut shown = String::new();
    reader.read_to_string(&mut shown).unwrap();
    assert_eq!(running.finish().exits(3).stderr, "");
    assert!(shown.contains(&format!("\n{}[exited]", numbered(1..=100_000))));
}

#[test]
fn a_closed_stdout_changes_nothing_and_a_signal_ends_the_wait_for_a_stuck_one() {
    let rig = Rig::new();
    let (_, closed) = std::io::pipe().unwrap();
    let ran = rig.start_with_stdout(&mut rig.shell(&[SHOW], FLOOD), closed).finish().exits(3);
    assert_eq!((&*ran.stderr, rig.recorded("stdout")), ("", numbered(1..=100_000).into()));

    let rig = Rig::new();
    let (_unread, writer) = std::io::pipe().unwrap();
    let running = rig.start_with_stdout(&mut rig.shell(&[SHOW], FLOOD), writer);
    wait_until("the verdict", || !rig.contents("result.json").is_empty());
    wait_until("its end", || {
        running.signal(Signal::TERM);
        testkit::process_state(running.pid().as_raw_pid()) == Some('Z')
    });
    let said = running.finish().exits(3).stderr;
    assert!(said.contains("`tailspool logs job --conversation --from "), "{said}");
}
