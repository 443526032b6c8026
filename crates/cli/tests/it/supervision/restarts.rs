//! Restarts, timeouts, unfinished work and the verdict.

use std::fs::File;

use serde_json::json;
use testkit::{fake_token, is_alive, make_executable};

use super::rig::{self, Rig};

#[test]
fn a_plain_run_passes_on_output_and_status_and_adds_nothing() {
    let rig = Rig::new();
    let ran = rig.run(&[], "printf 'out\\377'; echo err >&2; exit 3");
    assert_eq!((ran.code(), &ran.stdout[..], &*ran.stderr), (3, &b"out\xff"[..], "err\n"));
    assert_eq!(rig.recorded("stdout"), b"out\xff");
    assert_eq!(rig.recorded("stderr"), b"err\n");
    assert_eq!(rig.reasons(), ["started", "exited"]);
    assert_eq!(rig.event("exited")["fields"]["code"], "3");
    assert_eq!(rig.verdict()["outcome"], "failed");
}

#[test]
fn a_failure_is_restarted_until_it_succeeds() {
    let rig = Rig::new();
    let script = r#"echo "$TAILSPOOL_STREAM $TAILSPOOL_ATTEMPT ${TAILSPOOL_LAST_EXIT-none}"
        case $TAILSPOOL_ATTEMPT in 1) exit 9;; 2) kill -KILL $$;; esac"#;
    let ran = rig.finish(rig.shell(&["--restarts=5"], script).env("TAILSPOOL_LAST_EXIT", "outer"));
    assert_eq!((ran.code(), ran.text()), (0, "job 1 none\njob 2 9\njob 3 137\n"));
    let attempt = ["started", "exited", "restarting"];
    assert_eq!(rig.reasons(), [&attempt[..], &attempt, &attempt[..2]].concat());
    assert_eq!(rig.events("exited")[1]["fields"]["signal"], "9");
    let listed = rig.listing();
    assert_eq!((&listed["restarts"], &listed["exit_code"]), (&json!(2), &json!(0)));
    assert_eq!(rig.read(&["logs", "job", "--previous", "--raw"]), b"job 2 9\n");
}

#[test]
fn waits_double_and_the_budget_ends_them() {
    let rig = Rig::new();
    let ran = rig.run(&["--restarts=3", "--backoff=20ms"], "exit $TAILSPOOL_ATTEMPT");
    assert_eq!(ran.code(), 4);
    assert_eq!(rig.event("gave_up")["fields"]["cause"], "budget");
    assert_eq!(rig.event("gave_up")["fields"]["exit_code"], rig.verdict()["exit_code"].to_string());
    let (restarts, starts) = (rig.events("restarting"), rig.events("started"));
    assert_eq!(restarts.len(), 3);
    for ((restart, start), nominal) in restarts.iter().zip(&starts[1..]).zip([20, 40, 80]) {
        let delay: i128 = restart["fields"]["delay_ms"].as_str().unwrap().parse().unwrap();
        assert!((nominal..=nominal * 5 / 4).contains(&delay), "{delay} for {nominal}");
        assert!(rig::time_of(start).duration_since(rig::time_of(restart)).as_millis() >= delay);
    }
}

#[test]
fn restart_always_restarts_a_success_and_ends_as_one() {
    let rig = Rig::new();
    let ran = rig.run(&["--restarts=4", "--restart=always"], "echo same");
    assert_eq!((ran.code(), ran.text()), (0, &*"same\n".repeat(5)));
    assert_eq!(rig.verdict()["outcome"], "succeeded");
}

#[test]
fn a_timeout_sends_term_then_kill_to_the_whole_attempt() {
    let rig = Rig::new();
    let script = "trap 'echo got TERM' TERM; (trap '' TERM; exec setsid sleep 600) & echo $! >pid
        while :; do sleep 600 & wait $!; done";
    let ran = rig.run(&["--timeout=2s", "--grace=1s"], script);
    assert_eq!((ran.code(), ran.text()), (124, "got TERM\n"));
    let exited = &rig.event("exited")["fields"];
    assert_eq!((&exited["timeout"], &exited["signal"]), (&json!("total"), &json!("9")));
    assert!(!is_alive(rig.pid_in("pid")));
    assert_eq!(rig.verdict()["outcome"], "timed_out");
}

#[test]
fn silence_times_out_and_output_on_either_pipe_does_not() {
    let rig = Rig::new();
    let script = "[ $TAILSPOOL_ATTEMPT = 1 ] && exec sleep 600
        for i in $(seq 30); do printf . >&2; sleep 0.1; done";
    assert_eq!(rig.run(&["--idle-timeout=2s", "--restarts=1"], script).code(), 0);
    assert_eq!(rig.events("exited")[0]["fields"]["timeout"], "idle");
    assert_eq!(rig.event("restarting")["fields"]["cause"], "timeout");
}

#[test]
fn unfinished_work_is_resumed_until_the_check_passes() {
    let rig = Rig::new();
    let flags = [
        "--restarts=9",
        "--done-when=echo checking $TAILSPOOL_LAST_EXIT; test -e 5",
        "--resume-with=echo resumed; touch $TAILSPOOL_ATTEMPT",
    ];
    let ran = rig.run(&flags, "echo first");
    assert_eq!((ran.code(), ran.text()), (0, &*format!("first\n{}", "resumed\n".repeat(4))));
    assert_eq!(rig.recorded("done-when"), b"checking 0\n".repeat(5));
    assert_eq!(rig.events("restarting")[3]["fields"]["cause"], "unfinished");
    assert_eq!(rig.events("checked")[4]["fields"]["done"], "true");
}

