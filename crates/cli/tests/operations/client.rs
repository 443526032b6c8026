//! The Rust client at its edges, which the clients' shared scenarios do not reach.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::{Duration, UNIX_EPOCH};

use tailspool::{Client, ErrorKind, Item, NewRecord, Query, Timeouts};
use testkit::TestServer;

fn read(client: &Client, query: &Query) -> Result<Vec<Item>, ErrorKind> {
    let pages = client.pages("s", query).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    Ok(pages.map_err(|error| error.kind())?.into_iter().flat_map(|page| page.items).collect())
}

#[test]
fn odd_queries_give_the_same_from_a_server_as_from_its_store() {
    let server = TestServer::new();
    let remote = Client::remote(&server.url, &server.token).unwrap();
    let local = Client::local(server.sandbox.path("store"));
    let records = [
        NewRecord::line(""),
        NewRecord::line(*b"\xff\0\r").source("a b&c").field("", ""),
        NewRecord::event("é", "two\nlines").time(UNIX_EPOCH),
        NewRecord::line("\"".repeat(100_000)).content(),
    ];
    remote.append("s", &records).unwrap();
    let far = Duration::from_secs(1 << 50);
    let query = Query::new;
    for query in [
        query().limit(1).max_bytes(16_384),
        query().from_seq(0),
        query().from_seq(u64::MAX),
        query().tail(0),
        query().tail(u64::MAX),
        query().since(UNIX_EPOCH - far).until(UNIX_EPOCH + far),
        query().since(UNIX_EPOCH + far),
        query().until(UNIX_EPOCH - far),
        query().source("a b&c").source(""),
        query().grep(""),
        query().grep("(?-u:\\xff)\0"),
        query().grep("("),
        query().cursor(""),
        query().cursor("a&tail=1"),
    ] {
        // Their cursors differ in length, and so their pages cut a long record elsewhere.
        let [remote, local] = [&remote, &local].map(|client| {
            let items = read(client, &query)?.into_iter().map(|item| match item {
                Item::Record(record) => (record.seq, record.text),
                other => panic!("{other:?}"),
            });
            let (mut seqs, text): (Vec<u64>, String) = items.unzip();
            seqs.dedup();
            Ok::<_, ErrorKind>((seqs, text))
        });
        assert!(
            remote == local,
            "{query:?}: {:?}, {:?}",
            remote.map(|it| it.0),
            local.map(|it| it.0)
        );
    }
    for len in [5000, 65_450, 70_000] {
        assert_eq!(read(&remote, &query().grep(&"a".repeat(len))), Err(ErrorKind::InvalidInput));
    }
}

#[test]
fn a_refusal_of_a_large_batch_is_heard() {
    let server = TestServer::new();
    let batch = [NewRecord::line("a".repeat(15 << 20))];
    for token in ["wrong".into(), server.token(&["reader", "--scope", "read"]).token] {
        let error = Client::remote(&server.url, &token).unwrap().append("s", &batch).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Denied, "{error}");
    }
}

#[test]
fn an_impossible_address_is_refused_before_any_request() {
    for url in ["http://127.0.0.1:99999", "http://127.0.0.1:x", "http://:7420", "http://a/#b"] {
        assert_eq!(Client::remote(url, "token").unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    for url in ["http://[::1]:7420", "https://[::1]", "https://a/logs/"] {
        Client::remote(url, "token").unwrap();
    }
}

#[test]
fn a_foreign_answer_is_told_for_what_it_is_and_not_asked_for_again() {
    for (head, kind) in [
        ("200 OK", ErrorKind::Unsupported),
        ("413 Too Large", ErrorKind::InvalidInput),
        ("503 Busy\r\nretry-after: 50", ErrorKind::Io),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let answering = std::thread::spawn(move || {
            let mut socket = listener.accept().unwrap().0;
            BufReader::new(&socket).lines().find(|line| line.as_ref().unwrap().is_empty());
            let _ = write!(socket, "HTTP/1.1 {head}\r\n\r\n{}", "[".repeat(2 << 20));
            listener
        });
        let timeouts = Timeouts::default().retry_for(Duration::from_secs(40));
        let error = Client::remote_with(&url, "token", timeouts).unwrap().list().unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        let listener = answering.join().unwrap();
        listener.set_nonblocking(true).unwrap();
        assert!(listener.accept().is_err());
    }
}
