//! Counts the masker's markers, so a secret that was printed twice counts twice.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use tailspool_mask::MARKER_OPENING;
use tailspool_query::{OpenLines, Preview, SequencedRecord};

pub(crate) static MARKER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(MARKER_OPENING));

#[derive(Clone, Default)]
pub(crate) struct MaskedSecrets {
    /// The ends of parts: a marker may go on in the next.
    ends: OpenLines<Vec<u8>>,
}

impl MaskedSecrets {
    #[inline]
    pub fn count_in(&mut self, entry: &SequencedRecord<'_>, preview: Option<Preview<'_>>) -> u64 {
        let text = entry.record.text;
        let overlap = MARKER_OPENING.len() - 1;
        let mut found = preview.map_or_else(|| MARKER.find_iter(text).count(), |it| it.count);
        for (_, value) in entry.record.fields() {
            found += MARKER.find_iter(value.as_bytes()).count();
        }
        if let Some(mut seam) = self.ends.resume(entry) {
            seam.extend(text.iter().take(overlap));
            found += usize::from(MARKER.find(&seam).is_some());
        }
        if entry.record.partial {
            let end = &text[text.len().saturating_sub(overlap)..];
            self.ends.suspend(entry.seq, end.into(), overlap);
        }
        found as u64
    }
}
