//! `logs` merges more streams than it may have descriptors, from a store and from a server.

use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use tailspool::{Client, NewRecord};
use testkit::{Process, TestServer, output_of};

const STREAMS: u64 = 300;
const MAX_DESCRIPTORS: &str = "--nofile=128:128";

struct ManyStreams {
    server: TestServer,
    client: Client,
    /// Of every line, in order of time.
    lines: Vec<(u64, String)>,
}

impl ManyStreams {
    /// The streams take turns. Some hold more than a suspended reader keeps.
    fn new() -> Self {
        let server = TestServer::new();
        let client = Client::remote(&server.admin.url, &server.admin.token).unwrap();
        let mut many = Self { server, client, lines: Vec::new() };
        for stream in 0..STREAMS {
            many.append(stream, 0..if stream % 6 == 0 { 40 } else { 3 });
        }
        many.lines.sort();
        many
    }

    /// Returns the last line. The streams that are named last come first in each turn.
    fn append(&mut self, stream: u64, turns: std::ops::Range<u64>) -> String {
        let mut records = Vec::new();
        for turn in turns {
            let time = turn * STREAMS + (STREAMS - stream);
            let text =
                format!("{stream}/{turn}{}", " filler".repeat(if turn > 2 { 600 } else { 0 }));
            records.push(NewRecord::line(&*text).time(UNIX_EPOCH + Duration::from_secs(time)));
            self.lines.push((time, text));
        }
        self.client.append(&format!("s{stream}"), &records).unwrap();
        self.lines.last().unwrap().1.clone()
    }

    fn logs(&self, is_remote: bool, flags: &[&str]) -> Command {
        let mut command = self.server.sandbox.program("prlimit");
        command.args([MAX_DESCRIPTORS, "tailspool", "logs", "--raw"]).args(flags);
        command.args((0..STREAMS).map(|stream| format!("s{stream}")));
        if is_remote {
            command.args(["--server", &self.server.admin.url]);
            command.env("TAILSPOOL_TOKEN", &self.server.admin.token);
        }
        command
    }

    fn printed(&self, is_remote: bool, flags: &[&str]) -> String {
        output_of(&mut self.logs(is_remote, flags), b"").exits(0).text().into()
    }

    fn expected(&self, is_wanted: impl Fn(&str) -> bool) -> String {
        let wanted = self.lines.iter().filter(|(_, text)| is_wanted(text));
        wanted.map(|(_, text)| format!("{text}\n")).collect()
    }
}

#[test]
fn many_streams_are_merged_in_order_with_few_descriptors() {
    let many = ManyStreams::new();
    let is_last = |text: &str| {
        let (stream, rest) = text.split_once('/').unwrap();
        if stream.parse::<u64>().unwrap() % 6 == 0 { rest.starts_with("39") } else { rest == "2" }
    };
    for (is_remote, cursors) in [(false, "local.cursors"), (true, "remote.cursors")] {
        let printed = |flags: &[&str]| many.printed(is_remote, flags);
        assert!(printed(&[]) == many.expected(|_| true), "remote: {is_remote}");
        assert!(printed(&["-n", "1"]) == many.expected(is_last), "remote: {is_remote}");
        let found = printed(&["--grep", "/3"]);
        assert!(found == many.expected(|text| text.contains("/3")), "remote: {is_remote}");

        let start = printed(&["--cursor-file", cursors, "--max-bytes", "1MiB"]);
        let rest = printed(&["--cursor-file", cursors]);
        assert!(!start.is_empty() && !rest.is_empty());
        assert!(start + &rest == many.expected(|_| true), "remote: {is_remote}");
    }
}

#[test]
fn many_streams_are_followed_with_few_descriptors_and_threads() {
    let mut many = ManyStreams::new();
    for (is_remote, turn) in [(false, 40), (true, 41)] {
        let mut follower = Process::start(&mut many.logs(is_remote, &["--follow"]));
        let mut lines = follower.stdout_lines();
        many.lines.sort();
        for (time, text) in &many.lines {
            assert!(lines.next().as_ref() == Some(text), "remote: {is_remote}, time: {time}");
        }
        for stream in [0, STREAMS / 2, STREAMS - 1] {
            let added = many.append(stream, turn..turn + 1);
            assert!(lines.next() == Some(added), "remote: {is_remote}, stream: {stream}");
        }
        assert!(std::fs::read_dir(follower.proc_file("task")).unwrap().count() < 8);
    }
}

#[test]
fn a_polled_stream_is_followed_through_a_restart_of_the_server() {
    let mut many = ManyStreams::new();
    let mut follower = Process::start(&mut many.logs(true, &["--follow", "-n", "1"]));
    let mut lines = follower.stdout_lines();
    assert_eq!(lines.by_ref().take(STREAMS as usize).count(), STREAMS as usize);
    many.server.restart(rustix::process::Signal::KILL);
    let added = many.append(7, 50..51);
    assert!(lines.next() == Some(added));
}
