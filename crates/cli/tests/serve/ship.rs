//! Shipped records arrive once, as they were, whichever side fails.

use rustix::process::Signal;
use serde_json::{Value, json};
use testkit::http::{TEXT, texts};
use testkit::{Process, TestServer, noise, numbered, output_of, pick, wait_until};

use crate::sender::{Sender, last_seq};

#[test]
fn a_run_arrives_with_its_records_labels_exit_and_tool_results() {
    let server = TestServer::new();
    let sender = Sender::to(&server);
    let script = r#"
        echo "[$TAILSPOOL_TOKEN]"; printf 'bad \377\n' >&2; echo '{"prompt":"x"}'
        head -c 300000 /dev/zero | tr '\0' y; echo
        tailspool exec -- seq 50000 >/dev/null; printf 'no newline'; exit 3"#;
    let args = [
        "run",
        "--name",
        "s",
        "--ship",
        "URL",
        "--ship-wait",
        "90s",
        "--label",
        "team=a",
        "--restarts",
        "1",
        "--backoff",
        "1ms",
        "--",
        "sh",
        "-c",
        script,
    ];
    let ran = output_of(&mut sender.command(&args), b"").exits(3);
    assert!(ran.text().starts_with("[]\n") && !ran.stderr.contains("shipped"), "{}", ran.stderr);
    let streams = sender.sandbox.call(&["ls", "--json"]).json();
    assert_eq!(streams.len(), 3);
    streams.iter().for_each(|stream| sender.check_same(&server, stream["name"].as_str().unwrap()));

    let writes = || {
        let is_write = |line: &&str| line.contains("POST") || line.contains("PATCH");
        let metrics = server.get("/metrics").text();
        std::collections::BTreeSet::from_iter(metrics.lines().filter(is_write).map(String::from))
    };
    let before = writes();
    sender.ship();
    assert_eq!(writes(), before);
}

#[test]
fn the_server_goes_by_each_runs_verdict() {
    let server = TestServer::new();
    let sender = Sender::to(&server);
    for (flag, script, exit_code, outcome) in [
        ("--done-when=false", "exit 0", 1, "gave_up"),
        ("--done-when=true", "exit 3", 0, "succeeded"),
        ("--timeout=100ms", "sleep 600", 124, "timed_out"),
    ] {
        sender.sandbox.call(&["run", "--name=s", flag, "--", "sh", "-c", script]).exits(exit_code);
        sender.ship();
        let stream = server.get("/v1/streams/s").ok();
        assert_eq!(pick(&stream, &["outcome", "exit_code"]), json!([outcome, exit_code]));
        sender.check_same(&server, "s");
    }
}

#[test]
fn either_side_killed_a_hundred_times_loses_and_doubles_nothing() {
    let mut server = TestServer::new();
    let sender = Sender::to(&server);
    let mut recorder = sender.sandbox.spawn(&["record", "s"]);
    let follow = || Process::start(&mut sender.command(&["ship", "s", "-f", "--to", "URL"]));
    let (mut shipper, mut rng) = (follow(), fastrand::Rng::with_seed(1));
    for round in 0..100 {
        let before = last_seq(&server);
        let lines = numbered(round * 10_000..round * 10_000 + rng.u64(1..400));
        recorder.write(lines.replace('\n', &format!("{:>1500}", '\n')));
        wait_until("some of it to arrive", || last_seq(&server) > before);
        if round % 4 == 0 {
            server.restart(Signal::KILL);
        }
        if round % 8 != 0 {
            drop(shipper);
            shipper = follow();
        }
    }
    assert!(recorder.finish().success());
    // Two at once do no harm either.
    sender.ship();
    shipper.signal(Signal::TERM);
    assert!(shipper.finish().success());
    sender.check_same(&server, "s");
}

