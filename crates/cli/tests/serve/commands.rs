//! With `--server` the commands print what they print on the server's own store.

use std::path::Path;
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};
use testkit::http::HttpClient;
use testkit::{
    Output, Process, Sandbox, TestServer, fake_token, noise, numbered, output_of, skip, wait_until,
};

/// A machine with no store, pointed at the server by its environment.
struct Elsewhere(Sandbox, HttpClient);

impl Elsewhere {
    fn command(&self, line: &str) -> Command {
        let mut command = self.0.command(&Vec::from_iter(line.split(' ')));
        command.env("TAILSPOOL_SERVER", &self.1.url).env("TAILSPOOL_TOKEN", &self.1.token);
        command
    }

    fn call(&self, line: &str) -> Output {
        output_of(&mut self.command(line), b"")
    }
}

#[test]
fn reading_commands_print_the_same_on_either_side() {
    let server = TestServer::new();
    let script = r"seq 30000; printf 'error: bad \377\n' >&2; head -c 700000 /dev/zero | tr '\0' '\1'; printf '\nlast'; exit 1";
    server
        .sandbox
        .call(&[
            "run",
            "--name",
            "s",
            "--restarts",
            "1",
            "--backoff",
            "1ms",
            "--",
            "sh",
            "-c",
            script,
        ])
        .exits(1);
    server.sandbox.record(&["t", "--max-size", "1MiB", "--label", "k=v"], noise(3 << 20));
    let remote = Elsewhere(Sandbox::new(), server.admin.clone());
    for line in [
        "logs s --raw",
        "logs s -t --level error",
        "logs s --previous -n 3 --source supervisor --source stderr",
        "logs s --json --grep ^2999.$ -C 2",
        "logs s --grep ERROR -i",
        "logs s --max-bytes 5KiB",
        "logs t --strict",
        "logs t s -n 1 --json",
        "export t",
        "export s --grep ^2999.$",
        "export s --format text -t --from 29990",
        "ls --label k=v",
        "ls --json --label k=v",
        "token list",
        "token list --json",
    ] {
        let (here, there) =
            (server.sandbox.call(&Vec::from_iter(line.split(' '))), remote.call(line));
        assert_eq!(
            (there.status.code(), &there.stderr),
            (here.status.code(), &here.stderr),
            "{line}"
        );
        assert!(there.stdout == here.stdout && !here.stdout.is_empty(), "{line}");
    }
    assert!(remote.call("logs missing").exits(1).stderr.contains("no stream named missing"));
    let misspelt = remote.call(&format!("logs s --server {}/api", server.url)).exits(1);
    assert!(misspelt.stderr.contains("no such route"), "{}", misspelt.stderr);
    assert!(remote.call("logs").exits(2).stderr.contains("name a stream"));
    assert_eq!(remote.call("ls --dir .").exits(0).text(), "");
    assert!(!remote.0.path("store").exists());
}

#[test]
fn a_long_export_counts_its_bytes_on_a_terminal() {
    if !["/usr/bin/faketime", "/usr/bin/script"].iter().all(|path| Path::new(path).exists()) {
        return skip("faketime and script");
    }
    let server = TestServer::new();
    server.sandbox.record(&["s"], "line\n".repeat(30_000));
    // Each look at the clock takes a tenth of a second.
    let call = "faketime -f '@2026-01-01 00:00:00 i0.1' tailspool export s -o out";
    let mut script = server.sandbox.program("script");
    script.args(["-qec", call, "/dev/null"]).env("TERM", "xterm");
    script.env("TAILSPOOL_SERVER", &server.url).env("TAILSPOOL_TOKEN", &server.token);
    let shown = output_of(&mut script, b"").exits(0);
    let shown = shown.text();
    assert!(shown.contains("Exported ") && shown.ends_with("\r\x1b[2K"), "{shown:?}");
}

#[test]
fn a_cursor_file_goes_on_exactly_even_inside_a_page_or_a_record() {
    let server = TestServer::new();
    let text = numbered(0..3000) + &"long ".repeat(20_000) + "\nend\n";
    server.sandbox.record(&["s"], &text);
    let (remote, mut printed) = (Elsewhere(Sandbox::new(), server.admin.clone()), String::new());
    while printed.len() < text.len() {
        let ran = remote.call("logs s --raw --max-bytes 15KiB --cursor-file place").exits(0);
        assert!((1..=15 << 10).contains(&ran.stdout.len()));
        printed += ran.text();
    }
    assert!(printed == text);
    assert_eq!(remote.call("logs s --cursor-file place").exits(0).text(), "");
    remote.call("logs s --cursor-file place --grep x").exits(2);
}

