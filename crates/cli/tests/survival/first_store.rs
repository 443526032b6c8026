//! The store that version 0.1.0 wrote, in `tests/fixtures/first-store`.

use std::fs;

use serde_json::json;
use tailspool::{Client, Level, NewRecord};
use testkit::http::{NDJSON, TEXT};
use testkit::noise;

use crate::fixture::{Fixture, RECORD_KEYS, abridged, at_its_path, only, serve};

const STORE: Fixture = Fixture("first-store");

#[test]
fn it_holds_every_kind_of_record_and_state() {
    let (records, streams) = (STORE.objects("records.ndjson"), STORE.objects("streams.ndjson"));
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
    let sandbox = STORE.copy();
    let listed = |args: &[&str]| sandbox.call(args).exits(0).json();
    STORE.assert_lists(listed(&["ls", "--json"]), listed(&["token", "list", "--json"]));
    STORE.assert_reads_whole(|name| sandbox.records(&[name]));
    for name in STORE.names() {
        sandbox.call(&["verify", &name]).exits((name == "losses").into());
    }
    sandbox.call(&["prune"]).exits(0);
    // A prune may store the gaps that only a marker or a note told of.
    for name in STORE.names().iter().filter(|name| !["crashed", "noted"].contains(&name.as_str())) {
        assert_eq!(abridged(sandbox.records(&[name])), STORE.expected(name), "{name}");
    }
}

#[test]
fn its_local_cursor_goes_on() {
    let (sandbox, resume) = (STORE.copy(), ["history", "--cursor-file", "local.cursor"]);
    let rest =
        STORE.expected("history").into_iter().skip_while(|it| it["text"] != "trickled line 13");
    let rest = Vec::from_iter(rest);
    assert!(rest.len() > 40);
    assert_eq!(abridged(sandbox.records(&resume)), rest);
    sandbox.record(&["history"], "new\n");
    assert_eq!(sandbox.logs(&resume), "new\n");
}

#[test]
fn its_tokens_and_its_servers_cursor_hold() {
    let sandbox = STORE.copy();
    let (_server, client) = serve(&sandbox, &[]);
    STORE.assert_servers_cursor_goes_on(&client("admin"), 4);

    assert!(
        client("team").records("team-1", "").contains(&json!({"kind": "withheld", "count": 1}))
    );
    client("team").page("run", "").refused(404, "not_found");
    client("lasting").page("run", "").ok();
    client("expired").page("run", "").refused(401, "token_invalid");
}

#[test]
fn each_stream_takes_more_and_keeps_what_it_had() {
    let sandbox = STORE.copy();
    for name in STORE.names().iter().filter(|name| !name.starts_with("tailspool.")) {
        sandbox.record(&[name], "new\n");
        let (mut records, mut before) = (abridged(sandbox.records(&[name])), STORE.expected(name));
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
    let sandbox = STORE.copy();
    let text = fs::read_to_string(STORE.path("app.log")).unwrap() + "new\n";
    fs::write(sandbox.path("app.log"), &text).unwrap();
    let collect = ["tailspool", "collect", "file", "/mnt/app.log", "--name", "collected", "--once"];
    let Some(ran) = at_its_path(&sandbox, false, &collect) else { return };
    ran.exits(0);
    assert_eq!(sandbox.logs(&["collected", "--strict"]), text);
}

#[test]
fn its_producers_repeats_are_not_stored_again() {
    let sandbox = STORE.copy();
    let batch = [NewRecord::line("compiling"), NewRecord::line("disk full").level(Level::Error)];
    Client::local(sandbox.path("store")).append_once("build", "worker-1", 1, &batch).unwrap();
    assert_eq!(abridged(sandbox.records(&["build"])), STORE.expected("build"));

    let (_server, client) = serve(&sandbox, &[]);
    let (client, batch) = (client("team"), fs::read(STORE.path("batch.ndjson")).unwrap());
    let numbered =
        |format, number| [format, ("tailspool-producer", "first"), ("tailspool-batch", number)];
    let answer = client.post("team-1", &numbered(NDJSON, "7"), batch).ok();
    assert_eq!([&answer["first_seq"], &answer["last_seq"]], [1, 16]);
    assert_eq!(abridged(sandbox.records(&["team-1"])), STORE.expected("team-1"));
    client.post("team-1", &numbered(TEXT, "6"), "older\n").refused(409, "batch_conflict");

    // The checkpoint also holds the line that the batch left unfinished.
    client.post("team-1", &numbered(NDJSON, "8"), r#"{"text":"and finished"}"#).ok();
    assert_eq!(sandbox.records(&["team-1", "--from", "17"])[0]["continues"], 16);
}

#[test]
fn its_tenants_still_set_limits() {
    let sandbox = STORE.copy();
    sandbox.record(&["team-2", "--label", "team=a"], noise(6 << 20));
    sandbox.call(&["prune"]).exits(0);
    assert!(sandbox.status("team-2")["disk_bytes"].as_u64().unwrap() <= 2 << 20);
}
