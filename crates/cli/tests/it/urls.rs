//! A URL with a slip in it is a usage error, and nothing is sent.
//!
//! Were a check to fail, each request here would still reach only the test's own listener: either
//! the URL has its port, or it is the proxy.

use std::net::TcpListener;
use std::process::Command;

use testkit::{Sandbox, output_of};

const TOKEN: &str = "fake-bearer-token";
const PASSWORD: &str = "fake-password";
const BAD_PORT: &str = "its port is not a number from 1 to 65535";

/// Each takes a URL as its last argument, and heeds the proxy variables.
const HTTP_CALLS: [&[&str]; 7] = [
    &["ship", "demo", "--otlp"],
    &["ship", "demo", "--to"],
    &["mcp", "--url"],
    &["mcp", "--server"],
    &["ls", "--server"],
    &["logs", "demo", "--server"],
    &["event", "demo", "note", "--server"],
];

struct Rig {
    sandbox: Sandbox,
    listener: TcpListener,
    port: u16,
}

impl Rig {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.record(&["demo"], "hello\n");
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self { sandbox, port: listener.local_addr().unwrap().port(), listener }
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.command(args);
        command.env("TAILSPOOL_TOKEN", TOKEN);
        command
    }

    /// The listener's, with a port that only a lenient parser takes.
    fn signed_address(&self) -> String {
        format!("127.0.0.1:+{}", self.port)
    }

    #[track_caller]
    fn assert_refused(&self, command: &mut Command, cause: &str) {
        let ping = b"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n";
        let output = output_of(command, ping).exits(2);
        let said = format!("{}{}", output.text(), output.stderr);
        assert!(said.contains(cause), "{said}");
        assert!(!said.contains(PASSWORD) && !said.contains(TOKEN), "{said}");
        assert!(self.listener.accept().is_err(), "it connected, and said: {said}");
    }
}

#[test]
fn each_http_flag_refuses_each_slip() {
    let rig = Rig::new();
    for (authority, cause) in [
        ("logs.invalid:43l8", BAD_PORT),
        ("logs.invalid:65536", BAD_PORT),
        ("logs.invalid:+80", BAD_PORT),
        ("logs.invalid:0", BAD_PORT),
        (&format!("me:{PASSWORD}@logs.invalid:43l8"), BAD_PORT),
        (&format!("me:{PASSWORD}/more@logs.invalid"), BAD_PORT),
        ("logs.invalid:", "no port follows its colon"),
        ("[2001:db8::1]4318", "brackets"),
        (":4318", "it has no host"),
    ] {
        for call in HTTP_CALLS {
            let mut command = rig.command(call);
            command.arg(format!("http://{authority}/v1/logs"));
            command.env("HTTP_PROXY", format!("http://127.0.0.1:{}", rig.port));
            rig.assert_refused(&mut command, cause);
        }
    }
}

#[test]
fn a_password_is_refused_where_a_token_is_sent() {
    let rig = Rig::new();
    let url = format!("http://me:{PASSWORD}@127.0.0.1:{}", rig.port);
    for call in HTTP_CALLS.into_iter().filter(|call| *call != ["mcp", "--url"]) {
        rig.assert_refused(rig.command(call).arg(&url), "it has a user or a password");
    }
}

#[test]
fn a_run_with_a_mistyped_server_does_not_start() {
    let rig = Rig::new();
    let url = format!("http://{}", rig.signed_address());
    rig.assert_refused(&mut rig.command(&["run", "--ship", &url, "--", "touch", "ran"]), BAD_PORT);
    assert!(!rig.sandbox.path("ran").exists());
}

#[test]
fn urls_in_the_environment_are_checked() {
    let rig = Rig::new();
    let url = format!("http://me:{PASSWORD}@{}", rig.signed_address());
    rig.assert_refused(rig.command(&["ls"]).env("TAILSPOOL_SERVER", &url), BAD_PORT);
    for call in HTTP_CALLS {
        let mut command = rig.command(call);
        command.arg("http://logs.invalid").env("HTTP_PROXY", &url);
        rig.assert_refused(&mut command, &format!("the proxy's URL is not valid: {BAD_PORT}"));
    }
}

#[cfg(feature = "server")]
#[test]
fn a_links_url_is_checked() {
    let rig = Rig::new();
    let url = format!("http://me:{PASSWORD}@logs.invalid:74z0");
    rig.assert_refused(&mut rig.command(&["token", "link", "--url", &url]), BAD_PORT);
}

#[cfg(feature = "jetstream")]
#[test]
fn a_stores_url_is_checked_in_a_flag_a_variable_and_the_config_file() {
    let rig = Rig::new();
    let url = format!("nats://me:{PASSWORD}@{}", rig.signed_address());
    let collect = || rig.command(&["collect", "file", "app.log", "--once"]);
    rig.assert_refused(collect().args(["--store", &url]), BAD_PORT);
    rig.assert_refused(collect().env("TAILSPOOL_STORE", &url), BAD_PORT);
    rig.sandbox.write_config(&format!("[nats]\nurl = {url:?}"));
    rig.assert_refused(&mut collect(), BAD_PORT);
}

#[cfg(feature = "openshell")]
#[test]
fn a_gateways_url_is_checked() {
    let rig = Rig::new();
    for (authority, cause) in [
        (rig.signed_address(), BAD_PORT),
        (format!("me:{PASSWORD}@127.0.0.1:{}", rig.port), "it has a user or a password"),
    ] {
        let mut command = rig.command(&["collect", "openshell", "box", "--once", "--gateway"]);
        rig.assert_refused(command.arg(format!("http://{authority}")), cause);
    }
}

#[cfg(feature = "kubernetes")]
#[test]
fn a_kubeconfigs_urls_are_checked() {
    let rig = Rig::new();
    let sound = format!("http://127.0.0.1:{}", rig.port);
    let mistyped = format!("http://{}", rig.signed_address());
    for (cluster, whose) in [
        (serde_json::json!({"server": mistyped}), "the cluster's"),
        (serde_json::json!({"server": sound, "proxy-url": mistyped}), "the proxy's"),
    ] {
        let kubeconfig = serde_json::json!({
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": TOKEN}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        std::fs::write(rig.sandbox.path("kubeconfig"), kubeconfig.to_string()).unwrap();
        let mut command = rig.command(&["collect", "kube", "--once", "--kubeconfig", "kubeconfig"]);
        rig.assert_refused(&mut command, &format!("{whose} URL is not valid: {BAD_PORT}"));
    }
}
