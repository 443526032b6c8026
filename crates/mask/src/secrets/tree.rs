//! Reads JSON, YAML and TOML into one kind of tree, with every scalar as its text.

use std::collections::HashMap;

use granit_parser::{Event, Parser};

const MAX_DEPTH: usize = 64;
/// An alias of a longer scalar is not followed, so that a tree stays about as large as its text.
const MAX_ALIASED_LEN: usize = 256;

pub enum Node {
    Scalar(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    /// The documents of `text`, if it is in one of the formats and is more than a scalar.
    pub fn parse(text: &str) -> Option<Vec<Node>> {
        // YAML also takes `NAME=a: b` for a key and a value.
        let is_document = |node: &Node| match node {
            Node::Scalar(text) => text.is_empty(),
            Node::List(_) => true,
            Node::Map(entries) => entries.iter().all(|(key, _)| !key.contains('=')),
        };
        [json, toml, yaml].iter().find_map(|parse| {
            parse(text).filter(|nodes| !nodes.is_empty() && nodes.iter().all(is_document))
        })
    }

    /// The scalar under `key`, if this is a map.
    pub fn get(&self, key: &str) -> Option<&str> {
        let Node::Map(entries) = self else { return None };
        entries.iter().find_map(|(name, node)| match node {
            Node::Scalar(text) if name.eq_ignore_ascii_case(key) => Some(text.as_str()),
            _ => None,
        })
    }

    fn empty() -> Node {
        Node::Scalar(String::new())
    }
}

fn json(text: &str) -> Option<Vec<Node>> {
    use serde_json::Value;
    fn convert(value: Value) -> Node {
        match value {
            Value::Null | Value::Bool(_) => Node::empty(),
            Value::Number(number) => Node::Scalar(number.to_string()),
            Value::String(text) => Node::Scalar(text),
            Value::Array(items) => Node::List(items.into_iter().map(convert).collect()),
            Value::Object(map) => {
                Node::Map(map.into_iter().map(|(key, value)| (key, convert(value))).collect())
            }
        }
    }
    let values = serde_json::Deserializer::from_str(text).into_iter();
    values.map(|value| value.ok().map(convert)).collect()
}

fn toml(text: &str) -> Option<Vec<Node>> {
    use toml::Value;
    fn convert(value: Value) -> Node {
        match value {
            Value::Boolean(_) | Value::Datetime(_) | Value::Float(_) => Node::empty(),
            Value::Integer(number) => Node::Scalar(number.to_string()),
            Value::String(text) => Node::Scalar(text),
            Value::Array(items) => Node::List(items.into_iter().map(convert).collect()),
            Value::Table(map) => {
                Node::Map(map.into_iter().map(|(key, value)| (key, convert(value))).collect())
            }
        }
    }
    // A password may start with `#`, and is then all comment.
    let table = text.parse::<toml::Table>().ok().filter(|table| !table.is_empty())?;
    Some(vec![convert(Value::Table(table))])
}

/// From the parser's events, since `0123` and `1e5` must stay as they were written.
fn yaml(text: &str) -> Option<Vec<Node>> {
    let mut anchors = HashMap::new();
    // The nodes so far of the stream and of each open collection.
    let mut open: Vec<Vec<Node>> = vec![Vec::new()];
    for event in Parser::new_from_str(text) {
        let node = match event.ok()?.0 {
            Event::Scalar(text, _, anchor, _) => {
                if anchor > 0 && text.len() <= MAX_ALIASED_LEN {
                    anchors.insert(anchor, text.to_string());
                }
                let is_keyword = matches!(&*text, "~" | "null" | "true" | "false");
                if is_keyword { Node::empty() } else { Node::Scalar(text.into_owned()) }
            }
            Event::Alias(anchor) => Node::Scalar(anchors.get(&anchor).cloned().unwrap_or_default()),
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() < MAX_DEPTH => {
                open.push(Vec::new());
                continue;
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => return None,
            Event::SequenceEnd => Node::List(open.pop()?),
            Event::MappingEnd => paired(open.pop()?),
            _ => continue,
        };
        open.last_mut()?.push(node);
    }
    let is_collection = |node: &Node| !matches!(node, Node::Scalar(_));
    open.pop().filter(|documents| documents.iter().any(is_collection))
}

/// A map of keys and values that take turns.
fn paired(nodes: Vec<Node>) -> Node {
    let mut nodes = nodes.into_iter();
    let entries = std::iter::from_fn(|| match (nodes.next()?, nodes.next()?) {
        (Node::Scalar(key), value) => Some((key, value)),
        (_, value) => Some((String::new(), value)),
    });
    Node::Map(entries.collect())
}
