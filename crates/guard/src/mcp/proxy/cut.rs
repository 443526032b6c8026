//! Replaces a result that is over its budget with a digest, and keeps the whole in a stream.
//!
//! A result that fits is not touched. One that does not loses `structuredContent` altogether, since
//! a model that is given it sees nothing else, and trimmed data would pass for whole. Media are
//! never cut: each passes, or is left out.

use std::borrow::Cow;

use serde_json::json;
use tailspool_common::{clip, grouped};
use tailspool_journal::{Labels, StreamName};
use tailspool_mcp::SERVER_LABEL;
use tailspool_mcp::message::INTERNAL_ERROR;
use tailspool_parse::json;
use tailspool_parse::json::{Object, escaped_len, quote};
use tailspool_report::MIN_DIGEST_BYTES;

use super::content::{Item, Items, Shape, Transcript, is_mirror};
use crate::{Guard, Kept};

/// Clients cut a longer error themselves, and lose its end.
const ERROR_BUDGET_BYTES: usize = 8 << 10;
const STREAM_KEY: &str = "tailspool/stream";
/// The most that `"key":value,` adds to the two.
const MEMBER_OVERHEAD: usize = 4;
/// Even the smallest budget has room for `isError` and its like.
const MIN_ROOM_FOR_MEMBERS: usize = 128;

#[derive(Clone, Copy, Debug)]
pub struct Budgets {
    /// For a serialized result, without its media.
    pub text: usize,
    /// For all of a result's media together.
    pub media: usize,
}

pub(super) struct Cut {
    pub json: String,
    /// None if the store failed.
    pub stream: Option<StreamName>,
}

#[derive(Clone, Copy)]
pub(super) struct Cutter<'a> {
    pub guard: &'a Guard,
    pub budgets: Budgets,
    /// The value of [`SERVER_LABEL`].
    pub server: &'a str,
    /// The tool, or else the method.
    pub name: &'a str,
    /// The resource that was asked for, if one was.
    pub uri: &'a str,
}

/// The name and the value of a member of the result, or of its `_meta`, that has no room.
type Moved<'a> = (String, &'a str);

