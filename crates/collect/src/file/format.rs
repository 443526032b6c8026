//! The formats of a log file's lines, and the encodings of its text.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_with::DeserializeFromStr;
use strum::EnumString;
use tailspool_journal::{Micros, whole_characters};

const DOCKER_START: &[u8] = b"{\"log\":\"";
/// Up to the seconds of an RFC 3339 time.
const SECONDS_LEN: usize = 19;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, DeserializeFromStr, EnumString)]
#[strum(serialize_all = "lowercase", parse_err_ty = String, parse_err_fn = no_format)]
pub enum Format {
    /// Told from each file's first two lines.
    #[default]
    Auto,
    Text,
    /// `TIME stdout|stderr F|P TEXT`, as containerd and CRI-O write.
    Cri,
    /// That of Docker's `json-file` driver.
    Docker,
}

fn no_format(text: &str) -> String {
    format!("{text:?} is not a format: use auto, text, cri or docker")
}

/// How to read one file.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// `Auto` while the file's start does not tell: each line is then tried as both.
    pub format: Format,
    pub encoding: Encoding,
    pub mark_len: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    Bytes,
    Utf16 { big_endian: bool },
}

impl Shape {
    pub fn of(head: &[u8], asked: Format) -> Self {
        let (encoding, mark_len) = match head {
            [0xef, 0xbb, 0xbf, ..] => (Encoding::Bytes, 3),
            [0xff, 0xfe, ..] => (Encoding::Utf16 { big_endian: false }, 2),
            [0xfe, 0xff, ..] => (Encoding::Utf16 { big_endian: true }, 2),
            _ => (Encoding::Bytes, 0),
        };
        let mut decoded = Vec::new();
        let text = encoding.decode(&head[mark_len.max(hole_len(head))..], &mut decoded);
        let mut lines = text.split(|&b| b == b'\n');
        let detected = lines.by_ref().take(2).find_map(|line| {
            let clock = &mut Clock::default();
            // The head may hold only the start of an entry.
            let is_docker = line.starts_with(DOCKER_START) || docker(line, clock).is_some();
            cri(line, clock).map(|_| Format::Cri).or(is_docker.then_some(Format::Docker))
        });
        let format = match asked {
            Format::Auto => detected.or(lines.next().map(|_| Format::Text)).unwrap_or(asked),
            _ => asked,
        };
        Self { format, encoding, mark_len }
    }

    pub fn parse<'a>(&self, line: &'a [u8], clock: &mut Clock) -> Option<Fragment<'a>> {
        match self.format {
            Format::Text => None,
            Format::Cri => cri(line, clock),
            Format::Docker => docker(line, clock),
            Format::Auto => cri(line, clock).or_else(|| docker(line, clock)),
        }
    }

    /// Whether a line that does not parse may yet, when the rest of it has been written.
    pub fn could_parse_later(&self, line: &[u8]) -> bool {
        match self.format {
            Format::Cri => line.len() < 48 && line.first().is_some_and(u8::is_ascii_digit),
            Format::Docker => {
                line.iter().zip(DOCKER_START).all(|(ours, its)| ours == its)
                    && serde_json::from_slice::<IgnoredAny>(line).is_err_and(|error| error.is_eof())
            }
            Format::Text | Format::Auto => false,
        }
    }
}

/// A writer that does not append leaves a hole when its file is truncated.
pub(super) fn hole_len(bytes: &[u8]) -> usize {
    Some(bytes.iter().take_while(|&&byte| byte == 0).count()).filter(|&len| len >= 4).unwrap_or(0)
}

impl Encoding {
    pub fn unit_len(self) -> usize {
        if self == Self::Bytes { 1 } else { 2 }
    }

    #[inline]
    pub fn find_newline(self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Bytes => memchr::memchr(b'\n', bytes),
            Self::Utf16 { .. } => self.units(bytes).position(|unit| unit == 0xa).map(|at| at * 2),
        }
    }

    /// The length of `bytes` without a last character that is not whole, or that may be the first
    /// half of a CRLF.
    pub fn whole_len(self, bytes: &[u8]) -> usize {
        match self {
            Self::Bytes => whole_characters(bytes.strip_suffix(b"\r").unwrap_or(bytes)),
            Self::Utf16 { .. } => {
                let is_half = matches!(self.units(bytes).next_back(), Some(0xd | 0xd800..0xdc00));
                (bytes.len() / 2 - usize::from(is_half)) * 2
            }
        }
    }

    #[inline]
    pub fn decode<'a>(self, bytes: &'a [u8], buffer: &'a mut Vec<u8>) -> &'a [u8] {
        if self == Self::Bytes {
            return bytes;
        }
        buffer.clear();
        let odd_byte = (bytes.len() % 2 == 1).then_some(0xfffd);
        for decoded in char::decode_utf16(self.units(bytes).chain(odd_byte)) {
            let character = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
            buffer.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        }
        buffer
    }

    fn units(self, bytes: &[u8]) -> impl DoubleEndedIterator<Item = u16> {
        let is_big = self == Self::Utf16 { big_endian: true };
        let read = if is_big { u16::from_be_bytes } else { u16::from_le_bytes };
        bytes.as_chunks().0.iter().map(move |&unit| read(unit))
    }
}

