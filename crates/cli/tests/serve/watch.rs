//! A watch delivers each record once, and costs little however its client behaves.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rustix::process::Signal;
use serde_json::json;
use testkit::http::{TEXT, cursor, records_of, texts};
use testkit::{Sandbox, TestServer, noise, numbered, wait_for, wait_until};

#[test]
fn clients_that_drop_and_resume_across_restarts_get_each_record_once() {
    let mut server = TestServer::new();
    server.sandbox.record(&["s"], numbered(0..50));
    let (client, writer, store) =
        (server.admin.clone(), Sandbox::new(), server.sandbox.path("store"));
    let (done, connections) = (AtomicBool::new(false), AtomicU64::new(0));
    let dir = ["--dir", store.to_str().unwrap()];
    let follow = |seed| {
        let (mut rng, mut seen, mut id) =
            (fastrand::Rng::with_seed(seed), Vec::new(), String::new());
        while texts(&seen).last() != Some(&"the end") {
            let events = wait_for("the server", || client.watch("s", "from=1&limit=7", &id));
            connections.fetch_add(1, SeqCst);
            for (name, page) in events.take(rng.usize(1..12)) {
                assert!(name == "page" && cursor(&page) >= &*id);
                id = cursor(&page).into();
                seen.extend(records_of(&[page]));
                if texts(&seen).last() == Some(&"the end") {
                    break;
                }
            }
        }
        seen
    };
    let seen = std::thread::scope(|scope| {
        let followers = [1, 2, 3].map(|seed| scope.spawn(move || follow(seed)));
        scope.spawn(|| {
            let mut recorder = writer.spawn(&[&dir[..], &["record", "s"]].concat());
            for round in (1..).take_while(|_| !done.load(SeqCst)) {
                recorder.write(numbered(round * 100..round * 100 + round % 9));
                writer.call(&[&dir[..], &["event", "s", "tick"]].concat()).exits(0);
            }
            assert!(recorder.finish().success());
            writer.record(&[&dir[..], &["s"]].concat(), "the end\n");
        });
        for signal in [Signal::KILL, Signal::TERM].repeat(3) {
            let before = connections.load(SeqCst);
            wait_until("more watches", || connections.load(SeqCst) > before + 12);
            server.restart(signal);
        }
        done.store(true, SeqCst);
        followers.map(|follower| follower.join().unwrap())
    });
    let all = server.sandbox.records(&["s"]);
    assert!(seen.iter().all(|seen| *seen == all));
}

#[test]
fn a_client_that_stops_reading_costs_bounded_memory_and_slows_nobody() {
    let server = TestServer::new();
    server.post("s", &[TEXT], "start\n").ok();
    let stalled = Vec::from_iter((0..10).map(|_| server.unread_watch("s")));
    let mut events = server.watch("s", "grep=end$", "").unwrap();
    let chunk = format!("{}\n", "word ".repeat(200)).repeat(1000);
    server.sandbox.record(&["s"], chunk.repeat(100) + "the end\n");
    assert_eq!(texts(&events.records()), ["the end"]);
    // Ten queues would hold a gigabyte.
    assert!(server.process.resident_mib() < 100, "{} MiB", server.process.resident_mib());
    assert_eq!(server.metric("tailspool_watches"), stalled.len() as u64 + 1);
}

#[test]
fn five_hundred_dropped_watches_leave_nothing_behind() {
    let server = TestServer::new();
    for stream in 0..5 {
        server.sandbox.record(&[&format!("s{stream}")], "x\n");
        server.page(&format!("s{stream}"), "").ok();
    }
    let descriptors = || std::fs::read_dir(server.process.proc_file("fd")).unwrap().count();
    let before = descriptors();
    let watches =
        Vec::from_iter((0..500).map(|index| server.unread_watch(&format!("s{}", index % 5))));
    assert_eq!(server.metric("tailspool_watches"), 500);
    assert!(descriptors() >= before + 490);
    drop(watches);
    wait_until("the watches to end", || server.metric("tailspool_watches") == 0);
    wait_until("their tasks to end", || server.metric("tailspool_connections") == 1);
    wait_until("their descriptors to close", || descriptors() <= before);
}

#[test]
fn a_watcher_that_retention_overtakes_gets_a_counted_gap() {
    let server = TestServer::new();
    server.sandbox.record(&["s", "--max-size", "1MiB"], "start\n");
    let events = server.watch("s", "", "").unwrap();
    server.sandbox.record(&["s"], noise(24 << 20) + "the end\n");
    let (mut accounted, mut lost) = (0, 0);
    for record in events.flat_map(|(_, page)| records_of(&[page])) {
        lost += record["lost"].as_u64().unwrap_or(0);
        accounted += record["lost"].as_u64().unwrap_or(1);
        assert!(record["seq"].is_null() || record["seq"] == accounted);
        if record["text"] == "the end" {
            break;
        }
    }
    assert!(lost > 0 && server.sandbox.status("s")["last_seq"] == accounted);
}

#[test]
fn a_watch_tells_of_a_new_state_and_ends_with_its_stream() {
    let server = TestServer::new();
    let mut run = server.sandbox.spawn(&["run", "--name", "s", "--", "cat"]);
    wait_until("the run", || server.get("/v1/streams/s").status == 200);
    let mut events = server.watch("s", "source=nothing", "").unwrap();
    assert_eq!(events.next().unwrap().1["state"], "running");
    run.finish();
    assert!(events.by_ref().any(|(_, page)| page["state"] == "exited"));
    server.sandbox.call(&["rm", "s"]).exits(0);
    let (name, problem) = events.last().unwrap();
    assert_eq!((&*name, &problem["code"]), ("problem", &json!("not_found")));
}

#[test]
fn no_text_forges_an_event() {
    let server = TestServer::new();
    let text = "a\r\rid: 1\n\nevent: problem\ndata: {}\n\n";
    server.append("s", [json!({"text": text})]);
    assert_eq!(texts(&server.watch("s", "", "").unwrap().records()), [text]);
}
