//! A state answers at any moment, and states add up.

use serde_json::{Value, json};
use tailspool_journal::{GapReason, Loss};
use testkit::scripted::{call, codex, gemini, short_session};
use testkit::{ndjson, pick};

use super::Run;

const SUMS: [&str; 7] = [
    "attempts",
    "tool_calls",
    "failed_tool_calls",
    "input_tokens",
    "output_tokens",
    "cost_usd",
    "withheld",
];

fn random_run(rng: &mut fastrand::Rng) -> Run {
    let attempt = |_| {
        let lines = rng.choice([short_session(), codex(100), gemini()]).unwrap();
        lines[..rng.usize(..=lines.len())].to_vec()
    };
    let attempts = Vec::from_iter((0..3).map(attempt));
    let mut run = Run::of_attempts(&attempts[..rng.usize(1..=3)]);
    run.state.push_withheld(rng.u64(..3));
    run
}

fn added(mut earlier: Run, later: &Run) -> Run {
    earlier.state += later.state.clone();
    earlier
}

#[test]
fn asking_after_every_record_changes_no_answer() {
    let lines = [short_session(), codex(100), gemini()].concat();
    let mut asked = Run::default();
    for (index, line) in lines.iter().enumerate() {
        let so_far = asked.print(format!("{line}\n")).summary();
        assert_eq!(so_far, Run::default().print(ndjson(&lines[..=index])).summary());
        assert_eq!(
            asked.state.usage().tokens().input,
            so_far["input_tokens"].as_u64().unwrap_or(0)
        );
    }
    assert_eq!(asked.summary()["tool_calls"], 7);
}

#[test]
fn the_figures_of_a_sum_are_the_sums_of_the_figures_however_it_is_bracketed() {
    let mut rng = fastrand::Rng::with_seed(16);
    for _ in 0..100 {
        let runs = [(); 3].map(|()| random_run(&mut rng));
        let [first, second, third] = runs.clone();
        let sum = added(added(first.clone(), &second), &third).summary();
        assert_eq!(sum, added(first, &added(second, &third)).summary());
        for key in SUMS {
            let figure = |summary: &Value| summary[key].as_f64().unwrap_or(0.0);
            let expected: f64 = runs.iter().map(|run| figure(&run.summary())).sum();
            assert!((figure(&sum) - expected).abs() < 1e-7, "{key}");
        }
    }
}

#[test]
fn like_items_join_and_the_later_run_has_the_last_word_and_goes_on() {
    let mut earlier = Run::of_attempts(&[short_session()]);
    earlier.print("error: lost job 17\nTraceback (most recent call last):\n");
    earlier.state.push_gap(1, Loss { reason: GapReason::Retention, lost: Some(2) });
    let mut later = Run::default();
    later.print(ndjson(&short_session()[..6])).print("error: lost job 18\n");
    later.state.push_gap(1, Loss { reason: GapReason::Retention, lost: Some(3) });

    let mut sum = added(earlier, &later);
    sum.print(ndjson(&[call("m9", "Bash", json!({}))]));
    let summary = sum.summary();
    assert_eq!(
        pick(&summary["tools"], &["name", "calls", "failed"]),
        json!([["Bash", 3, 2], ["Edit", 2, 0]])
    );
    assert_eq!(pick(&summary["files"], &["path", "edits"]), json!([["src/parse.rs", 2]]));
    let errors = json!([["error: lost job 17", 2], ["Traceback (most recent call last):", 1]]);
    assert_eq!(pick(&summary["errors"], &["text", "count"]), errors);
    assert_eq!(pick(&summary["gaps"], &["count", "lost"]), json!([[2, 5]]));
    assert_eq!(summary["last_message"]["text"], "I will run the tests.");
}
