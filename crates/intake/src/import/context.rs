//! What masking and classifying remember of one source between its records.

use tailspool_mask::{CutMasker, Settle, with_key_stand_ins};
use tailspool_parse::classify::Classifier;

use super::Destination;
use crate::event::word;
use crate::pieces::Pieces;

pub(super) struct SourceContext {
    /// As the caller names it, and as it is stored.
    pub given_name: String,
    pub name: String,
    /// What its unfinished line is called in the checkpoint.
    pub line_name: String,
    pub classifier: Classifier,
    pieces: Pieces,
    masker: CutMasker,
}

impl SourceContext {
    pub fn new(name: &str, destination: &Destination) -> Self {
        let rules = destination.rules();
        Self {
            given_name: name.into(),
            name: word(rules, name.split('\0').next().unwrap_or_default()),
            line_name: word(rules, name),
            classifier: Classifier::new(destination.content_rule()),
            pieces: Pieces::new(rules.clone()),
            masker: CutMasker::new(rules.clone()),
        }
    }

    /// Replaces `out` with what `input` releases: all its whole lines, and if it is `settled` the
    /// rest too. The rest of a secret that this cuts short is still masked when it comes.
    pub fn mask(&mut self, input: &[u8], how: Settle, settled: bool, out: &mut Vec<u8>) {
        out.clear();
        let mut pass_on = |text: &[u8]| self.masker.push(text, out);
        self.pieces.push(input, &mut pass_on);
        self.pieces.flush(how, &mut pass_on);
        if settled {
            self.masker.settle(how, out);
        }
    }

    /// Reads what is stored of the source, which was masked and has gone out whole.
    pub fn recall(&mut self, stored: &[u8]) {
        self.mask(&with_key_stand_ins(stored), Settle::AsItStands, true, &mut Vec::new());
        self.pieces.resume_masked();
        self.masker.resume_masked();
    }
}
