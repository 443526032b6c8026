//! This version beside the last release, and beside what a later one might write.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use testkit::tools::{command_works, installed, with_clock};
use testkit::{Process, Sandbox, TestServer, numbered, output_of, pick, wait_until};

const HEADER_LEN: usize = 108;

fn await_seq(sandbox: &Sandbox, seq: u64) {
    wait_until("the line", || sandbox.status("s")["last_seq"] == seq);
}

fn released(sandbox: &Sandbox, args: &[&str]) -> Option<Command> {
    let mut command = sandbox.program(installed("target/test-released/tailspool")?);
    command.args(args);
    Some(command)
}

#[test]
fn a_running_writer_of_the_release_shares_its_stream_and_store_with_all_that_is_new() {
    let (server, sandbox) = (TestServer::new(), Sandbox::new());
    sandbox.write_config("max_store_size = '1GiB'");
    sandbox.record(&["s"], "1\n");
    let Some(mut record) = released(&sandbox, &["record", "s"]) else { return };
    let mut old_writer = Process::start(&mut record);
    let mut ship = sandbox.command(&["ship", "s", "--to", &server.url]);
    ship.env("TAILSPOOL_TOKEN", &server.token);
    for seq in (2..20).step_by(2) {
        old_writer.write(format!("{seq}\n"));
        await_seq(&sandbox, seq);
        output_of(&mut ship, b"").exits(0);
        sandbox.record(&["s"], format!("{}\n", seq + 1));
        sandbox.record(&["other"], "x\n");
        sandbox.call(&["rm", "other"]).exits(0);
        sandbox.call(&["prune"]).exits(0);
    }
    sandbox.call(&["search", "19"]).exits(0);
    assert!(sandbox.path("store/catalog").exists());
    let by_the_release = |args| output_of(&mut released(&sandbox, args).unwrap(), b"").exits(0);
    by_the_release(&["prune"]);
    by_the_release(&["verify"]);
    let expected = String::from_iter((1..20).map(|seq| format!("{seq}\n")));
    assert_eq!(by_the_release(&["logs", "s", "--strict"]).text(), expected);
    assert_eq!(sandbox.logs(&["s", "--strict"]), expected);

    sandbox.call(&["rm", "s", "--force"]).exits(0);
    old_writer.write("anew\n");
    assert!(old_writer.finish().success());
    output_of(&mut ship, b"").exits(0);
    let arrived = server.records("s", "");
    assert_eq!(pick(&arrived[18..].into(), &["lost"]), json!([[1], [null]]));
    assert_eq!(arrived[19]["text"], "anew");
}

#[test]
fn the_release_reads_and_extends_a_stream_that_was_repacked_at_rest() {
    let sandbox = Sandbox::new();
    let line = |number| format!("line {number} {}\n", "of the same words ".repeat(12));
    let text = String::from_iter((0..30_000).map(line));
    sandbox.record(&["s"], &text);
    let before = sandbox.status("s")["disk_bytes"].as_u64();
    sandbox.call(&["prune"]).exits(0);
    assert!(sandbox.status("s")["disk_bytes"].as_u64() < before);

    let Some(mut record) = released(&sandbox, &["record", "s"]) else { return };
    output_of(&mut record, b"more\n").exits(0);
    let by_the_release = |args| output_of(&mut released(&sandbox, args).unwrap(), b"").exits(0);
    by_the_release(&["prune"]);
    by_the_release(&["verify"]);
    let expected = text + "more\n";
    assert!(by_the_release(&["logs", "s", "--strict"]).text() == expected);
    assert!(sandbox.logs(&["s", "--strict"]) == expected);
}

#[test]
fn the_release_expires_no_stream_that_has_no_age_limit() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], "kept\n");
    let Some(mut prune) = released(&sandbox, &["prune"]) else { return };
    let Some(prune) = with_clock(&mut prune, "+3650d") else { return };
    output_of(prune, b"").exits(0);
    assert_eq!(sandbox.logs(&["s"]), "kept\n");
}

/// `FORMAT`, and the head and segments of `s`.
fn stored(sandbox: &Sandbox) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(sandbox.stream_dir("s")).unwrap().map(|entry| entry.unwrap().path());
    let files =
        paths.chain([sandbox.path("store/FORMAT")]).map(|it| (it.clone(), fs::read(it).unwrap()));
    files.filter(|(_, bytes)| !bytes.is_empty()).collect()
}

