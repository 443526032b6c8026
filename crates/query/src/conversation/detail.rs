//! How much of each text a conversation keeps.

use tailspool_parse::json::Text;

/// Enough to see the next character after a bound.
const LOOK_AHEAD_BYTES: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Detail {
    /// Of a call's input, a result or a thought, and of a diff.
    pub text_bytes: usize,
    /// Of the end of a failed call's output.
    pub output_lines: usize,
    pub diff_lines: usize,
    pub diff_line_bytes: usize,
    /// A patch's hunks keep their `@@` lines.
    pub numbers_hunks: bool,
}

impl Detail {
    pub const BRIEF: Self = Self {
        text_bytes: 4096,
        output_lines: 10,
        diff_lines: 20,
        diff_line_bytes: 160,
        numbers_hunks: false,
    };
    pub const WHOLE: Self = Self {
        text_bytes: 512 * 1024,
        output_lines: usize::MAX,
        diff_lines: 10_000,
        diff_line_bytes: 64 * 1024,
        numbers_hunks: true,
    };

    pub fn excerpt(&self, text: &Text<'_>) -> String {
        text.decode(self.text_bytes).trim().into()
    }

    pub fn cuts(&self, text: &Text<'_>) -> bool {
        text.as_written().len() > self.text_bytes
            && text.decode(self.text_bytes + LOOK_AHEAD_BYTES).len() > self.text_bytes
    }

    /// The last lines, which are whole unless there is room for no line.
    pub fn end_of<'a>(&self, output: &'a str) -> &'a str {
        let earliest = output.ceil_char_boundary(output.len().saturating_sub(self.text_bytes));
        let breaks = output[earliest..].rmatch_indices('\n').take(self.output_lines);
        let (count, first) = breaks.fold((0, 0), |(count, _), (at, _)| (count + 1, at + 1));
        let is_all = earliest == 0 && count < self.output_lines;
        if is_all { output } else { &output[earliest + first..] }
    }
}

impl Default for Detail {
    fn default() -> Self {
        Self::BRIEF
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_an_output_is_its_last_whole_lines() {
        let detail = Detail { text_bytes: 8, output_lines: 2, ..Detail::BRIEF };
        for (output, end) in [
            ("", ""),
            ("a\nb", "a\nb"),
            ("a\nb\nc", "b\nc"),
            ("long line\nend", "end"),
            ("aéééé€", "éé€"),
        ] {
            assert_eq!(detail.end_of(output), end);
        }
    }
}
