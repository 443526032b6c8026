//! What a server does as seconds, minutes and hours pass.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};
use testkit::http::{HttpClient, TEXT, cursor, records_of, texts};
use testkit::{TestServer, output_of, wait_until};

use crate::clock::Timed;

#[test]
fn a_quiet_watch_hears_a_heartbeat_every_ten_seconds() {
    let Some(server) = Timed::stopped() else { return };
    server.post("s", &[TEXT], "first\n").ok();
    let lines = BufReader::new(server.unread_watch("s")).lines().map(Result::unwrap);
    let mut heard = lines.filter(|line| line.starts_with(':') || line.starts_with("data: "));
    assert!(heard.next().unwrap().contains("first"));
    for seconds in [11, 22, 33] {
        server.set_clock(seconds);
        assert_eq!(heard.next().unwrap(), ": heartbeat");
    }
    server.set_clock(42);
    server.sandbox.call(&["event", "s", "second"]).exits(0);
    assert!(heard.next().unwrap().starts_with("data: "));
}

#[test]
fn a_view_is_audited_again_after_an_hour_and_not_before() {
    let Some(server) = Timed::stopped() else { return };
    server.sandbox.record(&["s"], "line\n");
    for (seconds, views) in [(0, 1), (1800, 1), (3599, 1), (3601, 2), (7200, 2), (7202, 3)] {
        server.set_clock(seconds);
        // The last one's connection has been idle too long.
        HttpClient::new(&server.url, &server.token).page("s", "").ok();
        assert_eq!(server.audit("view").len(), views, "at {seconds} s");
    }
}

#[test]
fn a_watch_that_stays_open_is_audited_again_after_an_hour() {
    let Some(server) = Timed::stopped() else { return };
    server.sandbox.record(&["s"], "early\n");
    let mut watch = server.watch("s", "", "").unwrap();
    assert_eq!(texts(&watch.records()), ["early"]);
    server.set_clock(3601);
    server.sandbox.record(&["s"], "late\n");
    assert_eq!(texts(&watch.records()), ["late"]);
    assert_eq!(server.audit("view").len(), 2);
}

#[test]
fn denials_are_folded_into_one_counted_event_each_minute() {
    let Some(server) = Timed::stopped() else { return };
    let writer = server.token(&["writer", "--scope", "write"]).token;
    let deny = |seconds, times| {
        server.set_clock(seconds);
        for number in 0..times {
            HttpClient::new(&server.url, &writer).page("s", "").refused(403, "scope_missing");
            let stranger = HttpClient::new(&server.url, &format!("unknown-{seconds}-{number}"));
            stranger.page("s", "").refused(401, "token_invalid");
        }
    };
    let assert_counts = |expected: &[&str]| {
        wait_until("the minute's events", || server.audit("denied").len() >= 2 * expected.len());
        for subject in ["writer", "(unknown)"] {
            let own = server.audit("denied").into_iter().filter(|it| it["subject"] == subject);
            assert_eq!(Value::from_iter(own.map(|it| it["count"].clone())), json!(expected));
        }
    };
    deny(0, 3);
    deny(30, 4);
    deny(59, 5);
    assert_counts(&["1"]);
    server.set_clock(61);
    assert_counts(&["1", "11"]);
    deny(62, 1);
    deny(120, 1);
    server.set_clock(122);
    assert_counts(&["1", "11", "2"]);
}

#[test]
fn a_search_that_finds_nothing_for_long_answers_with_a_cursor_and_more() {
    let Some(server) = Timed::hurried_by("0.001") else { return };
    let hay = "hay\n".repeat(300_000);
    server.sandbox.record(&["s"], format!("needle 1\n{hay}needle 2\n{hay}"));
    for (start, found) in [("from=2", &["needle 2"][..]), ("tail=2", &["needle 1", "needle 2"])] {
        let pages = server.pages("s", start, "grep=needle", 16_384);
        assert_eq!((&pages[0]["records"], &pages[0]["more"]), (&json!([]), &json!(true)));
        assert!(pages.windows(2).all(|pair| cursor(&pair[0]) != cursor(&pair[1])));
        assert_eq!(texts(&records_of(&pages)), found);
    }
}

#[test]
fn a_search_stops_inside_a_line_that_is_too_long_and_misses_no_match() {
    let Some(server) = Timed::hurried_by("0.02") else { return };
    // The needle lies across the end of the 300th part.
    let hay = "hay ".repeat(300 << 14);
    server.sandbox.record(&["s"], format!("{}needle{hay}\n", &hay[3..]));
    let pages = server.pages("s", "", "grep=needle", 524_288);
    assert_eq!((&pages[0]["records"], &pages[0]["more"]), (&json!([]), &json!(true)));
    assert!(texts(&records_of(&pages)).concat().contains("dlehay"));
}

#[test]
fn a_pattern_that_could_take_too_long_on_one_record_is_a_wrong_call() {
    let server = TestServer::new();
    server.sandbox.record(&["s"], "ab\n");
    let large = ["a".repeat(5000), format!("(?:{}){{20}}", "a".repeat(100))];
    for pattern in ["[ab]*a[ab]{20000}", "(?:[ab]{40}){40}", &large[0], &large[1]] {
        for flags in [&[][..], &["-f"]] {
            let mut logs = server.sandbox.command(&["logs", "s", "--server", &server.url]);
            logs.env("TAILSPOOL_TOKEN", &server.token).args(["--grep", pattern]).args(flags);
            assert!(output_of(&mut logs, b"").exits(2).stderr.contains("`grep`"));
        }
        assert_eq!(server.sandbox.logs(&["s", "--grep", pattern]), "");
    }
}
