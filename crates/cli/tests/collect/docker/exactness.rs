//! Each line once, or a gap.

use rustix::process::{Pid, Resource, Rlimit, Signal, prlimit};
use testkit::{fake_token, random_alphanumeric, wait_until};

use super::{ENGINES, Engine, Lab};

const ROTATING: [&str; 4] = ["--log-opt", "max-size=200k", "--log-opt", "max-file=3"];

fn as_seq_prints(numbers: std::ops::RangeInclusive<u64>) -> impl Iterator<Item = String> {
    numbers.map(|n| n.to_string())
}

/// Checks that the numbers rise to `last`, with a gap wherever some are missing. Counts the gaps.
fn account_for(story: &[String], last: u64) -> usize {
    let (mut previous, mut after_gap) = (0, false);
    for told in story {
        if let Ok(number) = told.parse::<u64>() {
            let follows = number == previous + 1 || after_gap && number > previous;
            assert!(follows, "{number} after {previous}");
            (previous, after_gap) = (number, false);
        } else if told == "<gap>" {
            assert!(!std::mem::replace(&mut after_gap, true), "two gaps after {previous}");
        }
    }
    assert_eq!(previous, last);
    story.iter().filter(|told| *told == "<gap>").count()
}

#[test]
fn a_collector_that_is_killed_again_and_again_stores_each_line_once() {
    let script = "for round in 1 2 3 4 5; do await $round; \
                  seq 1500 >&2 & yes same | head -n 1500; wait; done";
    for engine in ENGINES {
        let Some(lab) = Lab::start(engine) else { return };
        lab.run("busy", &[], script);
        for round in 1..=5 {
            let stored = || lab.home.status("busy")["last_seq"].as_u64().unwrap_or(0);
            let (before, _collector) = (stored(), lab.follow(&[]));
            lab.allow(&round.to_string());
            wait_until("progress", || stored() > before + 1);
        }
        let collector = lab.follow(&[]);
        let story = lab.await_last("busy", "exited");
        assert_eq!(collector.terminate(), [""; 0]);
        let lines = |source| lab.home.logs(&["busy", "--raw", "--source", source]);
        assert!(lines("stdout") == "same\n".repeat(7500), "{engine:?}");
        assert!(
            lines("stderr").lines().eq((0..5).flat_map(|_| as_seq_prints(1..=1500))),
            "{engine:?}"
        );
        assert_eq!(story.len(), 15_002, "{engine:?}");
    }
}

#[test]
fn a_secret_is_masked_across_fragments_and_across_a_restart() {
    let Some(lab) = Lab::start(Engine::Docker) else { return };
    let (secret, body) = (fake_token(1), "Qk9EWTEy".repeat(8));
    let begin = format!("-----BEGIN {} KEY-----", "PRIVATE");
    let script = format!("printf '%16370s%s\\n' '' {secret}; echo {begin}; await on; echo {body}");
    lab.run("leaky", &[], &script);
    let collector = lab.follow(&[]);
    wait_until("two lines", || lab.story("leaky").len() == 3);
    drop(collector);
    lab.allow("on");
    lab.docker(&["wait", "leaky"]);
    lab.once(&[]).exits(0);
    let story = lab.story("leaky");
    for told in [story[1].trim_start(), &story[3]] {
        assert!(told.starts_with("[redacted:") && told.ends_with(']'), "{told}");
    }
}

#[test]
fn a_private_key_is_masked_after_a_restart_long_after_its_start() {
    let Some(lab) = Lab::start(Engine::Docker) else { return };
    let [first, second] = [1, 2].map(|seed| random_alphanumeric(64, seed));
    // The daemon is asked again only for the last seconds.
    let begin = format!("-----BEGIN {} KEY-----", "PRIVATE");
    lab.run("slow", &[], &format!("echo {begin}; sleep 3; echo {first}; await on; echo {second}"));
    let collector = lab.follow(&[]);
    lab.await_last("slow", "[redacted:private-key]");
    drop(collector);
    lab.allow("on");
    lab.docker(&["wait", "slow"]);
    lab.once(&[]).exits(0);
    assert_eq!(lab.story("slow")[2..4], ["[redacted:private-key]"; 2]);
}

#[test]
fn a_container_that_is_removed_as_it_exits_keeps_its_last_lines() {
    let Some(lab) = Lab::start(Engine::Docker) else { return };
    let collector = lab.follow(&[]);
    for (name, flags) in [("plain", &[][..]), ("rotating", &ROTATING)] {
        // This Docker can drop from a follow what comes in a container's last moment.
        let script = format!("echo 1; await {name}; seq 2 500; sleep 1");
        lab.run(name, &[&["--rm"], flags].concat(), &script);
        lab.await_last(name, "1");
        // These are stored once a follow is open and quiet.
        lab.docker(&["pause", name]);
        lab.docker(&["unpause", name]);
        lab.await_last(name, "resumed");
        collector.signal(Signal::STOP);
        lab.allow(name);
        wait_until("the removal", || lab.docker(&["ps", "--all", "--quiet"]).is_empty());
        collector.signal(Signal::CONT);
        let story = lab.await_last(name, "deleted");
        assert_eq!(account_for(&story, 500), 1, "{name}");
        assert_eq!(story[503..], ["<gap>", "<exited 0>", "<deleted>"], "{name}");
    }
    assert_eq!(collector.terminate(), [""; 0]);
}

