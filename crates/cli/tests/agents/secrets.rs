//! Secrets in what real agents draw on a screen or stream in pieces cannot be had from the store.

use serde_json::{Value, json};
use testkit::agent_lab::{Agent, AgentLab, Scenario};
use testkit::{assert_hidden, random_alphanumeric, support_file};

const WORDS: [&str; 6] = ["settings", "database", "enough", "connect", "inherited", "zebra"];

struct Secrets([String; 8]);

impl Secrets {
    fn new() -> Self {
        let mut seeds = 1..;
        let lengths = [14, 36, 95, 18, 28, 32, 64, 64];
        Self(lengths.map(|len| random_alphanumeric(len, seeds.next().unwrap())))
    }

    /// Has them in a command, a file, a thought and an answer.
    fn scenario(&self, pace: f64) -> Scenario {
        let [password, token, key, in_url, known, named, first_line, second_line] = &self.0;
        let armour = |word| format!("-----{word} RSA {} KEY-----", "PRIVATE");
        let (begin, end) = (armour("BEGIN"), armour("END"));
        let answer = format!(
            "Here are the settings. The database password: {password} and the token is ghp_{token} \
             which is long enough to wrap. The other is sk-ant-api03-{key} as well. To connect use \
             postgres://app:{in_url}@db/shop or the inherited {known} instead.\n\n\
             ```\nexport API_KEY={named}\n{begin}\n{first_line}\n{second_line}\n{end}\n```\n\n\
             That is all, zebra."
        );
        Scenario::Custom(json!({"": [
            ["pace", pace],
            ["bash", format!("echo 'with ghp_{token} {known} sk-ant-api03-{key}' | cat")],
            ["write", "x.env", format!("PASSWORD=\"{password}\"\nK=sk-ant-api03-{key}\n")],
            ["say", answer, format!("It is {known} or ghp_{token}.")],
        ]}))
    }

    /// The start of a command that records another.
    fn run(&self, flags: &str) -> String {
        format!("env KNOWN={} tailspool run --name job --secret-env KNOWN {flags} --", self.0[4])
    }

    #[track_caller]
    fn assert_hidden(&self, text: &str) {
        self.0.iter().for_each(|secret| assert_hidden(secret, text));
    }
}

fn draws_no_secret_into_the_store(program: &str, pace: f64, size: &str) {
    let (Some(lab), secrets) = (AgentLab::new(), Secrets::new()) else { return };
    let (typist, run) = (support_file("agent-lab/typist.py"), secrets.run("--tty"));
    let script =
        format!("python3 {typist} zebra /exit bash -c 'stty {size}; {run} {program} Fix.'");
    lab.run(&secrets.scenario(pace), &script).exits(0);

    secrets.assert_hidden(&lab.sandbox.logs(&["job", "--raw"]));
    let screen = lab.sandbox.logs(&["job", "--raw", "--source", "stdout"]);
    assert!(screen.lines().count() < 300, "{screen}");
    for word in WORDS {
        let found = lab.sandbox.logs(&["job", "--source", "stdout", "--grep", word]);
        assert!(found.contains(word), "{word} is not in {screen}");
    }
}

#[test]
fn claude_on_a_wide_screen_at_once() {
    draws_no_secret_into_the_store("claude", 0.0, "cols 120 rows 40");
}

#[test]
fn claude_on_a_small_screen_piece_by_piece() {
    draws_no_secret_into_the_store("claude", 0.05, "cols 60 rows 20");
}

#[test]
fn codex_on_a_wide_screen_at_once() {
    draws_no_secret_into_the_store("codex", 0.0, "cols 120 rows 40");
}

#[test]
fn codex_on_a_small_screen_piece_by_piece() {
    draws_no_secret_into_the_store("codex", 0.05, "cols 60 rows 20");
}

/// `pointers` say where the agent's lines have pieces.
fn streams_no_secret_into_the_store(agent: Agent, flags: &str, pointers: &[&str]) {
    let (Some(lab), secrets) = (AgentLab::new(), Secrets::new()) else { return };
    let script = format!("{} {} {flags}", secrets.run(""), agent.json_command());
    let printed = lab.run(&secrets.scenario(0.005), &script).exits(0).json();
    let stored = lab.sandbox.call(&["logs", "job", "--raw", "--source", "stdout"]).json();
    assert_eq!(stored.len(), printed.len());

    let join = |lines: &[Value]| {
        let pieces =
            lines.iter().flat_map(|line| pointers.iter().filter_map(|it| line.pointer(it)));
        String::from_iter(pieces.filter_map(Value::as_str))
    };
    assert!(join(&printed).contains(&secrets.0[4]), "the agent streams in another way");
    let joined = join(&stored);
    secrets.assert_hidden(&joined);
    assert!(WORDS.iter().all(|word| joined.contains(word)), "{joined}");
    secrets.assert_hidden(&lab.sandbox.logs(&["job", "--raw"]));
    secrets.assert_hidden(lab.sandbox.call(&["summary", "job"]).exits(0).text());
    for word in WORDS {
        assert!(!lab.sandbox.logs(&["job", "--grep", word]).is_empty(), "{word}");
    }
}

#[test]
fn claude_in_pieces() {
    let pointers = ["/event/delta/text", "/event/delta/thinking", "/event/delta/partial_json"];
    streams_no_secret_into_the_store(Agent::Claude, "--include-partial-messages", &pointers);
}

#[test]
fn gemini_in_pieces() {
    streams_no_secret_into_the_store(Agent::Gemini, "", &["/content"]);
}

#[test]
fn pi_in_pieces() {
    streams_no_secret_into_the_store(Agent::Pi, "", &["/assistantMessageEvent/delta"]);
}
