//! What a reading shows, once it is set in relation to those before it.

use serde::{Serialize, Serializer};
use tailspool_common::{Recent, grouped, key_of, relative_to, shorten, units};
use tailspool_parse::agents::{Part, Reading, Totals};
use tailspool_parse::events::SessionAttached;
use tailspool_parse::failure::telling_line;
use tailspool_parse::json::Text;
use tailspool_parse::terminal::one_line;

use super::detail::Detail;
use super::{Remark, diff};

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
        #[serde(serialize_with = "decoded")]
        text: Text<'static>,
    },
    Message {
        #[serde(serialize_with = "decoded")]
        text: Text<'static>,
    },
    /// Of a message. It goes on from the piece before.
    Piece {
        #[serde(serialize_with = "decoded")]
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
        /// Each starts with `+`, `-`, a space or `…`; or is a patch's own `@@` or `\` line.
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
        #[serde(serialize_with = "decoded")]
        text: Text<'static>,
    },
    End {
        failed: bool,
        totals: String,
    },
}

impl Remark {
    /// Cuts a message, a prompt or an error, which a conversation leaves whole.
    pub(crate) fn shorten(&mut self, max_bytes: usize) {
        if let Utterance::Prompt { text }
        | Utterance::Message { text }
        | Utterance::Piece { text }
        | Utterance::Error { text } = &mut self.utterance
            && (Detail { text_bytes: max_bytes, ..Detail::BRIEF }).cuts(text)
        {
            *text = text.decode(max_bytes).into_owned().into();
            self.cut = true;
        }
    }
}

#[derive(Default)]
pub(super) struct Narrator {
    pub detail: Detail,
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

    pub fn tell(&mut self, reading: &Reading<'_>) -> Vec<Remark> {
        let cwd = reading.cwd.as_ref().map(excerpt);
        self.enter(reading.session.as_ref().map(Text::as_written), cwd.as_deref());
        let mut said = Vec::new();
        for (index, part) in reading.parts.iter().enumerate() {
            said.extend(self.remark(reading, part));
            if let Part::End { failed, .. } = *part {
                let totals = match reading.parts.get(index + 1) {
                    Some(Part::Totals(totals)) => describe(totals),
                    _ => String::new(),
                };
                said.push(Utterance::End { failed, totals }.into());
            }
        }
        said.iter_mut().for_each(|remark| remark.subagent = reading.subagent);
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

    fn remark(&mut self, reading: &Reading<'_>, part: &Part<'_>) -> Option<Remark> {
        let detail = self.detail;
        let shortened = |text: &Text<'_>, utterance: Utterance| {
            Some(Remark { cut: detail.cuts(text), ..utterance.into() })
        };
        let utterance = match part {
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
            Part::Thinking { text } => {
                let thought = detail.excerpt(&unless_blank(text)?);
                return shortened(text, Utterance::Thinking { text: thought });
            }
            Part::ToolCall { id, name, input: given, .. } => {
                let input = relative_to(&self.directory, &detail.excerpt(given)).to_owned();
                let mut label = one_line(&format!("{name} {input}"));
                shorten(&mut label, name.len() + LABEL_BYTES);
                *self.call(id) = KnownCall { label, input: key_of(&input) };
                let call = Utterance::Call { id: excerpt(id), name: name.to_string(), input };
                return shortened(given, call);
            }
            Part::FileEdit { id, path, change } => {
                let file = excerpt(path);
                let mut path = relative_to(&self.directory, &file).to_owned();
                // The next edit of this call may be of another file, and then all are named.
                if std::mem::take(&mut self.call(id).input) == key_of(&path) {
                    path.clear();
                }
                let (lines, cut) = diff::lines_of(change, detail);
                let says_something = !path.is_empty() || !lines.is_empty();
                let edit = Utterance::Edit { path, lines }.into();
                return says_something.then(|| Remark { file, call_id: excerpt(id), cut, ..edit });
            }
            Part::ToolResult { id, failed: true, text, .. } => return Some(self.failure(id, text)),
            Part::ToolResult { id, text, .. } => {
                return shortened(text, self.result(id, false, &detail.excerpt(text)));
            }
            Part::Warning { text } => {
                return shortened(text, Utterance::Warning { text: detail.excerpt(text) });
            }
            Part::Error { text } => Utterance::Error { text: self.remember(reading, text)? },
            Part::End { failed, text } => {
                let is_repeat = std::mem::take(&mut self.last_message) == key_of(excerpt(text));
                let text = unless_blank(text).filter(|_| !is_repeat)?;
                if *failed { Utterance::Error { text } } else { Utterance::Message { text } }
            }
            _ => return None,
        };
        Some(utterance.into())
    }

    fn failure(&mut self, id: &Text<'_>, output: &Text<'_>) -> Remark {
        let output = output.decode(usize::MAX);
        let output = output.trim_end().trim_start_matches(['\n', '\r']);
        let mut telling = telling_line(&output[..output.floor_char_boundary(SEARCHED_BYTES)]);
        shorten(&mut telling, Detail::BRIEF.text_bytes);
        let end = self.detail.end_of(output);
        let result = self.result(id, true, &telling);
        Remark { cut: end.len() < output.len(), output: self.localized(end), ..result.into() }
    }

    fn result(&mut self, id: &Text<'_>, failed: bool, text: &str) -> Utterance {
        let call = self.call(id).label.clone();
        Utterance::Result { id: excerpt(id), call, failed, text: self.localized(text) }
    }

    /// With its paths relative to the session's directory.
    fn localized(&self, text: &str) -> String {
        text.split_inclusive([' ', '\n']).map(|word| relative_to(&self.directory, word)).collect()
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
    Detail::BRIEF.excerpt(text)
}

fn decoded<S: Serializer>(text: &Text<'_>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&text.decode(usize::MAX))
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
