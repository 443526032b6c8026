//! Answers that are lost, and answers that are out of date, at moments that a test chooses.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};
use tailspool_jetstream::{JetStreamStore, Settings};
use tailspool_journal::{Seek, Store};
use testkit::http::{TEXT, cursor, records_of};
use testkit::nats::Nats;
use testkit::{TestServer, noise};

use crate::conformance::{guest, lines, name, texts};
use crate::relay::Relay;

const LOG: &str = "tailspool.0.log.s";
/// No message has it.
const NOWHERE: u64 = u32::MAX as u64;

fn open(url: &str) -> JetStreamStore {
    JetStreamStore::open(&Settings { shards: Some(1), ..Settings::new(url) }).unwrap()
}

#[derive(Clone, Copy, PartialEq)]
enum Lost {
    Request,
    Response,
}

/// Of the next message to `subject`. `before_repeat` runs just before the one after it arrives.
fn lose(
    relay: &Relay,
    subject: &'static str,
    lost: Lost,
    before_repeat: impl FnOnce() + Send + 'static,
) -> Arc<AtomicBool> {
    let (mut is_first, mut before_repeat) = (true, Some(before_repeat));
    let was_repeated = Arc::new(AtomicBool::new(false));
    let told = was_repeated.clone();
    relay.meddle(move |request| {
        if request.subject != subject {
            return true;
        }
        if std::mem::take(&mut is_first) {
            request.reply_to = "nobody".into();
            return lost == Lost::Response;
        }
        before_repeat.take().into_iter().for_each(|work| work());
        told.store(true, SeqCst);
        true
    });
    was_repeated
}

/// The leader knows of nothing after the message at `applied`, until a write has gone through it.
fn lag(relay: &Relay, applied: u64) -> Arc<AtomicBool> {
    let has_caught_up = Arc::new(AtomicBool::new(false));
    let told = has_caught_up.clone();
    relay.meddle(move |request| {
        told.fetch_or(request.subject.starts_with("tailspool.0."), SeqCst);
        if request.subject.ends_with("MSG.GET.TAILSPOOL_0") && !told.load(SeqCst) {
            let asked: Value = serde_json::from_slice(&request.payload).unwrap();
            let seq = match asked["seq"].as_u64() {
                Some(seq) if seq > applied => NOWHERE,
                None if asked["last_by_subj"] == LOG && applied == 0 => NOWHERE,
                None if asked["last_by_subj"] == LOG => applied,
                _ => return true,
            };
            request.payload = json!({"seq": seq}).to_string().into();
        }
        true
    });
    has_caught_up
}

fn last_seq(nats: &Nats) -> u64 {
    let last = nats.api("STREAM.MSG.GET.TAILSPOOL_0", json!({"last_by_subj": LOG}));
    last["message"]["seq"].as_u64().unwrap()
}

#[test]
fn a_write_is_stored_once_whether_it_or_its_answer_is_lost() {
    let Some(nats) = Nats::start(1) else { return };
    let relay = Relay::before(&nats);
    let (ours, theirs) = (open(&relay.url), open(&nats.url()));
    let (writer, rival) = (guest(&ours, "s"), guest(&theirs, "s"));
    let large = noise(30_000).replace('\n', " ");
    for (subject, lost, text, seq) in [
        (LOG, Lost::Response, "a", 1),
        (LOG, Lost::Request, "b", 4),
        ("tailspool.0.body.s", Lost::Response, &large, 6),
    ] {
        // So that its first try is for the right place.
        writer.source_keys().unwrap();
        let rival = rival.clone();
        lose(&relay, subject, lost, move || _ = rival.append(&lines("rival")).unwrap());
        assert_eq!(writer.append(&lines(text)).unwrap(), seq);
    }
    assert!(texts(&theirs, "s") == ["a", "rival", "rival", "b", "rival", &large]);

    let was_repeated = lose(&relay, "tailspool.keys.value.k", Lost::Response, || ());
    assert!(ours.compare_and_set(&name("k"), None, Some(b"ours")).unwrap());
    assert!(was_repeated.load(SeqCst));
    // The same value from another is not ours.
    let rival = move || assert!(theirs.compare_and_set(&name("k"), Some(b"ours"), None).unwrap());
    lose(&relay, "tailspool.keys.value.k", Lost::Request, rival);
    assert!(!ours.compare_and_set(&name("k"), Some(b"ours"), None).unwrap());
}

#[test]
fn a_reader_believes_no_loss_from_a_leader_that_lags() {
    let Some(nats) = Nats::start(1) else { return };
    let relay = Relay::before(&nats);
    let store = open(&relay.url);
    guest(&store, "s");
    store.remove(&name("s"), false).unwrap();
    let deleted = last_seq(&nats);
    let writer = guest(&store, "s");
    let made = last_seq(&nats);
    (0..3).for_each(|_| _ = writer.append(&lines("x")).unwrap());
    for applied in [0, deleted, made] {
        let mut reader = store.open_reader(&name("s"));
        reader.snapshot().unwrap();
        let has_caught_up = lag(&relay, applied);
        assert_eq!(reader.block(Seek::From(1)).unwrap().unwrap().header.first_seq, 1);
        assert!(has_caught_up.load(SeqCst));
        let has_caught_up = lag(&relay, applied);
        assert_eq!(reader.snapshot().unwrap().next_seq, 4);
        assert!(has_caught_up.load(SeqCst));
    }
}

#[test]
fn a_cursor_gets_no_gap_from_a_leader_that_lags() {
    let Some(nats) = Nats::start(1) else { return };
    let relay = Relay::before(&nats);
    let server = TestServer::with(&format!("[nats]\nshards = 1\nurl = '{}'", relay.url), &[]);
    assert!(!server.sandbox.path("store").exists());
    server.post("s", &[TEXT], "one\n").ok();
    let early = last_seq(&nats);
    server.post("s", &[TEXT], "two\n").ok();
    let after = format!("cursor={}", cursor(&server.page("s", "").ok()));
    server.post("s", &[TEXT], "three\n").ok();
    for applied in [0, early] {
        let has_caught_up = lag(&relay, applied);
        let records = records_of(&[server.page("s", &after).ok()]);
        assert_eq!((testkit::http::texts(&records), records.len()), (vec!["three"], 1));
        assert!(has_caught_up.load(SeqCst));
    }
}
