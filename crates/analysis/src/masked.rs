//! Counts the masker's markers, so a secret that was printed twice counts twice.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use tailspool_query::{OpenLines, SequencedRecord};

const MARKER: &[u8] = b"[redacted:";

#[derive(Clone, Default)]
pub(crate) struct MaskedSecrets {
    /// The ends of parts: a marker may go on in the next.
    ends: OpenLines<Vec<u8>>,
}

impl MaskedSecrets {
    #[inline]
    pub fn count_in(&mut self, entry: &SequencedRecord<'_>) -> u64 {
        static FINDER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(MARKER));
        let text = entry.record.text;
        let overlap = MARKER.len() - 1;
        let mut found = FINDER.find_iter(text).count();
        for (_, value) in entry.record.fields() {
            found += FINDER.find_iter(value.as_bytes()).count();
        }
        if let Some(mut seam) = self.ends.resume(entry) {
            seam.extend(text.iter().take(overlap));
            found += usize::from(FINDER.find(&seam).is_some());
        }
        if entry.record.partial {
            let end = &text[text.len().saturating_sub(overlap)..];
            self.ends.suspend(entry.seq, end.into(), overlap);
        }
        found as u64
    }
}
