//! Real agents against a scripted model, in the namespaces of `tests/support/agent-lab`.
//!
//! An agent is only ever started by a script given to [`AgentLab::run`]. What agents print holds
//! their makers' text, so it is made when a test runs and never committed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use crate::tools::{command_works, installed};
use crate::{Output, Process, Sandbox, binary, support_file, wait_within};

/// Agents are slow to start on a busy machine.
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    OpenCode,
    Pi,
}

impl Agent {
    /// As Tailspool names it.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// The start of a shell command that works unattended. The prompt follows.
    pub fn print_program(self) -> &'static str {
        match self {
            Self::Claude => "claude -p",
            Self::Codex => "codex exec",
            Self::Gemini => "gemini --yolo -p",
            Self::OpenCode => "opencode run",
            Self::Pi => "pi -p",
        }
    }

    /// A shell command that does the scenario unattended, and prints its answer.
    pub fn print_command(self) -> String {
        format!("{} 'Make the tests pass.'", self.print_program())
    }

    /// One that goes on with the latest session.
    pub fn resume_command(self) -> String {
        let flags = match self {
            Self::Claude | Self::OpenCode | Self::Pi => "--continue",
            Self::Codex => return "codex exec resume --last 'Go on.'".into(),
            Self::Gemini => "--resume latest",
        };
        format!("{} 'Go on.' {flags}", self.print_program())
    }

    /// The same, printing its work as lines of JSON.
    pub fn json_command(self) -> String {
        let flags = match self {
            Self::Claude => "--output-format stream-json --verbose",
            Self::Codex => "--json",
            Self::Gemini => "--output-format stream-json",
            Self::OpenCode => "--format json",
            Self::Pi => "--mode json",
        };
        format!("{} {flags}", self.print_command())
    }

    /// A scenario in which [`Self::print_command`] leaves these steps to a subagent. pi has none.
    pub fn delegating(self, steps: &[Value]) -> Scenario {
        let (name, input) = match self {
            Self::Claude => (
                "Agent",
                json!({"description": "Look", "prompt": "Look.", "subagent_type": "general-purpose", "run_in_background": false}),
            ),
            Self::Codex => ("spawn_agent", json!({"message": "Look."})),
            Self::Gemini => {
                ("invoke_agent", json!({"agent_name": "generalist", "prompt": "Look."}))
            }
            Self::OpenCode => (
                "task",
                json!({"description": "Look", "prompt": "Look.", "subagent_type": "general"}),
            ),
            Self::Pi => panic!("pi has no subagents"),
        };
        let mut own = vec![json!(["tool", name, input])];
        if let Self::Codex = self {
            // Its subagent works beside it, and a command gives way to the model after a while.
            let is_done = "grep -qs 'task_[c]omplete\"' ~/.codex/sessions/*/*/*/*";
            own.extend(vec![json!(["bash", format!("until {is_done}; do sleep 0.1; done")]); 4]);
        }
        own.push(json!(["say", "Found."]));
        let mut delegated = steps.to_vec();
        if steps.last() != Some(&json!(["again"])) {
            delegated.push(match self {
                Self::Gemini => json!(["tool", "complete_task", {"result": {"response": "Seen."}}]),
                _ => json!(["say", "Seen."]),
            });
        }
        Scenario::Custom(json!({"Make the tests pass.": own, "": delegated}))
    }
}

/// What the model answers.
#[derive(Clone, Debug)]
pub enum Scenario {
    /// A key of `scenarios.json`.
    Named(&'static str),
    /// Steps by prompt, as `mock_api.py` describes them.
    Custom(Value),
}

/// A home, a small repository and a store, which last from one run to the next.
pub struct AgentLab {
    /// Its commands read the store that the scripts write to.
    pub sandbox: Sandbox,
}

impl AgentLab {
    /// None, and the test is skipped aloud, if the lab cannot run here.
    pub fn new() -> Option<Self> {
        installed("target/agent-lab/installed")?;
        let probe = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "true"];
        command_works("root, to make namespaces", &probe).then(|| Self { sandbox: Sandbox::new() })
    }

    /// Runs a bash script in the repository, with `tailspool` and the agents on its path. All its
    /// processes end with it.
    #[track_caller]
    pub fn run(&self, scenario: &Scenario, script: &str) -> Output {
        let path = |name| self.sandbox.path(name);
        let mut lab = self.sandbox.program(support_file("agent-lab/lab"));
        lab.env("PYTHONDONTWRITEBYTECODE", "1").arg("run").arg(path("lab"));
        match scenario {
            Scenario::Named(name) => lab.arg(name),
            Scenario::Custom(steps) => {
                fs::write(path("custom.json"), steps.to_string()).unwrap();
                lab.arg(path("custom.json"))
            }
        };
        lab.arg(format!("export TAILSPOOL_DIR='{}'\n{script}", path("store").display()));
        lab.arg(Path::new(binary()).parent().unwrap());
        // Files, so that nothing has to read while the test waits.
        lab.stdout(File::create(path("stdout")).unwrap());
        lab.stderr(File::create(path("stderr")).unwrap());
        let mut process = Process { child: lab.spawn().unwrap() };
        let interval = Duration::from_millis(20);
        let status =
            wait_within(SCRIPT_TIMEOUT, interval, script, || process.child.try_wait().unwrap());
        let stdout = fs::read(path("stdout")).unwrap();
        let stderr = String::from_utf8_lossy(&fs::read(path("stderr")).unwrap()).into_owned();
        Output { status, stdout, stderr }
    }

    /// Each answer of the model so far, with its step and its true counts of tokens.
    pub fn ledger(&self) -> Vec<Value> {
        let ledger = fs::read_to_string(self.sandbox.path("lab/ledger.jsonl")).unwrap_or_default();
        ledger.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// A path in the scripts' home, where agents keep their sessions.
    pub fn home(&self, name: &str) -> PathBuf {
        self.sandbox.path("lab/home").join(name)
    }

    /// A path in the repository. It is made by the first run.
    pub fn repository(&self, name: &str) -> PathBuf {
        self.sandbox.path("lab/shop").join(name)
    }
}
