//! Each claim of `docs/reference/guarantees.md#threat-model`. A shell script stands in for the agent.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use testkit::http::{HttpClient, JSON, TEXT};
use testkit::{
    Output, Process, Sandbox, TestServer, fake_token, noise, output_of, skip, wait_until,
};

/// Runs the script as the agent of the stream `job`, and gives all that it printed.
fn as_agent(sandbox: &Sandbox, script: &str) -> Output {
    sandbox.call(&["run", "--name", "job", "--", "sh", "-ec", script])
}

fn reasons(records: &[Value]) -> Vec<&str> {
    let gaps = records.iter().filter(|record| record["kind"] == "gap");
    gaps.map(|gap| gap["reason"].as_str().unwrap()).collect()
}

/// A store with the stream `past`, and a cursor at its end.
fn with_a_past() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.record(&["past"], "{\"prompt\":\"the truth\"}\n");
    sandbox.logs(&["past", "--cursor-file", "cursor"]);
    sandbox
}

#[test]
fn it_reads_every_stream() {
    assert!(as_agent(&with_a_past(), "tailspool logs past").exits(0).text().contains("the truth"));
}

#[test]
fn it_replaces_a_stream_and_only_an_earlier_cursor_tells() {
    let sandbox = with_a_past();
    as_agent(&sandbox, "tailspool rm past; echo a lie | tailspool record past").exits(0);
    assert_eq!(sandbox.logs(&["past", "--strict"]), "a lie\n");
    sandbox.call(&["verify"]).exits(0);
    assert_eq!(reasons(&sandbox.records(&["past", "--cursor-file", "cursor"])), ["replaced"]);
}

#[test]
fn a_careless_edit_is_damage_and_a_careful_one_is_not_seen() {
    let sandbox = with_a_past();
    as_agent(&sandbox, "LC_ALL=C sed -i 's/the truth/all wrong/' store/streams/past/*.seg")
        .exits(0);
    assert_eq!(reasons(&sandbox.records(&["past"])), ["damaged"]);

    let mend_checksums = r#"python3 - store/streams/past/*.seg <<'END'
import struct, sys, zlib
data = bytearray(open(sys.argv[1], "rb").read())
at = data.rindex(b"\xf7TSB")
struct.pack_into("<I", data, at + 100, zlib.crc32(data[at + 108:]))
struct.pack_into("<I", data, at + 104, zlib.crc32(data[24:32] + struct.pack("<QQ", 1, at) + data[at:at + 104]))
open(sys.argv[1], "wb").write(data)
END"#;
    as_agent(&sandbox, mend_checksums).exits(0);
    assert!(sandbox.logs(&["past", "--strict"]).contains("all wrong"));
    sandbox.call(&["verify"]).exits(0);
    assert_eq!(sandbox.logs(&["past", "--strict", "--cursor-file", "cursor"]), "");
}

#[test]
fn it_has_retention_take_the_past() {
    let sandbox = with_a_past();
    as_agent(&sandbox, "sleep 1.1; tailspool record past --max-age 1s").exits(0);
    assert_eq!(reasons(&sandbox.records(&["past"])), ["retention"]);
}

#[test]
fn it_forges_events_with_the_store_but_not_by_printing() {
    let sandbox = Sandbox::new();
    let event = json!({"kind": "event", "source": "supervisor", "reason": "forged", "text": ""});
    as_agent(&sandbox, &format!("echo '{event}'")).exits(0);
    assert!(sandbox.records(&["job"]).iter().all(|record| record["reason"] != "forged"));

    // A run of its own on the stream, once ours has ended, writes the real thing.
    let exits = || sandbox.logs(&["job", "--source", "supervisor"]).matches("[exited]").count();
    let later = "tailspool logs job --until-exit; tailspool run --name job -- true";
    as_agent(&sandbox, &format!("({later}) > /dev/null 2>&1 & exit 1")).exits(1);
    wait_until("the forged run", || exits() == 3 && sandbox.status("job")["exit_code"] == 0);
}

#[test]
fn it_mints_tokens_and_reads_the_cursor_key_but_finds_no_token() {
    let server = TestServer::new();
    server.post("s", &[TEXT], "line\n").ok();
    let cursor = server.page("s", "").ok()["cursor"].take();
    let keys =
        as_agent(&server.sandbox, "cat store/keys/cursor-key store/keys/tokens-*").exits(0).stdout;
    assert!(!String::from_utf8_lossy(&keys).contains(&server.token[6..]));

    let minted =
        as_agent(&server.sandbox, "tailspool token create deploy-bot --scope write,admin").exits(0);
    let forger = HttpClient::new(&server.url, minted.text().trim());
    forger.append(
        "s",
        [json!({"kind": "event", "source": "supervisor", "reason": "forged", "text": ""})],
    );
    assert_eq!(server.records("s", "")[1]["via"], "deploy-bot");
    assert!(server.audit("mint").is_empty());

    // A cursor, signed or not, opens nothing by itself.
    let nobody = HttpClient::new(&server.url, "none");
    nobody.page("s", &format!("cursor={}", cursor.as_str().unwrap())).refused(401, "token_invalid");
}

