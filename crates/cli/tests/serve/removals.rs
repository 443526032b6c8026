//! Removed streams through a server, and on their way to one; and those that cannot be read.

use rustix::process::Signal;
use serde_json::{Value, json};
use testkit::http::{TEXT, cursor, texts};
use testkit::tools::with_clock;
use testkit::{Process, Sandbox, TestServer, numbered, output_of, pick, wait_until};

use super::sender::Sender;

fn delete(server: &TestServer) {
    assert_eq!(server.call("DELETE", "/v1/streams/s", &[], b"").status, 204);
}

/// Each line's text, and each gap's count.
fn outline(records: &[Value]) -> Value {
    let outline = |it: &Value| it.get("lost").or(it.get("text")).cloned().unwrap_or_default();
    records.iter().map(outline).collect()
}

#[test]
fn a_cursor_gets_a_counted_gap_and_every_route_tells_of_the_removal() {
    let server = TestServer::new();
    server.post("s", &[TEXT], "a\n").ok();
    let at_a = format!("cursor={}", cursor(&server.page("s", "").ok()));
    server.post("s", &[TEXT], numbered(1..=100)).ok();
    delete(&server);
    for route in ["", "/records", "/summary", "/export", "/histogram", "/watch"] {
        let answer = server.get(&format!("/v1/streams/s{route}"));
        assert!(answer.refused(404, "not_found").contains("s was removed at"), "{route}");
        let problem: Value = serde_json::from_str(&answer.text()).unwrap();
        assert_eq!(pick(&problem["removed"], &["reason", "records"]), json!(["deleted", 101]));
    }
    let told = server.page("s", &at_a).ok();
    assert_eq!(pick(&told["records"], &["reason", "lost"]), json!([["replaced", 100]]));
    let past_the_gap = format!("cursor={}", cursor(&told));
    server.page("s", &past_the_gap).refused(404, "not_found");

    server.post("s", &[TEXT], "b\n").ok();
    let read = |start: &str| outline(server.page("s", start).ok()["records"].as_array().unwrap());
    assert_eq!((read(&at_a), read(&past_the_gap)), (json!([100, "b"]), json!(["b"])));
}

#[test]
fn the_command_is_told_as_it_is_at_home() {
    let server = TestServer::new();
    let logs = |flags: &[&str]| {
        let mut logs = server.sandbox.command(&["logs", "s", "--json", "--server", &server.url]);
        output_of(logs.args(flags).env("TAILSPOOL_TOKEN", &server.token), b"")
    };
    let with_cursor = ["--strict", "--cursor-file", "cursor"];
    server.post("s", &[TEXT], numbered(1..=100)).ok();
    let taken = logs(&[&with_cursor[..], &["--max-bytes", "1KiB"]].concat()).exits(0).json().len();
    delete(&server);
    let told = logs(&with_cursor).exits(3);
    assert_eq!(outline(&told.json()), json!([100 - taken]));
    for said in [told.stderr, logs(&with_cursor).exits(1).stderr, logs(&[]).exits(1).stderr] {
        assert!(said.contains("with its 100 records"), "{said}");
    }
}

#[test]
fn a_token_hears_nothing_of_removed_streams_that_it_did_not_reach() {
    let server = TestServer::new();
    let team = server.token(&["team", "--scope", "read,content,write", "--selector", "team=a"]);
    team.post("s", &[TEXT], "a\n").ok();
    let at_a = format!("cursor={}", cursor(&team.page("s", "").ok()));
    team.post("s", &[TEXT], "unread\n").ok();
    delete(&server);
    assert!(team.page("s", "").refused(404, "not_found").contains("was removed"));
    server.post("s", &[TEXT], numbered(1..=50)).ok();
    delete(&server);
    assert!(!team.page("s", "").text().contains("removed"));
    team.post("s", &[TEXT], "b\n").ok();
    assert_eq!(outline(team.page("s", &at_a).ok()["records"].as_array().unwrap()), json!([1, "b"]));
}

#[test]
fn the_server_gets_one_gap_for_what_had_not_been_shipped() {
    for (ship, is_used_again) in [("s", true), ("s", false), ("--all", true), ("--all", false)] {
        let server = TestServer::new();
        let sender = Sender::to(&server);
        let ship = || output_of(&mut sender.command(&["ship", ship, "--to", "URL"]), b"").exits(0);
        sender.sandbox.record(&["s"], "a\n");
        ship();
        sender.sandbox.record(&["s"], numbered(1..=100));
        sender.sandbox.call(&["rm", "s"]).exits(0);
        if !is_used_again {
            ship();
            ship();
            assert_eq!(outline(&server.records("s", "")), json!(["a", 100]));
        }
        sender.sandbox.record(&["s"], "b\n");
        ship();
        // Of a stream that was all shipped there is nothing to tell.
        sender.sandbox.call(&["rm", "s"]).exits(0);
        sender.sandbox.record(&["s"], "c\n");
        ship();
        let records = server.records("s", "");
        assert_eq!(outline(&records), json!(["a", 100, "b", "c"]));
        assert!(texts(&records)[1].contains("s was removed at"), "{records:?}");
    }
}

#[test]
fn the_count_is_exact_although_the_shipper_died_before_it_saved_its_place() {
    let server = TestServer::new();
    let sender = Sender::to(&server);
    let mut recorder = sender.sandbox.spawn(&["record", "s"]);
    let mut shipper = Process::start(&mut sender.command(&["ship", "s", "-f", "--to", "URL"]));
    for seq in 1..=3 {
        recorder.write("a\n");
        wait_until("the line", || server.sandbox.status("s")["last_seq"] == seq);
    }
    shipper.signal(Signal::KILL);
    shipper.finish();
    recorder.write(numbered(1..=10));
    assert!(recorder.finish().success());
    sender.sandbox.call(&["rm", "s"]).exits(0);
    sender.ship();
    assert_eq!(outline(&server.records("s", "")), json!(["a", "a", "a", 10]));
}

