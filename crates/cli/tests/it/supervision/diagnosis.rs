//! What `run` makes of a failed attempt's last output.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use testkit::tools::python;
use testkit::{make_executable, support_file};

use super::rig::{self, Rig};

fn attempts_and_cause(flags: &[&str], script: &str) -> (usize, String) {
    let rig = Rig::new();
    rig.run(&[flags, &["--restarts=5"]].concat(), script);
    (rig.events("started").len(), rig.verdict()["cause"].as_str().unwrap_or("none").to_owned())
}

#[test]
fn the_real_sdk_overflows_and_is_not_restarted() {
    let Some(python) = python() else { return };
    let agent = |result_bytes: usize| {
        let rig = Rig::new();
        let cli =
            format!("#!/bin/sh\nexec '{python}' '{}' \"$@\"\n", support_file("stand_in_cli.py"));
        let cli = rig.write("stand-in", &cli);
        make_executable(&cli);
        let program = [&*python, &support_file("sdk_agent.py"), cli.to_str().unwrap()];
        let mut command = rig.command(&["--restarts=5"], &program);
        let ran = rig.finish(command.env("STAND_IN_RESULT_BYTES", result_bytes.to_string()));
        (rig, ran)
    };
    let (_, ran) = agent(1000);
    assert_eq!((ran.code(), ran.text()), (0, "UserMessage\nResultMessage\n"), "{}", ran.stderr);

    let (rig, ran) = agent(1024 * 1024);
    assert_eq!(ran.code(), 1);
    assert_eq!(rig.reasons(), ["started", "exited", "gave_up"]);
    assert_eq!(rig.event("gave_up")["fields"]["signature"], "buffer_overflow");
    assert!(rig.line_blamed().contains("CLIJSONDecodeError"), "{}", rig.line_blamed());
}

#[test]
fn a_fatal_message_in_two_last_writes_ends_the_second_attempt_every_time() {
    let script = "[ $TAILSPOOL_ATTEMPT = 1 ] && exit 0
        printf 'JSON message exceeded maxi' >&2; printf 'mum buffer size of 1048576 bytes' >&2
        exit 255";
    for _ in 0..200 {
        let rig = Rig::new();
        assert_eq!(rig.run(&["--restarts=5", "--done-when=false"], script).code(), 255);
        let first = ["started", "exited", "checked", "restarting"];
        assert_eq!(rig.reasons(), [&first[..], &["started", "exited", "gave_up"]].concat());
    }
}

#[test]
fn giving_up_names_the_signature_points_at_the_line_and_says_what_to_do() {
    for wiring in ["--merge", "--tty", "--quiet"] {
        let rig = Rig::new();
        let script = "echo working; echo 'Invalid API key (private)'; printf bye >&2; exit 7";
        let ran = rig.run(&["--restarts=5", wiring], script);
        let gave_up = rig.event("gave_up");
        assert_eq!(ran.code(), 7);
        assert_eq!(rig.line_blamed(), "Invalid API key (private)");
        assert!(!gave_up.to_string().contains("private"), "events quote nothing: {gave_up}");
        let text = gave_up["text"].as_str().unwrap();
        assert!(text.contains("invalid_api_key") && text.contains("a valid one"), "{text}");
        assert!(ran.stderr.starts_with(&format!("tailspool: {text}")), "{}", ran.stderr);
        assert_eq!(ran.stderr.lines().count(), 1);
        let seq: u64 = gave_up["fields"]["seq"].as_str().unwrap().parse().unwrap();
        let expected = json!({
            "stream": "job", "outcome": "gave_up", "exit_code": 7, "attempts": 1, "message": text,
            "cause": "fatal", "signature": "invalid_api_key", "seq": seq,
        });
        assert_eq!(rig.verdict(), expected);
    }
}

#[test]
fn a_message_stored_in_parts_is_still_pointed_at_and_ours_starts_a_line() {
    let rig = Rig::new();
    let script = "printf 'Prompt is ' >&2
        until tailspool logs job --raw | grep -q Prompt; do sleep 0.05; done
        printf 'too long' >&2; exit 1";
    let ran = rig.run(&[], script);
    assert!(ran.stderr.starts_with("Prompt is too long\ntailspool: gave up"), "{}", ran.stderr);
    assert_eq!(rig.line_blamed(), "Prompt is ");
}

#[test]
fn a_success_is_never_diagnosed() {
    let script = "echo Prompt is too long";
    assert_eq!(attempts_and_cause(&["--fatal=long"], script), (1, "none".into()));
    assert_eq!(attempts_and_cause(&["--done-when=false"], script), (6, "budget".into()));
}

