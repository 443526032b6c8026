//! The items of a result's list, and the text that stands for a result in the store.
//!
//! A result that is one text is stored as exactly that text. Anything else follows under a heading.

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};

use serde_json::json;
use tailspool_parse::json;
use tailspool_parse::json::{Json, Object};

use crate::{Keeping, Kept};

const BUFFER_BYTES: usize = 128 << 10;
/// A shorter string is stored again wherever it is repeated.
const MIN_REPEAT_BYTES: usize = 1024;
/// What stands around an item's text, such as its type and annotations, is stored if it is longer.
const MAX_FRAMING_BYTES: usize = 1024;

/// The results that a model reads. Each has one list of text and media.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Tool,
    Resource,
    Prompt,
}

impl Shape {
    pub fn list_key(self) -> &'static str {
        match self {
            Self::Tool => "content",
            Self::Resource => "contents",
            Self::Prompt => "messages",
        }
    }

    /// An item that holds text of ours. `uri` is the resource that was asked for.
    pub fn text_item(self, uri: &str, text: &str) -> String {
        let block = json!({"type": "text", "text": text});
        match self {
            Self::Tool => block,
            Self::Resource => {
                json!({"uri": uri, "mimeType": "text/plain", "text": text})
            }
            Self::Prompt => json!({"role": "user", "content": block}),
        }
        .to_string()
    }

    fn item(self, json: &str) -> Item<'_> {
        let outer = Object::salvage(json);
        let role = outer.get("role").filter(|_| self == Self::Prompt);
        let block = if self == Self::Prompt { outer.object("content") } else { outer };
        let inner = block.get("resource").and_then(Object::parse).unwrap_or(block);
        let string = |key| inner.get(key).filter(|value| value.starts_with('"'));
        let has_media = matches!(inner.get("type"), Some(r#""image""# | r#""audio""#));
        let body = match (string("text"), string(if has_media { "data" } else { "blob" })) {
            (Some(text), _) => Body::Text(text),
            (None, Some(data)) => Body::Media(data),
            (None, None) => Body::Other,
        };
        Item { json, body, origin: string("uri").or(role) }
    }
}

/// A result's list. It may have millions of items, so only the first and the media are held.
pub(super) struct Items<'a> {
    shape: Shape,
    list: &'a str,
    first: Option<Item<'a>>,
    pub count: usize,
    pub media: Vec<Item<'a>>,
    /// Of all that are not media.
    pub text_bytes: usize,
}

impl<'a> Items<'a> {
    pub fn of(shape: Shape, list: &'a str) -> Self {
        let mut items =
            Self { shape, list, first: None, count: 0, media: Vec::new(), text_bytes: 0 };
        for item in items.iter() {
            items.first.get_or_insert(item);
            items.count += 1;
            match item.is_media() {
                true => items.media.push(item),
                false => items.text_bytes += item.json.len(),
            }
        }
        items
    }

    pub fn iter(&self) -> impl Iterator<Item = Item<'a>> + use<'a> {
        let (shape, only) = (self.shape, self.only());
        // One huge text, the usual case, is not parsed again.
        let listed = Json::unchecked(if only.is_none() { self.list } else { "" }).elements();
        only.into_iter().chain(listed.map(move |json| shape.item(json.raw())))
    }

    fn only(&self) -> Option<Item<'a>> {
        self.first.filter(|_| self.count == 1)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    pub json: &'a str,
    body: Body<'a>,
    /// A resource's URI or a message's role.
    origin: Option<&'a str>,
}

/// Strings are still JSON.
#[derive(Clone, Copy)]
enum Body<'a> {
    Text(&'a str),
    /// An image, a sound or a binary resource, in base64.
    Media(&'a str),
    Other,
}

impl<'a> Item<'a> {
    pub fn is_media(&self) -> bool {
        matches!(self.body, Body::Media(_))
    }

    fn string(&self) -> Option<&'a str> {
        match self.body {
            Body::Text(string) | Body::Media(string) => Some(string),
            Body::Other => None,
        }
    }
}

