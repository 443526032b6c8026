//! Tokens, certificates, workspaces and wrong calls.

use std::fs;
use std::net::TcpListener;

use serde_json::json;
use testkit::{Process, Sandbox, output_of, wait_until};

use super::{Rig, Wire, numbered_lines, numbered_texts};

#[test]
fn a_bearer_token_comes_from_a_file_or_the_environment() {
    for wire in [Wire::Current, Wire::Old] {
        let Some(mut rig) = Rig::start(wire, &["--token", "fake-one"]) else { return };
        rig.log(0..2);
        // The token of a Tailspool server is not the gateway's to see.
        let mut other = rig.command(&["box"]);
        let ran = output_of(other.env("TAILSPOOL_TOKEN", "fake-one"), b"").exits(1);
        assert!(ran.stderr.contains("invalid token; check the token"), "{}", ran.stderr);
        output_of(rig.command(&["box", "--once"]).env("OPENSHELL_TOKEN", "fake-one"), b"").exits(0);
        rig.log(2..4);
        fs::write(rig.home.path("token"), "\u{feff}fake-one\r\n").unwrap();
        rig.once(&["box", "--token-file", "token"]).exits(0);
        rig.log(4..6);
        let bundle = json!({"access_token": "fake-one", "refresh_token": "fake-other",
            "expires_at": 1_900_000_000, "issuer": "https://id.example", "client_id": "openshell-cli"});
        fs::write(rig.home.path("oidc_token.json"), format!("\u{feff}{bundle:#}\r\n")).unwrap();
        rig.once(&["box", "--token-file", "oidc_token.json"]).exits(0);
        assert_eq!(rig.story(), numbered_texts(0..6));
    }
}

#[test]
fn a_token_that_expires_is_waited_for() {
    let flags = ["--token", "fake-one", "--no-watch"];
    let Some(mut rig) = Rig::start(Wire::Current, &flags) else { return };
    fs::write(rig.home.path("token"), "fake-one").unwrap();
    rig.log(0..2);
    let mut collector = Process::start(&mut rig.command(&["box", "--token-file", "token"]));
    rig.await_record("line 1");
    rig.await_polls(3);
    rig.tell(json!(["set_option", "token", "fake-two"]));
    assert!(collector.stderr_lines().next().unwrap().contains("check the token"));
    rig.log(2..4);
    fs::write(rig.home.path("token"), "fake-two").unwrap();
    assert_eq!(rig.await_record("line 3"), numbered_texts(0..4));
}

#[test]
fn mtls_needs_both_sides_to_trust_each_other() {
    let Some(mut rig) = Rig::start(Wire::Current, &["--mtls"]) else { return };
    rig.log(0..2);
    let identity = ["box", "--tls-cert", "client.crt", "--tls-key", "client.key"];
    let ran = rig.once(&[&identity[..], &["--tls-ca", "client.crt"]].concat()).exits(1);
    assert!(ran.stderr.contains("invalid peer certificate"), "{}", ran.stderr);
    let ran = rig.once(&["box", "--tls-ca", "ca.crt"]).exits(1);
    assert!(ran.stderr.contains("certificates"), "{}", ran.stderr);
    let plaintext = |url: &str| {
        let url = url.replace("https", "http");
        rig.home.call(&["collect", "openshell", "box", "--once", "--gateway", &url]).exits(1).stderr
    };
    let said = plaintext(&rig.url);
    assert!(said.contains("if the gateway uses TLS, write https://"), "{said}");
    let said = plaintext(&format!("http://{}:8080", testkit::unique_loopback()));
    assert!(said.contains("refused") && !said.contains("https://"), "{said}");
    assert_eq!(rig.story(), [""; 0]);
    rig.once(&[&identity[..], &["--tls-ca", "ca.crt"]].concat()).exits(0);
    assert_eq!(rig.story(), numbered_texts(0..2));
}

#[test]
fn the_config_file_names_a_workspace_and_files_beside_itself() {
    for wire in [Wire::Current, Wire::Old] {
        let Some(mut rig) = Rig::start(wire, &["--token", "fake-one"]) else { return };
        rig.tell(json!(["delete", "box"]));
        rig.tell(json!(["create", "research/box"]));
        rig.tell(json!(["log", "research/box", numbered_lines(0..2)]));
        fs::create_dir(rig.home.path("etc")).unwrap();
        fs::write(rig.home.path("etc/token"), "fake-one").unwrap();
        rig.once(&["box", "--token-file", "etc/token"]).exits(1);
        let config = format!(
            "[[collect]]\nkind = 'openshell'\nsandboxes = ['box']\ngateway = '{}'\n\
             workspace = 'research'\ntoken_file = 'token'\npoll = '20ms'\n",
            rig.url
        );
        fs::write(rig.home.path("etc/c.toml"), config).unwrap();
        let collector = rig.home.spawn(&["collect", "--config", "etc/c.toml"]);
        wait_until("the lines", || rig.story_of("research.box") == numbered_texts(0..2));
        collector.terminate();
    }
}

#[test]
fn wrong_calls_are_refused_before_anything_is_sent() {
    let home = Sandbox::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (http, https) = (format!("http://{address}"), format!("https://{address}"));
    fs::write(home.path("junk"), "two words").unwrap();
    fs::write(home.path("other.json"), r#"{"refresh_token": "fake"}"#).unwrap();
    for (args, cause) in [
        (&[&*http, "--token-file", "other.json"][..], "not JSON with an access_token"),
        (&[&address], "https://HOST:PORT"),
        (&[&http, "--tls-ca", "junk"], "http:// is plaintext"),
        (&[&https, "--tls-cert", "junk"], "both --tls-cert and --tls-key"),
        (&[&https, "--tls-ca", "absent"], "cannot read absent"),
        (&[&https, "--tls-ca", "junk"], "PEM"),
        (&[&http, "--token-file", "junk"], "one word"),
        (&[&http, "--poll", "0"], "more than 0"),
    ] {
        let call = [&["collect", "openshell", "box", "--once", "--gateway"], args].concat();
        let ran = home.call(&call).exits(2);
        assert!(ran.stderr.contains(cause), "{}", ran.stderr);
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}
