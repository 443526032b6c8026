//! Server-sent events, of bounded size.

use std::io::{self, BufReader, Read};
use std::time::Duration;

use tailspool_mcp::lines::{MAX_MESSAGE_BYTES, append_line};

use crate::mcp::proxy::sent_too_long;

const MIN_RETRY_DELAY: Duration = Duration::from_millis(50);
const DEFAULT_RETRY_DELAY: Duration = Duration::from_secs(1);
pub(super) const MAX_RETRY_DELAY: Duration = Duration::from_secs(30);

/// What a server has said about taking its stream up again.
#[derive(Default)]
pub(super) struct Resumption {
    pub last_id: Option<String>,
    delay: Option<Duration>,
}

impl Resumption {
    pub fn delay(&self) -> Duration {
        self.delay.unwrap_or(DEFAULT_RETRY_DELAY).clamp(MIN_RETRY_DELAY, MAX_RETRY_DELAY)
    }
}

/// Calls `take` with the data of each `message` event, until the stream is closed or breaks. The
/// only error is a message that is too long.
pub(super) fn read_events(
    body: impl Read,
    resumption: &mut Resumption,
    mut take: impl FnMut(Vec<u8>),
) -> Result<(), String> {
    let mut body = BufReader::with_capacity(64 << 10, LineFeeds { body, follows_return: false });
    // Each line is read onto the end of the data, so that a huge one is never copied.
    let (mut data, mut is_message, mut id) = (Vec::new(), true, None::<String>);
    let limit = MAX_MESSAGE_BYTES + "data: \n".len();
    loop {
        let start = data.len();
        let read = append_line(&mut body, &mut data, limit);
        let Some(line) = data[start..].strip_suffix(b"\n") else {
            return if read.is_ok() && data.len() == limit { Err(sent_too_long()) } else { Ok(()) };
        };
        if line.is_empty() {
            resumption.last_id =
                id.take().or(resumption.last_id.take()).filter(|id| !id.is_empty());
            let data = std::mem::take(&mut data);
            if std::mem::replace(&mut is_message, true) && !data.trim_ascii().is_empty() {
                take(data);
            }
            continue;
        }
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let (field, value) = line.split_at(memchr::memchr(b':', line).unwrap_or(line.len()));
        let value = value.get(1..).unwrap_or_default();
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match field {
            b"data" => {
                let value_start = data.len() - "\n".len() - value.len();
                data.drain(start..value_start);
                continue;
            }
            b"event" => is_message = matches!(value, b"" | b"message"),
            b"id" => id = str::from_utf8(value).ok().map(str::to_owned),
            b"retry" => {
                let millis = str::from_utf8(value).ok().and_then(|value| value.parse().ok());
                resumption.delay = millis.map(Duration::from_millis).or(resumption.delay);
            }
            _ => {}
        }
        data.truncate(start);
    }
}

/// Turns CR and CRLF into LF. A CR ends its line at once, since nothing may follow it for long.
struct LineFeeds<R> {
    body: R,
    follows_return: bool,
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = self.body.read(buffer)?;
            if len == 0 || !self.follows_return && memchr::memchr(b'\r', &buffer[..len]).is_none() {
                return Ok(len);
            }
            let mut kept = 0;
            for index in 0..len {
                let byte = buffer[index];
                if !(self.follows_return && byte == b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
                self.follows_return = byte == b'\r';
            }
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_finished_message_events_count() {
        let body = "\u{feff}data:a\n\n: comment\n\nid: 1\nretry: 20\ndata:\n\nevent: ping\ndata: x\n\n\
                    event: message\r\ndata: b\r\nid: 2\r\ndata: c\r\n\r\nid: 3\ndata: unfinished\n";
        let (mut resumption, mut events) = (Resumption::default(), Vec::new());
        let read = read_events(body.as_bytes(), &mut resumption, |data| {
            events.push(String::from_utf8(data).unwrap().split_whitespace().collect::<String>());
        });
        assert_eq!(read, Ok(()));
        assert_eq!(events, ["a", "bc"]);
        assert_eq!(resumption.last_id.as_deref(), Some("2"));
        assert_eq!(resumption.delay, Some(Duration::from_millis(20)));
    }

    #[test]
    fn lines_end_in_any_way_wherever_the_reads_are_cut() {
        let body = b"data: a\rdata: b\r\rdata: c\r\ndata: d\r\n\ndata: e\n\r\ndata: f\r\r";
        for first in 0..body.len() {
            for second in first..body.len() {
                let reads = body[..first].chain(&body[first..second]).chain(&body[second..]);
                let mut events = Vec::new();
                read_events(reads, &mut Resumption::default(), |data| events.push(data)).unwrap();
                assert_eq!(events, ["a\nb\n\n", "c\nd\n\n", "e\n\n", "f\n\n"].map(str::as_bytes));
            }
        }
    }
}