#[test]
fn an_error_quoted_earlier_in_the_work_is_not_fatal() {
    for work in [
        "echo 'Error: Prompt is too long'; seq 50",
        r#"echo 'The old log says "Prompt is too long".'"#,
        r#"echo '{"type":"user","content":"Error: Prompt is too long"}'"#,
    ] {
        let script =
            format!("[ $TAILSPOOL_ATTEMPT = 2 ] && exit; {work}; echo crashed >&2; exit 1");
        assert_eq!(attempts_and_cause(&[], &script), (2, "none".into()), "{work}");
    }
}

#[test]
fn an_earlier_attempts_output_is_not_held_against_a_later_one() {
    let script = "[ $TAILSPOOL_ATTEMPT = 1 ] && echo Prompt is too long || exit $TAILSPOOL_ATTEMPT";
    assert_eq!(attempts_and_cause(&["--done-when=false"], script), (6, "budget".into()));
}

#[test]
fn a_transient_failure_uses_the_whole_budget() {
    let script = "echo 'API Error: Repeated 529 Overloaded errors'; exit 1";
    assert_eq!(attempts_and_cause(&[], script), (6, "budget".into()));
    assert_eq!(attempts_and_cause(&["--transient=flak[ey]"], "echo flaky; exit 1").0, 6);
}

#[test]
fn the_same_unknown_failure_three_times_is_given_up_on() {
    let script = r#"echo "$(date +%T.%N) job $$ hit a reworded limit" >&2; exit 1"#;
    assert_eq!(attempts_and_cause(&[], script), (3, "repeated".into()));
    assert_eq!(attempts_and_cause(&["--max-repeats=0"], script), (6, "budget".into()));
    let after_new_work = format!("echo read $(echo $TAILSPOOL_ATTEMPT | tr 1-6 u-z); {script}");
    assert_eq!(attempts_and_cause(&[], &after_new_work), (3, "repeated".into()));
    let varied = "echo failed in $(echo $TAILSPOOL_ATTEMPT | tr 1-6 u-z); exit 1";
    assert_eq!(attempts_and_cause(&[], varied), (6, "budget".into()));
}

#[test]
fn users_patterns_beat_the_built_in_ones() {
    let fatal = "echo Invalid API key; exit 1";
    assert_eq!(attempts_and_cause(&["--transient=API key"], fatal), (6, "budget".into()));
    let transient = "echo Connection refused; exit 1";
    assert_eq!(attempts_and_cause(&["--fatal=refused$"], transient), (1, "fatal".into()));
}

#[test]
fn the_config_file_extends_the_table() {
    let rig = Rig::new();
    let entry = "[[signatures]]\nname = 'licence'\nclass = 'fatal'\nadvice = 'renew it'\n";
    rig.write("good.toml", &format!("{entry}pattern = 'licen[cs]e expired'"));
    let ran = rig.run(&["--config=good.toml", "--restarts=5"], "echo license expired; exit 1");
    assert_eq!(rig.event("gave_up")["fields"]["signature"], "licence");
    assert!(ran.stderr.contains("renew it"), "{}", ran.stderr);

    rig.write("bad.toml", &format!("{entry}pattern = 'licen[cs'"));
    let ran = rig.run(&["--config=bad.toml"], "echo ran");
    assert_eq!((ran.code(), ran.text()), (2, ""));
    assert!(ran.stderr.contains("licence") && ran.stderr.contains("unclosed"), "{}", ran.stderr);
}

#[test]
fn a_usage_limit_is_waited_out() {
    let rig = Rig::new();
    let script = r#"[ $TAILSPOOL_ATTEMPT = 2 ] && exit
        echo "Claude AI usage limit reached|$(($(date +%s) + 2))"; exit 1"#;
    assert_eq!(rig.run(&["--restarts=1"], script).code(), 0);
    let restarting = &rig.event("restarting")["fields"];
    assert_eq!(restarting["cause"], "quota");
    let reset: Timestamp = restarting["resets_at"].as_str().unwrap().parse().unwrap();
    assert!(rig::time_of(&rig.events("started")[1]) >= reset);
}

#[test]
fn a_usage_limit_that_cannot_be_waited_out_says_when_it_resets() {
    let reset = Timestamp::now() + SignedDuration::from_hours(3);
    let script = format!(
        "echo \"You've hit your session limit · resets {} (UTC)\"; exit 1",
        reset.strftime("%-I:%M%P")
    );
    for (flags, hint) in
        [(&[][..], "--restarts"), (&["--restarts=5", "--max-wait=1h"], "--max-wait")]
    {
        let rig = Rig::new();
        let ran = rig.run(flags, &script);
        let when = reset.strftime("%Y-%m-%dT%H:%M:00Z").to_string();
        assert_eq!((ran.code(), rig.events("started").len()), (1, 1));
        assert_eq!(rig.event("gave_up")["fields"]["cause"], "quota");
        assert_eq!(rig.verdict()["resets_at"], when);
        assert!(ran.stderr.contains(&when) && ran.stderr.contains(hint), "{}", ran.stderr);
    }
}
