//! After a restore on either side, readers and servers get what they lack or a gap, and nothing twice.

use std::ops::RangeInclusive;

use rustix::process::Signal;
use serde_json::Value;
use testkit::http::{TEXT, batch};
use testkit::{Process, Sandbox, TestServer, noise, numbered, output_of, project_path, wait_until};

use crate::sender::{Sender, last_seq};

const COPY: &str = "cp -a store backup";
const RESTORE: &str = "rm -r store; cp -a backup store";
/// The third keeps every inode, as a snapshot does.
const WAYS_BACK: [&str; 4] = [
    RESTORE,
    "rm -r store; mkdir store; tar -C backup -c . | tar -C store -x",
    "cp -a backup/. store",
    "rm -r store; mv backup store",
];

#[track_caller]
fn shell(sandbox: &Sandbox, script: &str) {
    output_of(sandbox.program("sh").args(["-ec", script]), b"").exits(0);
}

fn while_stopped(server: &mut TestServer, script: &str) {
    server.stop(Signal::TERM);
    shell(&server.sandbox, script);
    server.start();
}

/// Empty but for the tokens.
fn rebuild(server: &mut TestServer) {
    let keeping_tokens = "mv store old; mkdir -p store/keys; cp old/FORMAT store; \
        cp old/keys/tokens-* store/keys; rm -r old";
    while_stopped(server, keeping_tokens);
}

/// Lines as their texts, and gaps as their reasons.
fn outline(records: Vec<Value>) -> String {
    let word = |record: &Value| match record["kind"].as_str() {
        Some("line") => Some(format!("{}\n", record["text"].as_str()?)),
        Some("gap") => Some(format!("{}\n", record["reason"].as_str()?)),
        _ => None,
    };
    records.iter().filter_map(word).collect()
}

fn arrived(server: &TestServer, stream: &str) -> String {
    outline(server.sandbox.call(&["logs", stream, "--json"]).json())
}

impl Sender {
    fn record_and_ship(&self, lines: RangeInclusive<u64>) {
        self.sandbox.record(&["s", "--label", "team=a"], numbered(lines));
        self.ship();
    }

    fn ship_all(&self) {
        output_of(&mut self.command(&["ship", "--all", "--to", "URL"]), b"").exits(0);
    }
}

#[test]
fn a_restored_server_gets_what_it_lacks_with_or_without_new_records() {
    for last in [20, 25] {
        let mut server = TestServer::new();
        let sender = Sender::to(&server);
        sender.record_and_ship(1..=10);
        shell(&server.sandbox, COPY);
        sender.record_and_ship(11..=20);
        while_stopped(&mut server, RESTORE);
        sender.record_and_ship(21..=last);
        assert_eq!(arrived(&server, "s"), numbered(1..=last));
        sender.check_same(&server, "s");
    }
}

#[test]
fn a_restored_server_that_others_have_written_to_is_not_taken_for_whole() {
    let mut server = TestServer::new();
    let sender = Sender::to(&server);
    sender.record_and_ship(1..=10);
    while_stopped(&mut server, COPY);
    sender.record_and_ship(11..=20);
    while_stopped(&mut server, RESTORE);
    server.post("s", &[TEXT], numbered(101..=130)).ok();
    sender.ship();
    assert_eq!(arrived(&server, "s"), numbered((1..=10).chain(101..=130).chain(11..=20)));
}

#[test]
fn a_rebuilt_server_gets_every_stream_again_and_a_gap_for_what_is_gone() {
    let mut server = TestServer::new();
    let sender = Sender::to(&server);
    sender.sandbox.call(&["run", "--name", "s-run", "--label", "a=b", "--", "false"]).exits(1);
    sender.sandbox.record(&["s-empty", "--label", "a=b"], "");
    sender.sandbox.record(&["s", "--max-size", "1MiB"], numbered(1..=5));
    sender.ship_all();
    sender.sandbox.record(&["s"], noise(3 << 20));
    sender.ship_all();
    rebuild(&mut server);
    sender.ship_all();
    for stream in ["s-run", "s-empty"] {
        sender.check_same(&server, stream);
    }
    assert!(arrived(&server, "s") == outline(sender.sandbox.records(&["s"])));
    assert_eq!(
        server.sandbox.records(&["s"])[0]["lost"],
        sender.sandbox.records(&["s"])[0]["lost"]
    );
}

