//! Streams at rest are repacked with no command from the user.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt, chown};
use std::process::Command;

use rustix::process::Signal;
use testkit::{Process, Sandbox, output_of, skip, wait_until};

use super::{account_for, gaps, segments};

/// Lines that compress well together and hardly at all alone, as an agent's do.
fn transcript(lines: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(1);
    let files = Vec::from_iter(
        (0..800).map(|_| String::from_iter(std::iter::repeat_with(|| rng.alphabetic()).take(200))),
    );
    (1..=lines).map(|line| format!("{line} read {}\n", files[rng.usize(..files.len())])).collect()
}

fn repacking(sandbox: &Sandbox, after: &str, args: &[&str]) -> Command {
    let mut command = sandbox.command(args);
    command.env("TAILSPOOL_REPACK_AFTER", after);
    command
}

fn stored_bytes(sandbox: &Sandbox, stream: &str) -> usize {
    segments(sandbox, stream).iter().map(|path| path.metadata().unwrap().len() as usize).sum()
}

/// Records and repacks the stream `s`, and damages the place that `offset` picks from its file's length.
fn store_with_damage(sandbox: &Sandbox, text: &str, offset: fn(u64) -> u64) {
    sandbox.record(&["s"], text);
    sandbox.call(&["prune"]).exits(0);
    let segment = File::options().write(true).open(&segments(sandbox, "s")[0]).unwrap();
    segment.write_all_at(b"damage", offset(segment.metadata().unwrap().len())).unwrap();
}

fn queued(sandbox: &Sandbox) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path("store/repack")).into_iter().flatten();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| !name.starts_with('.')).collect()
}

fn has_worker(sandbox: &Sandbox) -> bool {
    File::open(sandbox.path("store/repack/.lock")).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

fn await_repacking(sandbox: &Sandbox) {
    wait_until("the worker's end", || queued(sandbox).is_empty() && !has_worker(sandbox));
}

#[test]
fn a_run_is_repacked_by_default_and_reads_the_same() {
    let (sandbox, text) = (Sandbox::new(), transcript(16_000));
    fs::write(sandbox.path("text"), &text).unwrap();
    sandbox.call(&["run", "-q", "--name", "left", "--", "cat", "text"]).exits(0);
    let mut run = sandbox.command(&["run", "-q", "--name", "s", "--", "cat", "text"]);
    output_of(run.env_remove("TAILSPOOL_REPACK_AFTER"), b"").exits(0);
    let all = sandbox.records(&["s"]);
    let mut read = sandbox.records(&["s", "--cursor-file", "cursor", "--max-bytes", "1MiB"]);

    await_repacking(&sandbox);
    assert!(stored_bytes(&sandbox, "left") > text.len() / 4);
    assert!(stored_bytes(&sandbox, "s") < text.len() / 7);
    read.extend(sandbox.records(&["s", "--cursor-file", "cursor"]));
    assert!(read == all);
    assert!(sandbox.logs(&["s", "--raw"]) == text);
    assert_eq!(sandbox.status("s")["state"], "exited");
    sandbox.record(&["s"], "goes on\n");
    assert_eq!(account_for(sandbox.records(&["s"])), all.len() as u64 + 1);
    sandbox.call(&["verify"]).exits(0);
}

#[test]
fn a_sweep_finds_the_stream_of_a_killed_writer_and_leaves_a_live_one() {
    let (sandbox, text) = (Sandbox::new(), transcript(10_000));
    let mut writers = ["killed", "live"].map(|name| {
        let mut writer = sandbox.spawn(&["record", name]);
        writer.write(&text);
        wait_until("the lines", || sandbox.status(name)["last_seq"] == 10_000);
        writer
    });
    writers[0].signal(Signal::KILL);
    writers[0].finish();
    let live = stored_bytes(&sandbox, "live");

    fs::remove_file(sandbox.path("store/swept")).unwrap();
    output_of(&mut repacking(&sandbox, "0", &["event", "other", "tick"]), b"").exits(0);
    wait_until("the repacking", || stored_bytes(&sandbox, "killed") < live / 2);
    await_repacking(&sandbox);
    assert_eq!(stored_bytes(&sandbox, "live"), live);
    assert_eq!(gaps(&sandbox.records(&["killed"])), [("interrupted", None)]);
}

#[test]
fn a_run_repacks_its_tools_results_and_leaves_its_agent_no_process() {
    let (sandbox, text) = (Sandbox::new(), transcript(10_000));
    fs::write(sandbox.path("text"), &text).unwrap();
    let agent = "tailspool exec -- cat text; ls store/repack >queued";
    let run = ["run", "-q", "--name", "job", "--", "sh", "-c", agent];
    output_of(&mut repacking(&sandbox, "0", &run), b"").exits(0);
    let result = fs::read_to_string(sandbox.path("queued")).unwrap();
    assert!(result.starts_with("job.exec-"), "{result}");
    await_repacking(&sandbox);
    assert!(stored_bytes(&sandbox, result.trim()) < text.len() / 7);
}

#[test]
fn one_worker_serves_all_writers_and_holds_none_of_their_descriptors() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("text"), transcript(3000)).unwrap();
    let script = "for name in a b c; do flock held tailspool record $name <text; done";
    let mut writers = sandbox.program("sh");
    output_of(writers.args(["-ec", script]).env("TAILSPOOL_REPACK_AFTER", "1h"), b"").exits(0);

    let pattern = format!("repack-only.*{}", sandbox.path("store").display());
    let workers =
        || output_of(sandbox.program("pgrep").args(["-f", &pattern]), b"").text().to_owned();
    wait_until("a lone worker", || has_worker(&sandbox) && workers().lines().count() == 1);
    assert_eq!(queued(&sandbox).len(), 3);
    testkit::send_signal(workers().trim().parse().unwrap(), Signal::KILL);

    // The next writer has what was left done.
    wait_until("the worker's end", || !has_worker(&sandbox));
    let before = stored_bytes(&sandbox, "a");
    output_of(&mut repacking(&sandbox, "0", &["event", "other", "tick"]), b"").exits(0);
    await_repacking(&sandbox);
    assert!(stored_bytes(&sandbox, "a") < before);
}

