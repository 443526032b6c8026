//! Tokens and cost in rows, with their total, and bars on a terminal.

use tailspool_catalog::{Spent, UsageKey, UsageRow};
use tailspool_common::grouped;
use tailspool_parse::terminal::inert;

use super::{Costs, Style, UNKNOWN};
use crate::table::{Cell, Paint, align, leading_columns, tail};

const MIN_BAR_COLUMNS: usize = 10;
const MAX_BAR_COLUMNS: usize = 30;
/// A path or a label is told apart by its end.
const MAX_KEY_COLUMNS: usize = 32;
const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

pub fn usage_text(keys: &[UsageKey], rows: &[UsageRow], total: &UsageRow, style: &Style) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut table = table_of(keys, rows, total, false, style);
    if style.canvas().room(leading_columns(&table)) < MIN_BAR_COLUMNS {
        table = table_of(keys, rows, total, true, style);
    }
    if style.is_terminal() {
        let columns = style.canvas().room(leading_columns(&table)).min(MAX_BAR_COLUMNS);
        let measure = |row: &UsageRow| match total.spent.cost_usd {
            Some(usd) if usd > 0.0 => row.spent.cost_usd.unwrap_or(0.0),
            _ => tokens(&row.spent, false).into_iter().flatten().map(|count| count as f64).sum(),
        };
        let most = rows.iter().map(measure).fold(f64::MIN_POSITIVE, f64::max);
        for (cells, row) in table[1..].iter_mut().zip(rows) {
            cells.pop();
            cells.push(Cell::text(&bar(measure(row) / most, columns)).painted(Paint::Accent));
        }
    }
    let mut text = align(&table, style.canvas());
    if total.spent.cost_estimated {
        text += &style.footer("~ marks a cost that is estimated from list prices.");
    }
    if !total.spent.unpriced_models.is_empty() {
        let models = inert(&total.spent.unpriced_models.join(", "));
        text += &format!(
            "The cost excludes models with no known price: {models} (see [prices] in the config \
             file).\n"
        );
    }
    text
}

/// Each row ends in an empty cell for its bar. A narrow table has one column for all cached tokens.
fn table_of(
    keys: &[UsageKey],
    rows: &[UsageRow],
    total: &UsageRow,
    is_narrow: bool,
    style: &Style,
) -> Vec<Vec<Cell>> {
    let costs = Costs::of([&total.spent]);
    let show = if style.is_terminal() { rounded } else { grouped };
    let figures = |row: &UsageRow| {
        let mut figures = vec![grouped(row.runs)];
        let tokens = tokens(&row.spent, is_narrow).into_iter();
        figures.extend(tokens.map(|count| count.map_or(UNKNOWN.into(), show)));
        figures.extend([costs.show(&row.spent), String::new()]);
        figures.into_iter().map(|figure| Cell::number(&figure))
    };
    let cached: &[&str] = if is_narrow { &["CACHED"] } else { &["CACHE READ", "CACHE WRITE"] };
    let names = [&["RUNS", "INPUT", "OUTPUT"], cached, &["COST", ""]].concat();
    let headings = keys.iter().map(|key| Cell::text(&key.to_string().to_uppercase()));
    let mut table = vec![bold(headings.chain(names.into_iter().map(Cell::number)))];
    for row in rows {
        table.push(keys.iter().map(|key| key_cell(key, row, style)).chain(figures(row)).collect());
    }
    let labels = (0..keys.len()).map(|index| Cell::text(if index == 0 { "total" } else { "" }));
    table.push(bold(labels.chain(figures(total))));
    table
}

fn bold(cells: impl Iterator<Item = Cell>) -> Vec<Cell> {
    cells.map(|cell| cell.painted(Paint::Bold)).collect()
}

fn key_cell(key: &UsageKey, row: &UsageRow, style: &Style) -> Cell {
    match (key, row.keys.get(&key.to_string()).and_then(Option::as_deref)) {
        (_, None) => Cell::text("(none)").painted(Paint::Dim),
        (UsageKey::Hour, Some(time)) => Cell::text(&style.clock(time)),
        (_, Some(value)) if style.is_terminal() => {
            Cell::text(&tail(&inert(value), MAX_KEY_COLUMNS))
        }
        (_, Some(value)) => Cell::text(value),
    }
}

fn tokens(spent: &Spent, is_narrow: bool) -> Vec<Option<u64>> {
    let cached = [spent.cache_read_tokens, spent.cache_write_tokens];
    let mut tokens = vec![spent.input_tokens, spent.output_tokens];
    if is_narrow {
        tokens.push(cached.into_iter().flatten().reduce(u64::saturating_add));
    } else {
        tokens.extend(cached);
    }
    tokens
}

/// `9,120`, `42.0k`, `1.2M`.
fn rounded(count: u64) -> String {
    match count {
        ..10_000 => grouped(count),
        10_000..999_950 => format!("{:.1}k", count as f64 / 1e3),
        999_950..999_950_000 => format!("{:.1}M", count as f64 / 1e6),
        _ => format!("{:.1}B", count as f64 / 1e9),
    }
}

/// Whatever is more than nothing shows.
fn bar(share: f64, columns: usize) -> String {
    let eighths = (share.clamp(0.0, 1.0) * (columns * 8) as f64).ceil() as usize;
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}
