//! Goes past the limits of `docs/reference/limits.md`, each under a cap on memory.

mod collectors;
mod guards;
#[cfg(feature = "jetstream")]
mod jetstream;
mod masking;
mod protocols;
mod reading;
mod recording;
mod server;

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::Value;
use testkit::{Output, Process, Sandbox, TestServer, output_of};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const DAY: usize = 86_400;

/// For every script. `noise` is lines of 100 bytes that compress to half.
const PRELUDE: &str = r#"
letters() { head -c "$1" /dev/zero | tr '\0' "${2:-x}"; }
noise() { head -c $(($1 / 2)) /dev/urandom | basenc --base16 -w 99; }
"#;

/// What each process of a trial may allocate.
struct CapMib(usize);

struct Trial {
    sandbox: Sandbox,
    /// In bytes, seconds or pieces.
    limit: usize,
    cap: usize,
}

impl Trial {
    fn new(limit: usize, CapMib(cap_mib): CapMib) -> Self {
        Self { sandbox: Sandbox::new(), limit, cap: cap_mib * MIB }
    }

    /// Runs a script with `$LIMIT`. Each of its processes is under the cap, and any failure ends it.
    fn run(&self, script: &str) -> Output {
        let script = format!("ulimit -d {}{PRELUDE}{script}", self.cap / KIB);
        let mut bash = self.sandbox.program("bash");
        bash.args(["-eu", "-o", "pipefail", "-c", &script]).env("LIMIT", self.limit.to_string());
        output_of(&mut bash, b"")
    }

    #[track_caller]
    fn prints(&self, script: &str) -> String {
        self.run(script).exits(0).text().into()
    }

    #[track_caller]
    fn number(&self, script: &str) -> usize {
        self.prints(script).trim().parse().unwrap()
    }

    #[track_caller]
    fn json(&self, script: &str) -> Vec<Value> {
        self.run(script).exits(0).json()
    }

    /// A script with `$N` succeeds at the limit, and ends with this status and these words past it.
    #[track_caller]
    fn refuses_past(&self, script: &str, status: i32, words: &str) {
        self.prints(&format!("N=$LIMIT; {script}"));
        self.refuses(&format!("N=$((LIMIT + 1)); {script}"), status, words);
    }

    #[track_caller]
    fn refuses(&self, script: &str, status: i32, words: &str) {
        let said = self.run(script).exits(status).stderr;
        assert!(said.contains(words), "{said}");
    }

    /// For a default that is too large to go past here.
    #[track_caller]
    fn is_the_default(&self, command: &str, flag: &str) {
        let help = self.prints(&format!("tailspool {command} --help"));
        let said = help.split_once(&format!("{flag} <")).unwrap().1.split_once(']').unwrap().0;
        let forms = [("", 1), ("MiB", MIB), ("GiB", KIB * MIB), ("d", DAY)];
        let mut forms = forms.iter().filter(|(_, unit)| self.limit.is_multiple_of(*unit));
        let words = Vec::from_iter(said.split([' ', ',', '\n']));
        assert!(
            forms.any(|(name, unit)| words.contains(&&*format!("{}{name}", self.limit / unit))),
            "{said}"
        );
    }

    /// Each file's checkpoint holds its path of 800 bytes, and a hundred more.
    fn collect_long_paths(&self, files: usize, flags: &str) -> Output {
        self.run(&format!(
            "dir=$(letters 200)/$(letters 200)/$(letters 200)/$(letters 200); mkdir -p $dir
             for n in $(seq {files}); do echo $n > $dir/$n.log; done
             tailspool collect file \"$dir/*.log\" --name s --once {flags}"
        ))
    }

    fn serve(&self) -> TestServer {
        self.serve_with("")
    }

    fn serve_with(&self, config: &str) -> TestServer {
        let server = TestServer::with(config, &[]);
        let stacks = 2 * MIB * std::thread::available_parallelism().unwrap().get();
        let cap = Some((self.cap + stacks) as u64);
        let pid = Some(Pid::from_child(&server.process.child));
        prlimit(pid, Resource::Data, Rlimit { current: cap, maximum: cap }).unwrap();
        server
    }
}

/// An HTTP server, whose Python sets the `body` for a `path`, and may set `status` and `headers`.
struct StandIn {
    url: String,
    _process: Process,
}

impl StandIn {
    const SERVER: &str = r#"
import http.server, json, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        answer = {"path": self.path, "status": 200, "headers": {}}
        exec(sys.argv[1], answer)
        self.send_response(answer["status"])
        for header in (answer["headers"] | {"content-type": "application/json"}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(answer["body"]).encode())
    do_POST = do_GET
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()"#;

    fn start(trial: &Trial, python: &str) -> Self {
        let mut process =
            Process::start(trial.sandbox.program("python3").args(["-c", Self::SERVER, python]));
        Self { url: process.stdout_lines().next().unwrap(), _process: process }
    }
}

fn number(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

#[test]
fn the_cap_ends_a_process_that_grows_past_it() {
    let trial = Trial::new(0, CapMib(32));
    trial.prints("letters 1000 | tailspool shim -- cat > /dev/null");
    let ran = trial.run("letters 64M | tailspool shim -- cat > /dev/null");
    assert!(!ran.status.success() && ran.stderr.contains("memory allocation"), "{}", ran.stderr);
}
