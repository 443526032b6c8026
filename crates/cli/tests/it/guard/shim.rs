//! The shim's own rules, with a shell for the CLI and the test for the SDK.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};
use testkit::{Output, Sandbox, fake_token, is_alive, output_of, wait_until};

use super::{shell, stream_in};

const BUDGET: usize = 16 * 1024;

/// What the SDK gets when the CLI sends these bytes.
fn relay(sandbox: &Sandbox, sent: impl AsRef<[u8]>) -> Output {
    output_of(&mut sandbox.command(&["shim", "--budget", "16KiB", "--", "cat"]), sent.as_ref())
        .exits(0)
}

fn bulk() -> String {
    "\"é\\\n".repeat(10_000)
}

#[test]
fn lines_within_the_budget_pass_byte_for_byte_both_ways_and_store_nothing() {
    let sandbox = Sandbox::new();
    let full = format!("{{\"a\":\"{}\"}}\n", "x".repeat(BUDGET - 9));
    let token =
        format!("{{ \"type\" : \"user\", \"n\": 1.50, \"key\": \"{}\" }}\r\n", fake_token(1));
    let sent =
        [full.as_bytes(), token.as_bytes(), b"\n\xff junk\n{broken\n{\"no\":\"end\"}"].concat();
    let ran = relay(&sandbox, &sent);
    assert!(ran.stdout == sent && ran.stderr.is_empty() && !sandbox.path("store").exists());
}

#[test]
fn bulk_of_any_shape_is_bounded_and_its_original_is_masked() {
    let (sandbox, token) = (Sandbox::new(), fake_token(1));
    let blocks: Value =
        (0..5000).map(|n| json!({ "type": "text", "text": n.to_string() })).collect();
    let keys: Value = (0..5000).map(|n| (n.to_string(), json!([n, n]))).collect();
    let thinking = json!({ "type": "thinking", "thinking": bulk(), "signature": "s".repeat(9000) });
    let sent = [
        json!({ "type": "user", "message": { "content": format!("{token} {}", bulk()) } }),
        json!({ "type": "user", "message": { "content": blocks } }),
        json!({ "type": "user", "message": { "content": [] }, "tool_use_result": keys }),
        json!({ "type": "assistant", "message": { "model": "m", "content": [thinking] } }),
        json!({ "type": "stream_event", "uuid": "u", "event": { "delta": { "text": bulk() } } }),
        json!({ "type": "not yet invented", "message": bulk(), "more": [[bulk()], bulk()] }),
        json!({ "type": "system", "message": { "content": bulk() } }),
        json!({ "type": "assistant", "message": { "content": [], "not_yet_invented": bulk() } }),
    ];
    let ran = relay(&sandbox, sent.iter().map(|line| format!("{line}\n")).collect::<String>());
    assert!(ran.text().lines().all(|line| line.len() < BUDGET && line.contains("bytes left out")));
    let got = ran.json();
    let keys = |message: &Value| message.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert_eq!(got.iter().map(keys).collect::<Vec<_>>(), sent.iter().map(keys).collect::<Vec<_>>());
    let blocks = got[1]["message"]["content"].as_array().unwrap();
    assert!(blocks.iter().all(|block| block["type"] == "text" && block["text"].is_string()));
    assert_eq!(got[3]["message"]["content"][0]["signature"], thinking["signature"]);

    assert!(ran.text().contains(&token));
    let kept = sandbox.logs(&[stream_in(ran.text()), "--raw"]);
    assert!(kept.contains("[redacted:") && !kept.contains(&token));
}

#[test]
fn many_calls_in_one_message_all_keep_their_ids() {
    let calls = |id: &str, bulk: &str| -> Value {
        let input = json!({ "content": "a line\n".repeat(1500) });
        (0..100).map(|n| json!({ "type": "any", id: n.to_string(), bulk: input })).collect()
    };
    let sent = [
        json!({ "type": "assistant", "message": { "content": calls("id", "input") } }),
        json!({ "type": "user", "message": { "content": calls("tool_use_id", "content") } }),
        json!({ "type": "result", "permission_denials": calls("tool_use_id", "tool_input") }),
    ];
    let sent: String = sent.iter().map(|line| format!("{line}\n")).collect();
    let ran = output_of(&mut Sandbox::new().command(&["shim", "--", "cat"]), sent.as_bytes());
    let ran = ran.exits(0);
    let seen =
        ran.text().lines().map(|line| (line.len() < 900 << 10, line.matches("id\":").count()));
    assert_eq!(seen.collect::<Vec<_>>(), [(true, 100); 3]);
}

