//! A digest as text, and the search for the fullest one that fits.

use std::collections::HashMap;
use std::fmt::Write;

use tailspool_common::{counted, grouped};

use super::lines::DigestLine;
use super::{Digest, usual_width};

/// What the caller has to say around the lines.
pub struct Frame<'a> {
    /// The first sentence, such as `Exit status 1.` It may be empty.
    pub headline: &'a str,
    /// How many secrets were masked in the whole text.
    pub masked: u64,
    /// Why some or all of the text was not kept.
    pub trouble: Option<&'a str>,
    /// Words how to read on from the first record that is not shown whole. None if nothing was kept.
    pub read_on: &'a dyn Fn(u64) -> Option<String>,
}

/// The lines of a digest, and what they leave out.
#[derive(Default)]
struct Body {
    text: String,
    lines_left_out: u64,
    bytes_left_out: u64,
    shortened: u64,
    first_left_out: Option<u64>,
}

impl Digest {
    /// The fullest text whose `size` is within the budget. `size` measures all that will be sent,
    /// such as the JSON around the text. The result is empty if nothing at all fits.
    pub fn render(&self, frame: &Frame<'_>, size: impl Fn(&str) -> usize) -> String {
        let (order, essential) = self.by_priority();
        let findings = self.findings.ranked();
        let alike = findings.iter().map(|(_, found)| (found.line.index, found.alike)).collect();
        let text_with = |whole: usize, count: usize, width: usize| {
            let lines = order[..count].iter().enumerate().map(|(place, &line)| {
                let is_whole = place < whole && line.text.len <= self.budget / 2;
                (line, if is_whole { usize::MAX } else { width })
            });
            let body = self.body(lines.collect(), &alike);
            self.preface(frame, &body) + &body.text
        };
        let fits = |text: &str| size(text) <= self.budget;

        let usual = usual_width(self.budget);
        // A last line is often the verdict, so it is not shortened to make room for others.
        let whole = greatest(0, essential, |whole| fits(&text_with(whole, essential, usual)));
        let text = |count, width| text_with(whole.unwrap_or(0), count, width);
        let at_usual = greatest(essential, order.len(), |count| fits(&text(count, usual)));
        let narrowest = if at_usual.is_some() { usual } else { 0 };
        let counts = at_usual.into_iter().chain((0..=essential).rev());
        for count in counts {
            if let Some(width) = greatest(narrowest, self.budget, |width| fits(&text(count, width)))
            {
                return text(count, width);
            }
        }
        let preface = text(0, 0);
        let cut = |len| &preface[..preface.floor_char_boundary(len)];
        greatest(0, preface.len(), |len| fits(cut(len))).map_or("", cut).to_owned()
    }

    fn preface(&self, frame: &Frame<'_>, body: &Body) -> String {
        let mut text = format!("[tailspool] {}", frame.headline).trim_end().to_owned();
        let (lines, bytes) = (counted(self.lines, "line"), counted(self.bytes, "byte"));
        text += &format!(" This is a digest of {lines} ({bytes}), each after its sequence number.");
        text += &format!(" Left out: {}", counted(body.lines_left_out, "line"));
        if body.shortened > 0 {
            text += &format!(" and parts of {}", grouped(body.shortened));
        }
        text += &format!(" ({}). ", counted(body.bytes_left_out, "byte"));
        let warning = "masked as [redacted:KIND]; never write a mask back into a file.";
        text += &match frame.masked {
            0 => "Nothing was masked.".into(),
            1 => format!("1 secret was {warning}"),
            masked => format!("{} secrets were {warning}", grouped(masked)),
        };
        let rest = match (frame.trouble, (frame.read_on)(body.first_left_out.unwrap_or(1))) {
            (None, read_on) => read_on.unwrap_or_default(),
            (Some(cause), Some(how)) => format!("Some of the rest was not kept: {cause}. {how}"),
            (Some(cause), None) => format!("The rest was not kept: {cause}."),
        };
        format!("{text}\n[tailspool] {rest}\n")
    }

    /// Each line comes with its width.
    fn body(&self, mut lines: Vec<(&DigestLine, usize)>, alike: &HashMap<u64, u64>) -> Body {
        lines.sort_by_key(|(line, _)| line.index);
        let mut body = Body::default();
        let (mut index, mut offset, mut seq) = (0, 0, 1);
        for (line, width) in lines {
            body.leave_out(line.index - index, line.offset - offset, seq);
            body.show(line, width, alike.get(&line.index).copied().unwrap_or(0));
            (index, offset) = (line.index + line.count, line.offset + line.bytes);
            seq = line.last_seq + 1;
        }
        body.leave_out(self.lines - index, self.bytes - offset, seq);
        body
    }
}

impl Body {
    fn leave_out(&mut self, lines: u64, bytes: u64, seq: u64) {
        if lines > 0 {
            let _ = writeln!(self.text, "[... {} left out ...]", counted(lines, "line"));
            self.lines_left_out += lines;
            self.bytes_left_out += bytes;
            self.first_left_out.get_or_insert(seq);
        }
    }

    fn show(&mut self, line: &DigestLine, width: usize, alike: u64) {
        let _ = write!(self.text, "{}: ", line.seq);
        let left_out = line.text.write(width, line.seq, &mut self.text);
        self.text.push('\n');
        if left_out > 0 {
            self.shortened += line.count;
            // A cursor movement is shown as more spaces than it has bytes.
            self.bytes_left_out += (left_out * line.count).min(line.bytes);
            self.first_left_out.get_or_insert(line.seq);
        }
        if line.count > 1 {
            let _ = writeln!(self.text, "[repeated: {} times in a row]", grouped(line.count));
        }
        if alike > line.count {
            let _ = writeln!(self.text, "[the first of {} similar lines]", grouped(alike));
        }
    }
}

/// Size need not rise evenly, so this is the last number that was seen to fit.
fn greatest(least: usize, most: usize, fits: impl Fn(usize) -> bool) -> Option<usize> {
    if fits(most) {
        return Some(most);
    }
    let (mut best, mut too_great) = (fits(least).then_some(least)?, most);
    while best + 1 < too_great {
        let middle = best.midpoint(too_great);
        if fits(middle) { best = middle } else { too_great = middle }
    }
    Some(best)
}