#[test]
fn a_collector_that_goes_on_following_has_its_idle_streams_repacked() {
    let (sandbox, text) = (Sandbox::new(), transcript(16_000));
    fs::write(sandbox.path("s.log"), &text).unwrap();
    let _collector = Process::start(&mut repacking(&sandbox, "0", &["collect", "file", "s.log"]));
    wait_until("the lines", || sandbox.status("s.log")["last_seq"] == 16_000);
    wait_until("the repacking", || stored_bytes(&sandbox, "s.log") < text.len() / 5);

    let mut log = File::options().append(true).open(sandbox.path("s.log")).unwrap();
    std::io::Write::write_all(&mut log, b"more\n").unwrap();
    wait_until("the next line", || sandbox.status("s.log")["last_seq"] == 16_001);
    assert!(sandbox.logs(&["s.log", "--strict"]) == text + "more\n");
}

#[test]
fn a_damaged_byte_at_rest_costs_one_block_of_at_most_two_mib() {
    let (sandbox, text) = (Sandbox::new(), transcript(30_000));
    store_with_damage(&sandbox, &text, |len| len / 2);

    let records = sandbox.records(&["s"]);
    assert!(matches!(gaps(&records)[..], [("damaged", Some(_))]), "{:?}", gaps(&records));
    assert_eq!(account_for(&records), 30_000);
    let lost = text.len() - sandbox.logs(&["s", "--raw"]).len();
    assert!((1 << 20..=2 << 20).contains(&lost), "{lost}");
}

#[test]
fn another_users_stream_is_left_for_that_user() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], transcript(10_000));
    let (segment, before) = (&segments(&sandbox, "s")[0], stored_bytes(&sandbox, "s"));
    let owner = segment.metadata().unwrap().uid();
    if chown(segment, Some(owner + 1), None).is_err() {
        return skip("root");
    }
    sandbox.call(&["prune"]).exits(0);
    assert_eq!(
        (segment.metadata().unwrap().uid(), stored_bytes(&sandbox, "s")),
        (owner + 1, before)
    );
    chown(segment, Some(owner), None).unwrap();
    sandbox.call(&["prune"]).exits(0);
    assert!(stored_bytes(&sandbox, "s") < before / 2);
}

#[test]
fn root_makes_no_queue_in_another_users_store() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], "first\n");
    let streams = sandbox.path("store/streams");
    if chown(&streams, Some(streams.metadata().unwrap().uid() + 1), None).is_err() {
        return skip("root");
    }
    output_of(&mut repacking(&sandbox, "0", &["record", "s"]), transcript(100).as_bytes()).exits(0);
    assert!(!sandbox.path("store/repack").exists());
}

#[test]
fn a_waiting_worker_leaves_when_its_store_is_pruned_moved_or_deleted() {
    for change in ["tailspool prune", "mv store old; cp -a old store", "rm -r store"] {
        let (sandbox, text) = (Sandbox::new(), transcript(10_000));
        output_of(&mut repacking(&sandbox, "1h", &["record", "s"]), text.as_bytes()).exits(0);
        wait_until("the worker", || has_worker(&sandbox));
        let lock = File::open(sandbox.path("store/repack/.lock")).unwrap();
        output_of(sandbox.program("sh").args(["-ec", change]), b"").exits(0);
        if change.ends_with("prune") {
            assert!(queued(&sandbox).is_empty() && stored_bytes(&sandbox, "s") < text.len() / 4);
        }
        wait_until("the worker's end", || lock.try_lock_shared().is_ok());
    }
}

#[test]
fn a_long_stream_at_rest_ends_in_a_small_block() {
    let (sandbox, text) = (Sandbox::new(), transcript(16_000));
    store_with_damage(&sandbox, &text, |len| len - 1000);
    let lost = text.len() - sandbox.logs(&["s", "--raw"]).len();
    assert!((1..=512 << 10).contains(&lost), "{lost}");
}

#[test]
fn the_config_file_turns_it_off_and_a_wrong_value_is_named() {
    let sandbox = Sandbox::new();
    let record = |after| {
        output_of(&mut repacking(&sandbox, after, &["record", "s"]), transcript(100).as_bytes())
    };
    sandbox.write_config("repack_after = 'never'");
    record("").exits(0);
    assert!(!sandbox.path("store/repack").exists());
    let said = record("soon").exits(2).stderr;
    assert!(said.contains("TAILSPOOL_REPACK_AFTER: \"soon\" is not a duration"), "{said}");
}
