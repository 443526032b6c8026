//! `exec`, `shim` and `mcp`.

use serde_json::{Value, json};

use super::{CapMib, KIB, MIB, StandIn, Trial};

#[test]
fn exec_budget() {
    let trial = Trial::new(8 * KIB, CapMib(32));
    let within = trial.prints("letters $LIMIT > input; tailspool exec -- cat input");
    assert_eq!(within, "x".repeat(trial.limit));
    for input in ["letters $((LIMIT + 1))", "letters 64M", "seq 3000000"] {
        let digest = trial.prints(&format!("{input} | tailspool exec -- cat"));
        assert!(
            digest.len() <= trial.limit && digest.contains("`tailspool logs exec-"),
            "{digest}"
        );
    }
}

/// A script's start, which leaves a message of about this length in the file `line`.
fn user_message(length: usize) -> String {
    format!(
        r#"{{ printf '{{"type":"user","tool_use_result":"'; letters {length}; echo '"}}'; }} > line"#
    )
}

#[test]
fn shim_budget() {
    let trial = Trial::new(900 * KIB, CapMib(96));
    let relay =
        |length| trial.prints(&format!("{}; tailspool shim -- cat line", user_message(length)));
    assert!(relay(trial.limit - 40).ends_with("xx\"}\n"));
    for length in [trial.limit, 30 * MIB] {
        let line = relay(length);
        assert!(line.len() <= trial.limit && line.contains("`tailspool logs shim-"));
        serde_json::from_str::<Value>(&line).unwrap();
    }
}

#[test]
fn shim_line() {
    let trial = Trial::new(256 * MIB, CapMib(576));
    let script = "head -c $((LIMIT + 1)) /dev/zero | tailspool shim --no-mask -- cat | wc -c";
    let ran = trial.run(script).exits(0);
    assert_eq!(ran.text().trim().parse(), Ok(trial.limit + 1));
    assert!(ran.stderr.contains("is forwarded unchanged"), "{}", ran.stderr);
}

fn call(tool: &str, arguments: Value) -> Value {
    let params = json!({"name": tool, "arguments": arguments});
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
}

/// The answer of a proxy whose server gives one block of content, with so many letters as its last value.
fn proxied(trial: &Trial, block: &str, letters: usize) -> Value {
    let request = call("fetch", json!({}));
    let script = format!(
        r#"export -f letters
           answer() {{ read -r; printf '{{"jsonrpc":"2.0","id":1,"result":{{"content":[{{{block}:"'
             letters {letters}; echo '"}}]}}}}'; cat; }}
           export -f answer; echo '{request}' | tailspool mcp -- bash -c answer"#
    );
    trial.json(&script).remove(0)
}

const TEXT: &str = r#""type":"text","text""#;

#[test]
fn mcp_budget() {
    let trial = Trial::new(32 * KIB, CapMib(320));
    assert!(proxied(&trial, TEXT, trial.limit - 50)["result"]["_meta"].is_null());
    for length in [trial.limit, 32 * MIB] {
        let result = &proxied(&trial, TEXT, length)["result"];
        assert!(
            result.to_string().len() <= trial.limit
                && result["_meta"]["tailspool/stream"].is_string()
        );
    }
}

