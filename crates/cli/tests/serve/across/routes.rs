//! The routes: their pages, cursors and audit, and what a token gets.

use serde_json::{Value, json};
use testkit::http::{HttpClient, cursor};
use testkit::{TestServer, pick};

use super::{run, week};

const QUESTIONS: [(&str, &str); 4] = [
    ("/v1/runs?since=5000d", "runs"),
    ("/v1/search?q=tests", "matches"),
    ("/v1/usage?by=day,label:team", "rows"),
    ("/v1/failures?failed=false", "failures"),
];

/// The items of every page, each of which takes at most `max_bytes`.
#[track_caller]
fn all(client: &HttpClient, path: &str, key: &str, max_bytes: usize) -> Vec<Value> {
    let (mut items, mut next) = (Vec::new(), path.to_owned());
    loop {
        let response = client.get(&next);
        assert!(response.body.len() <= max_bytes, "{} bytes", response.body.len());
        let page = response.ok();
        items.extend(page[key].as_array().unwrap().iter().cloned());
        let Some(cursor) = page["cursor"].as_str() else { return items };
        next = format!("{path}&cursor={cursor}");
    }
}

#[test]
fn pages_join_to_the_answer_and_a_cursor_is_for_one_question_and_subject() {
    let server = week();
    let other = server.token(&["other", "--scope", "read,content"]);
    for (path, key) in QUESTIONS {
        let whole = server.get(path).ok();
        assert!(whole[key].as_array().unwrap().len() > 1 && whole["cursor"].is_null(), "{whole}");
        let paged = format!("{path}&limit=1");
        assert_eq!(json!(all(&server, &paged, key, 524_288)), whole[key]);

        let first = server.get(&paged).ok();
        let next = format!("{path}&cursor={}", cursor(&first));
        assert_eq!(server.get(&next).ok()[key][0], whole[key][1]);
        other.get(&next).refused(400, "cursor_invalid");
        server.get(&format!("{next}&agent=claude")).refused(400, "cursor_invalid");
        server.get(&next.replace("cursor=", "cursor=1")).refused(400, "cursor_invalid");
    }
}

#[test]
fn a_page_fits_its_bytes_whatever_is_recorded() {
    let server = TestServer::new();
    let line = json!(format!("needle {}", "\u{1}".repeat(60_000)));
    for index in 0..12 {
        let name = format!("s{index}");
        server.append(&name, run("02T10:00", "make", std::slice::from_ref(&line), 0));
        let note = "\u{1}".repeat(if index == 5 { 15_000 } else { 500 });
        assert_eq!(server.patch(&name, json!({"labels": {"note": note}})).status, 204);
    }
    for max_bytes in [16_384, 524_288] {
        let ask = |path, key| all(&server, &format!("{path}max_bytes={max_bytes}"), key, max_bytes);
        assert_eq!(ask("/v1/runs?", "runs").len(), 12);
        let matches = ask("/v1/search?q=needle&", "matches");
        assert_eq!(matches.len(), 12);
        for found in matches {
            assert_eq!(found["excerpt"]["match"], "needle");
            assert_eq!(found["partial"] == true, found["text"] != line);
            assert_eq!(found["text"] == line, max_bytes > 16_384);
        }
    }
}

#[test]
fn a_wrong_parameter_is_named() {
    let server = TestServer::new();
    for (path, name) in [
        ("runs?stream=a/b", "stream"),
        ("runs?outcome=lost", "outcome"),
        ("runs?limit=0", "limit"),
        ("runs?q=x", "q"),
        (&*format!("runs?{}", "agent=a&".repeat(65)), "agent"),
        ("search", "q"),
        (&*format!("search?regex=true&q={}", "a".repeat(4097)), "q"),
        ("search?q=(&regex=true", "q"),
        ("search?q=%5Cw%7B999%7D%7B99%7D&regex=true", "q"),
        ("usage?by=month", "by"),
        ("usage?by=hour,day,week,model,agent,repo,label:a,label:b,label:c", "by"),
        ("usage?tz=Mars/Olympus", "tz"),
        ("failures?since=soon", "since"),
    ] {
        let detail = server.get(&format!("/v1/{path}")).refused(400, "parameter_invalid");
        assert!(detail.starts_with(&format!("`{name}`")), "{detail}");
    }
    server.get(&format!("/v1/search?q={}", "a".repeat(1025))).refused(400, "parameter_invalid");
}