#[test]
fn a_container_that_is_removed_too_soon_is_whole_or_ends_in_a_gap() {
    for engine in ENGINES {
        let Some(lab) = Lab::start(engine) else { return };
        let mut collector = lab.follow(&["brief", "watched"]);
        assert!(collector.stderr_lines().next().unwrap().contains("collected once it starts"));
        lab.run("brief", &["--rm"], "seq 20000");
        lab.run("watched", &["--rm"], "echo 1; await end; seq 2 20000");
        lab.await_last("watched", "1");
        lab.allow("end");
        for name in ["brief", "watched"] {
            let story = lab.await_last(name, "deleted");
            let ["<started>", middle @ .., "<exited 0>", "<deleted>"] =
                &Vec::from_iter(story.iter().map(String::as_str))[..]
            else {
                panic!("{engine:?} {name}: {:?}", &story[story.len().saturating_sub(4)..]);
            };
            // The removal can also come between two fragments of a line.
            let (lines, last) = match middle {
                [lines @ .., _, "<gap>"] => (lines, lines.len() as u64),
                ["<gap>"] => continue,
                lines => (lines, 20_000),
            };
            assert!(lines.iter().copied().eq(as_seq_prints(1..=last)), "{engine:?} {name}");
        }
    }
}

#[test]
fn a_burst_just_before_an_exit_is_whole() {
    for engine in ENGINES {
        let Some(lab) = Lab::start(engine) else { return };
        let _collector = lab.follow(&[]);
        // Podman's follow looks at its file four times a second, and skips lines if it is cut short.
        for (name, pause) in [("soon", "0"), ("later", "0.1"), ("last", "0.25")] {
            lab.run(
                name,
                &[],
                &format!("echo 1; await {name}; seq 2 10000; sleep {pause}; printf 10001"),
            );
            lab.await_last(name, "1");
            lab.allow(name);
            assert_eq!(account_for(&lab.await_last(name, "exited"), 10_001), 0, "{engine:?}");
        }
    }
}

#[test]
fn a_container_that_was_removed_meanwhile_is_a_gap_if_it_had_not_been_read_to_its_end() {
    let Some(lab) = Lab::start(Engine::Docker) else { return };
    lab.run("whole", &[], "echo all");
    lab.run("cut", &[], "echo some; await end; echo more");
    let collector = lab.follow(&[]);
    lab.await_last("whole", "exited");
    lab.await_last("cut", "some");
    collector.terminate();
    lab.allow("end");
    lab.run("unknown", &[], "echo unseen");
    lab.docker(&["wait", "cut", "unknown"]);
    lab.docker(&["rm", "whole", "cut", "unknown"]);
    for _ in 0..2 {
        lab.once(&[]).exits(0);
    }
    assert_eq!(lab.story("whole"), ["<started>", "all", "<exited 0>", "<deleted>"]);
    assert_eq!(lab.story("cut"), ["<started>", "some", "<gap>", "<exited 0>", "<deleted>"]);
    assert_eq!(lab.streams(), ["cut", "whole"]);
}

#[test]
fn a_rotating_log_has_a_gap_exactly_where_the_collector_fell_behind() {
    let Some(lab) = Lab::start(Engine::Docker) else { return };
    // A file holds about 2,700 lines, and the daemon keeps at least two files.
    let script = "echo 1; for n in 0 1 2 3 4; do await $n; seq $((n * 2000 + 2)) $((n * 2000 + 2001)); \
                  done; await flood; seq 10002 40000";
    lab.run("fast", &ROTATING, script);
    let collector = lab.follow(&[]);
    for step in 0..=5 {
        let story = lab.await_last("fast", &(step * 2000 + 1).to_string());
        assert_eq!(account_for(&story, step * 2000 + 1), 0);
        lab.allow(&step.to_string());
    }
    collector.signal(Signal::STOP);
    lab.allow("flood");
    lab.docker(&["wait", "fast"]);
    collector.signal(Signal::CONT);
    let story = lab.await_last("fast", "exited");
    assert_eq!(account_for(&story, 40_000), 1);
    let kept = lab.docker(&["logs", "fast"]);
    let after_gap = story.iter().skip_while(|told| *told != "<gap>").skip(1);
    assert!(after_gap.eq(kept.lines().chain(["<exited 0>"])));
}

#[test]
fn a_flood_through_a_rotating_log_has_a_gap_wherever_lines_are_missing() {
    let Some(lab) = Lab::start(Engine::Docker) else { return };
    lab.run("flood", &ROTATING, "echo 1; await go; seq 2 100000");
    let _collector = lab.follow(&[]);
    lab.await_last("flood", "1");
    lab.allow("go");
    account_for(&lab.await_last("flood", "exited"), 100_000);
}

#[test]
fn on_a_full_disk_it_waits_and_drops_nothing() {
    let Some(lab) = Lab::start(Engine::Docker) else { return };
    lab.run("patient", &[], "echo 1; await go; seq 2 5000");
    let mut collector = lab.follow(&[]);
    lab.await_last("patient", "1");
    let pid = Some(Pid::from_child(&collector.child));
    let limit = |current| prlimit(pid, Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
    limit(Some(1));
    lab.allow("go");
    lab.docker(&["wait", "patient"]);
    let notice = collector.stderr_lines().next().unwrap();
    assert!(notice.contains("cannot record to patient"), "{notice}");
    limit(None);
    let story = lab.await_last("patient", "exited");
    assert_eq!((account_for(&story, 5000), story.len()), (0, 5002));
}
