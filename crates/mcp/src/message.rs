//! JSON-RPC messages, and the little of MCP that every part needs.

use std::borrow::Cow;
use std::fmt::Display;

use serde_json::{Value, json};
use tailspool_parse::json;
use tailspool_parse::json::{Json, Object};

use super::lines::TOO_LONG;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
pub const INTERNAL_ERROR: i32 = -32603;

const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

/// A request's id or a progress token as JSON, spelled one way however it was written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Id(String);

impl Id {
    pub fn parse(json: &str) -> Option<Self> {
        if json.starts_with('"') {
            let text = serde_json::from_str::<String>(json);
            return Some(Self(text.map_or_else(|_| json.to_owned(), |text| json::quote(&text))));
        }
        let is_number = json.starts_with(|c: char| c == '-' || c.is_ascii_digit());
        is_number.then(|| Self(json.strip_suffix(".0").unwrap_or(json).to_owned()))
    }

    /// Some servers answer request `1` as `"1"`, and clients accept that.
    pub fn unquoted(&self) -> Self {
        Self(self.0.trim_matches('"').to_owned())
    }
}

/// How a request says which revision of MCP it follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Era {
    /// It does not: `initialize` settled that.
    Handshake,
    /// In its `_meta`, as from revision 2026-07-28.
    Stateless,
}

impl Era {
    /// Adds what every result of the era has.
    pub fn complete(self, mut result: Value) -> Value {
        if self == Self::Stateless {
            result["resultType"] = json!("complete");
        }
        result
    }

    /// The same for a result that clients may cache.
    pub fn cacheable(self, mut result: Value) -> Value {
        if self == Self::Stateless {
            result["ttlMs"] = json!(0);
            result["cacheScope"] = json!("private");
        }
        self.complete(result)
    }
}

pub struct Message<'a> {
    pub json: &'a str,
    pub members: Object<'a>,
    pub id: Option<Id>,
    /// None for a response.
    pub method: Option<String>,
    pub params: Object<'a>,
}

impl<'a> Message<'a> {
    fn parse(json: &'a str) -> Option<Self> {
        let members = Object::parse(json)?;
        let (id, method) = (members.get("id").and_then(Id::parse), members.string("method"));
        let is_message =
            members.get("jsonrpc").is_some() && (method.is_some() || answers(&members));
        is_message.then(|| Self { json, params: members.object("params"), members, id, method })
    }

    /// Its id and method, if it wants an answer.
    pub fn request(&self) -> Option<(&Id, &str)> {
        self.id.as_ref().zip(self.method.as_deref())
    }

    pub fn is(&self, method: &str) -> bool {
        self.method.as_deref() == Some(method)
    }

    /// The request that it calls off.
    pub fn cancels(&self) -> Option<Id> {
        Id::parse(self.params.get("requestId").filter(|_| self.is("notifications/cancelled"))?)
    }

    pub fn stateless_version(&self) -> Option<String> {
        self.params.object("_meta").string(VERSION_KEY)
    }

    pub fn era(&self) -> Era {
        self.stateless_version().map_or(Era::Handshake, |_| Era::Stateless)
    }
}

fn answers(members: &Object<'_>) -> bool {
    members.get("result").is_some() || members.get("error").is_some()
}

/// The request that a broken or unfinished message was meant to answer, if its start tells.
pub fn intended_for(start: &[u8]) -> Option<Id> {
    salvage_id(start, answers)
}

/// The answer to a client's line that passed the limit.
pub fn too_long(start: &[u8]) -> String {
    let id = salvage_id(start, |members| members.get("method").is_some());
    failure(id.as_ref(), INVALID_REQUEST, TOO_LONG) + "\n"
}

fn salvage_id(start: &[u8], is_of_kind: fn(&Object<'_>) -> bool) -> Option<Id> {
    let start = String::from_utf8_lossy(&start[..start.len().min(4096)]);
    let members = Object::salvage(&start);
    Id::parse(members.get("id").filter(|_| is_of_kind(&members))?)
}

/// What one line holds: a message or, as revision 2025-03-26 allows, an array of them.
pub struct Frame<'a> {
    pub messages: Vec<Message<'a>>,
    pub is_batch: bool,
}

impl<'a> Frame<'a> {
    /// None if it is not JSON-RPC.
    pub fn parse(line: &'a str) -> Option<Self> {
        let line = line.trim_ascii();
        let is_batch = line.starts_with('[');
        let parse = |element: Json<'a, str>| Message::parse(element.raw());
        let messages = match is_batch {
            true => Option::from_iter(Json::parse(line)?.elements().map(parse))?,
            false => vec![Message::parse(line)?],
        };
        (!messages.is_empty()).then_some(Self { messages, is_batch })
    }

    /// A line of the same form that holds `messages`; none if there are none.
    pub fn line_of(&self, messages: &[impl AsRef<str>]) -> Option<String> {
        let first = messages.first()?.as_ref();
        Some(if self.is_batch { json::array(messages) } else { first.to_owned() } + "\n")
    }
}

/// A line as text. It is copied only if it is not UTF-8.
pub fn text_of(line: &[u8]) -> Cow<'_, str> {
    str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Cow::Borrowed)
}

pub fn success(id: &Id, result: impl Display) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, id.0)
}

pub fn failure(id: Option<&Id>, code: i32, message: &str) -> String {
    failure_with(id, json!({"code": code, "message": message}))
}

pub fn failure_with(id: Option<&Id>, error: impl Display) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{},"error":{error}}}"#, id.map_or("null", |id| &id.0))
}

/// The answer to a client's line that holds no [`Frame`].
pub fn not_a_message(line: &str) -> String {
    match serde_json::from_str::<serde::de::IgnoredAny>(line) {
        Err(error) => failure(None, PARSE_ERROR, &format!("the line is not JSON: {error}")),
        Ok(_) => {
            let id = Object::parse(line).and_then(|object| Id::parse(object.get("id")?));
            failure(id.as_ref(), INVALID_REQUEST, "the line is not a JSON-RPC message")
        }
    }
}
