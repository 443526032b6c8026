//! Rows in aligned columns. A pipe gets one row a line and nothing else.

use std::io::{self, Write};

use tailspool_report::table::{Canvas, Cell, align};

use crate::output::Stdout;

pub fn print_table<const N: usize>(
    headings: [&str; N],
    mut rows: Vec<[String; N]>,
) -> io::Result<()> {
    if Stdout::is_terminal() {
        rows.insert(0, headings.map(String::from));
    }
    let cells = |row: &[String; N]| row.iter().map(|text| Cell::text(text)).collect();
    let rows = Vec::from_iter(rows.iter().map(cells));
    Stdout.write_all(align(&rows, Canvas::default()).as_bytes())
}
