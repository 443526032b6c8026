//! Pods that start, fail, restart and go, and collectors that die. Each test runs both modes.

use std::collections::HashSet;
use std::fs::File;
use std::os::unix::fs::symlink;
use std::time::UNIX_EPOCH;

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::{Value, json};
use testkit::{Process, binary, output_of, random_alphanumeric};

use super::lab::{Collector, Mode, Namespace, container, eventually};

const GAP: &str = "gap source_lost";

fn lines(story: &[String]) -> Vec<&str> {
    story.iter().filter_map(|entry| entry.strip_prefix("main: ")).collect()
}

fn kubernetes_events(collector: &Collector<'_>, pod: &str) -> Vec<Value> {
    let mut records = collector.records(pod, &[]);
    records.retain(|record| record["fields"]["count"].is_string());
    let states: HashSet<_> = (records.iter())
        .map(|it| [&it["source"], &it["reason"], &it["text"], &it["time"], &it["fields"]])
        .collect();
    assert_eq!(states.len(), records.len(), "an event is repeated: {records:#?}");
    records
}

#[test]
fn a_pod_is_told_from_its_init_container_to_its_oom_kill() {
    let Some(namespace) = Namespace::new("story") else { return };
    let mut collectors = namespace.collectors(&["--selector", "app=job"]);
    let script = "echo password=hunter2-$((6 * 7))-Xq; head -c 40000 /dev/zero | tr '\\0' x; echo; \
                  sleep 1; printf unfinished >&2; sleep 1; \
                  sh -c '(a=x; while :; do a=$a$a; done); c=$?; sleep 1; exit $c' 2>/dev/null; exit $?";
    let mut main = container("main", script);
    main["resources"] = json!({"limits": {"memory": "32Mi"}});
    let init = container("setup", "echo ready; sleep 1");
    namespace.create("job", json!({"initContainers": [init], "containers": [main]}));
    namespace.run("other", "echo other; sleep 1");

    let long = format!("main: {}", "x".repeat(40_000));
    let expected = [
        "pod_created",
        "setup started",
        "setup: ready",
        "setup exited 0",
        "main started",
        "main: password=[redacted:password]",
        &long,
        "main: unfinished",
        "main exited 137 OOMKilled",
        "pod_failed",
    ];
    let uid = namespace.uid("job");
    for collector in &mut collectors {
        collector.await_story("job", "pod_failed", 1);
        assert_eq!(collector.story("job", &[]), expected, "{:?}", collector.mode);
        let has_started = |it: &Value| it["reason"] == "Started" && it["source"] == "main";
        eventually("its events", || kubernetes_events(collector, "job").iter().any(has_started));
        let events = kubernetes_events(collector, "job");
        let scheduled = events.iter().find(|it| it["reason"] == "Scheduled").unwrap();
        assert_eq!(scheduled["text"], "Successfully assigned story/job to lab");

        let labels = json!({
            "app": "job", "k8s.namespace.name": "story", "k8s.pod.name": "job",
            "k8s.pod.uid": uid, "k8s.node.name": "lab",
        });
        assert_eq!(collector.sandbox.status("story.job")["labels"], labels);
        assert!(collector.sandbox.status("story.other").is_null());
        collector.stop();

        // A collector that comes when all is over tells the same, and a second run adds nothing.
        let late = namespace.collector(collector.mode);
        for collector in [&late, &late, collector] {
            collector.once();
            assert_eq!(collector.story("job", &[]), expected, "{:?}", collector.mode);
            assert!(kubernetes_events(collector, "job").iter().any(has_started));
        }
        // Nor does one after the stream was removed.
        late.sandbox.call(&["rm", &late.stream("job")]).exits(0);
        late.once();
        assert_eq!(late.story("job", &[]), [""; 0]);
    }
}

#[test]
fn each_instance_of_a_crash_loop_is_stored_once_though_the_collector_is_killed() {
    let Some(namespace) = Namespace::new("crash") else { return };
    let mut collectors = namespace.collectors(&[]);
    let script = "echo >>/signals/runs; n=$(wc -l </signals/runs); echo begin $n; echo same; \
                  await go$n; echo same; echo end $n; sleep 1; exit $n";
    let containers = [container("main", script), container("side", "echo side; exec sleep 999")];
    namespace.create("loop", json!({"restartPolicy": "Always", "containers": containers}));

    let mut expected = Vec::new();
    for run in 1..=3 {
        for collector in &mut collectors {
            collector.await_story("loop", "main: same", 2 * run - 1);
            collector.kill();
        }
        namespace.signal(&format!("go{run}"));
        // The first instance ends unseen, and is then only to be had as the previous one.
        eventually("the restart", || {
            let count = "jsonpath={.status.containerStatuses[0].restartCount}";
            namespace.kubectl(&["get", "pod", "loop", "-o", count]) != "0"
        });
        collectors.iter_mut().for_each(|collector| collector.start(&[]));
        let instance = format!(
            "main started,main: begin {run},main: same,main: same,main: end {run},main exited {run}"
        );
        expected.push(Vec::from_iter(instance.split(',').map(String::from)));
    }
    for collector in &collectors {
        collector.await_story("loop", "main: begin 4", 1);
        let of_main = |args: &[&str]| {
            let mut story = collector.story("loop", args);
            story.retain(|entry| !entry.starts_with("main waiting"));
            story
        };
        assert_eq!(of_main(&["--source", "main"])[..18], expected.concat(), "{:?}", collector.mode);
        assert_eq!(of_main(&["--previous"]), expected[2]);
        assert_eq!(of_main(&["--source", "side"]), ["side started", "side: side"]);
        let args = ["logs", "crash.loop", "--previous", "--source", "side"];
        assert!(collector.sandbox.call(&args).exits(1).stderr.contains("no previous attempt"));
        kubernetes_events(collector, "loop");
    }

    // Of the instances before, the kubelet has kept one.
    for mode in [Mode::Api, Mode::Node] {
        let late = namespace.collector(mode);
        late.once();
        let story = late.story("loop", &["--source", "main"]);
        assert_eq!(story[0], GAP);
        assert!(story.windows(6).any(|instance| instance == expected[2]), "{story:?}");
    }
}

