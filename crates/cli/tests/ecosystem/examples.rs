//! The examples of docs/reference/rust.md, each run as it is written.

use serde_json::json;
use testkit::Sandbox;

use crate::rig::{is_inside, lines_in, passes, this_test};

macro_rules! example {
    ($name:ident, $file:literal) => {
        mod $name {
            include!($file);

            pub const SOURCE: &str = include_str!($file);

            pub fn run() {
                main().unwrap();
            }
        }
    };
}

example!(layer, "../../../tailspool/examples/layer.rs");
example!(settings, "../../../tailspool/examples/layer_settings.rs");
example!(client, "../../../tailspool/examples/client.rs");

const DOCS: &str = include_str!("../../../../docs/reference/rust.md");

#[test]
fn the_docs_show_these_examples_and_no_others() {
    let blocks = DOCS.split("```rust\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    // `clients::examples` runs it.
    let remote = include_str!("../../../tailspool/examples/remote.rs");
    assert_eq!(Vec::from_iter(blocks), [layer::SOURCE, settings::SOURCE, client::SOURCE, remote]);
}

#[test]
fn the_layer_in_three_lines() {
    if is_inside() {
        return layer::run();
    }
    let sandbox = Sandbox::new();
    assert_eq!(passes(&mut this_test(&sandbox)).stderr, "");
    let shown = sandbox.logs(&["my-agent"]);
    assert_eq!(shown, "login failed password=[redacted:password] request.id=7 span=request\n");
    assert!(DOCS.contains(&format!("$ tailspool logs my-agent\n{shown}")));
    assert_eq!(sandbox.status("my-agent")["state"], "idle");
}

#[test]
fn the_layer_with_settings() {
    if is_inside() {
        return settings::run();
    }
    let sandbox = Sandbox::new();
    passes(&mut this_test(&sandbox));
    assert_eq!(lines_in(&sandbox.path("logs")), ["INFO  door: opened for badge [redacted:custom]"]);
    assert_eq!(sandbox.status("my-agent")["labels"], json!({"team": "search"}));
}

#[test]
fn the_client() {
    if is_inside() {
        return client::run();
    }
    let sandbox = Sandbox::new();
    let expected = "build has 2 records\n2: disk full\n1: compiling\n2: disk full\n";
    for _ in 0..2 {
        let ran = passes(&mut this_test(&sandbox));
        assert!(ran.text().contains(expected), "{}", ran.text());
    }
    assert!(DOCS.contains(expected));
}
