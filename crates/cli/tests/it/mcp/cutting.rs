//! What becomes of a result that is over its budget.

use std::fs;

use serde_json::{Value, json};
use testkit::{Sandbox, fake_token};

use super::rig::{BUDGET, Client, haystack, size, stream_of, text_of, text_result};

fn proxy(flags: &[&str]) -> (Sandbox, Client) {
    let sandbox = Sandbox::new();
    let client = Client::of_scripted(&sandbox, flags);
    (sandbox, client)
}

fn image(bytes: usize) -> Value {
    json!({"type": "image", "mimeType": "image/png", "data": "aW1n".repeat(bytes / 4)})
}

#[test]
fn the_budget_is_exact_and_errors_get_8_kib() {
    let (sandbox, mut client) = proxy(&[]);
    for (is_error, budget) in [(false, BUDGET), (true, 8192)] {
        let of_size = |bytes| {
            let result = |text: &str| json!({"content": [{"type": "text", "text": text}], "isError": is_error});
            result(&"x".repeat(bytes - size(&result(""))))
        };
        assert_eq!(client.relay(&sandbox, "tools/call", &of_size(budget)), of_size(budget));
        let cut = client.relay(&sandbox, "tools/call", &of_size(budget + 1));
        assert!(size(&cut) <= budget && cut["isError"] == is_error);
        assert!(text_of(&cut).contains(stream_of(&cut)));
    }
}

#[test]
fn any_result_fits_any_budget() {
    let mut rng = fastrand::Rng::with_seed(9);
    for budget in [1024, 3000, BUDGET] {
        let (sandbox, mut client) =
            proxy(&["--budget", &budget.to_string(), "--media-budget", "0"]);
        for _ in 0..12 {
            let mut text = || {
                ["\"\0\n", "é", "error: x\n"][rng.usize(..3)]
                    .repeat([1, 30, 20_000][rng.usize(..3)])
            };
            let result = json!({
                "content": [
                    {"type": "text", "text": text()},
                    {"type": "resource", "resource": {"uri": text(), "text": text()}},
                    {"type": "resource_link", "uri": text(), "name": "link"},
                    image(2000),
                ],
                "structuredContent": {text(): text()},
                "_meta": {"a": text(), text(): 1},
                "unknown": text(),
                "isError": true,
            });
            let cut = client.relay(&sandbox, "tools/call", &result);
            assert!(size(&cut) <= budget.min(8192) && cut["isError"] == true, "{cut}");
            assert!(text_of(&cut).contains(stream_of(&cut)), "{cut}");
        }
        for odd in [
            json!("s".repeat(99_999)),
            json!({"content": "s".repeat(99_999)}),
            json!({"content": vec![7; 99_999]}),
        ] {
            assert!(size(&client.relay(&sandbox, "tools/call", &odd)) <= budget);
        }
    }
}

#[test]
fn structured_content_is_dropped_and_stored_indented_and_other_members_stay() {
    let (sandbox, mut client) = proxy(&[]);
    let data = json!({"rows": (0..5000).map(|id| json!({"id": id})).collect::<Value>()});
    let mut result = text_result(&data.to_string());
    result["structuredContent"] = data.clone();
    result["_meta"] = json!({"trace": "t"});
    result["resultType"] = json!("complete");
    result["unknown"] = json!([1]);
    let cut = client.relay(&sandbox, "tools/call", &result);
    assert!(cut.get("structuredContent").is_none());
    assert_eq!(
        [&cut["_meta"]["trace"], &cut["resultType"], &cut["unknown"]],
        [&json!("t"), &json!("complete"), &json!([1])]
    );
    assert!(client.kept(&cut) == format!("{data:#}"));

    result["content"] = json!([
        {"type": "text", "text": "5,000 rows"},
        {"type": "resource", "resource": {"uri": "file:///notes", "text": "a note\n"}},
    ]);
    let cut = client.relay(&sandbox, "tools/call", &result);
    let parts = "5,000 rows\n--- file:///notes ---\na note\n--- structuredContent ---\n";
    assert!(client.kept(&cut) == format!("{parts}{data:#}"));
}

#[test]
fn what_is_stored_and_digested_is_masked_and_says_so() {
    let (sandbox, mut client) = proxy(&[]);
    let token = fake_token(1);
    let cut = client.relay(
        &sandbox,
        "tools/call",
        &text_result(&format!("{token}\n{}", haystack(99_999))),
    );
    let page = client.call("tailspool_read", json!({"stream": stream_of(&cut)}));
    for shown in [text_of(&cut), text_of(&page)] {
        assert!(
            !shown.contains(&token)
                && shown.contains("[redacted:")
                && shown.contains("never write")
        );
    }
    assert!(!sandbox.logs(&[stream_of(&cut), "--raw"]).contains(&token));
}

