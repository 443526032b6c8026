//! Reads when a usage limit resets from the message that announces it.

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp, Zoned};

use super::ascii_regex;

/// A reset this recently past is the one that was meant: it is not a day away.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_mins(15);

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

const LEAD_IN: &str = r"(?:resets?|try again)(?: at| on)? ";
const INSTANT: &str = r"(\d{4}-\d\d-\d\d[T ][\d:.]+(?:Z|[+-]\d\d:?\d\d))";
const UNIX_SECONDS: &str = r"\|(\d{10})\b";
const DELAY: &str =
    r"in ((?:\d+ ?(?:days?|hours?|hrs?|minutes?|mins?|seconds?|secs?|[dhms]),? ?)+)";
const WALL_CLOCK: &str = concat!(
    r"(?:([a-z]{3})[a-z]* (\d\d?)(?:st|nd|rd|th)?,?(?: (\d{4}),?)?(?: at)? )?",
    r"(\d\d?)(?::(\d\d))?(?: ?([ap]m))?(?: \(([\w/+-]+)\)| (UTC))?",
);

pub fn reset_time(text: &str, now: &Zoned) -> Option<Timestamp> {
    if let Some([instant]) = groups(&format!("{LEAD_IN}{INSTANT}"), text) {
        return instant?.parse().ok();
    }
    if let Some([seconds]) = groups(UNIX_SECONDS, text) {
        return Timestamp::from_second(seconds?.parse().ok()?).ok();
    }
    if let Some([delay]) = groups(&format!("{LEAD_IN}{DELAY}"), text) {
        let delay: Span = delay?.trim_end_matches([',', ' ']).to_ascii_lowercase().parse().ok()?;
        return Some(now.checked_add(delay).ok()?.timestamp());
    }
    let [month, day, year, hour, minute, half, zone, utc] =
        groups(&format!("{LEAD_IN}{WALL_CLOCK}"), text)?;
    let now = now.with_time_zone(match zone.or(utc) {
        Some(name) if name.eq_ignore_ascii_case("utc") => TimeZone::UTC,
        Some(name) => TimeZone::get(name).ok()?,
        None => now.time_zone().clone(),
    });
    let time = time_of_day(hour?, minute, half)?;
    let dates = match month {
        Some(month) => dates_named(month, day?, year, now.year())?,
        None => vec![now.date().yesterday().ok()?, now.date(), now.date().tomorrow().ok()?],
    };
    dates
        .into_iter()
        .filter_map(|date| date.to_datetime(time).to_zoned(now.time_zone().clone()).ok())
        .map(|moment| moment.timestamp())
        .find(|moment| now.timestamp().duration_since(*moment) < CLOCK_SLACK)
}

fn time_of_day(hour: &str, minute: Option<&str>, half: Option<&str>) -> Option<Time> {
    let hour: i8 = hour.parse().ok()?;
    let hour = match half {
        Some(half) => hour % 12 + if half.eq_ignore_ascii_case("pm") { 12 } else { 0 },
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

fn groups<'a, const N: usize>(pattern: &str, text: &'a str) -> Option<[Option<&'a str>; N]> {
    let regex = ascii_regex(&[format!("(?i){pattern}")]);
    let found = regex.captures_iter(text).next()?;
    Some(std::array::from_fn(|index| text.get(found.get_group(index + 1)?.range())))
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
}
