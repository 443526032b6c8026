//! An attempt is judged by all its records and by the agent's own result, and a run by its verdict.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use testkit::scripted::{SESSION, call, init, result, say};
use testkit::{binary, pick, wait_for};

use super::limits::NOTIFY;
use super::rig::{Rig, time_of};

#[test]
fn an_agent_that_hangs_after_its_success_has_succeeded_once() {
    for timeout in ["--idle-timeout=2s", "--timeout=2s"] {
        let rig = Rig::new();
        let lines = rig.printing(&[init(), result(false, "Done.", 1, 1, 0.1)]);
        rig.run(&[timeout, "--restarts=2"], &format!("{lines}; exec sleep 600")).exits(0);
        assert_eq!(pick(&rig.verdict(), &["outcome", "attempts"]), json!(["succeeded", 1]));
        for view in [rig.summary(), rig.listing()] {
            assert_eq!(pick(&view, &["outcome", "exit_code"]), json!(["succeeded", 0]));
        }
    }
}

#[test]
fn a_timeout_says_so_on_stderr() {
    for (flag, said) in [
        ("--timeout=100ms", "timed out after 100ms"),
        ("--idle-timeout=100ms", "no output for 100ms"),
    ] {
        let stderr = Rig::new().run(&[flag], "exec sleep 600").exits(124).stderr;
        assert!(stderr.contains(said), "{stderr}");
    }
}

#[test]
fn a_success_that_more_work_follows_or_of_an_earlier_attempt_excuses_no_timeout() {
    let rig = Rig::new();
    let lines = rig.printing(&[result(false, "Done.", 1, 1, 0.1), say("m", "More.")]);
    rig.run(&["--timeout=2s"], &format!("{lines}; exec sleep 600")).exits(124);

    let lines = rig.printing(&[result(false, "Done.", 1, 1, 0.1)]);
    let flags = ["--timeout=2s", "--restarts=1", "--resume-with=exec sleep 600"];
    rig.run(&flags, &format!("{lines}; exit 1")).exits(124);
}

#[test]
fn a_success_is_not_final_while_a_subagent_works_on() {
    let mut delegated = call("c", "Bash", json!({"command": "make"}));
    delegated["parent_tool_use_id"] = json!("toolu_task");
    let done = result(false, "Done.", 1, 1, 0.1);
    for (lines, status) in [([done.clone(), delegated.clone()], 124), ([delegated, done], 0)] {
        let rig = Rig::new();
        let script = format!("{}; exec sleep 600", rig.printing(&lines));
        rig.run(&["--timeout=2s"], &script).exits(status);
    }
}

#[test]
fn an_error_result_with_status_0_is_a_failure() {
    let rig = Rig::new();
    let mut overloaded = result(true, "New words", 1, 1, 0.1);
    overloaded["api_error_status"] = json!(529);
    let script = rig.printing(&[overloaded]);
    rig.run(&[], &script).exits(1);
    assert_eq!(pick(&rig.summary(), &["outcome", "exit_code"]), json!(["failed", 1]));
    rig.run(&["--restarts=4"], &script).exits(1);
    let verdict = pick(&rig.verdict(), &["cause", "signature", "attempts"]);
    assert_eq!(verdict, json!(["budget", "overloaded", 5]));
}

#[test]
fn any_record_of_the_run_is_activity() {
    let event = format!("{} event job tick", binary());
    let exec = format!("{} exec -- true", binary());
    for (flag, step) in [("-q", &*event), ("-q", &*exec), ("--attach=log", "echo more >> log")] {
        let rig = Rig::new();
        let script = format!("for n in $(seq 20); do {step} || exit 9; sleep 0.2; done");
        rig.run(&["--idle-timeout=3s", flag], &script).exits(0);
    }
}

#[test]
fn a_wait_that_the_agent_announces_is_no_idleness_until_it_is_over() {
    let retry = json!({"type": "system", "subtype": "api_retry", "retry_delay_ms": 3000, "error": "overloaded"});
    let sleep = call("c", "Bash", json!({"command": "sleep 3 && ls"}));
    for line in [retry.to_string(), sleep.to_string(), "Failed. Retrying in 3 seconds...".into()] {
        let rig = Rig::new();
        rig.run(&["--idle-timeout=1s"], &format!("echo '{line}'; exec sleep 600")).exits(124);
        let waited = time_of(&rig.event("exited")).duration_since(time_of(&rig.event("started")));
        assert!(waited >= SignedDuration::from_secs(4), "{line}: {waited}");
    }
}

