//! A plain client of the HTTP API. It shares no code with the product's own.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value;
use ureq::http::{HeaderMap, Request};

use crate::{TIMEOUT, ndjson};

pub const NDJSON: (&str, &str) = ("content-type", "application/x-ndjson");
pub const TEXT: (&str, &str) = ("content-type", "text/plain");
pub const JSON: (&str, &str) = ("content-type", "application/json");

#[derive(Clone)]
pub struct HttpClient {
    pub url: String,
    pub token: String,
    agent: ureq::Agent,
}

pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Response {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!((200..300).contains(&self.status), "{} {}", self.status, self.text());
        if self.body.is_empty() { Value::Null } else { serde_json::from_slice(&self.body).unwrap() }
    }

    /// Returns the problem's detail.
    #[track_caller]
    pub fn refused(&self, status: u16, code: &str) -> String {
        let problem: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        assert_eq!(
            (self.status, problem["code"].as_str()),
            (status, Some(code)),
            "{}",
            self.text()
        );
        assert_eq!(self.headers["content-type"], "application/problem+json");
        assert_eq!(self.headers.contains_key("retry-after"), matches!(status, 429 | 503));
        assert!(self.body.len() < 8192);
        problem["detail"].as_str().unwrap().into()
    }
}

impl HttpClient {
    pub fn new(url: &str, token: &str) -> Self {
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent = config.timeout_per_read(Some(TIMEOUT)).build().new_agent();
        Self { url: url.into(), token: token.into(), agent }
    }

    pub fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Option<ureq::http::Response<ureq::Body>> {
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        for (name, value) in
            headers.iter().chain(&[("authorization", &*format!("Bearer {}", self.token))])
        {
            request = request.header(*name, *value);
        }
        match method {
            "GET" | "DELETE" => self.agent.run(request.body(()).unwrap()).ok(),
            _ => self.agent.run(request.body(body).unwrap()).ok(),
        }
    }

