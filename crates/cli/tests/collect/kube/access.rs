//! Reaching the cluster: wrong calls, missing permissions, and the DaemonSet that we ship.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::OnceLock;

use serde_json::{Value, json};
use testkit::{Process, Sandbox, binary, output_of, project_path};

use super::lab::{IMAGE, Lab, Mode, Namespace, eventually};

fn kubeconfig(sandbox: &Sandbox, cluster: Value, user: Value) -> PathBuf {
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": cluster}], "users": [{"name": "it", "user": user}],
    });
    fs::write(sandbox.path("kubeconfig"), config.to_string()).unwrap();
    sandbox.path("kubeconfig")
}

#[test]
fn a_wrong_call_names_the_cause() {
    let sandbox = Sandbox::new();
    // Our own port, on which nothing speaks TLS.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    kubeconfig(&sandbox, json!({"server": server, "insecure-skip-tls-verify": true}), json!({}));
    for (args, code, cause) in [
        (&[][..], 1, "set KUBECONFIG"),
        (&["--kubeconfig", "absent"], 1, "absent"),
        (&["--kubeconfig", "kubeconfig", "--context", "nowhere"], 1, "nowhere"),
        (&["--kubeconfig", "kubeconfig"], 1, &*server),
        (&["--namespace", "../x"], 2, "not the name of a namespace"),
        (&["--node-logs", "."], 2, "the directory that contains pods/"),
    ] {
        let ran = sandbox.call(&[&["collect", "kube"], args].concat()).exits(code);
        assert!(ran.stderr.contains(cause), "{args:?}: {}", ran.stderr);
    }
}

#[test]
fn each_missing_permission_is_named() {
    let Some(namespace) = Namespace::new("rbac") else { return };
    namespace.run("agent", "echo hello; await never");
    namespace.kubectl(&["wait", "--for=condition=Ready", "--timeout=180s", "pod/agent"]);
    let collector = namespace.collector(Mode::Api);
    let token = namespace.kubectl(&["create", "token", "default"]);
    let authority = namespace.lab.dir.join("lab.crt");
    let cluster = json!({"server": "https://127.0.0.1:6443", "certificate-authority": authority});
    kubeconfig(&collector.sandbox, cluster, json!({"token": token.trim()}));
    let command =
        |args: &[&str]| collector.command(&[&["--kubeconfig", "kubeconfig"], args].concat());
    let refused = |args: &[&str], code, words: &str| {
        let ran = output_of(&mut command(args), b"").exits(code);
        assert!(ran.stderr.contains(words), "{}", ran.stderr);
    };
    let grant = |verb: &str, resource: &str| {
        let (role, flags) = (format!("{verb}-{}", resource.replace('/', "-")), ["--verb", verb]);
        namespace
            .kubectl(&[&["create", "role", &role, "--resource", resource], &flags[..]].concat());
        let binding = ["create", "rolebinding", &role, "--role", &role];
        namespace.kubectl(&[&binding[..], &["--serviceaccount", "rbac:default"]].concat());
        let (resource, part) = resource.split_once('/').unwrap_or((resource, ""));
        let account = "--as=system:serviceaccount:rbac:default";
        let question =
            ["auth", "can-i", "-n", "rbac", verb, resource, "--subresource", part, account];
        eventually("the grant", || namespace.lab.kubectl(&question, "").status.success());
    };

    refused(&[], 1, "grant list and watch on pods in the namespace rbac");
    grant("list", "pods");
    refused(&["--once"], 1, "grant get on pods/log in the namespace rbac");
    grant("get", "pods/log");
    refused(&[], 1, "cannot watch resource \"pods\"");
    grant("watch", "pods");
    refused(&["--selector", "a=(b"], 2, "refuses the selection");

    // Lines matter more than events.
    let mut process = Process::start(&mut command(&[]));
    let notice = process.stderr_lines().next().unwrap();
    assert!(notice.contains("grant list and watch on events"), "{notice}");
    collector.await_story("agent", "main: hello", 1);
    grant("list", "events");
    eventually("its events", || {
        collector.records("agent", &[]).iter().any(|it| it["reason"] == "Scheduled")
    });
}

