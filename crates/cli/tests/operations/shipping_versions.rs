//! Shipping between this version and the last release, which takes and sends only JSON.

use std::process::Command;

use rustix::process::Signal;
use testkit::tools::installed;
use testkit::{Process, Sandbox, TestServer, noise, numbered, output_of, wait_until};

const RELEASED: &str = "target/test-released/tailspool";

fn ship(mut command: Command, server: &TestServer) -> Command {
    command.args(["ship", "s", "--to", &server.url]).env("TAILSPOOL_TOKEN", &server.token);
    command
}

#[test]
fn a_shipper_of_the_release_is_served() {
    let Some(released) = installed(RELEASED) else { return };
    let (server, sandbox, text) = (TestServer::new(), Sandbox::new(), noise(9 << 20));
    sandbox.record(&["s"], &text);
    output_of(&mut ship(sandbox.program(released), &server), b"").exits(0);
    assert!(server.sandbox.logs(&["s", "--raw", "--strict"]) == sandbox.logs(&["s", "--raw"]));
}

#[test]
fn a_follower_goes_on_when_the_release_takes_its_servers_place() {
    let Some(released) = installed(RELEASED) else { return };
    let (mut server, sandbox) = (TestServer::new(), Sandbox::new());
    if !server.sandbox.has_files() {
        return;
    }
    let mut recorder = sandbox.spawn(&["record", "s"]);
    let mut shipper = Process::start(ship(sandbox.command(&[]), &server).arg("--follow"));
    let mut record = |server: &TestServer, round: u64| {
        recorder.write(numbered(round * 100..(round + 1) * 100));
        wait_until("the lines", || server.sandbox.status("s")["last_seq"] == (round + 1) * 100);
    };
    record(&server, 0);
    record(&server, 1);

    server.stop(Signal::TERM);
    let mut serve = server.sandbox.program(released);
    let mut old_server = Process::start(serve.args(["serve", "--listen", server.address()]));
    assert!(old_server.stdout_lines().next().is_some());
    record(&server, 2);
    record(&server, 3);
    assert!(recorder.finish().success());
    shipper.signal(Signal::TERM);
    assert!(shipper.finish().success());
    assert_eq!(server.sandbox.logs(&["s", "--raw", "--strict"]), numbered(0..400));
}
