//! One cluster for all these tests, which ends with their process, and a namespace for each.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};
use testkit::tools::has_container_lab;
use testkit::{Output, Process, Sandbox, binary, output_of, support_file, wait_within};

pub const IMAGE: &str = "localhost/busybox:lab";
/// Scripts wait with `await NAME` until the test calls [`Namespace::signal`].
const PRELUDE: &str = "await() { until [ -e /signals/$1 ]; do sleep 0.1; done; }";

pub struct Lab {
    pub dir: PathBuf,
    home: Sandbox,
    _holder: Child,
}

pub struct Namespace {
    pub lab: &'static Lab,
    pub name: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Api,
    Node,
}

/// A collector with a store of its own.
pub struct Collector<'a> {
    pub mode: Mode,
    pub sandbox: Sandbox,
    namespace: &'a Namespace,
    process: Option<Process>,
}

impl Lab {
    fn kept_in(cell: &'static OnceLock<Self>) -> Option<&'static Self> {
        if !has_container_lab("kube") {
            return None;
        }
        Some(cell.get_or_init(|| {
            // A static is never dropped, so the holder removes the home too.
            let home = Sandbox::new();
            let dir = home.path("lab");
            let mut holder = (home.program("sh"))
                .args(["-c", r#""$0" hold; [ -e "$LAB_DIR" ] || rm -r "$HOME""#])
                .arg(support_file("lab/kube"))
                .env("LAB_DIR", &dir)
                .envs([("LAB_LOG_MAX_SIZE", "1Mi"), ("LAB_LOG_INTERVAL", "3s")])
                .env("LAB_LOG_MAX_FILES", "100")
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            let ready = BufReader::new(holder.stdout.take().unwrap()).lines().next();
            assert_eq!(ready.unwrap().unwrap(), "ready");
            Self { dir, home, _holder: holder }
        }))
    }

    /// A program in the cluster's network, as its administrator.
    pub fn inside(&self, sandbox: &Sandbox, program: &str) -> Command {
        let mut command = sandbox.program(support_file("lab/kube"));
        command.env("LAB_DIR", &self.dir).args(["exec", program]);
        command
    }

    pub fn kubectl(&self, args: &[&str], input: &str) -> Output {
        output_of(self.inside(&self.home, "kubectl").args(args), input.as_bytes())
    }
}

impl Namespace {
    pub fn new(name: &'static str) -> Option<Self> {
        static SHARED: OnceLock<Lab> = OnceLock::new();
        Self::within(&SHARED, name)
    }

    /// For a test that would upset the others' cluster.
    pub fn within(lab: &'static OnceLock<Lab>, name: &'static str) -> Option<Self> {
        let namespace = Self { lab: Lab::kept_in(lab)?, name };
        std::fs::create_dir_all(namespace.lab.dir.join("lib").join(name)).unwrap();
        namespace.kubectl(&["create", "namespace", name]);
        eventually("the default service account", || {
            let args = ["get", "-n", name, "serviceaccount/default"];
            namespace.lab.kubectl(&args, "").status.success()
        });
        Some(namespace)
    }

    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        self.lab.kubectl(&[&["-n", self.name], args].concat(), "").exits(0).text().into()
    }

    /// `spec` adds to that of a pod which is not restarted.
    pub fn create(&self, name: &str, mut spec: Value) {
        let signals =
            json!({"name": "signals", "hostPath": {"path": format!("/var/lib/{}", self.name)}});
        let defaults = json!({
            "hostNetwork": true, "restartPolicy": "Never", "automountServiceAccountToken": false,
            "volumes": [signals],
        });
        for (key, value) in defaults.as_object().unwrap() {
            spec.as_object_mut().unwrap().entry(key).or_insert(value.clone());
        }
        let metadata = json!({"name": name, "labels": {"app": name}});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
        self.lab.kubectl(&["create", "-n", self.name, "-f", "-"], &pod.to_string()).exits(0);
    }

    pub fn run(&self, name: &str, script: &str) {
        self.create(name, json!({"containers": [container("main", script)]}));
    }

    pub fn signal(&self, name: &str) {
        std::fs::write(self.signal_path(name), "").unwrap();
    }

    /// Waits for a script to `touch /signals/NAME`.
    pub fn await_signal(&self, name: &str) {
        eventually(name, || self.signal_path(name).exists());
    }

    fn signal_path(&self, name: &str) -> PathBuf {
        self.lab.dir.join("lib").join(self.name).join(name)
    }

    pub fn await_success(&self, pod: &str) {
        self.kubectl(&[
            "wait",
            "--for=jsonpath={.status.phase}=Succeeded",
            "--timeout=3m",
            "pod",
            pod,
        ]);
    }

    pub fn uid(&self, pod: &str) -> String {
        self.kubectl(&["get", "pod", pod, "-o", "jsonpath={.metadata.uid}"])
    }

    /// The directory of the files of the pod's container `main`.
    pub fn log_dir(&self, pod: &str) -> PathBuf {
        self.lab.dir.join(format!("log/pods/{}_{pod}_{}/main", self.name, self.uid(pod)))
    }

    pub fn collector(&self, mode: Mode) -> Collector<'_> {
        Collector { mode, sandbox: Sandbox::new(), namespace: self, process: None }
    }

    /// One of each mode, running.
    pub fn collectors(&self, args: &[&str]) -> [Collector<'_>; 2] {
        [Mode::Api, Mode::Node].map(|mode| {
            let mut collector = self.collector(mode);
            collector.start(args);
            collector
        })
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        let args = ["delete", "pods", "-n", self.name, "--all", "--now", "--wait=false"];
        self.lab.kubectl(&args, "");
    }
}

/// The runtime loses the end of a burst if the container exits at once, so scripts sleep first.
pub fn container(name: &str, script: &str) -> Value {
    // Kubernetes reads `$$` as `$`.
    let script = format!("{PRELUDE}; {script}").replace('$', "$$");
    let mounts = [json!({"name": "signals", "mountPath": "/signals"})];
    json!({"name": name, "image": IMAGE, "command": ["sh", "-c", script], "volumeMounts": mounts})
}

impl Collector<'_> {
    pub fn command(&self, args: &[&str]) -> Command {
        let Namespace { lab, name } = self.namespace;
        let mut command = lab.inside(&self.sandbox, binary());
        command.args(["collect", "kube", "--namespace", name]).args(args);
        if self.mode == Mode::Node {
            command.arg("--node-logs").arg(lab.dir.join("log"));
        }
        command
    }

