//! An asker gets only what it reaches, and without content nothing that is drawn from its words.

use tailspool_journal::Reach;
use tailspool_query::Error;

use super::*;

const TEN: &str = "2026-03-04T10:00:00Z";

/// A run whose prompt, paths, tool output and errors all hold `secret`.
fn world_with(secret: &str) -> World {
    let world = World::new();
    let mut lines = [
        prompt(&format!("Fix {secret}")),
        call(
            1,
            "Edit",
            json!({"file_path": format!("/{secret}/a.rs"), "old_string": "a", "new_string": "b"}),
        ),
        outcome(1, false, "ok"),
        call(2, "Bash", json!({"command": secret})),
        outcome(2, true, &format!("error: {secret} is missing")),
    ]
    .map(|line| dated("s", TEN, line));
    lines.iter_mut().for_each(|line| line["cwd"] = json!(format!("/{secret}")));
    let mut run = world.writer("run", &["team=a"], TEN);
    let place = ["repo", "remote", "branch"].map(|key| format!("{key}=/{secret}"));
    run.event("git", "git_started", "", &place.each_ref().map(String::as_str));
    run.start(secret).event("sessions", "session_attached", "", &[&format!("cwd=/{secret}")]);
    run.lines(lines).lines([format!("error: {secret} crashed")]);
    run.lines(["2026-03-04T10:00:00Z ERROR db: plum refused"]).exit(1).close();
    world
}

fn all_answers(world: &World, asker: &Asker<'_>, word: &str) -> String {
    let (catalog, filter) = (&world.catalog, &RunFilter::default());
    let regex = SearchText::Regex(word.into());
    format!(
        "{:#?}",
        (
            catalog.runs(asker, filter, &ALL),
            catalog.usage(asker, filter, &by(&["repo", "model"], "UTC0"), &ALL),
            catalog.failures(asker, filter, &ALL),
            [words(word), regex].map(|it| catalog.search(
                asker,
                filter,
                &it,
                &PageLimit { items: 1, ..ALL }
            )),
        )
    )
}

#[test]
fn without_content_no_answer_depends_on_the_words_of_content() {
    let (one, other) = (world_with("kiwi"), world_with("lime"));
    for word in ["kiwi", "plum", "agent"] {
        let answers = all_answers(&one, &without_content(), word);
        assert_eq!(answers, all_answers(&other, &without_content(), word));
        assert!(!answers.contains("kiwi") && answers.contains("claude-sonnet-4-5"), "{answers}");
        assert_ne!(
            all_answers(&one, &Asker::owner(), word),
            all_answers(&other, &Asker::owner(), word)
        );
    }

    let (catalog, asker, all) = (&one.catalog, &without_content(), RunFilter::default);
    let run = json!(catalog.runs(asker, &all(), &ALL).unwrap().runs[0]);
    let keys = ["command", "outcome", "output_tokens", "failed_tool_calls"];
    assert_eq!(testkit::pick(&run, &keys), json!(["agent", "failed", 20, 1]));
    let groups = catalog.failures(asker, &all(), &ALL).unwrap().failures;
    let texts = Vec::from_iter(groups.iter().map(|group| group.text.as_str()));
    assert_eq!(
        texts,
        ["exit status 1", "2026-03-04T10:00:00Z ERROR db: plum refused", "Bash failed"]
    );
    assert_eq!(catalog.search(asker, &all(), &words("plum"), &ALL).unwrap().matches.len(), 1);
}

#[test]
fn without_content_no_filter_tells_of_a_path_or_an_error() {
    let world = world_with("kiwi");
    let runs = |filter| world.catalog.runs(&without_content(), &filter, &ALL);
    let all = RunFilter::default;
    for path in ["a.rs", "absent.rs"].map(|path| Some(path.to_owned())) {
        assert!(matches!(runs(RunFilter { file: path.clone(), ..all() }), Err(Error::Denied(_))));
        assert!(matches!(runs(RunFilter { repo: path, ..all() }), Err(Error::Denied(_))));
    }
    let groups = world.catalog.failures(&Asker::owner(), &all(), &ALL).unwrap().failures;
    assert_eq!(groups.len(), 4);
    for group in groups {
        let found = runs(RunFilter { failure: Some(group.id), ..all() }).unwrap().runs;
        assert_eq!(found.is_empty(), group.text.contains("kiwi"), "{}", group.text);
    }
}

#[test]
fn what_is_out_of_reach_changes_no_answer() {
    let reach = Reach { globs: vec!["r*".parse().unwrap()], selector: pairs(&["team=a"]) };
    let asker = Asker { reach: &reach, ..Asker::owner() };
    let world = world_with("kiwi");
    let before = all_answers(&world, &asker, "kiwi");
    let copy = dated("s", TEN, call(1, "Bash", json!({"command": "kiwi"})));
    for (stream, labels) in [
        ("rival", &["team=b"][..]),
        ("other", &["team=a"]),
        ("removed", &["team=b"]),
        ("run.exec-1", &["tailspool.run=run"]),
    ] {
        world.writer(stream, labels, "2026-03-01T00:00:00Z").start("kiwi").lines([&copy]).exit(1);
    }
    world.store.remove(&name("removed"), true).unwrap();
    assert_ne!(all_answers(&world, &Asker::owner(), "kiwi"), before);
    assert_eq!(all_answers(&world, &asker, "kiwi"), before);
}
