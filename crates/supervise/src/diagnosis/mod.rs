//! Reads a failed attempt's last output for a failure that we know.
//!
//! Agents read logs and talk about errors all day, so a signature's words alone prove nothing. They
//! count only among the closing lines of an output, and a built-in one only where the line reports
//! the error rather than quotes it. When in doubt we find nothing: a needless restart is cheaper
//! than abandoned work, and the check for repeats ends it.
//!
//! No regular expression is compiled before an attempt has failed.

mod last_words;
mod quoting;
mod signatures;
mod structure;
mod tail;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use jiff::{Timestamp, Zoned};
pub(crate) use last_words::last_words;
pub use signatures::{Pattern, PatternError, Signature};
use structure::LineInTail;
pub(crate) use tail::Tail;
use tail::TailLine;
use tailspool_parse::agents::TurnResult;
pub(crate) use tailspool_parse::failure::FailureClass;
use tailspool_parse::failure::{Claim, Recognized, cause, recognize, reset_time};

use crate::observer::Observation;

/// How many lines close an output, not counting stack traces.
const CLOSING_LINES: usize = 10;
/// Or this many, if they came at once: a usage text or a shutdown does, and an agent's work does not.
const CLOSING_BURST_LINES: usize = 40;
/// Two outputs are flushed and read independently, so this much time between them means nothing.
const SAME_MOMENT: Duration = Duration::from_secs(1);

/// An error that output goes on after for longer than a shutdown takes was survived.
const LONGEST_SHUTDOWN: Duration = Duration::from_secs(60);

/// A known failure, and where it was printed.
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub class: FailureClass,
    pub signature: String,
    pub advice: Option<String>,
    pub resets_at: Option<Timestamp>,
    pub evidence: Evidence,
}

#[derive(Clone, Debug)]
pub(crate) enum Evidence {
    Line { source: &'static str, recorded: Vec<u8> },
    Record(u64),
}

impl Finding {
    fn built_in(Recognized { cause, resets_at }: Recognized, evidence: Evidence) -> Finding {
        let advice = cause.advice.map(Into::into);
        Finding { class: cause.class, signature: cause.name.into(), advice, resets_at, evidence }
    }
}

/// One of the closing lines.
struct Candidate<'a> {
    source: &'static str,
    located: LineInTail<'a>,
    /// How many lines its output printed after it, not counting stack traces.
    lines_after: usize,
    /// Whether the attempt printed nothing after it, as far as can be told.
    is_last: bool,
}

/// What was observed also covers the agent's session, and lines that are too long for a tail.
pub(crate) fn diagnose(
    tails: &[Tail],
    observed: &Observation,
    users: &[Signature],
    now: &Zoned,
) -> Option<Finding> {
    let outputs: Vec<_> = tails.iter().map(|tail| (tail.source, tail.lines())).collect();
    let candidates = closing_lines(&outputs);
    let exhausted = observed.exhausted.map(|(seq, resets_at)| {
        let recognized = Recognized { cause: &cause::USAGE_LIMIT, resets_at };
        Finding::built_in(recognized, Evidence::Record(seq))
    });
    let of_result = || match observed.result.as_ref()? {
        (TurnResult::Failure(text), seq) => {
            Some(Finding::built_in(recognize(text, now, |_| true)?, Evidence::Record(*seq)))
        }
        (TurnResult::Success, _) => None,
    };
    most_telling(&candidates, |candidate| match_users(candidate, users, now))
        .or_else(|| exhausted.clone().filter(|finding| finding.resets_at.is_some()))
        .or_else(|| most_telling(&candidates, |candidate| match_built_in(candidate, now)))
        .or_else(of_result)
        .or(exhausted)
}

