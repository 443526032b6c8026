//! Accounts that require a `max_bytes` of each JetStream stream.

use serde_json::json;
use testkit::http::{TEXT, batch, texts};
use testkit::nats::Nats;
use testkit::{Sandbox, TestServer};

use crate::gateways::{assert_lines, noise};

const MIB: u64 = 1 << 20;

/// `server` and `account` are further settings of JetStream.
fn requiring_max_bytes(nodes: usize, server: &str, account: &str) -> Option<Nats> {
    let config = format!(
        "jetstream {{ store_dir: STORE, {server} }}
        accounts {{ ours {{ users: [{{ user: me, password: fake }}],
            jetstream {{ max_bytes_required: true, {account} }} }} }}
        no_auth_user: me"
    );
    Nats::with(Sandbox::new(), nodes, &config)
}

fn reserved(nats: &Nats, stream: &str) -> u64 {
    let config = &nats.api(&format!("STREAM.INFO.TAILSPOOL_{stream}"), json!({}))["config"];
    assert_eq!(config["discard"], "new");
    config["max_bytes"].as_u64().unwrap()
}

fn start(nats: &Nats, config: &str) {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("config"), config).unwrap();
    sandbox.call(&["token", "list", "--config", "config", "--store", &nats.url()]).exits(0);
}

#[test]
fn a_store_reserves_what_its_limit_needs_and_follows_a_limit_that_is_raised() {
    let Some(nats) = requiring_max_bytes(1, "max_file_store: 100GB", "") else { return };
    for (limit, shard_mib) in [("2GiB", 512), ("16GiB", 4096), ("1GiB", 4096)] {
        start(&nats, &format!("max_store_size = '{limit}'"));
        let sizes = ["0", "7", "KEYS"].map(|stream| reserved(&nats, stream) / MIB);
        assert_eq!(sizes, [shard_mib, shard_mib, 256]);
        start(&nats, "");
        assert_eq!(reserved(&nats, "0") / MIB, shard_mib, "a command that names no limit");
    }
}

#[test]
fn a_store_shares_out_the_room_that_there_is() {
    for (nodes, server, account) in [
        (1, "max_file_store: 90MB", ""),
        (1, "", "max_file: 90MB"),
        (1, "", "disk_max_stream_bytes: 30MB"),
        (3, "max_file_store: 90MB", ""),
    ] {
        let Some(nats) = requiring_max_bytes(nodes, server, account) else { return };
        let gateway = TestServer::on(&nats, "[nats]\nshards = 2");
        gateway.post("s", &[TEXT], "one\n").ok();
        assert_eq!(texts(&gateway.records("s", "")), ["one"]);
        for stream in ["0", "1", "KEYS"] {
            let mib = reserved(&nats, stream) / MIB;
            assert!((22..=30).contains(&mib), "{nodes} {server}{account}: {stream} has {mib}");
        }
    }
}

#[test]
fn a_full_reservation_refuses_and_drops_nothing() {
    let Some(nats) = requiring_max_bytes(1, "max_file_store: 100GB", "") else { return };
    let server = TestServer::on(&nats, "[nats]\nshards = 1");
    let mut config = nats.api("STREAM.INFO.TAILSPOOL_0", json!({}))["config"].take();
    config["max_bytes"] = json!(MIB);
    assert!(nats.api("STREAM.UPDATE.TAILSPOOL_0", config)["error"].is_null());
    let body = |number: u64| noise(200_000 + number as usize);
    let send = |number| batch(&server, "p", number, &body(number)).unwrap();
    let refused = (1..20).find(|&number| send(number).status != 200).unwrap();
    let detail = send(refused).refused(503, "store_failed");
    assert!(refused > 3 && detail.contains("storage is full"), "{refused} {detail}");

    start(&nats, "max_store_size = '1GiB'");
    send(refused).ok();
    let sent = String::from_iter((1..=refused).map(body));
    assert_lines(&texts(&server.records("s", "")), &sent);
}

#[test]
fn an_account_with_no_room_for_a_store_is_told_so() {
    let Some(nats) = requiring_max_bytes(1, "", "max_file: 4MB") else { return };
    let said = Sandbox::new().call(&["token", "list", "--store", &nats.url()]).exits(1).stderr;
    assert!(said.contains("requires max_bytes") && said.contains("raise"), "{said}");
}
