//! Events stand where they happened, between the lines.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;
use testkit::{Sandbox, wait_until};

use super::{ENGINES, Engine, Lab, scripted};

#[test]
fn each_run_of_a_crash_loop_stands_between_its_start_and_its_exit() {
    let Some(lab) = Lab::start(Engine::Docker) else { return };
    let script = "echo x >>/count; echo run $(wc -l </count); printf cut; exit 7";
    let run = |n| ["<started>".into(), format!("run {n}"), "cut".into(), "<exited 7>".into()];
    let expected: Vec<String> = (1..=3).flat_map(run).collect();
    let mut collector = lab.follow(&["live"]);
    assert!(collector.stderr_lines().next().unwrap().contains("collected once it starts"));
    lab.run("live", &["--restart", "on-failure:2"], script);
    lab.run("past", &["--restart", "on-failure:2", "--tty"], script);
    wait_until("three runs", || lab.story("live").len() >= expected.len());
    assert_eq!(lab.story("live"), expected);
    let state = ["inspect", "--format", "{{.State.Status}} {{.RestartCount}}", "past"];
    wait_until("three runs", || lab.docker(&state) == "exited 2");
    lab.once(&["past"]).exits(0);
    assert_eq!(lab.story("past"), expected);
    let last_start = &lab.home.records(&["live"])[8]["fields"];
    assert_eq!([&last_start["restarts"], &last_start["image"]], ["2", "localhost/busybox:lab"]);
    for filter in [&[][..], &["--source", "stdout"]] {
        let mut records = lab.home.records(&[&["live", "--previous"], filter].concat());
        records.retain(|record| record["kind"] == "line");
        assert_eq!(Vec::from_iter(records.iter().map(|it| &it["text"])), ["run 2", "cut"]);
    }
}

#[test]
fn a_run_that_starts_between_an_inspection_and_a_read_stands_after_its_start() {
    let time = |second: u32| format!("2026-04-01T00:00:{second:02}.000000000Z");
    let event = |action: &str, second: i64| {
        let actor = json!({"ID": "id", "Attributes": {"name": "job", "exitCode": "0"}});
        let time = (1_775_001_600 + second) * 1_000_000_000;
        format!("{}\n", json!({"Action": action, "Actor": actor, "timeNano": time}))
    };
    // The second run comes as the log is asked for, and its events only after another inspection.
    let (home, step) = (Sandbox::new(), AtomicU32::new(0));
    let socket = scripted::daemon(&home, move |path, query, client| {
        let body = match path {
            "/containers/json" => json!([{"Id": "id", "Names": ["/job"]}]).to_string(),
            "/containers/id/json" => {
                let has_restarted = step.fetch_update(SeqCst, SeqCst, |at| (at > 0).then_some(2));
                let start = if has_restarted.is_ok() { 20 } else { 0 };
                let state = json!({"StartedAt": time(start), "FinishedAt": time(start + 2)});
                let host = json!({"LogConfig": {"Type": "json-file"}});
                json!({"Name": "/job", "State": state, "Config": {"Tty": true}, "HostConfig": host})
                    .to_string()
            }
            "/containers/id/logs" => {
                step.fetch_max(1, SeqCst);
                format!("{} run 1\n{} run 2\n", time(1), time(21))
            }
            "/events" if query.contains("until") => event("start", 0) + &event("die", 2),
            "/events" => {
                wait_until("another inspection", || step.load(SeqCst) == 2);
                event("start", 20) + &event("die", 22)
            }
            _ => "{}".into(),
        };
        scripted::answer(client, 200, &body);
    });
    let _collector = home.spawn(&["collect", "docker", "--socket", &socket]);
    wait_until("both runs", || home.status("job")["last_seq"] == 6);
    let records = home.records(&["job"]);
    let texts = Vec::from_iter(records.iter().map(|it| it["text"].as_str().unwrap().trim()));
    assert_eq!(texts, ["started", "run 1", "exit status 0", "started", "run 2", "exit status 0"]);
}

#[test]
fn a_name_goes_on_through_restarts_and_new_containers() {
    for engine in ENGINES {
        let Some(lab) = Lab::start(engine) else { return };
        let collector = lab.follow(&[]);
        let mut expected = Vec::new();
        let mut expect = |told: &[&str]| {
            expected.extend(told.iter().map(ToString::to_string));
            wait_until("more records", || lab.story("job").len() >= expected.len());
            assert_eq!(lab.story("job"), expected, "{engine:?}");
        };
        lab.run("job", &[], "echo same; await end; echo same");
        expect(&["<started>", "same"]);
        lab.allow("end");
        expect(&["same", "<exited 0>"]);
        // Podman stamps lines in whole seconds.
        wait_until("the next second", next_second());
        lab.docker(&["start", "job"]);
        expect(&["<started>", "same", "same", "<exited 0>"]);
        lab.docker(&["rm", "job"]);
        expect(&["<deleted>"]);
        lab.run("job", &[], "echo same; exit 1");
        expect(&["<started>", "same", "<exited 1>"]);
        assert_eq!(collector.terminate(), [""; 0]);
        lab.once(&[]).exits(0);
        expect(&[]);
    }
}

fn next_second() -> impl FnMut() -> bool {
    let second = || std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let now = second();
    move || second() > now
}

