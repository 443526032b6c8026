//! Reads from a message when a usage limit resets, when to try again, or how long its writer will wait.

use std::sync::LazyLock;
use std::time::Duration;

use jiff::civil::{Date, Time};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, Zoned};
use regex_automata::meta::Regex;
use regex_automata::util::captures::Captures;

use super::ascii_regex;

/// A reset this recently past is the one that was meant: it is not a day away.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_mins(15);
/// A time since 1970 that is larger is in milliseconds.
const MAX_UNIX_SECONDS: i64 = 100_000_000_000;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

const LEAD_IN: &str = concat!(
    r"\b(?:(?<reset>resets|resetting|renews",
    r"|(?:will|to|be|next|limits?|quota|usage|[.;]) (?:reset|renew|refresh))",
    r"|retry|try again|available again)(?: at| on)?:? ",
);
const INSTANT: &str = r"(?<instant>\d{4}-\d\d-\d\d[T ][\d:.]+(?:Z|[+-]\d\d:?\d\d))";
const AMOUNT: &str = concat!(
    r"(?:\d+(?:\.\d+)? ?|an? )",
    r"(?:weeks?|days?|hours?|hrs?|minutes?|mins?|milliseconds?|seconds?|secs?|ms|[wdhms])",
);
const DAY: &str = concat!(
    r"(?:(?:next )?(?<weekday>mon|tue|wed|thu|fri|sat|sun|tomorrow|today)(?:[a-z]{0,3}day|s|rs)?\b,? ?)?",
    r"(?:(?<date>\d{4}-\d\d-\d\d)[T ]?|(?:",
    r"(?<month>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* (?<day>\d\d?)(?:st|nd|rd|th)?",
    r"|(?<day_first>\d\d?)(?:st|nd|rd|th)? (?<month_last>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*",
    r")\b,?(?: (?<year>\d{4}),?)? ?)?(?:at )?",
);
const TIME_OF_DAY: &str = concat!(
    r"(?:(?<hour>\d\d?)(?::(?<minute>\d\d)(?::\d\d)?)?(?: ?(?<half>[ap])(?:m|\.m\.))?",
    r"|(?<named>midnight|noon))?",
    r"(?: ?\((?<zone>[\w/+-]+)\)| (?<bare_zone>(?:UTC|GMT)(?:[+-]\d\d?)?|[PMCE][SD]?T|CES?T)\b)?",
);
/// Between a member's key and its value, in JSON that may itself be quoted.
const IS: &str = r#"[\\"':= ]{1,6}"#;

/// When a message says to come back.
#[derive(Clone, Copy)]
pub(super) struct Comeback {
    pub at: Timestamp,
    /// A limit resets then. Otherwise it is only the time for a retry.
    pub is_reset: bool,
    /// Of its words in the message.
    pub start: usize,
}

pub fn reset_time(text: &str, now: &Zoned) -> Option<Timestamp> {
    comeback(text, now).map(|it| it.at)
}

pub(super) fn comeback(text: &str, now: &Zoned) -> Option<Comeback> {
    // The surest first.
    static FORMS: LazyLock<[Regex; 7]> = LazyLock::new(|| {
        [
            format!(r"\b(?<reset>resets?)_?at{IS}(?:{INSTANT}|(?<unix>\d{{10,13}}))"),
            format!(r"\b(?<reset>resets?)_?in_?seconds{IS}(?<seconds>\d+)"),
            r"(?<reset>reached)\|(?<unix>\d{10})\b".into(),
            format!(r"{LEAD_IN}(?:{INSTANT}|(?<unix>\d{{10,13}})\b)"),
            format!("{LEAD_IN}(?:in|after) (?:about |around |approximately |~)?{}", delay()),
            format!(r"\bretry[-_]?(?:after|delay){IS}(?<seconds>\d+(?:\.\d+)?)s?\b"),
            format!("{LEAD_IN}{DAY}{TIME_OF_DAY}"),
        ]
        .map(|form| ascii_regex(&[format!("(?i){form}")]))
    });
    let lowercase = text.to_ascii_lowercase();
    let words = ["reset", "renew", "refresh", "retry", "again", "reached|"];
    words.iter().find(|word| lowercase.contains(**word))?;
    FORMS.iter().flat_map(|form| form.captures_iter(text)).find_map(|captures| {
        let found = Groups { text, captures };
        Some(Comeback {
            at: found.time(now)?,
            is_reset: found.get("reset").is_some(),
            start: found.captures.get_match()?.start(),
        })
    })
}

/// How long the writer of a line such as `Retrying in 30s` will do nothing.
pub fn announced_wait(line: &str) -> Option<Duration> {
    const VERBS: &str = "retry|retrying|trying again|waiting|sleeping|pausing|resuming|backing off";
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        ascii_regex(&[format!(r"(?i)\b(?:{VERBS})\b[^.\n]{{0,30}}?\b{}", delay())])
    });
    let captures = FORM.captures_iter(line).next()?;
    let span = Groups { text: line, captures }.delay()?;
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

