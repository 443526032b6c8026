//! Sizes, durations, times and the other values that users type. Each error shows the right form.

use std::time::Duration;

use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::{DateTimeParser, DateTimePrinter};
use jiff::tz::TimeZone;
use jiff::{Timestamp, Zoned};
use tailspool_journal::{Limits, Micros, StreamName};

/// `64KiB` and `10M` are binary, as in GNU tools; `1.5 GB` is decimal.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let size = split_number(text.trim()).and_then(|(number, unit)| {
        let unit = unit.trim_start().to_ascii_lowercase();
        let factor = match unit.as_bytes() {
            [] | [b'b'] => 1,
            [prefix, rest @ ..] => {
                let power = b"kmgtp".iter().position(|known| known == prefix)? as u32 + 1;
                match rest {
                    b"" | b"i" | b"ib" => 1024u128.pow(power),
                    b"b" => 1000u128.pow(power),
                    _ => return None,
                }
            }
        };
        scale(number, factor)?.try_into().ok()
    });
    size.ok_or_else(|| {
        format!("{text:?} is not a size: write it like 64KiB, 10M, 1.5GB or a number of bytes")
    })
}

/// `200000`, `200,000`, `200k` or `1.5M`. The letters are decimal.
pub fn parse_count(text: &str) -> Result<u64, String> {
    let digits = text.trim().replace([',', '_'], "");
    // A comma anywhere else may be a decimal one.
    let is_grouped = text.split(',').skip(1).all(|group| group.len() == 3);
    let count = split_number(&digits).filter(|_| is_grouped).and_then(|(number, unit)| {
        let power = match &*unit.trim_start().to_ascii_lowercase() {
            "" => 0,
            "k" => 1,
            "m" => 2,
            "b" | "g" => 3,
            _ => return None,
        };
        scale(number, 1000u128.pow(power))?.try_into().ok()
    });
    count.ok_or_else(|| format!("{text:?} is not a number: write it like 200000, 200k or 1.5M"))
}

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    duration(text.trim())
        .ok_or_else(|| format!("{text:?} is not a duration: write it like 500ms, 90s, 1h30m or 7d"))
}

fn duration(mut text: &str) -> Option<Duration> {
    if text == "0" {
        return Some(Duration::ZERO);
    }
    let mut total = 0u64;
    loop {
        let (number, rest) = split_number(text)?;
        let rest = rest.trim_start();
        let (unit, rest) =
            rest.split_at(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()));
        let millis = match unit {
            "ms" => 1,
            "s" | "sec" => 1000,
            "m" | "min" => 60_000,
            "h" => 3_600_000,
            "d" => 86_400_000,
            "w" => 7 * 86_400_000,
            _ => return None,
        };
        total = total.checked_add(scale(number, millis * 1000)?.try_into().ok()?)?;
        text = rest.trim_start();
        if text.is_empty() {
            return Some(Duration::from_micros(total));
        }
    }
}

/// RFC 3339, a local date or time, or a duration ago.
pub fn parse_time(text: &str) -> Result<Micros, String> {
    time(text.trim(), Timestamp::now(), Zoned::now).ok_or_else(|| {
        format!(
            "{text:?} is not a time: write it like 2026-03-04T10:15:00Z, a local 2026-03-04, \
             '2026-03-04 10:15' or 10:15, or a duration ago such as 90m"
        )
    })
}

fn time(text: &str, now: Timestamp, local: impl Fn() -> Zoned) -> Option<Micros> {
    if let Some(ago) = duration(text.strip_suffix("ago").unwrap_or(text).trim_end()) {
        return Some(
            now.as_microsecond().saturating_sub_unsigned(ago.as_micros().try_into().ok()?),
        );
    }
    let on_the_clock =
        |time: DateTime| Some(time.to_zoned(local().time_zone().clone()).ok()?.timestamp());
    let timestamp = match text {
        "now" => now,
        "today" => on_the_clock(local().date().into())?,
        "yesterday" => on_the_clock(local().date().yesterday().ok()?.into())?,
        // ISO 8601's compact forms would take any number for a time.
        _ if !text.contains([':', '-']) => return None,
        _ => match (text.parse::<Timestamp>(), text.parse::<DateTime>()) {
            (Ok(timestamp), _) => timestamp,
            (_, Ok(time)) => on_the_clock(time)?,
            // A time of day would parse with an offset too, and ignore it.
            _ if text.contains(['+', '-']) => return None,
            _ => {
                let padded =
                    if text.find(':') == Some(1) { format!("0{text}") } else { text.into() };
                on_the_clock(local().date().to_datetime(padded.parse::<Time>().ok()?))?
            }
        },
    };
    // Rounding up is right for an inclusive start and for an exclusive end alike.
    Some(timestamp.as_microsecond() + Micros::from(timestamp.subsec_nanosecond() % 1000 > 0))
}

/// A name, an offset, or a rule as in POSIX's `TZ`.
pub fn parse_zone(text: &str) -> Result<TimeZone, String> {
    DateTimeParser::new().parse_time_zone(text).map_err(|_| {
        format!("{text:?} is not a known time zone: write it like Europe/Berlin or +05:30")
    })
}