#[test]
fn pauses_signals_and_new_names_are_events() {
    let Some(lab) = Lab::start(Engine::Docker) else { return };
    let collector = lab.follow(&[]);
    lab.run("first", &[], "echo hello; await never");
    lab.await_last("first", "hello");
    for (args, reason) in [(["pause", "first"], "paused"), (["unpause", "first"], "resumed")] {
        lab.docker(&args);
        lab.await_last("first", reason);
    }
    lab.docker(&["rename", "first", "second"]);
    let expected = ["<started>", "hello", "<paused>", "<resumed>", "<renamed>"];
    assert_eq!(lab.await_last("first", "renamed"), expected);
    lab.await_last("second", "renamed");
    lab.docker(&["kill", "second"]);
    let moved = ["hello", "<renamed>", "<signalled>", "<exited 137>"];
    assert_eq!(lab.await_last("second", "exited"), moved);
    assert_eq!(collector.terminate(), [""; 0]);
    lab.once(&[]).exits(0);
    assert_eq!(lab.story("first"), expected);
    assert_eq!(lab.story("second"), moved);
}

#[test]
fn running_out_of_memory_and_ill_health_are_events() {
    let Some(lab) = Lab::start(Engine::Docker) else { return };
    let limit = ["--memory", "24m", "--memory-swap", "24m"];
    lab.run(
        "hog",
        &limit,
        "exec 2>/dev/null; dd if=/dev/zero of=/dev/null bs=200M count=1; await end",
    );
    let check = ["--health-cmd", "false", "--health-interval", "200ms", "--health-retries", "1"];
    lab.run("ill", &check, "await end");
    let _collector = lab.follow(&[]);
    assert_eq!(lab.await_last("hog", "oom_killed")[0], "<started>");
    assert_eq!(lab.await_last("ill", "is unhealthy"), ["<started>", "<health>"]);
}

#[test]
fn a_restart_of_the_daemon_loses_and_repeats_nothing() {
    let Some(lab) = Lab::start(Engine::Docker) else { return };
    lab.run("earlier", &[], "echo done; exit 4");
    let script =
        "trap 'echo bye; exit' TERM; echo x >>/count; echo run $(wc -l </count); await never";
    lab.run("lasting", &["--restart", "always"], script);
    let _collector = lab.follow(&["lasting"]);
    lab.await_last("lasting", "run 1");
    lab.restart_dockerd();
    let mut story = lab.await_last("lasting", "run 2");
    // Whether a daemon that is stopping still tells of the signal and the exit is a race.
    story.retain(|told| told != "<signalled>" && !told.starts_with("<exited"));
    assert_eq!(story, ["<started>", "run 1", "bye", "<started>", "run 2"]);

    // The daemon has forgotten its events.
    lab.once(&["earlier"]).exits(0);
    assert_eq!(lab.story("earlier"), ["<started>", "done", "<exited 4>"]);
    assert_eq!(lab.home.records(&["earlier"])[2]["fields"]["inferred"], json!("true"));
}

#[test]
fn a_log_that_cannot_be_read_is_one_gap_between_its_events() {
    for engine in ENGINES {
        let Some(lab) = Lab::start(engine) else { return };
        let collector = lab.follow(&[]);
        lab.run("mute", &["--log-driver", "none"], "echo unheard; await end");
        lab.await_last("mute", "source_lost");
        lab.allow("end");
        assert_eq!(lab.await_last("mute", "exited"), ["<started>", "<gap>", "<exited 0>"]);
        let notices = collector.terminate();
        assert!(notices.len() == 1 && notices[0].contains("log driver"), "{notices:?}");
    }
}

#[test]
fn a_removal_that_the_daemon_has_forgotten_is_a_gap() {
    let Some(lab) = Lab::start(Engine::Docker) else { return };
    lab.run("whole", &[], "echo all");
    lab.run("cut", &[], "echo some; await end; echo more");
    lab.run("lasting", &["--restart", "always"], "trap exit TERM; await never");
    let collector = lab.follow(&[]);
    lab.await_last("whole", "exited");
    lab.await_last("cut", "some");
    collector.terminate();
    lab.allow("end");
    lab.docker(&["wait", "cut"]);
    lab.docker(&["rm", "whole", "cut"]);
    let started = ["inspect", "--format", "{{.State.StartedAt}}", "lasting"];
    let before = lab.docker(&started);
    lab.restart_dockerd();
    wait_until("the new daemon", || {
        let ran = lab.try_docker(&started);
        ran.status.success() && ran.text().trim() != before
    });

    lab.once(&["w*"]).exits(0);
    assert_eq!(lab.story("cut"), ["<started>", "some"], "it was not selected");
    for _ in 0..2 {
        lab.once(&[]).exits(0);
        assert_eq!(lab.story("whole"), ["<started>", "all", "<exited 0>"]);
        assert_eq!(lab.story("cut"), ["<started>", "some", "<gap>"]);
    }
}

#[test]
fn a_container_whose_stream_was_removed_gives_only_what_is_new() {
    let Some(lab) = Lab::start(Engine::Docker) else { return };
    lab.run("job", &[], "echo once");
    lab.docker(&["wait", "job"]);
    lab.once(&[]).exits(0);
    lab.home.call(&["rm", "job"]).exits(0);
    lab.once(&[]).exits(0);
    lab.docker(&["start", "--attach", "job"]);
    lab.once(&[]).exits(0);
    assert_eq!(lab.story("job"), ["<started>", "once", "<exited 0>"]);
}