/// A container's line, or a piece of one.
pub(super) struct Fragment<'a> {
    pub time: Micros,
    /// 0 for stdout, 1 for stderr.
    pub lane: u8,
    pub is_last: bool,
    /// The entry has an end of its own, so it is whole even without a newline.
    pub is_closed: bool,
    pub text: Cow<'a, [u8]>,
}

#[inline]
fn cri<'a>(line: &'a [u8], clock: &mut Clock) -> Option<Fragment<'a>> {
    let (time, rest) = clock.read(line)?;
    let (lane, rest) = match rest.split_first_chunk()? {
        (b" stdout ", rest) => (0, rest),
        (b" stderr ", rest) => (1, rest),
        _ => return None,
    };
    let (is_last, text) = match rest {
        [tag @ (b'F' | b'P'), b' ', text @ ..] => (*tag == b'F', text),
        [tag @ (b'F' | b'P')] => (*tag == b'F', &[][..]),
        // The format leaves room for further tags.
        [tag @ (b'F' | b'P'), b':', more @ ..] => {
            (*tag == b'F', &more[memchr::memchr(b' ', more)? + 1..])
        }
        _ => return None,
    };
    Some(Fragment { time, lane, is_last, is_closed: false, text: text.into() })
}

fn docker<'a>(line: &'a [u8], clock: &mut Clock) -> Option<Fragment<'a>> {
    /// With another key it is somebody else's JSON, all of which is to be kept.
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct DockerJsonLine<'a> {
        log: String,
        stream: &'a str,
        time: &'a str,
        #[serde(rename = "attrs")]
        _attributes: Option<IgnoredAny>,
    }

    let entry: DockerJsonLine<'_> =
        serde_json::from_slice(line.starts_with(b"{").then_some(line)?).ok()?;
    let lane = ["stdout", "stderr"].iter().position(|name| *name == entry.stream)? as u8;
    let (time, _) = clock.read(entry.time.as_bytes()).filter(|(_, rest)| rest.is_empty())?;
    let mut text = entry.log.into_bytes();
    let is_last = text.pop_if(|last| *last == b'\n').is_some();
    text.pop_if(|last| is_last && *last == b'\r');
    Some(Fragment { time, lane, is_last, is_closed: true, text: text.into() })
}

/// Reads RFC 3339 times. Most share their second with the one before, and only a new one is parsed.
#[derive(Default)]
pub(super) struct Clock {
    known: Option<([u8; SECONDS_LEN], [u8; 6], Micros)>,
}

impl Clock {
    /// The time that `text` starts with, and what follows it.
    #[inline]
    fn read<'a>(&mut self, text: &'a [u8]) -> Option<(Micros, &'a [u8])> {
        let (seconds, mut rest) = text.split_first_chunk::<SECONDS_LEN>()?;
        let mut micros = 0;
        if let [b'.', digits @ ..] = rest {
            let mut worth = 100_000;
            rest = digits;
            while let [digit @ b'0'..=b'9', after @ ..] = rest {
                micros += Micros::from(digit - b'0') * worth;
                (worth, rest) = (worth / 10, after);
            }
        }
        let (zone, rest) = match rest {
            [b'Z', rest @ ..] => (b"+00:00", rest),
            [b'+' | b'-', ..] => rest.split_first_chunk()?,
            _ => return None,
        };
        let whole = match &self.known {
            Some(known) if (&known.0, &known.1) == (seconds, zone) => known.2,
            _ => {
                let text = String::from_utf8([&seconds[..], zone].concat()).ok()?;
                let whole = text.parse::<jiff::Timestamp>().ok()?.as_microsecond();
                self.known.insert((*seconds, *zone, whole)).2
            }
        };
        Some((whole + micros, rest))
    }
}
