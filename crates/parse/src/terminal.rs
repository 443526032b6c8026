//! Recorded text, made safe for a terminal, a line at a time.
//!
//! Nothing is passed through: the text is parsed, and only printable characters and the colours that
//! we rebuild ourselves come out. A line that was redrawn in place gives its last state.

use std::borrow::Cow;
use std::fmt::Write;

use anstyle_parse::{Params, Parser, Perform};

pub const RESET: &str = "\x1b[0m";
/// Past this, the start of a line is shown and forgotten.
const MAX_ROW_BYTES: usize = 64 * 1024;
const MAX_STYLE_BYTES: usize = 256;
const MAX_CURSOR_STEP: u16 = 256;

/// Text for one line of a message or a table: control characters become visible.
pub fn inert(text: &str) -> String {
    text.chars().map(visible).collect()
}

/// One line as a terminal would leave it, without colours. A byte that is not text becomes `?`, so
/// that lengths still count stored bytes.
pub fn plain(line: &[u8]) -> Cow<'_, str> {
    let harmless = |text: &&str| {
        // Without an early exit, the compiler tests many bytes at once.
        text.bytes().fold(true, |all, byte| all & (b' '..=b'~').contains(&byte))
            || text.chars().all(|c| c == '\t' || visible(c) == c)
    };
    if let Some(text) = str::from_utf8(line).ok().filter(harmless) {
        return text.into();
    }
    let (mut row, mut out) = (Row::new(false), Vec::new());
    row.feed(line, &mut out);
    row.show(&mut out);
    // A line too long to hold comes in showings, and a later one may begin by wiping the screen.
    let shown = String::from_utf8_lossy(&out).replace("\r\x1b[K", "");
    shown.replace(|c| matches!(c, '\u{2400}'..='\u{241f}' | '\u{fffd}'), "?").into()
}

/// Any text as one line of [`plain`] words, with single spaces between them.
pub fn one_line(text: &str) -> String {
    let mut words = String::with_capacity(text.len().min(256));
    for line in text.lines() {
        for word in plain(line.as_bytes()).split_whitespace() {
            words.extend((!words.is_empty()).then_some(' '));
            words.push_str(word);
        }
    }
    words
}