#[test]
fn questions_count_toward_a_subjects_rate() {
    let server = TestServer::with("", &["--rate-limit", "1"]);
    for (path, _) in QUESTIONS {
        let mut answers = (0..100).map(|_| server.get(path));
        answers.find(|answer| answer.status != 200).unwrap().refused(429, "rate_limited");
    }
}

#[test]
fn usage_falls_on_the_days_of_the_zone() {
    let server = week();
    let days = |zone| {
        let page = server.get(&format!("/v1/usage?stream=nightly&tz={zone}")).ok();
        assert_eq!(page["total"]["input_tokens"], 49_000);
        pick(&page["rows"], &["day", "input_tokens"])
    };
    assert_eq!(days("UTC"), json!([["2026-03-02", 40_000], ["2026-03-04", 9000]]));
    assert_eq!(days("%2B01:00"), json!([["2026-03-03", 40_000], ["2026-03-04", 9000]]));
}

#[test]
fn a_summary_is_of_the_run_that_holds_a_record() {
    let server = week();
    let summary = |query| server.get(&format!("/v1/streams/nightly/summary{query}"));
    let figures = |query| pick(&summary(query).ok(), &["first_seq", "last_seq", "input_tokens"]);
    assert_eq!([figures("?at=1"), figures("?at=10")], [(); 2].map(|()| json!([1, 10, 40_000])));
    assert_eq!([figures("?at=11"), figures("")], [(); 2].map(|()| json!([11, 20, 9000])));
    summary("?at=21").refused(400, "parameter_invalid");
}

#[test]
fn a_token_gets_only_what_it_reaches_in_totals_too() {
    let server = week();
    server.append("gone", [json!({"text": "tests"})]);
    assert_eq!(server.call("DELETE", "/v1/streams/gone?force=true", &[], "").status, 204);
    for reach in [["--selector", "team=blue"], ["--streams", "rev*"]] {
        let name = reach[0].trim_start_matches('-');
        let token = server.token(&[name, "--scope", "read,content", reach[0], reach[1]]);
        for (path, _) in QUESTIONS {
            assert_eq!(token.get(path).ok(), server.get(&format!("{path}&stream=review")).ok());
        }
        assert_eq!(token.get("/v1/usage").ok()["total"]["cost_usd"], 12.0);
        assert_eq!(token.get("/v1/runs?stream=nightly").ok(), token.get("/v1/runs?stream=no").ok());
    }
    let writer = server.token(&["writer", "--scope", "write,content"]);
    for (path, _) in QUESTIONS {
        writer.get(path).refused(403, "scope_missing");
    }
    let reader = server.token(&["reader", "--scope", "read,content"]);
    for query in ["q=scope_missing", "q=scope_missing&stream=tailspool.audit"] {
        assert_eq!(reader.get(&format!("/v1/search?{query}")).ok()["matches"], json!([]));
    }
}

