//! Reads again what lies before a cursor, to get back what only memory had: the fragments of a line
//! that has not ended, and the masker's idea of what it is in the middle of.

use std::io;

use super::content::Content;
use super::format::{Format, Shape, hole_len};
use super::mark::{Cursor, Open, PRINT_LEN};
use super::member::Member;
use super::split::{Lines, Splitter, Tail};

/// Reaches past one whole entry of a container's, which holds up to 16 KiB.
const CONTEXT_LEN: u64 = 40 * 1024;

#[derive(Default)]
pub(super) struct Lookback {
    format: Format,
    pub splitter: Splitter,
    /// By lane: the last of what has been stored, with its newlines.
    pub said: [Vec<u8>; 3],
}

impl Lookback {
    /// For the last of `members`.
    pub fn of(members: &mut [Member], format: Format) -> io::Result<Self> {
        let (mut lookback, mut open) = (Self { format, ..Self::default() }, Open::Nothing);
        if let [.., earlier, member] = members
            && member.mark.cursor.offset < CONTEXT_LEN
            && earlier.is_complete()
            && earlier.open()?
            && let Some(content) = &mut earlier.content
            // Reaching the end of a gzipped file is slow.
            && (!content.is_packed || member.mark.cursor.offset == 0)
        {
            let at = lookback.replay(content, earlier.mark.cursor, open, Tail::End)?;
            open = if matches!(at.open, Open::Cri { .. }) { at.open } else { open };
            content.rest();
        }
        if let [.., Member { mark, content: Some(content), .. }] = members
            && mark.cursor.offset > 0
        {
            lookback.replay(content, mark.cursor, open, Tail::Cut)?;
        }
        Ok(lookback)
    }

    fn replay(
        &mut self,
        content: &mut Content,
        to: Cursor,
        open_at_start: Open,
        tail: Tail,
    ) -> io::Result<Cursor> {
        let shape = Shape::of(&content.bytes(0, PRINT_LEN)?, self.format);
        let held_from = to.held.map(|back| to.offset - u64::from(back));
        let unstored = held_from[0].min(held_from[1]);
        // Even, for UTF-16.
        let from = unstored.saturating_sub(CONTEXT_LEN) & !1;
        let bytes = content.bytes(from, (to.offset - from) as usize)?;
        let stored = &bytes[..bytes.len().min((unstored - from) as usize)];
        let (skipped, open) = match (hole_len(stored), shape.encoding.find_newline(stored)) {
            (hole @ 1.., _) => (hole, Open::Nothing),
            _ if from == 0 => (0, open_at_start),
            (_, Some(len)) if shape.format != Format::Text => {
                (len + shape.encoding.unit_len(), Open::Nothing)
            }
            _ if unstored == to.offset => {
                (0, if to.open == Open::Nothing { Open::Text } else { to.open })
            }
            _ => (stored.len(), Open::Nothing),
        };
        let offset = from + skipped as u64;
        let mut lines = Lines::starting(Cursor { offset, open, ..Cursor::default() });
        self.splitter.stored_before = held_from;
        self.splitter.split(&bytes[skipped..], shape, tail, &mut lines);
        self.splitter.stored_before = [0, 0];
        for line in lines.lines {
            let said = &mut self.said[usize::from(line.lane)];
            said.extend_from_slice(&lines.text[line.text]);
            said.extend((!line.partial).then_some(b'\n'));
        }
        Ok(lines.at)
    }
}
