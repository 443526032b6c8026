//! The server over the store, and its three tools.

use serde_json::{Value, json};
use testkit::{Sandbox, output_of, wait_until};

use super::rig::{BUDGET, Client, assert_error, haystack, size, text_of};

fn cursor_of(page: &Value) -> &Value {
    &page["_meta"]["tailspool/cursor"]
}

#[test]
fn one_error_in_100_mb_is_found_in_three_small_calls() {
    let sandbox = Sandbox::new();
    let filler = "compiling a module that has nothing to report, as most of them have not\n";
    let half = filler.repeat(50_000_000 / filler.len() + 1);
    sandbox.record(&["build"], format!("{half}error: the needle\n  at its cause\n{half}"));
    let seq = half.lines().count() + 1;

    let mut client = Client::of(&sandbox, &["--budget", "2KiB"]);
    assert!(
        text_of(&client.call("tailspool_list", json!({}))).starts_with("build idle records=1-")
    );
    let search = json!({"stream": "build", "pattern": "(?i)^ERROR", "context": 1});
    let found = client.pages("tailspool_search", search, 2048).concat();
    assert_eq!(
        found,
        format!("{}- {filler}{seq}: error: the needle\n{}-   at its cause\n", seq - 1, seq + 1)
    );
    let page = client.call("tailspool_read", json!({"stream": "build", "from": seq}));
    assert!(
        text_of(&page).starts_with("error: the needle\n  at its cause\n") && size(&page) <= 2048
    );
}

#[test]
fn pages_of_any_text_fit_and_join_to_it() {
    let sandbox = Sandbox::new();
    let mut rng = fastrand::Rng::with_seed(5);
    let alphabet: Vec<_> = "ab \"\\\t\r\0\x1b\x7fé日😀".chars().collect();
    for (round, budget) in [1024, 1500, 4096, BUDGET].into_iter().enumerate() {
        let mut text = "\n".repeat(3000);
        for _ in 0..40 {
            let longest = [3, 100, 3000, 100_000][rng.usize(..31) / 10];
            text.extend((0..rng.usize(..longest)).map(|_| alphabet[rng.usize(..alphabet.len())]));
            text.push('\n');
        }
        text += &"no newline ends this long line ".repeat(5000);
        let stream = format!("{round}{}", "n".repeat(199));
        sandbox.record(&[&stream], &text);
        let mut client = Client::of(&sandbox, &["--budget", &budget.to_string()]);
        assert!(client.pages("tailspool_read", json!({"stream": stream}), budget).concat() == text);
        let search = json!({"stream": stream, "pattern": "😀日", "context": 1});
        assert!(client.pages("tailspool_search", search, budget).concat().contains("😀日"));
    }
}

#[test]
fn a_search_gives_each_match_once_across_pages() {
    let sandbox = Sandbox::new();
    let text = haystack(300_000);
    sandbox.record(&["rows"], &text);
    let mut client = Client::of(&sandbox, &["--budget", "2KiB"]);
    let search = json!({"stream": "rows", "pattern": r"^row \d*7\t", "context": 2});
    let found = client.pages("tailspool_search", search, 2048).concat();
    let matches: Vec<_> = found.lines().filter_map(|line| line.split_once(": row ")).collect();
    assert_eq!(matches.len(), text.matches("7\tsays").count());
    for (seq, rest) in matches {
        let line = text.lines().nth(seq.parse::<usize>().unwrap() - 1).unwrap();
        assert_eq!(line, format!("row {rest}"));
    }
}

#[test]
fn a_match_in_a_giant_line_is_shown_with_what_surrounds_it() {
    let sandbox = Sandbox::new();
    // The first lies across two parts.
    let line = format!(
        "{}needle one{}needle two{}\n",
        "a".repeat(65_533),
        "b".repeat(3 << 20),
        "c".repeat(99_999)
    );
    sandbox.record(&["minified"], line);
    let search = json!({"stream": "minified", "pattern": r"needle \w{3}"});
    let pages = Client::of(&sandbox, &[]).pages("tailspool_search", search, 2048);
    assert!(
        pages[0].contains("aaneedle onebb") && pages[0].contains("bbneedle twocc"),
        "{pages:?}"
    );
}

#[test]
fn a_live_stream_is_resumed_by_cursor_and_shows_its_events() {
    let sandbox = Sandbox::new();
    let mut writer = sandbox.spawn(&["record", "live"]);
    writer.write("one\ntwo\nthree\n");
    wait_until("the lines", || sandbox.status("live")["last_seq"] == 3);
    let mut client = Client::of(&sandbox, &[]);
    let page = client.call("tailspool_read", json!({"stream": "live", "tail": "2", "cursor": ""}));
    assert_eq!(page["content"][0]["text"], "two\nthree\n");

    writer.write("four\n");
    writer.finish();
    sandbox.call(&["event", "live", "deployed", "at last"]).exits(0);
    let rest = client.call("tailspool_read", json!({"stream": "live", "cursor": cursor_of(&page)}));
    assert_eq!(text_of(&rest), "four\n[deployed] at last\n[Records 4-5 of 5. End of the stream.]");
    assert!(cursor_of(&rest).is_null());
}