#[test]
fn a_restored_server_gets_one_gap_for_what_the_sender_has_removed_since() {
    let mut server = TestServer::new();
    let sender = Sender::to(&server);
    sender.record_and_ship(1..=10);
    shell(&server.sandbox, COPY);
    sender.record_and_ship(11..=20);
    sender.sandbox.call(&["rm", "s"]).exits(0);
    while_stopped(&mut server, RESTORE);
    for _ in 0..2 {
        sender.ship_all();
        assert_eq!(arrived(&server, "s"), format!("{}replaced\n", numbered(1..=10)));
    }
    assert_eq!(server.sandbox.records(&["s"])[10]["lost"], 10);
}

#[test]
fn a_deleted_stream_stays_deleted_and_a_new_token_doubles_nothing() {
    let server = TestServer::new();
    let mut sender = Sender::to(&server);
    sender.record_and_ship(1..=10);
    sender.client = server.token(&["another", "--scope", "write"]);
    sender.record_and_ship(11..=12);
    assert_eq!(arrived(&server, "s"), numbered(1..=12));
    server.call("DELETE", "/v1/streams/s", &[], "").ok();
    sender.ship_all();
    server.get("/v1/streams/s").refused(404, "not_found");
    sender.record_and_ship(13..=15);
    assert_eq!(arrived(&server, "s"), numbered(13..=15));
}

#[test]
fn a_deleted_stream_stays_deleted_although_the_sender_has_forgotten_shipping_it() {
    for remembered in [0, 5] {
        let server = TestServer::new();
        let sender = Sender::to(&server);
        if remembered > 0 {
            sender.record_and_ship(1..=remembered);
        }
        sender.sandbox.record(&["s"], numbered(remembered + 1..=10));
        shell(&sender.sandbox, COPY);
        sender.ship();
        server.call("DELETE", "/v1/streams/s", &[], "").ok();
        shell(&sender.sandbox, RESTORE);
        for _ in 0..2 {
            sender.ship_all();
            server.get("/v1/streams/s").refused(404, "not_found");
        }
        sender.record_and_ship(11..=15);
        assert_eq!(arrived(&server, "s"), numbered(11..=15));
    }
}

#[test]
fn a_restored_sender_does_not_take_new_records_for_deleted_ones_of_their_numbers() {
    let server = TestServer::new();
    let sender = Sender::to(&server);
    sender.record_and_ship(1..=10);
    shell(&sender.sandbox, COPY);
    sender.record_and_ship(11..=20);
    server.call("DELETE", "/v1/streams/s", &[], "").ok();
    shell(&sender.sandbox, RESTORE);
    sender.record_and_ship(21..=30);
    assert_eq!(arrived(&server, "s"), format!("interrupted\n{}", numbered(21..=30)));
}

#[test]
fn a_rebuilt_server_gets_a_gap_for_a_stream_that_the_sender_has_deleted() {
    let mut server = TestServer::new();
    let sender = Sender::to(&server);
    sender.record_and_ship(1..=10);
    sender.sandbox.call(&["rm", "s"]).exits(0);
    rebuild(&mut server);
    for _ in 0..2 {
        sender.ship_all();
        assert_eq!(arrived(&server, "s"), "replaced\n");
    }
    server.call("DELETE", "/v1/streams/s", &[], "").ok();
    sender.ship_all();
    server.get("/v1/streams/s").refused(404, "not_found");
}