fn with_crc(bytes: &mut [u8], covered_before: &[u8]) {
    let (fields, crc) = bytes.split_last_chunk_mut().unwrap();
    *crc = crc32fast::hash(&[covered_before, fields].concat()).to_le_bytes();
}

/// Is given the bytes of `FORMAT`, the head and the segment.
type Upgrade = fn([&mut Vec<u8>; 3]);

/// Adds the segment's opening block once more, as version 2.
fn add_newer_block([_, head, segment]: [&mut Vec<u8>; 3]) {
    let mut header = segment[52..52 + HEADER_LEN].to_vec();
    header[4] = 2;
    let place = [1, segment.len() as u64].map(u64::to_le_bytes);
    with_crc(&mut header, &[&head[32..40], place.as_flattened()].concat());
    segment.extend(header);
}

const UPGRADES: [Upgrade; 6] = [
    |[format, ..]| *format = b"tailspool store 2\n".into(),
    |[_, head, _]| {
        head[7] = 2;
        with_crc(&mut head[..512], &[]);
    },
    |[_, head, _]| [7, 512 + 7].into_iter().for_each(|at| head[at] = 2),
    add_newer_block,
    |[format, head, segment]| {
        segment.extend(b"damage");
        add_newer_block([format, head, segment]);
    },
    |[.., segment]| segment.extend(b"\xf7TSB\x02 and another layout"),
];

#[test]
fn a_live_writer_that_meets_a_newer_format_changes_nothing_and_counts() {
    for (number, upgrade) in UPGRADES.into_iter().enumerate() {
        let sandbox = Sandbox::new();
        let mut recorder = sandbox.spawn(&["record", "s"]);
        recorder.write("before\n");
        await_seq(&sandbox, 1);

        let lock = sandbox.hold_append_lock("s");
        let (before, mut upgraded) = (stored(&sandbox), stored(&sandbox));
        let [format, segment, head] = Vec::from_iter(upgraded.values_mut()).try_into().unwrap();
        upgrade([format, head, segment]);
        upgraded.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
        drop(lock);
        recorder.write(numbered(1..=100));
        assert_eq!(recorder.finish().code(), Some(1), "{number}");
        assert!(recorder.stderr_lines().any(|line| line.contains("upgrade")), "{number}");
        for command in [&["logs", "s"][..], &["prune"], &["rm", "s"]] {
            assert!(sandbox.call(command).exits(1).stderr.contains("upgrade"), "{number}");
        }
        assert!(stored(&sandbox) == upgraded, "{number}");

        before.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
        let records = Value::from(sandbox.records(&["s"]));
        assert_eq!(pick(&records, &["reason", "lost"]), json!([[null, null], ["overflow", 100]]));
    }
}

#[test]
fn a_run_on_a_newer_stream_goes_on_and_only_force_removes_that() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], "before\n");
    let path = sandbox.stream_dir("s").join("head");
    let mut head = fs::read(&path).unwrap();
    UPGRADES[2]([&mut Vec::new(), &mut head, &mut Vec::new()]);
    fs::write(&path, &head).unwrap();
    let ran = sandbox.call(&["run", "--name", "s", "--", "sh", "-c", "echo on; exit 7"]).exits(7);
    assert!(ran.text() == "on\n" && ran.stderr.contains("newer tailspool"), "{}", ran.stderr);
    assert_eq!(fs::read(&path).unwrap(), head);
    sandbox.call(&["rm", "s", "--force"]).exits(0);
}

#[test]
fn without_a_boot_id_a_hole_in_what_was_not_synced_is_still_the_end() {
    let sandbox = Sandbox::new();
    let script = r#"
        mount --bind /dev/null /proc/sys/kernel/random/boot_id
        echo one | tailspool record s
        cp store/streams/s/head synced
        hole=$(cat store/streams/s/*.seg | wc -c)
        for line in two three; do echo $line | tailspool record s; done
        # As a power loss leaves it: the last block reached the disk, but not the head or the block before.
        cp synced store/streams/s/head
        dd if=/dev/zero of=$(echo store/streams/s/*.seg) bs=1 seek=$hole count=100 conv=notrunc 2>/dev/null
        echo four | tailspool record s
        tailspool logs s --json"#;
    if !command_works("mount namespaces", &["unshare", "-rm", "true"]) {
        return;
    }
    let ran =
        output_of(sandbox.program("unshare").args(["-rm", "sh", "-ec", script]), b"").exits(0);
    let said = |record: &Value| record.get("reason").unwrap_or(&record["text"]).clone();
    assert!(ran.json().iter().map(said).eq(["one", "interrupted", "four"]), "{}", ran.text());
}
