//! Volume over time.

use serde_json::{Value, json};
use testkit::http::{HttpClient, TEXT};
use testkit::{TestServer, noise, wait_until};

const LEVELS: [&str; 5] = ["trace", "debug", "info", "warn", "error"];

fn time(second: u64) -> String {
    format!("2030-01-01T00:{:02}:{:02}.000000Z", second / 60, second % 60)
}

/// All the answers to one question, added up.
fn buckets(client: &HttpClient, stream: &str, query: &str) -> Vec<Value> {
    let ask = |query: &str| client.get(&format!("/v1/streams/{stream}/histogram?{query}")).ok();
    let mut answer = ask(query);
    let mut total = answer["buckets"].as_array().unwrap().clone();
    while answer["more"] == true {
        let [since, until] = ["since", "until"].map(|key| answer[key].as_str().unwrap());
        let (buckets, from) = (total.len(), &answer["next_seq"]);
        answer = ask(&format!("buckets={buckets}&since={since}&until={until}&from={from}"));
        for (total, more) in total.iter_mut().zip(answer["buckets"].as_array().unwrap()) {
            for (key, number) in more.as_object().unwrap() {
                let (before, number) = (total[key].as_u64(), number.as_u64().unwrap());
                let sum = before.unwrap_or(0) + number;
                total[key] =
                    if key.ends_with("seq") { before.unwrap_or(number) } else { sum }.into();
            }
        }
    }
    total
}

fn sum(buckets: &[Value], key: &str) -> u64 {
    buckets.iter().filter_map(|bucket| bucket[key].as_u64()).sum()
}

#[test]
fn the_counts_are_those_of_the_records_however_blocks_and_buckets_lie() {
    let (server, mut rng) = (TestServer::new(), fastrand::Rng::with_seed(7));
    let (mut records, mut second) = (Vec::new(), 0_u64);
    for _ in 0..60 {
        let (start, pace) = (records.len(), rng.choice([0, 0, 1, 3]).unwrap());
        for _ in 0..rng.usize(1..30) {
            second = (second + rng.u64(..=pace)).saturating_sub(u64::from(rng.u8(..20) == 0));
            records.push((second, rng.choice(LEVELS).unwrap(), rng.u8(..4) == 0));
        }
        let line = |&(second, level, content): &(u64, &str, bool)| json!({"text": "x", "time": time(second), "level": level, "content": content});
        server.append("s", records[start..].iter().map(line));
    }
    let plain = server.token(&["plain", "--scope", "read"]);
    for (count, since, until, from) in
        [(1, 0, 3000, 1), (7, 0, 700, 1), (1000, 0, 1000, 1), (30, 100, 160, 1), (9, 0, 900, 333)]
    {
        for (client, withholds) in [(&*server, false), (&plain, true)] {
            let mut expected = vec![json!({}); count];
            for (seq, &(second, level, content)) in (1_u64..).zip(&records) {
                if seq >= from && (since..until).contains(&second) {
                    let bucket =
                        &mut expected[(second - since) as usize * count / (until - since) as usize];
                    let key = if content && withholds { "withheld" } else { level };
                    bucket[key] = (bucket[key].as_u64().unwrap_or(0) + 1).into();
                    bucket["seq"] = bucket["seq"].as_u64().unwrap_or(seq).into();
                }
            }
            let query =
                format!("buckets={count}&since={}&until={}&from={from}", time(since), time(until));
            assert_eq!(buckets(client, "s", &query), expected, "{query}");
        }
    }
    // An answer that runs out of time takes its span from the stream's ends, so those hold it all.
    server.append("s", [0, 3599].map(|second| json!({"text": "x", "time": time(second)})));
    let whole = buckets(&server, "s", "");
    assert_eq!(whole.len(), 120);
    assert_eq!(
        LEVELS.map(|level| sum(&whole, level)).iter().sum::<u64>(),
        records.len() as u64 + 2
    );
}

#[test]
fn restarts_and_gaps_are_marked() {
    let server = TestServer::with("", &["--max-size", "1MiB"]);
    let started = |attempt: u64| {
        let fields = json!({"attempt": attempt.to_string()});
        json!({"kind": "event", "source": "supervisor", "reason": "started", "text": "", "fields": fields, "time": time(attempt * 10)})
    };
    let gap = json!({"kind": "gap", "reason": "overflow", "lost": 5, "text": "", "time": time(25)});
    server.append("s", [started(1), started(2), gap, started(3)]);
    let expected = [
        json!({"seq": 1, "info": 1}),
        json!({"seq": 2, "info": 1, "restarts": 1, "restart_seq": 2, "gaps": 1, "gap_seq": 3}),
        json!({"seq": 4, "info": 1, "restarts": 1, "restart_seq": 4}),
    ];
    assert_eq!(
        buckets(&server, "s", &format!("buckets=3&since={}&until={}", time(10), time(40))),
        expected
    );

    wait_until("retention", || {
        server.post("big", &[TEXT], noise(1 << 20)).ok();
        server.get("/v1/streams/big").ok()["first_seq"] != 1
    });
    let trimmed = buckets(&server, "big", "buckets=1");
    assert_eq!((&trimmed[0]["gaps"], &trimmed[0]["gap_seq"]), (&json!(1), &json!(1)));
}

#[test]
fn a_histogram_is_checked_and_audited_as_a_page_is() {
    let server = TestServer::new();
    server.patch("empty", json!({"labels": {"a": "b"}})).ok();
    assert_eq!(buckets(&server, "empty", "buckets=2"), [json!({}), json!({})]);
    assert_eq!(server.audit("view").len(), 1);
    let ask = |client: &HttpClient, query: &str| {
        client.get(&format!("/v1/streams/empty/histogram?{query}"))
    };
    for query in ["buckets=0", "buckets=1001", "since=1m&until=2m", "level=warn"] {
        ask(&server, query).refused(400, "parameter_invalid");
    }
    for query in ["since=9999-01-01T00:00:00Z", "until=1970-01-01T00:00:00Z", "from=99"] {
        ask(&server, query).ok();
    }
    ask(&server.token(&["other", "--scope", "read", "--streams", "x"]), "")
        .refused(404, "not_found");
}
