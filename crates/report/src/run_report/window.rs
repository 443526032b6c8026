//! Joins the lines of each answer: its words, its calls, their results and its tokens.
//!
//! These come in any order, so an entry waits among the latest before it is given out.

use std::collections::VecDeque;

use tailspool_common::Recent;
use tailspool_journal::Level;
use tailspool_parse::json::Text;
use tailspool_query::{AnswerUsage, Remark, SubagentId, Utterance};

use super::ends::Ends;
use super::entry::{Answer, Body, Call, CallResult, Edit, Entry, Moment, OutputLine};

const WINDOW_ENTRIES: usize = 1024;
const WINDOW_BYTES: usize = 4 << 20;
/// Of plain lines with nothing between them.
const MAX_OUTPUT_BYTES: usize = 512 * 1024;
/// What a piece of an entry takes beside its text.
const OVERHEAD_BYTES: usize = 64;

#[derive(Default)]
pub(super) struct Window {
    /// Each with its size.
    entries: VecDeque<(Entry, usize)>,
    bytes: usize,
    /// The keys of the answers whose tokens have been given to an entry.
    metered: Recent<(), 50_000>,
}

/// Whose a remark is, and when.
#[derive(Clone, Copy)]
pub(super) struct Origin<'a> {
    pub moment: Moment,
    pub subagent: Option<&'a SubagentId>,
    /// The key of its record's.
    pub source: u64,
    /// Of its answer's usage, if its line gives that.
    pub answer_key: Option<u64>,
}

impl Origin<'_> {
    /// Of what is no agent's.
    pub fn at(moment: Moment) -> Self {
        Self { moment, subagent: None, source: 0, answer_key: None }
    }
}

impl Window {
    pub fn push(&mut self, origin: Origin<'_>, body: Body, bytes: usize) {
        let entry = Entry { moment: origin.moment, subagent: origin.subagent.cloned(), body };
        self.entries.push_back((entry, bytes));
        self.bytes += bytes;
    }

    pub fn push_output(&mut self, moment: Moment, line: OutputLine) {
        if !matches!(self.entries.back(), Some((Entry { body: Body::Output(_), .. }, _))) {
            self.push(Origin::at(moment), Body::Output(Ends::new(MAX_OUTPUT_BYTES)), 0);
        }
        if let Some((Entry { body: Body::Output(lines), .. }, size)) = self.entries.back_mut() {
            let bytes = line.text.len() + OVERHEAD_BYTES;
            lines.push(line, bytes);
            let more = if lines.omitted == 0 { bytes } else { 0 };
            *size += more;
            self.bytes += more;
        }
    }

    /// Of the latest attempt's.
    pub fn retain_output(&mut self, keeps: impl Fn(&OutputLine) -> bool) {
        for (entry, _) in self.entries.iter_mut().rev() {
            match &mut entry.body {
                Body::Output(lines) => lines.retain(&keeps),
                Body::Event { reason, .. } if reason == "started" => break,
                _ => {}
            }
        }
    }

    /// The oldest, once it can wait no longer.
    pub fn pop(&mut self, has_ended: bool) -> Option<Entry> {
        let is_due = has_ended || self.entries.len() > WINDOW_ENTRIES || self.bytes > WINDOW_BYTES;
        let (entry, bytes) = self.entries.pop_front_if(|_| is_due)?;
        self.bytes -= bytes;
        Some(entry)
    }