/// Text without its escape sequences, for a search: what was drawn over stays, and a move of the
/// cursor parts words. A sequence that does not end takes nothing with it.
pub fn without_sequences(text: Cow<'_, [u8]>) -> Cow<'_, [u8]> {
    let mut kept = Vec::new();
    let mut start = 0;
    for at in memchr::memchr_iter(0x1b, &text) {
        if at >= start {
            let (len, is_move) = sequence(&text[at..]).unwrap_or((1, true));
            kept.extend_from_slice(&text[start..at]);
            kept.extend(is_move.then_some(b' '));
            start = at + len;
        }
    }
    if start == 0 {
        return text;
    }
    kept.extend_from_slice(&text[start..]);
    kept.into()
}

/// The length of the sequence that `text` starts with, and whether it may move the cursor.
fn sequence(text: &[u8]) -> Option<(usize, bool)> {
    let find = |is_end: fn(u8) -> bool| (2..text.len()).find(|&at| is_end(text[at]));
    match *text.get(1)? {
        b'[' => {
            let end = find(|byte| !(0x20..0x40).contains(&byte))?;
            (0x40..0x7f).contains(&text[end]).then(|| (end + 1, !b"mKhl".contains(&text[end])))
        }
        b']' => {
            let end = find(|byte| byte < 0x20)?;
            let terminator =
                [&b"\x07"[..], b"\x1b\\"].into_iter().find(|it| text[end..].starts_with(it));
            Some((end + terminator?.len(), false))
        }
        b'(' | b')' if text.get(2)?.is_ascii_alphanumeric() => Some((3, false)),
        b'7' | b'8' | b'=' | b'>' | b'M' => Some((2, true)),
        _ => None,
    }
}

/// JSON lets DEL and the C1 controls stand as they are, and terminals obey some of them.
pub fn escape_controls(out: &mut Vec<u8>, start: usize) {
    if out[start..].iter().any(|byte| matches!(byte, 0x7f | 0xc2)) {
        let json = out.split_off(start);
        for c in String::from_utf8_lossy(&json).chars() {
            let text = if c.is_control() { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
            out.extend_from_slice(text.as_bytes());
        }
    }
}

fn visible(c: char) -> char {
    match c {
        '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(c)).unwrap_or('\u{fffd}'),
        // The C1 controls, and the overrides that make text read in another order than it has.
        '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => '\u{fffd}',
        _ => c,
    }
}

#[derive(Clone)]
pub struct Row {
    parser: Parser,
    state: RowState,
}

#[derive(Clone, Default)]
struct RowState {
    colour: bool,
    prefix: String,
    text: String,
    /// The colours in force.
    style: String,
    /// Where the last colour ends in `text`. A backspace stops there.
    styled_until: usize,
    /// The cursor went back to the start, so whatever is printed next replaces the text.
    returned: bool,
    /// How much of `text` is on the screen, after the prefix. None if not even that is.
    shown: Option<usize>,
    /// What is on the screen has been drawn over.
    outdated: bool,
}

impl Row {
    pub fn new(colour: bool) -> Self {
        Self { parser: Parser::default(), state: RowState { colour, ..RowState::default() } }
    }

    pub fn begin(&mut self, prefix: String, keep_style: bool) {
        if !keep_style {
            self.state.style.clear();
        }
        self.state.prefix = prefix;
        self.restart();
    }

    pub fn feed(&mut self, text: &[u8], out: &mut Vec<u8>) {
        for &byte in String::from_utf8_lossy(text).as_bytes() {
            if byte == b'\n' {
                // Only an event's text has one. What follows must not pass for a record of its own.
                self.end(out);
                self.state.prefix = "    ".into();
                self.restart();
                continue;
            }
            self.parser.advance(&mut self.state, byte);
            if self.state.text.len() > MAX_ROW_BYTES {
                self.show(out);
                self.state.text.clear();
                (self.state.shown, self.state.styled_until) = (Some(0), 0);
            }
        }
    }

    /// Leaves the terminal in its own colours, in case we are interrupted while waiting.
    pub fn show(&mut self, out: &mut Vec<u8>) {
        let state = &mut self.state;
        if std::mem::take(&mut state.outdated) && state.shown.take().is_some() {
            out.extend_from_slice(b"\r\x1b[K");
        }
        if state.shown.is_none() {
            out.extend_from_slice(state.prefix.as_bytes());
        }
        let new = &state.text[state.shown.unwrap_or(0)..];
        out.extend_from_slice(new.as_bytes());
        if !new.is_empty() && !state.style.is_empty() {
            out.extend_from_slice(RESET.as_bytes());
        }
        state.shown = Some(state.text.len());
    }

    pub fn end(&mut self, out: &mut Vec<u8>) {
        self.show(out);
        out.push(b'\n');
    }

    /// A new parser, so that a sequence without an end takes no more than the rest of its line.
    fn restart(&mut self) {
        self.parser = Parser::default();
        self.state.erase();
        (self.state.returned, self.state.shown, self.state.outdated) = (false, None, false);
    }
}

impl RowState {
    fn erase(&mut self) {
        self.text.clear();
        (self.styled_until, self.outdated) = (0, true);
    }

    /// What is added after the start of the text, or after a showing, needs its colours again.
    fn restate_style(&mut self) {
        if self.text.is_empty() || !self.outdated && self.shown == Some(self.text.len()) {
            self.text.push_str(&self.style);
            if !self.style.is_empty() {
                self.styled_until = self.text.len();
            }
        }
    }

    fn select_style(&mut self, params: &Params) {
        self.restate_style();
        let mut params = params.iter();
        while let Some(param) = params.next() {
            let mut codes = param.to_vec();
            match *param {
                // A colour from the palette, or red, green and blue.
                [38 | 48 | 58] => match params.next() {
                    Some(&[mode @ (2 | 5)]) => {
                        codes.push(mode);
                        let wanted = if mode == 5 { 1 } else { 3 };
                        codes.extend(params.by_ref().take(wanted).filter_map(<[u16]>::first));
                        if codes.len() != wanted + 2 {
                            return;
                        }
                    }
                    _ => return,
                },
                // Not blinking, hiding or fonts.
                [0..=4 | 7 | 9 | 21..=49 | 58 | 59 | 90..=107, ..] => {}
                _ => continue,
            }
            let separator = if param.len() > 1 { ":" } else { ";" };
            let codes: Vec<_> = codes.iter().map(u16::to_string).collect();
            let start = self.text.len();
            let _ = write!(self.text, "\x1b[{}m", codes.join(separator));
            if self.style.len() > MAX_STYLE_BYTES || *param == [0] {
                self.style.clear();
            }
            if *param != [0] {
                self.style.push_str(&self.text[start..]);
            }
            self.styled_until = self.text.len();
        }
    }
}

impl Perform for RowState {
    fn print(&mut self, c: char) {
        if std::mem::take(&mut self.returned) {
            self.erase();
        }
        self.restate_style();
        self.text.push(if c == '\t' { c } else { visible(c) });
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\r' => self.returned = true,
            b'\x08' if self.text.len() > self.styled_until => {
                self.text.pop();
                self.outdated |= self.shown > Some(self.text.len());
            }
            // Backspace, bell, and the switches of character set.
            b'\x08' | b'\x07' | b'\x0e' | b'\x0f' => {}
            _ => self.print(byte.into()),
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], ignore: bool, action: u8) {
        let first = params.iter().next().and_then(<[u16]>::first).copied().unwrap_or(0);
        match action {
            _ if ignore || !intermediates.is_empty() => {}
            b'm' if self.colour => self.select_style(params),
            b'G' if first <= 1 => self.returned = true,
            b'K' if first > 0 || self.returned => self.erase(),
            b'C' => (0..first.clamp(1, MAX_CURSOR_STEP)).for_each(|_| self.print(' ')),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each part is fed and then shown, as by a follower.
    fn follow(parts: &[&[u8]], colour: bool) -> String {
        let (mut row, mut out) = (Row::new(colour), Vec::new());
        row.begin(String::new(), false);
        for part in parts {
            row.feed(part, &mut out);
            row.show(&mut out);
        }
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn colours_stay_and_end_with_their_line() {
        assert_eq!(follow(&[b"\x1b[1;31mred\x1b[m."], true), "\x1b[1m\x1b[31mred\x1b[0m.");
        assert_eq!(follow(&[b"\x1b[38;5;8;8;5mopen"], true), "\x1b[38;5;8mopen\x1b[0m");
        assert_eq!(follow(&[b"\x1b[31ma", b"b"], true), "\x1b[31ma\x1b[0m\x1b[31mb\x1b[0m");
        assert_eq!(follow(&[b"\x1b[1;31mred\x1b[0m"], false), "red");
    }

    #[test]
    fn a_redrawn_line_gives_its_last_state() {
        assert_eq!(follow(&[b"10%\r50%\r100%\r"], true), "100%");
        assert_eq!(follow(&[b"a\x1b[2K\x1b[1Gb\x08c"], true), "c");
        assert_eq!(follow(&[b"10%", b"\r50%", b"!"], true), "10%\r\x1b[K50%!");
    }

    #[test]
    fn whatever_comes_in_only_text_and_colours_come_out() {
        let pieces: Vec<&[u8]> = b"\x1b|\x1b[|\x1b]|\x1bP|0|;|:|38|5|2|52|m|J|K|?|\x07|\x08|\r|\0|\xc2\x9b|\x9b|\xc3\xa9|x"
            .split(|&byte| byte == b'|')
            .collect();
        let ours =
            regex_automata::meta::Regex::new(r"^(?:\P{Cc}|\x1b\[[0-9;:]+m|\r\x1b\[K)*$").unwrap();
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let parts = [(); 3].map(|()| {
                (0..rng.usize(..8))
                    .flat_map(|_| pieces[rng.usize(..pieces.len())])
                    .copied()
                    .collect::<Vec<_>>()
            });
            let shown = follow(&[&parts[0], &parts[1], &parts[2]], true);
            assert!(ours.is_match(&shown), "{parts:?} gave {shown:?}");
        }
    }
}
