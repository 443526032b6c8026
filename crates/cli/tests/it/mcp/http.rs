//! The HTTP transport, against a server that misbehaves to order.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use testkit::{Sandbox, output_of, skip, wait_until};

use super::rig::{
    Client, Listening, answer, assert_error, haystack, script, stream_of, text_result,
};

fn serve(sandbox: &Sandbox, tls: &[&str]) -> Listening {
    Listening::start(
        sandbox.program("python3").args([&script("scripted_server.py"), "http"]).args(tls),
    )
}

fn head(status: u16, content_type: &str) -> Value {
    json!({"head": [status, {"content-type": content_type}]})
}

fn received(sandbox: &Sandbox) -> String {
    fs::read_to_string(sandbox.path("received")).unwrap()
}

#[test]
fn credentials_come_from_the_environment_and_are_masked_in_what_is_kept() {
    let sandbox = Sandbox::new();
    let server = serve(&sandbox, &[]);
    let (bearer, key) = ("q7Lm".repeat(6), "Zp4w".repeat(6));
    let url = server.url().replace("/mcp", "/moved");
    let mut command =
        sandbox.command(&["mcp", "--url", &url, "--bearer-env", "A", "--header-env", "X-Key=B"]);
    let mut client = Client::start(command.env("A", &bearer).env("B", &key));

    let result = text_result(&format!("you sent {bearer} and {key}\n{}", haystack(99_999)));
    fs::write(sandbox.path("result.json"), format!("{result:#}")).unwrap();
    let cut = client.script(json!([head(200, "application/json"), {"result": "result.json"}]));
    let kept = client.kept(&cut["result"]);
    assert!(
        kept.starts_with("you sent [redacted:") && !kept.contains(&bearer) && !kept.contains(&key)
    );
    let redirected = received(&sandbox).split_once("POST /mcp").unwrap().1.to_owned();
    assert!(redirected.contains(&format!("authorization: Bearer {bearer}")));
    assert!(redirected.contains(&format!("x-key: {key}")));
}

#[test]
fn every_way_for_an_exchange_to_fail_is_an_error_for_its_call() {
    let sandbox = Sandbox::new();
    let server = serve(&sandbox, &[]);
    let mut client = Client::of(&sandbox, &["--url", &format!("{}?key=hidden", server.url())]);
    let (json, events) = (head(200, "application/json"), head(200, "text/event-stream"));
    let own_error = "{\"jsonrpc\":\"2.0\",\"id\":null,\n\"error\":{\"code\":-32020,\n\"message\":\"its own words\"}}";
    for (steps, words) in [
        (json!([]), "cannot reach the server"),
        (json!([head(401, "text/plain")]), "--bearer-env"),
        (
            json!([head(502, "text/plain"), {"write": "upstream is down"}]),
            "502 Bad Gateway; upstream is down",
        ),
        (json!([head(400, "application/json"), {"write": own_error}]), "its own words"),
        (json!([{"head": [307, {"location": "http://127.0.0.1:1/mcp"}]}]), "redirects to"),
        (json!([head(202, "text/plain")]), "without a result"),
        (json!([head(200, "text/html"), {"write": "<html>"}]), "not JSON-RPC"),
        (json!([events, {"write": "data: junk\n\n"}]), "without a result"),
        (json!([events, {"write": "id: 1\nretry: 1\n\n"}]), "cannot be resumed"),
        (json!([json, {"flood": 257 << 20}]), "256 MiB"),
        (json!([events, {"write": "data: "}, {"flood": 257 << 20}]), "256 MiB"),
    ] {
        let response = client.script(steps);
        assert_error(&response, words);
        assert!(!response.to_string().contains("hidden"));
    }
    assert_eq!(client.script(json!([json, answer()]))["result"], json!({}));
    assert_error(&client.script(json!([events, {"exit": 1}])), "without a result");
    assert_error(&client.script(json!([])), "cannot reach the server");
}

