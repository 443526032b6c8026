//! What an agent says, as rows of text.
//!
//! Every row has a margin of ours and no control of the agent's, so that nothing in it can pass for an event.

use tailspool_common::clip;
use tailspool_parse::json::Text;
use tailspool_parse::terminal::{RESET, one_line, plain};
use tailspool_query::{Remark, Speech, Utterance};

use super::DIM;

const ROW_BYTES: usize = 160;

const BOLD: &str = "\x1b[1m";
const RED: &str = "\x1b[31m";
const GREEN: &str = "\x1b[32m";
const YELLOW: &str = "\x1b[33m";
const CYAN: &str = "\x1b[36m";

pub(super) struct OutputRow {
    pub text: String,
    /// More of this row may come.
    pub is_piece: bool,
    /// It goes on in the row of the piece before.
    pub joins: bool,
}

/// What the last row was.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) enum Above {
    #[default]
    Other,
    /// The call with this id, or its diff.
    Call(String),
    Piece,
}

pub(super) fn rows_of(speech: &Speech, above: &mut Above, is_styled: bool) -> Vec<OutputRow> {
    let mut rows = Rows { rows: Vec::new(), margin: "", is_styled };
    for Remark { utterance, subagent, .. } in &speech.parts {
        rows.margin = if *subagent { "  ┆ " } else { "" };
        rows.put_utterance(utterance, above);
        match utterance {
            Utterance::Call { id, .. } => *above = Above::Call(id.clone()),
            Utterance::Edit { .. } if *above != Above::Piece => {}
            Utterance::Piece { .. } => *above = Above::Piece,
            _ => *above = Above::Other,
        }
    }
    rows.rows
}

struct Rows {
    rows: Vec<OutputRow>,
    margin: &'static str,
    is_styled: bool,
}

impl Rows {
    fn put_utterance(&mut self, utterance: &Utterance, above: &Above) {
        match utterance {
            Utterance::Session { id, model } => {
                self.put(DIM, "──", &row(&format!("session {id} {model}")));
            }
            Utterance::Prompt { text } => self.put_lines(BOLD, ">", text),
            Utterance::Message { text } => self.put_lines("", "●", text),
            Utterance::Piece { text } => self.put_piece(text, *above == Above::Piece),
            Utterance::Thinking { text } => self.put(DIM, "…", &row(text)),
            Utterance::Call { name, input, .. } => {
                self.put(CYAN, "→", format!("{} {}", one_line(name), row(input)).trim_end());
            }
            Utterance::Edit { path, lines } => self.put_diff(path, lines),
            Utterance::Result { id, call, failed, text } => {
                let is_named = !call.is_empty() && !matches!(above, Above::Call(own) if own == id);
                let call = if is_named { format!("{call}: ") } else { String::new() };
                let text = Some(row(text)).filter(|text| !text.is_empty());
                let (style, mark, word) =
                    if *failed { (RED, "  ✗", "failed") } else { (DIM, "  ←", "done") };
                self.put(style, mark, &(call + text.as_deref().unwrap_or(word)));
            }
            Utterance::Warning { text } => self.put(YELLOW, "!", &row(text)),
            Utterance::Error { text } => self.put_lines(RED, "✗", text),
            Utterance::End { failed, totals } => {
                let word = if *failed { "failed" } else { "finished" };
                let comma = if totals.is_empty() { "" } else { ", " };
                self.put(DIM, "──", &format!("{word}{comma}{totals}"));
            }
        }
    }

    fn put(&mut self, style: &str, mark: &str, text: &str) {
        let (style, reset) =
            if self.is_styled && !style.is_empty() { (style, RESET) } else { ("", "") };
        let text = format!("{}{style}{mark} {text}{reset}", self.margin);
        self.rows.push(OutputRow { text, is_piece: false, joins: false });
    }

    fn put_lines(&mut self, style: &str, mark: &str, text: &Text<'_>) {
        for (nth, line) in text.decode(usize::MAX).trim().lines().enumerate() {
            self.put(style, if nth == 0 { mark } else { " " }, &plain(line.as_bytes()));
        }
    }

    fn put_diff(&mut self, path: &str, lines: &[String]) {
        if !path.is_empty() {
            self.put(CYAN, "  ±", &row(path));
        }
        for line in lines {
            let mut characters = line.chars();
            let mark = characters.next().unwrap_or(' ');
            let style = match mark {
                '+' => GREEN,
                '-' => RED,
                _ => DIM,
            };
            // The mark is apart, or a carriage return would draw over it.
            self.put(style, "   ", &format!("{mark}{}", plain(characters.as_str().as_bytes())));
        }
    }

    fn put_piece(&mut self, text: &Text<'_>, goes_on: bool) {
        let text = text.decode(usize::MAX);
        for (nth, line) in text.split('\n').enumerate() {
            let joins = nth == 0 && goes_on;
            let margin = match (joins, nth) {
                (true, _) => String::new(),
                (false, 0) => format!("{}● ", self.margin),
                (false, _) => format!("{}  ", self.margin),
            };
            let text = margin + &plain(line.as_bytes());
            self.rows.push(OutputRow { text, is_piece: true, joins });
        }
    }
}

fn row(text: &str) -> String {
    clip(&one_line(&text[..text.floor_char_boundary(4 * ROW_BYTES)]), ROW_BYTES).into()
}
