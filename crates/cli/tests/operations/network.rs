//! Proxies and certificates, with curl beside us, in a network namespace. The scenarios and their
//! assertions are in `tests/support/network/scenarios.py`.

#![cfg(all(feature = "jetstream", feature = "kubernetes", feature = "openshell"))]

use testkit::tools::{command_works, installed};
use testkit::{Sandbox, output_of, support_file};

const TOOLS: [&str; 7] = [
    "/usr/bin/curl",
    "/usr/bin/faketime",
    "/usr/bin/microsocks",
    "/usr/bin/tinyproxy",
    "/usr/lib/nginx/modules/ngx_stream_module.so",
    "/usr/sbin/nats-server",
    "/usr/sbin/nginx",
];

fn play(scenario: &str) {
    if !TOOLS.iter().all(|tool| installed(tool).is_some())
        || !command_works("a network namespace", &["unshare", "-rnm", "ip", "link"])
    {
        return;
    }
    let sandbox = Sandbox::new();
    let mut python = sandbox.program("unshare");
    python.args(["-rnm", "python3", "-B", &support_file("network/scenarios.py"), scenario]);
    let ran = output_of(&mut python, b"");
    assert!(ran.status.success() && ran.stderr.is_empty(), "{}", ran.stderr);
}

#[test]
fn variables_choose_as_for_curl() {
    play("variables_choose_as_for_curl");
}

#[test]
fn every_client_takes_every_kind_of_proxy() {
    play("every_client_takes_every_kind_of_proxy");
}

#[test]
fn a_proxy_that_fails_is_named_and_never_bypassed() {
    play("a_proxy_that_fails_is_named_and_never_bypassed");
}

#[test]
fn a_certificate_is_trusted_as_by_curl() {
    play("a_certificate_is_trusted_as_by_curl");
}

#[test]
fn nats_trusts_such_a_certificate_and_takes_no_proxy() {
    play("nats_trusts_such_a_certificate_and_takes_no_proxy");
}
