//! Collectors in the config file.

use std::fs;

use crate::support::Sandbox;

#[test]
fn with_nothing_to_collect_it_says_what_to_do() {
    let ran = Sandbox::new().call(&["collect"]).exits(2);
    assert!(ran.stderr.contains("[[collect]]"), "{}", ran.stderr);
}

#[test]
fn an_unknown_kind_is_refused() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("c.toml"), "[[collect]]\nkind = 'journald'\n").unwrap();
    let ran = sandbox.call(&["collect", "--config", "c.toml"]).exits(2);
    assert!(ran.stderr.contains("\"journald\" is not a kind of collector"), "{}", ran.stderr);
}
