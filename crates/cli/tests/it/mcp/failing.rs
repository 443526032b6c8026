//! A server on stdio that goes wrong yields an error, never a hang, and leaves no process behind.

use std::fs;
use std::path::Path;

use rustix::process::Signal;
use serde_json::json;
use testkit::{Sandbox, wait_for, wait_until};

use super::rig::{Client, answer, assert_error};

/// A step that leaves a process behind which holds the server's stdout open.
const LEAVE_A_PROCESS: &str = "sleep 600 & echo $! > pid";

#[track_caller]
fn assert_process_ends(sandbox: &Sandbox) {
    let pid = fs::read_to_string(sandbox.path("pid")).unwrap();
    wait_until("the process to end", || !Path::new("/proc").join(pid.trim()).exists());
}

#[test]
fn a_server_that_dies_fails_every_waiting_call() {
    let sandbox = Sandbox::new();
    let mut client = Client::of_scripted(&sandbox, &[]);
    client.send("tools/call", json!({"name": "unanswered"}));
    client.send(
        "ping",
        json!({"script": [{"run": LEAVE_A_PROCESS}, {"write": "{\"jsonrpc\":"}, {"exit": 3}]}),
    );
    for id in [1, 2] {
        let response = client.receive();
        assert_eq!(response["id"], id);
        assert_error(&response, "exit status 3");
    }
    assert_eq!(client.lines.next(), None);
    assert_eq!(client.process.finish().code(), Some(1));
    assert_process_ends(&sandbox);
}

#[test]
fn a_server_that_closes_its_output_fails_the_call() {
    let sandbox = Sandbox::new();
    let response = Client::of_scripted(&sandbox, &[]).script(json!([{"close": true}]));
    assert_error(&response, "has closed its stdin or stdout");
}

#[test]
fn a_server_that_cannot_start_or_ends_at_once_is_named() {
    let sandbox = Sandbox::new();
    let ran = sandbox.call(&["mcp", "--", "no-such-server"]).exits(1);
    assert!(ran.stderr.contains("cannot start the server \"no-such-server\""), "{}", ran.stderr);
    let mut client = Client::of(&sandbox, &["--", "sh", "-c", "echo no key >&2; exit 9"]);
    assert_error(&client.ask("initialize", json!({})), "exit status 9");
    assert_eq!(client.process.stderr_lines().next().unwrap(), "no key");
}

#[test]
fn junk_never_reaches_the_client_and_fails_only_the_call_whose_answer_it_is() {
    let sandbox = Sandbox::new();
    let mut client = Client::of_scripted(&sandbox, &[]);
    let junk = "Server ready!\n{\"level\":\"warn\",\"id\":$ID,\"error\":\"slow\"}\n[1]\n";
    assert_eq!(client.script(json!([{"write": junk}, answer()]))["result"], json!({}));
    assert!(client.process.stderr_lines().next().unwrap().ends_with("not JSON-RPC: Server ready!"));

    let working = client.send("tools/call", json!({"name": "a"}));
    let broken = json!({"write": "{\"jsonrpc\":\"2.0\",\"id\":$ID,\"result\":{\"n\":NaN}}\n"});
    let failure = client.script(json!([broken]));
    assert_error(&failure, "not valid JSON-RPC");

    // A late answer to the failed call is not passed on as a second one.
    let late = |id| json!({"jsonrpc": "2.0", "id": id, "result": {}});
    let answers = format!("{}\n{}\n", late(failure["id"].as_u64().unwrap()), late(working));
    client.send("ping", json!({"script": [{"write": answers}]}));
    assert_eq!(client.receive(), late(working));
}

#[test]
fn a_message_past_256_mib_fails_the_call_before_it_ends() {
    let sandbox = Sandbox::new();
    let mut client = Client::of_scripted(&sandbox, &[]);
    let response = client.script(json!([{"write": "{\"result\":\""}, {"flood": 257 << 20}]));
    assert_error(&response, "over the limit of 256 MiB");
    assert_eq!(client.script(json!([{"write": "\"}\n"}, answer()]))["result"], json!({}));
}

#[test]
fn however_the_proxy_ends_a_stubborn_server_ends_too() {
    for signal in [None, Some(Signal::TERM), Some(Signal::KILL)] {
        let sandbox = Sandbox::new();
        let stubborn = "trap '' TERM; echo $$ > pid.new; mv pid.new pid; exec sleep 600";
        let mut client = Client::of(&sandbox, &["--", "sh", "-c", stubborn]);
        wait_for("the server", || fs::metadata(sandbox.path("pid")).ok());
        signal.inspect(|&signal| client.process.signal(signal));
        assert_eq!(client.process.finish().success(), signal.is_none());
        assert_process_ends(&sandbox);
    }
}

