//! What the proxy passes, what it adds, and whose results it reaches.

use std::fs;

use serde_json::{Value, json};
use testkit::{Sandbox, binary, fake_token, output_of};

use super::rig::{
    BUDGET, Client, answer, haystack, script, scripted_proxy, size, stream_of, text_of, text_result,
};

fn names(list: &Value) -> Vec<&str> {
    list["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[test]
fn messages_within_the_budget_pass_byte_for_byte_and_unmasked() {
    let sandbox = Sandbox::new();
    let token = fake_token(1);
    let output = format!(
        "{{\"method\":\"notifications/progress\", \"jsonrpc\":\"2.0\",\"params\":{{\"progress\":1.0e0}}}}\n\
         {{\"jsonrpc\":\"2.0\",\"id\":\"a\",\"method\":\"roots/list\"}}\r\n \
         {{ \"result\" : {{\"content\":[{{\"type\":\"text\",\"text\":\"{token} \\u00e9\\ud83d\"}}],\
         \"n\":12345678901234567890123}}, \"id\":\"\\u0061\",\"jsonrpc\":\"2.0\",\"new\":true}}\n"
    );
    let input = format!(
        "{{\"params\": {{\"name\":\"x\",\"script\":{}}},  \"method\":\"tools/call\",\"id\":\"a\",\"jsonrpc\":\"2.0\"}}\n\
         {{\"jsonrpc\":\"2.0\", \"id\":\"a\",\"result\":{{\"roots\":[]}}}}\r\n\
         {{\"jsonrpc\":\"2.0\",\"method\":\"notifications/cancelled\",\"params\":{{\"requestId\":7}} }}\n",
        json!([{"write": output}])
    );
    let ran = output_of(&mut scripted_proxy(&sandbox, &[]), input.as_bytes()).exits(0);
    assert_eq!((ran.text(), &*ran.stderr), (&*output, ""));
    assert_eq!(fs::read_to_string(sandbox.path("received")).unwrap(), input);
    assert_eq!(sandbox.call(&["ls"]).text(), "");
}

#[test]
fn the_tool_list_loses_output_schemas_and_gains_our_tools_once() {
    let sandbox = Sandbox::new();
    let mut client = Client::of_scripted(&sandbox, &[]);
    let tool = json!({"name": "a", "description": "d".repeat(BUDGET), "inputSchema": {}, "new": 1});
    let mut page = json!({"tools": [tool], "nextCursor": "2", "ttlMs": 5});
    page["tools"][0]["outputSchema"] = json!({"type": "object"});
    let first = client.relay(&sandbox, "tools/list", &page);
    assert_eq!(names(&first), ["a", "tailspool_read", "tailspool_search"]);
    assert_eq!(
        (&first["tools"][0], &first["nextCursor"], &first["ttlMs"]),
        (&tool, &json!("2"), &json!(5))
    );
    let second =
        client.ask("tools/list", json!({"cursor": "2", "script": [{"result": "result.json"}]}));
    assert_eq!(names(&second["result"]), ["a"]);
}

#[test]
fn a_server_without_tools_gains_ours() {
    let sandbox = Sandbox::new();
    let mut client = Client::of_scripted(&sandbox, &[]);
    let result = client.relay(&sandbox, "initialize", &json!({"capabilities": {"resources": {}}}));
    assert_eq!(result["capabilities"], json!({"resources": {}, "tools": {}}));
    let unknown =
        "{\"jsonrpc\":\"2.0\",\"id\":$ID,\"error\":{\"code\":-32601,\"message\":\"no\"}}\n";
    let list = client.ask("tools/list", json!({"script": [{"write": unknown}]}));
    assert_eq!(names(&list["result"]), ["tailspool_read", "tailspool_search"]);
}

#[test]
fn the_tools_reach_this_servers_results_after_a_restart_and_nothing_else() {
    let sandbox = Sandbox::new();
    sandbox.record(&["private"], "not for this agent\n");
    let text = haystack(100_000);
    let cut = |flags| {
        Client::of_scripted(&sandbox, flags).relay(&sandbox, "tools/call", &text_result(&text))
    };
    let (own, named) = (cut(&[]), cut(&["--name", "other"]));

    let mut restarted = Client::of_scripted(&sandbox, &[]);
    assert!(restarted.kept(&own) == text);
    let missing = restarted.call("tailspool_read", json!({"stream": "missing"}));
    assert_eq!(missing["isError"], true);
    for stream in ["private", stream_of(&named)] {
        assert_eq!(restarted.call("tailspool_read", json!({"stream": stream})), missing);
        assert_eq!(
            restarted.call("tailspool_search", json!({"stream": stream, "pattern": "."})),
            missing
        );
    }

    let mut elsewhere = Client::start(scripted_proxy(&sandbox, &[]).current_dir("/"));
    assert_eq!(elsewhere.call("tailspool_read", json!({"stream": stream_of(&own)})), missing);
    let mut upgraded = Client::of(&sandbox, &["--name", "other", "--", "cat"]);
    assert!(upgraded.kept(&named) == text);
}

#[test]
fn our_own_server_can_be_guarded() {
    let sandbox = Sandbox::new();
    sandbox.record(&["inner"], "hello\n");
    let mut client = Client::of(&sandbox, &["--", binary(), "mcp"]);
    let list = client.ask("tools/list", json!({}));
    assert_eq!(
        names(&list["result"]),
        [
            "tailspool_list",
            "tailspool_summary",
            "tailspool_runs",
            "tailspool_failures",
            "tailspool_usage",
            "tailspool_read",
            "tailspool_search"
        ]
    );
    assert!(
        text_of(&client.call("tailspool_read", json!({"stream": "inner"}))).starts_with("hello\n")
    );
}

#[test]
fn results_in_a_batch_are_bounded_one_by_one() {
    let sandbox = Sandbox::new();
    let mut client = Client::of_scripted(&sandbox, &[]);
    let response =
        |id, text: &str| json!({"jsonrpc": "2.0", "id": id, "result": text_result(text)});
    let answers = json!([response(1, "small"), response(2, &haystack(100_000))]);
    let call =
        |id, params| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
    let last = json!({"name": "b", "script": [{"write": format!("{answers}\n")}]});
    client.process.write(format!("{}\n", json!([call(1, json!({"name": "a"})), call(2, last)])));
    let received = client.receive();
    assert_eq!(received[0], answers[0]);
    assert!(size(&received[1]["result"]) <= BUDGET);
    assert!(client.kept(&received[1]["result"]) == haystack(100_000));
}

#[test]
fn inside_a_run_each_call_is_an_event_and_kept_results_have_its_labels() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.command(&["run", "--name", "agent", "--label", "team=a", "--"]);
    let mut client =
        Client::start(run.args([binary(), "mcp", "--", "python3", &script("scripted_server.py")]));
    client.script(json!([answer()]));
    client.relay(&sandbox, "tools/call", &json!({"content": [], "isError": true}));
    let large = text_result(&haystack(100_000));
    let cut = client.relay(&sandbox, "tools/call", &large);
    client.call("tailspool_read", json!({"stream": stream_of(&cut)}));
    client.call("tailspool_search", json!({"stream": stream_of(&cut), "pattern": "("}));
    client.ask("ping", json!({"script": [answer()]}));
    assert!(client.process.finish().success());

    let field = |name| field_of_calls(&sandbox, name);
    let tools = ["fetch", "fetch", "fetch", "tailspool_read", "tailspool_search"];
    assert_eq!(field("tool"), json!(tools));
    assert_eq!(field("error"), json!(["false", "true", "false", "false", "true"]));
    assert_eq!(field("stream"), json!([null, null, stream_of(&cut), null, null]));
    assert_eq!(field("bytes")[2], size(&large).to_string());
    assert!(field("duration_ms")[0].is_string());
    assert_eq!(sandbox.status(stream_of(&cut))["labels"]["team"], "a");
}

#[test]
fn inside_a_run_each_call_of_the_stores_own_tools_is_an_event_too() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], "private\n");
    let mut run = sandbox.command(&["run", "-q", "--name", "agent", "--", "sh", "-c"]);
    let secret = fake_token(1);
    let calls = [
        ("tailspool_list", json!({})),
        ("tailspool_read", json!({"stream": "s"})),
        ("tailspool_search", json!({"stream": "s", "pattern": "private"})),
        ("tailspool_summary", json!({"stream": "absent"})),
        (&secret, json!({})),
    ];
    // Each server exits as soon as it has answered.
    run.arg(r#"for call; do printf '%s\n' "$call" | tailspool mcp; done >answers"#).arg("sh");
    run.args(calls.iter().map(|(name, arguments)| {
        let params = json!({"name": name, "arguments": arguments});
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string()
    }));
    output_of(run.arg(r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#), b"").exits(0);

    let field = |name| field_of_calls(&sandbox, name);
    let tools: Vec<String> = serde_json::from_value(field("tool")).unwrap();
    assert_eq!(tools[..4], Vec::from_iter(calls[..4].iter().map(|call| call.0)));
    assert_eq!(field("error"), json!(["false", "false", "false", "true", "true"]));
    let answers = fs::read_to_string(sandbox.path("answers")).unwrap();
    let read: Value = serde_json::from_str(answers.lines().nth(1).unwrap()).unwrap();
    assert_eq!(field("bytes")[1], size(&read["result"]).to_string());
    let events = sandbox.logs(&["agent", "--json", "--source", "mcp"]);
    assert!(!events.contains("private") && !events.contains(&secret), "{events}");
}

fn field_of_calls(sandbox: &Sandbox, name: &str) -> Value {
    let events = sandbox.records(&["agent", "--source", "mcp"]);
    assert!(events.iter().all(|event| event["reason"] == "tool_call"));
    events.iter().map(|event| event["fields"][name].clone()).collect()
}