#[test]
fn the_daemon_set_collects_with_the_permissions_that_it_has_and_has_no_others() {
    let Some(namespace) = Namespace::new("shipped") else { return };
    let lab = namespace.lab;
    let manifest = project_path("deploy/daemonset.yaml");
    let read =
        lab.kubectl(&["create", "--dry-run=client", "-o", "json", "-f", &manifest], "").exits(0);
    let objects = serde_json::Deserializer::from_slice(&read.stdout).into_iter();
    let mut objects: Vec<Value> = objects.map(Result::unwrap).collect();

    // The lab can pull no image and has no pod network: the binary under test is mounted instead.
    fs::copy(binary(), lab.dir.join("lib/shipped/tailspool")).unwrap();
    let pod = &mut objects.last_mut().unwrap()["spec"]["template"]["spec"];
    let add = |list: &mut Value, item| list.as_array_mut().unwrap().push(item);
    pod["hostNetwork"] = json!(true);
    for (name, host, path) in [
        ("bin", "/var/lib/shipped", "/opt"),
        ("lib", "/lib", "/lib"),
        ("lib64", "/lib64", "/lib64"),
    ] {
        if name != "lib64" || fs::exists(host).unwrap() {
            add(&mut pod["volumes"], json!({"name": name, "hostPath": {"path": host}}));
            let mount = json!({"name": name, "mountPath": path, "readOnly": true});
            add(&mut pod["containers"][0]["volumeMounts"], mount);
        }
    }
    let container = &mut pod["containers"][0];
    (container["image"], container["command"]) = (json!(IMAGE), json!(["/opt/tailspool"]));
    add(&mut container["env"], json!({"name": "KUBERNETES_SERVICE_HOST", "value": "127.0.0.1"}));
    add(&mut container["env"], json!({"name": "KUBERNETES_SERVICE_PORT", "value": "6443"}));
    // The other tests' floods are not its business.
    add(&mut container["args"], json!("--selector=app=watched"));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    lab.kubectl(&["apply", "-f", "-"], &list.to_string()).exits(0);

    namespace.run("watched", "echo hello; await never");
    let (sandbox, store) = (Sandbox::new(), lab.dir.join("lib/tailspool"));
    eventually("a line and an event", || {
        let args = ["logs", "--json", "--dir", store.to_str().unwrap(), "shipped.watched"];
        let records = sandbox.call(&args).json();
        records.iter().any(|it| it["text"] == "hello")
            && records.iter().any(|it| it["reason"] == "Started")
    });
    let rollout = ["rollout", "status", "-n", "tailspool", "--timeout=3m", "daemonset/tailspool"];
    lab.kubectl(&rollout, "").exits(0);
    let said = lab.kubectl(&["logs", "-n", "tailspool", "daemonset/tailspool"], "").exits(0);
    assert_eq!(said.text(), "");

    let rights = |account: &str| {
        let account = format!("--as=system:serviceaccount:{account}");
        let table =
            lab.kubectl(&["auth", "can-i", "--list", "-n", "tailspool", &account], "").exits(0);
        Vec::from_iter(
            table.text().lines().map(|row| Vec::from_iter(row.split_whitespace()).join(" ")),
        )
    };
    let (mut own, anyones) = (rights("tailspool:tailspool"), rights("tailspool:default"));
    own.retain(|right| !anyones.contains(right));
    assert_eq!(own, ["events [] [] [list watch]", "pods [] [] [list watch]"]);
    lab.kubectl(&["delete", "-n", "tailspool", "daemonset/tailspool", "--wait=false"], "").exits(0);
}

#[test]
fn an_outage_is_waited_out_and_so_are_the_refusals_after_it() {
    static OWN: OnceLock<Lab> = OnceLock::new();
    let Some(namespace) = Namespace::within(&OWN, "outage") else { return };
    let lab = namespace.lab;
    let rights = ["--verb=get,list,watch", "--resource=pods,pods/log,events"];
    namespace.kubectl(&[&["create", "role", "reader"], &rights[..]].concat());
    let bind =
        ["create", "rolebinding", "reader", "--role=reader", "--serviceaccount=outage:default"];
    namespace.kubectl(&bind);
    let script =
        "seq 100; await down; seq 101 200; touch /signals/said; await up; seq 201 300; sleep 1";
    namespace.run("agent", script);
    namespace.kubectl(&["wait", "--for=condition=Ready", "--timeout=180s", "pod/agent"]);
    let token = namespace.kubectl(&["create", "token", "default"]);
    let authority = lab.dir.join("lab.crt");
    let cluster = json!({"server": "https://127.0.0.1:6443", "certificate-authority": authority});
    let collectors = [Mode::Api, Mode::Node].map(|mode| namespace.collector(mode));
    let mut processes = collectors.each_ref().map(|collector| {
        kubeconfig(&collector.sandbox, cluster.clone(), json!({"token": token.trim()}));
        let process = Process::start(&mut collector.command(&["--kubeconfig", "kubeconfig"]));
        collector.await_story("agent", "main: 100", 1);
        process
    });

    // Open watches keep their rights. This draws out the moment in which a new server knows no roles.
    namespace.kubectl(&["delete", "rolebinding", "reader"]);
    fs::write(lab.dir.join("api-down"), "\n").unwrap();
    namespace.signal("down");
    namespace.await_signal("said");
    collectors[1].await_story("agent", "main: 200", 1);
    fs::write(lab.dir.join("api-up"), "\n").unwrap();
    // They stay open, for the notices that follow.
    let mut notices = processes.each_mut().map(Process::stderr_lines);
    for notices in &mut notices {
        let refusal = notices.find(|notice| notice.contains("grant list and watch on pods"));
        assert!(refusal.as_ref().unwrap().ends_with("trying again"), "{refusal:?}");
    }
    eventually("the server", || lab.kubectl(&["get", "--raw", "/readyz"], "").status.success());
    namespace.kubectl(&bind);
    namespace.signal("up");
    for collector in &collectors {
        collector.await_story("agent", "pod_succeeded", 1);
        let mut story = collector.story("agent", &["--source", "main"]);
        assert_eq!([story.remove(0), story.pop().unwrap()], ["main started", "main exited 0"]);
        assert_eq!(story, Vec::from_iter((1..=300).map(|number| format!("main: {number}"))));
    }
}
