//! The server's routes that [`tailspool_streams::Streams`] does not cover, and the requests that it
//! is made of. Unless it says otherwise each is tried once; [`Client::persist`] tries again.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tailspool_journal::StreamName;
use tailspool_query::{JsonRecord, Status};
use tailspool_streams::RecordPage;

use crate::client::{Call, Client, Result};
use crate::parameters::Parameters;

pub(crate) fn stream_path(name: &StreamName, rest: &str) -> String {
    format!("/v1/streams/{name}{rest}")
}

#[derive(Deserialize)]
pub(crate) struct Listed<T> {
    #[serde(alias = "streams", alias = "tokens")]
    pub entries: Vec<T>,
    #[serde(default)]
    pub unreadable: Vec<Unreadable>,
}

#[derive(Deserialize)]
pub(crate) struct Unreadable {
    pub name: String,
    pub detail: String,
}

impl Client {
    pub(crate) fn list_streams(&self, labels: &[(String, String)]) -> Result<Listed<Status>> {
        let labels = labels.iter().map(|(key, value)| ("label", format!("{key}={value}")));
        self.collect_list("/v1/streams", labels.collect())
    }

    /// It persists.
    pub(crate) fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, String)],
    ) -> Result<T> {
        self.parse(&self.persist(|| self.bytes(Call::get(path, query)))?)
    }

    pub(crate) fn fetch_page(
        &self,
        name: &StreamName,
        query: &Parameters,
    ) -> Result<RecordPage<'static>> {
        self.parse_page(&self.bytes(Call::get(&stream_path(name, "/records"), query))?)
    }

    pub(crate) fn parse_page(&self, json: &[u8]) -> Result<RecordPage<'static>> {
        let page: RecordPage<'_> = self.parse(json)?;
        let records = page.records.into_iter().map(JsonRecord::into_owned).collect();
        Ok(RecordPage { records, ..page })
    }

    /// Sends labels and a run's state.
    pub fn report(&self, name: &StreamName, report: &impl Serialize) -> Result<()> {
        self.send_json("PATCH", &stream_path(name, ""), report).map(drop)
    }

    pub fn tokens<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        Ok(self.collect_list("/v1/tokens", Vec::new())?.entries)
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
        self.delete(&format!("/v1/tokens/{name}"), &[])
    }

    pub(crate) fn delete(&self, path: &str, query: &[(&str, String)]) -> Result<()> {
        self.bytes(Call { method: "DELETE", path, query, ..Call::default() }).map(drop)
    }

    fn send_json(&self, method: &str, path: &str, value: &impl Serialize) -> Result<Vec<u8>> {
        let body = serde_json::to_vec(value).unwrap_or_default();
        let headers = &[("content-type", "application/json")];
        self.bytes(Call { method, path, headers, body: Some(&body), ..Call::default() })
    }

    /// All of its pages. It persists.
    fn collect_list<T: DeserializeOwned>(
        &self,
        path: &str,
        filter: Parameters,
    ) -> Result<Listed<T>> {
        #[derive(Deserialize)]
        struct List<T> {
            #[serde(flatten)]
            listed: Listed<T>,
            cursor: Option<String>,
        }
        let mut all = Listed { entries: Vec::new(), unreadable: Vec::new() };
        let mut query = filter.clone();
        loop {
            let page: List<T> = self.get(path, &query)?;
            all.entries.extend(page.listed.entries);
            all.unreadable.extend(page.listed.unreadable);
            let Some(cursor) = page.cursor else { return Ok(all) };
            query = [&filter[..], &[("cursor", cursor)]].concat();
        }
    }
}
