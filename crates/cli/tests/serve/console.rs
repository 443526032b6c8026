//! What the server does for the console. The page itself is tested in a browser.

use std::os::unix::fs::{chown, symlink};
use std::process::Command;

use serde_json::{Value, json};
use testkit::http::{HttpClient, Response, TEXT};
use testkit::{Process, Sandbox, TestServer, binary, output_of, skip};

const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");

fn sign_in(link: &str) -> Response {
    let (url, code) = link.trim().split_once("/#link=").unwrap();
    HttpClient::new(url, code).call("POST", "/console/sign-in", &[], "")
}

fn signed_in(link: &str) -> HttpClient {
    let url = link.trim().split_once("/#").unwrap().0;
    HttpClient::new(url, sign_in(link).ok()["token"].as_str().unwrap())
}

fn link(server: &TestServer, args: &[&str]) -> String {
    let mut command = server.sandbox.command(&["token", "link", "--server", &server.url]);
    output_of(command.args(args).env("TAILSPOOL_TOKEN", &server.token), b"").exits(0).text().into()
}

#[test]
fn a_link_signs_in_once_and_its_code_opens_nothing() {
    let server = TestServer::new();
    server.post("a-1", &[TEXT], "hello\n").ok();
    server.post("b-1", &[TEXT], "hello\n").ok();
    let link = link(&server, &["--streams", "a-*"]);
    let code = HttpClient::new(&server.url, link.trim().split_once("#link=").unwrap().1);
    code.get("/v1/streams").refused(401, "token_invalid");

    let answers = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(|| sign_in(&link))).map(|thread| thread.join().unwrap())
    });
    let (won, lost): (Vec<_>, Vec<_>) = answers.iter().partition(|answer| answer.status == 200);
    assert_eq!(won.len(), 1);
    assert!(lost.iter().all(|lost| lost.refused(401, "token_invalid").contains("token link")));
    code.get("/v1/streams").refused(401, "token_invalid");

    let browser = HttpClient::new(&server.url, won[0].ok()["token"].as_str().unwrap());
    browser.page("a-1", "").ok();
    browser.page("b-1", "").refused(404, "not_found");
    browser.post("a-1", &[TEXT], "no\n").refused(403, "scope_missing");
    // A token is no code either.
    browser.call("POST", "/console/sign-in", &[], "").refused(401, "token_invalid");

    let [signed] = &server.audit("sign_in")[..] else { panic!() };
    let name = signed["via"].as_str().unwrap();
    server.call("DELETE", &format!("/v1/tokens/{name}"), &[], "").ok();
    browser.page("a-1", "").refused(401, "token_invalid");
}

#[test]
fn a_link_expires_unused_and_is_no_wider_than_its_maker() {
    let server = TestServer::new();
    let narrow = server.token(&["narrow", "--scope", "admin,read"]);
    let mut command = server.sandbox.command(&["token", "link", "--server", &server.url]);
    let refused = output_of(command.env("TAILSPOOL_TOKEN", &narrow.token), b"").exits(1);
    assert!(refused.stderr.contains("narrow its scopes"), "{}", refused.stderr);

    let sandbox = Sandbox::new();
    let link = sandbox.call(&["token", "link"]).exits(0);
    assert!(link.text().starts_with("http://127.0.0.1:7420/#link=tsp_"));
    assert!(sandbox.call(&["token", "link", "--url", "host"]).exits(2).stderr.contains("https://"));
    let keys =
        std::fs::read_dir(sandbox.path("store/keys")).unwrap().map(|key| key.unwrap().path());
    let shard = keys.into_iter().find(|key| key.to_str().unwrap().contains("tokens-")).unwrap();
    let stored = String::from_utf8_lossy(&std::fs::read(shard).unwrap()).into_owned();
    assert!(!stored.contains(link.text().trim().split_once('=').unwrap().1));

    if !std::path::Path::new("/usr/bin/faketime").exists() {
        return skip("faketime");
    }
    let mut later = sandbox.program("faketime");
    let listed = output_of(later.args(["+11 minutes", binary(), "token", "list"]), b"").exits(0);
    assert_eq!(listed.text(), "");
    assert!(sandbox.call(&["token", "list"]).text().contains("console-"));
}

#[test]
fn serve_prints_a_link_on_a_terminal() {
    let sandbox = Sandbox::new();
    sandbox.call(&["token", "create", "other", "--scope", "read"]).exits(0);
    let command = format!("exec env --default-signal {} serve --listen 127.0.0.1:0", binary());
    let mut terminal =
        Process::start(sandbox.program("script").args(["-qec", &command, "/dev/null"]));
    let link = terminal.stdout_lines().find(|line| line.contains("#link=")).unwrap();
    signed_in(&link).get("/v1/streams").ok();
    terminal.write("\x03");
    assert!(terminal.finish().success());
}

