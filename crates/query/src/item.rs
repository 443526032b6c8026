//! What a reader yields.

use tailspool_journal::{Kind, Loss, Record};

use crate::Result;

/// Yields a stream's items, oldest first. Looking and taking are apart, so that a cursor stands
/// exactly after what was delivered, whatever stopped the delivery.
pub trait Reader {
    /// The next item, or none at the end of what the last refresh saw.
    fn peek(&mut self) -> Result<Option<Item<'_>>>;

    /// Moves past the item that was peeked.
    fn advance(&mut self);

    /// Moves past the start of its text only.
    fn advance_within(&mut self, len: usize);

    /// Moves past as many whole lines without fields as it can hand over at once, and returns their
    /// text with its newlines. That may be none: it is only a shortcut for `peek` and `advance`.
    fn take_plain_lines(&mut self) -> &[u8] {
        &[]
    }

    /// Takes in what has been appended.
    fn refresh(&mut self) -> Result<()>;

    /// Lets go of its files, and of all but about `keep_bytes` of the records ahead. It yields the
    /// same afterwards.
    fn suspend(&mut self, _keep_bytes: usize) {}

    /// Whether the last peek found nothing only because its time was up: there is more to look at.
    fn is_paused(&self) -> bool {
        false
    }

    /// Whether a writer had the stream open at the last refresh.
    fn is_live(&self) -> bool;

    /// Resumes after the last item that was moved past.
    fn cursor(&self) -> String;
}

#[derive(Clone, Copy, Debug)]
pub enum Item<'a> {
    /// A line, an event, or a gap that a writer stored.
    Record(SequencedRecord<'a>),
    /// A gap that the reader found.
    Gap(Loss),
    /// This many records of content, which the reader may not see.
    Withheld(u64),
}

#[derive(Clone, Copy, Debug)]
pub struct SequencedRecord<'a> {
    pub seq: u64,
    pub record: Record<'a>,
    /// If this is only a piece of the record, where in its text the piece starts.
    pub offset: Option<u32>,
    /// A search with context left out records between the last item and this one.
    pub detached: bool,
}

impl Item<'_> {
    pub fn is_line(&self) -> bool {
        matches!(self, Self::Record(entry) if entry.record.is_line())
    }

    pub fn loss(&self) -> Option<Loss> {
        match self {
            Self::Gap(loss) => Some(*loss),
            Self::Withheld(_) => None,
            Self::Record(entry) => match *entry.record.kind() {
                Kind::Gap { reason, lost } => Some(Loss { reason, lost }),
                _ => None,
            },
        }
    }
}

impl<'a> SequencedRecord<'a> {
    /// All of a record, and no piece of one.
    #[inline]
    pub fn whole(seq: u64, record: Record<'a>) -> Self {
        Self { seq, record, offset: None, detached: false }
    }

    /// The piece that holds the first `len` bytes of the text.
    pub(crate) fn head(mut self, len: usize) -> Self {
        self.record.text = &self.record.text[..len];
        self.record.partial = true;
        self.offset = self.offset.or(Some(0));
        self
    }

    /// The piece that holds the text from `start` on.
    #[must_use]
    pub fn tail(mut self, start: usize) -> Self {
        self.record.text = &self.record.text[start..];
        self.offset = Some(self.offset.unwrap_or(0) + start as u32);
        self
    }
}