#[test]
fn the_end_of_a_response_does_not_fail_a_later_call_with_the_same_id() {
    let sandbox = Sandbox::new();
    let server = serve(&sandbox, &[]);
    let mut client = Client::of(&sandbox, &["--url", &server.url()]);
    let (events, data, end) =
        (head(200, "text/event-stream"), json!({"write": "data: "}), json!({"write": "\n"}));
    // The first response ends only once the second call waits, and the second is answered after.
    let first =
        json!([events, data, answer(), end, {"run": "until [ -e waiting ]; do sleep 0.01; done"}]);
    let second = json!([events, {"run": "touch waiting; sleep 0.3"}, data, answer(), end]);
    for steps in [first, second] {
        let request =
            json!({"jsonrpc": "2.0", "id": 1, "method": "ping", "params": {"script": steps}});
        client.process.write(format!("{request}\n"));
        assert_eq!(client.receive()["result"], json!({}));
    }
}

#[test]
fn the_session_is_kept_and_closed_and_its_loss_ends_the_proxy() {
    let sandbox = Sandbox::new();
    let server = serve(&sandbox, &[]);
    let connect = || {
        let mut client = Client::of(&sandbox, &["--url", &server.url()]);
        let head =
            json!({"head": [200, {"content-type": "application/json", "mcp-session-id": "s1"}]});
        let body =
            "{\"jsonrpc\":\"2.0\",\"id\":$ID,\"result\":{\"protocolVersion\":\"2025-06-18\"}}";
        client.send("initialize", json!({"script": [head, {"write": body}]}));
        client
    };
    let mut client = connect();
    client.send("ping", json!({"script": [head(200, "application/json"), answer()]}));
    assert!(client.process.finish().success());
    assert_eq!(client.lines.count(), 2);
    let sent = received(&sandbox);
    assert!(
        sent.contains("mcp-session-id: s1") && sent.contains("mcp-protocol-version: 2025-06-18")
    );
    assert!(sent.ends_with("DELETE s1\n"), "{sent}");

    let mut client = connect();
    client.receive();
    assert_error(&client.script(json!([head(404, "text/plain")])), "has ended the session");
    assert_eq!(client.lines.next(), None);
    assert_eq!(client.process.finish().code(), Some(1));
}

#[test]
fn https_trusts_the_systems_authorities_and_no_others() {
    let sandbox = Sandbox::new();
    if sandbox.program("openssl").arg("version").output().is_err() {
        return skip("openssl");
    }
    for name in ["own", "other"] {
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE \
             -keyout {name}.key -out {name}.pem"
        );
        output_of(sandbox.program("openssl").args(request.split(' ')), b"").exits(0);
    }
    let server = serve(&sandbox, &["own.pem", "own.key"]);
    let trusting = |file| {
        let mut command =
            sandbox.command(&["mcp", "--url", &server.url().replace("http", "https")]);
        let head = json!({"head": [200, {"content-type": "text/event-stream"}]});
        let steps = json!([head, {"write": "data: "}, answer(), {"write": "\n"}]);
        Client::start(command.env("SSL_CERT_FILE", file)).script(steps)
    };
    assert_eq!(trusting("own.pem")["result"], json!({}));
    assert_error(&trusting("other.pem"), "SSL_CERT_FILE");
}

#[test]
fn a_result_that_is_being_stored_when_the_input_ends_is_delivered() {
    let sandbox = Sandbox::new();
    let server = serve(&sandbox, &[]);
    fs::write(sandbox.path("result.json"), text_result(&haystack(3_000_000)).to_string()).unwrap();
    let mut client = Client::of(&sandbox, &["--url", &server.url()]);
    let steps = json!([head(200, "application/json"), {"result": "result.json"}]);
    client.send("tools/call", json!({"name": "fetch", "script": steps}));
    assert!(client.process.finish().success());
    let kept = sandbox.logs(&[stream_of(&client.receive()["result"]), "--raw"]);
    assert!(kept == haystack(3_000_000));
}

/// The scripted server answers each of the next GETs by one list of steps.
fn script_gets(sandbox: &Sandbox, scripts: Value) {
    fs::write(sandbox.path("gets.json"), scripts.to_string()).unwrap();
}

fn event(id: &str, message: &Value) -> Value {
    json!({"write": format!("retry: 1\nid: {id}\ndata: {message}\n\n")})
}

