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
fn pieces_are_joined_behind_a_prefix_as_python_prints_them_and_for_cursor() {
    let event =
        r#"{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"@"}}"#;
    let printed = event.replace('"', "'").replace(':', ": ").replace(',', ", ");
    let message = r#"{"role":"assistant","content":[{"type":"text","text":"@"}]}"#;
    let (sandbox, token) = (Sandbox::new(), fake_token(1));
    let text = format!("Use the {token} now.");
    for (index, form) in [
        format!("StreamEvent(uuid='u', session_id='s', event={printed}, parent_tool_use_id=None)"),
        format!(
            r#"{{"uuid": "u", "session_id": "s", "event": {event}, "parent_tool_use_id": null}}"#
        ),
        format!(r#"agent-1  | {{"type":"stream_event","event":{event}}}"#),
        format!("event: content_block_delta\ndata: {event}\n"),
        r#"{"type":"thinking","subtype":"delta","text":"@","session_id":"s"}"#.to_owned(),
        format!(r#"{{"type":"assistant","message":{message},"session_id":"s","timestamp_ms":1}}"#),
    ]
    .into_iter()
    .enumerate()
    {
        let line = |piece: &[u8]| form.replace('@', str::from_utf8(piece).unwrap()) + "\n";
        let lines = String::from_iter(text.as_bytes().chunks(8).map(line));
        let name = format!("s{index}");
        output_of(&mut sandbox.command(&["record", &name]), lines.as_bytes()).exits(0);
        let (before, after) = form.split_once('@').unwrap();
        let (before, after) = (&before[..before.len() - 1], format!("{}\n", &after[1..]));
        let stored = sandbox.logs(&[&name, "--raw"]);
        let joined = stored.replace(before, "").replace(&after, "").replace(['"', '\''], "");
        assert_eq!(joined, "Use the [redacted:github] now.", "{stored}");
    }
}

#[test]
fn a_piece_that_python_prints_loses_its_escapes() {
    let line = |piece: &str| {
        let delta = format!("{{'type': 'input_json_delta', 'partial_json': {piece}}}");
        format!("event={{'type': 'content_block_delta', 'index': 1, 'delta': {delta}}})\n")
    };
    let token = fake_token(1);
    let (head, rest) = token.split_at(9);
    let lines = line(&format!(r#"'"it\'s\xa0\n{head}'"#)) + &line(&format!("'{rest}.'"));
    let masked = output_of(&mut Sandbox::new().command(&["mask"]), lines.as_bytes());
    let expected = line("\"\\\"it's\u{a0}\\n[redacted:github]\"") + &line("\".\"");
    assert_eq!(masked.exits(0).text(), expected);
}

#[test]
fn a_passphrase_at_which_the_pieces_break_off_is_masked_with_all_its_words() {
    for phrase in ["correct horse batt", "purple otter danc"] {
        let (sandbox, lines) = (Sandbox::new(), in_pieces(&format!("password: \"{phrase}")));
        output_of(&mut sandbox.command(&["record", "s"]), lines.as_bytes()).exits(0);
        let stored = joined(&sandbox, "s");
        assert!(stored.starts_with("password: \"[redacted:") && stored.ends_with(']'), "{stored}");
        assert_hidden(phrase, &stored);
    }
}

#[test]
fn a_url_that_ends_a_line_of_a_screen_is_no_start_of_a_secret() {
    let line = "$ echo https://localhost:8080\n";
    let masked =
        output_of(&mut Sandbox::new().command(&["mask"]), format!("\x1b[H{line}").as_bytes());
    assert_eq!(masked.exits(0).text(), line);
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
