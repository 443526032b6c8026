//! What the four answers share as pages: their JSON, and how one is made to fit a budget.

use std::collections::BTreeMap;

use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use tailspool_common::{Clock, shorten};
use tailspool_query::{JsonRecord, write_json};

use crate::{Coverage, FailuresPage, Match, Run, RunsPage, SearchPage, UsagePage};

/// Texts are never abridged to less.
const MIN_TEXT_BYTES: usize = 32;

/// A page of any answer.
pub trait Paged: Serialize + DeserializeOwned {
    fn item_count(&self) -> usize;

    fn coverage(&self) -> &Coverage;

    fn cursor(&self) -> Option<&str>;

    fn cursor_mut(&mut self) -> &mut Option<String>;

    /// Cuts each recorded text to about this size.
    fn abridge(&mut self, max_bytes: usize);
}

/// A page of at most `items` whose `size` is within `room`. It asks again for fewer items, so that the
/// cursor is always the catalog's own. An item that is too large by itself is abridged.
pub fn fitted_page<P: Paged, E>(
    mut items: usize,
    room: usize,
    size: impl Fn(&P) -> usize,
    mut ask: impl FnMut(usize) -> Result<P, E>,
) -> Result<P, E> {
    loop {
        let mut page = ask(items)?;
        let (count, bytes) = (page.item_count().min(items), size(&page));
        if bytes <= room {
            return Ok(page);
        }
        if count > 1 {
            items = (count * room / bytes * 9 / 10).max(1);
            continue;
        }
        let mut max_bytes = room;
        while size(&page) > room && max_bytes > MIN_TEXT_BYTES {
            max_bytes /= 2;
            page.abridge(max_bytes);
        }
        return Ok(page);
    }
}

macro_rules! paged {
    ($page:ty, $items:ident, $abridge:expr) => {
        impl Paged for $page {
            fn item_count(&self) -> usize {
                self.$items.len()
            }

            fn coverage(&self) -> &Coverage {
                &self.coverage
            }

            fn cursor(&self) -> Option<&str> {
                self.cursor.as_deref()
            }

            fn cursor_mut(&mut self) -> &mut Option<String> {
                &mut self.cursor
            }

            fn abridge(&mut self, max_bytes: usize) {
                let abridge: fn(&mut Self, usize) = $abridge;
                abridge(self, max_bytes);
            }
        }
    };
}

paged!(RunsPage, runs, |page, max_bytes| abridge_runs(&mut page.runs, max_bytes));

paged!(SearchPage, matches, |page, max_bytes| {
    abridge_runs(&mut page.runs, max_bytes);
    for Match { record, excerpt, .. } in &mut page.matches {
        if record.text.len() > max_bytes {
            let end = str::from_utf8(&record.text)
                .map_or(max_bytes, |text| text.floor_char_boundary(max_bytes));
            record.text.to_mut().truncate(end);
            record.partial = true;
        }
        excerpt.iter_mut().for_each(|part| shorten(part, max_bytes));
    }
});

paged!(UsagePage, rows, |page, max_bytes| {
    for row in page.rows.iter_mut().chain([&mut page.total]) {
        row.keys.values_mut().flatten().for_each(|key| shorten(key, max_bytes));
        row.spent.unpriced_models.truncate(max_bytes.div_ceil(MIN_TEXT_BYTES));
    }
});

paged!(FailuresPage, failures, |page, max_bytes| {
    page.failures.iter_mut().for_each(|group| shorten(&mut group.text, max_bytes));
});

fn abridge_runs(runs: &mut [Run], max_bytes: usize) {
    for run in runs {
        let label_bytes = run.labels.iter().map(|(key, value)| key.len() + value.len());
        if label_bytes.sum::<usize>() > max_bytes {
            run.labels = [("tailspool.cut".into(), "true".into())].into();
        }
        let prompt = run.prompt.as_mut().map(|prompt| &mut prompt.text);
        let texts = [prompt, run.command.as_mut(), run.repo.as_mut(), run.branch.as_mut()];
        texts.into_iter().flatten().for_each(|text| shorten(text, max_bytes));
        run.spent.unpriced_models.truncate(max_bytes.div_ceil(MIN_TEXT_BYTES));
    }
}

