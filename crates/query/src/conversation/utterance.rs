//! What a reading shows, once it is set in relation to those before it.

use serde::Serialize;
use tailspool_common::{Recent, grouped, key_of, relative_to, shorten, units};
use tailspool_parse::agents::{Part, Reading, Totals};
use tailspool_parse::events::SessionAttached;
use tailspool_parse::failure::telling_line;
use tailspool_parse::json::Text;
use tailspool_parse::terminal::one_line;

use super::diff;

/// Of a call's input, a result or a thought.
const EXCERPT_BYTES: usize = 4096;
/// Of an input, where a result names its call.
const LABEL_BYTES: usize = 80;
/// How much of a failure's output is searched for the line that tells.
const SEARCHED_BYTES: usize = 256 * 1024;

/// Its texts are as hostile as the line that they came from.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Utterance {
    Session {
        id: String,
        model: String,
    },
    Prompt {
        text: Text<'static>,
    },
    Message {
        text: Text<'static>,
    },
    /// Of a message. It goes on from the piece before.
    Piece {
        text: Text<'static>,
    },
    Thinking {
        text: String,
    },
    Call {
        id: String,
        name: String,
        input: String,
    },
    Edit {
        /// Empty if it is its call's input.
        path: String,
        /// Each starts with `+`, `-`, a space or `…`.
        lines: Vec<String>,
    },
    Result {
        id: String,
        /// Its name and the start of its input, if they are known.
        call: String,
        failed: bool,
        /// Of a failure, the line that tells.
        text: String,
    },
    Warning {
        text: String,
    },
    Error {
        text: Text<'static>,
    },
    End {
        failed: bool,
        totals: String,
    },
}

#[derive(Default)]
pub(super) struct Narrator {
    calls: Recent<KnownCall, 1024>,
    /// Where each session began.
    directories: Recent<String, 256>,
    directory: String,
    last_message: u64,
}

#[derive(Default)]
struct KnownCall {
    label: String,
    input: u64,
}

impl Narrator {
    pub fn attach(&mut self, event: &SessionAttached) {
        let session = event.session_id.as_deref().map(str::as_bytes);
        self.enter(session, event.cwd.as_deref());
    }

    pub fn tell(&mut self, reading: &Reading<'_>) -> Vec<Utterance> {
        let cwd = reading.cwd.as_ref().map(|cwd| cwd.decode(EXCERPT_BYTES));
        self.enter(reading.session.as_ref().map(Text::as_written), cwd.as_deref());
        let mut said = Vec::new();
        for (index, part) in reading.parts.iter().enumerate() {
            said.extend(self.utterance(reading, part));
            if let Part::End { failed, .. } = *part {
                let totals = match reading.parts.get(index + 1) {
                    Some(Part::Totals(totals)) => describe(totals),
                    _ => String::new(),
                };
                said.push(Utterance::End { failed, totals });
            }
        }
        said
    }

    /// A session keeps its first directory, wherever its shell goes later.
    fn enter(&mut self, session: Option<&[u8]>, cwd: Option<&str>) {
        let known = self.directories.get_or_default(key_of(session));
        if let Some(cwd) = cwd.filter(|_| known.is_empty() || session.is_none()) {
            *known = cwd.into();
        }
        if !known.is_empty() && (session.is_some() || cwd.is_some()) {
            self.directory.clone_from(known);
        }
    }

    fn utterance(&mut self, reading: &Reading<'_>, part: &Part<'_>) -> Option<Utterance> {
        Some(match part {
            Part::Session { model } => Utterance::Session {
                id: reading.session.as_ref().map(excerpt).unwrap_or_default(),
                model: model.as_ref().map(excerpt).unwrap_or_default(),
            },
            Part::Prompt { text } => Utterance::Prompt { text: unless_blank(text)? },
            Part::Message { text, delta: true } => {
                Utterance::Piece { text: text.clone().into_owned() }
            }
            Part::Message { text, delta: false } => {
                Utterance::Message { text: self.remember(reading, text)? }
            }
            Part::Thinking { text } => Utterance::Thinking { text: excerpt(&unless_blank(text)?) },
            Part::ToolCall { id, name, input, .. } => {
                let input = relative_to(&self.directory, &excerpt(input)).to_owned();
                let mut label = one_line(&format!("{name} {input}"));
                shorten(&mut label, name.len() + LABEL_BYTES);
                *self.call(id) = KnownCall { label, input: key_of(&input) };
                Utterance::Call { id: excerpt(id), name: name.to_string(), input }
            }
            Part::FileEdit { id, path, change } => {
                let mut path = relative_to(&self.directory, &excerpt(path)).to_owned();
                // The next edit of this call may be of another file, and then all are named.
                if std::mem::take(&mut self.call(id).input) == key_of(&path) {
                    path.clear();
                }
                let lines = diff::lines_of(change);
                (!path.is_empty() || !lines.is_empty())
                    .then_some(Utterance::Edit { path, lines })?
            }
            Part::ToolResult { id, failed, text, .. } => {
                let mut text = match failed {
                    true => telling_line(&text.decode(SEARCHED_BYTES)),
                    false => excerpt(text),
                };
                shorten(&mut text, EXCERPT_BYTES);
                let words = text.split_inclusive([' ', '\n']);
                let text = words.map(|word| relative_to(&self.directory, word)).collect();
                let call = self.call(id).label.clone();
                Utterance::Result { id: excerpt(id), call, failed: *failed, text }
            }
            Part::Warning { text } => Utterance::Warning { text: excerpt(text) },
            Part::Error { text } => Utterance::Error { text: self.remember(reading, text)? },
            Part::End { failed, text } => {
                let is_repeat = std::mem::take(&mut self.last_message) == key_of(excerpt(text));
                let text = unless_blank(text).filter(|_| !is_repeat)?;
                if *failed { Utterance::Error { text } } else { Utterance::Message { text } }
            }
            _ => return None,
        })
    }

    fn call(&mut self, id: &Text<'_>) -> &mut KnownCall {
        self.calls.get_or_default(key_of(id.as_written()))
    }

    /// The end of a turn often says its last message again.
    fn remember(&mut self, reading: &Reading<'_>, text: &Text<'_>) -> Option<Text<'static>> {
        let text = unless_blank(text)?;
        if !reading.subagent {
            self.last_message = key_of(excerpt(&text));
        }
        Some(text)
    }
}

fn excerpt(text: &Text<'_>) -> String {
    text.decode(EXCERPT_BYTES).trim().into()
}

fn unless_blank(text: &Text<'_>) -> Option<Text<'static>> {
    (!excerpt(text).is_empty()).then(|| text.clone().into_owned())
}

fn describe(totals: &Totals<'_>) -> String {
    let tokens = Some(totals.tokens())
        .filter(|tokens| !tokens.is_zero())
        .map(|it| format!("{} tokens in, {} out", grouped(it.input), grouped(it.output)));
    let cost = totals.cost_usd.map(units::show_cost);
    Vec::from_iter(tokens.into_iter().chain(cost)).join(", ")
}
