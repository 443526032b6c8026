//! Usage errors and common failures: the exit status, stdout and stderr of each.

use testkit::{Sandbox, TestServer};

/// Without the expression in its header, since a transcript shows its commands itself.
macro_rules! assert_snapshot {
    ($transcript:expr) => {
        insta::with_settings!({omit_expression => true}, { insta::assert_snapshot!($transcript) })
    };
}

/// In a store that has the stream `s`.
fn transcript(commands: &[&str]) -> String {
    let sandbox = Sandbox::new();
    sandbox.record(&["s"], "one\ntwo\n");
    sandbox.transcript(commands)
}

#[test]
fn unknown_or_missing_arguments() {
    assert_snapshot!(transcript(&[
        "tailspool lgos",
        "tailspool logs s --folow",
        "tailspool logs",
        "tailspool run",
        "tailspool record",
        "tailspool exec",
        "tailspool ship s",
        "tailspool collect file",
        "tailspool token create",
        "tailspool logs s --json --raw",
    ]));
}

#[test]
fn invalid_values() {
    assert_snapshot!(transcript(&[
        "tailspool record 'not a name'",
        "tailspool record s --max-size 12parsecs",
        "tailspool record s --max-size 1KiB",
        "tailspool record s --label team",
        "tailspool logs s --since yesterdayish",
        "tailspool logs s --level loud",
        "tailspool logs s --grep '('",
        "tailspool logs s -n many",
        "tailspool export s --format xml",
        "tailspool summary s --budget 5",
        "tailspool run --backoff soon -- true",
        "tailspool run --fatal '[' -- true",
        "tailspool token create reader --scope everything",
        "tailspool serve --listen nowhere",
        "TAILSPOOL_TOKEN=any tailspool ls --server not-a-url",
    ]));
}

#[test]
fn missing_streams_and_files() {
    assert_snapshot!(transcript(&[
        "tailspool logs absent",
        "tailspool summary absent",
        "tailspool export absent",
        "tailspool rm absent",
        "tailspool verify absent",
        "tailspool verify --dir absent",
        "tailspool export s -o absent/out",
        "tailspool record s --secret-file absent",
        "tailspool token revoke absent",
    ]));
}

#[test]
fn invalid_configuration() {
    assert_snapshot!(transcript(&[
        "tailspool ls --config absent.toml",
        "echo 'max_size =' >config.toml; tailspool ls --config config.toml",
        "echo 'max_sise = 1' >config.toml; tailspool ls --config config.toml",
        "echo 'max_size = \"large\"' >config.toml; tailspool ls --config config.toml",
        "echo garbage >cursor; tailspool logs s --cursor-file cursor",
        "touch file; echo line | tailspool record s --dir file/store",
    ]));
}

#[test]
fn commands_that_fail() {
    assert_snapshot!(transcript(&[
        "tailspool run --name a -- misspelt",
        "tailspool exec -- misspelt",
        "tailspool shim -- misspelt",
        "touch plain; tailspool run --name b -- ./plain",
        "tailspool run --name c -- sh -c 'echo out; echo err >&2; exit 3'",
        "tailspool run --name d --restarts 5 -- sh -c 'echo Invalid API key; exit 1'",
        "tailspool run --name e --restarts 1 --backoff 0s -- false",
        "tailspool run --name f --restarts 5 --backoff 0s -- sh -c 'echo broken; exit 1'",
    ]));
}

#[test]
fn a_server_that_refuses_or_is_gone() {
    let mut server = TestServer::new();
    server.sandbox.record(&["s"], "line\n");
    let reader = server.token(&["reader", "--scope", "read"]);
    let client = Sandbox::new();
    std::fs::write(client.path("reader"), reader.token).unwrap();
    let at_server = |command: &&str| format!("{command} --server {}", reader.url);
    let transcript = |commands: &[&str]| {
        let commands = Vec::from_iter(commands.iter().map(at_server));
        client.transcript(&commands).replace(&reader.url, "[URL]")
    };
    let refusals = transcript(&[
        "tailspool ls",
        "TAILSPOOL_TOKEN=wrong tailspool ls",
        "tailspool logs absent --token-file reader",
        "tailspool rm s --token-file reader",
    ]);
    server.stop(rustix::process::Signal::TERM);
    assert_snapshot!(refusals + &transcript(&["tailspool ls --token-file reader"]));
}