    pub fn start(&mut self, args: &[&str]) {
        let child = self.command(args).spawn().unwrap();
        self.process = Some(Process { child });
    }

    pub fn once(&self) {
        assert_eq!(output_of(&mut self.command(&["--once"]), b"").exits(0).stderr, "");
    }

    pub fn signal(&self, signal: Signal) {
        self.process.as_ref().unwrap().signal(signal);
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        assert_eq!(self.process.take().unwrap().finish().code(), Some(0));
    }

    pub fn stream(&self, pod: &str) -> String {
        format!("{}.{pod}", self.namespace.name)
    }

    /// None at all if there is no such stream yet.
    pub fn records(&self, pod: &str, args: &[&str]) -> Vec<Value> {
        self.sandbox.call(&[&["logs", "--json", &self.stream(pod)], args].concat()).json()
    }

    /// The records without Kubernetes' own events, each as a short text.
    pub fn story(&self, pod: &str, args: &[&str]) -> Vec<String> {
        let records = self.records(pod, args);
        records.iter().filter(|record| record["fields"]["count"].is_null()).map(brief).collect()
    }

    #[track_caller]
    pub fn await_story(&self, pod: &str, entry: &str, times: usize) {
        eventually(&format!("{entry:?} in {pod} with {:?}", self.mode), || {
            self.story(pod, &[]).iter().filter(|it| *it == entry).count() >= times
        });
    }
}

fn brief(record: &Value) -> String {
    let word = |key: &str| record[key].as_str().unwrap_or_default();
    let field = |key: &str| record["fields"][key].as_str();
    match word("kind") {
        "line" => format!("{}: {}", word("source"), word("text")),
        "gap" => format!("gap {}", word("reason")),
        _ if word("source") == "kubernetes" => word("reason").into(),
        _ => {
            let words = [Some(word("source")), Some(word("reason")), field("code"), field("cause")];
            Vec::from_iter(words.into_iter().flatten()).join(" ")
        }
    }
}

/// Asks seldom, since each question starts a program, and allows for the kubelet's back-offs.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let timeout = Duration::from_secs(180);
    wait_within(timeout, Duration::from_millis(200), what, || condition().then_some(()));
}
