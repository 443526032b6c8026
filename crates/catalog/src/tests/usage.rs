//! When usage counts, and that it counts once.

use testkit::pick;

use super::*;

const TEN: &str = "2026-03-04T10:00:00Z";

fn output_by(world: &World, key: &str, zone: &str) -> Value {
    pick(
        &json!(world.usage(&RunFilter::default(), &by(&[key], zone)).rows),
        &[key, "output_tokens"],
    )
}

/// A prompt and two answers of 100 tokens each, within a minute of that hour.
fn turn(session: &str, hour: u64) -> [Value; 3] {
    let at = |second| format!("2026-03-04T{hour}:00:{second:02}Z");
    [
        dated(session, &at(2), prompt("Go.")),
        dated(session, &at(3), say(hour * 10, 100, "One.")),
        dated(session, &at(4), say(hour * 10 + 1, 100, "Two.")),
    ]
}

/// The same turn as it is printed: only its result has the true count.
fn printed_turn(session: &str, hour: u64) -> [Value; 4] {
    let usage = json!({"input_tokens": 2000, "output_tokens": 200});
    [
        json!({"type": "system", "subtype": "init", "model": "claude-sonnet-4-5"}),
        say(hour * 10, 1, "One."),
        say(hour * 10 + 1, 1, "Two."),
        json!({"type": "result", "subtype": "success", "total_cost_usd": 0.5, "usage": usage}),
    ]
    .map(|line| printed(session, line))
}

#[test]
fn usage_falls_on_the_day_on_which_it_was_spent_in_any_zone() {
    let world = World::new();
    let times = ["2026-03-01T18:14:59Z", "2026-03-01T18:15:00Z", "2026-03-02T00:00:00Z"];
    let lines =
        (0..3).map(|nth| dated("s", times[nth], say(nth as u64, 10u64.pow(nth as u32), "Hi.")));
    world.writer("imported", &[], "2026-09-09T00:00:00Z").lines(lines).close();

    assert_eq!(output_by(&world, "day", "UTC0"), json!([["2026-03-01", 11], ["2026-03-02", 100]]));
    assert_eq!(
        output_by(&world, "day", "NPT-5:45"),
        json!([["2026-03-01", 1], ["2026-03-02", 110]])
    );
    assert_eq!(output_by(&world, "week", "UTC0"), json!([["2026-02-23", 11], ["2026-03-02", 100]]));
    assert_eq!(output_by(&world, "hour", "NPT-5:45")[1], json!(["2026-03-02T00:00:00+05:45", 10]));
    let filter = RunFilter {
        since: Some(time(times[1])),
        until: Some(time(times[2])),
        ..RunFilter::default()
    };
    assert_eq!(world.usage(&filter, &by(&[], "UTC0")).total.spent.output_tokens, Some(10));
}

#[test]
fn the_agents_own_cost_falls_on_the_turn_that_it_is_of() {
    let world = World::new();
    let mut run = world.writer("run", &[], TEN);
    run.start("go").lines(printed_turn("s", 10));
    run.time += 86_400 * SECOND;
    let mut second = printed_turn("s", 11);
    second[3]["total_cost_usd"] = json!(3.5);
    run.lines(second).exit(0).close();
    let rows = json!(world.usage(&RunFilter::default(), &by(&["day"], "UTC0")).rows);
    assert_eq!(pick(&rows, &["output_tokens", "cost_usd"]), json!([[200, 0.5], [200, 3.0]]));
}

#[test]
fn a_session_counts_once_however_it_arrived() {
    let world = World::new();
    let by_team = || output_by(&world, "label:team", "UTC0");
    world
        .writer("collected", &["team=none"], TEN)
        .lines([10, 11, 12, 13].map(|hour| turn("s", hour)).concat())
        .close();
    // Its first life ran with its output recorded, and the second was shipped with its file attached.
    world
        .writer("printed", &["team=a"], TEN)
        .start("go")
        .lines(printed_turn("s", 10))
        .exit(0)
        .close();
    let mut attached = world.writer("attached", &["team=b"], "2026-03-04T11:00:00Z");
    attached.start("go").lines(turn("s", 11)).exit(0).close();
    assert_eq!(by_team(), json!([["a", 200], ["none", 400], ["b", 200]]));

    // The third was killed before its result, so the file knows more.
    let mut killed = world.writer("killed", &["team=c"], "2026-03-04T12:00:00Z");
    killed.start("go").lines(&printed_turn("s", 12)[..3]);
    // The output of the fourth was saved, and recorded on another day.
    world.writer("saved", &["team=d"], "2026-04-01T00:00:00Z").lines(printed_turn("s", 13)).close();
    assert_eq!(by_team(), json!([["a", 200], ["d", 200], ["b", 200], ["none", 200]]));
    assert_eq!(output_by(&world, "day", "UTC0"), json!([["2026-03-04", 800]]));
    assert_eq!(
        world.usage(&of_streams(&["collected"]), &by(&[], "UTC0")).total.spent.output_tokens,
        Some(800)
    );
}

