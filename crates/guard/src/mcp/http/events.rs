//! Server-sent events, of bounded size.

use std::io::{BufReader, Read};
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

/// Calls `take` with the data of each `message` event, until the stream is closed or breaks. Lines
/// end in LF or CRLF. The only error is a message that is too long.
pub(super) fn read_events(
    body: impl Read,
    resumption: &mut Resumption,
    mut take: impl FnMut(Vec<u8>),
) -> Result<(), String> {
    let mut body = BufReader::with_capacity(64 << 10, body);
    // Each line is read onto the end of the data, so that a huge one is never copied.
    let (mut data, mut is_message, mut id) = (Vec::new(), true, None);
    let limit = MAX_MESSAGE_BYTES + "data: \r\n".len();
    loop {
        let start = data.len();
        let read = append_line(&mut body, &mut data, limit);
        let Some(line) = data[start..].strip_suffix(b"\n") else {
            return if read.is_ok() && data.len() == limit { Err(sent_too_long()) } else { Ok(()) };
        };
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if line.is_empty() {
            resumption.last_id = id.take().or(resumption.last_id.take());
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
                let line_end = data.len() - if data.ends_with(b"\r\n") { 2 } else { 1 };
                let value_start = line_end - value.len();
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
}
