//! `collect agents` on stores of files.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use testkit::{Process, Sandbox, fake_token, ndjson, output_of, pick, wait_until};

use super::{append, at, collect, events, lines, records, said, streams};

const ID: &str = "1331c0b5-0461-4e62-9e60-0dfd8339478d";
const FILE: &str = ".claude/projects/-work-shop/1331c0b5-0461-4e62-9e60-0dfd8339478d.jsonl";
const STREAM: &str = "claude-shop-1331c0b5";

fn rollout(id: &str, source: &Value) -> [Value; 1] {
    let header = json!({"id": id, "cwd": "/work/shop", "source": source, "git": {"branch": "fix"}});
    [json!({"timestamp": at(1), "type": "session_meta", "payload": header})]
}

#[test]
fn a_session_is_one_stream_with_its_subagents_its_own_times_and_labels() {
    let sandbox = Sandbox::new();
    let own = [json!({"type": "mode", "sessionId": ID}), said(ID, 1, "one"), said(ID, 9, "two")];
    append(&sandbox, FILE, &own);
    append(&sandbox, &FILE.replace(".jsonl", "/subagents/agent-a1.jsonl"), &[said(ID, 5, "sub")]);
    collect(&sandbox, &[]).exits(0);

    let labels = json!({"agent": "claude", "project": "shop", "branch": "main"});
    assert_eq!(sandbox.status(STREAM)["labels"], labels);
    let file = format!("{ID}.jsonl");
    assert_eq!(sandbox.logs(&[STREAM, "--raw", "--source", &file]), ndjson(&own));
    let time = |second| at(second).replace("Z", "000Z");
    assert_eq!(
        pick(&Value::from(records(&sandbox, STREAM)), &["source", "time"]),
        json!([
            ["sessions", time(1)],
            [file, time(1)],
            [file, time(1)],
            [file, time(9)],
            ["sessions", time(5)],
            ["agent-a1.jsonl", time(5)],
        ])
    );
    let keys = ["agent", "session_id", "source", "cwd", "subagent", "resumed"];
    assert_eq!(
        pick(&Value::from(events(&sandbox, STREAM, "session_attached")), &keys),
        json!([
            ["claude", ID, file, "/work/shop", "false", "false"],
            ["claude", ID, "agent-a1.jsonl", "/work/shop", "true", "false"],
        ])
    );
}

#[test]
fn what_each_agent_gave_and_what_is_wrong_with_a_store_is_said() {
    let sandbox = Sandbox::new();
    append(&sandbox, FILE, &[said(ID, 1, "one")]);
    append(&sandbox, ".claude/projects/-work-shop/empty.jsonl", &[json!({"leafUuid": "u1"})]);
    append(&sandbox, ".codex/sessions/2025/03/04/rollout-a.jsonl", &rollout("a1", &json!("cli")));
    let spawned = json!({"subagent": {"thread_spawn": {"parent_thread_id": "a1"}}});
    append(&sandbox, ".codex/sessions/2025/03/05/rollout-b.jsonl", &rollout("b2", &spawned));
    let header = json!({"sessionId": "g1", "startTime": at(1), "kind": "main"});
    append(&sandbox, ".gemini/tmp/shop/chats/session-1.jsonl", &[header]);
    fs::write(sandbox.path(".gemini/tmp/shop/.project_root"), "/work/shop").unwrap();
    let header = json!({"sessionId": "g2", "startTime": at(2), "kind": "subagent"});
    append(&sandbox, ".gemini/tmp/shop/chats/g1/g2.jsonl", &[header]);
    let start = json!({"sessionId": "c1", "context": {"cwd": "/work/shop"}});
    let start = json!({"type": "session.start", "data": start, "timestamp": at(1)});
    append(&sandbox, ".copilot/session-state/c1/events.jsonl", &[start]);
    let good = sandbox.transcript(&[
        "tailspool collect agents --once",
        "tailspool collect agents codex claude --once",
        "tailspool collect agents cursor",
    ]);
    assert_eq!(streams(&sandbox), [STREAM, "codex-shop-a1", "copilot-shop-c1", "gemini-shop-g1"]);
    assert_eq!(lines(&sandbox, "codex-shop-a1").len(), 2);
    assert_eq!(lines(&sandbox, "gemini-shop-g1").len(), 2);

    for name in ["a", "b"] {
        append(&sandbox, &format!(".pi/agent/sessions/x/{name}.jsonl"), &[json!({"v": 9})]);
    }
    append(&sandbox, ".gemini/tmp/shop/chats/session-0.json", &[json!({})]);
    append(&sandbox, ".local/share/opencode/opencode.db", &[json!("not a database")]);
    let bad = sandbox.transcript(&["tailspool collect agents gemini opencode pi --once"]);
    insta::assert_snapshot!(good + &bad);
}