fn closing_lines<'a>(outputs: &'a [(&'static str, Vec<TailLine>)]) -> Vec<Candidate<'a>> {
    let mut candidates = Vec::new();
    let newest = |lines: &Vec<TailLine>| lines.first().map(|line| line.arrived);
    let last_output = outputs.iter().filter_map(|(_, lines)| newest(lines)).max();
    let mut history_ends = last_output.and_then(|time| time.checked_sub(LONGEST_SHUTDOWN));
    let stderr = outputs.iter().find(|(source, _)| *source == "stderr");
    let last_stderr = stderr.and_then(|(_, lines)| newest(lines));
    for (source, lines) in outputs {
        let mut lines_after = 0;
        for (index, line) in lines.iter().enumerate() {
            let located = LineInTail { lines, index };
            let later = if *source == "stderr" { None } else { last_stderr };
            let is_last =
                lines_after == 0 && later.is_none_or(|it| it + SAME_MOMENT < line.arrived);
            candidates.push(Candidate { source, located, lines_after, is_last });
            lines_after += usize::from(!located.is_continuation());
            let is_success = located.is_success();
            if lines_after == CLOSING_LINES || is_success {
                // What either output printed a while before this is history; before a success, all is.
                let slack = if is_success { SAME_MOMENT } else { Duration::ZERO };
                history_ends = history_ends.max(Some(line.arrived + slack));
            }
            if lines_after == CLOSING_BURST_LINES || is_success {
                break;
            }
        }
    }
    candidates.retain(|it| history_ends.is_none_or(|end| it.arrived() + SAME_MOMENT >= end));
    candidates
}

/// The latest finding; of those printed together, the one nearest its output's end.
fn most_telling(
    candidates: &[Candidate<'_>],
    examine: impl Fn(&Candidate<'_>) -> Option<Finding>,
) -> Option<Finding> {
    let mut found: Vec<_> = candidates.iter().filter_map(|it| Some((it, examine(it)?))).collect();
    let latest = found.iter().map(|(candidate, _)| candidate.arrived()).max()?;
    found.retain(|(candidate, _)| candidate.arrived() + SAME_MOMENT >= latest);
    // A usage limit explains the 429 that a wrapper prints after it.
    if found.iter().any(|(_, finding)| finding.class == FailureClass::Quota) {
        found.retain(|(_, finding)| finding.class != FailureClass::Transient);
    }
    let best =
        found.into_iter().min_by_key(|(it, finding)| (it.lines_after, Reverse(finding.class)));
    best.map(|(_, finding)| finding)
}

fn match_users(candidate: &Candidate<'_>, users: &[Signature], now: &Zoned) -> Option<Finding> {
    let text = &candidate.located.line().text;
    let Signature { name, class, advice, .. } =
        users.iter().find(|it| it.pattern.regex.is_match(text))?;
    Some(Finding {
        class: *class,
        signature: name.clone(),
        advice: advice.clone(),
        resets_at: (*class == FailureClass::Quota).then(|| reset_time(text, now)).flatten(),
        evidence: candidate.evidence(),
    })
}

fn match_built_in(candidate: &Candidate<'_>, now: &Zoned) -> Option<Finding> {
    let Candidate { located, lines_after, is_last, .. } = *candidate;
    let text = &located.line().text;
    // Only JSON can spell a signature in another way, and finding a line's context takes time.
    if !text.contains('{') && recognize(text, now, |_| true).is_none() {
        return None;
    }
    let (text, is_error) = match located.claim() {
        Some(Claim::Error(text)) => (text, true),
        Some(Claim::Success | Claim::Neither) => return None,
        None => (text.clone(), false),
    };
    let is_reported = |before: &str| is_error || quoting::reports(before, lines_after, is_last);
    Some(Finding::built_in(recognize(&text, now, is_reported)?, candidate.evidence()))
}

impl Candidate<'_> {
    fn arrived(&self) -> Instant {
        self.located.line().arrived
    }

    fn evidence(&self) -> Evidence {
        Evidence::Line { source: self.source, recorded: self.located.line().recorded.clone() }
    }
}
