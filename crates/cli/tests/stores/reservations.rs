//! Accounts that require a `max_bytes` of each JetStream stream, on an old NATS and a new one.

use serde_json::json;
use testkit::http::{TEXT, batch, texts};
use testkit::nats::{self, Nats};
use testkit::{Sandbox, TestServer};

use crate::gateways::{assert_lines, noise};

const MIB: u64 = 1 << 20;

/// `server` and `account` are further settings of JetStream.
fn each_nats(nodes: usize, server: &str, account: &str) -> impl Iterator<Item = Nats> + use<> {
    let config = format!(
        "jetstream {{ store_dir: STORE, {server} }}
        accounts {{ ours {{ users: [{{ user: me, password: fake }}],
            jetstream {{ max_bytes_required: true, {account} }} }} }}
        no_auth_user: me"
    );
    let programs = [nats::program(), nats::new_program()].into_iter().flatten();
    programs.map(move |program| Nats::of(program, nodes, &config))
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
    for nats in each_nats(1, "max_file_store: 100GB", "") {
        for (limit, shard_mib) in [("2GiB", 512), ("16GiB", 4096), ("1GiB", 4096)] {
            start(&nats, &format!("max_store_size = '{limit}'"));
            let sizes = ["0", "7", "KEYS"].map(|stream| reserved(&nats, stream) / MIB);
            assert_eq!(sizes, [shard_mib, shard_mib, 256]);
        }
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
        for nats in each_nats(nodes, server, account) {
            let gateway = TestServer::on(&nats, "[nats]\nshards = 2");
            gateway.post("s", &[TEXT], "one\n").ok();
            assert_eq!(texts(&gateway.records("s", "")), ["one"]);
            for stream in ["0", "1", "KEYS"] {
                let mib = reserved(&nats, stream) / MIB;
                assert!((22..=30).contains(&mib), "{nodes} {server}{account}: {stream} has {mib}");
            }
        }
    }
}

#[test]
fn a_full_reservation_refuses_and_drops_nothing() {
    for nats in each_nats(1, "max_file_store: 100GB", "") {
        let server = TestServer::on(&nats, "[nats]\nshards = 1");
        let mut config = nats.api("STREAM.INFO.TAILSPOOL_0", json!({}))["config"].take();
        config["max_bytes"] = json!(MIB);
        assert!(nats.api("STREAM.UPDATE.TAILSPOOL_0", config)["error"].is_null());
        let body = |number: u64| noise(200_000 + number as usize);
        let send = |number| batch(&server, "p", number, &body(number)).unwrap();
        let refused = (1..20).find(|&number| send(number).status != 200).unwrap();
        let detail = send(refused).refused(503, "store_failed");
        assert!(refused > 3 && detail.contains("storage is full"), "{refused} {detail}");

        start(&nats, "");
        send(refused).ok();
        let sent = String::from_iter((1..=refused).map(body));
        assert_lines(&texts(&server.records("s", "")), &sent);
    }
}

#[test]
fn an_account_with_no_room_for_a_store_is_told_so() {
    for nats in each_nats(1, "", "max_file: 4MB") {
        let said = Sandbox::new().call(&["token", "list", "--store", &nats.url()]).exits(1).stderr;
        assert!(said.contains("requires max_bytes") && said.contains("raise"), "{said}");
    }
}
