//! Which failure an error's text tells of.
//!
//! Makers reword their sentences, so those count last. A member that gives the time of a reset comes
//! first, then a status of 5xx or 429 and any time to come back at.

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp, Zoned};
use regex_automata::meta::Regex;

use super::ascii_regex;
use super::cause::{self, Cause, FailureClass, known_causes};
use super::reset_time::{Comeback, comeback};

/// A longer wait before a retry is a quota's, and so is bounded by `--max-wait`.
const LONGEST_RETRY: SignedDuration = SignedDuration::from_mins(10);

/// The status is each one's first group.
const STATUSES: [&str; 4] = [
    r#"(?i)(?:API |HTTP |unexpected )?(?:\w*(?:status|error)(?:[ _]?code)?|\bcode|\bHTTP(?:/[\d.]+)?)[\\"':= (]{1,5}(429|5\d\d)\b"#,
    r"(?i)\b(429|5\d\d) (?:Too Many|Internal Server|(?:Server|Client) Error|Bad Gateway|Service Unavailable|Gateway Time|Overloaded)",
    r"(?m)^\[?(429|5\d\d)(?: \{|\] )",
    // In a sentence only the usual statuses count, and not as the number of something.
    concat!(
        r"(?im)\b(?:(?:answered|responded|replied|returned|failed)(?: with)?(?: an?)?",
        r"|(?:got|received) an?|status(?: code)? (?:of|was)) \(?(429|50[0234]|52\d)",
        r"(?:\.?$|[,.]? [^a-z]|[:;)]|[,.] | (?:from|error|status|response|after|on|when|while)\b)",
    ),
];

pub struct Recognized {
    pub cause: &'static Cause,
    /// When to try again.
    pub resets_at: Option<Timestamp>,
}

/// `is_reported` is given what stands before a sign of a failure, and says whether that sign counts.
pub fn recognize(
    text: &str,
    now: &Zoned,
    is_reported: impl Fn(&str) -> bool,
) -> Option<Recognized> {
    let counts = |start: usize| text.get(..start).is_some_and(&is_reported);
    let worded = known_causes(text).filter(|(start, _)| counts(*start)).map(|(_, cause)| cause);
    let worded = worded.reduce(|best, next| if next.class > best.class { next } else { best });
    let status = statuses(text).find(|(start, _)| worded.is_some() || counts(*start));
    let is_failure = worded.is_some() || status.is_some();
    let comeback = comeback(text, now).filter(|it| is_failure || counts(it.start));

    let is_far = |at: Timestamp| at.duration_since(now.timestamp()) > LONGEST_RETRY;
    let is_quota = |cause: &Cause| cause.class == FailureClass::Quota;
    let is_transient = |cause: &&Cause| cause.class == FailureClass::Transient;
    let cause = match (comeback, status.map(|(_, status)| status)) {
        (Some(Comeback { is_reset, at, .. }), _) if is_reset || is_far(at) => &cause::USAGE_LIMIT,
        (_, Some("529")) => &cause::OVERLOADED,
        (_, Some(status)) if status != "429" => {
            worded.filter(is_transient).unwrap_or(&cause::SERVER_ERROR)
        }
        (Some(_), _) => {
            worded.filter(|it| is_quota(it) || is_transient(it)).unwrap_or(&cause::RATE_LIMIT)
        }
        (None, Some(_)) => worded.filter(|it| comes_as_429(it)).unwrap_or(&cause::RATE_LIMIT),
        (None, None) => worded?,
    };
    Some(Recognized { cause, resets_at: comeback.map(|it| it.at) })
}

/// APIs answer 429 to these too, and only their words tell them from a moment's limit.
fn comes_as_429(cause: &Cause) -> bool {
    [cause::USAGE_LIMIT, cause::NO_CREDIT, cause::SPEND_LIMIT, cause::REQUEST_TOO_LARGE]
        .iter()
        .any(|known| known.name == cause.name)
}

/// Each with where its words start.
fn statuses(text: &str) -> impl Iterator<Item = (usize, &str)> {
    static REGEX: LazyLock<Regex> = LazyLock::new(|| ascii_regex(&STATUSES));
    REGEX
        .captures_iter(text)
        .filter_map(|found| Some((found.get_match()?.start(), &text[found.get_group(1)?.range()])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_come_before_forms_and_forms_before_sentences() {
        let now = "2026-12-25T10:00:00+00:00[UTC]".parse().unwrap();
        for (text, signature, resets_at) in [
            ("Invalid API key\nstatus: 429\nresets_at: 1798203600", "usage_limit", "13:00:00"),
            (r#"{\"resets_in_seconds\":90,\"status_code\":429}"#, "usage_limit", "10:01:30"),
            ("Prompt is too long\napi_error_status: 529", "overloaded", ""),
            ("Invalid API key\napi_error_status: 429", "rate_limit", ""),
            ("You've hit your monthly spend limit\napi_error_status: 429", "spend_limit", ""),
            ("You've hit your monthly spend limit · resets 4pm (UTC)", "usage_limit", "16:00:00"),
            ("Error code: 429 - {'code': 'insufficient_quota'}", "no_credit", ""),
            ("All used up, resets in 2 hours and 5 minutes", "usage_limit", "12:05:00"),
            ("Too busy. Retry after 20 seconds.", "rate_limit", "10:00:20"),
            ("Too busy. Try again in 3h.", "usage_limit", "13:00:00"),
            ("HTTP/1.1 503, Retry-After: 30", "server_error", "10:00:30"),
            ("Overloaded (Status: 529)", "overloaded", ""),
            ("requests.HTTPError: 521 Server Error", "server_error", ""),
            ("The upstream answered 503", "server_error", ""),
            ("Request failed with 502: try later", "server_error", ""),
            ("got a 529 from the API", "overloaded", ""),
            ("The request failed (429).", "rate_limit", ""),
            ("responded with a status of 500, sorry", "server_error", ""),
            ("[503] upstream failed", "server_error", ""),
            ("The service is temporarily overloaded", "overloaded", ""),
            ("We are experiencing unusually high demand", "overloaded", ""),
            ("You have hit your weekly limit", "usage_limit", ""),
            ("You have hit your monthly spending limit", "spend_limit", ""),
            ("Spend cap reached for this workspace", "spend_limit", ""),
            ("Your organization has run out of credits", "no_credit", ""),
            ("API Error: 402 Payment Required", "no_credit", ""),
            ("The query returned 500 rows, and then returned 502,000", "", ""),
            ("expected 200, got 500", "", ""),
            ("Ran 500 tests, 429 passed", "", ""),
            ("exit_code: 512 after 5000 steps", "", ""),
            ("I will retry in 5 steps", "", ""),
            ("Connection reset after 30s", "connection_lost", ""),
        ] {
            let found = recognize(text, &now, |_| true);
            let time = found.as_ref().and_then(|it| it.resets_at);
            let time = time.map(|time| time.strftime("%T").to_string()).unwrap_or_default();
            assert_eq!(
                (found.map_or("", |it| it.cause.name), &*time),
                (signature, resets_at),
                "{text}"
            );
        }
    }
}