#[test]
fn token_link_finds_a_server_that_was_given_an_address_or_a_store() {
    let sandbox = Sandbox::new();
    let command = |args: &[&str]| {
        let mut command = sandbox.command(args);
        command.env_remove("TAILSPOOL_DIR");
        command
    };
    let serve = |args: &[&str]| {
        let mut server = Process::start(command(&["serve", "--listen", "127.0.0.1:0"]).args(args));
        let url = server.stdout_lines().next().unwrap().replace("listening on ", "");
        (server, url)
    };
    let assert_leads_to = |args: &[&str], url: &str| {
        let link = output_of(command(&["token", "link"]).args(args), b"").exits(0);
        assert!(link.text().starts_with(&format!("{url}/#link=")), "{}", link.text());
        signed_in(link.text()).get("/v1/streams").ok();
    };

    let (mut elsewhere, elsewhere_url) = serve(&["--dir", "my store"]);
    let advice = elsewhere.stderr_lines().next().unwrap();
    assert!(advice.ends_with(&format!(" --dir '{}'`", sandbox.path("my store").display())));
    assert_leads_to(&[], &elsewhere_url);

    let (usual, usual_url) = serve(&[]);
    assert_leads_to(&[], &usual_url);
    assert_leads_to(&["--dir", "my store"], &elsewhere_url);
    let named = output_of(&mut command(&["token", "link", "--dir", "third"]), b"").exits(0);
    assert!(named.text().starts_with("http://127.0.0.1:7420/"));
    assert!(named.stderr.contains("no server is running on this store"), "{}", named.stderr);

    // Killed, so they leave their addresses behind.
    drop(usual);
    assert_leads_to(&[], &elsewhere_url);
    let assert_finds_none = || {
        let link = output_of(&mut command(&["token", "link"]), b"").exits(0);
        assert!(link.text().starts_with("http://127.0.0.1:7420/"));
        assert!(link.stderr.contains("no server is running on the store at"), "{}", link.stderr);
    };
    let give_to = |user| chown(sandbox.path("my store/server.lock"), Some(user), None);
    if rustix::process::geteuid().is_root() {
        give_to(65534).unwrap();
        assert_finds_none();
        give_to(0).unwrap();
    } else {
        skip("root");
    }
    drop(elsewhere);
    assert_finds_none();
}

#[test]
fn a_link_or_a_pipe_in_place_of_the_address_is_left_alone() {
    let sandbox = Sandbox::new();
    let (address, other) = (sandbox.path("store/server.lock"), sandbox.path("other"));
    sandbox.call(&["token", "link"]).exits(0);
    std::fs::write(&other, "precious").unwrap();
    let serve_and_link = || {
        let mut server =
            Process::start(&mut sandbox.command(&["serve", "--listen", "127.0.0.1:0"]));
        assert!(server.stdout_lines().next().unwrap().starts_with("listening on "));
        let link = sandbox.call(&["token", "link"]).exits(0);
        assert!(link.text().starts_with("http://127.0.0.1:7420/"), "{}", link.text());
        std::fs::remove_file(&address).unwrap();
    };
    symlink(&other, &address).unwrap();
    serve_and_link();
    assert_eq!(std::fs::read_to_string(&other).unwrap(), "precious");
    assert!(Command::new("mkfifo").arg(&address).status().unwrap().success());
    serve_and_link();
}

#[test]
fn signing_out_revokes_a_links_token_and_no_other() {
    let server = TestServer::new();
    let sign_out = |client: &HttpClient| client.call("POST", "/console/sign-out", &[], "").ok();
    let browser = signed_in(&link(&server, &["--subject", "ada"]));
    assert_eq!(browser.get("/console/token").ok()["subject"], "ada");
    assert_eq!(sign_out(&browser)["revoked"], true);
    browser.get("/v1/streams").refused(401, "token_invalid");
    assert_eq!(server.audit("sign_out")[0]["subject"], "ada");

    let pasted = server.token(&["console-0", "--scope", "read"]);
    assert_eq!(sign_out(&pasted)["revoked"], false);
    pasted.get("/v1/streams").ok();

    sign_in(&link(&server, &["--scope", "write"])).refused(403, "scope_missing");
}

#[test]
fn the_files_need_no_token_and_allow_no_script_but_their_own() {
    let server = TestServer::new();
    let stranger = HttpClient::new(&server.url, "");
    let page = stranger.get("/");
    let policy = page.headers["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'; script-src 'self';"));
    assert!(!policy.contains("unsafe") && !policy.contains('*'));

    let path = "/assets/clients/typescript/src/index.js";
    let script = stranger.get(path);
    assert_eq!(script.text(), include_str!("../../../../clients/typescript/src/index.js"));
    let tag = script.headers["etag"].to_str().unwrap();
    assert_eq!(stranger.call("GET", path, &[("if-none-match", tag)], "").status, 304);
    for path in ["console/src/none.js", "console/src/../../tests/support/eslint.config.js", "%ff"] {
        stranger.get(&format!("/assets/{path}")).refused(404, "route_unknown");
    }
}

