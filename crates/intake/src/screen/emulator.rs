//! Draws output on a terminal, and shows a frame of it whenever something is about to be drawn over.
//!
//! No text leaves the screen unseen by scrolling. Frames before a redraw are paid for by the input, so
//! that the work stays linear in it.

use avt::ansi::{DecMode, EdScope, Function};
use avt::{Observation, Observer, Parser, Row, ScreenKind, Terminal};

use super::moves::MIN_COLUMNS;

/// For a recording, whose size is unknown. Its rows are made as they are needed.
const RECORDED_SIZE: (usize, usize) = (500, 200);
/// Rows that have scrolled off stay in a frame or so, for a secret that began in them.
const CONTEXT_ROWS: usize = 8;
const MAX_SCROLLED_ROWS: usize = 256;
/// A line that the terminal wraps is cut past this.
const MAX_LINE_BYTES: usize = 1 << 20;
/// A program that prints so many lines and nothing else has stopped drawing.
const PLAIN_LINES: usize = 100;
/// How many cells may be read for each byte of input, and saved up.
const CELLS_PER_BYTE: usize = 256;
const MAX_CREDIT: usize = 8 << 20;
/// Followed by `h` before a frame and by `l` after it. The terminal does not know it.
const FRAME_MARK: &str = "\x1b[?2026";

pub(super) type Show<'a> = &'a mut dyn FnMut(Frame);

/// The lines on the screen that are not blank, after those that have just scrolled off it.
#[derive(Default)]
pub(super) struct Frame {
    pub lines: Vec<FrameLine>,
    /// How many of the first have scrolled off, and how many of those no later frame has.
    pub gone: usize,
    pub forgotten: usize,
    /// Where a program would wrap its text.
    pub columns: usize,
    pub has_scrolled: bool,
    /// Its top may be the middle of something that was never shown.
    pub is_window: bool,
    /// The line with the cursor is being typed.
    pub is_editing: bool,
    /// All of it has gone out before.
    pub is_sent: bool,
}

/// Rows that the terminal wrapped are one line.
pub(super) struct FrameLine {
    pub text: String,
    /// No blank row parts it from the line before.
    pub adjoins: bool,
    pub has_cursor: bool,
}

#[derive(Clone)]
struct RowText {
    text: String,
    wraps: bool,
}

/// Rows that have left the top of the screen.
#[derive(Default)]
struct ScrolledOff {
    rows: Vec<RowText>,
    bytes: usize,
}

/// What the program has said of itself.
#[derive(Default)]
struct Habits {
    /// It has put the cursor elsewhere than at the start of its line.
    has_positioned: bool,
    is_editing: bool,
    is_mid_frame: bool,
    /// It has given up line editing or the other screen.
    has_left: bool,
    /// It ends lines with a return, so a newline alone may only mean to move down.
    writes_returns: bool,
    plain_lines: usize,
    /// The top and the bottom of its scrolling region.
    region: Option<(usize, usize)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LastStep {
    Print,
    /// From this column, and straight after text or not.
    Return {
        column: usize,
        follows_text: bool,
    },
    Newline,
    Other,
}

pub(super) struct Emulator {
    terminal: Terminal,
    parser: Parser,
    is_recording: bool,
    scrolled_off: ScrolledOff,
    habits: Habits,
    last_step: LastStep,
    /// How many columns and rows may have text.
    used: (usize, usize),
    /// Since the last frame.
    has_printed: bool,
    rows_scrolled: usize,
    credit: usize,
}

impl Emulator {
    pub fn new(size: Option<(usize, usize)>) -> Self {
        let (columns, rows) = size.unwrap_or((RECORDED_SIZE.0, 2));
        Self {
            terminal: Terminal::new(columns.max(1), rows.max(1)).expect("neither is zero"),
            parser: Parser::new(),
            is_recording: size.is_none(),
            scrolled_off: ScrolledOff::default(),
            habits: Habits::default(),
            last_step: LastStep::Other,
            used: (0, 0),
            has_printed: false,
            rows_scrolled: 0,
            credit: MAX_CREDIT,
        }
    }

