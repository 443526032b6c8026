//! Killed recorders and damaged files.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rustix::process::Signal;
use testkit::{Sandbox, wait_until};

use super::{account_for, gaps, numbered_noise, segments};

#[test]
fn a_recorder_killed_at_any_moment_leaves_a_gap_and_a_stream_that_goes_on() {
    let sandbox = Sandbox::new();
    let mut rng = fastrand::Rng::with_seed(1);
    let input = numbered_noise(1..=40_000);
    let mut through_cursor = Vec::new();
    for round in 0..25 {
        let mut recorder = sandbox.spawn(&["record", "s", "--max-size", "2MiB"]);
        recorder.write(format!("round {round}\n"));
        let started = format!("^round {round}$");
        wait_until("the first line", || {
            !sandbox.call(&["logs", "s", "--grep", &started]).stdout.is_empty()
        });
        recorder.write(&input[..rng.usize(..input.len())]);
        let readable = sandbox.status("s")["last_seq"].as_u64().unwrap();
        recorder.write(&input[..rng.usize(..input.len() / 2)]);
        recorder.signal(Signal::KILL);
        recorder.finish();

        let status = sandbox.status("s");
        assert_eq!(status["state"], "interrupted");
        assert!(status["last_seq"].as_u64().unwrap() >= readable);
        let news = sandbox.records(&["s", "--cursor-file", "cursor"]);
        assert_eq!(gaps(&news).last(), Some(&("interrupted", None)));
        assert!(gaps(&news).iter().rev().skip(1).all(|&(reason, _)| reason == "retention"));
        assert_eq!(sandbox.records(&["s", "--cursor-file", "cursor"]).len(), 0, "told twice");
        through_cursor.extend(news.iter().filter_map(|record| record["seq"].as_u64()));
        sandbox.call(&["verify", "s"]).exits(0);
    }
    assert!(through_cursor.is_sorted_by(|a, b| a < b));
    sandbox.record(&["s"], "after\n");
    let records = sandbox.records(&["s"]);
    assert_eq!(account_for(&records), sandbox.status("s")["last_seq"]);
    let [gap, after] = records.last_chunk().unwrap();
    assert!(gap["reason"] == "interrupted" && gap["seq"].is_u64() && after["text"] == "after");
    assert_eq!(sandbox.status("s")["state"], "idle");
}

#[test]
fn a_killed_run_reads_as_interrupted_and_the_next_run_appends() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.spawn(&["run", "--name", "s", "--", "sh", "-c", "echo before; cat"]);
    let mut follower = sandbox.spawn(&["logs", "s", "--until-exit", "--source", "stdout"]);
    assert_eq!(follower.stdout_lines().next().unwrap(), "before");
    run.signal(Signal::KILL);
    run.finish();
    assert!(follower.stderr_lines().last().unwrap().contains("(interrupted)"));
    assert_eq!(sandbox.status("s")["state"], "interrupted");
    sandbox.call(&["logs", "s", "--strict"]).exits(3);

    sandbox.call(&["run", "--name", "s", "--", "echo", "after"]).exits(0);
    let records = sandbox.records(&["s", "--source", "stdout"]);
    assert!(records.iter().map(|record| &record["kind"]).eq(["line", "gap", "line"]));
    assert_eq!(sandbox.status("s")["state"], "exited");
}

#[test]
fn bytes_past_the_known_end_are_an_interruption_and_not_damage() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], "one\n");
    let mut segment = File::options().append(true).open(&segments(&sandbox, "s")[0]).unwrap();
    segment.write_all(b"\xf7TSB half a header").unwrap();
    assert_eq!(gaps(&sandbox.records(&["s"])), [("interrupted", None)]);
    sandbox.record(&["s"], "two\n");
    let records = sandbox.records(&["s"]);
    assert_eq!((gaps(&records), account_for(&records)), (vec![("interrupted", None)], 3));
    sandbox.call(&["verify"]).exits(0);
}

#[test]
fn after_any_damage_the_rest_is_read_and_the_hole_is_counted() {
    fn open(path: &PathBuf) -> (File, u64) {
        (File::options().read(true).write(true).open(path).unwrap(), path.metadata().unwrap().len())
    }
    type Damage = fn(&[PathBuf]);
    let damages: [(&str, Damage); 7] = [
        ("cut tail", |segments| {
            let (file, len) = open(segments.last().unwrap());
            file.set_len(len - 10).unwrap();
        }),
        ("zeroed tail", |segments| {
            let (file, len) = open(segments.last().unwrap());
            file.write_all_at(&[0; 100], len - 100).unwrap();
        }),
        ("flipped byte", |segments| {
            let ((file, len), mut byte) = (open(&segments[1]), [0]);
            file.read_exact_at(&mut byte, len / 2).unwrap();
            file.write_all_at(&[!byte[0]], len / 2).unwrap();
        }),
        ("emptied segment", |segments| open(segments.last().unwrap()).0.set_len(0).unwrap()),
        ("missing first segment", |segments| fs::remove_file(&segments[0]).unwrap()),
        ("missing middle segment", |segments| fs::remove_file(&segments[1]).unwrap()),
        ("missing last segment", |segments| fs::remove_file(segments.last().unwrap()).unwrap()),
    ];
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("input"), numbered_noise(1..=40_000)).unwrap();
    for (index, (damage, inflict)) in damages.into_iter().enumerate() {
        let name = &format!("s{index}");
        let mut record = sandbox.command(&["record", name, "--max-size", "8MiB"]);
        assert!(
            record.stdin(File::open(sandbox.path("input")).unwrap()).status().unwrap().success()
        );
        let (whole, segments) = (sandbox.records(&[name]), segments(&sandbox, name));
        assert!(segments.len() >= 3);
        inflict(&segments);

        let records = sandbox.records(&[name]);
        let [("damaged", Some(lost))] = gaps(&records)[..] else {
            panic!("{damage}: {:?}", gaps(&records))
        };
        assert!(lost < 15_000 && account_for(&records) == whole.len() as u64, "{damage}");
        let same = |record: &serde_json::Value| {
            record["seq"].as_u64().is_none_or(|seq| whole[seq as usize - 1] == *record)
        };
        assert!(records.iter().all(same), "{damage}");
        assert_eq!(gaps(&sandbox.records(&[name, "--level", "error"])), gaps(&records), "{damage}");
        assert!(
            sandbox.call(&["verify", name]).exits(1).text().contains("are missing"),
            "{damage}"
        );

        // No sequence number is used again, and the hole stays what it was.
        sandbox.record(&[name], "after\n");
        let later = sandbox.records(&[name]);
        assert_eq!(
            (account_for(&later), gaps(&later)),
            (whole.len() as u64 + 1, gaps(&records)),
            "{damage}"
        );
    }
}
