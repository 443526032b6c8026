//! What masking and classifying remember of one source between its records.

use tailspool_mask::{MAX_HELD_BYTES, Masker};
use tailspool_parse::classify::Classifier;

use super::Destination;
use crate::event::word;

pub(super) struct SourceContext {
    /// As the caller names it, and as it is stored.
    pub given_name: String,
    pub name: String,
    /// What its unfinished line is called in the checkpoint.
    pub line_name: String,
    pub classifier: Classifier,
    masker: Masker,
    /// The end of the input so far.
    tail: Vec<u8>,
    /// Input that went out early, although the masker holds it still.
    released_early: Vec<u8>,
}

impl SourceContext {
    pub fn new(name: &str, destination: &Destination) -> Self {
        let rules = destination.rules();
        Self {
            given_name: name.into(),
            name: word(rules, name.split('\0').next().unwrap_or_default()),
            line_name: word(rules, name),
            classifier: Classifier::new(destination.content_rule()),
            masker: Masker::new(rules.clone()),
            tail: Vec::new(),
            released_early: Vec::new(),
        }
    }

    /// Replaces `out` with what `input` releases. With `settle` that is all of it, and the rest of
    /// a secret that it cuts short is still masked when it comes.
    pub fn mask(&mut self, input: &[u8], settle: bool, out: &mut Vec<u8>) {
        out.clear();
        self.masker.push(input, out);
        self.tail.extend_from_slice(&input[input.len().saturating_sub(MAX_HELD_BYTES)..]);
        if self.tail.len() > 2 * MAX_HELD_BYTES {
            self.tail.drain(..self.tail.len() - MAX_HELD_BYTES);
        }
        let settle = settle && self.masker.held() > 0;
        if settle {
            self.masker.finish(out);
        }
        if !self.released_early.is_empty() {
            let same = out.iter().zip(&self.released_early).take_while(|(a, b)| a == b).count();
            let done = if same == out.len() { same } else { self.released_early.len() };
            self.released_early.drain(..done);
            out.drain(..same);
        }
        if settle {
            self.masker.push(&self.tail, &mut Vec::new());
            let held = self.masker.held().min(self.tail.len());
            self.released_early = self.tail[self.tail.len() - held..].to_vec();
        }
    }
}
