//! Limits on a stream and on the store.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;
use testkit::tools::with_clock;
use testkit::{Sandbox, output_of, wait_until};

use super::{account_for, gaps, number_of, numbered_noise, segments};

const MIB: u64 = 1 << 20;

/// As `du` counts. A file that goes while we look counts as nothing.
fn allocated(path: &Path) -> u64 {
    let entries = std::fs::read_dir(path).into_iter().flatten().flatten().collect::<Vec<_>>();
    let own = path.metadata().map_or(0, |metadata| metadata.blocks() * 512);
    // Newest first, so that room which was freed and filled again is not counted twice.
    let mut paths: Vec<_> = entries.iter().map(std::fs::DirEntry::path).collect();
    paths.sort_by(|a, b| b.cmp(a));
    own + paths.iter().map(|path| allocated(path)).sum::<u64>()
}

#[test]
fn two_hundred_mb_never_take_more_than_ten_mib_and_every_reader_can_count_its_loss() {
    const LINES: u64 = 2_300_000;
    let sandbox = Sandbox::new();
    let mut recorder = sandbox.spawn(&["record", "s", "--max-size", "10MiB"]);
    recorder.write(numbered_noise(1..=1));
    let mut follower = sandbox.spawn(&["logs", "s", "--until-exit", "--json", "--strict"]);
    let lines = BufReader::new(follower.child.stdout.take().unwrap()).lines();
    let mut followed =
        lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap()).peekable();
    // It is following now, and nobody reads from it until the end.
    assert!(followed.peek().is_some());

    let done = AtomicBool::new(false);
    let (peak, written) = std::thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut peak = 0;
            while !done.load(Ordering::Relaxed) {
                peak = peak.max(allocated(&sandbox.stream_dir("s")));
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
            peak
        });
        let chunks = (2..=LINES)
            .step_by(10_000)
            .map(|start| numbered_noise(start..=LINES.min(start + 9999)));
        let written: usize =
            chunks.inspect(|chunk| recorder.write(chunk)).map(|chunk| chunk.len()).sum();
        let status = recorder.finish();
        done.store(true, Ordering::Relaxed);
        assert!(status.success());
        (watcher.join().unwrap(), written)
    });
    assert!(written > 200_000_000 && (7 * MIB..=10 * MIB).contains(&peak), "{written} {peak}");
    let status = sandbox.status("s");
    assert_eq!(status["disk_bytes"], allocated(&sandbox.stream_dir("s")));

    let records = sandbox.records(&["s"]);
    assert_eq!(gaps(&records), [("retention", Some(status["first_seq"].as_u64().unwrap() - 1))]);
    for records in [records, followed.collect()] {
        assert_eq!(account_for(&records), status["last_seq"]);
        assert!(gaps(&records).iter().all(|&(reason, _)| reason == "retention"));
        assert_eq!(number_of(records.last().unwrap()), LINES);
    }
    assert_eq!(follower.finish().code(), Some(3));
    sandbox.call(&["verify", "s"]).exits(0);
}

#[test]
fn limits_stay_with_the_stream_and_change_only_by_a_flag() {
    let sandbox = Sandbox::new();
    let size = || allocated(&sandbox.stream_dir("s"));
    sandbox.record(&["s", "--max-size", "4MiB"], numbered_noise(1..=100_000));
    std::fs::write(sandbox.path("c.toml"), "max_size = '1MiB'").unwrap();
    sandbox.record(&["s", "--config", "c.toml"], numbered_noise(100_001..=200_000));
    assert!((2 * MIB..=4 * MIB).contains(&size()), "{}", size());

    // With nothing to write, opening alone applies it.
    sandbox.record(&["s", "--max-size", "2MiB"], "");
    assert!((MIB..=2 * MIB).contains(&size()), "{}", size());
    assert_eq!(account_for(sandbox.records(&["s"])), sandbox.status("s")["last_seq"]);
    sandbox.record(&["new", "--config", "c.toml"], numbered_noise(1..=100_000));
    assert!(allocated(&sandbox.stream_dir("new")) <= MIB);
}

#[test]
fn records_expire_under_an_idle_writer_and_the_stream_once_it_has_none() {
    let sandbox = Sandbox::new();
    let mut recorder = sandbox.spawn(&["record", "s", "--max-age", "300ms"]);
    recorder.write("old\n");
    wait_until("the line to expire", || sandbox.status("s")["first_seq"] == 2);
    assert_eq!(gaps(&sandbox.records(&["s"])), [("retention", Some(1))]);
    sandbox.call(&["prune"]).exits(0);
    assert_eq!(sandbox.status("s")["state"], "running");
    assert!(recorder.finish().success());
    assert!(sandbox.call(&["prune"]).exits(0).stderr.contains("removed 1 stream "));
    assert_eq!(sandbox.status("s"), Value::Null);
}

