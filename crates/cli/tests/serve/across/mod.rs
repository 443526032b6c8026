//! The questions across runs, on a scripted week of them.

mod choosing;
mod commands;
mod routes;
mod tools;

use serde_json::{Value, json};
use testkit::TestServer;
use testkit::scripted::{answer, call, init, prompt, result, say};

/// The records of a run that starts at this minute of March 2026, in UTC, and prints a line a second.
fn run(minute: &str, program: &str, printed: &[Value], code: i32) -> Vec<Value> {
    let time = |second: usize| format!("2026-03-{minute}:{second:02}Z");
    let event = |second, reason: &str, fields: Value| json!({"kind": "event", "source": "supervisor", "reason": reason, "time": time(second), "fields": fields});
    let lines = printed.iter().zip(1..).map(|(line, second)| {
        let text = line.as_str().map_or_else(|| line.to_string(), Into::into);
        json!({"source": "stdout", "time": time(second), "text": text})
    });
    let started = json!({"attempt": "1", "program": program, "args": r#"["--hush-hush"]"#});
    let exited = json!({"attempt": "1", "code": code.to_string()});
    let last = event(printed.len() + 1, "exited", exited);
    [event(0, "started", started)].into_iter().chain(lines).chain([last]).collect()
}

/// An agent is asked, fails a test, edits a file and spends this much. `id` sets its session apart.
fn session(id: &str, asked: &str, file: &str, input_tokens: u64, cost: f64) -> Vec<Value> {
    let ids = ["a", "b", "c"].map(|message| format!("{id}-{message}"));
    let mut lines = vec![
        init(),
        prompt(asked),
        call(&ids[0], "Bash", json!({"command": "cargo test"})),
        answer(&ids[0], true, "Exit code 101\ntest rounds_half_up ... FAILED"),
        call(&ids[1], "Edit", json!({"file_path": file, "old_string": "a", "new_string": "b"})),
        answer(&ids[1], false, "The file has been updated."),
        say(&ids[2], "Die \u{1b}[1mGröße\u{1b}[0m stimmt.\nAll tests pass."),
        result(false, id, input_tokens, input_tokens, cost),
    ];
    lines.iter_mut().for_each(|line| line["session_id"] = json!(id));
    lines
}

/// `nightly` has two runs of an agent, `review` one of another team, and `build` one that failed.
fn week() -> TestServer {
    let server = TestServer::new();
    let cart = "/work/shop/src/cart.rs";
    let asked = "Make the tests pass, and say in a few plain words what was wrong with them.";
    server
        .append("nightly", run("02T23:30", "claude", &session("one", asked, cart, 40_000, 3.3), 0));
    server.append(
        "nightly",
        run("04T10:15", "claude", &session("two", "Again.", cart, 9000, 0.5), 0),
    );
    let review =
        session("three", "Review 日本語 \u{1b}]0;title\u{7}.", "/work/site/a.md", 2_000_000, 12.0);
    server.append("review", run("04T11:00", "claude", &review, 0));
    let printed = [json!("compiling shop"), json!("error: linker ran out of memory")];
    server.append("build", run("05T08:00", "make", &printed, 2));
    for (stream, team) in [("nightly", "red"), ("review", "blue"), ("build", "red")] {
        assert_eq!(server.patch(stream, json!({"labels": {"team": team}})).status, 204);
    }
    server
}
