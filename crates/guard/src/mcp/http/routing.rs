//! The `Mcp-*` headers in which a stateless request repeats parts of its body for gateways. A client
//! on stdio sends none, and a server on HTTP refuses a request without them.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use tailspool_mcp::message::Message;
use tailspool_parse::json::{Json, Object};

pub(super) const VERSION_HEADER: &str = "mcp-protocol-version";

/// An argument that its schema marks with `x-mcp-header`.
struct Mirrored {
    path: Vec<String>,
    header: String,
}

#[derive(Default)]
pub(super) struct Routing {
    by_tool: HashMap<String, Vec<Mirrored>>,
}

impl Routing {
    /// Takes in a result of `tools/list`.
    pub fn learn(&mut self, result: &Object<'_>) {
        let tools = Json::unchecked(result.get("tools").unwrap_or_default()).elements();
        for tool in tools.filter_map(|tool| serde_json::from_str::<Value>(tool.raw()).ok()) {
            let mut mirrored = Vec::new();
            find_mirrored(&tool["inputSchema"], &[], &mut mirrored);
            self.by_tool.insert(tool["name"].as_str().unwrap_or_default().to_owned(), mirrored);
        }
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
            headers.push((format!("mcp-param-{header}"), value));
        }
        headers.extend(name.map(|name| ("mcp-name".into(), name)));
        Some(headers.into_iter().map(|(name, value)| (name, encoded(value))).collect())
    }
}

/// The parser has bounded the schema's depth.
fn find_mirrored(schema: &Value, path: &[String], found: &mut Vec<Mirrored>) {
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        let path = [path, std::slice::from_ref(key)].concat();
        find_mirrored(property, &path, found);
        if let Some(header) = property["x-mcp-header"].as_str() {
            found.push(Mirrored { path, header: header.to_owned() });
        }
    }
}

fn encoded(value: String) -> String {
    let is_plain = value.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && value.trim() == value
        && !(value.starts_with("=?base64?") && value.ends_with("?="));
    if is_plain { value } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(value)) }
}