    pub fn take_remark(
        &mut self,
        origin: Origin<'_>,
        remark: Remark,
        payloads: &mut VecDeque<Text<'static>>,
    ) {
        let whole = |text: Text<'_>| text.decode(usize::MAX).into_owned();
        let moment = origin.moment;
        match remark.utterance {
            Utterance::Session { .. } | Utterance::End { .. } => {}
            Utterance::Prompt { text } => self.push_prompt(origin, whole(text)),
            Utterance::Warning { text } => {
                self.push_text(origin, text, |text| Body::Notice { level: Level::Warn, text });
            }
            Utterance::Error { text } => {
                let notice = |text| Body::Notice { level: Level::Error, text };
                self.push_text(origin, whole(text), notice);
            }
            Utterance::Thinking { text } => self.extend_answer(origin, false, text.len(), |it| {
                add_paragraph(&mut it.thinking, &text);
            }),
            Utterance::Message { text } => {
                let text = whole(text);
                self.extend_answer(origin, false, text.len(), |it| {
                    add_paragraph(&mut it.message, &text);
                });
            }
            Utterance::Piece { text } => {
                let text = whole(text);
                self.extend_answer(origin, false, text.len(), |it| it.message += &text);
            }
            Utterance::Call { id, name, input } => {
                let arguments_json = payloads.pop_front().unwrap_or_default();
                let bytes = id.len() + input.len() + arguments_json.as_written().len();
                let edits = Vec::new();
                let call = Call { moment, id, name, input, arguments_json, edits, result: None };
                self.extend_answer(origin, true, bytes, |it| it.calls.push(call));
            }
            Utterance::Edit { path, lines } => self.take_edit(origin, path, remark.file, lines),
            Utterance::Result { id, call, failed, .. } => {
                let text = whole(payloads.pop_front().unwrap_or_default());
                let bytes = text.len();
                let result = CallResult { moment, failed, text };
                match self.call(bytes, |call| call.id == id) {
                    // A correction to a failure may have no words of its own.
                    Some(Call { result: Some(known), .. }) if bytes == 0 => known.failed = failed,
                    Some(call) => call.result = Some(result),
                    None => self.push(origin, Body::LoneResult { call, result }, bytes),
                }
            }
        }
    }

    fn push_text(&mut self, origin: Origin<'_>, text: String, body: impl FnOnce(String) -> Body) {
        let bytes = text.len();
        self.push(origin, body(text), bytes);
    }

    /// A session may tell a prompt after stdout has told its first answers. It goes before those.
    fn push_prompt(&mut self, origin: Origin<'_>, text: String) {
        let has_overtaken = |(entry, _): &&(Entry, usize)| {
            let may_have = match &entry.body {
                Body::Answer(answer) => answer.source != origin.source,
                Body::Notice { .. } | Body::Output(_) => true,
                _ => false,
            };
            may_have && entry.moment.time > origin.moment.time
        };
        let later = self.entries.iter().rev().take_while(has_overtaken).count();
        self.push_text(origin, text, Body::Prompt);
        let end = self.entries.len();
        (end - later..end).rev().for_each(|index| self.entries.swap(index, index - 1));
    }

    /// It is of the call in its line. But where stdout only names the files, their patch comes from
    /// the session, before the call or after it.
    fn take_edit(&mut self, origin: Origin<'_>, path: String, file: String, lines: Vec<String>) {
        let bytes = size_of_lines(&lines);
        let is_its_call = |call: &Call| {
            let lacks_patch =
                call.arguments_json.is_empty() && call.edits.iter().all(|it| it.lines.is_empty());
            let names_it = !call.input.is_empty() && file.ends_with(&call.input);
            call.moment.seq == origin.moment.seq || lines.is_empty() || lacks_patch && names_it
        };
        match self.call(bytes, is_its_call) {
            Some(call) => {
                let path = if path.is_empty() { call.input.clone() } else { path };
                call.edits.push(Edit { path, lines });
            }
            None => {
                let path = if path.is_empty() { file } else { path };
                self.push(origin, Body::LoneEdit(Edit { path, lines }), bytes);
            }
        }
    }

    /// The latest that `is_wanted`, which is about to grow by `bytes`.
    fn call(&mut self, bytes: usize, is_wanted: impl Fn(&Call) -> bool) -> Option<&mut Call> {
        let (call, size) = self.entries.iter_mut().rev().find_map(|(entry, size)| {
            let Body::Answer(answer) = &mut entry.body else { return None };
            let call = answer.calls.iter_mut().rfind(|call| is_wanted(call))?;
            Some((call, size))
        })?;
        *size += bytes;
        self.bytes += bytes;
        Some(call)
    }