    /// Draws lines that have gone out already.
    pub fn draw_sent(&mut self, lines: &[u8], show: Show<'_>) {
        self.draw(lines, &mut drop);
        (self.scrolled_off, self.habits) = Default::default();
        show(Frame { is_sent: true, ..self.frame() });
    }

    pub fn draw(&mut self, input: &[u8], show: Show<'_>) {
        self.credit = (self.credit + input.len() * CELLS_PER_BYTE).min(MAX_CREDIT);
        let text = String::from_utf8_lossy(input);
        let mut parser = std::mem::replace(&mut self.parser, Parser::new());
        for (index, mut part) in text.split(FRAME_MARK).enumerate() {
            if index > 0 {
                self.habits.is_mid_frame = false;
                self.habits.has_positioned = true;
                self.show_before_redraw(show);
                self.habits.is_mid_frame = part.starts_with('h');
                part = part.trim_start_matches('$').get(1..).unwrap_or_default();
            }
            parser.feed(part).for_each(|function| self.apply(function, show));
        }
        // A sequence without an end takes no more than the rest of its line.
        if !text.ends_with('\n') {
            self.parser = parser;
        } else if self.last_step != LastStep::Newline {
            self.apply(Function::Nel, show);
        }
    }

    pub fn resize(&mut self, size: (usize, usize), show: Show<'_>) {
        if size != self.terminal.size() {
            show(self.frame());
            self.terminal.resize_with(size.0, size.1, &mut self.scrolled_off);
            (self.used, self.habits.region) = (size, None);
        }
    }

    pub fn is_mid_frame(&self) -> bool {
        self.habits.is_mid_frame
    }

    /// Whether the program has gone back to printing lines, and is at the start of a new one.
    pub fn has_ended(&self) -> bool {
        let (habits, cursor) = (&self.habits, self.terminal.cursor());
        let prints_lines = !habits.has_positioned || habits.plain_lines >= PLAIN_LINES;
        let is_done = match self.last_step {
            LastStep::Newline => habits.has_left || prints_lines,
            LastStep::Return { .. } => habits.has_left,
            _ => false,
        };
        let is_drawing = habits.is_editing || habits.is_mid_frame || habits.region.is_some();
        let mut below = self.terminal.screen().visible_rows().take(self.used.1).skip(cursor.row);
        is_done
            && !is_drawing
            && !self.is_alternate()
            && cursor.visible
            && cursor.col == 0
            && below.all(|row| row.chars().take(self.used.0).all(|c| c == ' '))
    }

    pub fn frame(&mut self) -> Frame {
        let none = ScrolledOff::default();
        let off = if self.is_alternate() { &none } else { &self.scrolled_off };
        let visible = self.terminal.screen().visible_rows().take(self.used.1);
        let visible = visible.map(|row| RowText::of(row, self.used.0));
        let is_cut = off.bytes > MAX_LINE_BYTES;
        let context_start = off.rows.len().saturating_sub(CONTEXT_ROWS);
        let kept_from = match is_cut {
            true => off.rows.len(),
            false => off.start_of_line(context_start).max(off.start_of_short_lines()),
        };
        let cursor_row = off.rows.len() + self.terminal.cursor().row;
        let mut frame = Frame {
            columns: if self.is_recording { self.used.0 } else { self.terminal.size().0 },
            has_scrolled: self.rows_scrolled > 0,
            is_window: self.is_alternate(),
            is_editing: self.habits.is_editing,
            ..Frame::default()
        };
        let (mut text, mut first_row, mut adjoins) = (String::new(), 0, false);
        let blank = RowText { text: String::new(), wraps: false };
        for (index, row) in off.rows.iter().cloned().chain(visible).chain([blank]).enumerate() {
            text.push_str(&row.text);
            if row.wraps && !(is_cut && index + 1 == off.rows.len()) {
                continue;
            }
            text.truncate(text.trim_end().len());
            let is_blank = text.is_empty();
            if !is_blank {
                let has_cursor = (first_row..=index).contains(&cursor_row);
                frame.lines.push(FrameLine {
                    text: std::mem::take(&mut text),
                    adjoins,
                    has_cursor,
                });
                frame.gone += usize::from(index < off.rows.len());
                frame.forgotten += usize::from(index < kept_from);
            }
            (first_row, adjoins) = (index + 1, !is_blank);
        }
        self.scrolled_off.forget(kept_from);
        (self.has_printed, self.rows_scrolled) = (false, 0);
        frame
    }