#[test]
fn a_line_that_is_no_message_is_cut_short_and_ends_as_it_did() {
    let broken = format!("{{\"a\":\"{}", "é".repeat(BUDGET));
    let ran = relay(&Sandbox::new(), format!("{}\n{broken}\n{broken}", "é".repeat(BUDGET)));
    let lines: Vec<_> = ran.text().split('\n').collect();
    assert_eq!(lines.len(), 3);
    assert!(lines.iter().all(|line| line.len() < BUDGET && line.ends_with("`]")));
}

#[test]
fn a_cli_whose_sdk_has_gone_is_stopped() {
    let sandbox = Sandbox::new();
    let script = "{ tailspool shim -- yes; echo $? >status; } | head -n 1";
    assert_eq!(shell(&sandbox, script).exits(0).text(), "y\n");
    assert_eq!(fs::read_to_string(sandbox.path("status")).unwrap(), "143\n");
}

#[test]
fn what_a_cut_would_damage_passes_whole_with_a_notice() {
    let request = json!({ "subtype": "mcp_message", "message": { "params": bulk() } });
    let sent = [
        json!({ "type": "transcript_mirror", "entries": [bulk()] }),
        json!({ "type": "control_response", "response": { "response": bulk() } }),
        json!({ "type": "control_request", "request_id": "r", "request": request }),
        json!({ "type": "result", "structured_output": { "report": bulk() } }),
        json!({ "type": "result", "deferred_tool_use": { "input": { "content": bulk() } } }),
    ];
    let sent: String = sent.iter().map(|line| format!("{line}\n")).collect();
    let ran = relay(&Sandbox::new(), &sent);
    assert!(ran.text() == sent);
    assert_eq!(ran.stderr.matches("is forwarded unchanged").count(), 5, "{}", ran.stderr);
}

#[test]
fn a_failed_store_changes_only_the_note() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("store"), "").unwrap();
    let ran =
        relay(&sandbox, format!("{}\n", json!({ "type": "user", "tool_use_result": bulk() })));
    assert!(ran.stdout.len() <= BUDGET && ran.stderr.contains("cannot keep"));
    assert!(ran.json()[0]["tool_use_result"].as_str().unwrap().ends_with("was not kept]"));
}

#[test]
fn a_refusal_waits_for_the_end_of_the_line_that_the_sdk_is_sending() {
    let sandbox = Sandbox::new();
    let input = json!({ "hook_event_name": "NotYetInvented", "prompt": bulk() });
    let request = json!({ "subtype": "hook_callback", "input": input });
    let request = json!({ "type": "control_request", "request_id": "r\"1", "request": request });
    fs::write(sandbox.path("request"), format!("{request}\n")).unwrap();
    let cli = "dd bs=1 count=5 2>/dev/null >start; cat request; echo asked; cat";
    let mut shim = sandbox.spawn(&["shim", "--budget", "16KiB", "--", "sh", "-c", cli]);
    let mut lines = shim.stdout_lines();
    shim.write("begun and ");
    assert_eq!(lines.next().unwrap(), "asked");
    shim.write("ended\n");
    assert_eq!(lines.next().unwrap(), " and ended");
    let refusal: Value = serde_json::from_str(&lines.next().unwrap()).unwrap();
    assert_eq!(refusal["response"]["request_id"], "r\"1");
    assert_eq!(refusal["response"]["response"]["decision"], "block");
    assert!(shim.finish().success());
}

#[test]
fn each_step_of_the_sdks_shutdown_reaches_the_cli() {
    let sandbox = Sandbox::new();
    let cli = "trap 'exit 9' TERM; echo $$; cat; echo ended >&2; while :; do sleep 0.05; done";
    for signal in [Signal::TERM, Signal::KILL] {
        let mut shim = sandbox.spawn(&["shim", "--", "sh", "-c", cli]);
        let pid = shim.stdout_lines().next().unwrap().parse().unwrap();
        drop(shim.child.stdin.take());
        let mut stderr = shim.stderr_lines();
        assert_eq!(stderr.next().unwrap(), "ended");
        shim.signal(signal);
        assert_eq!(shim.finish().code(), (signal == Signal::TERM).then_some(9));
        wait_until("the CLI to end", || !is_alive(pid));
    }
    sandbox.call(&["shim", "--", "no-such-cli"]).exits(127);
}

#[test]
fn the_flag_for_a_resume_is_added_only_where_the_cli_takes_it() {
    let added = |flags: &str, args: &str| {
        let call = format!("shim {flags} -- echo {args}");
        let ran = Sandbox::new().call(&call.split_whitespace().collect::<Vec<_>>()).exits(0);
        ran.text().trim_end() != args
    };
    let resume = "--input-format stream-json --continue";
    assert!(added("", resume) && added("", "--resume=s --input-format=stream-json"));
    assert!(!added("--no-await-initialize", resume) && !added("", "--resume s"));
    assert!(!added("", &format!("{resume} --sdk-url=u")));
    assert!(!added("", &format!("{resume} --await-initialize")));
}