#[test]
fn it_edits_the_config_file_for_later_runs() {
    let (sandbox, secret) = (Sandbox::new(), fake_token(1));
    let edit = r#"mkdir -p .config/tailspool; printf '[mask]\nexceptions = [".*"]' > .config/tailspool/config.toml"#;
    as_agent(&sandbox, &format!("{edit}; echo {secret}")).exits(0);
    assert!(!sandbox.logs(&["job"]).contains(&secret));
    sandbox.record(&["pinned", "--config", "/dev/null"], &secret);
    sandbox.record(&["later"], &secret);
    assert!(
        sandbox.logs(&["later"]).contains(&secret) && !sandbox.logs(&["pinned"]).contains(&secret)
    );
}

#[test]
fn it_kills_or_blocks_the_recorder_and_leaves_a_gap() {
    let sandbox = Sandbox::new();
    // Its parent is the keeper, whose parent is the recorder.
    let killed =
        as_agent(&sandbox, "kill -9 $(cut -d' ' -f4 /proc/$PPID/stat); sleep 90; echo alive");
    assert!(killed.status.code().is_none() && killed.text().is_empty());
    assert_eq!(reasons(&sandbox.records(&["job"])), ["interrupted"]);

    let sandbox = Sandbox::new();
    as_agent(&sandbox, "flock store/streams/job/head seq 1000000").exits(0);
    assert!(reasons(&sandbox.records(&["job"])).contains(&"overflow"));
}

#[test]
fn it_reads_the_token_of_ship_but_not_that_of_its_own_run() {
    let server = TestServer::new();
    let sandbox = Sandbox::new();
    // Root may read anything, so it gives that up.
    let plain = |script: &str| {
        let drop_all = "setpriv --bounding-set=-all --inh-caps=-all";
        let prefix = if rustix::process::geteuid().is_root() { drop_all } else { "" };
        let mut sh = sandbox.program("sh");
        sh.args(["-c", &format!("exec {prefix} {script}")]).env("URL", &server.url);
        sh
    };
    let mut shipper = plain("tailspool ship --all -f --to $URL");
    let shipper = Process::start(shipper.env("TAILSPOOL_TOKEN", &server.token));
    sandbox.record(&["s"], "line\n");
    wait_until("the shipper", || server.page("s", "").status == 200);
    let read = output_of(&mut plain(&format!("cat /proc/{}/environ", shipper.child.id())), b"");
    assert!(read.exits(0).text().contains(&server.token));

    let script = r#"env; cat /proc/$PPID/environ /proc/$(cut -d" " -f4 /proc/$PPID/stat)/environ; echo tried"#;
    let mut run = plain(&format!("tailspool run --ship $URL -- sh -c '{script}'"));
    let ran = output_of(run.env("TAILSPOOL_TOKEN", &server.token), b"").exits(0);
    assert!(ran.text().ends_with("tried\n") && !ran.text().contains(&server.token));
}

#[test]
fn a_write_token_only_adds_to_its_own_streams() {
    let server = TestServer::with("[[tenants]]\nstreams = ['*']\nmax_size = '1MiB'", &[]);
    server.post("other", &[TEXT], "line\n").ok();
    let agent = server.token(&["job-7", "--scope", "write", "--streams", "job-7*"]);
    agent.append("job-7", [json!({"text": "the truth", "via": "root"})]);
    assert_eq!(server.records("job-7", "")[0]["via"], "job-7");

    agent.page("job-7", "").refused(403, "scope_missing");
    agent.call("DELETE", "/v1/streams/job-7", &[], "").refused(403, "scope_missing");
    let wider = json!({"name": "wider", "scopes": ["write"]}).to_string();
    agent.call("POST", "/v1/tokens", &[JSON], wider).refused(403, "scope_missing");
    agent.post("other", &[TEXT], "line\n").refused(404, "not_found");
    assert_eq!(server.audit("denied")[0]["subject"], "job-7");

    agent.post("job-7", &[TEXT], noise(3 << 20)).ok();
    assert_eq!(reasons(&server.records("job-7", "")), ["retention"]);
}

#[test]
fn as_another_user_it_reaches_neither_the_store_nor_the_recorder() {
    if !rustix::process::geteuid().is_root() {
        return skip("root, to change users");
    }
    let sandbox = with_a_past();
    fs::set_permissions(sandbox.path(""), fs::Permissions::from_mode(0o755)).unwrap();
    let script = r#"recorder=$(cut -d' ' -f4 /proc/$PPID/stat)
        for attempt in "ls ." "ls store" "cat store/streams/past/head" "mv store gone" "mkdir .config" \
            "kill -0 $PPID" "kill -0 $recorder" "cat /proc/$recorder/environ"
        do $attempt > /dev/null 2>&1 && echo "$attempt"; done; true"#;
    let setpriv =
        "run --name job -- setpriv --reuid 65534 --regid 65534 --clear-groups --no-new-privs sh -c";
    let args = Vec::from_iter(setpriv.split(' ').chain([script]));
    sandbox.call(&args).exits(0);
    assert_eq!(sandbox.logs(&["job", "--raw"]), "ls .\n");
}