impl Cutter<'_> {
    /// None if it fits.
    pub fn result(&self, shape: Shape, json: &str) -> Option<Cut> {
        if json.len() <= self.budget(true).min(self.budgets.media) {
            return None;
        }
        let mut result =
            Object::parse(json).unwrap_or_else(|| Object::default().with("result", json));
        if !is_final(&result, shape) {
            // The client must answer all of `input_required`, and send its state back intact.
            return self.task(json);
        }
        let budget = self.budget(result.get("isError") == Some("true"));
        let list = result.get(shape.list_key()).filter(|list| list.starts_with('['));
        let list = list.and_then(|_| result.remove(shape.list_key()));
        let items = Items::of(shape, list.unwrap_or_default());
        let (passing, left_out) = self.sort_media(&items.media);
        let media_bytes: usize = passing.iter().map(|json| json.len() + 1).sum();
        if left_out.is_empty() && json.len() - media_bytes <= budget {
            return None;
        }

        let structured = result.remove("structuredContent").filter(|json| !is_mirror(json, &items));
        let (note, stream) = self.keep_media(&left_out).unzip();
        let (note, stream) =
            (note.map(|note| shape.text_item(&self.short_uri(), &note)), stream.flatten());
        // If only media, or a copy of them, were too much, then the text need not be cut.
        if structured.is_none() && items.text_bytes <= budget && !items.media.is_empty() {
            let list: Vec<_> = staying(&items, &passing).chain(note.as_deref()).collect();
            let json = assemble(&result, shape, &list, stream.as_ref());
            if json.len() - media_bytes <= budget {
                return Some(Cut { json, stream });
            }
        }

        let (meta, moved) = make_room(&mut result, budget);
        let result = result.with("_meta", meta.to_string());
        let mut transcript = self.transcript(budget);
        for item in items.iter() {
            transcript.know(&item);
            if !item.is_media() {
                transcript.item(&item, shape != Shape::Resource || items.count > 1);
            }
        }
        structured.into_iter().for_each(|json| transcript.member("structuredContent", json, false));
        moved.iter().for_each(|(name, value)| transcript.member(name, value, true));
        let kept = transcript.finish();

        let with = |digest: &str, media: &[&str]| {
            let digest = shape.text_item(&self.short_uri(), digest);
            let list = [&[digest.as_str()], media, note.as_deref().as_slice()].concat();
            assemble(&result, shape, &list, kept.stream.as_ref())
        };
        let digest = digest(&kept, "result", json.len(), with("", &[]).len());
        Some(Cut { json: with(&digest, &passing), stream: kept.stream })
    }

    /// The same for a JSON-RPC error.
    pub fn error(&self, json: &str) -> Option<Cut> {
        let budget = self.budget(true);
        if json.len() <= budget {
            return None;
        }
        let mut error =
            Object::parse(json).unwrap_or_else(|| Object::default().with("message", json));
        let code = error.remove("code").and_then(|code| code.parse::<i64>().ok());
        let code = code.unwrap_or(INTERNAL_ERROR.into());
        let mut transcript = self.transcript(budget);
        if let Some(message) = error.remove("message") {
            transcript.member("message", message, false);
        }
        error.members().for_each(|(name, value)| transcript.member(name, value, true));
        let kept = transcript.finish();
        let with = |digest: &str| {
            let mut error = json!({"code": code, "message": digest});
            if let Some(stream) = &kept.stream {
                error["data"] = json!({STREAM_KEY: stream.as_str()});
            }
            error.to_string()
        };
        let digest = digest(&kept, "error", json.len(), with("").len());
        Some(Cut { json: with(&digest), stream: kept.stream })
    }

    /// The same for the state of a task, which holds the outcome once there is one.
    pub fn task(&self, json: &str) -> Option<Cut> {
        let task = Object::parse(json)?;
        let (key, outcome) =
            ["result", "error"].into_iter().find_map(|key| Some((key, task.get(key)?)))?;
        // A task within a task would let a server choose the depth of our stack.
        is_final(&Object::parse(outcome)?, Shape::Tool).then_some(())?;
        let text =
            self.budgets.text.saturating_sub(json.len() - outcome.len()).max(MIN_DIGEST_BYTES);
        let inner = Self { budgets: Budgets { text, ..self.budgets }, ..*self };
        let cut = if key == "result" {
            inner.result(Shape::Tool, outcome)
        } else {
            inner.error(outcome)
        }?;
        Some(Cut { json: task.with(key, cut.json).to_string(), stream: cut.stream })
    }

    fn budget(&self, is_error: bool) -> usize {
        self.budgets.text.min(if is_error { ERROR_BUDGET_BYTES } else { usize::MAX })
    }

    fn short_uri(&self) -> Cow<'_, str> {
        clip(self.uri, self.budget(true) / 8)
    }

    /// The media that fit their budget, and the others, both in order.
    fn sort_media<'i, 'j>(&self, media: &'i [Item<'j>]) -> (Vec<&'j str>, Vec<&'i Item<'j>>) {
        let (mut passing, mut left_out, mut room) = (Vec::new(), Vec::new(), self.budgets.media);
        for item in media {
            match room.checked_sub(item.json.len() + 1) {
                Some(left) => {
                    room = left;
                    passing.push(item.json);
                }
                None => left_out.push(item),
            }
        }
        (passing, left_out)
    }

    /// In a stream of their own, since a digest of base64 tells nothing. Returns what to tell the model.
    fn keep_media(&self, items: &[&Item<'_>]) -> Option<(String, Option<StreamName>)> {
        let what = match items.len() {
            0 => return None,
            1 => "An image, sound or binary file was".to_owned(),
            count => format!("{count} images, sounds or binary files were"),
        };
        let mut transcript = self.transcript(MIN_DIGEST_BYTES);
        items.iter().for_each(|item| transcript.item(item, false));
        let kept = transcript.finish();
        let fate = match kept.stream.as_ref().filter(|_| kept.trouble.is_none()) {
            Some(stream) => format!("The base64 is kept in stream {stream}"),
            None => "The store failed, so it was not kept".to_owned(),
        };
        let bytes = grouped(items.iter().map(|item| item.json.len() as u64).sum());
        let budget = grouped(self.budgets.media as u64);
        let note = format!(
            "[{what} left out: {bytes} bytes, and the limit for media is {budget}. {fate}.]"
        );
        Some((note, kept.stream))
    }

    fn transcript<'t>(&self, budget: usize) -> Transcript<'t> {
        let labels = Labels::from([(SERVER_LABEL.to_owned(), self.server.to_owned())]);
        Transcript::new(self.guard.keep(self.name, labels, budget))
    }
}