#[test]
fn what_the_servers_retention_removed_stays_so_even_once_it_is_rebuilt() {
    let mut server = TestServer::new();
    let sender = Sender::to(&server);
    sender.record_and_ship(1..=10);
    server.sandbox.record(&["newer"], noise(3 << 20));
    while_stopped(&mut server, "tailspool prune --max-store-size 1MiB");
    sender.ship();
    server.get("/v1/streams/s").refused(404, "not_found");
    sender.record_and_ship(11..=15);
    rebuild(&mut server);
    sender.ship();
    assert_eq!(arrived(&server, "s"), numbered(11..=15));
}

#[test]
fn a_follower_with_nothing_new_fills_a_rebuilt_server() {
    let mut server = TestServer::new();
    let sender = Sender::to(&server);
    let streams = ["s", "s1", "s2", "s3"];
    streams.iter().for_each(|stream| sender.sandbox.record(&[stream], numbered(1..=3)));
    let _shipper = Process::start(&mut sender.command(&["ship", "--all", "-f", "--to", "URL"]));
    for _ in 0..2 {
        wait_until("all streams", || {
            streams.iter().all(|it| arrived(&server, it) == numbered(1..=3))
        });
        rebuild(&mut server);
    }
}

#[test]
fn a_run_fills_a_server_that_is_restored_under_it_with_its_tool_results_too() {
    let mut server = TestServer::new();
    let sender = Sender::to(&server);
    let script = "echo 1; read _; tailspool exec -- seq 50000 >/dev/null; echo 2; read _; echo 3";
    let flags = ["run", "--name", "s", "--ship", "URL", "--ship-wait", "90s", "--", "sh", "-c"];
    let mut run = Process::start(sender.command(&flags).arg(script));
    wait_until("the first line", || arrived(&server, "s") == "1\n");
    shell(&server.sandbox, COPY);
    run.write("\n");
    wait_until("the second line", || arrived(&server, "s") == "1\n2\n");
    while_stopped(&mut server, RESTORE);
    run.write("\n");
    assert!(run.finish().success());
    let streams = sender.sandbox.call(&["ls", "--json"]).json();
    assert_eq!(streams.len(), 2);
    streams.iter().for_each(|stream| sender.check_same(&server, stream["name"].as_str().unwrap()));
}

#[test]
fn a_batch_with_a_stale_receipt_stores_nothing() {
    let mut server = TestServer::new();
    let answer = batch(&server, "p", 1, "one\n").unwrap();
    let receipt = answer.headers["tailspool-receipt"].to_str().unwrap().to_owned();
    let delivery = |server: &TestServer, receipt: &str| {
        server.get(&format!("/v1/streams/s/delivery?receipt={receipt}"))
    };
    assert_eq!(delivery(&server, &receipt).ok()["delivery"], "kept");
    delivery(&server, "x").refused(400, "parameter_invalid");
    let reader = server.token(&["reader", "--scope", "read"]);
    reader.get("/v1/streams/s/delivery").refused(403, "scope_missing");
    rebuild(&mut server);
    assert_eq!(delivery(&server, &receipt).ok()["delivery"], "lost");
    server
        .post("s", &[TEXT, ("tailspool-receipt", &receipt)], "two\n")
        .refused(409, "receipt_stale");
    assert_eq!(last_seq(&server), 0);
}

