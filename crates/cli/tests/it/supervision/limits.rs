//! `--max-cost`, `--max-tokens` and `--max-loops`, on a scripted agent.

use serde_json::{Value, json};
use testkit::scripted::{answer, call, say, transcript};
use testkit::{is_alive, pick};

use super::rig::Rig;

pub const NOTIFY: &str = "--notify=cat >> told";
/// With these prices an answer's 112 tokens cost a dollar.
const PRICES: &str = "[prices]\nclaude-test = { input = 100000, output = 0, cache_read = 0 }";

pub fn answers(count: usize) -> Vec<Value> {
    transcript(&Vec::from_iter((0..count).map(|nth| say(&format!("ATTEMPT-{nth}"), "Hm."))))
}

pub fn rounds(count: usize) -> Vec<Value> {
    let round = |nth| {
        let id = &format!("ATTEMPT-{nth}");
        let output = format!("a private failure after 0.{nth}s");
        [call(id, "Bash", json!({"command": "sh private.sh"})), answer(id, true, &output)]
    };
    transcript(&Vec::from_iter((0..count).flat_map(round)))
}

fn priced() -> Rig {
    let rig = Rig::new();
    rig.write("prices.toml", PRICES);
    rig
}

#[test]
fn past_its_cost_the_run_is_ended_with_its_descendants_and_gives_the_figures() {
    let rig = priced();
    let script = format!("setsid sleep 600 & echo $! > pid; {}; wait", rig.printing(&answers(6)));
    let flags =
        ["--config=prices.toml", "--max-cost=$5", "--restarts=3", "--done-when=true", NOTIFY];
    let output = rig.run(&flags, &script).exits(124);
    assert!(
        output.stderr.contains("gave up (cost limit): $6.00 is over --max-cost $5.00"),
        "{}",
        output.stderr
    );
    assert!(!is_alive(rig.pid_in("pid")));
    assert_eq!(rig.reasons(), ["started", "near_limit", "exited", "gave_up"]);
    let figures = ["cause", "cost_usd", "tokens", "max_cost"];
    assert_eq!(pick(&rig.event("gave_up")["fields"], &figures), json!(["cost", "6", "672", "5"]));
    assert_eq!(pick(&rig.verdict(), &figures), json!(["cost", 6.0, 672, 5.0]));
    let summary = rig.summary();
    assert_eq!(pick(&summary, &["outcome", "exit_code"]), json!(["gave_up", 124]));
    assert!(summary["diagnosis"]["text"].as_str().unwrap().contains("$6.00"), "{summary}");
    assert_eq!(rig.told().last().unwrap()["cost_usd"], 6.0);
}

#[test]
fn tokens_add_up_over_restarts_and_not_over_the_runs_of_a_stream() {
    let rig = Rig::new();
    rig.write("limit.toml", "max_tokens = '0.5k'");
    let script = format!("{}; exit 1", rig.printing(&answers(2)));
    for _ in 0..2 {
        rig.run(&["--config=limit.toml", "--restarts=9", "--max-repeats=0"], &script).exits(124);
        assert_eq!(
            pick(&rig.verdict(), &["cause", "attempts", "tokens"]),
            json!(["tokens", 3, 672])
        );
    }
}

#[test]
fn near_a_limit_there_is_one_warning_and_the_run_goes_on() {
    let rig = priced();
    let script = rig.printing(&answers(4));
    rig.run(&["--config=prices.toml", "--max-cost=5", NOTIFY], &script).exits(0);
    assert_eq!(rig.event("near_limit")["text"], "$4.00 is 80% of --max-cost $5.00");
    assert_eq!(pick(&rig.told().into(), &["event", "cause"]), json!([["near_limit", "cost"]]));
}

#[test]
fn a_model_without_a_price_counts_as_the_dearest_and_that_is_said() {
    let rig = Rig::new();
    let script = format!("{}; exec sleep 600", rig.printing(&answers(1)));
    let output = rig.run(&["--max-cost=0.01"], &script).exits(124);
    assert!(output.stderr.contains("give claude-test a price"), "{}", output.stderr);
    // 110 tokens at $150 a million, and 2 at $600.
    assert_eq!(rig.verdict()["cost_usd"], 0.0177);
}

#[test]
fn a_limit_that_sees_nothing_says_so() {
    let unknown = r#"echo '{"role":"assistant","content":"Hi","usage":{"tokens":9}}'"#;
    for (script, cause) in [("echo working", "no_agent"), (unknown, "not_understood")] {
        let rig = Rig::new();
        let output = rig.run(&["--max-tokens=5M", NOTIFY], script).exits(0);
        assert!(output.stderr.contains("--max-tokens cannot be enforced"), "{}", output.stderr);
        assert_eq!(
            pick(&rig.told().into(), &["event", "cause"]),
            json!([["limit_unenforced", cause]])
        );
    }
}

#[test]
fn a_limit_says_so_when_the_store_cannot_be_written() {
    let rig = Rig::new();
    rig.write("file", "");
    let script = rig.printing(&answers(9));
    let output = rig.run(&["--dir=file/store", "--max-tokens=1", NOTIFY], &script).exits(0);
    assert!(output.stderr.contains("--max-tokens cannot be enforced"), "{}", output.stderr);
    assert_eq!(pick(&rig.told().into(), &["cause"]), json!([["gaps"]]));
}

#[test]
fn without_a_flag_a_loop_of_five_is_told_of_and_stops_nothing() {
    for (count, loops) in [(4, 0), (9, 1)] {
        let rig = Rig::new();
        rig.run(&[NOTIFY], &rig.printing(&rounds(count))).exits(0);
        assert_eq!((rig.events("looping").len(), rig.told().len()), (loops, loops));
        let text = String::from_utf8(rig.read(&["summary", "job"])).unwrap();
        assert_eq!(text.contains("9 times in a row: Bash sh private.sh"), loops == 1, "{text}");
        assert!(!rig.contents("told").contains("private"));
    }
}

#[test]
fn a_loop_ends_its_attempt_and_the_next_finds_it_in_the_summary() {
    let rig = Rig::new();
    let script = format!("{}; exec sleep 600", rig.printing(&rounds(3)));
    let resume = format!("--resume-with={} summary job > seen", testkit::binary());
    rig.run(&["--max-loops=3", "--restarts=1", &resume, NOTIFY], &script).exits(0);
    assert_eq!(rig.event("restarting")["fields"]["cause"], "loop");
    assert_eq!(rig.events("exited")[0]["fields"]["limit"], "loop");
    assert!(rig.contents("seen").contains("3 times in a row: Bash sh private.sh"));
    assert_eq!(pick(&rig.told().into(), &["event", "loops"]), json!([["looping", 3]]));
}

#[test]
fn a_loop_that_ends_the_run_is_one_notification() {
    let rig = Rig::new();
    let script = format!("{}; exec sleep 600", rig.printing(&rounds(8)));
    rig.run(&["--max-loops=8", NOTIFY], &script).exits(124);
    assert_eq!(
        pick(&rig.told().into(), &["event", "cause", "loops"]),
        json!([["gave_up", "loop", 8]])
    );
}

#[test]
fn loops_in_every_attempt_are_given_up_like_other_repeats() {
    let rig = Rig::new();
    let script = format!("{}; exec sleep 600", rig.printing(&rounds(2)));
    rig.run(&["--max-loops=2", "--restarts=9"], &script).exits(124);
    assert_eq!(pick(&rig.verdict(), &["cause", "attempts"]), json!(["loop", 3]));
}
