//! Lines with the time that Docker and the kubelet put before each, split in bounded memory.
//!
//! How a line is cut into parts depends on its length alone, so a second read gives the same parts.

use jiff::fmt::temporal::DateTimeParser;

use crate::overlap::{Fingerprint, Nanos};

const PART_BYTES: usize = 1 << 20;
const LONGEST_STAMP: usize = "2006-01-02T15:04:05.000000000+07:00".len();

/// A line, or a part of a very long one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StampedLine {
    pub time: Nanos,
    pub part: u32,
    pub text: Vec<u8>,
    pub partial: bool,
}

impl StampedLine {
    /// The log ends here, without a newline.
    pub fn is_open_end(&self) -> bool {
        self.partial && self.text.len() < PART_BYTES
    }

    pub fn mark(&self) -> Fingerprint {
        Fingerprint::new(self.time, &[&self.part.to_le_bytes(), &self.text])
    }
}

#[derive(Default)]
pub struct Splitter {
    open: Option<StampedLine>,
    /// The start of a line whose stamp has not ended, or that has none.
    unstamped: Vec<u8>,
    complaint: Option<String>,
}

impl Splitter {
    pub fn feed(&mut self, mut bytes: &[u8], lines: &mut Vec<StampedLine>) {
        while !bytes.is_empty() {
            let end = memchr::memchr(b'\n', bytes);
            self.extend(&bytes[..end.unwrap_or(bytes.len())], lines);
            let Some(end) = end else { break };
            bytes = &bytes[end + 1..];
            match self.open.take() {
                Some(line) => lines.push(StampedLine { partial: false, ..line }),
                None => self.end_unstamped(),
            }
        }
    }

    fn extend(&mut self, mut text: &[u8], lines: &mut Vec<StampedLine>) {
        if self.open.is_none() {
            let seen = self.unstamped.len();
            self.unstamped.extend(text.iter().take(512_usize.saturating_sub(seen)));
            let Some((time, len)) = leading_stamp(&self.unstamped) else { return };
            text = &text[len - seen..];
            self.unstamped.clear();
            self.complaint = None;
            self.open = Some(StampedLine { time, part: 0, text: Vec::new(), partial: true });
        }
        let Some(line) = &mut self.open else { return };
        line.text.extend_from_slice(text);
        while line.text.len() >= PART_BYTES {
            let rest =
                StampedLine { part: line.part + 1, text: line.text.split_off(PART_BYTES), ..*line };
            lines.push(std::mem::replace(line, rest));
        }
    }

    /// At the start of a response, text without a stamp is the end of a line from before the time
    /// asked for. At its end, it is the kubelet's error.
    fn end_unstamped(&mut self) {
        if !self.unstamped.is_empty() {
            self.complaint = Some(String::from_utf8_lossy(&self.unstamped).into_owned());
            self.unstamped.clear();
        }
    }

    /// The line that no newline ended, or the error that the kubelet sent as if it were the log.
    pub fn finish(&mut self) -> Result<Option<StampedLine>, String> {
        self.end_unstamped();
        self.complaint.take().map_or(Ok(self.open.take()), Err)
    }
}

/// The time that `line` starts with, and its length with the space after it.
pub fn leading_stamp(line: &[u8]) -> Option<(Nanos, usize)> {
    let end = memchr::memchr(b' ', &line[..line.len().min(LONGEST_STAMP + 1)])?;
    let time = DateTimeParser::new().parse_timestamp(&line[..end]).ok()?;
    Some((time.as_nanosecond().try_into().ok()?, end + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(body: &[u8], chunk: usize) -> (Vec<StampedLine>, Result<Option<StampedLine>, String>) {
        let (mut splitter, mut lines) = (Splitter::default(), Vec::new());
        body.chunks(chunk).for_each(|bytes| splitter.feed(bytes, &mut lines));
        (lines, splitter.finish())
    }

    #[test]
    fn every_chunking_gives_the_same_lines() {
        let body = b"the end of an earlier line\n1970-01-01T00:00:01.000000002Z a b\xff\n\
                     1970-01-01T01:00:02.000000000+01:00 \n1970-01-01T00:00:03.000000000Z open";
        let line =
            |time, text: &[u8], partial| StampedLine { time, part: 0, text: text.into(), partial };
        for chunk in 1..body.len() {
            let (lines, rest) = split(body, chunk);
            assert_eq!(
                lines,
                [line(1_000_000_002, b"a b\xff", false), line(2_000_000_000, b"", false)]
            );
            assert_eq!(rest, Ok(Some(line(3_000_000_000, b"open", true))));
        }
    }

    #[test]
    fn an_error_in_the_body_is_no_line() {
        let error = "unable to retrieve container logs for containerd://db44";
        assert_eq!(split(error.as_bytes(), 7), (vec![], Err(error.into())));
        let (lines, rest) = split(format!("1970-01-01T00:00:01Z a\n{error}\n").as_bytes(), 7);
        assert_eq!((lines.len(), rest), (1, Err(error.into())));
    }

    #[test]
    fn a_long_line_is_cut_in_the_same_places() {
        let body = [b"1970-01-01T00:00:01Z ", &*vec![b'x'; PART_BYTES + 7], b"\n"].concat();
        for chunk in [4096, PART_BYTES + 1, body.len()] {
            let parts = split(&body, chunk).0;
            let shape: Vec<_> = parts.iter().map(|l| (l.part, l.text.len(), l.partial)).collect();
            assert_eq!(shape, [(0, PART_BYTES, true), (1, 7, false)]);
        }
    }
}
