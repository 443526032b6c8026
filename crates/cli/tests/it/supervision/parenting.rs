//! Signals, descendants and reaping.

use std::os::unix::process::CommandExt;

use rustix::process::Signal;
use testkit::tools::command_works;
use testkit::{Process, Sandbox, binary, is_alive, process_state, send_signal, wait_until};

use super::rig::Rig;

/// Leaves a grandchild, and a detached one that ignores SIGTERM and whose parent is gone.
const FAMILY: &str = r#"
    sleep 600 >/dev/null 2>&1 & echo $! >near
    (setsid sh -c 'trap "" TERM; echo $$ >far; exec sleep 600' >/dev/null 2>&1 &)
    until [ -s far ]; do sleep 0.02; done"#;

#[test]
fn a_stop_request_reaches_the_whole_group_and_ends_the_restarts() {
    for (signal, status) in [(Signal::TERM, 143), (Signal::INT, 130), (Signal::HUP, 129)] {
        for wiring in ["--merge", "--tty"] {
            let rig = Rig::new();
            let script = "sh -c 'echo $$ >pid; exec sleep 600'; true";
            let run = rig.start(&mut rig.shell(&["--restarts=5", wiring], script));
            let grandchild = rig.pid_in("pid");
            run.signal(signal);
            assert_eq!(run.finish().code(), status);
            wait_until("the grandchild to end", || !is_alive(grandchild));
            assert_eq!(rig.reasons(), ["started", "exited", "stopped"]);
            assert_eq!(rig.verdict()["outcome"], "stopped");
        }
    }
}

#[test]
fn a_stop_request_ends_a_wait_between_attempts() {
    let rig = Rig::new();
    let flags = ["--restarts=5", "--backoff=1h", "--done-when=touch checked; false"];
    let run = rig.start(&mut rig.shell(&flags, "true"));
    wait_until("the wait to begin", || {
        rig.path("checked").exists() && !rig.events("restarting").is_empty()
    });
    run.signal(Signal::TERM);
    assert_eq!(run.finish().code(), 143);
    assert_eq!(rig.events("started").len(), 1);
}

#[test]
fn the_command_can_ask_its_parent_to_stop() {
    let rig = Rig::new();
    assert_eq!(rig.run(&["--restarts=5"], "kill $PPID; exec sleep 600").code(), 143);
    assert_eq!(rig.reasons(), ["started", "exited", "stopped"]);
}

#[test]
fn a_given_grace_follows_a_sigterm_with_sigkill() {
    let rig = Rig::new();
    let script = "trap '' TERM; echo $$ >pid; exec sleep 600";
    let run = rig.start(&mut rig.shell(&["--grace=100ms"], script));
    rig.pid_in("pid");
    run.signal(Signal::TERM);
    assert_eq!(run.finish().code(), 137);
}

#[test]
fn other_signals_are_passed_on_and_end_nothing() {
    let rig = Rig::new();
    let script = "[ $TAILSPOOL_ATTEMPT = 2 ] && exit; echo $$ >pid; exec sleep 600";
    let run = rig.start(&mut rig.shell(&["--restarts=1"], script));
    rig.pid_in("pid");
    run.signal(Signal::USR1);
    assert_eq!(run.finish().code(), 0);
    assert_eq!(rig.events("exited")[0]["fields"]["signal"], Signal::USR1.as_raw().to_string());
}

#[test]
fn we_are_suspended_and_continued_together_with_the_command() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&["run", "sh", "-c", "echo $$; exec sleep 600"]);
    // In our session, since the kernel drops SIGTSTP for a group that no parent could continue.
    let mut run = Process::start(command.process_group(0));
    let child: i32 = run.stdout_lines().next().unwrap().parse().unwrap();
    let recorder = run.child.id().cast_signed();
    for continued in [recorder, child].repeat(10) {
        send_signal(recorder, Signal::TSTP);
        wait_until("both to be suspended", || {
            [child, recorder].map(process_state) == [Some('T'); 2]
        });
        send_signal(continued, Signal::CONT);
        wait_until("both to go on", || [child, recorder].map(process_state) == [Some('S'); 2]);
    }
    send_signal(recorder, Signal::TERM);
    assert_eq!(run.finish().code(), Some(143));
}

#[test]
fn the_child_starts_with_the_signal_state_and_descriptors_that_it_would_have_had() {
    let probe = ["sh", "-c", "ls -1 /proc/self/fd; exec cat /proc/self/status"];
    let tweaks = ["--ignore-signal=HUP,PIPE,XFSZ,CHLD", "--block-signal=TERM,USR1,CHLD"];
    for tweaks in [&[][..], &tweaks] {
        for probe in [&probe[..], &["cat", "/proc/self/status"]] {
            let rig = Rig::new();
            let seen = |wrapper: &[&str]| {
                let ran = rig.finish(rig.program("env").args(tweaks).args(wrapper).args(probe));
                assert_eq!(ran.code(), 0, "{}", ran.stderr);
                let telling = |line: &&str| {
                    !line.contains(':') || line.starts_with("SigIgn") || line.starts_with("SigBlk")
                };
                ran.text().lines().filter(telling).collect::<Vec<_>>().join(" ")
            };
            assert_eq!(seen(&[binary(), "run", "--"]), seen(&[]));
            assert_eq!(seen(&[binary(), "run", "--tty", "--"]), seen(&[]));
        }
    }
}

