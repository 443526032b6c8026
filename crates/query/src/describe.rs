//! Gaps and withheld records in words.

use tailspool_common::{counted, grouped};
use tailspool_journal::{GapReason, Loss};
use tailspool_parse::terminal::inert;

use crate::Item;

/// What a gap says to a person; empty for any other item.
pub fn describe_gap(item: &Item<'_>) -> String {
    let Some(Loss { reason, lost }) = item.loss() else { return String::new() };
    if let Item::Record(entry) = item
        && !entry.record.text.is_empty()
    {
        return inert(&String::from_utf8_lossy(entry.record.text));
    }
    let (records, were) = match lost {
        Some(1) => ("1 record".to_owned(), "was"),
        Some(lost) => (format!("{} records", grouped(lost)), "were"),
        None => ("records".to_owned(), "may have been"),
    };
    match reason {
        GapReason::Retention => format!("{records} {were} removed by retention"),
        GapReason::Damaged => format!("{records} {were} lost to damage on disk"),
        GapReason::Interrupted => format!("recording was interrupted, and {records} {were} lost"),
        GapReason::Overflow => {
            format!("{records} {were} lost while the store could not be written")
        }
        GapReason::SourceLost => format!("{records} {were} lost by the source"),
        GapReason::Replaced if lost == Some(0) => {
            "the stream was deleted, and no record was missed; the numbers start over".into()
        }
        GapReason::Replaced => format!("the stream was deleted, and {records} {were} lost with it"),
    }
}

pub fn describe_withheld(count: u64) -> String {
    format!("{} of content, which this token may not see", counted(count, "record"))
}

/// A gap or a count of what is withheld, as a line among those of text.
pub fn describe_missing(item: &Item<'_>) -> String {
    match item {
        Item::Withheld(count) => format!("[withheld] {}\n", describe_withheld(*count)),
        _ => format!("[gap] {}\n", describe_gap(item)),
    }
}
