//! Whatever writes for a run masks as the run does, and stores nothing if it cannot.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use testkit::tools::command_works;
use testkit::{Output, Process, Sandbox, TestServer, binary, output_of, wait_until};

use super::shell;

/// Of the secret file, the variable and the pattern. No built-in rule knows them.
const SECRETS: [&str; 3] = ["purple-otter-dances", "green-heron-sleeps", "ticket-481516"];
const FLAGS: &str = "--secret-file secrets --secret-env PHRASE --config run.toml";
/// Each way to write, with the text in `$1`.
const WRITERS: &str = r#"
    tailspool exec -- echo "$1" >"$2/short"
    tailspool exec -- sh -c 'echo "$0"; seq 9000; printf "$0"' "$1" >"$2/digest"
    tailspool event job noted "$1" --field note="$1"
    echo "$1" | tailspool record nested --no-mask
    tailspool run -q --name inner -- echo "$1"
    tailspool shim --budget 1KiB -- sh -c 'echo "$0" $(seq 900)' "$1" >/dev/null"#;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("secrets"), SECRETS[0]).unwrap();
    fs::write(sandbox.path("run.toml"), "[mask]\npatterns = ['ticket-\\d+']").unwrap();
    fs::write(sandbox.path("text"), format!("said {}", SECRETS.join(" and "))).unwrap();
    fs::write(sandbox.path("writers"), WRITERS).unwrap();
    sandbox
}

fn run_command(sandbox: &Sandbox, flags: &str, script: &str) -> Command {
    let mut run = sandbox.command(&["run", "--name", "job"]);
    run.args(flags.split_whitespace()).args(["--", "sh", "-c", script]).env("PHRASE", SECRETS[1]);
    run
}

fn run(sandbox: &Sandbox, script: &str) -> Output {
    output_of(&mut run_command(sandbox, FLAGS, script), b"")
}

/// Of every stream.
fn stored(sandbox: &Sandbox) -> String {
    let streams = sandbox.call(&["ls", "--json"]).exits(0).json();
    let records = streams.iter().map(|it| sandbox.records(&[it["name"].as_str().unwrap()]));
    json!([streams, Vec::from_iter(records)]).to_string()
}

#[track_caller]
fn assert_no_secret(text: &str) {
    assert_eq!(SECRETS.into_iter().find(|secret| text.contains(secret)), None);
}

#[track_caller]
fn assert_all_writers_mask(script: &str) {
    let sandbox = sandbox();
    run(&sandbox, script).exits(0);
    let masked = "said [redacted:known] and [redacted:known] and [redacted:custom]";
    let read = |name| fs::read_to_string(sandbox.path(name)).unwrap();
    assert_eq!(read("short"), format!("{masked}\n"));
    assert_eq!(read("digest").matches(masked).count(), 2);
    let stored = stored(&sandbox);
    assert_no_secret(&stored);
    // Twice each by `exec` and `event`, and once by the others.
    assert_eq!(stored.matches(masked).count(), 7 + 1, "with the arguments of the inner run");
}

#[test]
fn every_writer_masks_the_runs_secrets() {
    assert_all_writers_mask(r#"sh -e writers "$(cat text)" "$HOME""#);
}

#[test]
fn they_do_so_with_a_scrubbed_environment_in_another_directory() {
    assert_all_writers_mask(
        r#"cd /; env -i PATH="$PATH" TAILSPOOL_DIR="$TAILSPOOL_DIR" sh -e ~/writers "$(cat ~/text)" ~"#,
    );
}

#[test]
fn they_do_so_in_a_process_namespace_of_their_own() {
    if command_works("root, to make namespaces", &["unshare", "-pf", "--mount-proc", "true"]) {
        assert_all_writers_mask(r#"unshare -pf --mount-proc sh -e writers "$(cat text)" "$HOME""#);
    }
}

#[test]
fn the_proxy_masks_what_it_keeps() {
    let sandbox = sandbox();
    let text = fs::read_to_string(sandbox.path("text")).unwrap() + &" and more".repeat(9000);
    let result =
        json!({"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": text}]}});
    let call =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "get"}});
    fs::write(sandbox.path("result"), format!("{result}\n")).unwrap();
    fs::write(sandbox.path("call"), format!("{call}\n")).unwrap();
    run(&sandbox, "env -u PHRASE tailspool mcp -- sh -c 'read call; cat result' <call >answer");
    let (stored, answer) = (stored(&sandbox), fs::read_to_string(sandbox.path("answer")).unwrap());
    for text in [stored, answer] {
        assert!(text.contains("said [redacted:known] and"), "{text:.500}");
        assert_no_secret(&text);
    }
}

