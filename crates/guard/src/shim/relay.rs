//! The CLI's stdout on its way to the SDK, a line at a time.

use std::io::Write;
use std::sync::Arc;

use rustix::process::{Signal, getpid, kill_process};
use tailspool_common::grouped;
use tailspool_journal::Labels;
use tailspool_parse::json::Json;
use tailspool_report::MIN_DIGEST_BYTES;

use super::input::Input;
use super::policy::Policy;
use super::shrink::Shrinker;
use super::tool_calls::ToolCalls;
use crate::{Guard, Keeping, Kept, ToolCall};

/// A longer line is not held, so it cannot be shrunk.
const MAX_LINE_BYTES: usize = 256 << 20;
const SOURCE: &str = "stdout";

pub(super) struct Relay<W: Write> {
    guard: Arc<Guard>,
    budget: usize,
    cli: Input,
    /// None once it has stopped reading.
    sdk: Option<W>,
    line: Vec<u8>,
    /// Takes a line that is too long to hold, as it passes.
    passing: Option<Keeping>,
    calls: ToolCalls,
}

impl<W: Write> Relay<W> {
    pub fn new(guard: Arc<Guard>, budget: usize, cli: Input, sdk: W) -> Self {
        let (sdk, calls) = (Some(sdk), ToolCalls::default());
        Self { guard, budget, cli, sdk, line: Vec::new(), passing: None, calls }
    }

    pub fn push(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let end = memchr::memchr(b'\n', bytes);
            let piece;
            (piece, bytes) = bytes.split_at(end.map_or(bytes.len(), |end| end + 1));
            self.line.extend_from_slice(piece);
            if self.passing.is_some() || self.line.len() > MAX_LINE_BYTES.max(self.budget) {
                self.pass_unheld();
            }
            if end.is_some() {
                self.end_line();
            }
        }
    }

    fn pass_unheld(&mut self) {
        let line = std::mem::take(&mut self.line);
        let keeping = self.passing.get_or_insert_with(|| {
            let what = format!("the CLI is sending a line of over {} MiB", MAX_LINE_BYTES >> 20);
            self.guard.notice(&format!("{what}, too long to shrink; it is forwarded unchanged"));
            self.guard.keep("message", Labels::new(), MIN_DIGEST_BYTES)
        });
        keeping.push(SOURCE, &line);
        self.send(&line);
    }

    fn end_line(&mut self) {
        self.passing.take().map(Keeping::finish);
        let line = std::mem::take(&mut self.line);
        if line.len() > self.budget {
            return self.handle_oversized(&line);
        }
        self.send(&line);
        self.calls.observe(&line).into_iter().for_each(|call| self.guard.report(call));
    }

    fn handle_oversized(&mut self, line: &[u8]) {
        let text = String::from_utf8_lossy(line);
        let message = Json::parse(&text).filter(|message| message.is_object());
        let calls = message.map(|_| self.calls.observe(line)).unwrap_or_default();
        let kind = message.map(|message| message.get("type").string()).unwrap_or_default();
        let subject = calls.first().map_or(&*kind, |call| &call.tool);
        let subject = if subject.is_empty() { "line" } else { subject };
        let mut keeping = self.guard.keep(subject, Labels::new(), MIN_DIGEST_BYTES);
        keeping.push(SOURCE, line);
        let kept = keeping.finish();
        for call in calls {
            self.guard.report(ToolCall { kept: kept.stream.clone(), ..call });
        }

        let whereabouts = &self.whereabouts(&kept);
        match self.replacement(&text, message, Shrinker { whereabouts }) {
            Ok(replacement) => self.send(replacement.as_bytes()),
            Err(why) => {
                self.guard.notice(&format!(
                    "a line of {} bytes is forwarded unchanged, because {why}; if the SDK \
                     refuses it, raise the SDK's max_buffer_size and the shim's --budget \
                     ({whereabouts})",
                    grouped(line.len() as u64)
                ));
                self.send(line);
            }
        }
    }

    /// What the SDK gets in the line's place, or why there can be no such thing.
    fn replacement(
        &self,
        line: &str,
        message: Option<Json<'_, str>>,
        shrinker: Shrinker<'_>,
    ) -> Result<String, String> {
        let Some(message) = message else {
            // The SDK skips or rejects such a line, but only after it has measured it. It forgives
            // a last one that broke off, which it knows by the missing newline.
            let (text, end) = line.strip_suffix('\n').map_or((line, ""), |text| (text, "\n"));
            let room = self.budget - 1 - shrinker.note(text.len()).len();
            let start = &text[..text.floor_char_boundary(room)];
            return Ok(format!("{start}{}{end}", shrinker.note(text.len() - start.len())));
        };
        match Policy::of(message) {
            Policy::Shrink(cuts) => {
                let why = "most of it is keys, ids, structured output or a deferred call";
                Ok(shrinker.fit(message, cuts, self.budget - 1).ok_or(why)? + "\n")
            }
            Policy::PassWhole(what) => Err(format!("shortening it would damage {what}")),
            Policy::Refuse(gate) => {
                let (size, limit) = (grouped(line.len() as u64), grouped(self.budget as u64));
                let sizes = format!("{size} bytes, over the limit of {limit}");
                let why = format!(
                    "Refused by tailspool, and nothing was done: the input is too large to be \
                     checked for approval ({sizes}), and a partial input is never approved. Do \
                     the work in smaller steps, such as several smaller writes or edits."
                );
                let answered = self.cli.answer(gate.refusal(message, &why));
                answered.map_err(|error| format!("it cannot be answered: {error}"))?;
                let whereabouts = shrinker.whereabouts;
                self.guard
                    .notice(&format!("refused a request for approval of {sizes} ({whereabouts})"));
                Ok(String::new())
            }
        }
    }

    fn whereabouts(&self, kept: &Kept) -> String {
        if let Some(cause) = &kept.trouble {
            self.guard.notice(&format!("cannot keep an oversized message: {cause}"));
        }
        match (&kept.stream, &kept.trouble) {
            (Some(stream), None) => format!("the original is in `tailspool logs {stream}`"),
            (Some(stream), Some(_)) => {
                format!("only a part was kept, in `tailspool logs {stream}`")
            }
            (None, _) => "the original was not kept".into(),
        }
    }

    fn send(&mut self, bytes: &[u8]) {
        let has_gone = |sdk: &mut W| sdk.write_all(bytes).and_then(|()| sdk.flush()).is_err();
        if self.sdk.take_if(has_gone).is_some() {
            // Without us a broken pipe would stop the CLI, which must not work on with nobody to
            // answer to. Our signals are passed on to it.
            let _ = kill_process(getpid(), Signal::TERM);
        }
    }
}

impl<W: Write> Drop for Relay<W> {
    /// The last line may lack its newline.
    fn drop(&mut self) {
        self.end_line();
    }
}
