//! A page fits its budget and makes progress, and pages join to the stream.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustix::process::Signal;
use serde_json::{Value, json};
use testkit::http::{TEXT, cursor, records_of, texts};
use testkit::{TestServer, noise, numbered, wait_until};

/// The bytes that the records stand for. Pieces must follow one another exactly.
fn joined(records: &[Value]) -> Vec<u8> {
    let (mut bytes, mut last) = (Vec::new(), (0, 0));
    for record in records {
        let text = match record["bytes"].as_str() {
            Some(exact) => BASE64_STANDARD.decode(exact).unwrap(),
            None => record["text"].as_str().unwrap().into(),
        };
        let place = (record["seq"].as_u64().unwrap(), record["offset"].as_u64().unwrap_or(0));
        assert!(place == last || place == (last.0 + 1, 0), "{place:?} after {last:?}");
        last = (place.0, place.1 + text.len() as u64);
        bytes.extend(text);
        bytes.extend(record["partial"].is_null().then_some(b'\n'));
    }
    bytes
}

/// All that lies before the stream's end, by pages that go back.
fn backwards(server: &TestServer, stream: &str, rest: &str, max_bytes: usize) -> Vec<Value> {
    let mut pages = vec![server.page(stream, &format!("tail=0&{rest}")).ok()];
    while let Some(older) = pages[0]["older"].as_str() {
        let answer = server.page(stream, &format!("before={older}&{rest}&max_bytes={max_bytes}"));
        assert!(answer.body.len() <= max_bytes);
        let page = answer.ok();
        assert_eq!(cursor(&page), older);
        pages.insert(0, page);
    }
    records_of(&pages)
}

fn check_both_ways(server: &TestServer, stream: &str, text: &[u8], rest: &str, max_bytes: usize) {
    let pages = server.pages(stream, "", rest, max_bytes);
    assert!(pages.is_sorted_by(|a, b| cursor(a) < cursor(b) && cursor(a).len() == cursor(b).len()));
    assert!(joined(&records_of(&pages)) == text, "forwards");
    assert!(joined(&backwards(server, stream, rest, max_bytes)) == text, "backwards");
}

#[test]
fn lines_full_of_escapes_and_one_huge_line_fit_every_budget_and_join_again() {
    let server = TestServer::with("", &["--rate-limit", "0"]);
    let escapes = format!("{}\n", "\"\\\u{1}\u{1f}".repeat(2048)).repeat(70);
    let text = format!("{escapes}{}\nend\n", "é \"x\" 日".repeat(500_000));
    server.sandbox.record(&["s"], &text);
    for max_bytes in [524_288, 16_384] {
        check_both_ways(&server, "s", text.as_bytes(), "", max_bytes);
    }
    assert!(server.page("s", "").body.len() > 400_000);
}

#[test]
fn any_text_fits_any_budget_and_joins_again() {
    let server = TestServer::with("", &["--rate-limit", "0", "--no-mask"]);
    let alphabet: [&[u8]; 10] = [
        b"a",
        b"\"",
        b"\\",
        b"\0",
        b"\r",
        b"\xff",
        b"\xe2\x82",
        "é".as_bytes(),
        "😀".as_bytes(),
        b" ",
    ];
    for seed in 0..25 {
        let (mut rng, mut text, name) =
            (fastrand::Rng::with_seed(seed), Vec::new(), format!("{seed:n<200}"));
        for _ in 0..rng.usize(1..24) {
            let (longest, letters) =
                ([3, 300, 5000, 50_000][rng.usize(..4)], rng.usize(1..=alphabet.len()));
            (0..rng.usize(..longest)).for_each(|_| text.extend(alphabet[rng.usize(..letters)]));
            text.extend(b"\n");
        }
        server.post(&name, &[TEXT], &text).ok();
        let limit = format!("limit={}", [1, 7, 1000][rng.usize(..3)]);
        check_both_ways(&server, &name, &text, &limit, rng.usize(16_384..70_000));
    }
}

#[test]
fn polling_delivers_each_line_once_whatever_its_time_and_text() {
    let server = TestServer::new();
    for (stream, identical, late) in
        [("distinct", false, false), ("identical", true, false), ("late", true, true)]
    {
        let line = |number: usize| {
            let millis = if late && number >= 1000 { number % 3 * 50 } else { number / 10 };
            let text = format!("{:x<2048}", if identical { 0 } else { number });
            json!({"text": text, "time": format!("2026-03-04T10:15:02.{millis:03}Z")})
        };
        server.append(stream, (0..1000).map(line));
        let (mut seen, mut start) = (Vec::new(), String::new());
        for poll in 0..8 {
            let pages = server.pages(stream, &start, "", 524_288);
            start = format!("cursor={}", cursor(pages.last().unwrap()));
            seen.extend(records_of(&pages));
            server.append(stream, (0..3).map(|index| line(1000 + 3 * poll + index)));
        }
        assert!(seen.iter().map(|record| record["seq"].as_u64().unwrap()).eq(1..=1021));
        assert!(
            seen.iter().enumerate().all(|(number, record)| record["text"] == line(number)["text"])
        );
    }
}

