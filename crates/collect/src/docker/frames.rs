//! Splits what a daemon sends into frames: one time stamp, and a line or a fragment of one.
//!
//! Without a tty each message is a frame. With one there are no headers: a message is a whole line,
//! and the stamps of its later fragments stand in the middle of it, where the container may have
//! printed a time of its own. A doubtful stamp is kept, so no text is ever taken for one and lost.

use bollard::container::LogOutput;

use crate::overlap::{Fingerprint, Nanos, leading_stamp};

pub(super) const SOURCES: [&str; 2] = ["stdout", "stderr"];
const SHAPE: &[u8] = b"0000-00-00T00:00:00";
/// A fragment this long was cut by a full buffer. A pty's holds 4,095 bytes.
const FULL_BUFFER: usize = 4000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Frame<'a> {
    /// An index into [`SOURCES`].
    pub source: usize,
    /// Of its message, which unlike a stamp in the middle is certainly the daemon's.
    pub time: Nanos,
    pub own_time: Nanos,
    /// Its stamp, if that may be the container's own text.
    pub doubtful: &'a [u8],
    pub text: &'a [u8],
}

impl Frame<'_> {
    pub fn mark(&self) -> Fingerprint {
        Fingerprint::new(self.time, &[SOURCES[self.source].as_bytes(), self.text])
    }
}

/// None for what is no log: the daemon's own complaint, or a frame that was cut short.
pub(super) fn split(message: &LogOutput, has_tty: bool) -> Option<Vec<Frame<'_>>> {
    let (source, bytes) = match message {
        LogOutput::StdOut { message } => (0, message),
        LogOutput::StdErr { message } => (1, message),
        LogOutput::Console { message } if has_tty => (0, message),
        _ => return None,
    };
    let (time, len) = stamp(bytes)?;
    let mut frames = Vec::new();
    let mut last = Frame { source, time, own_time: time, doubtful: &[], text: &bytes[len..] };
    while let Some((start, own_time, len)) = has_tty.then(|| next_stamp(&last)).flatten() {
        let (text, rest) = last.text.split_at(start);
        let is_sure =
            text.len() >= FULL_BUFFER || text.last().is_some_and(u8::is_ascii_alphanumeric);
        let doubtful = if is_sure { &[] } else { &rest[..len] };
        frames.push(Frame { text, ..last });
        last = Frame { source, time, own_time, doubtful, text: &rest[len..] };
    }
    frames.push(last);
    Some(frames)
}

/// Where the next stamp starts, its time and its length. No fragment is empty, and on a tty times
/// do not step back.
fn next_stamp(frame: &Frame<'_>) -> Option<(usize, Nanos, usize)> {
    let starts = memchr::memchr_iter(b'T', frame.text).filter_map(|at| at.checked_sub(10));
    starts.filter(|&start| start > 0).find_map(|start| {
        let (time, len) = stamp(&frame.text[start..])?;
        (time >= frame.time).then_some((start, time, len))
    })
}

/// Only in the daemon's own shape, since it is also looked for in the middle of a container's text.
fn stamp(bytes: &[u8]) -> Option<(Nanos, usize)> {
    let fits = |(byte, shape): (&u8, &u8)| byte == shape || *shape == b'0' && byte.is_ascii_digit();
    bytes.iter().zip(SHAPE).all(fits).then(|| leading_stamp(bytes))?
}
