//! The comment, as GitHub's own renderer reads it.

use std::fs;

use serde_json::{Value, json};
use testkit::scripted::{answer, call, prompt, say};
use testkit::tools::python;
use testkit::{Sandbox, numbered, output_of, support_file};

use super::{HOSTILE, report, run_printing, session_saying};

const OUR_TAGS: &str = "h3 p strong em ul li code pre details summary table thead tbody tr th td";

/// Of each: its tags, and its text within code and outside it.
fn rendered(sandbox: &Sandbox, reports: &[String]) -> Option<Vec<Value>> {
    let mut python = sandbox.program(python()?);
    python.arg(support_file("reports/gfm.py"));
    for (nth, report) in reports.iter().enumerate() {
        fs::write(sandbox.path(&format!("{nth}.md")), report).unwrap();
        python.arg(format!("{nth}.md"));
    }
    Some(output_of(&mut python, b"").exits(0).json())
}

#[test]
fn recorded_text_makes_no_element_mention_or_reference_at_any_size() {
    let sandbox = Sandbox::new();
    let ticks = [80, 81, 255, 300, 1001].map(|count| "`".repeat(count) + "\n<b>EVIL</b> ").concat();
    let texts = HOSTILE.map(String::from).into_iter().chain([HOSTILE.concat(), ticks]);
    let mut reports = Vec::new();
    for text in texts {
        run_printing(&sandbox, &session_saying(&text));
        reports.extend(
            ["60000", "1500"].map(|max| report(&sandbox, "markdown", &["--max-bytes", max])),
        );
    }
    let Some(pages) = rendered(&sandbox, &reports) else { return };
    assert_eq!(pages.len(), reports.len());
    for (page, report) in pages.iter().zip(&reports) {
        let tags =
            Vec::from_iter(page["tags"].as_array().unwrap().iter().filter_map(Value::as_str));
        assert!(tags.iter().all(|tag| OUR_TAGS.split(' ').any(|ours| ours == *tag)), "{report}");
        assert_eq!(tags.iter().filter(|&&tag| tag == "table").count(), 1, "{report}");
        let prose = page["prose"].as_str().unwrap();
        assert!(!prose.contains("EVIL") && !prose.contains(['@', '#', '`']), "{report}");
        assert!(page["code"].as_str().unwrap().contains("EVIL"), "{report}");
    }
}

#[test]
fn it_keeps_within_its_size_and_counts_what_it_leaves_out() {
    let sandbox = Sandbox::new();
    let mut lines = vec![prompt("The task")];
    for nth in 0..300 {
        let file = json!({"file_path": format!("src/{nth}.rs"), "content": numbered(1..=40)});
        lines.extend([
            call(&format!("{nth}"), "Write", file),
            answer(&format!("{nth}"), false, "é"),
        ]);
    }
    lines.push(say("end", "The answer"));
    run_printing(&sandbox, &lines);
    let whole = report(&sandbox, "markdown", &["--max-bytes", "1MiB"]);
    assert!(!whole.to_lowercase().contains("left out") && whole.matches("```diff").count() == 300);
    let rows = |report: &str| {
        report.split_once(">Conversation<").unwrap().1.split("```").nth(1).unwrap().lines().count()
    };

    let comment = report(&sandbox, "markdown", &[]);
    assert!((55_000..=60_000).contains(&comment.len()), "{}", comment.len());
    let (diffs, lines) =
        (300 - comment.matches("```diff").count(), rows(&whole) - (rows(&comment) - 1));
    let left_out =
        format!("{diffs} diffs, {},{:03} lines of the conversation.", lines / 1000, lines % 1000);
    assert!(comment.lines().last().unwrap().contains(&left_out), "not {left_out}: {comment}");
    assert!(comment.contains("> The task") && comment.contains("● The answer"));

    for max_bytes in [512, 700, 1000, 2000, 3000, 10_000] {
        let small = report(&sandbox, "markdown", &["--max-bytes", &max_bytes.to_string()]);
        assert!(small.len() <= max_bytes && small.contains("Left out to fit"), "{small}");
        assert!(small.starts_with("### ✅ Succeeded: `s`"), "{small}");
    }
}
