//! Makes a scenario's calls with the Rust client.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use serde_json::{Value, json};
use tailspool::{Client, Item, Level, NewRecord, Query, Result, Stream, Timeouts, Watch};

#[derive(Default)]
pub struct RustDriver {
    client: Option<Client>,
    watch: Option<Watch>,
}

impl RustDriver {
    pub fn answer(&mut self, call: &Value) -> Value {
        self.make(call).unwrap_or_else(|error| {
            let kind = snake_case(error.kind());
            json!({"error": if kind == "io" { "unavailable" } else { kind.as_str() }})
        })
    }

    fn make(&mut self, call: &Value) -> Result<Value> {
        let text = |key: &str| call[key].as_str().unwrap();
        let number = |key: &str| call[key].as_u64().unwrap();
        if text("call") == "connect" {
            let seconds = |key: &str| Duration::from_secs(number(key));
            let timeouts =
                Timeouts::default().silence(seconds("silence")).retry_for(seconds("retry_for"));
            self.client = Some(Client::remote_with(text("url"), text("token"), timeouts)?);
            return Ok(json!({}));
        }
        let client = self.client.as_ref().unwrap();
        Ok(match text("call") {
            "list" => json!({"streams": Vec::from_iter(client.list()?.iter().map(stream))}),
            "stream" => stream(&client.stream(text("stream"))?),
            "pages" => {
                let pages = client.pages(text("stream"), &query(&call["query"]))?;
                let pages = pages.collect::<Result<Vec<_>>>()?;
                let items = Vec::from_iter(pages.iter().flat_map(|page| &page.items).map(item));
                json!({"items": items, "pages": pages.len(), "cursor": pages.last().unwrap().cursor})
            }
            "summary" => {
                let summary = client.summary(text("stream"), call["at"].as_u64())?;
                serde_json::from_str(&summary.json).unwrap()
            }
            "ask" => super::rust_questions::ask(client, call)?,
            "append" => {
                let records =
                    Vec::from_iter(call["records"].as_array().unwrap().iter().map(record));
                let appended = match call["producer"].as_str() {
                    Some(name) => {
                        client.append_once(text("stream"), name, number("batch"), &records)
                    }
                    None => client.append(text("stream"), &records),
                }?;
                json!({"first_seq": appended.first_seq, "last_seq": appended.last_seq})
            }
            "watch" | "take" => {
                if text("call") == "watch" {
                    self.watch = Some(client.watch(text("stream"), &query(&call["query"]))?);
                }
                let watch = self.watch.as_mut().unwrap();
                let items = watch.by_ref().take(number("count") as usize);
                let items = items.collect::<Result<Vec<_>>>()?;
                json!({"items": Vec::from_iter(items.iter().map(item)), "cursor": watch.cursor()})
            }
            "close" => {
                *self = Self::default();
                json!({})
            }
            other => panic!("an unknown call: {other}"),
        })
    }
}

fn query(json: &Value) -> Query {
    json.as_object().into_iter().flatten().fold(Query::new(), |query, (key, value)| {
        let (text, number) = (|| value.as_str().unwrap(), || value.as_u64().unwrap());
        match key.as_str() {
            "cursor" => query.cursor(text()),
            "from" => query.from_seq(number()),
            "tail" => query.tail(number()),
            "since" => query.since(time(text())),
            "until" => query.until(time(text())),
            "level" => query.level(level(text())),
            "grep" => query.grep(text()),
            "limit" => query.limit(number() as usize),
            "source" => (value.as_array().unwrap().iter())
                .fold(query, |query, source| query.source(source.as_str().unwrap())),
            other => panic!("an unknown parameter: {other}"),
        }
    })
}

fn record(json: &Value) -> NewRecord {
    let text = match json["bytes"].as_str() {
        Some(bytes) => BASE64_STANDARD.decode(bytes).unwrap(),
        None => json["text"].as_str().unwrap().as_bytes().to_vec(),
    };
    let record = match json["reason"].as_str() {
        Some(reason) => NewRecord::event(reason, text),
        None => NewRecord::line(text),
    };
    json.as_object().unwrap().iter().fold(record, |record, (key, value)| match key.as_str() {
        "time" => record.time(time(value.as_str().unwrap())),
        "source" => record.source(value.as_str().unwrap()),
        "level" => record.level(level(value.as_str().unwrap())),
        "content" => record.content(),
        "fields" => (value.as_object().unwrap().iter())
            .fold(record, |record, (key, value)| record.field(key, value.as_str().unwrap())),
        _ => record,
    })
}

pub fn item(item: &Item) -> Value {
    match item {
        Item::Record(record) => json!({
            "kind": if record.reason.is_some() { "event" } else { "line" },
            "seq": record.seq,
            "time": format!("{:.6}", Timestamp::try_from(record.time).unwrap()),
            "source": record.source,
            "level": record.level.map(|level| level.to_string()),
            "reason": record.reason,
            "text": record.text,
            "bytes": record.bytes.as_ref().map(|bytes| BASE64_STANDARD.encode(bytes)),
            "fields": record.fields,
            "content": record.content,
            "via": record.via,
        }),
        Item::Gap(gap) => {
            json!({"kind": "gap", "reason": snake_case(gap.reason), "lost": gap.lost, "seq": gap.seq})
        }
        Item::Withheld(count) => json!({"kind": "withheld", "count": count}),
        other => panic!("an unknown item: {other:?}"),
    }
}

fn stream(stream: &Stream) -> Value {
    json!({
        "name": stream.name,
        "state": snake_case(stream.state),
        "exit_code": stream.exit_code,
        "first_seq": stream.first_seq,
        "last_seq": stream.last_seq,
        "labels": stream.labels,
    })
}

pub fn time(text: &str) -> SystemTime {
    text.parse::<Timestamp>().unwrap().into()
}

fn level(name: &str) -> Level {
    let all = [Level::Trace, Level::Debug, Level::Info, Level::Warn, Level::Error];
    all.into_iter().find(|level| level.to_string() == name).unwrap()
}

pub fn snake_case(variant: impl std::fmt::Debug) -> String {
    let letter = |c: char| if c.is_uppercase() { format!("_{c}") } else { c.to_string() };
    String::from_iter(format!("{variant:?}").chars().map(letter))[1..].to_lowercase()
}
