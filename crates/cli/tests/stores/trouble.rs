//! NATS that is away, full or damaged: a clear error or a gap, and nothing acknowledged is lost untold.

use rustix::process::Signal;
use serde_json::{Value, json};
use tailspool_journal::{Seek, Store, WriterOptions};
use testkit::http::{HttpClient, TEXT, batch, cursor, records_of, texts};
use testkit::nats::Nats;
use testkit::{Sandbox, TestServer, output_of, unique_loopback, wait_for, wait_until};

use crate::conformance::{guest, jetstream, lines, name};
use crate::gateways::{assert_lines, noise};

const ONE_SHARD: &str = "[nats]\nshards = 1";

fn await_ready(server: &TestServer) {
    wait_until("readiness", || server.get("/readyz").status == 200);
}

fn stored(nats: &Nats, filter: &str) -> Value {
    nats.api("STREAM.INFO.TAILSPOOL_0", json!({"subjects_filter": filter}))["state"].take()
}

#[test]
fn a_start_without_nats_or_without_jetstream_says_which() {
    let Some(nats) = Nats::with(Sandbox::new(), 1, "") else { return };
    let serve =
        |url: &str| Sandbox::new().call(&["serve", "--listen", "127.0.0.1:0", "--store", url]);
    let host = unique_loopback();
    let away = serve(&format!("nats://me:hidden@{host}:4222")).exits(1).stderr;
    assert!(
        away.contains(&format!("cannot connect to NATS at {host}:4222"))
            && !away.contains("hidden"),
        "{away}"
    );
    let off = serve(&nats.url()).exits(1).stderr;
    assert!(off.contains("--jetstream"), "{off}");
    for wrong in ["/var/lib/tailspool", "", "http://x", "nats://", "nats://a,"] {
        assert!(serve(wrong).exits(2).stderr.contains("nats://HOST:4222"), "{wrong}");
    }
}

#[test]
fn while_nats_is_away_requests_and_watches_fail_and_then_go_on() {
    let Some(mut nats) = Nats::start(1) else { return };
    let mut server = TestServer::on(&nats, ONE_SHARD);
    batch(&server, "p", 1, "one").unwrap().ok();
    let mut events = server.watch("s", "", "").unwrap();
    let (_, page) = events.next().unwrap();
    nats.kill(0);
    let detail = batch(&server, "p", 2, "two").unwrap().refused(503, "store_failed");
    assert!(detail.contains("NATS cannot be reached"), "{detail}");
    server.get("/readyz").refused(503, "store_failed");
    assert_eq!(events.last().unwrap().1["code"], "store_failed");
    assert!(server.process.stderr_lines().next().unwrap().contains("NATS cannot be reached"));

    nats.config.clear();
    nats.revive(0);
    wait_until("the cause", || server.get("/readyz").text().contains("--jetstream"));
    batch(&server, "p", 2, "two").unwrap().refused(503, "store_failed");
    nats.kill(0);

    nats.config = Nats::JETSTREAM.into();
    nats.revive(0);
    await_ready(&server);
    assert_eq!(batch(&server, "p", 2, "two").unwrap().ok()["first_seq"], 2);
    let rest = server.watch("s", "", cursor(&page)).unwrap().records();
    assert_eq!((texts(&rest), rest.len()), (vec!["two"], 1));
}

#[test]
fn a_full_store_refuses_whole_blocks_and_goes_on_when_it_has_room() {
    let limited = "jetstream { store_dir: STORE, max_file_store: 4MB }";
    let Some(mut nats) = Nats::with(Sandbox::new(), 1, limited) else { return };
    let server = TestServer::on(&nats, ONE_SHARD);
    let body = |number: u64| noise(700_000 + number as usize);
    let send = |number| batch(&server, "p", number, &body(number)).unwrap();
    let refused = (1..20).find(|&number| send(number).status != 200).unwrap();
    let detail = send(refused).refused(503, "store_failed");
    assert!(refused > 3 && detail.contains("storage is full"), "{refused} {detail}");

    nats.kill(0);
    nats.config = Nats::JETSTREAM.into();
    nats.revive(0);
    await_ready(&server);
    send(refused).ok();
    let sent = String::from_iter((1..=refused).map(body));
    assert_lines(&texts(&server.records("s", "")), &sent);
}

