//! What a call that goes wrong says, and what it leaves behind.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use testkit::{Process, Sandbox, TestServer, output_of, wait_until};

#[test]
fn a_command_that_cannot_start_is_named() {
    for command in ["run", "exec", "shim"] {
        let said = Sandbox::new().call(&[command, "--", "misspelt"]).exits(127).stderr;
        assert!(said.contains(r#"cannot run "misspelt": command not found"#), "{said}");
    }
}

#[test]
fn verify_says_when_it_has_checked_nothing() {
    let said = Sandbox::new().call(&["verify", "--dir", "misspelt"]).exits(0).stderr;
    assert!(said.contains("no stream to check") && said.contains("misspelt"), "{said}");
}

#[test]
fn https_to_a_server_without_tls_suggests_http() {
    let server = TestServer::new();
    let mut ls = server.sandbox.command(&["ls", "--server", &server.url.replace("http", "https")]);
    let said = output_of(ls.env("TAILSPOOL_TOKEN", &server.token), b"").exits(1).stderr;
    assert!(said.contains("try http://"), "{said}");
}

#[test]
fn an_export_that_is_killed_leaves_no_file() {
    // A server that begins an answer and never ends it.
    let (sandbox, server) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}", server.local_addr().unwrap());
    let mut export = sandbox.command(&["export", "s", "-o", "out", "--server", &url]);
    let export = Process::start(export.env("TAILSPOOL_TOKEN", "any"));
    let (mut socket, _) = server.accept().unwrap();
    BufReader::new(&socket).lines().map(Result::unwrap).find(String::is_empty).unwrap();
    socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 1000\r\n\r\n{}\n").unwrap();
    let home = fs::canonicalize(sandbox.path("")).unwrap();
    wait_until("the draft", || {
        let open = fs::read_dir(format!("/proc/{}/fd", export.child.id())).unwrap();
        open.filter_map(|it| fs::read_link(it.ok()?.path()).ok()).any(|it| it.starts_with(&home))
    });
    drop(export);
    assert_eq!(fs::read_dir(home).unwrap().count(), 0);
}