#[test]
fn the_check_overrules_the_status_both_ways() {
    let rig = Rig::new();
    assert_eq!(rig.run(&["--restarts=3", "--done-when=true"], "exit 5").code(), 0);
    assert_eq!(rig.events("started").len(), 1);

    let rig = Rig::new();
    assert_eq!(rig.run(&["--restarts=1", "--done-when=false"], "exit 0").code(), 1);
    assert_eq!(rig.event("gave_up")["fields"]["cause"], "budget");
}

#[test]
fn a_check_that_hangs_times_out() {
    let rig = Rig::new();
    assert_ne!(rig.run(&["--timeout=1s", "--done-when=sleep 600"], "true").code(), 0);
    assert_eq!(rig.event("checked")["fields"]["timeout"], "total");
}

#[test]
fn each_attempt_reads_a_file_on_stdin_afresh_and_the_check_reads_none_of_it() {
    let rig = Rig::new();
    let prompt = File::open(rig.write("prompt", "do it\n")).unwrap();
    let flags = ["--restarts=2", "--done-when=cat; false"];
    let ran = rig.finish(rig.shell(&flags, "read -r line; echo $line").stdin(prompt));
    assert_eq!(ran.text(), "do it\n".repeat(3));
    assert_eq!(rig.recorded("done-when"), b"");
}

#[test]
fn the_fatal_exit_code_marks_only_what_was_given_up_on() {
    let status = |flags: &[&str], script| {
        Rig::new().run(&[flags, &["--fatal-exit-code=42"]].concat(), script).code()
    };
    assert_eq!(status(&[], "echo Invalid API key; exit 1"), 42);
    assert_eq!(status(&["--restarts=1"], "exit 1"), 42);
    assert_eq!(status(&[], "echo API Error: 500; exit 1"), 1);
    assert_eq!(status(&[], "exit 0"), 0);
}

#[test]
fn the_result_file_fits_a_termination_message_whatever_the_signature() {
    let rig = Rig::new();
    let pattern = format!("--fatal=boom|{}", "\u{1}".repeat(5000));
    assert_eq!(rig.run(&[&pattern], "echo boom; exit 1").code(), 1);
    assert!(rig.contents("result.json").len() <= 4096);
    assert_eq!(rig.verdict()["cause"], "fatal");
}

#[test]
fn a_secret_in_the_command_or_a_pattern_reaches_neither_the_result_file_nor_an_event() {
    let secret = fake_token(1);
    let (pattern, assignment) = (format!("--fatal=boom|{secret}"), format!("TOKEN={secret}"));
    for program in [&["sh", "-c", "echo boom; exit 1"][..], &[&assignment, "agent"]] {
        let rig = Rig::new();
        rig.finish(&mut rig.command(&[&pattern], program));
        for said in [rig.verdict(), rig.event("started"), rig.event("gave_up")] {
            assert!(!said.to_string().contains(&secret), "{said}");
        }
        assert!(rig.contents("result.json").contains("[redacted:"));
    }
}

#[test]
fn our_own_failure_reaches_the_result_file() {
    let rig = Rig::new();
    let script = r#"prlimit --nofile=12 --pid "$(cut -d' ' -f4 /proc/$PPID/stat)"; exit 1"#;
    let ran = rig.run(&["--restarts=1"], script);
    assert_eq!(ran.code(), 125, "{}", ran.stderr);
    assert_eq!(rig.verdict()["exit_code"], 125);
    assert!(ran.stderr.contains(rig.verdict()["message"].as_str().unwrap()), "{}", ran.stderr);
}

#[test]
fn a_result_file_that_cannot_be_written_does_not_stop_the_command() {
    let rig = Rig::new();
    std::fs::create_dir(rig.path("result.json")).unwrap();
    let ran = rig.run(&[], "echo ran; exit 3");
    assert_eq!((ran.code(), ran.text()), (3, "ran\n"));
    assert!(ran.stderr.contains("result.json"), "{}", ran.stderr);
}

#[test]
fn a_command_that_cannot_start_is_explained_and_not_restarted() {
    for (program, status, explanation) in [
        ("no-such-program", 127, "command not found"),
        ("./absent", 127, "no such file"),
        ("./orphan", 127, "interpreter is missing"),
        ("./plain", 126, "chmod +x"),
        ("./", 126, "directory"),
    ] {
        for wiring in ["--merge", "--tty"] {
            let rig = Rig::new();
            rig.write("plain", "echo hello\n");
            make_executable(&rig.write("orphan", "#!/no/such/shell\n"));
            let ran = rig.finish(&mut rig.command(&["--restarts=5", wiring], &[program]));
            assert_eq!(ran.code(), status, "{program}");
            assert!(
                ran.stderr.contains(program) && ran.stderr.contains(explanation),
                "{}",
                ran.stderr
            );
            assert_eq!(rig.reasons(), ["started", "exited", "gave_up"]);
        }
    }
}

#[test]
fn a_wrong_call_is_named_and_runs_nothing() {
    for (flag, named) in [
        ("--fatal=(", "unclosed group"),
        ("--transient=", "every failure"),
        ("--timeout=soon", "soon"),
        ("--idle-timeout=0s", "--idle-timeout"),
        ("--restart=never", "on-failure"),
        ("--fatal-exit-code=0", "1..=255"),
        ("--max-repeats=1", "--max-repeats"),
        ("--done-when=", "a shell command"),
        ("--resume-with= ", "a shell command"),
        ("--label=plain", "plain"),
    ] {
        let ran = Rig::new().run(&[flag], "echo ran");
        assert_eq!((ran.code(), ran.text()), (2, ""), "{flag}");
        assert!(ran.stderr.contains(named), "{flag}: {}", ran.stderr);
    }
}