/// What follows an attempt that ends so: `fatal`, or the cause of the restart and its wait in seconds.
fn what_follows(output: &str) -> (String, u64) {
    let rig = Rig::new();
    rig.write("output", output);
    let flags = ["--restarts=6", "--max-wait=8d", "--resume-with=true"];
    let running = rig.start(&mut rig.shell(&flags, "cat output; echo; exit 1"));
    let is_decision = |line: &Value| line["reason"] == "restarting" || line["reason"] == "gave_up";
    let decision = wait_for("a decision", || {
        let logs = rig.tailspool().args(["logs", "job", "--json"]).output().unwrap().stdout;
        let records = serde_json::Deserializer::from_slice(&logs).into_iter().map(Result::unwrap);
        records.filter(is_decision).last()
    });
    drop(running);
    let field = |name: &str| decision["fields"][name].as_str().unwrap_or("0").to_owned();
    (field("cause"), field("delay_ms").parse::<u64>().unwrap().div_ceil(1000))
}

#[test]
fn the_agents_failures_get_their_class_and_their_wait() {
    let in_an_hour = Timestamp::now().as_second() + 3600;
    let rejected = json!({
        "type": "rate_limit_event", "session_id": SESSION, "uuid": "u",
        "rate_limit_info": {"status": "rejected", "resetsAt": in_an_hour},
    });
    let long = say("m", &"words ".repeat(30_000));
    let array = |text| json!([init(), long, result(true, text, 1, 1, 0.1)]).to_string();
    let of_pi = json!({"type": "error", "error": {"type": "usage_limit_reached", "resets_at": in_an_hour}, "status_code": 429});
    let (hour, day) = (3300..=3600, 86_400);
    for (output, cause, seconds) in [
        ("You're out of extra usage · resets 9pm (UTC)".into(), "quota", 0..=day),
        (format!("{rejected}\nInvalid API key"), "quota", hour.clone()),
        (format!("{rejected}\n{}\nOh", result(false, "Done.", 1, 1, 0.1)), "failure", 0..=0),
        ("You've hit your weekly limit · resets Monday 9am (UTC)".into(), "quota", 0..=7 * day),
        ("You've hit your monthly spend limit".into(), "fatal", 0..=0),
        ("You're out of usage credits".into(), "fatal", 0..=0),
        ("ERROR: Your workspace is out of credits".into(), "fatal", 0..=0),
        ("ERROR: You hit your spend cap".into(), "fatal", 0..=0),
        ("ERROR: We're currently experiencing high demand".into(), "transient", 0..=0),
        (json!({"type": "result", "subtype": "error_max_budget_usd"}).to_string(), "fatal", 0..=0),
        (array("You've hit your limit · resets in 1h"), "quota", hour.clone()),
        (array("API Error: 529"), "transient", 0..=0),
        (array("Prompt is too long"), "fatal", 0..=0),
        (format!("Error: Codex error: {of_pi}"), "quota", hour),
        (
            "You have exhausted your capacity on this model. Your quota will reset after 2h3m10s."
                .into(),
            "quota",
            7380..=7390,
        ),
        (
            "Error 429, Message: You exceeded your current quota … Please retry in 41.2s.".into(),
            "transient",
            41..=42,
        ),
    ] {
        let found = what_follows(&output);
        assert!(found.0 == cause && seconds.contains(&found.1), "{found:?} for {output:.200}");
    }
}

#[test]
fn a_long_wait_for_a_quota_is_notified_as_it_begins() {
    let rig = Rig::new();
    let script = "echo 'Usage limit reached, resets in 2h'; exit 1";
    let _running = rig.start(&mut rig.shell(&["--restarts=1", NOTIFY], script));
    let told =
        wait_for("a notification", || rig.contents("told").ends_with('\n').then(|| rig.told()));
    assert_eq!(pick(&told.into(), &["event", "signature"]), json!([["quota_wait", "usage_limit"]]));
}

#[test]
fn ls_goes_by_the_verdict() {
    let rig = Rig::new();
    for (check, script, expected) in [
        ("--done-when=false", "exit 0", json!(["exited", "gave_up", 1])),
        ("--done-when=true", "exit 3", json!(["exited", "succeeded", 0])),
        ("--timeout=100ms", "sleep 600", json!(["exited", "timed_out", 124])),
    ] {
        rig.run(&[check], script);
        assert_eq!(pick(&rig.listing(), &["state", "outcome", "exit_code"]), expected);
        assert_eq!(rig.summary()["exit_code"], expected[2]);
    }
}
