//! What a search finds, how it shows that, and what it says that it could not search.

use std::time::Instant;

use super::*;

const MORNING: &str = "2026-03-04T08:00:00Z";

fn shown(page: &SearchPage) -> Vec<String> {
    page.matches
        .iter()
        .map(|it| format!("{}[{}]{}", it.excerpt[0], it.excerpt[1], it.excerpt[2]))
        .collect()
}

#[test]
fn text_is_found_as_people_see_it() {
    let world = World::new();
    let mut writer = world.writer("log", &[], MORNING);
    writer.lines([
        r#"{"a":1,"out":"first\ndie Gr\u00f6\u00dfe ist 3\nlast"}"#,
        r#"{"out":"{\"body\":\"eine Ma\\u00dfe mehr\"}"}"#,
        "test \x1b[1mrounds\x1b[0m ... \x1b[31mFAIL\x1b[0mED",
        r"copied to C:\new\table",
        r#"{"level":"info","msg":"paid","request_id":"9f3c-77"}"#,
        "a => b",
    ]);
    writer.event("app", "deployed", "v2", &["region=north"]);
    for (text, expected) in [
        ("GRÖSSE IST", "die [Größe ist] 3"),
        ("maße", "eine [Maße] mehr"),
        ("rounds failed", "test [rounds ... FAILED]"),
        ("table", r"copied to C:\new\[table]"),
        ("9F3C-77", "request_id: [9f3c-77] (paid)"),
        ("=>", "a [=>] b"),
        ("deployed", "[deployed] v2 region=north"),
        ("north", "deployed v2 region=[north]"),
    ] {
        assert_eq!(shown(&world.search(text)), [expected], "{text}");
    }
    for absent in ["ndie", "u00f6", "round", "fail", "ist größe"] {
        assert_eq!(shown(&world.search(absent)), [""; 0], "{absent}");
    }
    let regex = |text: &str| {
        world.catalog.search(
            &Asker::owner(),
            &RunFilter::default(),
            &SearchText::Regex(text.into()),
            &ALL,
        )
    };
    assert_eq!(shown(&regex(r"^die Gr.ße").unwrap()), ["[die Größe] ist 3"]);
    assert_eq!(shown(&regex(r"L+ED$").unwrap()), ["test rounds ... FAI[LED]"]);
    assert!(regex("(").is_err() && regex("").is_err());
}

#[test]
fn a_phrase_is_found_once_anywhere_in_a_huge_line() {
    let world = World::new();
    let mut writer = world.writer("log", &[], MORNING);
    // Around the end of a part, and around the end of a piece.
    let places = [
        MAX_TEXT_BYTES - 5,
        17 * MAX_TEXT_BYTES - 20,
        16 * MAX_TEXT_BYTES - 5,
        40 * MAX_TEXT_BYTES + 9,
    ];
    let mut line = "lorem ipsum ".repeat(300_000);
    for (nth, place) in places.iter().enumerate() {
        line.replace_range(*place..place + 16, &format!(" needle{nth} found  "));
    }
    writer.line(line);
    for (nth, place) in places.iter().enumerate() {
        let matches = world.search(&format!("needle{nth} found")).matches;
        let seqs = Vec::from_iter(matches.iter().map(|it| it.record.seq.unwrap() as usize));
        assert_eq!(seqs, [place / MAX_TEXT_BYTES + 1]);
    }
    assert_eq!(world.search("lorem").matches.len(), 1);
}

#[test]
fn what_an_agent_stores_several_times_is_one_match_and_ordinary_lines_are_each_one() {
    let world = World::new();
    let progress = json!({"type": "progress", "data": {"output": "disk is full"}});
    let lines = [outcome(1, true, "disk is full"), progress.clone(), progress];
    let mut writer = world.writer("run", &[], MORNING);
    writer.lines(lines.map(|line| dated("s", MORNING, line))).lines([
        "disk: 1",
        "disk: 1",
        "disk is full",
    ]);
    let seqs = Vec::from_iter(world.search("disk").matches.iter().map(|it| it.record.seq.unwrap()));
    assert_eq!(seqs, [5, 4, 1]);
    writer.lines(
        [call(2, "Bash", json!({})), outcome(2, false, "")].map(|line| dated("s", MORNING, line)),
    );
    assert_eq!(world.search(&format!("toolu_{:020}", 2)).matches.len(), 2);
}

