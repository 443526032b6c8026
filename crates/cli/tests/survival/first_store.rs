//! The store that version 0.1.0 wrote, in `tests/fixtures/first-store`.
//!
//! **Every later version must pass this file unchanged**, with that directory unchanged. So it goes by
//! no wording, date, boot id or file time, and passes over keys that the first version did not have.

use std::fs;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tailspool::{Client, Level, NewRecord};
use testkit::http::{HttpClient, NDJSON, TEXT, records_of};
use testkit::{Process, Sandbox, noise, output_of, project_path, skip, unique_loopback};

const RECORD_KEYS: &str =
    "kind seq time source via level reason lost text bytes partial continues offset content fields";
const STREAM_KEYS: &str = "name state exit_code restarts first_seq last_seq updated labels";
const TOKEN_KEYS: &str = "name subject scopes streams selector expires";

fn fixture(name: &str) -> String {
    project_path(&format!("tests/fixtures/first-store/{name}"))
}

fn copy() -> Sandbox {
    let sandbox = Sandbox::new();
    output_of(sandbox.program("cp").args(["-R", &fixture("."), "."]), b"").exits(0);
    sandbox
}

fn objects(name: &str) -> Vec<Value> {
    let text = fs::read_to_string(fixture(name)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn only(keys: &str, objects: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let known = |it: Value| {
        Value::from_iter(keys.split(' ').filter_map(|key| Some((key, it.get(key)?.clone()))))
    };
    objects.into_iter().map(known).collect()
}

/// A gap without its words, and a long text as its hash.
fn abridged(records: Vec<Value>) -> Vec<Value> {
    let abridge = |mut record: Value| {
        if record["kind"] == "gap" {
            record.as_object_mut().unwrap().remove("text");
        } else if let Some(text) = record["text"].as_str().filter(|text| text.len() > 1000) {
            record["text"] = format!("{:x}", Sha256::digest(text)).into();
        }
        record
    };
    only(RECORD_KEYS, records.into_iter().map(abridge))
}

fn expected(stream: &str) -> Vec<Value> {
    only(RECORD_KEYS, objects("records.ndjson").into_iter().filter(|it| it["stream"] == stream))
}

fn names() -> Vec<String> {
    objects("streams.ndjson").iter().map(|it| it["name"].as_str().unwrap().into()).collect()
}

#[track_caller]
fn assert_reads_whole(sandbox: &Sandbox) {
    for name in names() {
        assert_eq!(abridged(sandbox.records(&[&name])), expected(&name), "{name}");
    }
}

/// With the client of each of the store's tokens, whose secrets follow from their names.
fn serve(sandbox: &Sandbox) -> (Process, impl Fn(&str) -> HttpClient + use<>) {
    // Starting a server without tenants would remove the store's.
    let config = "[serve]\naudit_max_age = '400000d'\n[[tenants]]\nstreams = ['none']";
    fs::write(sandbox.path("config"), config).unwrap();
    let address = format!("{}:0", unique_loopback());
    let mut server = sandbox.spawn(&["serve", "--config", "config", "--listen", &address]);
    let url = server.stdout_lines().next().unwrap().replace("listening on ", "");
    let client = move |name: &str| {
        let hash = format!("{:x}", Sha256::digest(name));
        HttpClient::new(&url, &format!("tsp_{}{}", &hash[..2], &hash[..40]))
    };
    (server, client)
}

#[test]
fn it_holds_every_kind_of_record_and_state() {
    let (records, streams) = (objects("records.ndjson"), objects("streams.ndjson"));
    let has = |key: &str, value: &str| records.iter().any(|record| record[key] == value);
    assert!(
        RECORD_KEYS
            .split(' ')
            .all(|key| key == "offset" || records.iter().any(|it| !it[key].is_null()))
    );
    assert!(["trace", "debug", "info", "warn", "error"].iter().all(|level| has("level", level)));
    for reason in ["retention", "damaged", "interrupted", "overflow", "source_lost", "replaced"] {
        assert!(records.iter().any(|it| it["reason"] == reason && it["seq"].is_u64()), "{reason}");
    }
    for reason in ["retention", "damaged", "interrupted", "overflow"] {
        assert!(records.iter().any(|it| it["reason"] == reason && it["seq"].is_null()), "{reason}");
    }
    for state in ["exited", "interrupted", "idle"] {
        assert!(streams.iter().any(|stream| stream["state"] == state), "{state}");
    }
}

#[test]
fn it_is_read_whole_before_and_after_a_prune() {
    let sandbox = copy();
    let listed = |args: &[&str]| sandbox.call(args).exits(0).json();
    assert_eq!(only(STREAM_KEYS, listed(&["ls", "--json"])), objects("streams.ndjson"));
    assert_eq!(
        only(TOKEN_KEYS, listed(&["token", "list", "--json"])),
        only(TOKEN_KEYS, objects("tokens.ndjson"))
    );
    assert_reads_whole(&sandbox);
    for name in names() {
        sandbox.call(&["verify", &name]).exits((name == "losses").into());
    }
    sandbox.call(&["prune"]).exits(0);
    // A prune may store the gaps that only a marker or a note told of.
    for name in names().iter().filter(|name| !["crashed", "noted"].contains(&name.as_str())) {
        assert_eq!(abridged(sandbox.records(&[name])), expected(name), "{name}");
    }
}

#[test]
fn its_local_cursor_goes_on() {
    let (sandbox, resume) = (copy(), ["history", "--cursor-file", "local.cursor"]);
    let rest = expected("history").into_iter().skip_while(|it| it["text"] != "trickled line 13");
    let rest = Vec::from_iter(rest);
    assert!(rest.len() > 40);
    assert_eq!(abridged(sandbox.records(&resume)), rest);
    sandbox.record(&["history"], "new\n");
    assert_eq!(sandbox.logs(&resume), "new\n");
}

#[test]
fn its_tokens_and_its_servers_cursor_hold() {
    let sandbox = copy();
    let (_server, client) = serve(&sandbox);
    let cursor = fs::read_to_string(fixture("server.cursor")).unwrap();
    let pages = client("admin").pages("run", &format!("cursor={}", cursor.trim()), "", 524_288);
    assert_eq!(abridged(records_of(&pages)), expected("run")[4..]);

    assert!(
        client("team").records("team-1", "").contains(&json!({"kind": "withheld", "count": 1}))
    );
    client("team").page("run", "").refused(404, "not_found");
    client("lasting").page("run", "").ok();
    client("expired").page("run", "").refused(401, "token_invalid");
}

#[test]
fn each_stream_takes_more_and_keeps_what_it_had() {
    let sandbox = copy();
    for name in names().iter().filter(|name| !name.starts_with("tailspool.")) {
        sandbox.record(&[name], "new\n");
        let (mut records, mut before) = (abridged(sandbox.records(&[name])), expected(name));
        assert_eq!(records.pop().unwrap()["text"], "new");
        // The gap at the end has been stored now.
        if ["crashed", "noted"].contains(&name.as_str()) {
            assert_eq!(
                only("kind reason lost", records.pop()),
                only("kind reason lost", before.pop())
            );
        }
        assert_eq!(records, before, "{name}");
    }
}

#[test]
fn its_collector_goes_on_from_its_checkpoint() {
    let sandbox = copy();
    let text = fs::read_to_string(fixture("app.log")).unwrap() + "new\n";
    fs::write(sandbox.path("app.log"), &text).unwrap();
    // The checkpoint knows the file as /mnt/app.log.
    let at_its_path = |script: &str| {
        let script = format!("mount --bind . /mnt && {script}");
        output_of(sandbox.program("unshare").args(["-Urm", "sh", "-c", &script]), b"")
    };
    if !at_its_path("true").status.success() {
        return skip("user namespaces");
    }
    at_its_path("tailspool collect file /mnt/app.log --name collected --once").exits(0);
    assert_eq!(sandbox.logs(&["collected", "--strict"]), text);
}

#[test]
fn its_producers_repeats_are_not_stored_again() {
    let sandbox = copy();
    let batch = [NewRecord::line("compiling"), NewRecord::line("disk full").level(Level::Error)];
    Client::local(sandbox.path("store")).append_once("build", "worker-1", 1, &batch).unwrap();
    assert_eq!(abridged(sandbox.records(&["build"])), expected("build"));

    let (_server, client) = serve(&sandbox);
    let (client, batch) = (client("team"), fs::read(fixture("batch.ndjson")).unwrap());
    let numbered =
        |format, number| [format, ("tailspool-producer", "first"), ("tailspool-batch", number)];
    let answer = client.post("team-1", &numbered(NDJSON, "7"), batch).ok();
    assert_eq!([&answer["first_seq"], &answer["last_seq"]], [1, 16]);
    assert_eq!(abridged(sandbox.records(&["team-1"])), expected("team-1"));
    client.post("team-1", &numbered(TEXT, "6"), "older\n").refused(409, "batch_conflict");

    // The checkpoint also holds the line that the batch left unfinished.
    client.post("team-1", &numbered(NDJSON, "8"), r#"{"text":"and finished"}"#).ok();
    assert_eq!(sandbox.records(&["team-1", "--from", "17"])[0]["continues"], 16);
}

#[test]
fn its_tenants_still_set_limits() {
    let sandbox = copy();
    sandbox.record(&["team-2", "--label", "team=a"], noise(6 << 20));
    sandbox.call(&["prune"]).exits(0);
    assert!(sandbox.status("team-2")["disk_bytes"].as_u64().unwrap() <= 2 << 20);
}
