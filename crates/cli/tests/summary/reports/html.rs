//! The page, in Chromium.

use serde_json::{Value, json};
use testkit::scripted::{answer, call, say};
use testkit::tools::node_with_chromium;
use testkit::{Sandbox, numbered, output_of, pick, support_file};

use super::{HOSTILE, as_subagents, run_printing, session_saying};

const ELEMENTS_AND_ATTRIBUTES: &str = "header nav main section footer h1 h2 h3 h4 p a b small span div \
    dl dt dd ul li details summary code pre time em strong ins del br table thead tr th td \
    class id href open title";

#[test]
fn it_loads_nothing_folds_what_is_long_and_shows_recorded_text_as_text() {
    let sandbox = Sandbox::new();
    let Some(mut node) = node_with_chromium(&sandbox) else { return };
    let mut lines = session_saying(&HOSTILE.concat());
    lines.extend([
        call("d", "Agent", json!({"prompt": "Look around"})),
        as_subagents(say("e", "Seen by the subagent"), "d"),
        answer("d", false, &format!("{}the long result's end", numbered(1..=500))),
        call("f", "Bash", json!({"command": "x".repeat(500)})),
        answer("f", true, &format!("the failure's start\n{}the failure's end", numbered(1..=500))),
        say("g", "In **bold**"),
    ]);
    run_printing(&sandbox, &lines);
    sandbox.call(&["export", "s", "-o", "run.html"]).exits(0);
    let browse = support_file("reports/browse.js");
    let page = output_of(node.args([&browse, "run.html"]), b"").exits(0).json().remove(0);

    assert_eq!(pick(&page, &["requests", "complaints", "width"]), json!([1, [], 360]));
    assert_eq!(page["links"], json!(["#summary", "#changes", "#conversation"]));
    let [light, dark] = ["rgb(255, 255, 255)", "rgb(16, 19, 23)"];
    assert_eq!(page["backgrounds"], json!([light, dark, light]));
    let names = Vec::from_iter(page["names"].as_array().unwrap().iter().filter_map(Value::as_str));
    let allowed = Vec::from_iter(ELEMENTS_AND_ATTRIBUTES.split(' '));
    assert!(names.iter().all(|name| allowed.contains(name)), "{names:?}");
    assert!(names.contains(&"strong"));

    let [folded, unfolded] = ["folded", "unfolded"].map(|key| page[key].as_str().unwrap());
    for text in ["Seen by the subagent", "the long result's end", "the failure's start\nline 1\n"] {
        assert!(unfolded.contains(text) && !folded.contains(text), "{text}");
    }
    assert!(folded.contains("the failure's end") && folded.contains(HOSTILE[0]));
    assert!(!unfolded.contains(['\x1b', '\u{202e}', '\u{9b}']));
}