#[test]
fn without_content_a_token_gets_figures_and_no_words() {
    const FIGURES: [&str; 6] =
        ["outcome", "agent", "input_tokens", "cost_usd", "tool_calls", "failed_tool_calls"];
    let server = week();
    let reader = server.token(&["reader", "--scope", "read"]);
    let runs = reader.get("/v1/runs").ok()["runs"].take();
    assert_eq!(pick(&runs, &FIGURES), pick(&server.get("/v1/runs").ok()["runs"], &FIGURES));
    let by_model = |client: &HttpClient| client.get("/v1/usage?by=model").ok()["rows"].take();
    assert_eq!(by_model(&reader), by_model(&server));
    assert_eq!(by_model(&reader)[0]["model"], "claude-test");
    assert!(reader.get("/v1/failures").text().contains("Bash"));

    let mut told = String::new();
    for run in runs.as_array().unwrap() {
        let stream = run["stream"].as_str().unwrap();
        let summary = reader.get(&format!("/v1/streams/{stream}/summary?at={}", run["first_seq"]));
        assert_eq!(pick(&summary.ok(), &FIGURES), pick(run, &FIGURES));
        told += &summary.text();
    }
    for path in ["runs", "failures", "usage?by=repo,model,agent"] {
        told += &reader.get(&format!("/v1/{path}")).text();
    }
    for word in
        ["tests pass", "/work", "cart", "rounds_half_up", "linker", "hush", "cargo", "stimmt"]
    {
        assert!(!told.contains(word), "{word} in {told}");
    }

    for filter in ["file=src/cart.rs", "repo=/work/shop"] {
        reader.get(&format!("/v1/runs?{filter}")).refused(403, "scope_missing");
    }
    // A word that is there is answered as one that is not.
    for (question, there, absent) in [
        ("search?q=", "rounds_half_up", "rounds_half_down"),
        ("search?q=", "hush", "hash"),
        ("search?regex=true&q=", "link.r", "blink.r"),
    ] {
        let ask = |client: &HttpClient, word| client.get(&format!("/v1/{question}{word}")).text();
        assert_ne!(ask(&server, there), ask(&server, absent));
        assert_eq!(ask(&reader, there), ask(&reader, absent));
    }
    assert!(
        reader.get("/v1/search?q=linker").ok()["coverage"]["withheld_records"].as_u64() > Some(0)
    );
}

#[test]
fn without_content_a_token_is_not_told_where_a_run_worked() {
    let server = TestServer::new();
    let event = |source, reason, fields: Value| json!({"kind": "event", "source": source, "reason": reason, "fields": fields});
    let git = json!({"repo": "/work/merger", "remote": "/srv/merger.git", "branch": "main"});
    let session = json!({"agent": "claude", "session_id": "one", "cwd": "/work/merger/src"});
    server.append(
        "job",
        [
            event("supervisor", "started", json!({"attempt": "1", "program": "claude"})),
            event("git", "git_started", git.clone()),
            event("sessions", "session_attached", session),
            event("git", "git_finished", git),
        ],
    );
    let reader = server.token(&["reader", "--scope", "read"]);
    for path in [
        "runs",
        "search?q=merger",
        "search?q=m.rger&regex=true",
        "search?q=git_started",
        "streams/job/summary",
        "streams/job/records",
        "streams/job/export",
    ] {
        let path = format!("/v1/{path}");
        assert!(server.get(&path).text().contains("merger"), "{path}");
        let told = reader.get(&path);
        assert!(told.status == 200 && !told.text().contains("merger"), "{}", told.text());
    }
    assert_eq!(reader.get("/v1/search?q=merger").ok()["matches"], json!([]));
}

#[test]
fn questions_and_the_streams_that_a_search_shows_are_audited_once() {
    let server = week();
    let asker = server.token(&["asker", "--scope", "read,content"]);
    for path in ["runs", "search?q=rounds_half_up", "runs?failed=true", "search?q=rounds_half_up"] {
        asker.get(&format!("/v1/{path}")).ok();
    }
    let audited = |reason, key| {
        let mut events = server.audit(reason);
        events.retain(|event| event["subject"] == "asker");
        pick(&events.into(), &[key, "withheld"])
    };
    assert_eq!(audited("question", "kind"), json!([["runs", "false"], ["search", "false"]]));
    assert_eq!(audited("view", "stream"), json!([["nightly", "false"], ["review", "false"]]));
    assert!(!server.sandbox.logs(&["tailspool.audit"]).contains("rounds"));
}

#[test]
fn another_server_of_the_store_takes_a_cursor_and_knows_of_a_deletion() {
    let server = week();
    let another = server.another();
    let first = server.get("/v1/runs?limit=1").ok();
    let rest = another.get(&format!("/v1/runs?cursor={}", cursor(&first))).ok();
    assert_eq!(pick(&rest["runs"], &["stream"]), json!([["review"], ["nightly"], ["nightly"]]));
    assert_eq!(another.get("/v1/search?q=linker").ok()["matches"][0]["stream"], "build");

    assert_eq!(server.call("DELETE", "/v1/streams/build?force=true", &[], "").status, 204);
    let found = another.get("/v1/search?q=linker").ok();
    assert_eq!((&found["matches"], &found["coverage"]["removed_streams"]), (&json!([]), &json!(1)));
}