#[test]
fn media_pass_whole_or_are_left_out_whole() {
    let (sandbox, mut client) = proxy(&[]);
    let caption = json!({"type": "text", "text": "a caption"});
    let fitting = json!({"content": [caption, image(800_000)]});
    assert!(client.relay(&sandbox, "tools/call", &fitting) == fitting);

    let sound = json!({"type": "audio", "mimeType": "audio/wav", "data": "c291".repeat(100_000)});
    let result = json!({"content": [image(800_000), sound, caption]});
    let cut = client.relay(&sandbox, "tools/call", &result);
    assert!(cut["content"][0] == image(800_000) && cut["content"][1] == caption);
    assert!(text_of(&cut).contains("left out") && text_of(&cut).contains(stream_of(&cut)));
    assert!(serde_json::from_str::<Value>(&client.kept(&cut)).unwrap() == sound);

    let mut result = text_result(&haystack(99_999));
    result["content"].as_array_mut().unwrap().push(image(500_000));
    let cut = client.relay(&sandbox, "tools/call", &result);
    assert!(
        cut["content"][1] == image(500_000) && size(&cut) <= BUDGET + size(&image(500_000)) + 1
    );
    assert!(client.kept(&cut) == haystack(99_999));
}

#[test]
fn resources_prompts_tasks_and_errors_are_bounded_in_their_own_shapes() {
    let (sandbox, mut client) = proxy(&[]);
    let text = haystack(99_999);
    let resource = json!({"contents": [{"uri": "file:///a", "text": text}]});
    let cut = client.relay(&sandbox, "resources/read", &resource);
    assert!(
        size(&cut) <= BUDGET
            && cut["contents"][0]["uri"] == "file:///a"
            && client.kept(&cut) == text
    );

    let prompt = json!({"messages": [{"role": "user", "content": {"type": "text", "text": text}}]});
    let cut = client.relay(&sandbox, "prompts/get", &prompt);
    assert!(size(&cut) <= BUDGET && cut["messages"][0]["content"]["type"] == "text");
    assert!(client.kept(&cut) == format!("--- user ---\n{text}"));

    let task = json!({"taskId": "t", "status": "completed", "result": text_result(&text)});
    let cut = client.relay(&sandbox, "tasks/get", &task);
    assert!(size(&cut) <= BUDGET && cut["taskId"] == "t" && client.kept(&cut["result"]) == text);

    let error = json!({"jsonrpc": "2.0", "id": "$ID", "error": {"code": -32001, "message": text}});
    let line = format!("{error}\n").replace("\"$ID\"", "$ID");
    let cut = client.script(json!([{"write": line}]))["error"].take();
    assert!(size(&cut) <= 8192 && cut["code"] == -32001);
    assert!(cut["message"].as_str().unwrap().contains("error: the needle"));
    assert!(client.kept(&json!({"_meta": cut["data"]})) == text);
}

#[test]
fn what_the_client_must_have_whole_is_never_cut() {
    let (sandbox, mut client) = proxy(&[]);
    let state = json!({"resultType": "input_required", "requestState": "s".repeat(99_999)});
    assert!(client.relay(&sandbox, "tools/call", &state) == state);
    let list = json!({"resources": vec![json!({"uri": "file:///a", "name": "a"}); 5000]});
    assert!(client.relay(&sandbox, "resources/list", &list) == list);
}

#[test]
fn when_the_store_fails_the_result_is_bounded_and_says_that_the_rest_is_gone() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("store"), "a file in the store's place").unwrap();
    let mut client = Client::of_scripted(&sandbox, &[]);
    let cut = client.relay(&sandbox, "tools/call", &text_result(&haystack(2_000_000)));
    let text = text_of(&cut);
    assert!(size(&cut) <= BUDGET && cut["_meta"]["tailspool/stream"].is_null());
    assert!(text.contains("The rest was not kept") && text.contains("error: the needle"), "{text}");
    let cut = client.relay(&sandbox, "tools/call", &json!({"content": [image(2_000_000)]}));
    assert!(text_of(&cut).contains("not kept"), "{cut}");
}

#[test]
fn a_servers_own_result_type_is_bounded_like_any_other() {
    let (sandbox, mut client) = proxy(&[]);
    let mut result = text_result(&haystack(99_999));
    result["resultType"] = json!("table");
    let cut = client.relay(&sandbox, "tools/call", &result);
    assert!(size(&cut) <= BUDGET && cut["resultType"] == "table");
    assert!(client.kept(&cut) == haystack(99_999));
}

#[test]
fn many_blocks_and_bulk_beside_a_text_are_kept() {
    let (sandbox, mut client) = proxy(&[]);
    let rows: Vec<_> = (0..5000).map(|row| format!("row {row}")).collect();
    let blocks: Value = rows.iter().map(|row| json!({"type": "text", "text": row})).collect();
    let mirrored = json!({"content": blocks, "structuredContent": {"content": blocks}});
    let cut = client.relay(&sandbox, "tools/call", &mirrored);
    assert!(client.kept(&cut) == rows.join("\n"));

    let block = json!({"type": "text", "text": "a caption", "_meta": {"rows": rows}});
    let cut = client.relay(&sandbox, "tools/call", &json!({"content": [block]}));
    assert!(
        client.kept(&cut) == format!("a caption\n--- the item that held this text ---\n{block:#}")
    );
}

#[test]
fn a_cut_resource_keeps_a_long_uri() {
    let (sandbox, mut client) = proxy(&[]);
    let uri = format!("bucket://a?signature={}", "0f".repeat(300));
    let resource = json!({"contents": [{"uri": uri, "text": haystack(99_999)}]});
    fs::write(sandbox.path("result.json"), resource.to_string()).unwrap();
    let params = json!({"uri": uri, "script": [{"result": "result.json"}]});
    let cut = client.ask("resources/read", params)["result"].take();
    assert!(size(&cut) <= BUDGET && cut["contents"][0]["uri"] == uri);
}