/// As [`parse_zone`] takes it. A zone that has no name is given by its offset now.
pub fn show_zone(zone: &TimeZone) -> String {
    let offset = |_| Timestamp::now().to_zoned(zone.clone()).strftime("%:z").to_string();
    DateTimePrinter::new().time_zone_to_string(zone).unwrap_or_else(offset)
}

fn split_number(text: &str) -> Option<(&str, &str)> {
    let len = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    (len > 0).then(|| text.split_at(len))
}

/// A decimal number times a factor, exactly, rounded down.
fn scale(number: &str, factor: u128) -> Option<u128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    Some(digits.checked_mul(factor)? / 10u128.checked_pow(fraction.len().try_into().ok()?)?)
}

/// A limit on a stream's or the store's size.
pub fn parse_size_limit(text: &str) -> Result<u64, String> {
    match parse_size(text)? {
        ..Limits::MIN_SIZE => Err(format!("{text:?} is too small a limit: the minimum is 1MiB")),
        size => Ok(size),
    }
}

pub fn parse_age_limit(text: &str) -> Result<Duration, String> {
    if text == "none" {
        return Ok(tailspool_journal::Limits::NO_MAX_AGE);
    }
    match parse_duration(text)? {
        Duration::ZERO => Err(format!("{text:?} would keep nothing: give an age like 12h or 30d")),
        age => Ok(age),
    }
}

pub fn parse_pair(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err("write it as KEY=VALUE".to_owned()),
    }
}

/// The name of a stream that users may write.
pub fn parse_writable_name(text: &str) -> Result<StreamName, String> {
    match text.parse::<StreamName>() {
        Ok(name) if name.is_reserved() => Err(format!(
            "{text:?} is reserved: choose a name that does not start with 'tailspool.'"
        )),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

/// `1.5 MiB`.
pub fn show_size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    let value = bytes as f64 / 1024f64.powi(power as i32);
    let unit = ["B", "KiB", "MiB", "GiB", "TiB"][power as usize];
    format!("{value:.*} {unit}", usize::from(power > 0 && value < 10.0))
}

/// `$4.20`, `$0.0031`.
pub fn show_cost(usd: f64) -> String {
    // Sums in different orders differ in their last bits, which must not decide a tie.
    let usd = (usd * 1e9).round() / 1e9;
    format!("${usd:.*}", if usd < 1.0 { 4 } else { 2 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cost_is_shown_the_same_however_it_was_summed() {
        let tie = 0.089_25_f64;
        assert_eq!(show_cost(tie.next_up()), show_cost(tie.next_down()));
    }

    #[test]
    fn counts() {
        for text in ["1500000", "1,500,000", "1_500_000", "1500k", "1.5M", "1.5 m", "0.0015B"] {
            assert_eq!(parse_count(text), Ok(1_500_000), "{text}");
        }
        for text in ["", "M", "-1", "1,5M", "5MB", "1e6", "99999999999999999999"] {
            assert!(parse_count(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes() {
        for (text, size) in [
            ("64KiB", 65_536),
            ("10M", 10 << 20),
            ("10 mib", 10 << 20),
            ("1.5 GB", 1_500_000_000),
            ("0.5Gi", 1 << 29),
            ("1234", 1234),
            ("7B", 7),
        ] {
            assert_eq!(parse_size(text), Ok(size), "{text}");
        }
        for text in
            ["", "M", "-1", "1e6", "1,5G", "1..5G", ".", "10 Mb it", "10Q", "99999999P", "１M"]
        {
            assert!(parse_size(text).is_err_and(|error| error.contains("64KiB")), "{text}");
        }
    }

    #[test]
    fn durations() {
        for (text, millis) in [
            ("500ms", 500),
            ("90s", 90_000),
            ("1h30m", 5_400_000),
            ("1.5 h", 5_400_000),
            ("7d", 604_800_000),
            ("0", 0),
        ] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "5", "1h30", "h", "-1s", "1M", "1y", "99999999999999d"] {
            assert!(parse_duration(text).is_err_and(|error| error.contains("90s")), "{text}");
        }
    }

    #[test]
    fn times() {
        let local: Zoned = "2026-03-04T12:00:00+02:00[+02:00]".parse().unwrap();
        let parse = |text| time(text, local.timestamp(), || local.clone()).map(crate::rfc3339);
        for (text, expected) in [
            ("2026-03-04T10:15:02.120331Z", "2026-03-04T10:15:02.120331Z"),
            ("2026-03-04T10:15:02.1203311-01:00", "2026-03-04T11:15:02.120332Z"),
            ("2026-03-04", "2026-03-03T22:00:00.000000Z"),
            ("2026-03-04 10:15", "2026-03-04T08:15:00.000000Z"),
            ("9:15", "2026-03-04T07:15:00.000000Z"),
            ("90m", "2026-03-04T08:30:00.000000Z"),
            ("1d ago", "2026-03-03T10:00:00.000000Z"),
            ("yesterday", "2026-03-02T22:00:00.000000Z"),
        ] {
            assert_eq!(parse(text).as_deref(), Some(expected), "{text}");
        }
        for text in ["", "10", "1015", "03/04/2026", "2026-13-01", "25:00", "10:15+01:00", "soon"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