/// Whether `structured` only says again what the items say, as it does from most servers: as the
/// JSON that a text spells out, or as one member that holds the text or the items.
pub(super) fn is_mirror(structured: &str, items: &Items<'_>) -> bool {
    let wrapped = only_member(Json::unchecked(structured));
    if let Some(Item { body: Body::Text(string), .. }) = items.only() {
        let spells = |value: &str| json::compact(bytes_of(string)).eq(json::compact(value.bytes()));
        return wrapped == Some(string) || spells(structured) || wrapped.is_some_and(spells);
    }
    let same = |(copy, item): (&str, Item<'_>)| {
        let (copy, item) = (Object::parse(copy)?, Object::parse(item.json)?);
        Some(copy.members().all(|(key, value)| item.get(key) == Some(value)))
    };
    wrapped.map(Json::unchecked).filter(|list| list.is_array()).is_some_and(|list| {
        let mut copies = list.elements().map(Json::raw);
        items.iter().all(|item| copies.next().and_then(|copy| same((copy, item))) == Some(true))
            && copies.next().is_none()
    })
}

fn only_member(object: Json<'_, str>) -> Option<&str> {
    let mut members = object.members();
    let (_, first) = members.next()?;
    members.next().is_none().then(|| first.raw())
}

fn pieces_of(string: &str) -> impl Iterator<Item = Vec<u8>> {
    Json::unchecked(string).text().unwrap_or_default().pieces()
}

/// The text of a JSON string. It may be huge, so it is never held whole.
fn bytes_of(string: &str) -> impl Iterator<Item = u8> {
    pieces_of(string).flatten()
}

/// Whether the text of a JSON string is itself an object or an array, on one line.
fn holds_json_line(string: &str) -> bool {
    matches!(bytes_of(string).next(), Some(b'{' | b'['))
        && bytes_of(string).skip_while(|&byte| byte != b'\n').all(|byte| byte.is_ascii_whitespace())
        && json::is_valid(bytes_of(string))
}

/// Writes a result's parts to its stream, each from the start of a line.
pub(super) struct Transcript<'a> {
    out: BufWriter<Keeping>,
    in_line: bool,
    is_empty: bool,
    /// The long strings that the items hold.
    known: BTreeSet<&'a str>,
}

impl<'a> Transcript<'a> {
    pub fn new(keeping: Keeping) -> Self {
        let out = BufWriter::with_capacity(BUFFER_BYTES, keeping);
        Self { out, in_line: false, is_empty: true, known: BTreeSet::new() }
    }

    /// Notes an item that is delivered or stored, so that a copy of it need not be.
    pub fn know(&mut self, item: &Item<'a>) {
        self.known.extend(item.string().filter(|string| string.len() >= MIN_REPEAT_BYTES));
    }

    pub fn item(&mut self, item: &Item<'a>, with_origin: bool) {
        let Body::Text(string) = item.body else {
            self.begin(None);
            json::indent(item.json.bytes(), |piece| self.put(piece));
            return;
        };
        self.begin(item.origin.filter(|_| with_origin).map(|origin| origin.trim_matches('"')));
        self.text(string);
        if item.json.len() - string.len() > MAX_FRAMING_BYTES {
            self.member("the item that held this text", item.json, true);
        }
    }

    /// Any member of a result. The first part of a stream needs no heading unless `named`.
    pub fn member(&mut self, name: &str, value: &str, named: bool) {
        self.begin(Some(name).filter(|_| named || !self.is_empty));
        let known = std::mem::take(&mut self.known);
        if value.starts_with('"') && !known.contains(value) {
            self.text(value);
        } else {
            let once = json::tokens(value).map(|token| match known.contains(token) {
                true => r#""[the same as in the result's content]""#,
                false => token,
            });
            json::indent(once.flat_map(str::bytes), |piece| self.put(piece));
        }
        self.known = known;
    }

    pub fn finish(mut self) -> Kept {
        // Writing to a `Keeping` never fails.
        let _ = self.out.flush();
        self.out.into_parts().0.finish()
    }

    /// JSON that already has lines, as a file's may, is left as it is.
    fn text(&mut self, string: &str) {
        if holds_json_line(string) {
            json::indent(bytes_of(string), |piece| self.put(piece));
        } else {
            pieces_of(string).for_each(|piece| self.put(&piece));
        }
    }

    fn begin(&mut self, heading: Option<&str>) {
        if self.in_line {
            self.put(b"\n");
        }
        if let Some(heading) = heading {
            self.put(format!("--- {heading} ---\n").as_bytes());
        }
    }

    fn put(&mut self, text: &[u8]) {
        if !text.is_empty() {
            (self.in_line, self.is_empty) = (!text.ends_with(b"\n"), false);
            let _ = self.out.write_all(text);
        }
    }
}