/// False for a question to the client, or a task. Before the stateless revision `resultType` was
/// free for a server's own use, so a result that has content is final whatever it says there.
fn is_final(result: &Object<'_>, shape: Shape) -> bool {
    match result.string("resultType").as_deref() {
        None | Some("complete") => true,
        Some("input_required") => false,
        Some(_) => result.get(shape.list_key()).is_some(),
    }
}

/// The items in order, without the media that are not among `passing`.
fn staying<'a>(items: &Items<'a>, passing: &[&str]) -> impl Iterator<Item = &'a str> {
    let mut passing = passing.iter().peekable();
    let stays = move |item: &Item<'a>| {
        !item.is_media() || passing.next_if(|json| ***json == *item.json).is_some()
    };
    items.iter().filter(stays).map(|item| item.json)
}

/// Takes `_meta` out of the result, and out of both the largest members until a digest has room.
fn make_room<'a>(result: &mut Object<'a>, budget: usize) -> (Object<'a>, Vec<Moved<'a>>) {
    let meta = result.get("_meta").and_then(Object::parse);
    if meta.is_some() {
        result.remove("_meta");
    }
    let mut meta = meta.unwrap_or_default();
    let size = |key: &str, value: &str| escaped_len(key) + value.len() + MEMBER_OVERHEAD;
    let mut sizes: Vec<_> =
        result.members().chain(meta.members()).map(|(k, v)| size(k, v)).collect();
    sizes.sort_unstable();
    let room = (budget / 2).min(budget.saturating_sub(MIN_DIGEST_BYTES) + MIN_ROOM_FOR_MEMBERS);
    let mut total = 0;
    let too_large = sizes.into_iter().find(|size| {
        total += size;
        total > room
    });

    let mut moved = Vec::new();
    for (object, prefix) in [(&mut *result, ""), (&mut meta, "_meta.")] {
        let taken =
            object.take_if(|key, value| too_large.is_some_and(|limit| size(key, value) >= limit));
        moved.extend(taken.into_iter().map(|(key, value)| (format!("{prefix}{key}"), value)));
    }
    (meta, moved)
}

fn assemble(
    result: &Object<'_>,
    shape: Shape,
    list: &[&str],
    stream: Option<&StreamName>,
) -> String {
    let mut result = result.clone().with(shape.list_key(), json::array(list));
    if let Some(stream) = stream {
        let meta = result.members().find(|(key, _)| *key == "_meta");
        let meta = meta.and_then(|(_, meta)| Object::parse(meta)).unwrap_or_default();
        let meta = meta.with(STREAM_KEY, quote(stream.as_str())).to_string();
        result = result.with("_meta", meta);
    }
    result.to_string()
}

/// `frame_bytes` is the size of what the digest will stand in.
fn digest(kept: &Kept, noun: &str, bytes: usize, frame_bytes: usize) -> String {
    let headline = format!("This {noun} took {} bytes, too many to show.", grouped(bytes as u64));
    let read_on = |stream: &StreamName, from| {
        format!(
            "For the rest, call tailspool_search with stream=\"{stream}\" and a pattern, \
             or tailspool_read with that stream and from={from}."
        )
    };
    kept.digest(&headline, read_on, |digest| frame_bytes + escaped_len(digest))
}