#[test]
fn both_tools_report_gaps() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s", "--max-size", "1MiB"], haystack(100_000));
    let mut client = Client::of(&sandbox, &[]);
    let first = client.call("tailspool_read", json!({"stream": "s"}));
    let resumed = json!({"stream": "s", "cursor": cursor_of(&first)});

    let mut rng = fastrand::Rng::with_seed(1);
    sandbox.record(&["s"], (0..300_000).map(|_| format!("{}\n", rng.u64(..))).collect::<String>());
    let search = json!({"stream": "s", "pattern": "needle"});
    for page in
        [client.call("tailspool_read", resumed.clone()), client.call("tailspool_search", search)]
    {
        let text = text_of(&page);
        assert!(text.starts_with("[gap] ") && text.contains("removed by retention"), "{text}");
    }

    sandbox.call(&["rm", "s"]).exits(0);
    let text = text_of(&client.call("tailspool_read", resumed.clone()));
    assert!(text.starts_with("[gap] the stream was deleted, and 3"), "{text}");
    let text = text_of(&client.call("tailspool_read", json!({"stream": "s"})));
    assert!(text.starts_with("s was removed at"), "{text}");
    sandbox.record(&["s"], "anew\n");
    let text = text_of(&client.call("tailspool_read", resumed));
    assert!(text.starts_with("[gap] the stream was deleted") && text.contains("anew"), "{text}");
}

#[test]
fn the_list_is_paged() {
    let sandbox = Sandbox::new();
    let mut client = Client::of(&sandbox, &["--budget", "1KiB"]);
    assert_eq!(text_of(&client.call("tailspool_list", json!(null))), "[Nothing is recorded yet.]");
    let names: Vec<_> =
        (10..25).map(|number| format!("s{number}{}", "x".repeat(number * 8))).collect();
    for name in &names {
        sandbox.record(&[name, "--label", &format!("note={}", "\"".repeat(name.len() * 2))], "a\n");
    }
    let rows = client.pages("tailspool_list", json!({}), 1024).concat();
    assert_eq!(rows.lines().map(|row| row.split(' ').next().unwrap()).collect::<Vec<_>>(), names);
}

#[test]
fn a_wrong_call_tells_the_model_what_to_do() {
    let sandbox = Sandbox::new();
    sandbox.record(&["a"], haystack(10_000));
    sandbox.record(&["b"], "b\n");
    let mut client = Client::of(&sandbox, &["--budget", "1KiB"]);
    let page = client.call("tailspool_read", json!({"stream": "a"}));
    for (tool, arguments, advice) in [
        ("read", json!({}), "`stream` is required"),
        ("read", json!([1]), "must be a JSON object"),
        ("read", json!({"stream": "../a"}), "tailspool_list lists"),
        ("read", json!({"stream": "c"}), "tailspool_list lists"),
        ("read", json!({"stream": "a", "from": -1}), "whole number"),
        ("read", json!({"stream": "a", "offset": 1}), "it takes cursor, from, raw, stream, tail"),
        ("read", json!({"stream": "a", "cursor": "é"}), "not a cursor of this stream"),
        ("read", json!({"stream": "b", "cursor": cursor_of(&page)}), "not a cursor of this stream"),
        ("search", json!({"stream": "a", "pattern": "("}), "unclosed group"),
        ("search", json!({"stream": "a", "pattern": "(\"".repeat(1000)}), "(\\\"(\\\""),
        ("search", json!({"stream": "a", "pattern": "a".repeat(5000)}), "search for a part"),
    ] {
        let result = client.call(&format!("tailspool_{tool}"), arguments);
        assert!(result["isError"] == true && size(&result) <= 1024, "{result}");
        assert!(text_of(&result).contains(advice), "{result}");
    }
    let beyond = client.call("tailspool_read", json!({"stream": "b", "from": u64::MAX}));
    assert_eq!(text_of(&beyond), "[No records; the last is 1. End of the stream.]");
}

