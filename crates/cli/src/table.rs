//! Rows in aligned columns. A pipe gets one row a line and nothing else.

use std::io::{self, BufWriter, Write};

use tailspool_parse::terminal::inert;

use crate::output::Stdout;

pub fn print_table<const N: usize>(
    headings: [&str; N],
    mut rows: Vec<[String; N]>,
) -> io::Result<()> {
    rows.iter_mut().flatten().for_each(|cell| *cell = inert(cell));
    if Stdout::is_terminal() {
        rows.insert(0, headings.map(String::from));
    }
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    // The last may be long, and needs no padding.
    let widths: [usize; N] =
        std::array::from_fn(|column| if column + 1 < N { width(column) } else { 0 });
    let mut out = BufWriter::new(Stdout);
    for row in &rows {
        let line: String =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        writeln!(out, "{}", line.trim_end())?;
    }
    out.flush()
}
