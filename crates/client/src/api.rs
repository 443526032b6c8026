//! The server's routes, as calls. Each is tried once; [`Client::persist`] tries again.

use std::io::Read;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tailspool_analysis::Summary;
use tailspool_common::rfc3339;
use tailspool_journal::StreamName;
use tailspool_query::{Filter, Range, Status};

use crate::client::{Call, Client, MAX_ANSWER_BYTES, Result};
use crate::page::Page;

pub(crate) type Query = Vec<(&'static str, String)>;

/// What to read of a stream.
#[derive(Clone, Copy)]
pub struct Selecting<'a> {
    pub name: &'a StreamName,
    /// From a [`crate::RemoteReader`]. It beats the range's start.
    pub cursor: Option<&'a str>,
    pub range: &'a Range,
    pub filter: &'a Filter,
}

impl Selecting<'_> {
    pub(crate) fn start_query(&self) -> Query {
        let Range { from, since, tail, previous, .. } = *self.range;
        let mut query = given([
            ("from", from.map(|from| from.to_string())),
            ("since", since.map(rfc3339)),
            ("tail", tail.map(|tail| tail.to_string())),
            ("previous", previous.then(|| "true".into())),
        ]);
        query.extend((query.len() > 1).then(|| ("intersect", "true".into())));
        query
    }

    pub(crate) fn filter_query(&self) -> Query {
        let Filter { until, level, sources, pattern, context, .. } = self.filter;
        let mut query = given([
            // A cursor is bound to its filter, and the next call may stop elsewhere.
            ("until", until.filter(|_| self.range.stop_at.is_none()).map(rfc3339)),
            ("level", level.map(|level| level.as_str().into())),
            ("grep", pattern.as_ref().map(|pattern| pattern.as_str().into())),
            ("context", (*context > 0).then(|| context.to_string())),
        ]);
        query.extend(sources.iter().map(|source| ("source", source.clone())));
        query
    }
}

fn given<const N: usize>(parameters: [(&'static str, Option<String>); N]) -> Query {
    parameters.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

/// Records as JSON, one a line.
#[derive(Clone, Copy)]
pub struct Append<'a> {
    pub producer: &'a str,
    pub batch: u64,
    pub body: &'a [u8],
    pub is_zstd: bool,
}

pub(crate) fn stream_path(name: &StreamName, rest: &str) -> String {
    format!("/v1/streams/{name}{rest}")
}

impl Client {
    pub fn status(&self, name: &StreamName) -> Result<Status> {
        self.parse(&self.bytes(Call::get(&stream_path(name, ""), &[]))?)
    }

    /// As full as a server gives it, to be fitted to a budget here.
    pub fn summary(&self, name: &StreamName) -> Result<Summary> {
        let query = [("budget", (MAX_ANSWER_BYTES / 2).to_string())];
        self.parse(&self.bytes(Call::get(&stream_path(name, "/summary"), &query))?)
    }

    /// All of them, by name.
    pub fn streams(&self, labels: &[(String, String)]) -> Result<Vec<Status>> {
        let labels = labels.iter().map(|(key, value)| ("label", format!("{key}={value}")));
        self.list("/v1/streams", labels.collect())
    }

    pub fn page(&self, name: &StreamName, query: &[(&str, String)]) -> Result<Page<'static>> {
        Page::parse(self, &self.bytes(Call::get(&stream_path(name, "/records"), query))?)
    }

    /// Returns the first and the last sequence number.
    pub fn append(&self, name: &StreamName, append: Append<'_>) -> Result<(u64, u64)> {
        #[derive(Deserialize)]
        struct Appended {
            first_seq: u64,
            last_seq: u64,
        }
        let headers = [
            ("content-type", "application/x-ndjson"),
            ("content-encoding", if append.is_zstd { "zstd" } else { "identity" }),
            ("tailspool-producer", append.producer),
            ("tailspool-batch", &append.batch.to_string()),
        ];
        let path = &stream_path(name, "/records");
        let answer = self.bytes(Call {
            method: "POST",
            path,
            query: &[],
            headers: &headers,
            body: Some(append.body),
            may_be_silent: false,
        })?;
        self.parse(&answer).map(|Appended { first_seq, last_seq }| (first_seq, last_seq))
    }

    /// Sends labels and a run's state.
    pub fn report(&self, name: &StreamName, report: &impl Serialize) -> Result<()> {
        self.send_json("PATCH", &stream_path(name, ""), report).map(drop)
    }

    pub fn delete(&self, name: &StreamName, force: bool) -> Result<()> {
        let query = [("force", force.to_string())];
        self.bytes(Call { method: "DELETE", ..Call::get(&stream_path(name, ""), &query) }).map(drop)
    }

    /// `text` says whether with timestamps; without it, JSON.
    pub fn export(
        &self,
        selecting: Selecting<'_>,
        text: Option<bool>,
    ) -> Result<impl Read + use<>> {
        let mut query = [selecting.start_query(), selecting.filter_query()].concat();
        query.extend(given([
            ("format", text.map(|_| "text".into())),
            ("timestamps", text.map(|on| on.to_string())),
        ]));
        // A search sends nothing until it finds something.
        let (path, may_be_silent) =
            (stream_path(selecting.name, "/export"), selecting.filter.pattern.is_some());
        Ok(self.send(Call { may_be_silent, ..Call::get(&path, &query) })?.into_body().into_reader())
    }

    pub fn tokens<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        self.list("/v1/tokens", Vec::new())
    }

    /// Returns the secret, or a link's code.
    pub fn mint(&self, request: &impl Serialize, as_link: bool) -> Result<String> {
        #[derive(Deserialize)]
        struct Minted {
            token: String,
        }
        let path = if as_link { "/v1/tokens?link=true" } else { "/v1/tokens" };
        self.parse(&self.send_json("POST", path, request)?).map(|Minted { token }| token)
    }

    pub fn revoke(&self, name: &StreamName) -> Result<()> {
        self.bytes(Call { method: "DELETE", ..Call::get(&format!("/v1/tokens/{name}"), &[]) })
            .map(drop)
    }

    fn send_json(&self, method: &str, path: &str, value: &impl Serialize) -> Result<Vec<u8>> {
        let (body, headers) =
            (serde_json::to_vec(value).unwrap_or_default(), [("content-type", "application/json")]);
        self.bytes(Call {
            method,
            path,
            query: &[],
            headers: &headers,
            body: Some(&body),
            may_be_silent: false,
        })
    }

    fn list<T: DeserializeOwned>(&self, path: &str, filter: Query) -> Result<Vec<T>> {
        #[derive(Deserialize)]
        struct List<T> {
            #[serde(alias = "streams", alias = "tokens")]
            entries: Vec<T>,
            cursor: Option<String>,
        }
        let (mut all, mut query) = (Vec::new(), filter.clone());
        loop {
            let page: List<T> =
                self.parse(&self.persist(|| self.bytes(Call::get(path, &query)))?)?;
            all.extend(page.entries);
            let Some(cursor) = page.cursor else { return Ok(all) };
            query = [&filter[..], &[("cursor", cursor)]].concat();
        }
    }
}
