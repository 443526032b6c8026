//! The catalog on a real directory. Test builds have tiny chunks, so that runs have many.

mod access;
mod cache;
mod model;
mod runs;
mod search;
mod usage;

use std::fs;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use tailspool_analysis::{Prices, Summarizing, Summary};
use tailspool_journal::{
    Appender, Batch, Detail, Encoder, FileStore, Kind, Labels, Level, Link, MAX_TEXT_BYTES, Micros,
    Record, Store, StreamName, WriterOptions,
};
use tailspool_parse::classify::{Class, Classifier};
use tailspool_parse::events::SUPERVISOR;
use tempfile::TempDir;

use crate::{
    Asker, Catalog, PageLimit, Run, RunFilter, SearchPage, SearchText, UsageGrouping, UsagePage,
};

const ALL: PageLimit = PageLimit { cursor: None, items: 100_000, bytes: usize::MAX };
const SECOND: Micros = 1_000_000;

struct World {
    store: Arc<FileStore>,
    catalog: Catalog,
    _dir: TempDir,
}

/// A writer that stores each record as it is given. Dropping it is a kill.
struct Writer {
    appender: Arc<dyn Appender>,
    time: Micros,
}

fn name(text: &str) -> StreamName {
    text.parse().unwrap()
}

fn time(text: &str) -> Micros {
    text.parse::<Timestamp>().unwrap().as_microsecond()
}

fn pairs<T: FromIterator<(String, String)>>(pairs: &[&str]) -> T {
    let pairs = pairs.iter().map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(key, value)| (key.into(), value.into())).collect()
}

fn of_streams(globs: &[&str]) -> RunFilter {
    RunFilter {
        streams: globs.iter().map(|it| it.parse().unwrap()).collect(),
        ..RunFilter::default()
    }
}

fn without_content() -> Asker<'static> {
    Asker { sees_content: false, ..Asker::owner() }
}

fn words(text: &str) -> SearchText {
    SearchText::Words(text.into())
}

fn by(keys: &[&str], zone: &str) -> UsageGrouping {
    let keys = keys.iter().map(|key| key.parse().unwrap()).collect();
    UsageGrouping { keys, zone: TimeZone::posix(zone).unwrap() }
}

/// A line of a session of Claude Code's, dated as its file's are.
fn dated(session: &str, time: &str, mut line: Value) -> Value {
    line["uuid"] = json!(format!("{time}{}", line["type"]));
    line["sessionId"] = json!(session);
    line["timestamp"] = json!(time);
    line["cwd"] = json!("/work/shop");
    line
}

/// The same as it is printed.
fn printed(session: &str, mut line: Value) -> Value {
    line["session_id"] = json!(session);
    line
}

fn prompt(text: &str) -> Value {
    json!({"type": "user", "message": {"role": "user", "content": text}})
}

fn answer(number: u64, output_tokens: u64, block: Value) -> Value {
    let usage = json!({"input_tokens": 1000, "output_tokens": output_tokens});
    let id = format!("msg_{number:020}");
    json!({"type": "assistant", "message": {"id": id, "model": "claude-sonnet-4-5", "content": [block], "usage": usage}})
}

fn say(number: u64, output_tokens: u64, text: &str) -> Value {
    answer(number, output_tokens, json!({"type": "text", "text": text}))
}

fn call(number: u64, tool: &str, input: Value) -> Value {
    answer(
        number,
        10,
        json!({"type": "tool_use", "id": format!("toolu_{number:020}"), "name": tool, "input": input}),
    )
}

fn outcome(number: u64, is_error: bool, text: &str) -> Value {
    let id = format!("toolu_{number:020}");
    let result =
        json!({"type": "tool_result", "tool_use_id": id, "is_error": is_error, "content": text});
    json!({"type": "user", "message": {"role": "user", "content": [result]}, "toolUseResult": {"stdout": text}})
}