#[test]
fn what_retention_took_first_arrives_as_a_counted_gap() {
    let server = TestServer::new();
    let mut sender = Sender::to(&server);
    // Written as one number, the address is not known for loopback, so batches are compressed.
    let address: std::net::SocketAddrV4 = server.address().parse().unwrap();
    sender.client.url = format!("http://{}:{}", address.ip().to_bits(), address.port());
    sender.sandbox.record(&["s", "--max-size", "1MiB"], numbered(1..=5));
    sender.ship();
    sender.sandbox.record(&["s"], noise(3 << 20));
    sender.ship();
    let (arrived, status) = (server.sandbox.records(&["s"]), sender.sandbox.status("s"));
    let lost = arrived[5]["lost"].as_u64().unwrap();
    assert_eq!(
        (&arrived[5]["reason"], arrived[5]["time"] == arrived[6]["time"]),
        (&json!("retention"), true)
    );
    assert_eq!(status["last_seq"], arrived.len() as u64 - 1 + lost);
}

#[test]
fn a_run_goes_on_through_an_outage_and_says_what_is_left() {
    let mut server = TestServer::new();
    let sender = Sender::to(&server);
    server.stop(Signal::KILL);
    let args = ["run", "--name", "s", "--ship", "URL", "--ship-wait", "1s", "--", "seq", "3"];
    let ran = output_of(&mut sender.command(&args), b"").exits(0);
    assert!(
        ran.text() == "1\n2\n3\n"
            && ran.stderr.contains("not shipped; run `tailspool ship s --to http"),
        "{}",
        ran.stderr
    );
    let gave_up =
        output_of(&mut sender.command(&["ship", "s", "--to", "URL", "--timeout", "1s"]), b"")
            .exits(1);
    assert!(gave_up.stderr.contains("not shipped"));

    let mut shipper = Process::start(&mut sender.command(&["ship", "--all", "--to", "URL"]));
    assert!(shipper.stderr_lines().next().unwrap().contains("cannot reach"));
    server.start();
    assert!(shipper.finish().success());
    sender.check_same(&server, "s");
}

#[test]
fn a_run_whose_shipper_vanishes_is_interrupted() {
    let server = TestServer::with("[serve]\nshipper_timeout = '5s'", &[]);
    let sender = Sender::to(&server);
    let run =
        Process::start(&mut sender.command(&["run", "--name", "s", "--ship", "URL", "--", "cat"]));
    wait_until("the run", || {
        last_seq(&server) > 0 && server.sandbox.status("s")["state"] == "running"
    });
    drop(run);
    wait_until("the silence", || server.sandbox.status("s")["state"] == "interrupted");
    assert_eq!(server.records("s", "").last().unwrap()["reason"], "shipper_lost");
    sender.ship();
    assert_eq!(server.records("s", "").last().unwrap()["reason"], "interrupted");
    assert_eq!(server.sandbox.status("s")["state"], "interrupted");
}

#[test]
fn without_a_disk_the_outbox_is_bounded_memory() {
    let mut server = TestServer::new();
    let sender = Sender::to(&server);
    std::fs::write(sender.sandbox.path("store"), "not a directory").unwrap();
    std::fs::write(sender.sandbox.path("token"), format!("{}\r\n", sender.client.token)).unwrap();
    server.stop(Signal::TERM);
    let script = "head -c 45000000 /dev/urandom | base64 -w 999; echo the end; touch done; read _";
    let flags = [
        "run",
        "--name",
        "s",
        "-q",
        "--no-mask",
        "--ship",
        &server.url,
        "--ship-wait",
        "90s",
        "--token-file",
        "token",
    ];
    let mut run = sender.sandbox.spawn(&[&flags[..], &["--", "sh", "-c", script]].concat());
    wait_until("the flood", || sender.sandbox.path("done").exists());
    server.start();
    run.write("\n");
    assert!(run.finish().success());
    assert!(run.stderr_lines().next().unwrap().contains("in memory"));
    assert_eq!(server.page("s", "limit=1").ok()["records"][0]["reason"], "retention");
    assert_eq!(texts(&server.sandbox.records(&["s", "-n", "1"])), ["the end", "exit status 0"]);
    assert_eq!(server.sandbox.status("s")["state"], "exited");
}

