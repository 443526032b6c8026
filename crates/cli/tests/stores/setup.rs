//! Getting a store on NATS going: the docs' commands, credentials, TLS and settings.

use std::io::Write;
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;
use tailspool_jetstream::{JetStreamStore, Settings};
use testkit::http::{TEXT, texts};
use testkit::nats::{self, Nats};
use testkit::{Sandbox, TestServer, output_of, unique_loopback, wait_until};

use crate::relay::Relay;

#[test]
fn the_docs_three_nodes_run() {
    let Some(program) = nats::program() else { return };
    let page = include_str!("../../../../docs/reference/jetstream.md");
    let section = page.split("\n## ").find(|section| section.starts_with("Three nodes")).unwrap();
    let blocks = section.split("```").filter_map(|block| block.strip_prefix("sh\n"));
    let script = String::from_iter(blocks).replace("127.0.0.1", &unique_loopback());
    let script = format!(
        "trap 'kill $(jobs -p)' EXIT\n{}",
        script.replace("nats-server ", &format!("{program} "))
    );
    let ran = output_of(Sandbox::new().program("bash").args(["-ec", &script]), b"").exits(0);
    assert!(ran.text().ends_with("hello from the fleet\n"), "{}", ran.text());
}

#[test]
fn a_password_and_certificates_are_checked_on_both_sides() {
    let sandbox = Sandbox::new();
    let script = r#"
        key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        openssl req -x509 $key -keyout ca.key -out ca.pem -subj /CN=ca
        openssl req -x509 $key -keyout key.pem -out cert.pem -subj /CN=test -CA ca.pem -CAkey ca.key \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"#;
    let host = unique_loopback();
    output_of(sandbox.program("sh").args(["-ec", &script.replace("127.0.0.1", &host)]), b"")
        .exits(0);
    let home = sandbox.path("").display().to_string();
    // The permissions are those that the docs give.
    let config = format!(
        "{}
        tls {{ cert_file: cert.pem, key_file: key.pem, ca_file: ca.pem, verify: true }}
        authorization {{ users: [{{ user: me, password: \"fake p@ss\", permissions: {{
            publish: [\"tailspool.>\", \"$JS.API.>\"], subscribe: [\"tailspool.wake.>\", \"_INBOX.>\"] }} }}] }}",
        Nats::JETSTREAM
    );
    let Some(_nats) = Nats::at(sandbox, vec![host.clone()], &config) else { return };
    let trust = format!("tls_ca = '{home}ca.pem'\n");
    let identity = format!("tls_cert = '{home}cert.pem'\ntls_key = '{home}key.pem'\n");
    let config = |password: &str, files: &str| {
        format!("[nats]\nurl = 'tls://me:{password}@{host}:4222'\n{files}")
    };

    let server = TestServer::with(&config("fake%20p%40ss", &(trust.clone() + &identity)), &[]);
    server.post("s", &[TEXT], "one\n").ok();
    let mut events = server.watch("s", "tail=0", "").unwrap();
    server.post("s", &[TEXT], "two\n").ok();
    assert_eq!(texts(&events.records()), ["two"]);
    assert!(!server.sandbox.path("store").exists());

    for (config, code, advice) in [
        (config("fake-guess", &(trust.clone() + &identity)), 1, "user and password"),
        (config("fake%20p%40ss", &identity), 1, "nats.tls_ca"),
        (config("fake%20p%40ss", &trust), 1, "cannot connect"),
        (config("fake", "tls_ca = 'missing.pem'"), 2, "missing.pem"),
        (config("fake", &format!("credentials = '{home}ca.pem'")), 2, "not a credentials file"),
    ] {
        let sandbox = Sandbox::new();
        std::fs::write(sandbox.path("config"), config).unwrap();
        let said = sandbox.call(&["token", "list", "--config", "config"]).exits(code).stderr;
        assert!(said.contains(advice) && !said.contains("fake"), "{said}");
    }
}

#[test]
fn a_user_that_lacks_a_permission_or_has_lost_its_password_is_told_so() {
    let config = |password: &str| {
        format!(
            "{}
            authorization {{ users: [{{ user: me, password: {password} }},
                {{ user: limited, password: fake, permissions: {{ publish: \"$JS.API.>\" }} }}] }}",
            Nats::JETSTREAM
        )
    };
    let Some(mut nats) = Nats::with(Sandbox::new(), 1, &config("fake")) else { return };
    let url = |user: &str| format!("nats://{user}:fake@{}:4222", nats.hosts[0]);
    let said = Sandbox::new().call(&["token", "list", "--store", &url("limited")]).exits(1).stderr;
    assert!(said.contains("lacks a permission"), "{said}");

    let server = TestServer::with(&format!("[nats]\nurl = '{}'", url("me")), &[]);
    nats.kill(0);
    nats.config = config("another");
    nats.revive(0);
    wait_until("the cause", || server.get("/readyz").text().contains("no longer accepts"));
}

#[test]
fn a_stream_that_another_made_is_refused_if_it_could_drop_records() {
    let Some(nats) = Nats::start(1) else { return };
    for (key, value) in [("storage", "memory"), ("retention", "interest")] {
        let config = json!({"name": "TAILSPOOL_0", "subjects": ["tailspool.0.>"], key: value});
        assert!(nats.api("STREAM.CREATE.TAILSPOOL_0", config)["error"].is_null());
        let said = Sandbox::new().call(&["token", "list", "--store", &nats.url()]).exits(2).stderr;
        assert!(said.contains(key), "{said}");
        nats.api("STREAM.DELETE.TAILSPOOL_0", json!({}));
    }
}

#[test]
fn a_store_keeps_the_shape_that_it_was_made_with() {
    let Some(nats) = Nats::start(1) else { return };
    let (sandbox, url) = (Sandbox::new(), nats.url());
    let list =
        |flags: &[&str]| sandbox.call(&[&["token", "list", "--store", &url], flags].concat());
    assert!(list(&["--replicas", "3"]).exits(2).stderr.contains("need a cluster"));
    assert!(list(&["--shards", "0"]).exits(2).stderr.contains("from 1 to"));
    list(&["--shards", "3"]).exits(0);
    assert!(list(&["--shards", "4"]).exits(2).stderr.contains("--shards 3"));
    assert!(sandbox.call(&["token", "list", "--shards", "3"]).exits(2).stderr.contains("--store"));

    let server = TestServer::on(&nats, "");
    (0..30).for_each(|number| drop(server.post(&format!("run-{number}"), &[TEXT], "x\n").ok()));
    let streams = ["TAILSPOOL_0", "TAILSPOOL_1", "TAILSPOOL_2", "TAILSPOOL_KEYS"];
    assert_eq!(nats.api("STREAM.NAMES", json!({}))["streams"], json!(streams));
    let mut info = nats.api("STREAM.INFO.TAILSPOOL_1", json!({}));
    assert!(info["state"]["messages"].as_u64() > Some(4));

    info["config"]["max_age"] = json!(86_400_000_000_000u64);
    assert!(nats.api("STREAM.UPDATE.TAILSPOOL_1", info["config"].take())["error"].is_null());
    assert!(list(&[]).exits(2).stderr.contains("max_age"));
}

#[test]
fn a_collector_goes_on_from_its_place_on_any_machine() {
    let Some(nats) = Nats::start(1) else { return };
    let server = TestServer::on(&nats, "");
    let (file, mut text) = (server.sandbox.path("app.log"), String::new());
    for line in ["one\n", "two\n"] {
        text += line;
        std::fs::write(&file, &text).unwrap();
        let (elsewhere, file) = (Sandbox::new(), file.to_str().unwrap());
        elsewhere
            .call(&["collect", "file", file, "--name", "s", "--once", "--store", &nats.url()])
            .exits(0);
        assert!(!elsewhere.path("store").exists());
    }
    assert_eq!(texts(&server.records("s", "")), ["one", "two"]);
    assert_eq!(server.get("/v1/streams/s").ok()["state"], "idle");
}

#[test]
fn gateways_that_start_together_all_make_the_one_store() {
    for _ in 0..5 {
        let Some(nats) = Nats::start(1) else { return };
        let settings = Settings { shards: Some(16), ..Settings::new(&nats.url()) };
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| JetStreamStore::open(&settings).map(drop).unwrap());
            }
        });
    }
}

/// The moment is too short to be met at will, so the relay answers as NATS 2.9.10 does in it.
#[test]
fn a_stream_that_another_is_still_making_is_not_read_since_nats_would_crash() {
    let Some(nats) = Nats::start(1) else { return };
    let list = |url: &str| Sandbox::new().call(&["token", "list", "--store", url]).exits(0);
    list(&nats.url());
    let mut unmade = nats.api("STREAM.INFO.TAILSPOOL_KEYS", json!({}));
    unmade["created"] = json!("0001-01-01T00:00:00Z");
    let mut answers = vec![unmade.to_string(); 3];
    let mut answerer = TcpStream::connect((&*nats.hosts[0], 4222)).unwrap();
    answerer.write_all(b"CONNECT {\"verbose\":false}\r\n").unwrap();

    let (relay, was_read_early) = (Relay::before(&nats), Arc::new(AtomicBool::new(false)));
    let told = was_read_early.clone();
    relay.meddle(move |request| {
        told.fetch_or(request.subject.contains("MSG.GET") && !answers.is_empty(), SeqCst);
        let is_asked = request.subject.ends_with("INFO.TAILSPOOL_KEYS");
        let Some(answer) = answers.pop_if(|_| is_asked) else { return true };
        write!(answerer, "PUB {} {}\r\n{answer}\r\n", request.reply_to, answer.len()).unwrap();
        false
    });
    list(&relay.url);
    assert!(!was_read_early.load(SeqCst));
}