fn said(text: &str) -> String {
    let message =
        json!({"id": "m", "role": "assistant", "content": [{"type": "text", "text": text}]});
    format!("{}\n", json!({"type": "assistant", "message": message}))
}

#[test]
fn an_agents_lines_are_read_whole_within_a_budget_and_only_with_content() {
    let server = TestServer::new();
    let huge = said(&"long ".repeat(60_000));
    server.post("s", &[TEXT], format!("plain\n{}{huge}{{\"a\":1}}\n", said("Hello"))).ok();
    let read = |client: &HttpClient, seqs: &str| {
        client.get(&format!("/console/streams/s/conversation?seq={seqs}"))
    };
    let readings = read(&server, "9999,1,2,3,4,5,6,7,8,0").ok();
    let [short, long] = &readings["readings"].as_array().unwrap()[..] else { panic!("{readings}") };
    assert_eq!((&short["seq"], &short["agent"]), (&json!(2), &json!("claude")));
    assert_eq!(short["parts"][0], json!({"kind": "message", "text": "Hello"}));
    assert_eq!(long["seq"], 3);
    assert!(long["parts"][0]["text"].as_str().unwrap().ends_with('…'));

    let appended = server.post("s", &[TEXT], said(&"\u{1}".repeat(5000)).repeat(60)).ok();
    let [first, last] = ["first_seq", "last_seq"].map(|key| appended[key].as_u64().unwrap());
    let (mut seen, mut next) = (Vec::new(), Some(first));
    while let Some(from) = next {
        let answer =
            read(&server, &Vec::from_iter((from..=last).map(|seq| seq.to_string())).join(","));
        assert!(answer.body.len() <= 524_288);
        let answer = answer.ok();
        let seq_of = |reading: &Value| reading["seq"].as_u64().unwrap();
        seen.extend(answer["readings"].as_array().unwrap().iter().map(seq_of));
        next = answer["next"].as_u64();
    }
    assert_eq!(seen, Vec::from_iter(first..=last));

    read(&server.token(&["plain", "--scope", "read"]), "2").refused(403, "scope_missing");
    read(&server.token(&["blind", "--scope", "content"]), "2").refused(403, "scope_missing");
    read(&server, "two").refused(400, "parameter_invalid");
}

#[test]
fn a_form_downloads_what_its_token_may_export() {
    let server = TestServer::new();
    server.sandbox.record(&["s", "--plain-logs"], format!("plain\n{}\n", said("private")));
    let (plain, stranger) =
        (server.token(&["plain", "--scope", "read"]), HttpClient::new(&server.url, ""));
    let download = |form: String| stranger.call("POST", "/console/download", &[FORM], form);
    let saved = download(format!("token={}&stream=s&format=text", plain.token));
    assert_eq!(saved.headers["content-disposition"], "attachment; filename=\"s.log\"");
    assert!(saved.text().starts_with("plain\n") && !saved.text().contains("private"));
    assert_eq!(server.audit("export").len(), 1);
    download("token=tsp_00&stream=s".into()).refused(401, "token_invalid");
    download(format!("token={}", plain.token)).refused(400, "name_invalid");
}

#[test]
fn what_a_token_may_not_see_is_neither_counted_nor_found_as_visible_text() {
    let server = TestServer::new();
    let event = |source, fields| json!({"kind": "event", "reason": "started", "source": source, "text": "sh", "fields": fields});
    let start = event("supervisor", json!({"program": "sh", "args": "[\"private\"]"}));
    let line = json!({"text": "private", "source": "session", "content": true});
    let headers = [("content-type", "application/x-ndjson")];
    server.post("s", &headers, format!("{start}\n{line}\n")).ok();
    let plain = server.token(&["plain", "--scope", "read"]);
    let tally = |client: &HttpClient, query: &str| {
        let answer = client.get(&format!("/console/streams/s/tally?{query}")).ok();
        json!([answer["count"], answer["sources"]])
    };
    assert_eq!(tally(&server, "grep=private&visible=true"), json!([2, ["session", "supervisor"]]));
    assert_eq!(tally(&server, "grep=private"), json!([1, ["session"]]));
    assert_eq!(tally(&plain, "grep=private&visible=true"), json!([0, []]));
    assert_eq!(tally(&plain, "grep=%5Estarted$&visible=true"), json!([1, ["supervisor"]]));
    plain.get("/console/streams/s/edits?path=a").refused(403, "scope_missing");
    assert!(!plain.get("/console/streams/s/summary").ok().to_string().contains("private"));
}

#[test]
fn an_escaped_word_is_found_in_any_part_of_a_long_line() {
    let server = TestServer::new();
    let long = said(&format!("{}Größe", "long ".repeat(40_000))).replace('ö', "\\u00f6");
    server.post("s", &[TEXT], long).ok();
    let count = |query: &str| {
        server.get(&format!("/console/streams/s/tally?grep=Gr%C3%B6{query}")).ok()["count"].clone()
    };
    assert_eq!((count(""), count("&visible=true")), (json!(0), json!(1)));
}