#[test]
fn nothing_in_clear_is_shipped() {
    let (sandbox, server) = (sandbox(), TestServer::new());
    let flags = format!("{FLAGS} --ship {}", server.url);
    let mut run = run_command(&sandbox, &flags, r#"sh -e writers "$(cat text)" "$HOME""#);
    output_of(run.env("TAILSPOOL_TOKEN", &server.token), b"").exits(0);
    let shipped = stored(&server.sandbox);
    assert!(shipped.contains("job.exec-sh-") && shipped.contains("[redacted:custom]"));
    assert_no_secret(&shipped);
}

#[test]
fn a_secret_that_came_by_a_pipe_or_later_is_masked_and_is_in_no_variable_or_file() {
    let sandbox = Sandbox::new();
    let agent = r#"env >seen; cat store/streams/job/masking >>seen; printf %s- green heron sleeps >later
        tailspool event job noted "$(printf %s- purple otter dances) $(cat later)""#;
    fs::write(sandbox.path("agent"), agent).unwrap();
    let script = "touch later; echo purple-otter-dances |
        tailspool run --name job --secret-file /dev/stdin --secret-file later -- sh agent";
    shell(&sandbox, script).exits(0);
    assert!(sandbox.logs(&["job"]).contains("[redacted:known]- [redacted:known]"));
    assert_no_secret(&stored(&sandbox));
    assert_no_secret(&fs::read_to_string(sandbox.path("seen")).unwrap());
}

#[test]
fn the_runs_environment_exceptions_and_no_mask_count_too() {
    let (sandbox, token) = (sandbox(), testkit::fake_token(1));
    fs::write(sandbox.path("lax.toml"), format!("[mask]\nexceptions = ['{token}']")).unwrap();
    let script = format!("env -i {} exec -- echo {token} $MY_PASSWORD", binary());
    let printed = |flags| {
        let mut run = run_command(&sandbox, flags, &script);
        output_of(run.env("MY_PASSWORD", "otter-7-dances"), b"").exits(0).text().to_owned()
    };
    assert_eq!(printed("").matches("[redacted:").count(), 2);
    assert_eq!(printed("--config lax.toml"), format!("{token} [redacted:known]\n"));
    assert_eq!(printed("--no-mask"), format!("{token} otter-7-dances\n"));
}

#[test]
fn a_writer_from_outside_masks_while_the_run_lives_and_is_free_afterwards() {
    let sandbox = sandbox();
    let mut run = Process::start(&mut run_command(&sandbox, FLAGS, "echo up; read line"));
    let mut printed = run.stdout_lines();
    assert_eq!(printed.next().unwrap(), "up");
    sandbox.call(&["event", "job", "noted", SECRETS[0]]).exits(0);
    run.write("\n");
    run.finish();
    sandbox.call(&["event", "job", "noted", "afterwards"]).exits(0);
    assert_no_secret(&stored(&sandbox));
    assert!(sandbox.logs(&["job"]).contains("afterwards"));
}

/// The agent still gets its answer, and hears why the rest is not kept.
#[track_caller]
fn assert_nothing_is_stored(sandbox: &Sandbox, status: &str) {
    assert_no_secret(&stored(sandbox));
    assert_eq!(sandbox.status("nested"), Value::Null);
    assert_eq!(status, "0\n1\n1\n");
    let digest = fs::read_to_string(sandbox.path("digest")).unwrap();
    assert!(
        digest.contains("9000") && digest.contains("not kept: the enclosing run must"),
        "{digest}"
    );
    assert!(sandbox.records(&["job"]).iter().any(|record| record["kind"] == "gap"));
}

const ATTEMPTS: &str = "tailspool exec -- sh -c 'cat text; seq 9000' >digest; echo $?
    tailspool event job noted \"$(cat text)\"; echo $?
    tailspool record nested <text; echo $?";

#[test]
fn nothing_is_stored_for_a_run_that_has_ended() {
    let sandbox = sandbox();
    run(&sandbox, "true").exits(0);
    let late = shell(&sandbox, &format!("export TAILSPOOL_STREAM=job; {ATTEMPTS}"));
    assert_nothing_is_stored(&sandbox, late.text());

    // The next run of that name has nothing of its own to mask.
    output_of(&mut run_command(&sandbox, "", "true"), b"").exits(0);
    shell(&sandbox, "TAILSPOOL_STREAM=job tailspool event job noted").exits(0);
}

#[test]
fn nothing_is_stored_from_a_sandbox_that_has_no_way_to_the_run() {
    if command_works("root, to make namespaces", &["unshare", "--net", "true"]) {
        let sandbox = sandbox();
        fs::write(sandbox.path("attempts"), ATTEMPTS).unwrap();
        let ran = run(&sandbox, "env -u TAILSPOOL_STREAM unshare --net sh attempts");
        assert_nothing_is_stored(&sandbox, ran.text());
    }
}

#[test]
fn a_writer_that_outlives_its_run_counts_the_rest_as_lost() {
    let sandbox = sandbox();
    let mut run = Process::start(&mut run_command(&sandbox, FLAGS, "echo up; read line"));
    let mut printed = run.stdout_lines();
    assert_eq!(printed.next().unwrap(), "up");
    let mut record =
        Process::start(sandbox.command(&["record", "nested"]).env("TAILSPOOL_STREAM", "job"));
    record.write(format!("{}\n", SECRETS[0]));
    wait_until("the line", || sandbox.call(&["logs", "nested"]).text() == "[redacted:known]\n");
    run.write("\n");
    run.finish();
    record.write(format!("{}\n", SECRETS[0]));
    assert_eq!(record.finish().code(), Some(1));
    assert_no_secret(&stored(&sandbox));
    assert_eq!(sandbox.records(&["nested"])[1]["lost"], 1);
}

#[test]
fn a_long_line_passes_through_the_run_whole() {
    let sandbox = sandbox();
    let line = format!("{} {}", "word ".repeat(800), SECRETS[0]).repeat(300);
    fs::write(sandbox.path("line"), &line).unwrap();
    run(&sandbox, "tailspool record nested <line").exits(0);
    assert!(sandbox.logs(&["nested", "--raw"]) == line.replace(SECRETS[0], "[redacted:known]"));
}