    /// Adds to the answer that the line belongs to, which may be a new one.
    fn extend_answer(
        &mut self,
        origin: Origin<'_>,
        is_call: bool,
        bytes: usize,
        extend: impl FnOnce(&mut Answer),
    ) {
        let goes_on = |answer: &Answer| {
            // Tokens end an answer only where they come in order with its words.
            let is_ended = answer
                .metered_by
                .is_some_and(|source| source == origin.source || origin.answer_key.is_some());
            let is_open = answer.calls.iter().all(|call| is_call && call.result.is_none());
            is_open && !is_ended
        };
        let last = || self.answers_since_prompt(origin).next().filter(|(_, it)| goes_on(it));
        let known = origin.answer_key.and_then(|key| self.position_of(key));
        let index = known.or_else(|| Some(last()?.0)).unwrap_or_else(|| self.push_answer(origin));
        if let Some((Entry { body: Body::Answer(answer), .. }, size)) = self.entries.get_mut(index)
        {
            extend(answer);
            answer.source = origin.source;
            *size += bytes + OVERHEAD_BYTES;
            self.bytes += bytes + OVERHEAD_BYTES;
        }
    }

    pub fn take_usage(&mut self, origin: Origin<'_>, usage: AnswerUsage) {
        let index = if self.metered.is_new(usage.key) {
            let own = self.unmetered(origin);
            let consulting = origin.answer_key.filter(|&key| key != usage.key);
            let index = consulting.and_then(|key| self.position_of(key)).or(own);
            Some(index.unwrap_or_else(|| self.push_answer(origin)))
        } else {
            self.position_of(usage.key)
        };
        let Some((Entry { body: Body::Answer(answer), .. }, _)) =
            index.and_then(|index| self.entries.get_mut(index))
        else {
            return;
        };
        answer.metered_by.get_or_insert(origin.source);
        match answer.usage.iter_mut().find(|known| known.key == usage.key) {
            Some(known) => {
                known.tokens = known.tokens.with(usage.tokens, u64::max);
                known.is_final |= usage.is_final;
                known.model = usage.model.or(known.model.take());
                known.cost_usd = usage.cost_usd.or(known.cost_usd);
            }
            None => answer.usage.push(usage),
        }
    }

    /// The latest answer. But for tokens from another source, which may lag, the first without any.
    fn unmetered(&self, origin: Origin<'_>) -> Option<usize> {
        let answers = self.answers_since_prompt(origin);
        let mut unmetered = answers.take_while(|(_, answer)| answer.usage.is_empty());
        let latest = unmetered.next()?;
        let lags = latest.1.source != origin.source;
        Some(if lags { unmetered.last().unwrap_or(latest).0 } else { latest.0 })
    }

    fn push_answer(&mut self, origin: Origin<'_>) -> usize {
        self.push(origin, Body::Answer(Answer::default()), OVERHEAD_BYTES);
        self.entries.len() - 1
    }

    /// The speaker's, the latest first. None lies before a prompt, a gap or an attempt's end.
    fn answers_since_prompt(&self, origin: Origin<'_>) -> impl Iterator<Item = (usize, &Answer)> {
        let entries = self.entries.iter().map(|(entry, _)| entry).enumerate().rev();
        let own = entries.filter(move |(_, entry)| entry.subagent.as_ref() == origin.subagent);
        let turn = own.take_while(|(_, entry)| match &entry.body {
            Body::Prompt(_) | Body::Missing(_) | Body::Notice { .. } => false,
            Body::Event { reason, .. } => reason != "exited",
            _ => true,
        });
        turn.filter_map(|(index, entry)| match &entry.body {
            Body::Answer(answer) => Some((index, answer)),
            _ => None,
        })
    }

    fn position_of(&self, answer_key: u64) -> Option<usize> {
        self.entries.iter().rposition(|(entry, _)| match &entry.body {
            Body::Answer(answer) => answer.usage.iter().any(|usage| usage.key == answer_key),
            _ => false,
        })
    }
}

fn add_paragraph(text: &mut String, paragraph: &str) {
    text.extend([if text.is_empty() { "" } else { "\n\n" }, paragraph]);
}

pub(super) fn size_of_lines(lines: &[String]) -> usize {
    lines.iter().map(|line| line.len() + OVERHEAD_BYTES).sum()
}
