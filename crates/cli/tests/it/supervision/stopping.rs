//! `tailspool stop`.

use serde_json::json;
use testkit::{Output, binary, is_alive, pick, wait_until};

use super::limits::NOTIFY;
use super::rig::Rig;

fn stop(rig: &Rig, args: &[&str]) -> Output {
    rig.finish(rig.tailspool().arg("stop").args(args))
}

#[test]
fn it_ends_even_a_stubborn_command_and_its_descendants_for_good() {
    let rig = Rig::new();
    let script = "trap '' TERM; setsid sleep 600 & echo $! > pid; wait";
    let flags = ["--restarts=5", "--restart=always", "--grace=200ms", NOTIFY];
    let running = rig.start(&mut rig.shell(&flags, script));
    let descendant = rig.pid_in("pid");
    assert!(stop(&rig, &[]).exits(0).stderr.contains("stopped job"));
    assert!(!is_alive(descendant));
    assert_eq!(rig.reasons(), ["started", "exited", "stopped"]);
    for view in [rig.verdict(), rig.listing(), rig.summary()] {
        assert_eq!(pick(&view, &["outcome", "exit_code"]), json!(["stopped", 137]));
    }
    running.finish().exits(137);
    assert!(rig.told().is_empty());
    assert!(stop(&rig, &["job"]).exits(1).stderr.contains("job has no live run"));
}

#[test]
fn a_command_that_leaves_politely_has_not_succeeded() {
    let rig = Rig::new();
    let script = "trap 'exit 0' TERM; echo $$ > pid; while :; do sleep 0.1; done";
    let running = rig.start(&mut rig.shell(&[], script));
    rig.pid_in("pid");
    stop(&rig, &["job"]).exits(0);
    running.finish().exits(143);
    for view in [rig.verdict(), rig.listing(), rig.summary()] {
        assert_eq!(pick(&view, &["outcome", "exit_code"]), json!(["stopped", 143]));
    }
}

#[test]
fn it_ends_a_wait_between_attempts() {
    let rig = Rig::new();
    let running =
        rig.start(&mut rig.shell(&["--restarts=1", "--backoff=1h"], "echo $$ > pid; exit 3"));
    rig.pid_in("pid");
    wait_until("the wait", || !rig.events("restarting").is_empty());
    stop(&rig, &["job"]).exits(0);
    running.finish().exits(3);
    assert_eq!(pick(&rig.verdict(), &["outcome", "attempts"]), json!(["stopped", 1]));
}

#[test]
fn a_signal_after_a_successful_attempt_gives_every_view_the_same_exit_code() {
    let rig = Rig::new();
    let flags = ["--restarts=1", "--restart=always", "--backoff=1h"];
    let running = rig.start(&mut rig.shell(&flags, "echo $$ > pid"));
    rig.pid_in("pid");
    wait_until("the wait", || !rig.events("restarting").is_empty());
    running.signal(rustix::process::Signal::HUP);
    running.finish().exits(129);
    assert_eq!(rig.event("stopped")["fields"]["exit_code"], "129");
    for view in [rig.verdict(), rig.listing(), rig.summary()] {
        assert_eq!(pick(&view, &["outcome", "exit_code"]), json!(["stopped", 129]));
    }
}

#[test]
fn of_several_runs_it_ends_only_the_one_that_is_named_or_that_it_is_part_of() {
    let rig = Rig::new();
    let other = ["run", "--name=other", "--", "sh", "-c", "echo $$ > other; exec sleep 600"];
    let _other = rig.start(rig.tailspool().args(other));
    let script = format!("echo $$ > pid; until test -e go; do sleep 0.05; done; {} stop", binary());
    let running = rig.start(&mut rig.shell(&["--restarts=2"], &script));
    let (other, _) = (rig.pid_in("other"), rig.pid_in("pid"));
    wait_until("both to be live", || {
        ["job", "other"].iter().all(|name| !rig.read(&["logs", name]).is_empty())
    });
    assert!(stop(&rig, &[]).exits(2).stderr.contains("name the one to stop: job, other"));
    rig.write("go", "");
    running.finish();
    assert_eq!(rig.verdict()["outcome"], "stopped");
    assert!(is_alive(other));
}