#[test]
fn following_all_takes_new_streams_and_tells_of_a_deleted_one() {
    let server = TestServer::new();
    let sender = Sender::to(&server);
    let _shipper = Process::start(&mut sender.command(&["ship", "--all", "-f", "--to", "URL"]));
    let mut recorder = sender.sandbox.spawn(&["record", "s"]);
    recorder.write("one\n");
    wait_until("the first line", || last_seq(&server) == 1);
    sender.sandbox.call(&["rm", "s", "--force"]).exits(0);
    recorder.write("two\n");
    wait_until("the second line", || last_seq(&server) == 3);
    assert_eq!(server.records("s", "")[1]["reason"], "replaced");
}

#[test]
fn a_stream_that_the_server_cannot_store_holds_up_no_other() {
    let server = TestServer::new();
    let sender = Sender::to(&server);
    server.sandbox.record(&["s1"], "x\n");
    for file in std::fs::read_dir(server.sandbox.stream_dir("s1")).unwrap() {
        std::fs::write(file.unwrap().path(), "damaged past reading").unwrap();
    }
    server.post("s1", &[TEXT], "x\n").refused(503, "store_failed");
    for stream in ["s1", "s2"] {
        sender.sandbox.record(&[stream], "x\n");
    }
    let mut shipper = Process::start(&mut sender.command(&["ship", "--all", "--to", "URL"]));
    wait_until("the second stream", || server.page("s2", "").text().contains("\"x\""));
    server.call("DELETE", "/v1/streams/s1", &[], "").ok();
    assert!(shipper.finish().success());
    sender.check_same(&server, "s1");
}

#[test]
fn a_stream_is_not_shipped_into_itself() {
    let server = TestServer::new();
    let call = |args: &[&str]| {
        output_of(server.sandbox.command(args).env("TAILSPOOL_TOKEN", &server.token), b"")
    };
    let run = ["run", "--name", "s", "--ship", &server.url, "--ship-wait", "90s", "--", "seq", "1"];
    for ran in [call(&run).exits(0), call(&["ship", "s", "--to", &server.url]).exits(1)] {
        assert!(ran.stderr.contains("the server's own store"), "{}", ran.stderr);
    }
    let status = server.sandbox.status("s");
    assert_eq!((&status["state"], &status["last_seq"]), (&json!("exited"), &json!(3)));
}

#[test]
fn a_refusal_or_a_wrong_call_ends_the_command_and_says_why() {
    let server = TestServer::new();
    let sender = Sender::to(&server);
    sender.sandbox.record(&["other"], "x\n");
    for (stream, why) in [("other", "that this token can access"), ("s", "no such stream")] {
        let ran = output_of(&mut sender.command(&["ship", stream, "--to", "URL"]), b"").exits(1);
        assert!(ran.stderr.contains(why), "{}", ran.stderr);
    }
    assert!(
        sender
            .sandbox
            .call(&["ship", "other", "--to", &server.url])
            .exits(2)
            .stderr
            .contains("TAILSPOOL_TOKEN")
    );
    output_of(&mut sender.command(&["run", "--ship", "nowhere", "--", "true"]), b"").exits(2);
}

#[test]
fn a_gap_that_was_shipped_before_it_could_be_stored_arrives_once() {
    let server = TestServer::new();
    let sender = Sender::to(&server);
    let on_a_full_disk = |script: &str| {
        let mut shell = sender.sandbox.program("sh");
        shell.args(["-c", &format!("ulimit -f 0; {script}"), &sender.client.url]);
        output_of(shell.env("TAILSPOOL_TOKEN", &sender.client.token), b"").exits(0);
    };
    sender.sandbox.record(&["s"], "before\n");
    // Each shipper finds no checkpoint, and asks the server.
    on_a_full_disk("seq 3 | tailspool record s; tailspool ship s --to $0");
    on_a_full_disk("seq 4 | tailspool record s; tailspool ship s --to $0");
    sender.sandbox.record(&["s"], "after\n");
    sender.ship();
    let arrived = server.sandbox.records(&["s"]);
    let outline = arrived.iter().map(|it| it.get("lost").unwrap_or(&it["text"]).clone());
    assert_eq!(Value::from_iter(outline), json!(["before", 3, 4, "after"]));
}
