//! A dockerd and a Podman service of a test's own. Every call names its socket.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::process::Command;

use serde_json::Value;
use testkit::tools::has_container_lab;
use testkit::{Output, Process, Sandbox, output_of, project_path, support_file, wait_for};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Docker,
    Podman,
    Podman5,
}

pub struct Lab {
    /// Takes the lab down when its stdin closes, even if the tests are killed.
    holder: Process,
    pub home: Sandbox,
    pub socket: String,
}

impl Lab {
    pub fn start(engine: Engine) -> Option<Self> {
        if !has_container_lab("docker")
            || engine == Engine::Podman5 && !has_container_lab("podman5")
        {
            return None;
        }
        let (home, name) = (Sandbox::new(), format!("{engine:?}").to_lowercase());
        let mut hold = home.program(support_file("lab/docker"));
        hold.arg("hold").env("LAB_DIR", home.path("lab")).env("LAB_ENGINE", &name);
        let mut holder = Process::start(&mut hold);
        if holder.stdout_lines().next().as_deref() != Some("ready") {
            panic!("{:#?}", holder.stderr_lines().collect::<Vec<_>>());
        }
        let socket = home.path(&format!("lab/{name}.sock")).display().to_string();
        Some(Self { holder, home, socket })
    }

    #[track_caller]
    pub fn docker(&self, args: &[&str]) -> String {
        self.try_docker(args).exits(0).text().trim().to_owned()
    }

    pub fn try_docker(&self, args: &[&str]) -> Output {
        let mut docker = self.home.program(project_path("target/lab/deb/usr/bin/docker"));
        docker.args(["--host", &format!("unix://{}", self.socket)]).args(args);
        output_of(&mut docker, b"")
    }

    /// Starts a container. Its script can `await STEP`, which [`Self::allow`] ends.
    #[track_caller]
    pub fn run(&self, name: &str, flags: &[&str], script: &str) {
        std::fs::create_dir_all(self.home.path("steps")).unwrap();
        let steps = format!("{}:/steps", self.home.path("steps").display());
        let script =
            format!("await() {{ until [ -e /steps/$1 ]; do sleep 0.05; done; }}; {script}");
        let run =
            ["run", "-d", "--pull", "never", "--network", "none", "-v", &steps, "--name", name];
        self.docker(&[&run, flags, &["localhost/busybox:lab", "sh", "-c", &script]].concat());
    }

    pub fn allow(&self, step: &str) {
        std::fs::write(self.home.path("steps").join(step), "").unwrap();
    }

    /// A call of the daemon's API. The answer has its head.
    pub fn get(&self, path: &str) -> String {
        let mut socket = UnixStream::connect(&self.socket).unwrap();
        write!(socket, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        std::io::read_to_string(socket).unwrap()
    }

    pub fn restart_dockerd(&self) {
        let restart = self.home.path("lab/restart");
        std::fs::write(restart, "\n").unwrap();
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.home.command(&["collect", "docker", "--socket", &self.socket]);
        command.args(args);
        command
    }

    pub fn follow(&self, args: &[&str]) -> Process {
        Process::start(&mut self.command(args))
    }

    pub fn once(&self, args: &[&str]) -> Output {
        output_of(self.command(&["--once"]).args(args), b"")
    }

    /// Lines' texts, with `<gap>` and `<REASON>` for the other records.
    pub fn story(&self, name: &str) -> Vec<String> {
        let told = |record: &Value| match (&record["kind"], record["fields"]["code"].as_str()) {
            (kind, _) if kind == "line" => record["text"].as_str().unwrap().to_owned(),
            _ if record["reason"] == "source_lost" => "<gap>".to_owned(),
            (_, Some(code)) => format!("<exited {code}>"),
            _ => format!("<{}>", record["reason"].as_str().unwrap()),
        };
        self.home.call(&["logs", name, "--json"]).json().iter().map(told).collect()
    }

    /// Waits until the stream's last record holds `text`.
    #[track_caller]
    pub fn await_last(&self, name: &str, text: &str) -> Vec<String> {
        let last = || {
            let from = self.home.status(name)["last_seq"].as_u64()?.to_string();
            self.home.call(&["logs", name, "--json", "--from", &from]).json().pop()
        };
        let holds = |record: &Value| record["text"] == text || record["reason"] == text;
        wait_for(text, || last().filter(holds));
        self.story(name)
    }

    pub fn streams(&self) -> Vec<String> {
        let streams = self.home.call(&["ls", "--json"]).exits(0).json();
        let mut names =
            Vec::from_iter(streams.iter().map(|it| it["name"].as_str().unwrap().into()));
        names.sort();
        names
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        drop(self.holder.child.stdin.take());
        let is_down = self.holder.child.wait().is_ok_and(|status| status.success());
        assert!(std::thread::panicking() || is_down && !self.home.path("lab").exists());
    }
}
