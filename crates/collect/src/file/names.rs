//! What a file's name says about rotation: whose rotated file it is, and how old.
//!
//! Names only nominate files and order those never seen before. What was read is told by content.

use std::cmp::Reverse;

const SEPARATORS: &[u8] = b".-_";
const OTHER_COMPRESSIONS: [&[u8]; 6] = [b".bz2", b".lz4", b".xz", b".Z", b".zip", b".zst"];

/// Sorts the oldest first.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Age {
    /// The date's eight digits, then each further number.
    Dated(Vec<u64>),
    Numbered(Reverse<u64>),
    Live,
}

impl Age {
    /// As the number YYYYMMDD.
    pub fn date(&self) -> Option<u32> {
        let Self::Dated(numbers) = self else { return None };
        (*numbers.first()?).try_into().ok()
    }
}

/// `app.log` for `app.log.1`, `app.log.2.gz`, `app.log-20260304`, `app.log.gz` and itself.
pub(super) fn live_name(name: &[u8]) -> &[u8] {
    split_suffix(name).0
}

/// `app.log` for `app-2026-03-04.log`, which is its rotated file only if there is such a log.
pub(super) fn undated_name(name: &[u8]) -> Option<Vec<u8>> {
    split_infix(live_name(name)).map(|(name, _)| name)
}

pub(super) fn age(name: &[u8]) -> Age {
    let (live, age) = split_suffix(name);
    split_infix(live).map_or(age, |(_, stamp)| Age::Dated(stamp))
}

pub(super) fn is_unreadably_compressed(name: &[u8]) -> bool {
    OTHER_COMPRESSIONS.iter().any(|ending| name.ends_with(ending))
}

/// The kubelet compresses into such a file, and then renames it.
pub(super) fn is_draft(name: &[u8]) -> bool {
    name.strip_suffix(b".tmp").is_some_and(|stem| live_name(stem) != stem)
}

fn split_suffix(name: &[u8]) -> (&[u8], Age) {
    let unpacked = name.strip_suffix(b".gz").filter(|stem| !stem.is_empty());
    let stem = unpacked.unwrap_or(name);
    if let Some((live, stamp)) = split_stamp(stem) {
        return (live, Age::Dated(stamp));
    }
    let digits = stem.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    match stem.split_at(stem.len() - digits) {
        // More digits are a process's id, and digits before the dot a version or an address.
        ([live @ .., b'.'], count)
            if (1..=3).contains(&digits) && live.last().is_some_and(|b| !b.is_ascii_digit()) =>
        {
            (live, Age::Numbered(Reverse(number(count))))
        }
        _ => (stem, unpacked.map_or(Age::Live, |_| Age::Numbered(Reverse(0)))),
    }
}

fn split_infix(name: &[u8]) -> Option<(Vec<u8>, Vec<u64>)> {
    let (stem, extension) = name.split_at(memchr::memrchr(b'.', name)?);
    let (before, stamp) = split_stamp(stem)?;
    Some(([before, extension].concat(), stamp))
}

fn split_stamp(name: &[u8]) -> Option<(&[u8], Vec<u64>)> {
    let mut cuts = (1..name.len()).filter(|&at| SEPARATORS.contains(&name[at]));
    cuts.find_map(|at| Some((&name[..at], stamp(&name[at + 1..])?)))
}

/// A date with any time after it, or the seconds since 1970.
fn stamp(text: &[u8]) -> Option<Vec<u64>> {
    let is_allowed = |byte: &u8| byte.is_ascii_digit() || b".-_:TZ".contains(byte);
    if !matches!(text.first(), Some(b'1' | b'2')) || !text.iter().all(is_allowed) {
        return None;
    }
    let groups: Vec<_> =
        text.split(|byte| !byte.is_ascii_digit()).filter(|group| !group.is_empty()).collect();
    let (date, rest) = match groups[..] {
        [seconds] if seconds.len() == 10 && seconds[0] == b'1' => {
            let time = jiff::Timestamp::from_second(number(seconds).try_into().ok()?).ok()?;
            let date = time.strftime("%Y%m%d").to_string();
            return Some(vec![number(date.as_bytes()), number(seconds)]);
        }
        [year @ [_, _, _, _], month @ [_, _], day @ [_, _], ref rest @ ..] => {
            ([year, month, day].concat(), rest.to_vec())
        }
        [digits, ref rest @ ..] if matches!(digits.len(), 8 | 10 | 12 | 14) => {
            (digits[..8].to_vec(), [&[&digits[8..]], rest].concat())
        }
        _ => return None,
    };
    let date = number(&date);
    let is_date = (1970..2200).contains(&(date / 10_000))
        && (1..=12).contains(&(date / 100 % 100))
        && (1..=31).contains(&(date % 100));
    is_date.then(|| [date].into_iter().chain(rest.into_iter().map(number)).collect())
}

fn number(digits: &[u8]) -> u64 {
    digits.iter().fold(0, |sum, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rotated_names_lead_to_the_live_one() {
        let suffixes =
            [".1", ".12.gz", ".gz", "-20260304", ".2026-03-04_10", ".20260304-084711.gz"];
        for suffix in suffixes.into_iter().chain([".1772619302", "-2026030410", ""]) {
            assert_eq!(live_name(format!("0.log{suffix}").as_bytes()), b"0.log", "{suffix}");
        }
        for own in ["out.48213", "host-10.0.0.1", "a.20261399", ".1", ".gz", "a-20260304.log"] {
            assert_eq!(live_name(own.as_bytes()), own.as_bytes());
        }
        assert_eq!(undated_name(b"a-2026-03-04T10-15-02.120.log.gz").unwrap(), b"a.log");
        assert_eq!(undated_name(b"a-1.log"), None);
    }

    #[test]
    fn names_sort_from_the_oldest() {
        for names in [
            ["a.10.gz", "a.2.gz", "a.1", "a"],
            ["a.2026-03-04", "a.2026-03-04.2", "a.2026-03-04.10", "a.2026-03-05"],
            ["a.20260304-235959.gz", "a.20260305-000001", "a.20260305-100000", "a"],
            ["a-20251231.log.gz", "a-20260101.log", "a-20260102.log.gz", "a.log"],
        ] {
            assert!(names.is_sorted_by(|a, b| age(a.as_bytes()) < age(b.as_bytes())), "{names:?}");
        }
    }
}
