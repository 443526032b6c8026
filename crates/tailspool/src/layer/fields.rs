//! Turns the values of events and spans into text, on the thread that owns them.

use std::error::Error;
use std::fmt::{self, Write};

use tailspool_intake::Draft;
use tracing::field::{Field, Visit};

/// A chain of causes may be a loop.
const MAX_CAUSES: usize = 16;

pub(super) struct Visitor<'a> {
    pub draft: &'a mut Draft,
    pub subject: Subject,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Subject {
    Event,
    /// An event that `tracing-log` made, which has its real target and its place as fields.
    LogRecord,
    Span,
}

impl Visitor<'_> {
    fn put(&mut self, field: &Field, value: fmt::Arguments<'_>) {
        let name = field.name();
        match (self.subject, name) {
            (Subject::Event | Subject::LogRecord, "message") => {
                let _ = self.draft.message.write_fmt(value);
            }
            (Subject::LogRecord, "log.target") => self.draft.source = value.to_string(),
            (Subject::LogRecord, _) if name.starts_with("log.") => {}
            _ => self.draft.format_field(name.strip_prefix("r#").unwrap_or(name), value),
        }
    }
}

impl Visit for Visitor<'_> {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.put(field, format_args!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.put(field, format_args!("{value}"));
    }

    /// As text where it is text, so that the masker can read it.
    fn record_bytes(&mut self, field: &Field, value: &[u8]) {
        match str::from_utf8(value) {
            Ok(text) => self.record_str(field, text),
            Err(_) => self.put(field, format_args!("{}", value.escape_ascii())),
        }
    }

    fn record_error(&mut self, field: &Field, value: &(dyn Error + 'static)) {
        let mut text = String::new();
        for error in std::iter::successors(Some(value), |&error| error.source()).take(MAX_CAUSES) {
            let _ = write!(text, "{}{error}", if text.is_empty() { "" } else { ": " });
        }
        self.record_str(field, &text);
    }
}

/// Kept with each span. Its keys start with the span's name.
#[derive(Default)]
pub(super) struct SpanFields(pub Vec<(String, String)>);

impl SpanFields {
    pub fn update(&mut self, span_name: &str, values: &Draft) {
        for (name, value) in values.fields() {
            let key = [span_name, ".", name].concat();
            match self.0.iter_mut().find(|(known, _)| *known == key) {
                Some((_, known)) => value.clone_into(known),
                None => self.0.push((key, value.to_owned())),
            }
        }
    }
}
