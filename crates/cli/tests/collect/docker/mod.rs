//! `collect docker`, against Debian's dockerd and Podman, and conda-forge's Podman.

mod exactness;
mod lab;
mod lifecycle;
mod scripted;
mod vocabulary;

use std::fs;

use serde_json::json;
use testkit::{Sandbox, output_of};

use self::lab::{Engine, Lab};

const ENGINES: [Engine; 2] = [Engine::Docker, Engine::Podman];

#[test]
fn lines_are_whole_with_a_tty_or_without() {
    let script = "echo one; head -c 40000 /dev/zero | tr '\\0' x; echo; echo; echo after; \
                  sleep 0.2; echo two >&2; sleep 0.2; printf unfinished; exit 3";
    let long = "x".repeat(40_000);
    let expected = ["<started>", "one", &long, "", "after", "two", "unfinished", "<exited 3>"];
    for engine in [Engine::Docker, Engine::Podman, Engine::Podman5] {
        let Some(lab) = Lab::start(engine) else { return };
        let mut cases = vec![("plain", &[][..], "stderr"), ("tty", &["--tty"], "stdout")];
        if engine == Engine::Docker {
            cases.push(("local", &["--log-driver", "local"], "stderr"));
        }
        for (name, flags, _) in &cases {
            lab.run(name, flags, script);
        }
        for (name, _, source) in cases {
            lab.docker(&["wait", name]);
            for _ in 0..2 {
                assert_eq!(lab.once(&[name]).exits(0).stderr, "");
            }
            assert_eq!(lab.story(name), expected, "{engine:?} {name}");
            let records = lab.home.records(&[name]);
            assert_eq!(
                (&records[5]["source"], &records[6]["partial"]),
                (&json!(source), &json!(true))
            );
            if engine == Engine::Docker {
                let stamped = lab.docker(&["logs", "--timestamps", name]);
                assert_eq!(records[1]["time"], format!("{}Z", &stamped[..26]));
            }
        }
    }
}

#[test]
fn containers_are_chosen_by_name_and_label() {
    for engine in ENGINES {
        let Some(lab) = Lab::start(engine) else { return };
        lab.run("agent-old", &["-l", "team=red", "-l", "kept"], "echo old");
        lab.run("agent-blue", &["-l", "team=blue", "-l", "kept"], "echo blue");
        let collector = lab.follow(&["agent-*", "--selector", "team=red", "--selector", "kept"]);
        lab.await_last("agent-old", "exited");
        lab.run("other", &["-l", "team=red", "-l", "kept"], "echo other");
        lab.run("agent-bare", &["-l", "team=red"], "echo bare");
        lab.run("agent-new", &["-l", "team=red", "-l", "kept=yes"], "echo new");
        assert_eq!(lab.await_last("agent-new", "exited"), ["<started>", "new", "<exited 0>"]);
        assert_eq!(collector.terminate(), [""; 0]);
        assert_eq!(lab.streams(), ["agent-new", "agent-old"]);
        let labels = json!({"team": "red", "kept": "yes", "collected_from": lab.socket});
        assert_eq!(lab.home.status("agent-new")["labels"], labels);

        let ran = lab.once(&["other", "typo"]).exits(1);
        assert!(ran.stderr.contains("no container named typo"), "{}", ran.stderr);
        assert_eq!(lab.streams(), ["agent-new", "agent-old", "other"]);

        let config = "[[collect]]\nkind = 'docker'\nselector = ['team=blue']\nsocket = ";
        fs::write(lab.home.path("c.toml"), format!("{config}'unix://{}'", lab.socket)).unwrap();
        lab.home.call(&["collect", "--config", "c.toml", "--once"]).exits(0);
        assert_eq!(lab.streams(), ["agent-blue", "agent-new", "agent-old", "other"]);
    }
}

#[test]
fn a_daemon_that_cannot_be_reached_is_named() {
    let home = Sandbox::new();
    fs::write(home.path("file"), "").unwrap();
    for (socket, cause) in [("absent", "no such socket"), ("file", "refused")] {
        let ran = home.call(&["collect", "docker", "--once", "--socket", socket]).exits(1);
        assert!(ran.stderr.contains(socket) && ran.stderr.contains(cause), "{}", ran.stderr);
    }
    let ran = home.call(&["collect", "docker", "--socket", "absent", "--selector", "=x"]).exits(2);
    assert!(ran.stderr.contains("KEY=VALUE"), "{}", ran.stderr);
    let mut remote = home.command(&["collect", "docker", "--socket", "ssh://host.invalid"]);
    assert!(output_of(&mut remote, b"").exits(2).stderr.contains("ssh://"));
}
