use serde_json::{Value, json};
use testkit::pick;
use testkit::scripted::{answer, call, prompt};

use super::summary_of;

#[derive(Clone)]
struct Step {
    input: Value,
    content: Value,
    failed: bool,
    subagent: Option<&'static str>,
}

fn step(command: &str, output: &str) -> Step {
    Step {
        input: json!({"command": command}),
        content: json!(output),
        failed: false,
        subagent: None,
    }
}

fn lines(steps: impl IntoIterator<Item = Step>, seconds_apart: i64) -> Vec<Value> {
    let of_step = |(nth, step): (i64, Step)| {
        let id = &format!("m{nth}");
        let mut lines = [call(id, "Bash", step.input), answer(id, step.failed, "")];
        lines[1]["message"]["content"][0]["content"] = step.content;
        for line in &mut lines {
            line["timestamp"] = json!(1_700_000_000_000 + nth * seconds_apart * 1000);
            line["parent_tool_use_id"] = json!(step.subagent);
        }
        lines
    };
    (0..).zip(steps).flat_map(of_step).collect()
}

/// Each loop's calls and count.
fn loops_in(steps: impl IntoIterator<Item = Step>, seconds_apart: i64) -> Value {
    let summary = summary_of(&lines(steps, seconds_apart));
    summary.get("loops").map_or(json!([]), |loops| pick(loops, &["calls", "count"]))
}

#[test]
fn a_cycle_of_up_to_five_calls_is_a_loop_at_its_fifth_round() {
    for length in 1..=6 {
        let cycle =
            |steps| (0..length).map(|nth| step(&format!("c{nth}"), "no")).cycle().take(steps);
        assert_eq!(loops_in(cycle(5 * length - 1), 1), json!([]));
        let calls = Vec::from_iter((0..length).map(|nth| format!("Bash c{nth}")));
        let expected = if length <= 5 { json!([[calls, 12]]) } else { json!([]) };
        assert_eq!(loops_in(cycle(12 * length), 1), expected);
    }
}

#[test]
fn times_ids_and_remarks_are_ignored() {
    for filler in [String::new(), "a line of a long report\n".repeat(2000)] {
        let again = |nth: u64| Step {
            input: json!({"command": "make", "description": format!("Try {nth}")}),
            ..step("", &format!("at 10:0{nth}:00\n{filler}failed in {}ms, pid {nth}", nth * 400))
        };
        assert_eq!(loops_in((0..5).map(again), 1), json!([[["Bash make"], 5]]));
    }
}

#[test]
fn any_progress_is_no_loop() {
    let picture = |nth| json!([{"type": "image", "source": {"data": format!("AAA{nth}")}}]);
    let report = "a line of a long report\n".repeat(2000);
    let changes: [&dyn Fn(u64) -> Step; 4] = [
        &|nth| step("status", &format!("{nth} of 9 done")),
        &|nth| step("log", &format!("{report}step {nth}")),
        &|nth| Step { input: json!({"file_path": "a", "new_string": nth}), ..step("", "Updated.") },
        &|nth| Step { content: picture(nth), ..step("screenshot", "") },
    ];
    for change in changes {
        assert_eq!(loops_in((0..9).map(change), 1), json!([]));
    }
}

#[test]
fn slow_polling_is_spared() {
    let failing = Step { failed: true, ..step("curl ci", "refused") };
    for (poll, seconds_apart, is_loop) in [
        (step("gh run view", "pending"), 10, false),
        (step("gh run view", "pending"), 4, true),
        (step("sleep 5; gh run view", "pending"), 6, false),
        (step("sleep 0.1; gh run view", "pending"), 1, true),
        (failing.clone(), 20, true),
        (failing, 30, false),
    ] {
        let found = loops_in(vec![poll.clone(); 9], seconds_apart);
        assert_eq!(found != json!([]), is_loop, "{} every {seconds_apart} s", poll.input);
    }
}

#[test]
fn each_subagent_is_judged_apart() {
    let by = |subagent, step| Step { subagent: Some(subagent), ..step };
    let one_each = ["a", "b", "c", "d", "e", "f"].map(|name| by(name, step("ls", "src")));
    assert_eq!(loops_in(one_each, 1), json!([]));
    let beside_work =
        (0..5).flat_map(|nth| [by("a", step("ls", "src")), step(&format!("c{nth}"), "")]);
    let summary = summary_of(&lines(beside_work, 1));
    assert_eq!(pick(&summary["loops"], &["count", "subagent", "seq"]), json!([[5, true, 1]]));
}

#[test]
fn what_a_person_asks_for_again_is_no_loop() {
    let mut lines = lines(vec![step("git status", "clean"); 8], 1);
    lines.insert(8, prompt("Look again"));
    assert_eq!(summary_of(&lines).get("loops"), None);
}
