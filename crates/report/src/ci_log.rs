//! Lines of text for a CI job's log, none of which can act as a command.

use std::io;

use tailspool_parse::ci_commands::defuse;

/// A pipe takes this much in one piece, so no other writer's line can cut one of ours in two.
const ATOMIC_BYTES: usize = 4096;
/// A longer line is broken. The rest is room for backslashes.
const MAX_LINE_BYTES: usize = 3000;
/// How a row is wiped that is drawn again.
const REDRAW: &str = "\r\x1b[K";

/// Writes the whole lines of `text`, which is for a screen, and leaves the rest in it.
pub fn write_ci_lines(
    text: &mut Vec<u8>,
    newline: &str,
    mut write: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut end = memchr::memrchr(b'\n', text).map_or(0, |at| at + 1);
    if text.len() - end > MAX_LINE_BYTES {
        end = text.len();
    }
    let lines = String::from_utf8_lossy(&text[..end]).replace(REDRAW, "\n");
    text.drain(..end);
    let mut chunk = String::new();
    for line in lines.split_terminator(['\n', '\r', '\u{2028}', '\u{2029}']).flat_map(broken) {
        let line = defuse(line);
        if chunk.len() + line.len() + newline.len() > ATOMIC_BYTES {
            write(chunk.as_bytes())?;
            chunk.clear();
        }
        chunk.extend([&line, newline]);
    }
    write(chunk.as_bytes())
}

/// At a space if there is one, and never within a colour's code.
fn broken(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(line);
    std::iter::from_fn(move || {
        let line = rest.take()?;
        if line.len() <= MAX_LINE_BYTES {
            return Some(line);
        }
        let most = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
        let at = most.rfind([' ', '\x1b']).filter(|&at| at > MAX_LINE_BYTES / 2);
        let (start, after) = line.split_at(at.unwrap_or(most.len()));
        rest = Some(after);
        Some(start)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(text: &str) -> (String, String) {
        let (mut text, mut out) = (Vec::from(text), Vec::new());
        write_ci_lines(&mut text, "\n", |lines| io::Write::write_all(&mut out, lines)).unwrap();
        (String::from_utf8(out).unwrap(), String::from_utf8(text).unwrap())
    }

    #[test]
    fn half_a_line_waits_for_the_rest() {
        assert_eq!(written("a\n\n:"), ("a\n\n".into(), ":".into()));
    }

    #[test]
    fn whatever_breaks_a_line_starts_no_command() {
        let long = "x".repeat(MAX_LINE_BYTES);
        let (out, _) = written(&format!("{long}::a::\nb{REDRAW}::c::\u{2028}::d::\n"));
        assert_eq!(out, format!("{long}\n\\::a::\nb\n\\::c::\n\\::d::\n"));
    }
}
