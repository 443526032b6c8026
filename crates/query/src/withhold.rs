//! What a reader without the right to content does not see of the records that it does get.

use tailspool_journal::{Detail, Kind, Record};
use tailspool_parse::events::ARGS;

/// A command's arguments often hold the prompt. None if the record has none.
pub(crate) fn without_arguments(record: &Record<'_>) -> Option<Detail> {
    let is_arguments = |(key, _): &(String, String)| key == ARGS;
    let detail = record.detail.filter(|detail| {
        matches!(detail.kind, Kind::Event { .. }) && detail.fields.iter().any(is_arguments)
    });
    let mut detail = detail?.clone();
    detail.fields.retain(|field| !is_arguments(field));
    Some(detail)
}
