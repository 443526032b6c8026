//! Three `nats-server` processes and two gateways, of which any may fail.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rustix::process::Signal;
use serde_json::{Value, json};
use testkit::http::{HttpClient, Response, TEXT, batch, cursor, records_of, texts};
use testkit::nats::Nats;
use testkit::{Process, Sandbox, TestServer, numbered, wait_for, wait_until};

use crate::gateways::{assert_lines, noise};
use crate::history::{Acknowledged, History};

const SHARD: &str = "TAILSPOOL_0";
const ONE_SHARD: &str = "[nats]\nshards = 1\n[serve]\nrate_limit = 0";
const LAST_LINE: &str = "the end";

/// Sends a batch to either gateway, or both at once, until one acknowledges it.
fn deliver(
    gateways: &[HttpClient; 2],
    producer: &str,
    number: u64,
    texts: Vec<String>,
) -> Acknowledged {
    let body = texts.join("\n");
    let send = |gateway: &HttpClient| {
        let answer = batch(gateway, producer, number, &body)?;
        (answer.status != 503).then(|| answer.ok())
    };
    let answer = wait_for("an acknowledgement", || {
        let first = fastrand::usize(..2);
        std::thread::scope(|scope| {
            let repeat =
                number.is_multiple_of(3).then(|| scope.spawn(|| send(&gateways[1 - first])));
            let answers =
                [send(&gateways[first]), repeat.and_then(|repeat| repeat.join().unwrap())];
            if let [Some(one), Some(other)] = &answers {
                assert_eq!(one, other);
            }
            answers.into_iter().flatten().next()
        })
    });
    Acknowledged { texts, answer }
}

/// Goes from one gateway to the other with one cursor.
fn hop(gateways: &[HttpClient; 2], seed: u64, hops: &AtomicU64) -> Vec<Value> {
    let (mut rng, mut seen, mut id) = (fastrand::Rng::with_seed(seed), Vec::new(), String::new());
    let is_done = |seen: &[Value]| seen.last().is_some_and(|last| last["text"] == LAST_LINE);
    while !is_done(&seen) {
        let turn = || hops.fetch_add(1, SeqCst) as usize % 2;
        let events = wait_for("a gateway", || gateways[turn()].try_watch("s", "", &id));
        for (name, page) in events.take(rng.usize(1..20)) {
            if name != "page" {
                assert!(
                    ["store_failed", "audit_failed"].contains(&page["code"].as_str().unwrap()),
                    "{page}"
                );
                break;
            }
            id = cursor(&page).into();
            seen.extend(records_of(&[page]));
            if is_done(&seen) {
                break;
            }
        }
    }
    seen
}

/// Ends the writers also when the test fails, or their scope would never end.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

#[test]
fn every_acknowledged_record_is_read_once_and_in_one_order_whatever_is_killed() {
    // In 2.9.10, a leader that returns from a pause may store messages that no other replica has.
    let Some(mut nats) = Nats::start_new(3) else { return };
    let mut first = TestServer::on(&nats, ONE_SHARD);
    let second = first.another();
    let gateways = &[first.admin.clone(), second.admin.clone()];
    let mut history = History::default();
    history.writers.push(vec![deliver(gateways, "opener", 1, vec!["the start".into()])]);

    static HOPS: AtomicU64 = AtomicU64::new(0);
    let (done, batches, hops) = (&AtomicBool::new(false), &AtomicU64::new(0), &HOPS);
    // Some batches are a line, some have a body of their own, and some span blocks.
    let bulk = &noise(2000).replace('\n', " ");
    let write = |writer: u64| {
        let numbers = (1..).take_while(|_| !done.load(SeqCst));
        Vec::from_iter(numbers.map(|number: u64| {
            let count = if number % 40 == 9 { 150 } else { [1, 3, 1, 8][number as usize % 4] };
            let text =
                |line| format!("{writer} {number} {line} {}", if count > 3 { bulk } else { "" });
            let delivered =
                deliver(gateways, &format!("w{writer}"), number, (0..count).map(text).collect());
            batches.fetch_add(1, SeqCst);
            delivered
        }))
    };
    let go_on = |after: &str| {
        let (batches_then, hops_then) = (batches.load(SeqCst), hops.load(SeqCst));
        wait_until(after, || {
            batches.load(SeqCst) > batches_then + 40 && hops.load(SeqCst) > hops_then + 2
        });
    };
    std::thread::scope(|scope| {
        let stop = SetOnDrop(done);
        let writers = [1, 2, 3].map(|writer| scope.spawn(move || write(writer)));
        let readers = [1, 2].map(|seed| {
            // Outside the scope, since only the last line ends them.
            let gateways = gateways.clone();
            std::thread::spawn(move || hop(&gateways, seed, hops))
        });
        go_on("the first batches");

        for (victim, what) in [(0, "the leader's death"), (1, "a follower's death")] {
            let node = (nats.leader(SHARD, 2) + victim) % 3;
            nats.kill(node);
            go_on(what);
            nats.revive(node);
        }
        first.stop(Signal::KILL);
        go_on("a gateway's death");
        first.start();

        let leader = nats.leader(SHARD, 2);
        nats.signal(leader, Signal::STOP);
        go_on("the leader's pause");
        nats.signal(leader, Signal::CONT);
        nats.leader(SHARD, 2);
        go_on("the paused node's return");

        drop(stop);
        history.writers.extend(writers.map(|writer| writer.join().unwrap()));
        history.writers.push(vec![deliver(gateways, "closer", 1, vec![LAST_LINE.into()])]);
        history.readers.extend(readers.map(|reader| reader.join().unwrap()));
    });
    // Afresh, and again from whichever node leads next.
    history.readers.push(hop(gateways, 3, hops));
    nats.kill(nats.leader(SHARD, 2));
    history.readers.push(hop(gateways, 4, hops));
    assert_eq!(history.check(), Ok(()));

    history.readers.iter_mut().for_each(|seen| seen[20]["text"] = "another's".into());
    assert!(history.check().unwrap_err().contains("not there"));
}

