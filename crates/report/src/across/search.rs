//! Matches as excerpts under their runs, a page at a time.

use std::collections::HashSet;

use tailspool_catalog::{Match, Run, SearchPage};
use tailspool_common::{clip, counted, grouped};
use tailspool_parse::terminal::inert;
use unicode_width::UnicodeWidthStr;

use super::{Style, subject, verdict};
use crate::table::{Paint, head, tail};

/// Of what a run was asked, where no terminal cuts it.
const MAX_SUBJECT_BYTES: usize = 100;

pub struct SearchPrinter<'a> {
    style: &'a Style,
    /// The stream and first record of the run whose heading came last.
    run: Option<(String, u64)>,
    newest: Option<(String, u64)>,
    runs: HashSet<(String, u64)>,
    matches: u64,
}

impl<'a> SearchPrinter<'a> {
    pub fn new(style: &'a Style) -> Self {
        Self { style, run: None, newest: None, runs: HashSet::new(), matches: 0 }
    }

    pub fn page(&mut self, page: &SearchPage) -> String {
        let mut out = String::new();
        for found in &page.matches {
            let seq = found.record.seq.unwrap_or(0);
            let (stream, within) =
                found.run.as_ref().map_or((&found.stream, seq), |it| (&it.0, it.1));
            let holds = |run: &&Run| {
                run.stream == *stream && (run.first_seq..=run.last_seq).contains(&within)
            };
            let run = page.runs.iter().find(holds);
            // A kept tool result has a heading of its own, since its records are read by its name.
            let key = (found.stream.clone(), run.map_or(0, |run| run.first_seq));
            if self.run.as_ref() != Some(&key) {
                out.extend(self.run.replace(key).map(|_| "\n"));
                out += &self.heading(&found.stream, run);
            }
            out += &self.excerpt(seq, found);
            self.newest.get_or_insert_with(|| (found.stream.clone(), seq));
            self.runs.insert((stream.clone(), run.map_or(0, |run| run.first_seq)));
            self.matches += 1;
        }
        out
    }

    /// What follows the last page.
    pub fn finish(self) -> String {
        let Some((stream, seq)) = self.newest else { return String::new() };
        let matches = if self.matches == 1 { "match" } else { "matches" };
        self.style.footer(&format!(
            "{} {matches} in {}. To read more: tailspool logs {stream} --from {seq}",
            grouped(self.matches),
            counted(self.runs.len() as u64, "run"),
        ))
    }

    fn heading(&self, stream: &str, run: Option<&Run>) -> String {
        let canvas = self.style.canvas();
        let mut parts = vec![(stream.to_owned(), Paint::Accent)];
        if let Some(run) = run {
            parts.extend(run.started.iter().map(|time| (self.style.clock(time), Paint::Plain)));
            parts.push(verdict(run));
            parts.extend(run.agent.iter().map(|agent| (agent.clone(), Paint::Plain)));
            let room = canvas.room(parts.iter().map(|(text, _)| text.width() + 2).sum());
            parts.push((head(&clip(&subject(run), MAX_SUBJECT_BYTES), room), Paint::Dim));
        }
        let parts = Vec::from_iter(parts.iter().map(|(text, paint)| canvas.paint(*paint, text)));
        parts.join("  ").trim_end().to_owned() + "\n"
    }

    /// The match stays in view, and what comes after it gets most of the rest.
    fn excerpt(&self, seq: u64, found: &Match) -> String {
        let canvas = self.style.canvas();
        let number = format!("{:>9}  ", format!("#{seq}"));
        let [before, matched, after] = found.excerpt.each_ref().map(|part| spaced(part));
        let (before, after) = (before.trim_start(), after.trim_end());
        let matched = head(&matched, canvas.room(number.len()));
        let room = canvas.room(number.len() + matched.width());
        let before = tail(before, (room / 3).max(room.saturating_sub(after.width())));
        let after = head(after, room.saturating_sub(before.width()));
        let matched = canvas.paint(Paint::Match, &matched);
        format!("{}{before}{matched}{after}\n", canvas.paint(Paint::Dim, &number))
    }
}

/// Inert, with one space for each stretch of white space.
fn spaced(text: &str) -> String {
    let mut chars = Vec::from_iter(text.chars().map(|c| if c.is_whitespace() { ' ' } else { c }));
    chars.dedup_by(|next, last| *next == ' ' && *last == ' ');
    inert(&String::from_iter(chars))
}
