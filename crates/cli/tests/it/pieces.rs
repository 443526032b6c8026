//! A secret that an agent streams in pieces, on the ways in that need no server.

use std::fs;

use serde_json::json;
use testkit::{
    Sandbox, assert_hidden, binary, fake_token, ndjson, output_of, random_alphanumeric, wait_until,
};

fn in_pieces(text: &str) -> String {
    ndjson(text.as_bytes().chunks(8).map(|piece| {
        let (time, content) = ("2026-03-04T10:15:02Z", str::from_utf8(piece).unwrap());
        json!({"type": "message", "timestamp": time, "role": "assistant", "content": content, "delta": true})
    }))
}

fn joined(sandbox: &Sandbox, stream: &str) -> String {
    let lines = sandbox.call(&["logs", stream, "--raw"]).json();
    lines.iter().map(|line| line["content"].as_str().unwrap()).collect()
}

#[test]
fn the_pieces_join_to_the_masked_text_on_every_way_in() {
    let (sandbox, known) = (Sandbox::new(), random_alphanumeric(30, 2));
    let lines = in_pieces(&format!("Use {} or {known}, and no other.", fake_token(1)));
    let (file, attached) = (sandbox.path("lines.jsonl"), sandbox.path("attached.jsonl"));
    fs::write(&file, &lines).unwrap();
    let (file, attached) = (file.to_str().unwrap(), attached.to_str().unwrap());
    for args in [
        &["record", "record"][..],
        &["run", "--name", "run", "--", "cat", file],
        &["run", "--name", "tty", "--tty", "--", "cat", file],
        &["run", "--name", "attach", "--attach", attached, "--", "cp", file, attached],
        &["collect", "file", "--once", "--name", "collect", file],
    ] {
        let input = if args[0] == "record" { lines.as_bytes() } else { &[] };
        output_of(sandbox.command(args).env("DEPLOY_TOKEN", &known), input).exits(0);
    }
    for stream in ["record", "run", "tty", "attach", "collect"] {
        let masked = "Use [redacted:github] or [redacted:known], and no other.";
        assert_eq!(joined(&sandbox, stream), masked, "{stream}");
    }
}

#[test]
fn a_piece_is_shown_while_the_model_stalls_and_the_rest_of_its_secret_is_masked() {
    let sandbox = Sandbox::new();
    let lines = in_pieces(&format!("Use the {} now", fake_token(1)));
    let (first, rest) = lines.split_at(lines.match_indices('\n').nth(1).unwrap().0 + 1);
    let mut recorder = sandbox.spawn(&["record", "s"]);
    recorder.write(first);
    wait_until("both pieces", || joined(&sandbox, "s") == "Use the [redacted:secret]");
    recorder.write(rest);
    assert!(recorder.finish().success());
    assert_eq!(joined(&sandbox, "s"), "Use the [redacted:secret] now");
}

#[test]
fn what_exec_keeps_inside_a_run_has_none_of_the_runs_secrets_in_pieces_or_on_a_screen() {
    let (sandbox, known) = (Sandbox::new(), random_alphanumeric(30, 2));
    let pieces = in_pieces(&format!("Use {known} {}and {known}", "or not ".repeat(300)));
    let (head, rest) = known.split_at(5);
    fs::write(sandbox.path("secret"), &known).unwrap();
    fs::write(
        sandbox.path("output"),
        format!("{pieces}\x1b[2J\x1b[Hthe key that the program wraps is {head}\n{rest}"),
    )
    .unwrap();
    let exec = [binary(), "exec", "--", "cat", "output"];
    let mut run = sandbox.command(&["run", "--name", "job", "--secret-file", "secret", "--"]);
    output_of(run.args(exec).current_dir(sandbox.path("")), b"").exits(0);

    let streams = sandbox.call(&["ls", "--json"]).exits(0).json();
    let mut names = streams.iter().filter_map(|stream| stream["name"].as_str());
    let kept = sandbox.logs(&[names.find(|name| name.contains("exec")).unwrap(), "--raw"]);
    assert_hidden(&known, &kept);
    assert_eq!(kept.matches("[redacted:known]").count(), 4, "{kept}");
}