#[test]
fn full_nodes_say_so_although_they_have_no_leader_and_lose_nothing() {
    let limited = "jetstream { store_dir: STORE, max_file_store: 3MB }";
    let Some(mut nats) = Nats::with(Sandbox::new(), 3, limited) else { return };
    let server = TestServer::on(&nats, ONE_SHARD);
    let body = |number: u64| noise(500_000 + number as usize);
    let send = |number| batch(&server, "p", number, &body(number)).unwrap();
    let refused = fill(send);
    let detail = send(refused).refused(503, "store_failed");
    assert!(detail.contains("storage is full"), "{detail}");

    nats.config = Nats::JETSTREAM.into();
    (0..3).for_each(|node| nats.kill(node));
    (0..3).for_each(|node| nats.revive(node));
    wait_until("room", || send(refused).status == 200);
    let sent = String::from_iter((1..=refused).map(body));
    assert_lines(&texts(&server.records("s", "")), &sent);
}

/// Returns the number of the first batch for which there is no room.
fn fill(send: impl Fn(u64) -> Response) -> u64 {
    let mut number = 1;
    wait_until("a refusal", || {
        let answer = send(number);
        number += u64::from(answer.status == 200);
        answer.status == 503 && answer.text().contains("storage is full")
    });
    assert!(number > 3);
    number
}

#[test]
fn a_full_shard_refuses_and_goes_on_as_soon_as_it_has_room() {
    let Some(nats) = Nats::start(3) else { return };
    let server = TestServer::on(&nats, ONE_SHARD);
    let limit = |bytes: i64| {
        let mut config = nats.api(&format!("STREAM.INFO.{SHARD}"), json!({}))["config"].take();
        config["max_bytes"] = bytes.into();
        assert!(nats.api(&format!("STREAM.UPDATE.{SHARD}"), config)["error"].is_null());
    };
    limit(20_000);
    let body = |number: u64| noise(2000 + number as usize);
    let send = |number| batch(&server, "p", number, &body(number)).unwrap();
    let refused = fill(send);

    limit(-1);
    wait_until("room", || send(refused).status == 200);
    let sent = String::from_iter((1..=refused).map(body));
    assert_lines(&texts(&server.records("s", "")), &sent);
}

#[test]
fn without_a_quorum_nothing_is_acknowledged_and_a_shipper_keeps_its_outbox() {
    let Some(mut nats) = Nats::start(3) else { return };
    let server = TestServer::on(&nats, ONE_SHARD);
    assert_eq!(nats.api(&format!("STREAM.INFO.{SHARD}"), json!({}))["config"]["num_replicas"], 3);
    wait_until("readiness", || server.get("/readyz").status == 200);
    server.post("before", &[TEXT], "kept\n").ok();
    // The leader that is left goes on answering reads for a while.
    let followers = [1, 2].map(|offset| (nats.leader(SHARD, 2) + offset) % 3);
    followers.into_iter().for_each(|node| nats.kill(node));

    server.post("before", &[TEXT], "perhaps\n").refused(503, "store_failed");
    assert!(server.get("/readyz").refused(503, "store_failed").contains("quorum"));
    assert_eq!(server.get("/healthz").status, 200);
    let sender = Sandbox::new();
    sender.record(&["s"], numbered(0..1000));
    let mut ship = sender.command(&["ship", "--all", "--to", &server.url]);
    let mut shipper = Process::start(ship.env("TAILSPOOL_TOKEN", &server.token));
    let mut notices = shipper.stderr_lines();
    assert!(notices.next().unwrap().contains("quorum"));

    nats.revive(followers[0]);
    assert!(shipper.finish().success());
    wait_until("readiness", || server.get("/readyz").status == 200);
    assert_eq!(texts(&server.records("s", "")), Vec::from_iter(numbered(0..1000).lines()));
    assert_eq!(texts(&server.records("before", ""))[0], "kept");
}
