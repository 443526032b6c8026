//! The store that version 0.2.0 wrote on JetStream, in `tests/fixtures/jetstream-store`.

use std::fs;

use testkit::http::{HttpClient, TEXT};
use testkit::nats::Nats;

use crate::fixture::{Fixture, serve};
use crate::second_store::{NEW_LINES, gained, second_round};

const STORE: Fixture = Fixture("jetstream-store");

/// Runs `test` with a NATS server on a copy of the store, and a client for each of its tokens.
fn on_a_copy(test: impl FnOnce(&Nats, &dyn Fn(&str) -> HttpClient)) {
    let sandbox = STORE.copy();
    fs::rename(sandbox.path("nats"), sandbox.path("n0")).unwrap();
    let Some(nats) = Nats::with(sandbox, 1, Nats::JETSTREAM) else { return };
    let (_server, client) = serve(&nats.sandbox, &["--store", &nats.url()]);
    test(&nats, &client);
}

#[test]
fn it_is_read_whole_and_its_tokens_and_cursor_hold() {
    on_a_copy(|nats, client| {
        let admin = client("admin");
        let streams = admin.get("/v1/streams").ok()["streams"].as_array().unwrap().clone();
        let tokens = nats.sandbox.call(&["token", "list", "--json", "--store", &nats.url()]);
        STORE.assert_lists(streams, tokens.exits(0).json());
        STORE.assert_reads_whole(|name| admin.records(name, ""));
        STORE.assert_servers_cursor_goes_on(&admin, 2);
        client("team").page("run", "").ok();
        client("team").page("file", "").refused(404, "not_found");
    });
}

#[test]
fn its_producers_repeat_is_not_stored_again_and_its_next_batch_is() {
    on_a_copy(|_, client| {
        let admin = client("admin");
        for (number, body, seq) in [("6", "line 6\n", 6), ("8", "line 8\n", 14)] {
            let headers = [TEXT, ("tailspool-producer", "second"), ("tailspool-batch", number)];
            assert_eq!(admin.post("with.dots", &headers, body).ok()["last_seq"], seq);
        }
        let gained = gained(admin.records("with.dots", ""), &STORE.expected("with.dots"));
        assert_eq!(gained, ["line 8"]);
    });
}

#[test]
fn its_collector_resumes_from_a_stream_and_from_a_removal() {
    on_a_copy(|nats, client| {
        for name in ["file", "removed"] {
            let Some(()) = second_round(&nats.sandbox, name, &["--store", &nats.url()]) else {
                return;
            };
            assert_eq!(gained(client("admin").records(name, ""), &STORE.expected(name)), NEW_LINES);
        }
    });
}