#[test]
fn starts_and_filters_choose_what_logs_does_across_pages() {
    let server = TestServer::new();
    for attempt in 0..3 {
        server.append(
            "s",
            [json!({"kind": "event", "source": "supervisor", "reason": "started", "text": ""})],
        );
        server.append("s", (0..40).map(|number| {
            let (level, source) = (["info", "error", "debug"][number % 3], ["a", "b", "c"][number % 7 % 3]);
            json!({"text": format!("{attempt} n{number}"), "level": level, "source": source, "time": format!("2020-01-0{}T00:00:{number:02}Z", attempt + 1)})
        }));
    }
    for (start, filter, flags) in [
        ("tail=9", "level=warn", "-n 9 --level warn"),
        ("from=50", "source=b&source=a", "--from 50 --source a --source b"),
        ("previous=true", "", "--previous"),
        ("previous=true&tail=5&intersect=true", "", "--previous -n 5"),
        (
            "since=2020-01-02T00:00:10Z",
            "until=2020-01-03T00:00:05Z",
            "--since 2020-01-02T00:00:10Z --until 2020-01-03T00:00:05Z",
        ),
        ("", "grep=n1[09]&context=2", "--grep n1[09] -C 2"),
        ("tail=4", "grep=n3", "-n 4 --grep n3"),
    ] {
        let local =
            server.sandbox.records(&Vec::from_iter(["s"].into_iter().chain(flags.split(' '))));
        assert!(local.len() > 3, "{flags}");
        for limit in [1, 2, 3, 1000] {
            let pages = server.pages("s", start, &format!("{filter}&limit={limit}"), 16_384);
            assert_eq!(records_of(&pages), local, "{flags}, {limit} a page");
        }
    }
    assert_eq!(
        backwards(&server, "s", "level=error&limit=4", 16_384),
        server.records("s", "level=error")
    );
}

#[test]
fn a_start_that_has_not_come_yet_travels_with_the_cursor() {
    let server = TestServer::new();
    server.post("s", &[TEXT], numbered(1..=2)).ok();
    let starts = ["from=5", "since=2100-01-01T00:00:00Z"].map(|start| server.page("s", start).ok());
    server.post("s", &[TEXT], numbered(3..=5)).ok();
    server.append("s", [json!({"text": "future", "time": "2101-01-01T00:00:00Z"})]);
    let after = starts.map(|page| {
        records_of(&server.pages("s", &format!("cursor={}", cursor(&page)), "", 16_384))
    });
    assert_eq!((texts(&after[0]), texts(&after[1])), (vec!["line 5", "future"], vec!["future"]));
}

#[test]
fn a_cursor_outlives_the_server_and_is_good_for_one_use_alone() {
    let mut server = TestServer::new();
    let (same, other) = (
        server.token(&["same", "--scope", "read,content", "--subject", "root"]),
        server.token(&["other", "--scope", "read"]),
    );
    for stream in ["s", "t"] {
        server.post(stream, &[TEXT], numbered(1..=3)).ok();
    }
    let page = server.page("s", "limit=1&grep=line").ok();
    let cursor = cursor(&page);
    server.restart(Signal::KILL);
    let good = format!("grep=line&cursor={cursor}");
    assert_eq!(texts(&records_of(&[same.page("s", &good).ok()])), ["line 2", "line 3"]);

    other.page("s", &good).refused(400, "cursor_invalid");
    for stream in ["t", "missing"] {
        server.page(stream, &good).refused(400, "cursor_invalid");
    }
    for filter in
        ["", "grep=lin", "grep=line&level=info", "grep=line&source=http", "grep=line&until=1m"]
    {
        server.page("s", &format!("{filter}&cursor={cursor}")).refused(400, "cursor_invalid");
    }
    for (at, old) in cursor.char_indices() {
        let forged =
            format!("{}{}{}", &cursor[..at], if old == '1' { '2' } else { '1' }, &cursor[at + 1..]);
        server.page("s", &format!("grep=line&before={forged}")).refused(400, "cursor_invalid");
    }
    assert!(
        server.audit("view").iter().all(|view| view["stream"] == "s" && view["subject"] == "root")
    );
}

#[test]
fn what_retention_or_deletion_took_is_a_gap_in_both_directions() {
    let server = TestServer::new();
    server.post("s", &[TEXT], "first\n").ok();
    let early = format!("cursor={}", cursor(&server.page("s", "").ok()));
    server.sandbox.record(&["s", "--max-size", "1MiB"], noise(3 << 20));
    let first_seq = server.get("/v1/streams/s").ok()["first_seq"].as_u64().unwrap();
    let gap = &server.page("s", &early).ok()["records"][0];
    assert_eq!((&gap["reason"], &gap["lost"]), (&json!("retention"), &json!(first_seq - 2)));
    assert_eq!(backwards(&server, "s", "", 524_288), server.records("s", ""));

    server.call("DELETE", "/v1/streams/s", &[], "").ok();
    server.page("s", "").refused(404, "not_found");
    assert_eq!(server.page("s", &early).ok()["records"][0]["reason"], "replaced");
    server.post("s", &[TEXT], "again\n").ok();
    let records = records_of(&[server.page("s", &early).ok()]);
    assert_eq!((&records[0]["reason"], &records[1]["text"]), (&json!("replaced"), &json!("again")));
}

