//! Rows in aligned columns, and text that is cut to a terminal's width. Every cell is made inert.

use tailspool_parse::terminal::{RESET, inert};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const GUTTER: &str = "  ";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Paint {
    #[default]
    Plain,
    Dim,
    Bold,
    Good,
    Bad,
    Uneasy,
    Accent,
    Match,
}

/// What output lands on. The default is a pipe: no colours, and lines of any length.
#[derive(Clone, Copy, Debug, Default)]
pub struct Canvas {
    pub columns: Option<usize>,
    pub colour: bool,
}

impl Canvas {
    pub(crate) fn paint(self, paint: Paint, text: &str) -> String {
        let code = match paint {
            Paint::Plain => "",
            Paint::Dim => "2",
            Paint::Bold => "1",
            Paint::Good => "32",
            Paint::Bad => "31",
            Paint::Uneasy => "33",
            Paint::Accent => "36",
            Paint::Match => "1;31",
        };
        if self.colour && !code.is_empty() && !text.is_empty() {
            format!("\x1b[{code}m{}{RESET}", inert(text))
        } else {
            inert(text)
        }
    }

    /// The columns that are left after so many.
    pub(crate) fn room(self, used: usize) -> usize {
        self.columns.map_or(usize::MAX, |columns| columns.saturating_sub(used))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Cell {
    text: String,
    paint: Paint,
    is_number: bool,
}

impl Cell {
    pub fn text(text: &str) -> Self {
        Self { text: inert(text), ..Self::default() }
    }

    /// It is aligned to the right.
    pub(crate) fn number(text: &str) -> Self {
        Self { is_number: true, ..Self::text(text) }
    }

    pub(crate) fn painted(self, paint: Paint) -> Self {
        Self { paint, ..self }
    }
}

/// The columns that the rows take before their last cells.
pub(crate) fn leading_columns(rows: &[Vec<Cell>]) -> usize {
    widths(rows).iter().map(|width| width + GUTTER.len()).sum()
}

/// Of all columns but the last, which may be long and needs no padding.
fn widths(rows: &[Vec<Cell>]) -> Vec<usize> {
    let width = |column: usize| rows.iter().map(|row| row[column].text.width()).max().unwrap_or(0);
    (0..rows.first().map_or(0, |row| row.len().saturating_sub(1))).map(width).collect()
}

/// Rows of equal length, one a line. The last cells are cut to the canvas.
pub fn align(rows: &[Vec<Cell>], canvas: Canvas) -> String {
    let widths = widths(rows);
    let room = canvas.room(leading_columns(rows));
    let mut out = String::new();
    for row in rows {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(&widths) {
            let padding = " ".repeat(width - cell.text.width());
            let text = canvas.paint(cell.paint, &cell.text);
            line.extend(if cell.is_number { [padding, text] } else { [text, padding] });
            line.push_str(GUTTER);
        }
        line.extend(row.last().map(|last| canvas.paint(last.paint, &head(&last.text, room))));
        out.extend([line.trim_end(), "\n"]);
    }
    out
}

/// The start of an inert text within so many columns, with `…` for the rest.
pub(crate) fn head(text: &str, columns: usize) -> String {
    match fitting(text, text.chars(), columns) {
        Some(start) if columns > 0 => start.into_iter().chain(['…']).collect(),
        Some(_) => String::new(),
        None => text.into(),
    }
}

/// The same for its end.
pub(crate) fn tail(text: &str, columns: usize) -> String {
    match fitting(text, text.chars().rev(), columns) {
        Some(end) if columns > 0 => end.into_iter().chain(['…']).rev().collect(),
        Some(_) => String::new(),
        None => text.into(),
    }
}

/// None if the whole text fits. Otherwise the characters that do, beside an ellipsis.
fn fitting(text: &str, chars: impl Iterator<Item = char>, columns: usize) -> Option<Vec<char>> {
    let mut used = 1;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= columns
    };
    (text.width() > columns).then(|| chars.take_while(fits).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_align_and_a_last_cell_is_cut() {
        let row = |name, count, text| vec![Cell::text(name), Cell::number(count), Cell::text(text)];
        let long = "語".repeat(40);
        let rows = [row("日本", "7", "\x1b[2J"), row("a", "1,200", &long)];
        let on = |columns| align(&rows, Canvas { columns, colour: false });
        let first = "日本      7  ␛[2J\n";
        assert_eq!(on(None), format!("{first}a     1,200  {long}\n"));
        assert_eq!(on(Some(40)), format!("{first}a     1,200  {}…\n", "語".repeat(13)));
        assert_eq!([tail("abcdef", 4), tail("abc", 3), head("abc", 0)], ["…def", "abc", ""]);
    }
}
