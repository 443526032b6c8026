//! What must hold of any messages from a daemon, for the fuzzer.

use bollard::container::LogOutput;

use super::frames::split;
use super::lines::{LinePosition, Lines};

/// A NUL ends each message.
pub fn check(bytes: &[u8], has_tty: bool) {
    let mut lines = Lines::new(LinePosition::default());
    lines.has_tty = has_tty;
    lines.begin();
    for bytes in bytes.split(|&byte| byte == 0) {
        let message = bytes.to_vec().into();
        let message = match bytes.len() % 2 {
            _ if has_tty => LogOutput::Console { message },
            0 => LogOutput::StdOut { message },
            _ => LogOutput::StdErr { message },
        };
        let Some(frames) = split(&message, has_tty) else { continue };
        assert!(has_tty || frames.len() == 1);
        assert!(frames.last().is_some_and(|last| bytes.ends_with(last.text)), "the end is kept");
        frames.iter().for_each(|frame| lines.offer(frame));
    }
    lines.cut();
}
