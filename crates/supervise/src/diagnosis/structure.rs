//! What a line is a part of: a JSON record, a printed SDK message or a stack trace.

use tailspool_parse::failure::Claim;

use super::tail::TailLine;

/// A line among those of its output, which are newest first.
#[derive(Clone, Copy)]
pub(super) struct LineInTail<'a> {
    pub lines: &'a [TailLine],
    pub index: usize,
}

impl<'a> LineInTail<'a> {
    pub fn line(self) -> &'a TailLine {
        &self.lines[self.index]
    }

    /// None for plain text.
    pub fn claim(self) -> Option<Claim> {
        let TailLine { text, looks_like_json, .. } = self.line();
        let own =
            if *looks_like_json { Claim::of_json(text) } else { Claim::of_embedded_json(text) };
        let as_member = |record| match record {
            Claim::Error(_) => Claim::Error(text.clone()),
            _ => Claim::Neither,
        };
        own.or_else(|| self.enclosing_record().map(as_member))
            .or_else(|| Claim::of_printed(text))
            .or_else(|| (*looks_like_json || self.is_source_code()).then_some(Claim::Neither))
    }

    /// Whether the agent ended a turn well here, on one line or at the end of a pretty-printed record.
    pub fn is_success(self) -> bool {
        let claim = match self.line().text.as_str() {
            "}" => Self { index: self.index + 1, ..self }.enclosing_record(),
            text => Claim::of_embedded_json(text).or_else(|| Claim::of_json(text)),
        };
        claim == Some(Claim::Success)
    }

    /// Whether it continues a message, as a stack trace does, and so shows no further work.
    pub fn is_continuation(self) -> bool {
        const OPENINGS: [&str; 6] =
            [" ", "\t", "│", "Traceback (", "During handling of", "The above exception"];
        let TailLine { text, looks_like_json, .. } = self.line();
        // Go names a function, and then its file after a tab.
        let next = self.index.checked_sub(1).map(|next| &self.lines[next].text);
        let is_go_frame = text.ends_with(')') && next.is_some_and(|next| next.starts_with('\t'));
        !looks_like_json && (is_go_frame || OPENINGS.iter().any(|it| text.starts_with(it)))
    }

    /// The pretty-printed JSON that the line is a member of.
    fn enclosing_record(self) -> Option<Claim> {
        let is_margin = |line: &TailLine| !line.text.starts_with([' ', '\t']);
        let last = self.lines[..self.index].iter().rposition(is_margin)?;
        let first = self.index + self.lines[self.index..].iter().position(is_margin)?;
        if self.lines[first].text != "{" {
            return None;
        }
        let json: String = self.lines[last..=first].iter().rev().map(|it| &*it.text).collect();
        Claim::of_json(&json)
    }

    /// Python shows a frame's code beneath its `File "…"` line, further indented.
    fn is_source_code(self) -> bool {
        let margin = |text: &str| text.len() - text.trim_start_matches([' ', '|']).len();
        self.lines.get(self.index + 1).is_some_and(|TailLine { text: above, .. }| {
            above[margin(above)..].starts_with("File \"")
                && margin(&self.line().text) > margin(above)
        })
    }
}
