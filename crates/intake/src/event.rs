//! Events: masked, and bounded so that all of one but its text fits 4 KiB as JSON.

use std::collections::BTreeMap;
use std::fmt::Write;

use tailspool_journal::{Detail, Kind, Labels, Level, MAX_TEXT_BYTES, Record, now};
use tailspool_mask::Rules;
use tailspool_parse::content::{ContentKey, embeds_content};
use tailspool_parse::events::{self, Subject};

use crate::queue::{Queue, Slot};

/// Of the 4 KiB, the rest is for the record's own keys, numbers and a token's name.
const METADATA_BYTES: usize = 4096 - 512;
const MAX_WORD_BYTES: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct Event {
    pub source: String,
    pub reason: String,
    pub level: Option<Level>,
    pub text: String,
    /// Those that do not fit move to the end of the text.
    pub fields: Vec<(String, String)>,
}

impl Event {
    /// One of our own.
    pub fn new(
        source: &str,
        event: &events::Event,
        subject: &Subject,
        level: Level,
        text: &str,
    ) -> Self {
        Self {
            source: source.into(),
            reason: event.reason().into(),
            level: Some(level),
            text: text.into(),
            fields: event.fields(subject),
        }
    }

    pub(crate) fn record(self, rules: &Rules, queue: &Queue, slot: Slot, is_content: bool) {
        let content = is_content || names_content(&self.fields, true);
        let Self { source, reason, level, text, fields } = self.masked_and_bounded(rules);
        let first = Detail { kind: Kind::Event { reason }, fields };
        let later = Detail { kind: first.kind.clone(), fields: Vec::new() };
        let record = Record { time: now(), source: &source, level, content, ..Record::default() };
        let mut parts = Vec::new();
        let mut rest = text.as_str();
        while parts.is_empty() || !rest.is_empty() {
            let (text, after) = rest.split_at(rest.floor_char_boundary(MAX_TEXT_BYTES));
            let detail = Some(if parts.is_empty() { &first } else { &later });
            parts.push(Record {
                text: text.as_bytes(),
                partial: !after.is_empty(),
                detail,
                ..record
            });
            rest = after;
        }
        queue.offer(slot, &mut false, parts.into_iter());
    }

    /// As it is stored.
    #[must_use]
    pub fn masked_and_bounded(self, rules: &Rules) -> Self {
        let (source, reason) = (word(rules, &self.source), word(rules, &self.reason));
        let mut text = rules.mask_str(&self.text);
        let fields = bounded_fields(rules, [&source, &reason], &self.fields, |excess| {
            let _ = write!(text, "{}{excess}", if text.is_empty() { "" } else { " " });
        });
        Self { source, reason, level: self.level, text, fields }
    }
}

/// Whether a field's key says that it holds conversation or tool output.
pub(crate) fn names_content(fields: &[(String, String)], is_event: bool) -> bool {
    // An event's arguments are withheld by themselves, so that the rest of it can be shown.
    let mut fields = fields.iter().filter(|(key, _)| !(is_event && key == events::ARGS));
    fields.any(|(key, value)| {
        ContentKey::of_field(key).holds_in_field(value) || embeds_content(value.as_bytes())
    })
}

/// The masked fields that fit beside a record's `words`. `excess` gets each other one as text.
pub(crate) fn bounded_fields(
    rules: &Rules,
    words: [&str; 2],
    fields: &[(String, String)],
    mut excess: impl FnMut(&str),
) -> Vec<(String, String)> {
    let mut room = METADATA_BYTES - words.map(json_len).iter().sum::<usize>();
    let masked =
        |(key, value): &(String, String)| (rules.mask_str(key), rules.mask_field(key, value));
    let mut masked = Vec::from_iter(fields.iter().map(masked).collect::<BTreeMap<_, _>>());
    // The smallest first, so that one huge value does not push the others out.
    masked.sort_by_key(|(key, value)| key.len() + value.len());
    let mut fields = Vec::new();
    for (key, value) in masked {
        if let Some(left) = room.checked_sub(json_len(&key) + json_len(&value) + 2) {
            room = left;
            fields.push((key, value));
        } else {
            excess(&format!("{key}={value}"));
        }
    }
    fields.sort();
    fields
}

/// Whether a line's source and fields need no cutting.
pub(crate) fn fit_as_they_are(source: &str, fields: &[(&str, &str)]) -> bool {
    let within = |len: fn(&str) -> usize| {
        let fields = fields.iter().map(|(key, value)| len(key) + len(value) + 2);
        len(source) + len("") + fields.sum::<usize>() <= METADATA_BYTES
    };
    source.len() <= MAX_WORD_BYTES && (within(|text| 2 + 6 * text.len()) || within(json_len))
}

/// Puts excess fields at the end of a text.
pub(crate) fn append_to(text: &mut Vec<u8>) -> impl FnMut(&str) {
    |excess| {
        text.extend((!text.is_empty()).then_some(b' '));
        text.extend_from_slice(excess.as_bytes());
    }
}

/// Fails if text has passed without some of its rules, after which nothing more may be stored.
pub fn check_masking(rules: &Rules) -> std::io::Result<()> {
    rules.failure().map_or(Ok(()), |cause| Err(std::io::Error::other(cause)))
}

/// Labels are masked like everything else.
pub fn masked_labels(rules: &Rules, labels: &Labels) -> Labels {
    labels.iter().map(|(key, value)| (rules.mask_str(key), rules.mask_field(key, value))).collect()
}

/// A source's or a reason's name.
pub(crate) fn word(rules: &Rules, text: &str) -> String {
    let mut word = rules.mask_str(text);
    word.truncate(word.floor_char_boundary(MAX_WORD_BYTES));
    word
}

/// Control characters count at their longest.
fn json_len(text: &str) -> usize {
    let len = |c: char| match c {
        '"' | '\\' => 2,
        _ if c.is_control() => 6,
        _ => c.len_utf8(),
    };
    2 + text.chars().map(len).sum::<usize>()
}