#[test]
fn all_descendants_are_gone_before_the_next_attempt() {
    for wiring in ["--merge", "--tty"] {
        let rig = Rig::new();
        let script = format!(
            "if [ $TAILSPOOL_ATTEMPT = 2 ]; then
                for pid in $(cat near far); do [ -e /proc/$pid ] && echo alive || echo gone; done; exit 0
            fi; {FAMILY}; exit 1"
        );
        let ran = rig.run(&["--restarts=1", "--grace=200ms", wiring], &script);
        assert_eq!((ran.code(), ran.text()), (0, "gone\ngone\n"));
    }
}

#[test]
fn what_the_last_attempt_left_running_is_left_alone() {
    for wiring in ["--merge", "--tty"] {
        let rig = Rig::new();
        let script = format!("echo $PPID >keeper; {FAMILY}");
        assert_eq!(rig.run(&["--restarts=1", "--done-when=true", wiring], &script).code(), 0);
        wait_until("the keeper to leave", || !is_alive(rig.pid_in("keeper")));
        for name in ["near", "far"] {
            assert!(is_alive(rig.pid_in(name)), "{name} with {wiring}");
            send_signal(rig.pid_in(name), Signal::KILL);
        }
    }
}

#[test]
fn killing_the_recorder_kills_all_descendants_and_frees_the_name() {
    for wiring in ["--merge", "--tty"] {
        let rig = Rig::new();
        let script = format!("{FAMILY}; echo $PPID >keeper; echo $$ >pid; exec sleep 600");
        let run = rig.start(&mut rig.shell(&[wiring], &script));
        let family = ["pid", "near", "far", "keeper"].map(|name| rig.pid_in(name));
        wait_until("the start to be recorded", || !rig.events("started").is_empty());
        // Its whole group, as `timeout -s KILL` does.
        rustix::process::kill_process_group(run.pid(), Signal::KILL).unwrap();
        run.finish();
        wait_until("all to end", || !family.into_iter().any(is_alive));
        assert_eq!(rig.listing()["state"], "interrupted");
        assert_eq!(rig.run(&[], "true").code(), 0);
    }
}

#[test]
fn killing_the_keeper_ends_the_attempt() {
    let rig = Rig::new();
    let run = rig.start(&mut rig.shell(&[], "echo $PPID >keeper; echo $$ >pid; exec sleep 600"));
    let child = rig.pid_in("pid");
    send_signal(rig.pid_in("keeper"), Signal::KILL);
    assert_eq!(run.finish().code(), 137);
    wait_until("the child to end", || !is_alive(child));
}

#[test]
fn a_second_run_on_a_live_stream_is_refused() {
    let rig = Rig::new();
    let first = rig.start(&mut rig.shell(&[], "echo $$ >pid; exec sleep 600"));
    rig.pid_in("pid");
    let second = rig.run(&[], "echo ran");
    assert_eq!((second.code(), second.text()), (125, ""));
    assert!(second.stderr.contains("job"), "{}", second.stderr);
    assert_eq!(rig.contents("result.json"), "", "the file is the live run's");
    first.signal(Signal::TERM);
    assert_eq!(first.finish().code(), 143);
}

#[test]
fn as_pid_1_it_reaps_every_orphan_and_obeys_sigterm() {
    let namespace =
        ["--user", "--map-root-user", "--pid", "--fork", "--mount-proc", "--kill-child"];
    if !command_works("a pid namespace", &[&["unshare"], &namespace[..], &["true"]].concat()) {
        return;
    }
    let rig = Rig::new();
    // `stray` is PID 1's child from before the exec; `orphan` loses its parent under the command.
    let script = "(sleep 600 & echo $! >orphan); kill $(cat orphan stray)
        while [ -e /proc/$(cat orphan) ] || [ -e /proc/$(cat stray) ]; do sleep 0.02; done
        cat /proc/1/comm; kill -TERM 1; exec sleep 600";
    let init = r#"sleep 600 & echo $! >stray; exec tailspool run --restarts=3 -- sh -c "$0""#;
    let ran = rig.finish(rig.program("unshare").args(namespace).args(["sh", "-c", init, script]));
    assert_eq!((ran.code(), ran.text()), (143, "tailspool\n"), "{}", ran.stderr);
}

#[test]
fn an_idle_run_does_not_wake() {
    let rig = Rig::new();
    let script = "echo hello; echo $PPID >keeper; exec sleep 600";
    let run = rig.start(&mut rig.shell(&["--idle-timeout=1h"], script));
    let processes = [run.pid().as_raw_pid(), rig.pid_in("keeper")];
    let switches = || -> Vec<String> {
        let threads =
            processes.iter().flat_map(|pid| std::fs::read_dir(format!("/proc/{pid}/task")));
        let statuses = threads.flatten().flatten().map(|thread| thread.path().join("status"));
        let statuses: String = statuses.flat_map(std::fs::read_to_string).collect();
        statuses.lines().filter(|line| line.contains("ctxt_switches")).map(Into::into).collect()
    };
    wait_until("two seconds in which no thread wakes", || {
        let before = switches();
        std::thread::sleep(std::time::Duration::from_secs(2));
        !before.is_empty() && switches() == before
    });
}
