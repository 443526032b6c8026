//! Lines that carry a text a few characters at a time, as a model writes it. Masking must read the text
//! that the pieces make, so this is the one thing about agents that is known while recording.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex_automata::util::prefilter::Prefilter;
use regex_automata::{MatchKind, Span};

use super::AGENTS;
use crate::json::{Json, string_end};
use crate::python;

fn formats() -> impl Iterator<Item = &'static Format> {
    AGENTS.iter().filter_map(|agent| agent.pieces)
}

static HINTS: LazyLock<Option<Prefilter>> = LazyLock::new(|| {
    let mut hints = Vec::from_iter(formats().flat_map(|format| format.hints));
    hints.sort_unstable();
    hints.dedup();
    Prefilter::new(MatchKind::LeftmostFirst, &hints)
});

/// The line that ends a text comes within so many of a piece.
const WATCHED_LINES: usize = 4;

pub(super) struct Format {
    /// One of these is in each line that has a piece or a draft.
    pub hints: &'static [&'static str],
    /// Is given the line's `type` and a line that breaks off: whether its rest may have either.
    pub may_stream: fn(&[u8], Json<'_>) -> bool,
    /// Is given the line's `type` and the line.
    pub read: for<'a> fn(&[u8], Json<'a>) -> Option<Streamed<'a>>,
    pub printed: Option<PrintedFormat>,
}

/// The same lines as Python's `print` shows them.
#[derive(Clone, Copy)]
pub(super) struct PrintedFormat {
    /// Of the dictionary that may hold a piece.
    pub start: &'static [u8],
    /// Is given the line from there on.
    pub read: fn(&[u8]) -> Option<Streamed<'_>>,
}

/// What a line adds to a text that is being written.
#[derive(Default)]
pub struct Streamed<'a> {
    /// Tells apart the texts that are written at the same time.
    pub text_id: u64,
    /// The string that is the text's next piece. It may be Python's: read it with [`decoded`].
    pub piece: Option<Json<'a>>,
    /// The text is complete.
    pub ends: bool,
    /// Strings that repeat a text as far as it has come, and so may break off anywhere.
    pub drafts: Vec<Json<'a>>,
    /// The value after which the line says nothing of this, if that is known.
    pub(super) last_telling: Option<Json<'a>>,
}

/// Finds the lines of a stream that have pieces or drafts, and those that end their texts.
#[derive(Default)]
pub struct PieceReader {
    /// What stood around the last piece, and its text's id. Most lines differ only in their piece.
    template: Option<(Vec<u8>, Vec<u8>, u64)>,
    /// How many more lines may end a text, although they have no hint.
    watched_lines: usize,
}

impl PieceReader {
    /// Reads whole lines, of which the last may lack its newline.
    pub fn read_lines<'a>(&mut self, lines: &'a [u8], mut take: impl FnMut(Streamed<'a>)) {
        let mut at = 0;
        while at < lines.len() {
            if self.watched_lines == 0
                && let Some(hints) = &*HINTS
            {
                let Some(hint) = hints.find(lines, Span::from(at..lines.len())) else { return };
                at +=
                    memchr::memrchr(b'\n', &lines[at..hint.start]).map_or(0, |newline| newline + 1);
            }
            let rest = &lines[at..];
            let line = &rest[..memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1)];
            at += line.len();
            self.watched_lines = self.watched_lines.saturating_sub(1);
            if let Some(streamed) = self.read_like_last(line).or_else(|| self.read_anew(line)) {
                if streamed.piece.is_some() {
                    self.watched_lines = WATCHED_LINES;
                }
                take(streamed);
            }
        }
    }

    fn read_like_last<'a>(&self, line: &'a [u8]) -> Option<Streamed<'a>> {
        let (before, after, text_id) = self.template.as_ref()?;
        let rest = line.strip_prefix(&before[..]).filter(|rest| rest.starts_with(b"\""))?;
        let (piece, rest) = rest.split_at(string_end(rest, 0)?);
        let piece = Some(Json::unchecked(piece));
        rest.starts_with(after).then(|| Streamed {
            text_id: *text_id,
            piece,
            ..Streamed::default()
        })
    }

    fn read_anew<'a>(&mut self, line: &'a [u8]) -> Option<Streamed<'a>> {
        let streamed = read(line)?;
        if let Some(piece) = streamed.piece.filter(|_| streamed.drafts.is_empty()) {
            let piece = piece.range_in(line);
            let end = streamed.last_telling.map_or(line.len(), |last| last.range_in(line).end);
            let (before, after) = (&line[..piece.start], &line[piece.end..end.max(piece.end)]);
            self.template = Some((before.into(), after.into(), streamed.text_id));
        }
        Some(streamed)
    }
}

/// Whether a line that starts so may have a piece or a draft.
pub fn may_stream(start: &[u8]) -> bool {
    let object = without_prefix(start);
    let line = Json::unchecked(object);
    let kind = line.get("type").word();
    printed_as(object).is_some() || formats().any(|format| (format.may_stream)(kind, line))
}

pub fn read(line: &[u8]) -> Option<Streamed<'_>> {
    let object = without_prefix(line);
    if let Some(printed) = printed_as(object) {
        return (printed.read)(object);
    }
    let line = Json::unchecked(object);
    let kind = line.members().find(|(key, _)| key.word() == b"type");
    let kind = kind.map_or(&[][..], |(_, kind)| kind.word());
    formats().find_map(|format| (format.read)(kind, line))
}

fn printed_as(object: &[u8]) -> Option<PrintedFormat> {
    formats().filter_map(|format| format.printed).find(|printed| object.starts_with(printed.start))
}

/// The text of a [`Streamed::piece`], as UTF-8.
pub fn decoded(piece: Json<'_>) -> Cow<'_, [u8]> {
    if !piece.is_string() {
        return python::decode(piece.raw()).into_bytes().into();
    }
    match piece.string() {
        Cow::Borrowed(text) => text.as_bytes().into(),
        Cow::Owned(text) => text.into_bytes().into(),
    }
}

/// From the first brace. A time, a container's name or the `data:` of an event stream may precede it.
fn without_prefix(line: &[u8]) -> &[u8] {
    &line[memchr::memchr(b'{', line).unwrap_or(line.len())..]
}
