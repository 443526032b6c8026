//! What a reader without the right to content does not see.

use tailspool_journal::{Detail, Kind, Record, Summary};
use tailspool_parse::content::ContentRule;
use tailspool_parse::events::ARGS;

/// `withhold` is None for a reader who sees content.
#[inline]
pub(crate) fn is_withheld(withhold: Option<ContentRule>, record: &Record<'_>) -> bool {
    withhold.is_some_and(|rule| rule.covers(record))
}

pub(crate) fn may_hold_content(rule: ContentRule, block: &Summary) -> bool {
    let [unmarked, marked] = block.levels;
    marked != [0; 6] || rule.covers_levelless() && unmarked[0] > 0
}

/// A command's arguments often hold the prompt. None if the record has none.
pub fn without_arguments(record: &Record<'_>) -> Option<Detail> {
    let is_arguments = |(key, _): &(String, String)| key == ARGS;
    let detail = record.detail.filter(|detail| {
        matches!(detail.kind, Kind::Event { .. }) && detail.fields.iter().any(is_arguments)
    });
    let mut detail = detail?.clone();
    detail.fields.retain(|field| !is_arguments(field));
    Some(detail)
}