    fn is_alternate(&self) -> bool {
        self.terminal.active_screen_kind() != ScreenKind::Primary
    }

    fn apply(&mut self, function: Function<'_>, show: Show<'_>) {
        let (cursor, last_step) = (self.terminal.cursor(), self.last_step);
        if !matches!(function, Function::Sgr(_) | Function::Osc(_)) {
            self.last_step = LastStep::Other;
        }
        if let LastStep::Return { column, follows_text } = last_step
            && matches!(function, Function::Print(_) | Function::El(_))
            && !(follows_text && self.wrap_like_editor(column, &function))
            && column > 0
        {
            self.habits.plain_lines = 0;
            self.show_before_redraw(show);
        }
        match function {
            Function::Print(text) => self.print(&text, show),
            Function::Cr => {
                let follows_text = last_step == LastStep::Print;
                self.last_step = LastStep::Return { column: cursor.col, follows_text };
                self.execute(function);
            }
            Function::Lf | Function::Nel => {
                self.habits.writes_returns |= matches!(last_step, LastStep::Return { .. });
                // A terminal's driver adds the return, unless it has been told not to.
                let is_bare = self.is_alternate() && self.habits.writes_returns;
                self.before_advancing(1, show);
                self.execute(if is_bare { function } else { Function::Nel });
                self.habits.plain_lines += 1;
                self.last_step = LastStep::Newline;
            }
            Function::Sgr(_) | Function::Osc(_) => {}
            Function::Bs | Function::Ht | Function::El(_) | Function::Cha(0 | 1) => {
                self.execute(function);
            }
            Function::Rep(count) => {
                self.execute(Function::Rep(count.min(super::MAX_COLUMNS as u16)));
                self.note_printed();
            }
            Function::Decset(ref modes) | Function::Decrst(ref modes) => {
                let is_set = matches!(function, Function::Decset(_));
                let modes = modes.as_slice().to_vec();
                self.change_modes(&modes, is_set, function, show);
            }
            _ => self.position(function, show),
        }
    }

    fn print(&mut self, mut text: &str, show: Show<'_>) {
        let columns = self.terminal.size().0;
        while !text.is_empty() {
            let row;
            (row, text) = text.split_at(text.ceil_char_boundary(columns));
            if self.terminal.cursor().col + row.len() > columns {
                self.before_advancing(1, show);
            }
            let before = self.terminal.cursor().col;
            self.execute(Function::Print(row.into()));
            if self.terminal.cursor().col <= before {
                self.used.0 = columns;
            }
            self.note_printed();
        }
        self.last_step = LastStep::Print;
    }

    fn note_printed(&mut self) {
        let cursor = self.terminal.cursor();
        self.used = (self.used.0.max(cursor.col), self.used.1.max(cursor.row + 1));
        self.has_printed = true;
    }

