//! The `Mcp-*` headers in which a stateless request repeats parts of its body for gateways. A client
//! on stdio sends none, and a server on HTTP refuses a request without them.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use tailspool_mcp::message::Message;
use tailspool_parse::json::{self, Json, Object};

use super::mirrored::{MARK, Mirrored, find_mirrored};

pub(super) const VERSION_HEADER: &str = "mcp-protocol-version";

#[derive(Default)]
pub(super) struct Routing {
    by_tool: HashMap<String, Vec<Mirrored>>,
}

impl Routing {
    /// Takes in an answer to `tools/list`. A client on HTTP must leave out a tool whose marks break
    /// the rules, so `reject` is told its name and why, and the answer without it is returned.
    pub fn learn(&mut self, answer: &str, reject: impl Fn(&str, &str)) -> Option<String> {
        let answer = Object::parse(answer)?;
        let result = answer.object("result");
        let (mut kept, mut has_rejected) = (Vec::new(), false);
        for json in Json::unchecked(result.get("tools")?).elements().map(Json::raw) {
            let tool = Object::parse(json).unwrap_or_default();
            let name = tool.string("name").unwrap_or_default();
            let schema = tool.get("inputSchema").unwrap_or_default();
            let mirrored = match serde_json::from_str(schema) {
                Ok(schema) => find_mirrored(&schema),
                Err(_) if schema.contains(MARK) => Err("is in a schema that cannot be read"),
                Err(_) => Ok(Vec::new()),
            };
            if let Err(fault) = mirrored {
                reject(&name, &format!("its {MARK} {fault}"));
                has_rejected = true;
            } else {
                kept.push(json);
            }
            self.by_tool.insert(name, mirrored.unwrap_or_default());
        }
        let shortened = has_rejected.then(|| result.with("tools", json::array(&kept)))?;
        Some(answer.with("result", shortened.to_string()).to_string())
    }

    /// None for a message of the handshake revisions.
    pub fn headers(&self, message: &Message<'_>) -> Option<Vec<(String, String)>> {
        let (version, method) = (message.stateless_version()?, message.method.as_deref()?);
        let name = match method {
            "tools/call" | "prompts/get" => message.params.string("name"),
            "resources/read" => message.params.string("uri"),
            _ if method.starts_with("tasks/") => message.params.string("taskId"),
            _ => None,
        };
        let mut headers =
            vec![(VERSION_HEADER.to_owned(), version), ("mcp-method".into(), method.into())];
        let tool = name.as_ref().filter(|_| method == "tools/call");
        for Mirrored { path, header } in
            tool.and_then(|tool| self.by_tool.get(tool)).into_iter().flatten()
        {
            let arguments = message.params.get("arguments");
            let value = path.iter().fold(arguments, |value, key| Object::parse(value?)?.get(key));
            let value = match value.and_then(|value| serde_json::from_str(value).ok()) {
                Some(Value::String(text)) => text,
                Some(value @ (Value::Number(_) | Value::Bool(_))) => value.to_string(),
                _ => continue,
            };
            headers.push((header.to_string(), value));
        }
        headers.extend(name.map(|name| ("mcp-name".into(), name)));
        Some(headers.into_iter().map(|(name, value)| (name, encoded(value))).collect())
    }
}

fn encoded(value: String) -> String {
    let is_plain = value.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && value.trim() == value
        && !(value.starts_with("=?base64?") && value.ends_with("?="));
    if is_plain { value } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(value)) }
}