#[test]
fn a_reader_is_told_of_what_a_power_loss_took_although_its_numbers_are_used_again() {
    let Some(mut nats) = Nats::start(1) else { return };
    let server = TestServer::on(&nats, ONE_SHARD);
    server.post("s", &[TEXT], "synced\n").ok();
    let early = server.page("s", "").ok();
    nats.signal(0, Signal::STOP);
    output_of(nats.sandbox.program("cp").args(["-r", "n0", "on-disk"]), b"").exits(0);
    nats.signal(0, Signal::CONT);
    server.post("s", &[TEXT], "not synced\n").ok();
    let late = server.page("s", "").ok();

    nats.kill(0);
    std::fs::remove_dir_all(nats.dir(0)).unwrap();
    std::fs::rename(nats.sandbox.path("on-disk"), nats.dir(0)).unwrap();
    nats.revive(0);
    await_ready(&server);
    let after =
        |page: &Value| records_of(&[server.page("s", &format!("cursor={}", cursor(page))).ok()]);
    assert_eq!(after(&late)[0]["reason"], "interrupted");
    server.post("s", &[TEXT], "new\nnewer\n").ok();
    assert_eq!(after(&late)[0]["reason"], "interrupted");
    assert_eq!((after(&late).len(), after(&early).len()), (3, 2));
}

#[test]
fn a_message_that_is_deleted_behind_our_back_is_a_gap_of_its_records_alone() {
    let Some(nats) = Nats::start(1) else { return };
    let server = TestServer::on(&nats, ONE_SHARD);
    for number in 1..=40 {
        let bulk = if number == 25 { noise(30_000).replace('\n', " ") } else { String::new() };
        batch(&server, "p", number, &format!("{number} {bulk}")).unwrap().ok();
    }
    let body =
        nats.api("STREAM.MSG.GET.TAILSPOOL_0", json!({"last_by_subj": "tailspool.0.body.s"}));
    // The 16th entry is on the way to all before it. The first made the stream.
    for seq in [&json!(16), &body["message"]["seq"]] {
        assert_eq!(nats.api("STREAM.MSG.DELETE.TAILSPOOL_0", json!({"seq": seq}))["success"], true);
    }
    let records = server.records("s", "");
    assert_eq!(records.len(), 40);
    for (seq, record) in (1..).zip(records) {
        match seq {
            15 | 25 => {
                assert_eq!((&record["reason"], &record["lost"]), (&json!("damaged"), &json!(1)))
            }
            _ => assert_eq!(record["seq"], seq),
        }
    }
}

#[test]
fn what_retention_and_deletion_take_leaves_nats() {
    let Some(nats) = Nats::start(1) else { return };
    let server = TestServer::on(&nats, &format!("max_size = '1MiB'\n{ONE_SHARD}"));
    server.post("s", &[TEXT], noise(6 << 20)).ok();
    let (bytes, counted) =
        (stored(&nats, ">")["bytes"].as_u64().unwrap(), server.get("/v1/streams/s").ok());
    assert!(
        bytes.abs_diff(counted["disk_bytes"].as_u64().unwrap()) < 20_000 && bytes <= 1 << 20,
        "{bytes} {counted}"
    );
    server.call("DELETE", "/v1/streams/s", &[], "").ok();
    assert_eq!(stored(&nats, "tailspool.0.*.s")["subjects"], json!({"tailspool.0.log.s": 1}));
}

#[test]
fn a_seek_reads_a_few_entries_of_thousands() {
    let monitored = format!("{}\nhttp: HOST:8222", Nats::JETSTREAM);
    let Some(nats) = Nats::with(Sandbox::new(), 1, &monitored) else { return };
    let store = jetstream(&nats);
    let writer = store.open_writer(&name("s"), &WriterOptions::default()).unwrap();
    for time in 1..=3000 {
        writer.append(&crate::conformance::body("x", time, None)).unwrap();
    }
    guest(&store, "other").append(&lines("x")).unwrap();
    let monitor = HttpClient::new(&format!("http://{}:8222", nats.hosts[0]), "");
    let requests = || {
        let answer = wait_for("monitoring", || monitor.try_call("GET", "/connz", &[], b""));
        answer.ok()["connections"][0]["in_msgs"].as_u64().unwrap()
    };
    for seq in [1, 1023, 1500, 2047, 3000] {
        let (before, mut reader) = (requests(), store.open_reader(&name("s")));
        reader.snapshot().unwrap();
        assert_eq!(reader.seek_time(seq as i64).unwrap(), seq);
        assert_eq!(reader.block(Seek::From(seq)).unwrap().unwrap().header.first_seq, seq);
        assert!((1..40).contains(&(requests() - before)), "{seq}");
    }
    let before = requests();
    assert_eq!(crate::conformance::texts(&store, "s").len(), 3000);
    assert!(requests() - before < 3100);
}
