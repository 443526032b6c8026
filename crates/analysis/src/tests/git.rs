//! The repository's events.

use super::*;

fn run_in(repo: &str, heads: [&str; 2], changes: &[(&str, u64)]) -> Run {
    let mut run = Run::default();
    let mut event = |reason: &str, text: &str, fields: &[&str]| {
        run.event("git", reason, Level::Info, text, fields);
    };
    let [before, after] = heads.map(|head| format!("head={head}"));
    let repo = &format!("repo={repo}");
    event("git_started", "", &[repo, "branch=main", &before]);
    event("git_commit", "Mend it", &[&format!("id={}", heads[1])]);
    for (path, added) in changes {
        let fields = [&*format!("path={path}"), &format!("added={added}"), "status=modified"];
        event("git_change", "", &fields);
    }
    event("git_finished", "", &[repo, "branch=main", &after]);
    run
}

#[test]
fn runs_add_up_by_repository_and_path() {
    let mut sum = run_in("/other", ["0", "1"], &[("a", 7)]);
    sum.state += run_in("/shop", ["a", "b"], &[("a", 1), ("b", 2)]).state;
    sum.state += run_in("/shop", ["b", "c"], &[("a", 4)]).state;
    sum.state += Run::default().state;
    let git = &sum.summary()["git"];
    let changes = git["changes"].as_array().unwrap().iter();
    let changes = Value::from_iter(changes.map(|it| json!([it["path"], it["added"]])));
    assert_eq!(changes, json!([["/other/a", 7], ["a", 5], ["b", 2]]));
    assert_eq!(
        json!([git["repo"], git["head_before"], git["head_after"]]),
        json!(["/shop", "a", "c"])
    );
    assert_eq!((git["commits"].as_array().unwrap().len(), &git["added"]), (3, &json!(14)));
}

#[test]
fn a_run_whose_end_was_never_read_is_partial_once_it_is_over() {
    let mut run = Run::default();
    run.event("git", "git_started", Level::Info, "", &["repo=/shop"]);
    assert!(!run.state.summary(StreamEnd { state: StreamState::Running, run: None }).partial);
    assert_eq!(run.summary()["partial_reasons"], json!(["git"]));
}

#[test]
fn a_small_budget_keeps_the_largest_changes_and_the_whole_counts() {
    let paths = Vec::from_iter((1..=300).map(|added| (format!("file{added:03}"), added)));
    let changes = Vec::from_iter(paths.iter().map(|(path, added)| (&**path, *added)));
    let run = run_in("/shop", ["a", "b"], &changes);
    let json = run.state.summary(StreamEnd { state: StreamState::Idle, run: None }).to_json(1024);
    assert!(json.len() <= 1024);
    let summary: Value = serde_json::from_slice(&json).unwrap();
    let listed = summary["git"]["changes"].as_array().unwrap();
    assert_eq!(listed.last().unwrap()["path"], "file300");
    assert_eq!(summary["omitted"]["changes"], 300 - listed.len());
    assert_eq!(summary["git"]["added"], 45_150);
}
