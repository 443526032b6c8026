//! A source whose entries already have a level, a source and fields, as a logging library's do.
//!
//! An entry becomes one line, in parts if it is long. Entries are masked many at a time. Their
//! messages are one text to the masker, so a private key that is logged line by line is caught.

mod entries;
mod screen;

use std::borrow::Cow;
use std::sync::Arc;

use tailspool_journal::{Detail, Kind, MAX_TEXT_BYTES, Record, whole_characters};
use tailspool_mask::{Masker, Rules};
use tailspool_parse::classify::Classifier;
use tailspool_parse::content::{ContentKey, ContentRule, embeds_content};

use self::entries::Head;
pub use self::entries::{Draft, Entries};
use self::screen::{Screen, take_lines_like};
use crate::event::{append_to, bounded_fields, fit_as_they_are, word};
use crate::queue::{Queue, Slot};

/// Buffers that one huge entry has stretched beyond this are not kept.
const KEPT_BYTES: usize = 1 << 20;

pub struct StructuredSource {
    queue: Arc<Queue>,
    slot: Slot,
    rules: Arc<Rules>,
    masker: Masker,
    classifier: Classifier,
    screen: Screen,
    masked: Vec<u8>,
    /// The last entry's fields, whose strings the next one uses again.
    detail: Detail,
    /// The keys that were last seen, and whether each names content.
    keys: Vec<(String, ContentKey)>,
}

impl StructuredSource {
    pub(crate) fn new(queue: Arc<Queue>, slot: Slot, rules: Arc<Rules>, rule: ContentRule) -> Self {
        Self {
            queue,
            slot,
            masker: Masker::new(rules.clone()),
            rules,
            classifier: Classifier::new(rule),
            screen: Screen::default(),
            masked: Vec::new(),
            detail: Detail { kind: Kind::Line, fields: Vec::new() },
            keys: Vec::new(),
        }
    }

    /// The block is left to fill, until [`Self::ran_dry`].
    pub fn write(&mut self, entries: &Entries) {
        let mut masked = std::mem::take(&mut self.masked);
        masked.clear();
        self.masker.push(entries.messages.as_bytes(), &mut masked);
        self.screen.search(entries, &self.rules);

        let (mut originals, mut rest) = (entries.messages.as_bytes(), &masked[..]);
        let is_unaltered = originals == rest;
        let mut fields = Vec::new();
        for head in &entries.heads {
            let original = &originals[..head.message_len];
            originals = &originals[head.message_len + 1..];
            let text = if is_unaltered { original } else { take_lines_like(original, &mut rest) };
            fields.clear();
            fields.extend(head.pairs.clone().skip(1).rev().map(|pair| entries.pair(pair)));
            fields.sort_by_key(|&(key, _)| key);
            fields.dedup_by_key(|&mut (key, _)| key);
            self.record(head, entries.pair(head.pairs.start).1, text, &fields);
        }
        self.queue.work.notify_one();
        if entries.size() <= KEPT_BYTES {
            self.masked = masked;
        } else {
            self.screen = Screen::default();
        }
    }

    /// Counts entries that the caller had no room for. A gap stands for them, in this place.
    pub fn count_dropped(&self, count: u64) {
        self.queue.state.lock().count_dropped(count);
    }

    pub fn ran_dry(&self) {
        self.queue.ran_dry();
    }

    fn record(&mut self, head: &Head, source: &str, text: &[u8], fields: &[(&str, &str)]) {
        let content = self.holds_content(text, fields);
        let (mut source, mut text) = (Cow::from(source), Cow::from(text));
        let is_suspect = head.pairs.clone().any(|pair| self.screen.suspects(pair));
        let stored = &mut self.detail.fields;
        stored.resize_with(fields.len(), Default::default);
        for (stored, (key, value)) in stored.iter_mut().zip(fields) {
            (*key).clone_into(&mut stored.0);
            (*value).clone_into(&mut stored.1);
        }
        if is_suspect || !fit_as_they_are(&source, fields) {
            source = word(&self.rules, &source).into();
            *stored = bounded_fields(&self.rules, [&source, ""], stored, append_to(text.to_mut()));
        }

        let mut detail = (!stored.is_empty()).then_some(&self.detail);
        let mut rest = Some(&*text);
        let parts = std::iter::from_fn(|| {
            let mut text = rest.take()?;
            if text.len() > MAX_TEXT_BYTES {
                let (part, after) = text.split_at(whole_characters(&text[..MAX_TEXT_BYTES]));
                (text, rest) = (part, Some(after));
            }
            Some(Record {
                time: head.time,
                source: &source,
                level: Some(head.level),
                content,
                partial: rest.is_some(),
                text,
                detail: detail.take(),
                ..Record::default()
            })
        });
        self.queue.offer(self.slot, &mut false, parts);
    }

    fn holds_content(&mut self, text: &[u8], fields: &[(&str, &str)]) -> bool {
        if self.keys.len() < fields.len() {
            self.keys.resize_with(fields.len(), Default::default);
        }
        let mut content = false;
        for ((known, rule), &(key, value)) in self.keys.iter_mut().zip(fields) {
            if known != key {
                key.clone_into(known);
                *rule = ContentKey::of_field(key);
            }
            content |= rule.holds_in_field(value) || embeds_content(value.as_bytes());
        }
        // The classifier follows pretty-printed JSON, so it sees every line.
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text).chain([text.len()]) {
            let line = &text[start..end.min(start + MAX_TEXT_BYTES)];
            content |= self.classifier.classify_message(line, line.len() == end - start).content;
            start = end + 1;
        }
        content
    }
}