#[test]
fn writing_commands_act_on_the_server() {
    let (server, secret) = (TestServer::with("", &["--no-mask"]), fake_token(1));
    let remote = Elsewhere(Sandbox::new(), server.admin.clone());
    remote.call(&format!("event s deployed {secret} --field k=v --level warn")).exits(0);
    let event = &server.records("s", "")[0];
    assert_eq!(
        [&event["reason"], &event["source"], &event["level"], &event["fields"]["k"]],
        ["deployed", "user", "warn", "v"]
    );
    assert!(event["text"].as_str().unwrap().starts_with("[redacted:"));

    server.sandbox.record(&["s"], "{\"prompt\":\"x\"}\n");
    let token = remote.call("token create viewer --scope read --streams s --expires 1h").exits(0);
    let viewer = Elsewhere(Sandbox::new(), HttpClient::new(&server.url, token.text().trim()));
    assert!(viewer.call("logs s").exits(0).text().contains("[withheld] 1 record"));
    assert!(viewer.call("logs s --raw").exits(0).stderr.contains("withheld"));
    assert!(viewer.call("rm s").exits(1).stderr.contains("`admin`"));
    remote.call("token revoke viewer").exits(0);
    assert!(viewer.call("ls").exits(1).stderr.contains("revoked"));
    remote.call("rm s").exits(0);
    assert!(server.sandbox.status("s").is_null());
}

#[test]
fn a_follower_waits_out_a_missing_stream_a_restart_and_a_rate_limit() {
    let mut server = TestServer::with("", &["--rate-limit", "1"]);
    let remote = Elsewhere(Sandbox::new(), server.admin.clone());
    let mut follower = Process::start(&mut remote.command("logs s --until-exit --source stdout"));
    let (mut lines, mut notices) = (follower.stdout_lines(), follower.stderr_lines());
    assert!(notices.next().unwrap().contains("waiting for it"));
    let mut run = server.sandbox.spawn(&["run", "--name", "s", "--", "cat"]);
    for (number, signal) in [Signal::KILL, Signal::TERM, Signal::KILL].into_iter().enumerate() {
        run.write(format!("{number}\n"));
        assert_eq!(lines.next(), Some(number.to_string()));
        server.restart(signal);
        wait_until("the limit", || {
            server
                .try_call("GET", "/v1/streams", &[], b"")
                .is_some_and(|answer| answer.status == 429)
        });
    }
    run.write("last\n");
    run.finish();
    assert_eq!(Vec::from_iter(lines), ["last"]);
    assert!(follower.finish().success());
}

#[test]
fn a_follower_asks_for_a_missing_stream_only_now_and_then() {
    let server = TestServer::new();
    let remote = Elsewhere(Sandbox::new(), server.admin.clone());
    let started = std::time::Instant::now();
    let mut follower = Process::start(&mut remote.command("logs s -f"));
    assert!(follower.stderr_lines().next().unwrap().contains("waiting for it"));
    wait_until("three tries", || {
        server.metric("tailspool_problems_total{code=\"not_found\"}") >= 3
    });
    assert!(started.elapsed().as_secs() >= 1);
}

#[test]
fn the_mcp_tools_page_and_search_a_server() {
    let served = TestServer::new();
    let text = numbered(0..5000);
    served.sandbox.record(&["s"], &text);
    let remote = Elsewhere(Sandbox::new(), served.admin.clone());
    let mut server = Process::start(&mut remote.command("mcp --budget 8KiB"));
    let mut answers = server.stdout_lines();
    let mut ask = |method: &str, params: Value| {
        server.write(format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        ));
        serde_json::from_str::<Value>(&answers.next().unwrap()).unwrap()["result"].take()
    };
    ask(
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}),
    );
    let mut call = |name: &str, arguments: Value| {
        ask("tools/call", json!({"name": name, "arguments": arguments}))
    };
    assert!(call("tailspool_list", json!({})).to_string().contains("idle"));
    assert!(
        call("tailspool_search", json!({"stream": "s", "pattern": "4321"}))
            .to_string()
            .contains("line 4321")
    );
    let (mut read, mut cursor) = (String::new(), Value::Null);
    while read.is_empty() || !cursor.is_null() {
        let page = call("tailspool_read", json!({"stream": "s", "cursor": cursor}));
        assert!(page.to_string().len() <= 8192);
        let lines = page["content"][0]["text"]
            .as_str()
            .unwrap()
            .lines()
            .filter(|line| line.starts_with("line"));
        read.extend(lines.map(|line| format!("{line}\n")));
        cursor = page["_meta"]["tailspool/cursor"].clone();
    }
    assert!(read == text);
}
