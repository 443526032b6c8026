//! Asks a scenario's questions across runs with the Rust client.

use std::time::SystemTime;

use jiff::Timestamp;
use serde_json::{Value, json};
use tailspool::{Answer, Client, Coverage, Item, Match, Result, Run, RunQuery, Spent, UsageRow};

use super::rust_driver::{item, snake_case, time};

pub fn ask(client: &Client, call: &Value) -> Result<Value> {
    let query = &query(&call["query"]);
    let pages = match call["question"].as_str().unwrap() {
        "runs" => all(client.runs(query)?, |page| {
            paged(json!({"runs": each(&page.runs, run)}), page.cursor, &page.coverage)
        }),
        "search" => {
            let search =
                if call["query"]["regex"] == true { Client::search_regex } else { Client::search };
            all(search(client, call["text"].as_str().unwrap(), query)?, |page| {
                let items =
                    json!({"matches": each(&page.matches, found), "runs": each(&page.runs, run)});
                paged(items, page.cursor, &page.coverage)
            })
        }
        "usage" => all(client.usage(&texts(&call["query"]["by"]), query)?, |page| {
            let items = json!({"rows": each(&page.rows, row), "total": row(&page.total)});
            paged(items, page.cursor, &page.coverage)
        }),
        "failures" => all(client.failures(query)?, |page| {
            let groups = each(&page.failures, |group| {
                json!({
                    "kind": snake_case(group.kind), "runs": group.runs, "count": group.count,
                    "stream": group.stream, "seq": group.seq, "first_seen": shown(group.first_seen),
                })
            });
            paged(json!({"failures": groups}), page.cursor, &page.coverage)
        }),
        other => panic!("an unknown question: {other}"),
    }?;
    Ok(json!({"cursor": pages[0]["cursor"], "pages": pages}))
}

fn query(json: &Value) -> RunQuery {
    json.as_object().into_iter().flatten().fold(RunQuery::new(), |query, (key, value)| {
        let text = || value.as_str().unwrap();
        match key.as_str() {
            "streams" => texts(value).into_iter().fold(query, RunQuery::stream),
            "agents" => texts(value).into_iter().fold(query, RunQuery::agent),
            "outcomes" => texts(value).into_iter().fold(query, RunQuery::outcome),
            "labels" => (value.as_object().unwrap().iter())
                .fold(query, |query, (key, value)| query.label(key, value.as_str().unwrap())),
            "since" => query.since(time(text())),
            "until" => query.until(time(text())),
            "failed" => query.failed(),
            "model" => query.model(text()),
            "tz" => query.time_zone(text()),
            "cursor" => query.cursor(text()),
            "limit" => query.limit(value.as_u64().unwrap() as usize),
            "by" | "regex" => query,
            other => panic!("an unknown parameter: {other}"),
        }
    })
}

fn texts(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|text| text.as_str().unwrap()).collect()
}

fn all<P>(answer: Answer<P>, convert: impl Fn(P) -> Value) -> Result<Vec<Value>> {
    answer.map(|page| page.map(&convert)).collect()
}

fn each<T>(list: &[T], convert: impl Fn(&T) -> Value) -> Value {
    list.iter().map(convert).collect()
}

fn paged(mut items: Value, cursor: Option<String>, coverage: &Coverage) -> Value {
    items["cursor"] = json!(cursor);
    items["coverage"] = json!({"runs": coverage.runs, "unread_streams": coverage.unread_streams});
    items
}

fn run(run: &Run) -> Value {
    let facts = json!({
        "stream": run.stream,
        "first_seq": run.first_seq,
        "last_seq": run.last_seq,
        "started": run.started.map(shown),
        "duration_ms": run.duration.map(|duration| duration.as_millis()),
        "outcome": run.outcome,
        "labels": run.labels,
    });
    with_tokens(facts, &run.spent)
}

fn row(row: &UsageRow) -> Value {
    let mut facts = json!(row.keys);
    facts["runs"] = json!(row.runs);
    with_tokens(facts, &row.spent)
}

fn with_tokens(mut facts: Value, spent: &Spent) -> Value {
    facts["input_tokens"] = json!(spent.input_tokens);
    facts["output_tokens"] = json!(spent.output_tokens);
    facts
}

fn found(found: &Match) -> Value {
    let mut record = item(&Item::Record(found.record.clone()));
    let [before, matched, after] = &found.excerpt;
    record["stream"] = json!(found.stream);
    record["excerpt"] = json!({"before": before, "match": matched, "after": after});
    record
}

fn shown(time: SystemTime) -> String {
    format!("{:.6}", Timestamp::try_from(time).unwrap())
}
