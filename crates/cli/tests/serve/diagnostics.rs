//! `-v` and `RUST_LOG` say what happens, and nothing that is private.

use std::fs;

use testkit::{Sandbox, fake_token, noise, output_of};

#[track_caller]
fn assert_says(said: &str, phrases: &[&str]) {
    assert!(phrases.iter().all(|phrase| said.contains(phrase)), "{phrases:?} in {said}");
}

#[test]
fn a_flag_or_the_variable_turns_them_on() {
    let sandbox = Sandbox::new();
    sandbox.write_config("");
    let said = |args: &[&str], directives| {
        output_of(sandbox.command(args).env("RUST_LOG", directives), b"").exits(0).stderr
    };
    let store = sandbox.path("store").display().to_string();
    for (args, directives) in [
        (&["-v", "ls"][..], ""),
        (&["ls", "--verbose"], "off"),
        (&["ls"], "info"),
        (&["ls"], "other[span{a=1}]=trace, tailspool=debug,,tailspool_x=loud"),
        (&["run", "-v", "true"], ""),
        (&["run", "true"], "warn,tailspool"),
    ] {
        assert_says(&said(args, directives), &["config.toml", &store]);
    }
    for directives in
        ["", "warn", "other=trace", "tailspool_server=trace", "info,tailspool=off", "=["]
    {
        assert_eq!(said(&["ls"], directives), "", "{directives}");
    }
}

#[test]
fn an_agents_own_variable_and_flag_stay_its_own() {
    let sandbox = Sandbox::new();
    let script =
        "echo $RUST_LOG $0; RUST_LOG=tailspool=trace tailspool event other note >/dev/null";
    let mut run = sandbox.command(&["run", "sh", "-c", script, "-v"]);
    let ran = output_of(run.env("RUST_LOG", "trace"), b"").exits(0);
    assert_eq!(ran.text(), "trace -v\n");
    assert!(ran.stderr.lines().all(|line| line.starts_with("tailspool: ")), "{}", ran.stderr);
    for args in [&["exec", "true", "-v"][..], &["shim", "--", "true"], &["mcp", "--", "cat"]] {
        let ran = output_of(sandbox.command(args).env("RUST_LOG", "trace"), b"").exits(0);
        assert_eq!((ran.text(), &*ran.stderr), ("", ""), "{args:?}");
    }
}

#[test]
fn the_way_of_a_line_is_told_without_its_text_or_a_token() {
    let (near, far) = (Sandbox::new(), Sandbox::new());
    let traced = |sandbox: &Sandbox, args: &[&str]| {
        let mut command = sandbox.command(args);
        command.env("RUST_LOG", "trace");
        command
    };
    let token = far.call(&["token", "create", "t", "--scope", "read,content,write"]).exits(0);
    let token = token.text().trim();
    let mut server =
        testkit::Process::start(&mut traced(&far, &["serve", "--listen", "127.0.0.1:0"]));
    let url = server.stdout_lines().next().unwrap().replace("listening on ", "");
    let call = |args: &[&str], code| {
        output_of(traced(&near, args).env("TAILSPOOL_TOKEN", token), b"").exits(code).stderr
    };

    let collect = ["collect", "file", "app.log", "--name", "app", "--once"];
    fs::write(near.path("app.log"), format!("private words {}\n", fake_token(1))).unwrap();
    let mut said = call(&collect, 0);
    assert_says(&said, &["app.log", "stored a checkpoint"]);
    said += &call(&collect, 0);
    said += &call(&["ship", "app", "--to", &url], 0);
    said += &call(&["logs", "app", "--grep", "private", "--server", &url], 0);
    said += &call(&["logs", "absent", "--server", &url], 1);
    near.record(&["large"], noise(2 << 20));
    said += &call(&["prune", "--max-store-size", "1MiB"], 0);
    let steps =
        ["going on from a checkpoint", "with no proxy", "shipped", "swept", "removed a stream"];
    assert_says(&said, &steps);

    server.signal(rustix::process::Signal::TERM);
    let served = Vec::from_iter(server.stderr_lines()).join("\n");
    assert_says(&served, &["POST", "/v1/streams/{name}/records", "status=404", "not_found"]);
    let mut shipper = traced(&near, &["ship", "again", "--to", &url]);
    near.record(&["again"], "private words\n");
    let mut shipper = testkit::Process::start(shipper.env("TAILSPOOL_TOKEN", token));
    let retry = shipper.stderr_lines().find(|line| line.contains("will ship again")).unwrap();
    assert_says(&retry, &["stream=again", "Connection refused"]);

    for line in said.lines().chain(served.lines()).chain([&*retry]) {
        assert!(!line.contains("private") && !line.contains(token), "{line}");
        // A secret that had to be masked should not have been there.
        assert!(line.contains("tailspool") && !line.contains("[redacted"), "{line}");
    }
}