#[test]
fn a_later_pass_takes_only_what_is_new_however_the_file_was_rewritten_moved_or_packed() {
    let sandbox = Sandbox::new();
    let line = |second| json!({"timestamp": at(second), "type": "event_msg", "payload": second});
    let mut all = rollout("a1", &json!("cli")).to_vec();
    let path = sandbox.path(".codex/sessions/2025/03/04/rollout-a.jsonl");
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let pass = |path: &Path, bytes: &[u8], expected: &[Value]| {
        fs::write(path, bytes).unwrap();
        collect(&sandbox, &["codex"]).exits(0);
        assert_eq!(lines(&sandbox, "codex-shop-a1"), expected);
    };
    all.extend([line(2), line(3)]);
    let text = ndjson(&all);
    pass(&path, &text.as_bytes()[..text.len() - 5], &all[..2]);
    pass(&path, text.trim_end().as_bytes(), &all);
    pass(&path, text.as_bytes(), &all);
    all.push(line(4));
    let rewritten = ndjson(&all).replace(",\"", ", \"");
    pass(&path, rewritten.as_bytes(), &all);

    fs::remove_file(&path).unwrap();
    fs::create_dir(sandbox.path(".codex/archived_sessions")).unwrap();
    all.push(line(5));
    let packed = zstd::encode_all((rewritten + &ndjson([line(5)])).as_bytes(), 1).unwrap();
    pass(&sandbox.path(".codex/archived_sessions/rollout-a.jsonl.zst"), &packed, &all);
    assert_eq!(events(&sandbox, "codex-shop-a1", "session_attached").len(), 1);
}

#[test]
fn a_forks_copy_of_its_parent_is_left_out() {
    let sandbox = Sandbox::new();
    append(&sandbox, FILE, &[said(ID, 1, "one"), said(ID, 2, "two"), said(ID, 30, "later")]);
    let queued = json!({"type": "queue-operation", "timestamp": at(10), "sessionId": "fork"});
    let fork = [queued, said("fork", 1, "one"), said("fork", 2, "two"), said("fork", 11, "own")];
    append(&sandbox, ".claude/projects/-work-shop/fork.jsonl", &fork);
    collect(&sandbox, &[]).exits(0);
    assert_eq!(lines(&sandbox, STREAM).len(), 3);
    assert_eq!(lines(&sandbox, "claude-shop-fork"), [fork[0].clone(), fork[3].clone()]);
    assert_eq!(events(&sandbox, "claude-shop-fork", "session_attached")[0]["resumed"], "true");
}

#[test]
fn a_huge_line_is_stored_whole_and_masked_although_it_came_in_two_passes() {
    let (sandbox, secret) = (Sandbox::new(), fake_token(1));
    let huge = said(ID, 2, &format!("{secret} ").repeat(250_000));
    let text = ndjson([said(ID, 1, "one"), huge, said(ID, 3, "three")]);
    append(&sandbox, FILE, &[]);
    for written in [&text[..text.len() * 2 / 3], &text] {
        fs::write(sandbox.path(FILE), written).unwrap();
        collect(&sandbox, &[]).exits(0);
    }
    let masked = output_of(&mut sandbox.command(&["mask"]), text.as_bytes()).exits(0);
    let stored = sandbox.logs(&[STREAM, "--raw", "--strict"]);
    assert!(stored == masked.text() && !stored.contains(&secret));
}