impl World {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let store = Arc::new(FileStore::new(dir.path().join("store")));
        let catalog = Catalog::new(store.clone(), Some(store.catalog_dir()), Prices::default());
        Self { store, catalog, _dir: dir }
    }

    /// As another process has it.
    fn another_catalog(&self) -> Catalog {
        Catalog::new(self.store.clone(), Some(self.store.catalog_dir()), Prices::default())
    }

    fn plain_scan(&self) -> Catalog {
        Catalog::new(self.store.clone(), None, Prices::default())
    }

    fn writer(&self, stream: &str, labels: &[&str], at: &str) -> Writer {
        let labels: Labels = pairs(labels);
        let options = WriterOptions { labels, max_size: Some(1 << 20), ..WriterOptions::default() };
        Writer {
            appender: self.store.open_writer(&name(stream), &options).unwrap(),
            time: time(at),
        }
    }

    fn runs(&self, filter: &RunFilter) -> Vec<Run> {
        self.catalog.runs(&Asker::owner(), filter, &ALL).unwrap().runs
    }

    fn search(&self, text: &str) -> SearchPage {
        self.catalog.search(&Asker::owner(), &RunFilter::default(), &words(text), &ALL).unwrap()
    }

    fn usage(&self, filter: &RunFilter, grouping: &UsageGrouping) -> UsagePage {
        self.catalog.usage(&Asker::owner(), filter, grouping, &ALL).unwrap()
    }

    fn summary(&self, stream: &str, at: Option<u64>) -> tailspool_query::Result<Summary> {
        let name = &name(stream);
        let (open, prices) = (&|| self.store.open_reader(name), &Prices::default());
        Summarizing { open, name, prices, withhold: None, deadline: None, at, reads_ahead: false }
            .read()
    }

    fn catalog_files(&self) -> Vec<std::path::PathBuf> {
        let entries = fs::read_dir(self.store.catalog_dir()).into_iter().flatten();
        let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
        paths.sort();
        paths
    }

    fn catalog_holds(&self, text: &str) -> bool {
        let holds =
            |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).contains(text);
        self.catalog_files().into_iter().any(holds)
    }
}

impl Writer {
    fn push(&mut self, record: Record<'_>) -> u64 {
        self.time += SECOND;
        let mut batch = Batch::default();
        assert!(batch.push(&Record { time: self.time, ..record }));
        self.appender.append(&Encoder::fast().encode(&batch)).unwrap()
    }

    /// Returns the number of its last part.
    fn line(&mut self, text: impl ToString) -> u64 {
        let text = text.to_string();
        let parts = Vec::from_iter(text.as_bytes().chunks(MAX_TEXT_BYTES));
        let last = parts.len() - 1;
        let parts = parts.into_iter().enumerate();
        parts
            .fold(None, |before, (nth, part)| Some(self.part(&text, part, before, nth < last)))
            .unwrap()
    }

    fn part(&mut self, line: &str, text: &[u8], before: Option<u64>, partial: bool) -> u64 {
        let start = &line.as_bytes()[..line.len().min(MAX_TEXT_BYTES)];
        let Class { level, content } =
            Classifier::default().classify(start, start.len() == line.len());
        let link = before.map(Link::Seq);
        self.push(Record {
            source: "stdout",
            level,
            content,
            partial,
            link,
            text,
            ..Record::default()
        })
    }

    fn lines(&mut self, lines: impl IntoIterator<Item = impl ToString>) -> &mut Self {
        for line in lines {
            self.line(line);
        }
        self
    }

    fn event(&mut self, source: &str, reason: &str, text: &str, fields: &[&str]) -> u64 {
        let detail =
            Some(&Detail { kind: Kind::Event { reason: reason.into() }, fields: pairs(fields) });
        let level = Some(Level::Info);
        self.push(Record { source, level, text: text.as_bytes(), detail, ..Record::default() })
    }

    fn start(&mut self, prompt: &str) -> &mut Self {
        let args = format!("args={}", json!([prompt]));
        self.event(SUPERVISOR, "started", "", &["attempt=1", "program=/opt/bin/agent", &args]);
        self
    }

    fn exit(&mut self, code: i32) -> &mut Self {
        self.event(SUPERVISOR, "exited", "", &["attempt=1", &format!("code={code}")]);
        self
    }

    fn close(&mut self) {
        self.appender.close().unwrap();
    }
}
