//! Starting, stopping and standing behind what operators put in front.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::path::Path;

use rustix::process::Signal;
use testkit::http::{HttpClient, TEXT, status_on, texts};
use testkit::tools::installed;
use testkit::{
    Process, Sandbox, TestServer, binary, noise, output_of, skip, support_file, unique_loopback,
    wait_for, wait_until,
};

const NGINX: &str = "/usr/sbin/nginx";

#[test]
fn the_first_start_shows_a_token_on_a_terminal_alone() {
    let sandbox = Sandbox::new();
    let mut piped = sandbox.spawn(&["serve", "--listen", "127.0.0.1:0"]);
    assert!(piped.stderr_lines().next().unwrap().contains("tailspool token create"));
    assert_eq!(sandbox.call(&["token", "list"]).exits(0).text(), "");
    drop(piped);

    let command = format!("exec env --default-signal {} serve --listen 127.0.0.1:0", binary());
    let mut terminal =
        Process::start(sandbox.program("script").args(["-qec", &command, "/dev/null"]));
    let mut lines = terminal.stdout_lines();
    let url = lines.next().unwrap().trim().replace("listening on ", "");
    let token = lines
        .find_map(|line| Some(line.split_once("TAILSPOOL_TOKEN=")?.1.trim().to_owned()))
        .unwrap();
    HttpClient::new(&url, &token).get("/v1/tokens").ok();
    terminal.write("\x03");
    assert!(terminal.finish().success());
}

#[test]
fn listening_beyond_loopback_needs_tls_or_a_flag() {
    let refused = Sandbox::new().call(&["serve", "--listen", "0.0.0.0:0"]).exits(2);
    assert!(refused.stderr.contains("--tls-cert") && refused.stderr.contains("--allow-plaintext"));
}

#[test]
fn a_client_reaches_a_server_over_tls_only_if_it_trusts_it() {
    let sandbox = Sandbox::new();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    output_of(sandbox.program("openssl").args(request.split_whitespace()), b"").exits(0);
    sandbox.record(&["s", "--plain-logs"], "hello\n");
    let token = sandbox.call(&["token", "create", "t", "--scope", "read"]).exits(0);
    assert!(
        sandbox
            .call(&["serve", "--tls-cert", "key", "--tls-key", "key"])
            .exits(2)
            .stderr
            .contains("key")
    );
    let mut server = sandbox.spawn(&[
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--tls-cert",
        "cert",
        "--tls-key",
        "key",
    ]);
    let url = server.stdout_lines().next().unwrap().replace("listening on ", "");
    let mut logs = sandbox.command(&["logs", "s", "--server", &url]);
    logs.env("TAILSPOOL_TOKEN", token.text());
    assert!(output_of(&mut logs, b"").exits(1).stderr.contains("SSL_CERT_FILE"));
    assert_eq!(output_of(logs.env("SSL_CERT_FILE", "cert"), b"").exits(0).text(), "hello\n");
}

#[test]
fn a_stop_ends_watches_and_lets_an_append_finish() {
    let mut server = TestServer::new();
    server.post("s", &[TEXT], "one\n").ok();
    let events = server.watch("s", "", "").unwrap();
    let mut append = server.begin("POST /v1/streams/s/records");
    append
        .write_all(b"content-type: text/plain\r\ncontent-length: 4\r\nexpect: 100-continue\r\n\r\n")
        .unwrap();
    assert_eq!(status_on(&mut append), "100");
    server.process.signal(Signal::TERM);
    assert!(Vec::from_iter(events).iter().all(|(name, _)| name == "page"));
    append.write_all(b"two\n").unwrap();
    assert!(std::io::read_to_string(append).unwrap().contains("\"last_seq\":2"));
    assert!(server.process.finish().success());
    assert_eq!(server.sandbox.logs(&["s", "--strict"]), "one\ntwo\n");
}

#[test]
fn a_server_runs_the_config_files_collectors() {
    let server =
        TestServer::with("[[collect]]\nkind = 'file'\nglobs = ['~/*.log']\nname = 's'", &[]);
    std::fs::write(server.sandbox.path("app.log"), "collected\n").unwrap();
    wait_until("the line", || server.page("s", "").text().contains("collected"));
}

#[test]
fn a_watch_and_a_shipper_work_through_nginx_with_its_defaults() {
    if !Path::new(NGINX).exists() {
        return skip("nginx");
    }
    let server = TestServer::new();
    let address = TcpListener::bind((unique_loopback(), 0)).unwrap().local_addr().unwrap();
    let home = server.sandbox.path("").display().to_string();
    let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {home};"));
    let config = format!(
        "daemon off; master_process off; pid {home}pid; events {{}}
         http {{ access_log off; {} server {{ listen {address}; location / {{ proxy_pass {}; }} }} }}",
        paths.concat(),
        server.url
    );
    std::fs::write(server.sandbox.path("nginx.conf"), config).unwrap();
    let _nginx = Process::start(server.sandbox.program(NGINX).args([
        "-e",
        "stderr",
        "-p",
        &home,
        "-c",
        "nginx.conf",
    ]));
    wait_for("nginx", || TcpStream::connect(address).ok());

    let through = HttpClient::new(&format!("http://{address}"), &server.token);
    through.post("s", &[TEXT], "0\n").ok();
    let mut events = through.watch("s", "", "").unwrap();
    for number in 0..5 {
        assert_eq!(texts(&events.records()), [number.to_string()]);
        server.sandbox.record(&["s"], format!("{}\n", number + 1));
    }

    // More than nginx takes in one body.
    let (sender, text) = (Sandbox::new(), noise(6 << 20));
    sender.record(&["big"], &text);
    output_of(
        sender
            .command(&["ship", "big", "--to", &through.url])
            .env("TAILSPOOL_TOKEN", &server.token),
        b"",
    )
    .exits(0);
    assert!(server.sandbox.logs(&["big", "--raw"]) == sender.logs(&["big", "--raw"]));
}

#[test]
fn schemathesis_finds_nothing_against_the_openapi_document() {
    let Some(program) = installed("target/test-venv/bin/schemathesis") else { return };
    let server = TestServer::with("", &["--rate-limit", "0"]);
    let script = r#"echo '{"prompt":"x"}'; printf '\377\n'; seq 20"#;
    server
        .sandbox
        .call(&["run", "--name", "demo", "--label", "k=v", "--", "sh", "-c", script])
        .exits(0);
    server.token(&["spare", "--scope", "read"]);
    let tester = server.token(&["tester-of-the-api", "--scope", "read,content,write,admin"]);
    let mut run = server.sandbox.program(program);
    run.args(["--config-file", &support_file("schemathesis.toml"), "run"]);
    run.args([
        &format!("{}/openapi.json", server.url),
        "--header",
        &format!("Authorization: Bearer {}", tester.token),
    ]);
    let ran = output_of(&mut run, b"");
    assert!(ran.status.success(), "{}{}", ran.text(), ran.stderr);
    assert!(server.metric("tailspool_page_bytes_total") > 1000);
}
