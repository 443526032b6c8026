//! A line, an event or a gap that a collector owns until it is stored.

use tailspool_intake::Imported;
use tailspool_journal::{GapReason, Kind, Level, Micros, now};
use tailspool_parse::events::{Event, Subject};

use crate::overlap::Nanos;

/// A record, not yet masked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub time: Micros,
    pub source: String,
    pub kind: Kind,
    pub level: Option<Level>,
    pub text: Vec<u8>,
    pub ending: Ending,
    pub fields: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "docker"), allow(dead_code))]
pub enum Ending {
    Newline,
    /// The source's next item is more of this line.
    GoesOn,
    /// No newline came, and no more of this line will.
    Cut,
}

impl Item {
    pub fn new(time: Micros, source: &str, kind: Kind, text: impl Into<Vec<u8>>) -> Self {
        let (source, text) = (source.into(), text.into());
        Self { time, source, kind, level: None, text, ending: Ending::Newline, fields: Vec::new() }
    }

    pub fn gap(source: &str, text: impl Into<Vec<u8>>) -> Self {
        Self::new(now(), source, Kind::Gap { reason: GapReason::SourceLost, lost: None }, text)
    }

    pub fn event(
        source: &str,
        event: &Event,
        subject: &Subject,
        level: Level,
        text: String,
    ) -> Self {
        let item = Self::new(now(), source, event.kind(), text);
        Self { level: Some(level), fields: event.fields(subject), ..item }
    }

    /// With the source's own time, if that is known.
    #[cfg_attr(not(any(feature = "docker", feature = "kubernetes")), allow(dead_code))]
    pub fn at(self, time: Option<Nanos>) -> Self {
        Self { time: time.map_or(self.time, |time| time.div_euclid(1000)), ..self }
    }

    pub fn imported(&self) -> Imported<'_> {
        let partial = self.ending != Ending::Newline;
        let line = Imported::line(self.time, &self.source, &self.text);
        let (kind, level, fields) = (&self.kind, self.level, &self.fields[..]);
        Imported { kind, level, fields, partial, settle: partial, ..line }
    }
}
