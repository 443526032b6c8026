//! Masks a text that must go out at cuts which others choose, such as the end of a batch.
//!
//! Away from cuts the output is a [`Masker`]'s. At a cut, what the masker holds is judged by the text
//! so far and goes out. The masker reads on undisturbed, and until it has caught up its output is
//! replaced, so no text goes out twice and the rest of a secret is still masked.

use std::sync::Arc;

use crate::{Found, MAX_HELD_BYTES, Masker, Rules, marker};

/// What is held, and enough before it to tell what it is.
const CONTEXT_BYTES: usize = 2 * MAX_HELD_BYTES;
/// What ends a secret whose start is no longer known.
const DELIMITERS: &[u8] = b" \t\r\n\"'`,@";

/// What a cut does with an ending that may yet become a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Settle {
    /// Masks it if that is probable.
    Warily,
    /// Masks it only if it is one already: for a copy of what was masked where it was made.
    AsItStands,
}

pub struct CutMasker {
    rules: Arc<Rules>,
    masker: Masker,
    /// The end of the input so far.
    tail: Vec<u8>,
    /// While the masker holds text that has gone out: how much of the input has not.
    unsent: Option<usize>,
    ends_in_marker: bool,
    skips_word: bool,
}

impl CutMasker {
    pub fn new(rules: Arc<Rules>) -> Self {
        let masker = Masker::new(rules.clone());
        let tail = Vec::new();
        Self { rules, masker, tail, unsent: None, ends_in_marker: false, skips_word: false }
    }

    /// Takes more input, and appends to `out` all that is safe to release.
    pub fn push(&mut self, mut input: &[u8], out: &mut Vec<u8>) {
        let word_len = |text: &[u8]| text.iter().position(|byte| DELIMITERS.contains(byte));
        if self.skips_word {
            let len = word_len(input);
            self.skips_word = len.is_none();
            input = &input[len.unwrap_or(input.len())..];
        }
        while let Some(unsent) = self.unsent.filter(|_| !input.is_empty()) {
            let step;
            (step, input) = input.split_at(word_len(input).map_or(input.len(), |len| len + 1));
            self.masker.push(step, &mut Vec::new());
            self.tail.extend_from_slice(step);
            let (unsent, held) = (unsent + step.len(), self.masker.held());
            self.unsent = (held > unsent).then_some(unsent);
            if held <= unsent {
                self.send(&self.rules.locate(&self.tail), unsent, held, out);
            }
        }
        let start = out.len();
        self.masker.push(input, out);
        self.note(&out[start..]);
        self.tail.extend_from_slice(&input[input.len().saturating_sub(CONTEXT_BYTES)..]);
        if self.tail.len() > 2 * CONTEXT_BYTES {
            self.tail.drain(..self.tail.len() - CONTEXT_BYTES);
        }
    }

    /// Releases all the input so far. More may follow.
    pub fn settle(&mut self, how: Settle, out: &mut Vec<u8>) {
        let held = self.held();
        if held > 0 {
            let found = match how {
                Settle::Warily => self.rules.locate_in_cut(&self.tail),
                Settle::AsItStands => self.rules.locate(&self.tail),
            };
            self.send(&found, held, 0, out);
            self.unsent = Some(0);
        }
    }

    /// Ends the input and releases the rest.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        match self.unsent {
            Some(_) => self.settle(Settle::AsItStands, out),
            None => self.masker.finish(out),
        }
    }

    /// Says that the input so far was itself masked, and cut. If a marker ends it, the word that
    /// follows is the rest of that secret.
    pub fn resume_masked(&mut self) {
        self.skips_word = marker::ends(&self.tail);
    }

    /// The number of input bytes that have not gone out.
    pub fn held(&self) -> usize {
        self.unsent.unwrap_or_else(|| self.masker.held())
    }

    /// The number of secrets masked so far.
    pub fn masked(&self) -> u64 {
        self.masker.masked()
    }

    /// Sends the input from `from_end` bytes before its end up to `to_end` bytes before it.
    fn send(&mut self, found: &[Found], from_end: usize, to_end: usize, out: &mut Vec<u8>) {
        let [mut start, end] = [from_end, to_end].map(|back| self.tail.len().saturating_sub(back));
        let cut = start;
        if self.ends_in_marker {
            // That marker stands for the rest of its secret too.
            let begun = found.iter().filter(|secret| secret.range.start < cut);
            start = begun.map(|secret| secret.range.end).fold(cut, usize::max).min(end);
        }
        let out_start = out.len();
        if start < end {
            Found::mask_all(found, &self.tail, start..end, out);
        }
        self.note(&out[out_start..]);
    }

    fn note(&mut self, sent: &[u8]) {
        if !sent.is_empty() {
            self.ends_in_marker = marker::ends(sent);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settled<'a>(rules: &Arc<Rules>, parts: impl IntoIterator<Item = &'a [u8]>) -> String {
        let (mut masker, mut out) = (CutMasker::new(rules.clone()), Vec::new());
        for part in parts {
            masker.push(part, &mut out);
            masker.settle(Settle::Warily, &mut out);
        }
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn no_cut_lets_eight_characters_of_a_secret_out() {
        let value = "q7Wm2XkP9zRt4VbN8cLs3HdJ6gFy5TeA1uKo";
        let mut rules = Rules::builtin();
        rules.add_secret(b"correct-horse-battery").unwrap();
        let rules = Arc::new(rules);
        let token = format!("ghp_{value}");
        for (before, secret, after) in [
            ("use ", &*token, " now\n"),
            ("password: ", value, "\n"),
            ("pg://me:", value, "@db\n"),
            ("{\"api_key\":\"", value, "\"}\n"),
            ("say ", "correct-horse-battery", " twice\n"),
        ] {
            let line = [before, secret, after].concat();
            for size in 1..line.len() {
                let out = settled(&rules, line.as_bytes().chunks(size));
                assert!(out.starts_with(before) && out.ends_with(after), "{size}: {out}");
                assert_eq!(out.matches("[redacted:").count(), 1, "{size}: {out}");
                let leaks = (8..=secret.len()).any(|end| out.contains(&secret[end - 8..end]));
                assert!(!leaks, "{size}: {out}");
            }
        }
    }

    #[test]
    fn no_cut_alters_harmless_text() {
        let line =
            "a ghost asks: skip https://example.com:8080/a?b=c, max_tokens=4096 [y/n] \\ é\n";
        let rules = Arc::new(Rules::builtin());
        for size in 1..line.len() {
            assert_eq!(settled(&rules, line.as_bytes().chunks(size)), line, "{size}");
        }
    }
}