#[test]
fn a_stream_that_went_before_any_shipping_is_a_gap() {
    let server = TestServer::new();
    let sender = Sender::to(&server);
    let run =
        ["run", "--name", "s", "--max-age", "1ms", "--label", "a=b", "--", "sh", "-c", "exit 3"];
    sender.sandbox.call(&run).exits(3);
    sender.sandbox.record(&["secret"], "x\n");
    sender.sandbox.record(&["out-of-reach"], "x\n");
    sender.sandbox.call(&["rm", "secret", "out-of-reach"]).exits(0);
    sender.sandbox.call(&["prune"]).exits(0);
    let ship = || sender.command(&["ship", "--all", "--to", "URL"]);
    let reader = server.token(&["reader", "--scope", "read"]);
    output_of(ship().env("TAILSPOOL_TOKEN", &reader.token), b"").exits(1);
    output_of(&mut ship(), b"").exits(0);
    assert_eq!(outline(&server.records("s", "")), json!([2]));
    let streams = server.get("/v1/streams?label=a=b").ok();
    assert_eq!(pick(&streams["streams"], &["name", "exit_code"]), json!([["s", 3]]));
    assert_eq!(outline(&server.records("secret", "")), json!([1]));
}

#[test]
fn a_named_run_brings_the_gap_of_a_tool_result_that_went_first() {
    let server = TestServer::new();
    let sender = Sender::to(&server);
    let run = ["run", "--name", "s", "--", "tailspool", "exec", "--", "seq", "50000"];
    sender.sandbox.call(&run).exits(0);
    let streams = sender.sandbox.call(&["ls", "--json"]).json();
    let result = streams[1]["name"].as_str().unwrap();
    sender.sandbox.call(&["rm", result]).exits(0);
    sender.ship();
    assert_eq!(outline(&server.records(result, "")), json!([50_000]));
}

#[test]
fn text_files_and_an_otlp_receiver_get_the_gap_at_once_and_once() {
    for streams in ["s", "--all"] {
        let (server, sandbox) = (TestServer::new(), Sandbox::new());
        let receiver = format!("{}/v1/logs", server.url);
        let ship = || {
            [["--files", "logs"], ["--otlp", &receiver]].map(|target| {
                let mut ship = sandbox.command(&["ship", streams]);
                output_of(ship.args(target).env("TAILSPOOL_TOKEN", &server.token), b"")
            })
        };
        let told = || {
            let files = output_of(sandbox.program("sh").args(["-c", "cat logs/*"]), b"");
            [
                files.text().to_owned(),
                server.sandbox.call(&["logs", "s", "--raw"]).text().to_owned(),
            ]
        };
        let gaps = || told().map(|text| text.matches("123 records").count());
        sandbox.record(&["s"], "a\n");
        ship();
        sandbox.record(&["s"], numbered(1..=123));
        sandbox.call(&["rm", "s"]).exits(0);
        assert_eq!(ship().map(|shipped| shipped.exits(0).stderr), ["", ""]);
        assert_eq!(gaps(), [1, 1], "{:?}", told());
        for again in ship() {
            assert_eq!(again.stderr.contains("s was removed at"), streams == "s");
        }
        sandbox.record(&["s"], "b\n");
        ship();
        assert_eq!(gaps(), [1, 1]);
        assert_eq!(told().map(|text| text.ends_with("b\n")), [true, true]);
    }
}

#[test]
fn shipping_makes_an_old_run_look_new_on_neither_side() {
    let server = TestServer::new();
    let sender = Sender::to(&server);
    let mut run = sender.sandbox.command(&["run", "--name", "s", "--", "echo", "old"]);
    let Some(run) = with_clock(&mut run, "-3d") else { return };
    output_of(run, b"").exits(0);
    let updated = sender.sandbox.status("s")["updated"].clone();
    sender.ship();
    assert_eq!(sender.sandbox.status("s")["updated"], updated);
    assert_eq!(server.get("/v1/streams/s").ok()["updated"], updated);

    sender.sandbox.record(&["s"], "new\n");
    sender.ship();
    assert!(server.get("/v1/streams/s").ok()["updated"].as_str() > updated.as_str());
}

#[test]
fn a_stream_that_cannot_be_read_is_named_in_the_list() {
    let server = TestServer::new();
    for name in ["a", "b", "c"] {
        server.post(name, &[TEXT], "x\n").ok();
    }
    let files = std::fs::read_dir(server.sandbox.stream_dir("b")).unwrap();
    files.for_each(|file| std::fs::write(file.unwrap().path(), "damage").unwrap());
    let page = server.get("/v1/streams?limit=2").ok();
    assert!(page["streams"][0]["name"] == "a" && page["unreadable"][0]["name"] == "b", "{page}");
    let mut ls = server.sandbox.command(&["ls", "--json", "--server", &server.url]);
    let listed = output_of(ls.env("TAILSPOOL_TOKEN", &server.token), b"").exits(1);
    assert!(
        listed.stderr.contains("nothing can be read from b") && listed.text().contains("\"c\"")
    );
    let team = server.token(&["team", "--scope", "read", "--selector", "team=a"]);
    assert_eq!(team.get("/v1/streams").text(), r#"{"streams":[]}"#);
}