impl Coverage {
    /// Takes in that of another page of the same answer.
    pub fn include(&mut self, other: &Self) {
        self.runs = self.runs.max(other.runs);
        self.runs_with_gaps = self.runs_with_gaps.max(other.runs_with_gaps);
        self.removed_streams = self.removed_streams.max(other.removed_streams);
        self.withheld_records = self.withheld_records.max(other.withheld_records);
        self.unreadable_streams = self.unreadable_streams.max(other.unreadable_streams);
        self.unread_streams = self.unread_streams.max(other.unread_streams);
    }
}

#[derive(Deserialize, Serialize)]
struct Excerpt<T> {
    before: T,
    #[serde(rename = "match")]
    matched: T,
    after: T,
}

#[derive(Deserialize, Serialize)]
struct RunOfResult<T> {
    stream: T,
    first_seq: u64,
}

impl Match {
    /// The record with `stream`, as `logs --json` prints it.
    pub fn record_json(&self) -> Vec<u8> {
        let mut json = Vec::new();
        write_json(Some(&self.stream), &self.record.item(), &mut Clock::default(), &mut json);
        json
    }
}

impl Serialize for Match {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let [before, matched, after] = &self.excerpt;
        let mut json = self.record_json();
        json.pop();
        json.extend(br#","excerpt":"#);
        serde_json::to_writer(&mut json, &Excerpt { before, matched, after })
            .map_err(S::Error::custom)?;
        if let Some((stream, first_seq)) = &self.run {
            json.extend(br#","run":"#);
            serde_json::to_writer(&mut json, &RunOfResult { stream, first_seq: *first_seq })
                .map_err(S::Error::custom)?;
        }
        json.push(b'}');
        serde_json::from_slice::<&RawValue>(&json).map_err(S::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Match {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A record would take the keys that are not its own for fields.
        let mut object = BTreeMap::<String, Box<RawValue>>::deserialize(deserializer)?;
        let mut take = |key| object.remove(key).ok_or_else(|| D::Error::missing_field(key));
        let (stream, excerpt) = (take("stream")?, take("excerpt")?);
        let run = object.remove("run");
        let read = || {
            let run = run.map(|run| serde_json::from_str(run.get())).transpose()?;
            let Excerpt { before, matched, after } = serde_json::from_str(excerpt.get())?;
            let record = serde_json::to_string(&object)?;
            serde_json::Result::Ok(Self {
                stream: serde_json::from_str(stream.get())?,
                record: serde_json::from_str::<JsonRecord<'_>>(&record)?.into_owned(),
                excerpt: [before, matched, after],
                run: run.map(|RunOfResult { stream, first_seq }| (stream, first_seq)),
            })
        };
        read().map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_match_comes_back_with_a_field_that_is_named_as_its_own_keys() {
        let json = r#"{"kind":"event","stream":"job","seq":7,"time":"2026-03-04T10:00:00.000000Z","source":"mcp","reason":"tool_call","text":"a\nb","fields":{"stream":"kept","excerpt":"x"},"excerpt":{"before":"a ","match":"b","after":""},"run":{"stream":"a","first_seq":1}}"#;
        let found: Match = serde_json::from_str(json).unwrap();
        assert_eq!((&*found.stream, found.record.fields().len()), ("job", 2));
        assert_eq!(serde_json::to_string(&found).unwrap(), json);
    }

    #[test]
    fn a_page_fits_with_fewer_items_or_an_abridged_one() {
        let size = |page: &RunsPage| serde_json::to_vec(page).unwrap().len();
        for (command_bytes, counts) in [(10, 50..=50), (400, 5..=10), (9000, 1..=1)] {
            let run = Run { command: Some("é".repeat(command_bytes / 2)), ..Run::default() };
            let ask = |items| {
                Ok::<_, ()>(RunsPage { runs: vec![run.clone(); items], ..Default::default() })
            };
            let page = fitted_page(50, 5000, size, ask).unwrap();
            assert!(size(&page) <= 5000 && counts.contains(&page.runs.len()));
            assert_eq!(page.runs[0] == run, command_bytes < 5000);
        }
    }
}
