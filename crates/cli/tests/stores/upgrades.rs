//! A live writer on JetStream beside what a later version might write.

use std::io::Write;
use std::net::TcpStream;

use serde_json::json;
use tailspool_journal::bytes::with_checksum;
use tailspool_journal::{Error, Store};
use testkit::nats::Nats;
use testkit::wait_until;

use crate::conformance::{guest, jetstream, lines, name};

#[test]
fn a_writer_that_meets_a_newer_entry_adds_nothing_and_no_sweep_takes_it() {
    let Some(nats) = Nats::start(1) else { return };
    let store = jetstream(&nats);
    let writer = guest(&store, "s");
    writer.append(&lines("before")).unwrap();

    let subject = format!("tailspool.{}.log.s", crc32fast::hash(b"s") % 2);
    let entry = with_checksum(vec![2]);
    let publish = format!("CONNECT {{}}\r\nPUB {subject} {}\r\n", entry.len());
    let mut socket = TcpStream::connect(nats.url().trim_start_matches("nats://")).unwrap();
    socket.write_all(&[publish.as_bytes(), &entry, b"\r\n"].concat()).unwrap();
    wait_until("the entry", || matches!(store.info(&name("s")), Err(Error::NewerStream(_))));

    assert!(matches!(writer.append(&lines("after")), Err(Error::NewerStream(_))));
    store.enforce_limits().unwrap();
    let shard = format!("STREAM.INFO.TAILSPOOL_{}", crc32fast::hash(b"s") % 2);
    let stored = nats.api(&shard, json!({"subjects_filter": subject}));
    assert_eq!(stored["state"]["subjects"][&subject], 3, "{stored}");
}
