//! What an answer could not look at, in words.

use tailspool_catalog::Coverage;
use tailspool_common::counted;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Runs,
    Search,
    Usage,
    Failures,
}

/// None if nothing is missing that bears on the answer. An empty answer must be beyond doubt, so all that
/// is missing bears on it.
pub fn caveat(topic: Topic, coverage: &Coverage, is_empty: bool) -> Option<String> {
    let of_records = is_empty || topic != Topic::Runs;
    let of_content = is_empty || matches!(topic, Topic::Search | Topic::Failures);
    let missing = [
        (of_records, coverage.runs_with_gaps, "the gaps of ", "run", ""),
        (of_records, coverage.removed_streams, "", "removed stream", ""),
        (of_content, coverage.withheld_records, "", "record", " withheld from this token"),
        (true, coverage.unreadable_streams, "", "stream", " that cannot be read"),
        (true, coverage.unread_streams, "", "stream", " not read yet (try again)"),
    ];
    let missing = missing.into_iter().filter(|&(matters, count, ..)| matters && count > 0);
    let missing = missing
        .map(|(_, count, before, noun, after)| format!("{before}{}{after}", counted(count, noun)));
    let missing = Vec::from_iter(missing).join(", ");
    let verb = match topic {
        Topic::Runs => "listed",
        Topic::Search => "searched",
        Topic::Usage | Topic::Failures => "counted",
    };
    (!missing.is_empty()).then(|| format!("not {verb}: {missing}"))
}