#[test]
fn mcp_media() {
    let trial = Trial::new(900 * KIB, CapMib(320));
    let image = r#""type":"image","mimeType":"image/png","data""#;
    let kinds = |length| proxied(&trial, image, length)["result"]["content"].to_string();
    assert!(kinds(trial.limit - KIB).contains(r#""type":"image""#));
    let note = kinds(trial.limit + 4);
    assert!(note.len() < 32 * KIB && note.contains("mcp-fetch-"), "{note}");
}

#[test]
fn mcp_message() {
    let trial = Trial::new(256 * MIB, CapMib(320));
    let error = proxied(&trial, TEXT, trial.limit)["error"].to_string();
    assert!(error.contains(&format!("{} MiB", trial.limit / MIB)), "{error}");
}

fn search(trial: &Trial, pattern: &str, context: usize) -> Value {
    let request =
        call("tailspool_search", json!({"stream": "s", "pattern": pattern, "context": context}));
    trial.json(&format!("echo '{request}' | tailspool mcp"))[0]["result"].take()
}

#[test]
fn mcp_search() {
    let trial = Trial::new(4 * KIB, CapMib(32));
    trial.sandbox.record(&["s"], "line\n");
    let is_error = |length| search(&trial, &"x".repeat(length), 0)["isError"] == true;
    assert!(!is_error(trial.limit) && is_error(trial.limit + 1));

    let trial = Trial::new(100, CapMib(32));
    trial.prints("seq 1000 | tailspool record s");
    let found = search(&trial, "^500$", usize::MAX / 2);
    let lines = found["content"][0]["text"].as_str().unwrap().lines();
    assert_eq!(lines.count(), 2 * trial.limit + 1, "{found}");
}

#[test]
fn exec_masked_away() {
    let trial = Trial::new(MIB, CapMib(32));
    let answer = |length: usize| {
        trial.prints(&format!(
            "{{ printf password=; noise {length} | tr -d '\\n'; }} > input; tailspool exec -- cat input"
        ))
    };
    assert_eq!(answer(trial.limit), "password=[redacted:password]");
    assert!(answer(trial.limit + 16 * KIB).contains("This is a digest"));
}

/// The events of a run in which a shim passes a call of each of these tools, and then all their results.
fn calls_in_a_run(trial: &Trial, tools: &[String]) -> Vec<Value> {
    let line =
        |kind, block| json!({"type": kind, "message": {"content": [block]}}).to_string() + "\n";
    let ids = (0..tools.len()).map(|id| id.to_string());
    let calls = ids.clone().zip(tools);
    let calls = calls
        .map(|(id, name)| line("assistant", json!({"type": "tool_use", "id": id, "name": name})));
    let results = ids.map(|id| line("user", json!({"type": "tool_result", "tool_use_id": id})));
    std::fs::write(trial.sandbox.path("lines"), String::from_iter(calls.chain(results))).unwrap();
    trial.json(
        "tailspool run --name s -- sh -c 'tailspool shim -- cat lines > passed'
         cmp lines passed; tailspool logs s --json --source shim",
    )
}

#[test]
fn tool_calls() {
    let trial = Trial::new(200, CapMib(32));
    let events = calls_in_a_run(&trial, &["x".repeat(trial.limit + 1)]);
    assert_eq!(events[0]["fields"]["tool"], "x".repeat(trial.limit));

    let trial = Trial::new(1024, CapMib(32));
    let events = calls_in_a_run(&trial, &vec!["Read".into(); trial.limit + 1]);
    assert_eq!([0, 1].map(|index| &events[index]["fields"]["tool"]), ["unknown", "Read"]);
}

#[test]
fn queued_tool_calls() {
    let trial = Trial::new(4096, CapMib(32));
    let calls = vec!["Read".into(); 8 * trial.limit];
    let records = calls_in_a_run(&trial, &calls);
    let count = |record: &Value| record["lost"].as_u64().unwrap_or(1) as usize;
    assert!(records.iter().all(|it| it["reason"] == "tool_call" || it["reason"] == "overflow"));
    assert_eq!(records.iter().map(count).sum::<usize>(), calls.len());
}

#[test]
fn mcp_redirects() {
    let trial = Trial::new(3, CapMib(32));
    // `/N` redirects N times.
    let server = StandIn::start(
        &trial,
        r#"left = int(path[1:])
status, headers = (307, {"location": f"/{left - 1}"}) if left else (200, {})
body = {"jsonrpc": "2.0", "id": 1, "result": {}}"#,
    );
    let answer = |redirects: usize| {
        let request = call("fetch", json!({}));
        trial
            .json(&format!("echo '{request}' | tailspool mcp --url {}/{redirects}", server.url))
            .remove(0)
    };
    assert_eq!(answer(trial.limit)["result"], json!({}));
    assert!(answer(trial.limit + 1)["error"].to_string().contains("redirects to"));
}