#[test]
fn a_pod_that_is_deleted_mid_stream_and_made_again_has_each_line_once() {
    let Some(namespace) = Namespace::new("again") else { return };
    let mut collectors = namespace.collectors(&[]);
    let counting = "trap 'stop=1' TERM; n=0; until [ $stop ]; do echo $((n += 1)); sleep 0.02; done; \
                    echo bye; sleep 1";
    namespace.run("agent", counting);
    let first = namespace.uid("agent");
    for _ in 0..4 {
        for collector in &mut collectors {
            let count = |collector: &Collector<'_>| lines(&collector.story("agent", &[])).len();
            let before = count(collector);
            collector.kill();
            collector.start(&[]);
            eventually("more lines", || count(collector) > before + 10);
        }
    }
    namespace.kubectl(&["delete", "pod", "agent"]);
    namespace.run("agent", "echo second; trap 'echo unseen; exit' TERM; await never");
    let second = namespace.uid("agent");

    for collector in &mut collectors {
        collector.await_story("agent", "main: second", 1);
        let story = collector.story("agent", &[]);
        let numbers = (1..=lines(&story).len() - 2).map(|number| format!("main: {number}"));
        let end = "main: bye,main exited 0,pod_succeeded,pod_deleted,pod_created,main started,main: second";
        let expected = ["pod_created", "main started"].map(String::from).into_iter().chain(numbers);
        assert_eq!(story, Vec::from_iter(expected.chain(end.split(',').map(String::from))));
        let records = collector.records("agent", &[]);
        let created = records.iter().filter(|record| record["reason"] == "pod_created");
        assert_eq!(Vec::from_iter(created.map(|it| &it["fields"]["uid"])), [&*first, &*second]);
        assert_eq!(collector.sandbox.status("again.agent")["labels"]["k8s.pod.uid"], second);
        collector.kill();
    }

    let files = namespace.log_dir("agent");
    namespace.kubectl(&["delete", "pod", "agent"]);
    eventually("its files to go", || !files.join("0.log").exists());
    for collector in &collectors {
        collector.once();
        collector.once();
        let story = collector.story("agent", &[]);
        assert_eq!(story[story.len() - 3..], ["main: second", GAP, "pod_deleted"]);
    }
}

#[test]
fn labels_are_followed_and_a_pod_that_leaves_the_selection_is_not_called_deleted() {
    let Some(namespace) = Namespace::new("labels") else { return };
    let collectors = namespace.collectors(&["--selector", "app=agent"]);
    let mut missing = container("missing", "");
    (missing["image"], missing["imagePullPolicy"]) = (json!("localhost/none:lab"), json!("Never"));
    let main =
        container("main", "echo one; await more; echo two; touch /signals/said; await never");
    namespace.create("agent", json!({"containers": [main, missing]}));
    let status = |collector: &Collector<'_>| collector.sandbox.status("labels.agent");
    for collector in &collectors {
        collector.await_story("agent", "main: one", 1);
        collector.await_story("agent", "missing waiting ErrImageNeverPull", 1);
    }

    namespace.kubectl(&["label", "pod", "agent", "--overwrite", "app=other"]);
    eventually("the stream to close", || collectors.iter().all(|it| status(it)["state"] == "idle"));
    namespace.signal("more");
    namespace.await_signal("said");
    namespace.kubectl(&["label", "pod", "agent", "--overwrite", "app=agent"]);
    collectors.iter().for_each(|collector| collector.await_story("agent", "main: two", 1));
    namespace.kubectl(&["label", "pod", "agent", "team=red"]);
    for collector in &collectors {
        eventually("the new label", || status(collector)["labels"]["team"] == "red");
        let story = collector.story("agent", &["--source", "main", "--source", "kubernetes"]);
        assert_eq!(story, ["pod_created", "main started", "main: one", "main: two"]);
    }

    let ran = output_of(&mut collectors[0].command(&["--once"]), b"").exits(1);
    assert!(ran.stderr.contains("another collector is already reading"), "{}", ran.stderr);
}