#[test]
fn wrong_calls_exit_2() {
    let sandbox = Sandbox::new();
    for (args, advice) in [
        (&["--budget", "100"][..], "at least 1KiB"),
        (&["--url", "ftp://127.0.0.1"], "http:// or https://"),
        (&["--url", "http://127.0.0.1", "--", "cat"], "cannot be used with"),
        (&["--url", "http://127.0.0.1", "--bearer-env", "UNSET"], "is not set"),
        (&["--url", "http://127.0.0.1", "--header-env", "a b=HOME"], "not a valid header name"),
        (&["--bearer-env", "HOME", "--", "cat"], "need --url"),
        (&["--name", "a"], "required"),
    ] {
        let ran = sandbox.call(&[&["mcp"], args].concat()).exits(2);
        assert!(ran.stderr.contains(advice), "{}", ran.stderr);
    }
}

#[test]
fn junk_before_the_first_request_or_with_no_line_end_is_no_hang() {
    let sandbox = Sandbox::new();
    let [mut early, mut prompting] = ["echo Usage:", "read _; printf 'Proceed? (y) '"]
        .map(|junk| Client::of(&sandbox, &["--", "sh", "-c", &format!("{junk}; cat >/dev/null")]));
    assert!(early.process.stderr_lines().next().unwrap().ends_with("Usage:"));
    early.send("ping", json!({}));
    prompting.send("ping", json!({}));
    for mut client in [early, prompting] {
        assert_error(&client.receive(), "not JSON-RPC");
    }
}

#[test]
fn an_answer_on_the_line_of_a_log_fails_only_its_own_call() {
    let sandbox = Sandbox::new();
    let mut client = Client::of_scripted(&sandbox, &[]);
    let copy = json!({"write": "Sending {\"jsonrpc\":\"2.0\",\"id\":$ID,\"result\":1}\n"});
    assert_eq!(client.script(json!([copy, answer()]))["result"], json!({}));

    let echo = json!({"write": "Got {\"jsonrpc\":\"2.0\",\"id\":$ID,\"method\":\"a\"}\n"});
    let working = client.send("tools/call", json!({"name": "a", "script": [echo]}));
    let failure = client.script(json!([{"write": "Step {1} of 1... "}, answer()]));
    assert_error(&failure, "on the same line as other text");

    let late = json!({"jsonrpc": "2.0", "id": working, "result": {}});
    client.send("ping", json!({"script": [{"write": format!("{late}\n")}]}));
    assert_eq!(client.receive(), late);
}

#[test]
fn a_log_line_fails_no_call_however_long_that_takes() {
    let sandbox = Sandbox::new();
    let logs = json!({"name": "slow", "script": [{"write": "working\n"}]});
    let calls = [false, true].map(|has_spoken| {
        let mut client = Client::of_scripted(&sandbox, &[]);
        let mut ids = Vec::new();
        if has_spoken {
            client.script(json!([answer()]));
            ids.push(client.send("ping", json!({})));
        }
        ids.push(client.send("tools/call", json!({"name": "quiet"})));
        ids.push(client.send("tools/call", logs.clone()));
        assert!(client.process.stderr_lines().next().unwrap().ends_with("working"));
        (client, ids)
    });

    // Any timeout as short as this one has run out with it.
    assert_error(&Client::of_scripted(&sandbox, &[]).ask("ping", logs), "not JSON-RPC");
    for (mut client, ids) in calls {
        for id in ids {
            let late = json!({"jsonrpc": "2.0", "id": id, "result": {}});
            client.send("tools/call", json!({"script": [{"write": format!("{late}\n")}]}));
            assert_eq!(client.receive(), late);
        }
    }
}

#[test]
fn a_request_past_256_mib_is_refused_by_its_id() {
    for args in [&[][..], &["--", "cat"]] {
        let sandbox = Sandbox::new();
        let mut client = Client::of(&sandbox, args);
        client.process.write(r#"{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"a":""#);
        (0..256).for_each(|_| client.process.write(vec![b'x'; 1 << 20]));
        let response = client.receive();
        assert_eq!(response["id"], 7);
        assert_error(&response, "256 MiB");
    }
}