#[test]
fn a_follower_from_the_config_file_takes_new_lines_and_new_sessions() {
    let sandbox = Sandbox::new();
    sandbox.write_config(
        "[[collect]]\nkind = 'agents'\nagents = ['claude']\nlabels = { at = 'home' }",
    );
    append(&sandbox, FILE, &[said(ID, 1, "one")]);
    let follower = sandbox.spawn(&["collect"]);
    wait_until("the first line", || lines(&sandbox, STREAM).len() == 1);
    append(&sandbox, FILE, &[said(ID, 2, "two")]);
    append(&sandbox, ".claude/projects/-other/new.jsonl", &[said("new", 3, "three")]);
    wait_until("the second", || lines(&sandbox, STREAM).len() == 2);
    wait_until("the new session", || lines(&sandbox, "claude-shop-new").len() == 1);
    let said = follower.terminate();
    assert!(said.last().unwrap().contains("claude: 2 sessions, 2 with new lines"), "{said:?}");
    assert_eq!(sandbox.status("claude-shop-new")["labels"]["at"], "home");
}

#[test]
fn many_sessions_need_few_descriptors() {
    let sandbox = Sandbox::new();
    for nth in 0..300 {
        append(&sandbox, &format!(".claude/projects/p/s{nth}.jsonl"), &[said("s", nth, "hello")]);
    }
    let script = "ulimit -n 64; tailspool collect agents --once";
    output_of(sandbox.program("sh").args(["-c", script]), b"").exits(0);
    assert_eq!(streams(&sandbox).len(), 300);
}

#[test]
fn collect_file_takes_a_leading_tilde() {
    let sandbox = Sandbox::new();
    append(&sandbox, "logs/a.log", &[json!(1)]);
    sandbox.call(&["collect", "file", "~/logs/*.log", "--once"]).exits(0);
    assert_eq!(sandbox.logs(&["a.log", "--raw"]), "1\n");
}

#[test]
fn a_session_whose_stream_was_removed_gives_only_what_is_new() {
    let sandbox = Sandbox::new();
    append(&sandbox, FILE, &[said(ID, 1, "one")]);
    append(&sandbox, &FILE.replace(".jsonl", "/subagents/agent-a1.jsonl"), &[said(ID, 2, "sub")]);
    collect(&sandbox, &[]).exits(0);
    for second in [3, 4] {
        sandbox.call(&["rm", STREAM]).exits(0);
        collect(&sandbox, &[]).exits(0);
        assert_eq!(streams(&sandbox), [""; 0]);
        append(&sandbox, FILE, &[said(ID, second, "more")]);
        collect(&sandbox, &[]).exits(0);
        assert_eq!(lines(&sandbox, STREAM), [said(ID, second, "more")]);
        assert_eq!(events(&sandbox, STREAM, "session_attached")[0]["resumed"], "true");
    }
}

#[test]
fn a_long_pass_shows_its_progress_on_a_terminal() {
    let sandbox = Sandbox::new();
    append(&sandbox, FILE, &[said(ID, 1, "one")]);
    collect(&sandbox, &[]).exits(0);
    append(&sandbox, FILE, &[said(ID, 2, "two")]);

    // The lock makes the pass long. The collector holds the head open while it waits.
    let lock = sandbox.hold_append_lock(STREAM);
    let command = format!("echo $$; exec {} collect agents --once", testkit::binary());
    let mut script = Process::start(
        sandbox.program("script").args(["-qec", &command, "shown"]).env("TERM", "xterm"),
    );
    let mut shown = script.stdout_lines();
    let descriptors = format!("/proc/{}/fd", shown.next().unwrap().trim());
    let is_head =
        |link: fs::DirEntry| fs::read_link(link.path()).is_ok_and(|it| it.ends_with("head"));
    wait_until("the wait", || fs::read_dir(&descriptors).unwrap().flatten().any(is_head));
    let since = Instant::now();
    wait_until("the pass to be long", || since.elapsed() > Duration::from_millis(350));
    drop(lock);
    assert!(script.finish().success());
    let shown = fs::read_to_string(sandbox.path("shown")).unwrap();
    assert!(shown.contains("%, ") && shown.contains(" left"), "{shown}");
}