#[test]
fn the_protocol_is_spoken_in_every_revision() {
    let sandbox = Sandbox::new();
    let mut client = Client::of(&sandbox, &[]);
    for (asked, agreed) in
        [("2024-11-05", "2024-11-05"), ("2025-06-18", "2025-06-18"), ("1", "2025-11-25")]
    {
        let response = client.ask("initialize", json!({"protocolVersion": asked}));
        assert_eq!(response["result"]["protocolVersion"], agreed);
    }
    let stateless =
        |version| json!({"_meta": {"io.modelcontextprotocol/protocolVersion": version}});
    let list = client.ask("tools/list", stateless("2026-07-28"))["result"].take();
    assert_eq!((&list["resultType"], &list["cacheScope"]), (&json!("complete"), &json!("private")));
    assert_eq!(list["tools"].as_array().unwrap().len(), 7);
    let refusal = client.ask("tools/list", stateless("2099-01-01"));
    assert_eq!(refusal["error"]["data"]["supported"][0], "2026-07-28");
    assert_error(&client.ask("resources/list", json!({})), "no method named");
    assert_error(&client.ask("tools/call", json!({"name": "other"})), "no tool named");

    for (line, code) in [("{oops", -32700), ("[]", -32600), (&"[".repeat(100_000), -32700)] {
        client.process.write(format!("{line}\n"));
        assert_eq!(client.receive()["error"]["code"], code);
    }
    let batch = br#"[{"jsonrpc":"2.0","method":"notifications/initialized"},{"jsonrpc":"2.0","id":"p","method":"ping"}]"#;
    let ran = output_of(&mut sandbox.command(&["mcp"]), batch).exits(0);
    assert_eq!(ran.json(), [json!([{"jsonrpc": "2.0", "id": "p", "result": {}}])]);
}

#[test]
fn a_match_across_two_parts_is_shown_wherever_a_page_ends() {
    let sandbox = Sandbox::new();
    let parts: String = (10..30).map(|n| format!("{}needle{n}", "x".repeat(65_536 - 8))).collect();
    sandbox.record(&["minified"], format!("xxxx{parts}\n"));
    let search = json!({"stream": "minified", "pattern": r"needle\d\d"});
    let pages = Client::of(&sandbox, &["--budget", "1KiB"]).pages("tailspool_search", search, 1024);
    assert!(pages.len() > 5);
    assert_eq!(pages.concat().matches("needle").count(), 20, "{pages:?}");
}

#[test]
fn a_tail_of_0_beside_from_is_taken_as_left_out() {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], "a\nb\nc\n");
    let mut client = Client::of(&sandbox, &[]);
    for (from, tail, text) in [(0, 0, "a\nb\nc\n"), (2, 0, "b\nc\n"), (0, 1, "c\n")] {
        let arguments = json!({"stream": "s", "cursor": "", "from": from, "tail": tail});
        assert_eq!(client.call("tailspool_read", arguments)["content"][0]["text"], text);
    }
}

#[test]
fn an_agents_json_is_read_as_a_conversation_and_raw_on_request() {
    use testkit::scripted::{answer, call, say};
    let sandbox = Sandbox::new();
    let bookkeeping = "{\"type\":\"of_a_later_release\"}\n".repeat(100);
    let mut lines =
        Vec::from_iter((0..60).map(|nth| say(&format!("m{nth}"), &format!("Step {nth}"))));
    lines.push(call("c", "Bash", json!({"command": "make"})));
    lines.push(answer("c", true, &format!("{}error: no rule", "building\n".repeat(20_000))));
    lines.push(say("long", &"word ".repeat(1000)));
    let text: String = lines.iter().map(|line| format!("{line}\n{bookkeeping}")).collect();
    sandbox.record(&["s"], &text);

    let mut client = Client::of(&sandbox, &["--budget", "1KiB"]);
    let pages = client.pages("tailspool_read", json!({"stream": "s"}), 1024);
    assert!(pages.len() < 9 && !pages[..pages.len() - 1].contains(&String::new()), "{pages:?}");
    let shown = pages.concat();
    let steps: String = (0..60).map(|nth| format!("#{} ● Step {nth}\n", 101 * nth + 1)).collect();
    assert!(shown.starts_with(&(steps + "#6061 → Bash make\n#6162   ✗ ")), "{shown}");
    assert!(shown.contains("error: no rule\n") && shown.ends_with("with raw=true]\n"), "{shown}");
    let tail = client.call("tailspool_read", json!({"stream": "s", "tail": 3}));
    assert!(text_of(&tail).starts_with("#6061 → Bash make\n"), "{tail}");

    let mut client = Client::of(&sandbox, &[]);
    let raw = json!({"stream": "s", "raw": true});
    assert!(client.pages("tailspool_read", raw, BUDGET).concat() == text);
    sandbox.record(&["kept", "--label", "tailspool.kind=mcp"], &text);
    assert!(client.pages("tailspool_read", json!({"stream": "kept"}), BUDGET).concat() == text);
}
