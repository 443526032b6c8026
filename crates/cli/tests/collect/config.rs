//! Collectors in the config file.

use std::fs;

use rustix::process::Signal;
use testkit::{Sandbox, wait_until};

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

#[test]
fn all_tables_run_in_one_process_with_their_own_settings() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("etc")).unwrap();
    let config = "[[collect]]\nkind = 'file'\nglobs = ['*.log']\nlabels = { a = '1', b = '1' }\n\
                  [[collect]]\nkind = 'file'\nglobs = ['~/b.txt']\nname = 'b'\nmax_size = '2MiB'\n";
    for (name, text) in [("etc/c.toml", config), ("etc/a.log", "a\n"), ("b.txt", "b\n")] {
        fs::write(sandbox.path(name), text).unwrap();
    }
    sandbox.call(&["collect", "--config", "etc/c.toml", "--once", "--label", "b=2"]).exits(0);
    assert_eq!([sandbox.logs(&["a.log"]), sandbox.logs(&["b"])], ["a\n", "b\n"]);
    let labels = &sandbox.status("a.log")["labels"];
    assert_eq!([&labels["a"], &labels["b"]], ["1", "2"]);
    assert_eq!(sandbox.status("b")["labels"], serde_json::json!({"b": "2"}));
}

#[test]
fn a_misspelt_key_is_refused_with_its_table() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("c.toml"), "\n[[collect]]\nkind = 'file'\nglob = ['a']\n").unwrap();
    let ran = sandbox.call(&["collect", "--config", "c.toml"]).exits(2);
    assert!(ran.stderr.contains("line 2") && ran.stderr.contains("`glob`"), "{}", ran.stderr);
}

#[test]
fn serve_runs_the_tables_and_leaves_their_places() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("c.toml"), "[[collect]]\nkind = 'file'\nglobs = ['*.log']\n").unwrap();
    let mut server = sandbox.spawn(&["serve", "--config", "c.toml", "--listen", "127.0.0.1:0"]);
    fs::write(sandbox.path("a.log"), "one\n").unwrap();
    wait_until("the line", || sandbox.call(&["logs", "a.log"]).text() == "one\n");
    server.signal(Signal::TERM);
    assert_eq!(server.finish().code(), Some(0));
    fs::write(sandbox.path("a.log"), "one\ntwo\n").unwrap();
    sandbox.call(&["collect", "--config", "c.toml", "--once"]).exits(0);
    assert_eq!(sandbox.logs(&["a.log"]), "one\ntwo\n");
}