#[test]
fn listening_outlasts_a_busy_server_and_says_when_it_ends() {
    let sandbox = Sandbox::new();
    let server = serve(&sandbox, &[]);
    let [first, second, third] = ["a", "b", "c"].map(|it| json!({"jsonrpc": "2.0", "method": it}));
    let (events, refusal) = (head(200, "text/event-stream"), |status| [head(status, "text/plain")]);
    let wait_a_second = json!([{"head": [429, {"retry-after": "1"}]}]);
    let gets = json!([
        [events, event("1", &first)],
        wait_a_second,
        refusal(408),
        refusal(409),
        refusal(503),
        [events, event("2", &second)],
        refusal(400),
        [events, event("", &third)],
        refusal(403),
    ]);
    script_gets(&sandbox, gets);
    let mut client = Client::of(&sandbox, &["--url", &server.url()]);
    let accepted = json!({"script": refusal(202)});
    let ready =
        json!({"jsonrpc": "2.0", "method": "notifications/initialized", "params": accepted});
    let started = Instant::now();
    client.process.write(format!("{ready}\n"));
    assert_eq!([client.receive(), client.receive(), client.receive()], [first, second, third]);
    assert!(started.elapsed() >= Duration::from_secs(1));

    let mut notices = client.process.stderr_lines();
    assert!(notices.next().unwrap().contains("may be missing"));
    assert!(notices.next().unwrap().contains("403 Forbidden for a GET"));
    let sent = received(&sandbox);
    let resumed = Vec::from_iter(sent.lines().filter_map(|line| line.strip_prefix("GET ")));
    assert_eq!(resumed, ["None", "1", "1", "1", "1", "1", "2", "None", "None"]);
}

#[test]
fn the_first_request_does_not_overtake_the_listening() {
    const LONGEST_WAIT: Duration = Duration::from_secs(1);
    for _ in 0..8 {
        let sandbox = Sandbox::new();
        let server = serve(&sandbox, &[]);
        let mut client = Client::of(&sandbox, &["--url", &server.url()]);
        let script = json!({"script": [head(202, "text/plain")]});
        let ready =
            json!({"jsonrpc": "2.0", "method": "notifications/initialized", "params": script});
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "ping", "params": script});
        let started = Instant::now();
        client.process.write(format!("{ready}\n{request}\n"));
        wait_until("the request", || {
            sandbox.path("received").exists() && received(&sandbox).contains("ping")
        });
        let sent = received(&sandbox);
        let (before, _) = sent.rsplit_once("POST ").unwrap();
        assert!(before.contains("GET ") || started.elapsed() >= LONGEST_WAIT, "{sent}");
    }
}

#[test]
fn junk_in_a_response_fails_no_call_that_is_answered() {
    let sandbox = Sandbox::new();
    let server = serve(&sandbox, &[]);
    let mut client = Client::of(&sandbox, &["--url", &server.url()]);
    let late = json!({"jsonrpc": "2.0", "id": 1, "result": {}});
    let junk = json!({"write": "data: junk\n\n"});
    let steps = json!([head(200, "text/event-stream"), junk, event("1", &late)]);
    assert_eq!(client.script(steps), late);
}

#[test]
fn a_busy_server_loses_neither_a_broken_response_nor_a_notification() {
    let sandbox = Sandbox::new();
    let server = serve(&sandbox, &[]);
    let mut client = Client::of(&sandbox, &["--url", &server.url()]);
    let (events, busy) = (head(200, "text/event-stream"), [head(429, "text/plain")]);
    let late = json!({"jsonrpc": "2.0", "id": 1, "result": {}});
    script_gets(&sandbox, json!([busy, busy, busy, [events, event("2", &late)]]));
    assert_eq!(client.script(json!([events, {"write": "id: 1\nretry: 1\n\n"}])), late);

    let note = json!({"jsonrpc": "2.0", "method": "noted", "params": {"script": busy}});
    client.process.write(format!("{note}\n"));
    wait_until("a second try", || received(&sandbox).matches("noted").count() > 1);
}

#[test]
fn a_server_on_this_machine_is_reached_without_the_networks_proxy() {
    let sandbox = Sandbox::new();
    // As a proxy it refuses everything.
    let server = serve(&sandbox, &[]);
    for host in ["127.0.0.1", "localhost"] {
        let mut command =
            sandbox.command(&["mcp", "--url", &server.url().replace("127.0.0.1", host)]);
        command.env("ALL_PROXY", format!("http://127.0.0.1:{}", server.port));
        let response =
            Client::start(&mut command).script(json!([head(200, "application/json"), answer()]));
        assert_eq!(response["result"], json!({}), "{response}");
    }
}