    fn change_modes(&mut self, modes: &[DecMode], on: bool, change: Function<'_>, show: Show<'_>) {
        if modes.contains(&DecMode::BracketedPaste) {
            (self.habits.is_editing, self.habits.has_left) = (on, !on);
        }
        let screens = [DecMode::AltScreenBuffer, DecMode::SaveCursorAltScreenBuffer];
        let switches = on != self.is_alternate() && modes.iter().any(|it| screens.contains(it));
        if !switches {
            return self.execute(change);
        }
        self.grow(RECORDED_SIZE.1);
        self.habits.is_mid_frame = false;
        self.show_before_redraw(show);
        self.execute(change);
        self.habits.has_left = !on;
        if !on && self.pay_for_frame() {
            show(Frame { is_sent: true, ..self.frame() });
        }
    }

    fn position(&mut self, function: Function<'_>, show: Show<'_>) {
        self.grow(RECORDED_SIZE.1);
        (self.habits.has_positioned, self.habits.plain_lines) = (true, 0);
        let (cursor, (columns, rows)) = (self.terminal.cursor(), self.terminal.size());
        let index = |number: u16| usize::from(number).saturating_sub(1);
        let goes_back = match function {
            Function::Cup(row, column) => (index(row), index(column)) < (cursor.row, cursor.col),
            Function::Vpa(row) => index(row) < cursor.row,
            Function::Cuu(_) | Function::Cpl(_) | Function::Decrc | Function::Scorc => true,
            Function::Ed(_) | Function::Ris | Function::Decstbm(..) | Function::Dl(_) => true,
            Function::Ri | Function::Il(_) | Function::Sd(_) => true,
            _ => false,
        };
        if goes_back {
            self.show_before_redraw(show);
        }
        match function {
            Function::Su(count) => self.before_scrolling(index(count) + 1, show),
            Function::Ri | Function::Il(_) | Function::Sd(_) => self.used.1 = rows,
            Function::Ich(_) => self.used.0 = columns,
            Function::Ris | Function::Decstr => self.habits.region = None,
            Function::Decstbm(top, bottom) => {
                let bottom = if bottom == 0 { rows - 1 } else { index(bottom).min(rows - 1) };
                self.habits.region = Some((index(top), bottom)).filter(|&it| it != (0, rows - 1));
            }
            // The terminal would scroll the screen off, as if it were finished.
            Function::Ed(EdScope::All | EdScope::ScrollAll) => {
                if !self.is_alternate() {
                    self.scrolled_off.detach(self.has_printed);
                }
                return self.terminal.execute(function);
            }
            _ => {}
        }
        self.execute(function);
    }

    fn execute(&mut self, function: Function<'_>) {
        self.terminal.execute_with(function, &mut self.scrolled_off);
    }

    /// The cursor is about to go down.
    fn before_advancing(&mut self, rows: usize, show: Show<'_>) {
        let row = self.terminal.cursor().row;
        if row + 1 == self.terminal.size().1 {
            self.grow(2 * (row + 1));
        }
        if row == self.region().1 {
            self.before_scrolling(rows, show);
        }
    }

    fn before_scrolling(&mut self, rows: usize, show: Show<'_>) {
        let (top, bottom) = self.region();
        let off = &self.scrolled_off;
        let is_due = if self.is_alternate() || top > 0 {
            // These rows are not handed to us as they leave.
            let has_room = self.rows_scrolled + rows <= bottom.saturating_sub(top) / 2;
            self.has_printed && (self.rows_scrolled == 0 || !has_room)
        } else {
            let is_whole = off.rows.last().is_some_and(|row| !row.wraps);
            off.rows.len() > MAX_SCROLLED_ROWS && is_whole || off.bytes > MAX_LINE_BYTES
        };
        if is_due {
            show(self.frame());
        }
        self.rows_scrolled += rows;
    }

    fn region(&self) -> (usize, usize) {
        self.habits.region.unwrap_or((0, self.terminal.size().1 - 1))
    }

    fn show_before_redraw(&mut self, show: Show<'_>) {
        if self.has_printed && !self.habits.is_mid_frame && self.pay_for_frame() {
            show(self.frame());
        }
    }