    /// None if the server is not there.
    pub fn try_call(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Option<Response> {
        let (head, mut body) = self.send(method, path, headers, body)?.into_parts();
        let body = body.with_config().limit(u64::MAX).read_to_vec().ok()?;
        Some(Response { status: head.status.as_u16(), headers: head.headers, body })
    }

    #[track_caller]
    pub fn call(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: impl AsRef<[u8]>,
    ) -> Response {
        self.try_call(method, path, headers, body.as_ref()).unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Response {
        self.call("GET", path, &[], "")
    }

    #[track_caller]
    pub fn post(&self, stream: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Response {
        self.call("POST", &format!("/v1/streams/{stream}/records"), headers, body)
    }

    #[track_caller]
    pub fn append(&self, stream: &str, records: impl IntoIterator<Item = Value>) -> Value {
        self.post(stream, &[NDJSON], ndjson(records)).ok()
    }

    #[track_caller]
    pub fn patch(&self, stream: &str, report: Value) -> Response {
        self.call("PATCH", &format!("/v1/streams/{stream}"), &[JSON], report.to_string())
    }

    #[track_caller]
    pub fn page(&self, stream: &str, query: &str) -> Response {
        self.get(&format!("/v1/streams/{stream}/records?{query}"))
    }

    /// All pages from a start, none larger than `max_bytes`. `rest` goes with each.
    #[track_caller]
    pub fn pages(&self, stream: &str, start: &str, rest: &str, max_bytes: usize) -> Vec<Value> {
        let (mut pages, mut start) = (Vec::<Value>::new(), start.to_owned());
        while pages.last().is_none_or(|page| page["more"] == true) {
            let answer = self.page(stream, &format!("{start}&{rest}&max_bytes={max_bytes}"));
            assert!(answer.body.len() <= max_bytes, "{}", answer.body.len());
            let page = answer.ok();
            start = format!("cursor={}", cursor(&page));
            pages.push(page);
        }
        pages
    }

    #[track_caller]
    pub fn records(&self, stream: &str, filter: &str) -> Vec<Value> {
        records_of(&self.pages(stream, "", filter, 524_288))
    }

    /// None if the server is not there.
    pub fn watch(&self, stream: &str, query: &str, last_id: &str) -> Option<EventStream> {
        self.watch_unless(0, stream, query, last_id)
    }

    /// None also if it answers 503.
    pub fn try_watch(&self, stream: &str, query: &str, last_id: &str) -> Option<EventStream> {
        self.watch_unless(503, stream, query, last_id)
    }

    fn watch_unless(
        &self,
        status: u16,
        stream: &str,
        query: &str,
        last_id: &str,
    ) -> Option<EventStream> {
        let response = self
            .send(
                "GET",
                &format!("/v1/streams/{stream}/watch?{query}"),
                &[("last-event-id", last_id)],
                b"",
            )
            .filter(|response| response.status() != status)?;
        assert_eq!(response.status(), 200);
        Some(EventStream(Box::new(BufReader::new(response.into_body().into_reader()))))
    }

    /// A connection on which a request's head has been sent, but for its last, empty line.
    pub fn begin(&self, request_line: &str) -> TcpStream {
        let mut socket = TcpStream::connect(self.address()).unwrap();
        socket.set_read_timeout(Some(TIMEOUT)).unwrap();
        let head = format!(
            "{request_line} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {}\r\n",
            self.token
        );
        socket.write_all(head.as_bytes()).unwrap();
        socket
    }

    /// A watch that has been accepted, and that nobody reads.
    pub fn unread_watch(&self, stream: &str) -> TcpStream {
        let mut socket = self.begin(&format!("GET /v1/streams/{stream}/watch"));
        socket.write_all(b"\r\n").unwrap();
        assert_eq!(status_on(&mut socket), "200");
        socket
    }
}

pub fn status_on(socket: &mut TcpStream) -> String {
    let mut start = [0; 12];
    socket.read_exact(&mut start).unwrap();
    String::from_utf8_lossy(&start[9..]).into()
}

/// Each event's name and data. A page's id is checked to be its cursor.
pub struct EventStream(Box<dyn BufRead + Send>);

impl Iterator for EventStream {
    type Item = (String, Value);

    fn next(&mut self) -> Option<Self::Item> {
        let (mut name, mut id, mut data) = (String::new(), String::new(), String::new());
        for line in self.0.by_ref().lines() {
            match line.ok()?.split_once(": ") {
                Some(("event", value)) => name = value.into(),
                Some(("id", value)) => id = value.into(),
                Some(("data", value)) => data = value.into(),
                None if !name.is_empty() => {
                    let data: Value = serde_json::from_str(&data).unwrap();
                    assert!(name != "page" || cursor(&data) == id);
                    return Some((name, data));
                }
                _ => {}
            }
        }
        None
    }
}

impl EventStream {
    /// Of the next page that has any.
    pub fn records(&mut self) -> Vec<Value> {
        self.map(|(_, page)| records_of(&[page])).find(|records| !records.is_empty()).unwrap()
    }
}

pub fn cursor(page: &Value) -> &str {
    page["cursor"].as_str().unwrap()
}

pub fn records_of(pages: &[Value]) -> Vec<Value> {
    pages.iter().flat_map(|page| page["records"].as_array().unwrap().clone()).collect()
}

pub fn texts(records: &[Value]) -> Vec<&str> {
    records.iter().filter_map(|record| record["text"].as_str()).collect()
}

/// Appends a producer's numbered batch to the stream `s`. None if the server is not there.
pub fn batch(client: &HttpClient, producer: &str, number: u64, body: &str) -> Option<Response> {
    let media_type = if body.starts_with('{') { NDJSON } else { TEXT };
    let headers =
        [media_type, ("tailspool-producer", producer), ("tailspool-batch", &number.to_string())];
    client.try_call("POST", "/v1/streams/s/records", &headers, body.as_bytes())
}