#[test]
fn a_kept_tool_result_is_searched_under_its_run() {
    let world = World::new();
    world.writer("job", &["team=a"], MORNING).start("one").exit(1).close();
    world.writer("job", &[], "2026-03-04T09:00:00Z").start("two").exit(0).close();
    let labels = ["tailspool.run=job", "tailspool.tool=make"];
    let usage = printed("s", say(1, 5, "ERROR linker missing"));
    world.writer("job.exec-make-1", &labels, "2026-03-04T08:00:01Z").lines([usage]).close();

    for filter in [
        RunFilter { failed: true, labels: pairs(&["team=a"]), ..of_streams(&["job"]) },
        RunFilter::default(),
    ] {
        let page = world.catalog.search(&Asker::owner(), &filter, &words("linker"), &ALL).unwrap();
        let found =
            Vec::from_iter(page.matches.iter().map(|it| (it.stream.as_str(), it.run.clone())));
        assert_eq!(found, [("job.exec-make-1", Some(("job".into(), 1)))]);
        assert_eq!((page.runs[0].stream.as_str(), page.runs[0].first_seq), ("job", 1));
    }
    assert_eq!(world.runs(&RunFilter::default()).len(), 2);
    assert_eq!(world.usage(&RunFilter::default(), &by(&["day"], "UTC0")).total.runs, 0);
}

#[test]
fn an_answer_says_what_it_could_not_search() {
    let world = World::new();
    world.writer("killed", &[], MORNING).start("go");
    for stream in ["gone", "broken", "whole"] {
        world.writer(stream, &[], MORNING).start("go").lines(["hello"]).exit(0).close();
    }
    world.store.remove(&name("gone"), false).unwrap();
    for file in fs::read_dir(world.store.stream_dir(&name("broken"))).unwrap() {
        fs::write(file.unwrap().path(), "rubbish").unwrap();
    }
    let coverage = |asker: &Asker<'_>, filter| {
        json!(world.catalog.search(asker, &filter, &words("absent"), &ALL).unwrap().coverage)
    };
    let keys =
        ["runs", "runs_with_gaps", "removed_streams", "unreadable_streams", "withheld_records"];
    assert_eq!(
        testkit::pick(&coverage(&without_content(), RunFilter::default()), &keys),
        json!([2, 1, 1, 1, 1])
    );
    assert_eq!(
        testkit::pick(&coverage(&Asker::owner(), of_streams(&["whole"])), &keys),
        json!([1, 0, 0, 0, 0])
    );
}

#[test]
fn with_no_time_each_page_still_gets_somewhere() {
    let world = World::new();
    for stream in ["a", "b"] {
        world
            .writer(stream, &[], MORNING)
            .lines((0..150).map(|nth| format!("request {nth} done")))
            .close();
    }
    let asker = Asker { deadline: Some(Instant::now()), ..Asker::owner() };
    let ask = |cursor| {
        let limit = PageLimit { cursor, bytes: 300, ..ALL };
        world.catalog.search(&asker, &RunFilter::default(), &words("done"), &limit).unwrap()
    };
    let unread = (0..100).take_while(|_| ask(None).coverage.unread_streams > 0).count();
    assert!((2..100).contains(&unread), "{unread}");
    let pages = Vec::from_iter(std::iter::successors(Some(ask(None)), |page| {
        Some(ask(Some(page.cursor.clone()?)))
    }));
    assert!(pages.iter().all(|page| page.matches.len() <= 23));
    let all = Vec::from_iter(pages.iter().flat_map(shown));
    assert_eq!((all.len(), all), (300, shown(&world.search("done"))));
}

#[test]
fn a_session_that_was_recorded_later_is_searched_by_its_own_times() {
    let world = World::new();
    let progress = json!({"type": "progress", "data": {"output": "tax is due"}});
    let lines = [
        dated("s", MORNING, prompt("Fix the tax.")),
        dated("s", "2026-03-05T08:00:00Z", say(1, 5, "The tax is right.")),
        dated("s", "2026-03-05T08:00:01Z", progress),
    ];
    world.writer("imported", &[], "2026-09-09T00:00:00Z").lines(lines).close();
    let found = |since: Option<&str>, until: Option<&str>| {
        let filter =
            RunFilter { since: since.map(time), until: until.map(time), ..RunFilter::default() };
        let page = world.catalog.search(&Asker::owner(), &filter, &words("tax"), &ALL).unwrap();
        Vec::from_iter(page.matches.iter().map(|it| it.record.seq.unwrap()))
    };
    assert_eq!(found(None, Some("2026-03-05T00:00:00Z")), [1]);
    assert_eq!(found(Some("2026-03-05T00:00:00Z"), Some("2026-04-01T00:00:00Z")), [3, 2]);
    assert_eq!(found(Some("2026-04-01T00:00:00Z"), None), [0; 0]);
}
