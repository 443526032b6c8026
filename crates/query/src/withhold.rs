//! What a reader without the right to content does not see.

use tailspool_journal::{Detail, Kind, Record, Summary};
use tailspool_parse::content::ContentRule;
use tailspool_parse::events::is_content_field;

/// `withhold` is None for a reader who sees content.
#[inline]
pub(crate) fn is_withheld(withhold: Option<ContentRule>, record: &Record<'_>) -> bool {
    withhold.is_some_and(|rule| rule.covers(record))
}

pub(crate) fn may_hold_content(rule: ContentRule, block: &Summary) -> bool {
    let [unmarked, marked] = block.levels;
    marked != [0; 6] || rule.covers_levelless() && unmarked[0] > 0
}

/// Leaves out an event's fields that are content: a command's arguments, which often hold the prompt,
/// and where the work was done. None if the record has none.
pub fn without_arguments(record: &Record<'_>) -> Option<Detail> {
    let detail = record.detail?;
    let Kind::Event { reason } = &detail.kind else { return None };
    let is_content = |(key, _): &(String, String)| is_content_field(reason, key);
    let mut detail = detail.fields.iter().any(is_content).then(|| detail.clone())?;
    detail.fields.retain(|field| !is_content(field));
    Some(detail)
}
