//! One record: a line, a part of a line, an event or a stored gap.

use std::time::{SystemTime, UNIX_EPOCH};

/// Microseconds since 1970, UTC. Time is data, never a position: it may repeat and step back.
pub type Micros = i64;

/// The most text in one record. A longer line is stored as parts.
pub const MAX_TEXT_BYTES: usize = 64 * 1024;

/// The length of `bytes` without a final character that has begun and not ended.
pub fn whole_characters(bytes: &[u8]) -> usize {
    let last_three = bytes.len().saturating_sub(3)..bytes.len();
    let cut_short = |&start: &usize| {
        str::from_utf8(&bytes[start..])
            .is_err_and(|e| e.valid_up_to() == 0 && e.error_len().is_none())
    };
    last_three.into_iter().find(cut_short).unwrap_or(bytes.len())
}

pub fn now() -> Micros {
    let since = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    Micros::try_from(since.as_micros()).unwrap_or(Micros::MAX)
}

/// The discriminants are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Trace = 1,
    Debug = 2,
    Info = 3,
    Warn = 4,
    Error = 5,
}

impl Level {
    pub const ALL: [Self; 5] = [Self::Trace, Self::Debug, Self::Info, Self::Warn, Self::Error];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Trace => "trace",
            Self::Debug => "debug",
            Self::Info => "info",
            Self::Warn => "warn",
            Self::Error => "error",
        }
    }

    pub fn code(level: Option<Self>) -> u8 {
        level.map_or(0, |level| level as u8)
    }

    pub fn from_code(code: u8) -> Option<Self> {
        Self::ALL.get(usize::from(code).wrapping_sub(1)).copied()
    }
}

/// The discriminants are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GapReason {
    Retention = 1,
    Damaged = 2,
    /// A writer died.
    Interrupted = 3,
    /// We could not write.
    Overflow = 4,
    /// The source dropped it, or may have.
    SourceLost = 5,
    /// Not the stream that the cursor knew.
    Replaced = 6,
}

impl GapReason {
    pub const ALL: [Self; 6] = [
        Self::Retention,
        Self::Damaged,
        Self::Interrupted,
        Self::Overflow,
        Self::SourceLost,
        Self::Replaced,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Retention => "retention",
            Self::Damaged => "damaged",
            Self::Interrupted => "interrupted",
            Self::Overflow => "overflow",
            Self::SourceLost => "source_lost",
            Self::Replaced => "replaced",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Line,
    Event { reason: String },
    Gap { reason: GapReason, lost: Option<u64> },
}

/// What only a few records have. A record without it is a line with no fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Detail {
    pub kind: Kind,
    pub fields: Vec<(String, String)>,
}

impl Detail {
    pub fn gap(reason: GapReason, lost: Option<u64>) -> Self {
        Self { kind: Kind::Gap { reason, lost }, fields: Vec::new() }
    }
}

/// Where the part before this one is. A block is built before its own sequence numbers are known,
/// so a link within it is a distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// This many records back.
    Back(u32),
    /// A record that was stored before this block was built.
    Seq(u64),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record<'a> {
    pub time: Micros,
    pub source: &'a str,
    /// The token that appended the record over the network.
    pub via: Option<&'a str>,
    pub level: Option<Level>,
    /// Conversation or tool output, which not every reader may see.
    pub content: bool,
    /// No newline followed the text.
    pub partial: bool,
    pub link: Option<Link>,
    /// Any bytes, without the final newline.
    pub text: &'a [u8],
    pub detail: Option<&'a Detail>,
}

impl<'a> Record<'a> {
    pub fn kind(&self) -> &'a Kind {
        self.detail.map_or(&Kind::Line, |detail| &detail.kind)
    }

    pub fn is_line(&self) -> bool {
        matches!(self.kind(), Kind::Line)
    }

    pub fn fields(&self) -> &'a [(String, String)] {
        self.detail.map_or(&[], |detail| &detail.fields)
    }

    /// The sequence number of the part before, given this record's own. It is always lower.
    pub fn continues(&self, seq: u64) -> Option<u64> {
        match self.link? {
            Link::Back(distance) => seq.checked_sub(distance.into()),
            Link::Seq(earlier) => Some(earlier),
        }
        .filter(|earlier| (1..seq).contains(earlier))
    }
}