    fn pay_for_frame(&mut self) -> bool {
        let left = self.credit.checked_sub(self.used.0 * self.used.1 + self.scrolled_off.bytes);
        self.credit = left.unwrap_or(self.credit);
        left.is_some()
    }

    fn grow(&mut self, rows: usize) {
        let (size, rows) = (self.terminal.size(), rows.min(RECORDED_SIZE.1));
        if self.is_recording && rows > size.1 {
            self.terminal.resize_with(size.0, rows, &mut self.scrolled_off);
        }
    }

    /// A line editor wraps by printing one character too many, a return, and what belongs there. In a
    /// recording that tells the terminal's width. True if the return from `column` was such a one.
    fn wrap_like_editor(&mut self, column: usize, next: &Function<'_>) -> bool {
        if self.terminal.size().0 != RECORDED_SIZE.0 || !self.is_recording || column <= MIN_COLUMNS
        {
            return false;
        }
        let row = self.terminal.screen().row(self.terminal.cursor().row);
        let cells = Vec::from_iter(row.into_iter().flat_map(Row::cells).map(avt::Cell::char));
        let Some((&[first, .., last, extra], rest)) = cells.split_at_checked(column) else {
            return false;
        };
        let is_wrap = match next {
            Function::Print(text) if text.starts_with(first) => false,
            Function::Print(text) if self.habits.is_editing => {
                extra == ' ' || text.starts_with(extra)
            }
            Function::Print(_) => extra == ' ' && last != ' ' && !self.habits.has_positioned,
            _ => extra == ' ' && last != ' ' && self.habits.is_editing,
        };
        if !is_wrap || rest.iter().any(|&c| c != ' ') {
            return false;
        }
        let width = column - 1;
        self.grow(RECORDED_SIZE.1);
        self.execute(Function::Cha(column as u16));
        self.execute(Function::Print(" ".into()));
        self.execute(Function::Cr);
        self.terminal.resize_with(width, RECORDED_SIZE.1, &mut self.scrolled_off);
        self.execute(Function::Cha(width as u16));
        self.execute(Function::Print(format!("{last} ").into()));
        self.execute(Function::Cr);
        self.used = (width, RECORDED_SIZE.1);
        true
    }
}

impl RowText {
    fn of(row: &Row, used_columns: usize) -> Self {
        let spaced = row.chars().take(used_columns).map(|c| if c == '\u{a0}' { ' ' } else { c });
        let (mut text, wraps) = (String::from_iter(spaced), row.wraps_to_next());
        if !wraps {
            text.truncate(text.trim_end().len());
        }
        Self { text, wraps }
    }
}

impl ScrolledOff {
    fn start_of_line(&self, row: usize) -> usize {
        self.rows[..row].iter().rposition(|row| !row.wraps).map_or(0, |end| end + 1)
    }

    /// Past the last whole line that is too long to be worth keeping as context.
    fn start_of_short_lines(&self) -> usize {
        let is_long_end = |rows: &[RowText]| {
            rows.split_last()
                .is_some_and(|(last, rest)| !last.wraps && rest.iter().all(|it| it.wraps))
        };
        let window = 4 * CONTEXT_ROWS;
        self.rows.windows(window).rposition(is_long_end).map_or(0, |start| start + window)
    }

    /// No line goes on from these rows any more.
    fn detach(&mut self, may_be_unseen: bool) {
        self.forget(if may_be_unseen { 0 } else { self.rows.len() });
        self.rows.last_mut().into_iter().for_each(|row| row.wraps = false);
    }

    fn forget(&mut self, rows: usize) {
        self.bytes -= self.rows.drain(..rows).map(|row| row.text.len()).sum::<usize>();
    }
}

impl Observer for ScrolledOff {
    type Output = ();

    fn evicted(&mut self, _: &mut Observation<'_>, row: &Row) {
        let row = RowText::of(row, usize::MAX);
        self.bytes += row.text.len();
        self.rows.push(row);
    }

    fn end(&mut self, _: &mut Observation<'_>) {}
}