#[test]
fn a_fork_counts_only_its_own_answers() {
    let world = World::new();
    world.writer("parent", &["life=parent"], TEN).lines(turn("s", 10)).close();
    world
        .writer("fork", &["life=fork"], TEN)
        .lines([turn("t", 10), turn("t", 11), turn("t", 12)].concat())
        .close();
    assert_eq!(output_by(&world, "label:life", "UTC0"), json!([["fork", 400], ["parent", 200]]));
}

#[test]
fn totals_that_run_on_from_an_earlier_life_count_what_they_add() {
    let world = World::new();
    for (day, tokens) in [(4, 100), (5, 250)] {
        let usage = json!({"input_tokens": 10 * tokens, "output_tokens": tokens});
        let lines = [
            json!({"type": "thread.started", "thread_id": "t"}),
            json!({"type": "turn.completed", "usage": usage}),
        ];
        let mut run =
            world.writer(&format!("life{day}"), &[], &format!("2026-03-0{day}T10:00:00Z"));
        run.start("go").lines(lines).exit(0).close();
    }
    assert_eq!(output_by(&world, "day", "UTC0"), json!([["2026-03-04", 100], ["2026-03-05", 150]]));
}

#[test]
fn two_processes_count_twice_though_they_print_the_same() {
    let world = World::new();
    for (stream, at) in [("a", TEN), ("b", "2026-03-04T10:00:00.5Z")] {
        world.writer(stream, &[], at).start("go").lines(printed_turn("s", 10)).exit(0).close();
    }
    assert_eq!(output_by(&world, "agent", "UTC0"), json!([["claude", 400]]));
}

#[test]
fn a_price_that_is_set_after_indexing_counts() {
    let world = World::new();
    let mut line = dated("s", TEN, say(1, 1_000_000, "Hi."));
    line["message"]["model"] = json!("house-model");
    world.writer("run", &[], TEN).lines([line]).close();
    let total = |prices: Value| {
        let prices = serde_json::from_value(prices).unwrap();
        let catalog = Catalog::new(world.store.clone(), Some(world.store.catalog_dir()), prices);
        let usage =
            catalog.usage(&Asker::owner(), &RunFilter::default(), &by(&["repo"], "UTC0"), &ALL);
        pick(&json!(usage.unwrap().rows[0]), &["repo", "cost_usd", "unpriced_models"])
    };
    assert_eq!(total(json!({})), json!(["/work/shop", null, ["house-model"]]));
    assert_eq!(
        total(json!({"house-model": {"input": 0, "output": 2}})),
        json!(["/work/shop", 2.0, null])
    );
    assert_eq!(
        total(json!({"house-model": {"input": 0, "output": 3}})),
        json!(["/work/shop", 3.0, null])
    );
}

#[test]
fn subagents_whose_files_have_streams_of_their_own_each_count_once() {
    let world = World::new();
    let total = || world.usage(&RunFilter::default(), &by(&[], "UTC0")).total.spent.output_tokens;
    let subagents = [1, 2].map(|number| {
        let mut line = dated("s", "2026-03-04T10:00:03.5Z", say(number, number, "Found."));
        line["isSidechain"] = json!(true);
        line["uuid"] = json!(format!("of-{number}"));
        line
    });
    world.writer("one", &[], TEN).lines(&subagents[..1]).close();
    world.writer("two", &[], TEN).lines(&subagents[1..]).close();
    assert_eq!(total(), Some(3));
    world.writer("parent", &[], TEN).lines(turn("s", 10)).close();
    assert_eq!(total(), Some(203));
    world.writer("whole", &[], TEN).lines(turn("s", 10)).lines(&subagents).close();
    assert_eq!(total(), Some(203));
}
