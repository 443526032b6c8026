//! Where runs begin and end, the filters, and failures.

use testkit::pick;

use super::*;
use crate::FailureKind;

const MORNING: &str = "2026-03-04T08:00:00Z";

fn listed(world: &World, filter: RunFilter) -> Vec<String> {
    world.runs(&filter).iter().map(|run| format!("{} {}", run.stream, run.first_seq)).collect()
}

#[test]
fn a_stream_holds_several_runs_and_each_has_its_summary() {
    let world = World::new();
    world.writer("job", &[], MORNING).start("one").lines(["first"]).exit(1).close();
    world.writer("job", &[], "2026-03-04T09:00:00Z").start("killed");
    let mut third = world.writer("job", &[], "2026-03-04T10:00:00Z");
    third.event("git", "git_started", "", &["repo=/work/shop", "branch=main"]);
    third.start("three");

    let keys = ["first_seq", "last_seq", "outcome", "repo"];
    let expected = json!([
        [6, 7, "running", "/work/shop"],
        [4, 5, "interrupted", null],
        [1, 3, "failed", null]
    ]);
    assert_eq!(pick(&json!(world.runs(&RunFilter::default())), &keys), expected);
    for (at, first_seq) in [(1, 1), (3, 1), (4, 4), (5, 4), (6, 6), (7, 6)] {
        let summary = world.summary("job", Some(at)).unwrap();
        assert_eq!(
            (summary.first_seq, summary.earlier_runs),
            (first_seq, first_seq > 1),
            "at {at}"
        );
    }
    assert_eq!(world.summary("job", None).unwrap().first_seq, 6);
    assert!(world.summary("job", Some(8)).unwrap_err().to_string().contains("no record 8"));
}

#[test]
fn each_life_of_a_container_or_a_pod_is_a_run_and_a_plain_log_is_none() {
    let world = World::new();
    let mut docker = world.writer("web", &[], MORNING);
    for (id, restarts) in [
        ("container=a", "restarts=0"),
        ("container=a", "restarts=1"),
        ("container=b", "restarts=0"),
    ] {
        docker.event("docker", "started", "", &[id, restarts, "image=web"]);
        docker.event("docker", "exited", "", &[id, "code=0"]);
    }
    let mut pod = world.writer("pod", &[], "2026-03-04T09:00:00Z");
    for uid in ["uid=1", "uid=2"] {
        pod.event("pod", "pod_created", "", &[uid]);
        pod.event("app", "started", "", &[uid, "restarts=0"]);
        pod.event("sidecar", "started", "", &[uid, "restarts=0"]);
    }
    world.writer("access.log", &[], MORNING).lines(["GET /cart"]).close();
    world.writer("tailspool.audit", &[], MORNING).start("cart").close();
    assert_eq!(listed(&world, RunFilter::default()), ["pod 4", "pod 1", "web 5", "web 1"]);
    assert_eq!(pick(&json!(world.search("cart").runs), &["stream"]), json!([["access.log"]]));
}

#[test]
fn the_filters_choose_runs() {
    let world = World::new();
    let edit = call(
        1,
        "Edit",
        json!({"file_path": "./src/../src/cart.rs", "old_string": "a", "new_string": "b"}),
    );
    let session =
        [dated("s", MORNING, edit), dated("s", "2026-03-04T08:30:00Z", outcome(1, false, "ok"))];
    world.writer("session", &["team=a"], "2026-06-01T00:00:00Z").lines(session).close();
    let mut run = world.writer("run", &["team=b"], "2026-03-05T08:00:00Z");
    run.start("go").event("git", "git_started", "", &["repo=/srv/app"]);
    run.event("git", "git_change", "", &["path=src/cart.rs", "from=old.rs", "status=renamed"]);
    run.exit(2).close();

    let all = RunFilter::default;
    let file = |path: &str| RunFilter { file: Some(path.into()), ..all() };
    for (filter, expected) in [
        (file("src/cart.rs"), &["run 1", "session 1"][..]),
        (file("/work/shop/./src/cart.rs"), &["session 1"]),
        (file("../app/old.rs"), &["run 1"]),
        (file("art.rs"), &[]),
        (
            RunFilter { file_aliases: vec!["/srv/app/old.rs".into()], ..file("/link/old.rs") },
            &["run 1"],
        ),
        (RunFilter { repo: Some("shop".into()), ..all() }, &["session 1"]),
        (RunFilter { failed: true, ..all() }, &["run 1"]),
        (RunFilter { outcomes: vec!["succeeded".into()], ..all() }, &[]),
        (RunFilter { agents: vec!["claude".into()], ..all() }, &["session 1"]),
        (RunFilter { model: Some("claude-sonnet-4-5".into()), ..all() }, &["session 1"]),
        (RunFilter { labels: pairs(&["team=b"]), ..all() }, &["run 1"]),
        (RunFilter { since: Some(time("2026-03-04T08:30:01Z")), ..all() }, &["run 1"]),
        (RunFilter { until: Some(time("2026-03-04T08:10:00Z")), ..all() }, &["session 1"]),
        (of_streams(&["s*"]), &["session 1"]),
    ] {
        assert_eq!(listed(&world, filter.clone()), expected, "{filter:?}");
    }
}