#[test]
fn a_slow_search_answers_with_a_cursor_and_goes_on_both_ways() {
    let server = TestServer::new();
    let mut rng = fastrand::Rng::with_seed(1);
    // No automaton of a sane size remembers where the last thousand `a` were.
    let slow = "grep=needle%7Ca[ab]%7B1000%7D[^ab]";
    server.post("s", &[TEXT], "needle 1\n").ok();
    let (mut lines, mut more_lines) = (0, 50);
    let paused = loop {
        let text = (0..more_lines * 4000)
            .map(|index| if index % 4000 == 3999 { b'\n' } else { b"ab"[rng.usize(..2)] });
        server.sandbox.record(&["s"], Vec::from_iter(text));
        lines += more_lines;
        let started = std::time::Instant::now();
        let page = server.page("s", &format!("from=2&{slow}")).ok();
        if page["more"] == true {
            break page;
        }
        // A little more than this machine searches before a page must be answered.
        more_lines = (lines as f64 * (5.5 / started.elapsed().as_secs_f64() - 1.0).clamp(0.3, 30.0))
            as usize;
    };
    server.post("s", &[TEXT], "needle 2\n").ok();
    let rest = server.pages("s", &format!("cursor={}", cursor(&paused)), slow, 16_384);
    assert_eq!(texts(&records_of(&[&[paused], &rest[..]].concat())), ["needle 2"]);
    assert_eq!(
        texts(&records_of(&server.pages("s", "tail=2", slow, 16_384))),
        ["needle 1", "needle 2"]
    );
}

#[test]
fn a_page_waits_for_what_another_process_appends() {
    let server = TestServer::new();
    server.post("s", &[TEXT], "old\n").ok();
    assert_eq!(server.page("s", "tail=0&wait=10ms").ok()["records"], json!([]));
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| server.page("s", "tail=0&wait=60s&grep=new").ok());
        wait_until("the page to wait", || server.metric("tailspool_watches") == 1);
        server.sandbox.record(&["s"], "other\n");
        server.sandbox.record(&["s"], "new\n");
        assert_eq!(texts(&records_of(&[waiting.join().unwrap()])), ["new"]);
    });
}

#[test]
fn the_list_of_streams_comes_in_bounded_pages() {
    let server = TestServer::new();
    for number in 0..30 {
        let labels =
            json!({"half": (number % 2).to_string(), "bulk": "\u{1}".repeat(number * 150)});
        server.patch(&format!("s{number:02}"), json!({"labels": labels})).ok();
    }
    for (query, expected) in [("max_bytes=16384", 30), ("limit=4&label=half=1", 15)] {
        let (mut names, mut start) = (Vec::new(), Some(String::new()));
        while let Some(cursor) = start {
            let answer = server.get(&format!("/v1/streams?{query}{cursor}"));
            assert!(expected == 15 || answer.body.len() <= 16_384);
            names.extend(
                answer.ok()["streams"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|stream| stream["name"].to_string()),
            );
            start = answer.ok()["cursor"].as_str().map(|cursor| format!("&cursor={cursor}"));
        }
        assert!(names.len() == expected && names.is_sorted_by(|a, b| a < b), "{names:?}");
    }
    assert_eq!(server.get("/v1/streams/s07").ok(), server.sandbox.status("s07"));
}

#[test]
fn a_bad_parameter_is_named() {
    let server = TestServer::new();
    server.post("s", &[TEXT], "x\n").ok();
    let huge = format!("grep={}", "a".repeat(20_000));
    for query in [
        "limit=0",
        "limit=10001",
        "max_bytes=16383",
        "max_bytes=524289",
        "tail=-1",
        "since=soon",
        "level=loud",
        "grep=(",
        "grep=(a%7B999%7D)%7B999%7D",
        &huge,
        "grpe=x",
        "wait=3",
        "from=1&from=2",
        "tail=1&from=1",
    ] {
        let detail = server.page("s", query).refused(400, "parameter_invalid");
        assert!(detail.contains(&format!("`{}`", query.split('=').next().unwrap())), "{detail}");
    }
    server.page("..%2Fx", "").refused(400, "name_invalid");
    server.page(&"x".repeat(30_000), "").refused(400, "name_invalid");
    server.get("/v2").refused(404, "route_unknown");
    server.call("PUT", "/v1/streams/s", &[], "").refused(405, "method_not_allowed");
}
