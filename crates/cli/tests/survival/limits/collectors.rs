//! `collect file` and `collect kube`.

use std::fs;

use testkit::{Process, wait_until};

use super::{CapMib, KIB, MIB, Trial};

#[test]
fn checkpoints() {
    let trial = Trial::new(192 * KIB, CapMib(64));
    let collect = |files| trial.collect_long_paths(files, "--max-size 1M");
    let (fitting, all) = (trial.limit / 1024, trial.limit / 800);
    collect(fitting).exits(0);
    assert!(collect(all).exits(1).stderr.contains("checkpoints"));
    let stored = super::number(&trial.sandbox.status("s")["last_seq"]);
    assert!((fitting..all).contains(&stored), "{stored}");
}

#[test]
fn open_files() {
    let trial = Trial::new(50, CapMib(64));
    trial.prints("mkdir logs; for n in $(seq 300); do echo $n > logs/$n.log; done");
    let script = "ulimit -n 100 -d $0; exec tailspool collect file 'logs/*' --name s";
    let cap = (trial.cap / 1024).to_string();
    let collector = Process::start(trial.sandbox.program("bash").args(["-c", script, &cap]));
    wait_until("every line", || trial.sandbox.status("s")["last_seq"] == 300);
    wait_until("the files to be closed", || {
        let open = fs::read_dir(format!("/proc/{}/fd", collector.child.id())).unwrap();
        let targets = open.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
        targets.filter(|path| path.extension() == Some("log".as_ref())).count() == trial.limit
    });
}

#[test]
fn rotated_numbers() {
    let trial = Trial::new(999, CapMib(32));
    let names = trial.prints(
        "for suffix in '' .$LIMIT .$((LIMIT + 1)); do echo line > app.log$suffix; done
         tailspool collect file 'app.log*' --once; ls store/streams",
    );
    assert_eq!(names, format!("app.log\napp.log.{}\n", trial.limit + 1));
}

#[test]
fn numbered_files() {
    let trial = Trial::new(600, CapMib(64));
    let collect = |name: &str, files: usize| {
        trial.run(&format!(
            "for n in $(seq {files}); do echo $n > {name}.log.$n; done; echo 0 > {name}.log
             tailspool collect file '{name}.log*' --once"
        ))
    };
    collect("within", trial.limit).exits(0);
    assert_eq!(trial.number("tailspool logs within.log --strict | wc -l"), trial.limit + 1);
    let said = collect("past", trial.limit * 6 / 5).exits(1).stderr;
    assert!(said.contains("cannot record to past.log"), "{said}");
}

#[test]
fn split_line() {
    let trial = Trial::new(MIB, CapMib(32));
    // 64 MiB of fragments, of which none is the last, and gzipped.
    let stored = trial.number(
        "letters 64M | fold -w 16384 | sed 's/^/2026-03-04T10:15:02Z stdout P /' > app.log; echo >> app.log
         gzip -1 app.log; tailspool collect file app.log.gz --name s --once
         tailspool logs s --raw --strict | tr -d '\\n' | wc -c",
    );
    assert_eq!(stored, 64 * MIB);
}

#[test]
#[cfg(feature = "kubernetes")]
fn pods_events() {
    let trial = Trial::new(64, CapMib(64));
    // It has one pod, and an Event for each number in the file `seconds`.
    let api = super::StandIn::start(
        &trial,
        r#"pod = {"namespace": "default", "name": "p", "uid": "u"}
event = lambda n: {"metadata": {"uid": str(n)}, "involvedObject": pod, "reason": "Tick", "message": str(n),
                   "lastTimestamp": f"2026-03-04T10:{n // 60:02}:{n % 60:02}Z"}
items = [event(int(n)) for n in open("seconds")] if "/events" in path else [{"metadata": pod}]
body = {"metadata": {"resourceVersion": "1"}, "items": items}"#,
    );
    let config = serde_json::json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": api.url}}],
        "users": [{"name": "c", "user": {}}],
    });
    fs::write(trial.sandbox.path("kubeconfig"), config.to_string()).unwrap();
    let stored_after = |seconds: &str| {
        trial.number(&format!(
            "{seconds} >> seconds; tailspool collect kube --kubeconfig kubeconfig --once
             tailspool logs default.p | grep -c Tick"
        ))
    };
    assert_eq!(stored_after("seq 3 $((LIMIT + 2))"), trial.limit);
    assert_eq!(stored_after("echo 2"), trial.limit + 1);
    assert_eq!(stored_after("echo 1"), trial.limit + 1);
    assert_eq!(stored_after("echo 1000"), trial.limit + 2);
}
