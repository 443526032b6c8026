//! `--notify` and `--webhook`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};

use serde_json::{Value, json};
use testkit::{pick, random_alphanumeric, wait_until};

use super::limits::{NOTIFY, rounds};
use super::rig::Rig;

/// A webhook that answers with these statuses in turn. Gives its URL, and each request's head and body.
fn webhook(statuses: &'static [u16]) -> (String, Receiver<(String, Value)>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url =
        format!("http://{}/hooks/7{}", listener.local_addr().unwrap(), random_alphanumeric(23, 1));
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        for (status, connection) in statuses.iter().zip(listener.incoming()) {
            let mut connection = BufReader::new(connection.unwrap());
            let lines = connection.by_ref().lines().map(Result::unwrap);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
            let mut body = String::new();
            connection.read_line(&mut body).unwrap();
            sender.send((head, serde_json::from_str(&body).unwrap())).unwrap();
            write!(connection.get_mut(), "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n")
                .unwrap();
        }
    });
    (url, requests)
}

#[test]
fn both_get_the_same_object_and_a_busy_webhook_gets_it_again() {
    let rig = Rig::new();
    let (url, requests) = webhook(&[503, 429, 200]);
    rig.write("config.toml", &format!("webhook = '{url}'\nnotify = 'cat >> told; echo noise'"));
    let output = rig.run(&["--config=config.toml"], "echo private words; exit 3").exits(3);
    assert_eq!(output.text(), "private words\n");
    let [told] = &rig.told()[..] else { panic!("not one: {:?}", rig.told()) };
    assert_eq!(
        pick(told, &["event", "stream", "outcome", "exit_code", "attempts", "text"]),
        json!(["failed", "job", "failed", 3, 1, "Tailspool run job: failed: exit status 3."])
    );
    let requests = Vec::from_iter(requests.try_iter());
    assert_eq!(Vec::from_iter(requests.iter().map(|(_, body)| body)), [told; 3]);
    assert!(
        requests[0].0.starts_with("POST /hooks/") && requests[0].0.contains("application/json")
    );
    assert!(rig.events("notify_failed").is_empty());
}

#[test]
fn notify_on_chooses() {
    for (choice, script, expected) in [
        ("default", "true", json!([])),
        ("default,success", "true", json!([["succeeded"]])),
        ("success", "false", json!([])),
        ("failure", "no-such-program", json!([["failed"]])),
    ] {
        let rig = Rig::new();
        rig.run(&[NOTIFY, "--notify-on", choice], script);
        assert_eq!(pick(&rig.told().into(), &["event"]), expected, "{choice}");
    }
}

#[test]
fn a_failure_to_notify_is_an_event_and_the_url_is_nowhere() {
    let rig = Rig::new();
    let (url, _requests) = webhook(&[404]);
    let token = url.rsplit('/').next().unwrap();
    rig.write("url", &format!("{url}\nthe end is {token}\n"));
    let mut command = rig.shell(&["-q", "--notify=exit 127"], "env > env; cat url; exit 3");
    let output = rig.finish(command.env("TAILSPOOL_WEBHOOK", &url)).exits(3);
    let mut failures =
        Vec::from_iter(rig.events("notify_failed").iter().map(|it| it["text"].to_string()));
    failures.sort();
    assert!(failures[0].contains("command") && failures[1].contains("404"), "{failures:?}");
    let logs = String::from_utf8(rig.read(&["logs", "job"])).unwrap();
    assert!(logs.contains("the end is [redacted"), "{logs}");
    for text in [logs, output.stderr, rig.contents("env"), rig.contents("result.json")] {
        assert!(!text.contains(token), "{text}");
    }
    let mistyped = format!("--webhook=http://localhost:4l/{token}");
    assert!(!rig.run(&[&mistyped], "true").exits(2).stderr.contains(token));
}

#[test]
fn a_webhook_that_another_overrides_is_masked_too_and_so_is_a_token_of_letters() {
    let rig = Rig::new();
    let (url, _requests) = webhook(&[200]);
    let token = random_alphanumeric(24, 2).replace(char::is_numeric, "Q");
    let (service, _) = url.rsplit_once('/').unwrap();
    rig.write("config.toml", &format!("webhook = '{service}/{token}'\n"));
    rig.write("token", &format!("it ends in {token}\n"));
    rig.run(&["--config=config.toml", "--webhook", &url], "cat config.toml token").exits(0);
    let logs = String::from_utf8(rig.recorded("stdout")).unwrap();
    assert!(logs.contains("it ends in [redacted") && !logs.contains(&token), "{logs}");
}

#[test]
fn a_command_that_hangs_holds_up_no_agent() {
    let rig = Rig::new();
    let notify = "--notify=touch called; until test -e finished; do sleep 0.05; done";
    let lines = rig.printing(&rounds(5));
    let script =
        format!("{lines}; until test -e called; do sleep 0.05; done; seq 200000; touch finished");
    let running = rig.start(&mut rig.shell(&[notify], &script));
    wait_until("the agent to finish", || rig.path("finished").exists());
    running.finish().exits(0);
}

#[test]
fn a_signature_cannot_become_a_mention() {
    let rig = Rig::new();
    let flags = ["--fatal=<!channel> @here|boom", NOTIFY];
    rig.run(&flags, "echo boom; exit 1").exits(1);
    assert_eq!(rig.told()[0]["event"], "gave_up");
    assert!(!rig.contents("told").contains(['<', '@', '|']), "{}", rig.contents("told"));
}