#[test]
fn a_store_that_fails_is_waited_for() {
    let Some(namespace) = Namespace::new("full") else { return };
    namespace.run("agent", "echo 0; await more; seq 2000; sleep 1");
    let collectors = [Mode::Api, Mode::Node].map(|mode| namespace.collector(mode));
    let mut processes = collectors.each_ref().map(|it| Process::start(&mut it.command(&[])));
    let limit_files = |process: &Process, current| {
        let pid = Some(Pid::from_child(&process.child));
        prlimit(pid, Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
    };
    for (collector, process) in collectors.iter().zip(&processes) {
        collector.await_story("agent", "main: 0", 1);
        limit_files(process, Some(1));
    }
    namespace.signal("more");
    namespace.await_success("agent");
    for (collector, process) in collectors.iter().zip(&mut processes) {
        let mut notices = process.stderr_lines();
        assert!(notices.next().unwrap().contains("cannot record to full.agent"));
        limit_files(process, None);
        collector.await_story("agent", "pod_succeeded", 1);
        let story = collector.story("agent", &[]);
        assert_eq!(lines(&story), Vec::from_iter((0..=2000).map(|number| number.to_string())));
        assert!(!story.contains(&GAP.into()), "{:?}", collector.mode);
    }
}

#[test]
fn a_pod_that_only_the_node_remembers_is_read_once() {
    let Some(namespace) = Namespace::new("departed") else { return };
    // The kubelet soon removes such a directory, so this one is a copy.
    namespace.run("agent", "echo one; echo two; sleep 1");
    namespace.await_success("agent");
    let (collector, files) = (namespace.collector(Mode::Api), namespace.log_dir("agent"));
    let copy = collector
        .sandbox
        .path("pods")
        .join(format!("departed_agent_{}/main", namespace.uid("agent")));
    std::fs::create_dir_all(&copy).unwrap();
    std::fs::copy(files.join("0.log"), copy.join("0.log")).unwrap();
    File::open(copy.join("0.log")).unwrap().set_modified(UNIX_EPOCH).unwrap();
    namespace.kubectl(&["delete", "pod", "agent"]);
    namespace.run("agent", "echo three; sleep 1");
    namespace.await_success("agent");
    let live = namespace.log_dir("agent");
    let live = live.parent().unwrap();
    symlink(live, collector.sandbox.path("pods").join(live.file_name().unwrap())).unwrap();

    let config = "[[collect]]\nkind = 'kube'\nnamespace = 'departed'\nnode_logs = '.'\n";
    std::fs::write(collector.sandbox.path("config.toml"), config).unwrap();
    for _ in 0..2 {
        let mut command = namespace.lab.inside(&collector.sandbox, binary());
        output_of(command.args(["collect", "--once", "--config", "config.toml"]), b"").exits(0);
        let story = "pod_created,main started,main: one,main: two,pod_deleted,\
                     pod_created,main started,main: three,main exited 0,pod_succeeded";
        assert_eq!(collector.story("agent", &[]).join(","), story);
    }
}

#[test]
fn a_silent_pod_that_is_deleted_by_force_keeps_its_last_words() {
    let Some(namespace) = Namespace::new("forced") else { return };
    let mut collector = namespace.collector(Mode::Node);
    collector.start(&[]);
    let script = "trap 'sleep 0.5; echo bye; sleep 1; exit' TERM; echo hello; await never";
    namespace.run("agent", script);
    collector.await_story("agent", "main: hello", 1);
    let path = namespace.log_dir("agent").join("0.log");
    let file = File::open(&path).unwrap();
    file.set_modified(UNIX_EPOCH).unwrap();
    namespace.kubectl(&["delete", "pod", "agent", "--force", "--grace-period=0"]);
    eventually("its file to go", || !path.exists());
    collector.await_story("agent", "pod_deleted", 1);
    // On a busy machine it may be killed before it has spoken.
    let written = std::io::read_to_string(file).unwrap();
    let written = written.lines().map(|entry| entry.split_once(" F ").unwrap().1);
    assert_eq!(lines(&collector.story("agent", &[])), Vec::from_iter(written));
}

#[test]
fn a_private_key_is_masked_after_a_restart_long_after_its_start() {
    let Some(namespace) = Namespace::new("key") else { return };
    let mut collectors = namespace.collectors(&[]);
    let [first, second] = [1, 2].map(|seed| random_alphanumeric(64, seed));
    // The kubelet is asked again only for the last seconds.
    let script = format!(
        "echo -----BEGIN {} KEY-----; sleep 3; echo {first}; \
         until [ -e /signals/on ]; do sleep 0.1; done; echo {second}",
        "PRIVATE"
    );
    namespace.run("job", &script);
    for collector in &mut collectors {
        collector.await_story("job", "main: [redacted:private-key]", 1);
        collector.kill();
    }
    namespace.signal("on");
    namespace.await_success("job");
    for collector in &collectors {
        collector.once();
        let story = collector.story("job", &[]);
        assert_eq!(lines(&story)[1..], ["[redacted:private-key]"; 2], "{:?}", collector.mode);
    }
}
