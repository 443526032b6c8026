//! The MCP tools across runs.

use serde_json::{Value, json};
use testkit::{Sandbox, output_of};

use super::week;

/// The result of one call, from a server of its own.
fn call(sandbox: &Sandbox, flags: &[&str], tool: &str, arguments: &Value) -> Value {
    let params = json!({"name": format!("tailspool_{tool}"), "arguments": arguments});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let mut command = sandbox.command(&[&["mcp"], flags].concat());
    let ran = output_of(command.env("TZ", "UTC"), format!("{request}\n").as_bytes());
    ran.exits(0).json()[0]["result"].take()
}

fn text_of(result: &Value) -> String {
    let blocks = result["content"].as_array().unwrap().iter();
    blocks.map(|block| block["text"].as_str().unwrap()).collect()
}

#[test]
fn each_question_is_answered_in_one_call() {
    let server = week();
    let mut shown = String::new();
    for (tool, arguments) in [
        (
            "search",
            json!({"text": "test rounds_half_up ... FAILED", "stream": "", "failed": false}),
        ),
        ("search", json!({"pattern": "link.r", "stream": "b*"})),
        ("search", json!({"text": "never said", "label": "team=red"})),
        ("runs", json!({"file": "src/cart.rs", "limit": 0})),
        ("failures", json!({"failed": true})),
        ("usage", json!({"by": ["agent", "label:team"]})),
        ("search", json!({})),
        ("runs", json!({"since": "lately"})),
        ("runs", json!({"cursor": "wrong"})),
        ("summary", json!({"stream": "build", "at": 99})),
    ] {
        let result = call(&server.sandbox, &[], tool, &arguments);
        let mark = if result["isError"] == true { "error: " } else { "" };
        shown += &format!("{tool} {arguments}\n{mark}{}\n\n", text_of(&result));
    }
    insta::with_settings!({omit_expression => true, filters => vec![("failure=\\w+", "failure=[ID]")]}, {
        insta::assert_snapshot!("tools", shown);
    });
    let summary = call(&server.sandbox, &[], "summary", &json!({"stream": "nightly", "at": 2}));
    assert!(text_of(&summary).contains("#1 to #10"), "{summary}");
}

#[test]
fn answers_fit_the_budget_and_go_on_by_cursor_from_a_store_or_a_server() {
    let server = week();
    let text = |number| format!("needle {number} {}", "\"hay\" ".repeat(30));
    server.append("many", (0..12).map(|number| json!({"text": text(number)})));
    std::fs::write(server.sandbox.path("token"), &server.token).unwrap();
    for flags in [&[][..], &["--server", &server.url, "--token-file", "token"]] {
        let flags = [flags, &["--budget", "1KiB"]].concat();
        let mut arguments = json!({"text": "needle", "since": "1h"});
        let (mut found, mut pages) = (Vec::new(), 0);
        while pages == 0 || arguments["cursor"].is_string() {
            let page = call(&server.sandbox, &flags, "search", &arguments);
            assert!(page.to_string().len() <= 1024 && page["isError"].is_null(), "{page}");
            let number = |rest: &str| rest.split(' ').next().unwrap().parse::<u64>().unwrap();
            found.extend(text_of(&page).split("needle ").skip(1).map(number));
            arguments["cursor"] = page["_meta"]["tailspool/cursor"].clone();
            pages += 1;
        }
        assert!(pages > 2 && found.iter().copied().eq((0..12).rev()), "{pages}: {found:?}");
    }
}

#[test]
fn a_proxy_searches_no_run() {
    let server = week();
    for arguments in [
        json!({"text": "linker"}),
        json!({"pattern": "linker"}),
        json!({"pattern": "linker", "stream": "*"}),
        json!({"pattern": "linker", "stream": "build"}),
    ] {
        let result = call(&server.sandbox, &["--", "cat"], "search", &arguments);
        assert!(result["isError"] == true && !text_of(&result).contains("memory"), "{result}");
    }
}