fn delay() -> String {
    format!(r"(?<delay>{AMOUNT}(?:,? ?(?:and )?{AMOUNT})*)\b")
}

struct Groups<'a> {
    text: &'a str,
    captures: Captures,
}

impl Groups<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        self.text.get(self.captures.get_group_by_name(name)?.range())
    }

    fn delay(&self) -> Option<Span> {
        let text = match self.get("seconds") {
            Some(seconds) => format!("{seconds}s"),
            None => {
                let words = self.get("delay")?.to_ascii_lowercase().replace("and ", "");
                words.replace("an ", "1 ").replace("a ", "1 ")
            }
        };
        text.parse().ok()
    }

    fn time(&self, now: &Zoned) -> Option<Timestamp> {
        if let Some(instant) = self.get("instant") {
            return instant.parse().ok();
        }
        if let Some(unix) = self.get("unix") {
            let unix: i64 = unix.parse().ok()?;
            let millis = if unix > MAX_UNIX_SECONDS { unix } else { unix * 1000 };
            return Timestamp::from_millisecond(millis).ok();
        }
        match self.delay() {
            Some(delay) => Some(now.checked_add(delay).ok()?.timestamp()),
            None => self.wall_clock(now),
        }
    }

    fn wall_clock(&self, now: &Zoned) -> Option<Timestamp> {
        let now = now.with_time_zone(match self.get("zone").or(self.get("bare_zone")) {
            Some(name) if name.contains('/') => TimeZone::get(name).ok()?,
            // Other words in brackets are a remark.
            name => name.and_then(zone_called).unwrap_or_else(|| now.time_zone().clone()),
        });
        let month = self.get("month").or(self.get("month_last"));
        let time = match (self.get("hour"), self.get("named")) {
            (Some(hour), _) => time_of_day(hour, self.get("minute"), self.get("half"))?,
            (None, Some(named)) if named.eq_ignore_ascii_case("noon") => {
                Time::constant(12, 0, 0, 0)
            }
            (None, named) => {
                named.or(month).or(self.get("date")).or(self.get("weekday")).map(|_| Time::MIN)?
            }
        };
        let dates = match (self.get("date"), month) {
            (Some(date), _) => vec![date.parse().ok()?],
            (None, Some(month)) => {
                let day = self.get("day").or(self.get("day_first"))?;
                dates_named(month, day, self.get("year"), now.year())?
            }
            (None, None) => days_named(self.get("weekday"), now.date())?,
        };
        dates
            .into_iter()
            .filter_map(|date| date.to_datetime(time).to_zoned(now.time_zone().clone()).ok())
            .map(|moment| moment.timestamp())
            .find(|moment| now.timestamp().duration_since(*moment) < CLOCK_SLACK)
    }
}

/// People write `PST` in summer too, so it stands for its region.
fn zone_called(name: &str) -> Option<TimeZone> {
    let name = name.to_ascii_uppercase();
    if let Some(offset) = name.strip_prefix("UTC").or(name.strip_prefix("GMT")) {
        let hours = if offset.is_empty() { 0 } else { offset.parse().ok()? };
        return Offset::from_hours(hours).ok().map(TimeZone::fixed);
    }
    let region = match &*name {
        "PT" | "PST" | "PDT" => "America/Los_Angeles",
        "MT" | "MST" | "MDT" => "America/Denver",
        "CT" | "CST" | "CDT" => "America/Chicago",
        "ET" | "EST" | "EDT" => "America/New_York",
        "CET" | "CEST" => "Europe/Paris",
        other => other,
    };
    TimeZone::get(region).ok()
}

fn time_of_day(hour: &str, minute: Option<&str>, half: Option<&str>) -> Option<Time> {
    let hour: i8 = hour.parse().ok()?;
    let hour = match half {
        Some(half) => hour % 12 + if half.eq_ignore_ascii_case("p") { 12 } else { 0 },
        // A bare number is no time.
        None => minute.and(Some(hour))?,
    };
    Time::new(hour, minute.unwrap_or("0").parse().ok()?, 0, 0).ok()
}

/// The days that a date can mean, earliest first.
fn dates_named(month: &str, day: &str, year: Option<&str>, this_year: i16) -> Option<Vec<Date>> {
    let (month, _) = (1..).zip(MONTHS).find(|(_, name)| name.eq_ignore_ascii_case(month))?;
    let day = day.parse().ok()?;
    let years = match year {
        Some(year) => vec![year.parse().ok()?],
        None => vec![this_year, this_year + 1],
    };
    Some(years.into_iter().filter_map(|year| Date::new(year, month, day).ok()).collect())
}