#[test]
fn a_restored_store_gives_a_cursor_and_the_server_a_gap_and_then_the_new_records() {
    // The backup may be from before anything was shipped.
    for (way_back, was_shipped) in WAYS_BACK.into_iter().zip([true, false, true, false]) {
        let server = TestServer::new();
        let sender = Sender::to(&server);
        let read = |file| outline(sender.sandbox.records(&["s", "--cursor-file", file]));
        sender.sandbox.record(&["s"], numbered(1..=10));
        assert_eq!(read("early"), numbered(1..=10));
        if was_shipped {
            sender.ship();
        }
        shell(&sender.sandbox, COPY);
        sender.record_and_ship(11..=20);
        assert_eq!(read("late"), numbered(1..=20));
        shell(&sender.sandbox, way_back);
        sender.record_and_ship(111..=125);

        let new = numbered(111..=125);
        assert_eq!((read("early"), read("late")), (new.clone(), format!("interrupted\n{new}")));
        assert_eq!(arrived(&server, "s"), format!("{}interrupted\n{new}", numbered(1..=20)));
    }
}

#[test]
fn a_second_restore_from_one_backup_is_noticed_too_after_many_writers_and_repacking() {
    let sandbox = Sandbox::new();
    let read = |file| outline(sandbox.records(&["s", "--cursor-file", file]));
    sandbox.record(&["s"], "0\n");
    shell(&sandbox, &format!("{COPY}; {RESTORE}"));
    sandbox.record(&["s"], numbered(1..=3));
    read("late");
    shell(&sandbox, RESTORE);
    (101..=103).for_each(|line| sandbox.record(&["s"], numbered([line])));
    read("in step");
    for lines in [104..=150, 151..=200] {
        lines.for_each(|line| sandbox.record(&["s"], numbered([line])));
        sandbox.call(&["prune"]).exits(0);
    }
    assert!(sandbox.call(&["verify"]).exits(0).text().contains(" in 2 blocks"));
    assert_eq!(read("late"), format!("interrupted\n{}", numbered(101..=200)));
    assert_eq!(read("in step"), numbered(104..=200));
}

#[test]
fn the_docs_back_up_a_store_that_is_flooded_and_restore_it() {
    let server = TestServer::new();
    let sandbox: &Sandbox = &server.sandbox;
    let page = std::fs::read_to_string(project_path("docs/reference/server.md")).unwrap();
    let scripts =
        Vec::from_iter(page.split("```bash\n").skip(1).map(|it| it.split("```").next().unwrap()));
    let run = |script: &str, store: &str, backup: &str| {
        output_of(sandbox.program("bash").args(["-c", script, "bash", store, backup]), b"").exits(0)
    };
    sandbox.call(&["run", "--name", "ended", "--label", "a=b", "--", "seq", "3"]).exits(0);
    let flood = "n=0; while [ ! -e stop ]; do n=$((n + 1)); \
        head -c 60000 /dev/urandom | base64 -w 999 | sed \"s/^/$n /\"; done";
    let flags =
        ["run", "--name", "live", "-q", "--no-mask", "--max-size", "1MiB", "--", "sh", "-c"];
    let mut live = Process::start(sandbox.command(&flags).arg(flood));
    wait_until("retention", || sandbox.status("live")["first_seq"].as_u64() > Some(1));

    for backup in ["first", "second", "a third"] {
        let stored = sandbox.status("live")["last_seq"].as_u64();
        run(scripts[0], "store", backup);
        let records = sandbox.records(&["live", "--dir", backup]);
        let gaps = records.iter().filter(|it| it["kind"] == "gap").map(|it| &it["reason"]);
        assert_eq!(Vec::from_iter(gaps), ["retention", "interrupted"]);
        assert!(records[records.len() - 2]["seq"].as_u64() >= stored);
    }
    shell(sandbox, "touch stop");
    assert!(live.finish().success());
    let ended = sandbox.records(&["ended"]);

    run(scripts[1], "restored", "a third");
    shell(
        sandbox,
        "echo after | tailspool --dir restored record live; tailspool --dir restored verify",
    );
    assert_eq!(sandbox.records(&["ended", "--dir", "restored"]), ended);
    assert_eq!(sandbox.logs(&["live", "--dir", "restored", "-n", "1", "--raw"]), "after\n");
    assert!(sandbox.call(&["token", "list", "--dir", "restored"]).exits(0).text().contains("root"));
}