#[test]
fn even_the_shortest_writer_has_the_store_swept_oldest_first() {
    let sandbox = Sandbox::new();
    let mut live = sandbox.spawn(&["record", "live"]);
    live.write("the oldest of all\n");
    wait_until("the live stream", || sandbox.status("live")["last_seq"] == 1);
    for name in ["d", "c", "b", "a"] {
        sandbox.record(&[name], numbered_noise(1..=16_000));
    }
    std::fs::write(sandbox.path("c.toml"), "max_store_size = '2MiB'").unwrap();
    // As if the last sweep were over a minute ago.
    std::fs::remove_file(sandbox.path("store/swept")).unwrap();
    sandbox.call(&["event", "short", "tick", "--config", "c.toml"]).exits(0);
    wait_until("the sweep", || allocated(&sandbox.path("store")) <= 2 * MIB);
    let streams = sandbox.call(&["ls", "--json"]).json();
    assert!(
        streams.iter().map(|stream| &stream["name"]).eq(["a", "b", "live", "short"]),
        "{streams:?}"
    );
}

#[test]
fn prune_repacks_an_idle_trickle_and_a_cursor_does_not_notice() {
    let sandbox = Sandbox::new();
    for number in 0..100 {
        sandbox.call(&["event", "s", "tick", &number.to_string()]).exits(0);
    }
    let (all, before) = (sandbox.records(&["s"]), allocated(&segments(&sandbox, "s")[0]));
    let mut read = sandbox.records(&["s", "--cursor-file", "cursor", "--max-bytes", "5KiB"]);
    sandbox.call(&["prune"]).exits(0);
    assert!(allocated(&segments(&sandbox, "s")[0]) <= before / 2);
    read.extend(sandbox.records(&["s", "--cursor-file", "cursor"]));
    assert_eq!(read, all);
    sandbox.record(&["s"], "goes on\n");
    assert_eq!(account_for(sandbox.records(&["s"])), 101);
    sandbox.call(&["verify"]).exits(0);
}

fn names(sandbox: &Sandbox) -> Vec<String> {
    let streams = sandbox.call(&["ls", "--json"]).exits(0).json();
    streams.iter().map(|stream| stream["name"].as_str().unwrap().into()).collect()
}

#[test]
fn the_stores_limit_holds_for_every_process_until_another_sets_it() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("large.toml"), "max_store_size = '100GiB'").unwrap();
    for name in ["a", "b", "c"] {
        sandbox.record(&[name], numbered_noise(1..=16_000));
    }
    // What the agent's own calls find.
    sandbox.write_config("max_store_size = '2MiB'");
    let agent = "rm store/swept; tailspool exec -- seq 100000; tailspool prune";
    sandbox
        .call(&["--config", "large.toml", "run", "--name", "job", "--", "sh", "-c", agent])
        .exits(0);
    assert_eq!(names(&sandbox)[..4], ["a", "b", "c", "job"]);

    // Outside a run that file sets the limit, which then holds without it.
    sandbox.call(&["prune"]).exits(0);
    sandbox.write_config("");
    sandbox.record(&["d"], numbered_noise(1..=16_000));
    sandbox.call(&["prune"]).exits(0);
    assert_eq!(names(&sandbox), ["c", "d", "job"]);
    assert!(allocated(&sandbox.path("store")) <= 2 * MIB);
    let said = sandbox.call(&["logs", "a"]).exits(1).stderr;
    assert!(said.contains("16,000 records") && said.contains("max_store_size"), "{said}");
}

#[test]
fn tool_results_go_before_older_runs_and_with_their_own() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("noise"), numbered_noise(1..=16_000)).unwrap();
    sandbox.call(&["run", "--name", "old", "--", "cat", "noise"]).exits(0);
    let agent = "for _ in 1 2 3 4 5 6 7 8; do tailspool exec -- cat noise; done";
    sandbox.call(&["run", "--name", "job", "--", "sh", "-c", agent]).exits(0);
    sandbox.call(&["prune", "--max-store-size", "3MiB"]).exits(0);
    let [job, first, second, .., old] = &names(&sandbox)[..] else {
        panic!("{:?}", names(&sandbox))
    };
    assert_eq!([job, old], ["job", "old"]);

    sandbox.call(&["rm", "job", first]).exits(0);
    assert_eq!(names(&sandbox), ["old"]);
    assert!(sandbox.call(&["logs", second]).exits(1).stderr.contains("along with its run"));
}

#[test]
fn under_a_wrong_clock_only_a_stream_with_an_age_limit_expires() {
    let sandbox = Sandbox::new();
    sandbox.record(&["plain"], "kept\n");
    sandbox.record(&["lifted", "--max-age", "30d"], "kept\n");
    sandbox.record(&["lifted", "--max-age", "none"], "");
    sandbox.write_config("max_age = '30d'");
    sandbox.record(&["as-before"], "gone\n");
    let mut prune = sandbox.command(&["prune"]);
    let Some(prune) = with_clock(&mut prune, "+3650d") else { return };
    output_of(prune, b"").exits(0);
    assert_eq!(names(&sandbox), ["lifted", "plain"]);
    assert!(sandbox.call(&["logs", "as-before"]).exits(1).stderr.contains("expired"));
}
