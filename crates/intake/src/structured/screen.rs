//! Finds the few fields that masking could change, with one search over all of them.
//!
//! Each field is shown to the masker in each form that [`Rules::mask_field`] uses. One that comes
//! back altered is only a suspect, since its neighbours may be the cause: it is masked again alone.

use tailspool_mask::Rules;

use super::Entries;

#[derive(Default)]
pub(super) struct Screen {
    text: Vec<u8>,
    /// Where each showing ends in `text`.
    ends: Vec<usize>,
    /// For each pair, its showing. A span's fields repeat in entry after entry, and share one.
    showings: Vec<usize>,
    /// By showing. Empty if none is.
    altered: Vec<bool>,
}

impl Screen {
    pub fn search(&mut self, entries: &Entries, rules: &Rules) {
        self.text.clear();
        self.ends.clear();
        self.showings.clear();
        self.altered.clear();
        let mut before = 0..0;
        for head in &entries.heads {
            for index in head.pairs.clone() {
                let pair = entries.pair(index);
                let showing = match before.next().filter(|&same| entries.pair(same) == pair) {
                    Some(same) => self.showings[same],
                    None => self.show(pair),
                };
                self.showings.push(showing);
            }
            before = head.pairs.clone();
        }

        let masked = rules.mask(&self.text);
        if masked != self.text {
            let (mut start, mut rest) = (0, &masked[..]);
            for &end in &self.ends {
                let shown = &self.text[start..end - 1];
                self.altered.push(take_lines_like(shown, &mut rest) != shown);
                start = end;
            }
        }
    }

    pub fn suspects(&self, pair: usize) -> bool {
        self.altered.get(self.showings[pair]) == Some(&true)
    }

    fn show(&mut self, (key, value): (&str, &str)) -> usize {
        for (before, word) in [(b'{', key), (b':', value)] {
            self.text.push(before);
            // A string into memory: this cannot fail.
            let _ = serde_json::to_writer(&mut self.text, word);
        }
        self.text.extend_from_slice(b"}\n");
        if value.starts_with("[\"") {
            self.text.push(b'{');
            let _ = serde_json::to_writer(&mut self.text, key);
            self.text.extend([":", value, "}\n"].into_iter().flat_map(str::bytes));
        }
        self.text.extend_from_slice(value.as_bytes());
        self.text.push(b'\n');
        self.ends.push(self.text.len());
        self.ends.len() - 1
    }
}

/// Takes from `masked` what has become of `original` and the newline after it. Masking keeps every
/// newline.
pub(super) fn take_lines_like<'a>(original: &[u8], masked: &mut &'a [u8]) -> &'a [u8] {
    let inner = memchr::memchr_iter(b'\n', original).count();
    let end = memchr::memchr_iter(b'\n', masked).nth(inner).unwrap_or(masked.len());
    let (taken, rest) = masked.split_at(end);
    *masked = rest.get(1..).unwrap_or_default();
    taken
}