#[test]
fn pages_of_runs_lose_none_when_a_run_is_added() {
    let world = World::new();
    for stream in ["a", "b", "c"] {
        world.writer(stream, &[], MORNING).start("go").exit(0).close();
    }
    let page = |cursor| {
        world.catalog.runs(
            &Asker::owner(),
            &RunFilter::default(),
            &PageLimit { cursor, items: 2, ..ALL },
        )
    };
    let first = page(None).unwrap();
    world.writer("newer", &[], "2026-03-05T00:00:00Z").start("go").close();
    let second = page(first.cursor).unwrap();
    assert_eq!(
        pick(&json!([first.runs, second.runs].concat()), &["stream"]),
        json!([["a"], ["b"], ["c"]])
    );
    assert_eq!(second.cursor, None);
    assert!(page(Some("1~2".into())).is_err());
}

#[test]
fn failures_are_grouped_across_runs_by_their_own_times() {
    let world = World::new();
    for (day, stream) in [(4, "a"), (5, "b"), (6, "c")] {
        let mut run = world.writer(stream, &[], &format!("2026-03-0{day}T08:00:00Z"));
        run.start("go")
            .lines((0..day * 40).map(|port| format!("ERROR connection refused on port {port}")));
        if day > 4 {
            let lines = [
                call(day, "Bash", json!({"command": "make"})),
                outcome(day, true, "make: *** No rule"),
            ];
            run.lines(lines.map(|line| printed(stream, line)));
        }
        run.exit(i32::from(day == 6) * 3).close();
    }
    let failures = |filter: &RunFilter| {
        world.catalog.failures(&Asker::owner(), filter, &ALL).unwrap().failures
    };
    let groups = failures(&RunFilter::default());
    let expected = json!([
        ["error", "ERROR connection refused on port 239", 3, 600, "c", 241],
        ["tool", "make: *** No rule", 2, 2, "c", 243],
        ["cause", "exit status 3", 1, 1, "c", 244],
    ]);
    assert_eq!(pick(&json!(groups), &["kind", "text", "runs", "count", "stream", "seq"]), expected);
    assert_eq!(time(&groups[0].first_seen), time(MORNING) + 2 * SECOND);
    assert_eq!(time(&groups[0].last_seen), time("2026-03-06T08:04:01Z"));

    let lately =
        failures(&RunFilter { since: Some(time("2026-03-06T08:03:52Z")), ..RunFilter::default() });
    assert_eq!((lately[0].kind, lately[0].runs, lately[0].count), (FailureKind::Error, 1, 10));
    let mut refused = world.writer("d", &[], "2026-03-07T08:00:00Z");
    refused.start("go").exit(1).event(
        SUPERVISOR,
        "gave_up",
        "",
        &["cause=fatal", "signature=no_credit"],
    );
    assert_eq!(failures(&of_streams(&["d"]))[0].text, "no_credit");
    let of_tool = RunFilter { failure: Some(groups[1].id.clone()), ..RunFilter::default() };
    assert_eq!(listed(&world, of_tool), ["c 1", "b 1"]);
}

#[test]
fn old_and_frequent_failures_are_counted_exactly_between_any_times() {
    let world = World::new();
    let mut run = world.writer("run", &[], MORNING);
    run.start("go");
    // Each call is long before its result.
    run.lines(
        (0..100).map(|nth| printed("s", call(nth, "Bash", json!({"command": nth.to_string()})))),
    );
    let mut times = Vec::new();
    for nth in 0..200 {
        if nth % 2 == 0 {
            run.line(printed("s", outcome(nth / 2, true, "make: *** No rule")));
            times.push((FailureKind::Tool, run.time));
        }
        run.line("2026-03-04T10:00:00Z ERROR db: refused");
        times.push((FailureKind::Error, run.time));
    }
    run.exit(0).close();

    for (since, until) in [(3, 299), (10, 11), (11, 12), (41, 170), (100, 104)] {
        let (since, until) = (Some(times[since].1), Some(times[until].1));
        let filter = RunFilter { since, until, ..RunFilter::default() };
        for asker in [Asker::owner(), without_content()] {
            let groups = world.catalog.failures(&asker, &filter, &ALL).unwrap().failures;
            for kind in [FailureKind::Error, FailureKind::Tool] {
                let within =
                    times.iter().filter(|it| it.0 == kind && filter.overlaps((it.1, it.1)));
                let within = Vec::from_iter(within.map(|it| it.1));
                let expected = within.last().map(|last| (within.len() as u64, within[0], *last));
                let group = groups.iter().find(|group| group.kind == kind);
                let found = group.map(|it| (it.count, time(&it.first_seen), time(&it.last_seen)));
                assert_eq!(found, expected, "{kind:?} {filter:?}");
            }
        }
    }
}

#[test]
fn one_error_is_one_group_whatever_its_tool_is_called() {
    let world = World::new();
    for (stream, tools) in [("a", &["Bash", "Shell"][..]), ("b", &["exec_command"])] {
        let mut run = world.writer(stream, &[], MORNING);
        for (nth, tool) in (0..).zip(tools) {
            let lines = [call(nth, tool, json!({})), outcome(nth, true, "make: *** No rule")];
            run.lines(lines.map(|line| printed(stream, line)));
        }
        run.close();
    }
    let groups =
        |asker| world.catalog.failures(&asker, &RunFilter::default(), &ALL).unwrap().failures;
    let keys = ["tool", "runs", "count"];
    assert_eq!(pick(&json!(groups(Asker::owner())), &keys), json!([["Shell", 2, 3]]));
    assert_eq!(groups(without_content()).len(), 3);
}
