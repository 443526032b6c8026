//! Words that Docker's API does not have: those of real Podmans, and any others from a scripted daemon.

use std::thread;

use serde_json::json;
use testkit::{Output, Sandbox, wait_until};

use super::{Engine, Lab, scripted};

#[test]
fn a_container_that_is_being_stopped_is_followed_and_holds_up_no_other() {
    for engine in [Engine::Podman, Engine::Podman5] {
        let Some(lab) = Lab::start(engine) else { return };
        let script =
            "trap 'printf go; await on; echo ing; await end; exit' TERM; echo up; await never";
        lab.run("slow", &[], script);
        lab.run("other", &[], "echo other");
        wait_until("the trap", || lab.docker(&["logs", "slow"]) == "up");
        thread::scope(|scope| {
            scope.spawn(|| lab.docker(&["stop", "--time", "300", "slow"]));
            let is_stopping =
                || lab.get("/containers/json?all=1").contains(r#""State":"stopping""#);
            wait_until("the state", is_stopping);
            let collector = lab.follow(&[]);
            assert_eq!(lab.await_last("other", "exited"), ["<started>", "other", "<exited 0>"]);
            lab.await_last("slow", "up");
            lab.allow("on");
            lab.await_last("slow", "going");
            lab.allow("end");
            assert_eq!(
                lab.await_last("slow", "exited"),
                ["<started>", "up", "going", "<exited 0>"]
            );
            assert_eq!(collector.terminate(), [""; 0], "{engine:?}");
        });
    }
}

#[test]
fn a_container_whose_health_is_stopped_is_collected() {
    let Some(lab) = Lab::start(Engine::Podman5) else { return };
    let check = ["--health-cmd", "touch /steps/end; sleep 300", "--health-timeout", "300s"];
    lab.run("checked", &check, "echo one; await end");
    // The container ends during the check.
    lab.get("/v5.0.0/libpod/containers/checked/healthcheck");
    lab.docker(&["wait", "checked"]);
    let answer = lab.get("/containers/checked/json");
    assert!(answer.contains(r#""Health":{"Status":"stopped""#), "{answer}");
    assert_eq!(lab.once(&[]).exits(0).stderr, "");
    assert_eq!(lab.story("checked"), ["<started>", "one", "<exited 0>"]);
}

/// Collects once from a daemon that gives a status and a body for each path.
fn collect_from(home: &Sandbox, answer: fn(&str) -> (u16, String)) -> Output {
    let socket = scripted::daemon(home, move |path, _, client| {
        let (status, body) = answer(path);
        scripted::answer(client, status, &body);
    });
    home.call(&["collect", "docker", "--once", "--socket", &socket])
}

#[test]
fn no_word_or_type_of_a_daemons_stops_the_collector() {
    let home = Sandbox::new();
    let ran = collect_from(&home, |path| {
        let listed = |name: &str| {
            json!({"Id": name, "Names": [format!("/{name}")], "State": "stopped", "Created": "today",
                "Labels": {"count": 3}, "Health": {"Status": "stopped"}, "Ports": [{"Type": "quic"}]})
        };
        let event = |action: &str, second: i64| {
            json!({"Type": "container", "Action": action, "scope": "galaxy",
                "timeNano": 1_775_001_600_000_000_000 + second * 1_000_000_000,
                "Actor": {"ID": "odd", "Attributes": {"name": "odd", "exitCode": 7, "podId": null}}})
        };
        let body = match path {
            "/version" => json!({"Version": 29, "Components": {"Name": "Engine"}}).to_string(),
            "/containers/json" => {
                json!([listed("broken"), 5, {"Id": null}, listed("odd")]).to_string()
            }
            "/containers/odd/json" => json!({
                "Name": "/odd", "Config": {"Tty": true, "StopSignal": 15, "Entrypoint": "sh"},
                "State": {"Status": "stopped", "Health": {"Status": "reset"}, "ExitCode": 7,
                    "StartedAt": "2026-04-01T00:00:00Z", "FinishedAt": "2026-04-01T00:00:02Z"},
                "HostConfig": {"LogConfig": {"Type": "k8s-file", "Config": []}, "Isolation": "oci"},
            })
            .to_string(),
            "/containers/odd/logs" => "2026-04-01T00:00:01.000000000Z hello\r\n".into(),
            "/events" => {
                let (start, unknown, die) =
                    (event("start", 0), event("migrate", 1), event("die", 3));
                format!("{start}\n{unknown}\n{{\"Type\":\"pod\",\"Actor\":7}}\nwarning\n{die}\n")
            }
            _ => return (500, json!({"message": "container state improper"}).to_string()),
        };
        (200, body)
    });
    let said = ran.exits(1).stderr;
    assert!(said.contains("cannot inspect broken") && said.contains("state improper"), "{said}");
    assert!(said.contains("an event that cannot be read") && !said.contains("reach"), "{said}");
    let records = home.records(&["odd"]);
    let texts = Vec::from_iter(records.iter().map(|it| it["text"].as_str().unwrap().trim()));
    assert_eq!(texts, ["started", "hello", "exit status 7"]);
    assert_eq!(home.status("odd")["labels"]["count"], "3");
}

#[test]
fn a_socket_that_answers_is_not_called_unreachable() {
    let said = |answer| collect_from(&Sandbox::new(), answer).exits(1).stderr;
    for (said, cause) in [
        (said(|_| (200, "<html>".into())), "is not JSON"),
        (said(|_| (403, "denied by a plugin\n".into())), "says: denied by a plugin"),
        (said(|_| (502, String::new())), "status 502"),
    ] {
        assert!(said.contains(cause) && !said.contains("cannot reach"), "{said}");
    }
}