/// The days that a weekday's name, `tomorrow` or no name at all can mean, earliest first.
fn days_named(name: Option<&str>, today: Date) -> Option<Vec<Date>> {
    let name = name.unwrap_or_default().to_ascii_lowercase();
    let first = if name == "tomorrow" { today.tomorrow() } else { today.yesterday() };
    let weekday = (0..).zip(WEEKDAYS).find(|(_, known)| *known == name).map(|(nth, _)| nth);
    let is_named =
        |day: &Date| weekday.is_none_or(|it| it == day.weekday().to_monday_zero_offset());
    Some(first.ok()?.series(Span::new().days(1)).take(9).filter(is_named).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_way_of_naming_the_reset() {
        let now = "2026-12-25T10:00:00+01:00[+01:00]".parse().unwrap();
        for (text, expected) in [
            ("limit · resets 4pm (UTC)", Some("2026-12-25T16:00:00Z")),
            ("resets 12am (UTC)", Some("2026-12-26T00:00:00Z")),
            ("resets 12:30pm (UTC)", Some("2026-12-25T12:30:00Z")),
            ("resets 4:30pm (America/New_York)", Some("2026-12-25T21:30:00Z")),
            ("resets 3am", Some("2026-12-26T02:00:00Z")),
            ("resets 8:55am (UTC)", Some("2026-12-25T08:55:00Z")),
            ("resets at 18:00 UTC", Some("2026-12-25T18:00:00Z")),
            ("resets Jan 2, 4pm (UTC)", Some("2027-01-02T16:00:00Z")),
            ("resets Dec 27 at 9am (UTC)", Some("2026-12-27T09:00:00Z")),
            ("or try again at Dec 28th, 2026 3:15 PM.", Some("2026-12-28T14:15:00Z")),
            ("try again in 1 day 2 hours 5 minutes.", Some("2026-12-26T11:05:00Z")),
            ("resets in 2h30m", Some("2026-12-25T11:30:00Z")),
            ("resets at 2026-12-25T11:00:00Z", Some("2026-12-25T11:00:00Z")),
            ("usage limit reached|1798200000", Some("2026-12-25T12:00:00Z")),
            ("resets Monday 9am (UTC)", Some("2026-12-28T09:00:00Z")),
            ("resets Fri 8am (UTC)", Some("2027-01-01T08:00:00Z")),
            ("resets on Sunday", Some("2026-12-26T23:00:00Z")),
            ("resets tomorrow at 11am (UTC)", Some("2026-12-26T11:00:00Z")),
            ("resets at midnight UTC", Some("2026-12-26T00:00:00Z")),
            ("resets Feb 1", Some("2027-01-31T23:00:00Z")),
            ("quota will reset after 2h3m10s.", Some("2026-12-25T11:03:10Z")),
            ("Please retry in 41.2s.", Some("2026-12-25T09:00:41.2Z")),
            (r#"{"retryDelay": "41s"}"#, Some("2026-12-25T09:00:41Z")),
            (r#"{"resetsAt":1798200000000} retry in 1s"#, Some("2026-12-25T12:00:00Z")),
            ("Resets: 9 p.m. (UTC)", Some("2026-12-25T21:00:00Z")),
            ("resets 9pm PST", Some("2026-12-26T05:00:00Z")),
            ("resets 9pm (UTC+2)", Some("2026-12-25T19:00:00Z")),
            ("resets 9pm (weekly)", Some("2026-12-25T20:00:00Z")),
            ("resets 4 Jan 9am (UTC)", Some("2027-01-04T09:00:00Z")),
            ("resets 2027-01-01 09:00 UTC", Some("2027-01-01T09:00:00Z")),
            ("resets on 2027-01-02", Some("2027-01-01T23:00:00Z")),
            ("resets at 1798200000", Some("2026-12-25T12:00:00Z")),
            ("resetting in an hour and a minute", Some("2026-12-25T10:01:00Z")),
            ("Used up. Reset in ~2h.", Some("2026-12-25T11:00:00Z")),
            ("resets monitoring", None),
            ("resets 4pm (Nowhere/Land)", None),
            ("resets 99:99", None),
            ("resets 5 times", None),
            ("try again in 99999999999999999999 days", None),
            ("try again later", None),
        ] {
            assert_eq!(
                reset_time(text, &now),
                expected.map(|time| time.parse().unwrap()),
                "{text}"
            );
        }
    }

    #[test]
    fn reads_how_long_a_line_says_that_it_waits() {
        for (line, millis) in [
            ("Attempt 1 failed. Retrying after 5500ms...", Some(5500)),
            ("WARN rate limited, sleeping for 2 minutes", Some(120_000)),
            ("Retrying request to /v1/messages in 0.5 seconds", Some(500)),
            ("Waiting for 3 workers", None),
            ("Done waiting. That took 5s", None),
        ] {
            assert_eq!(announced_wait(line), millis.map(Duration::from_millis), "{line}");
        }
    }
}
