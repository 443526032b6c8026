//! What the masker and a sandbox have left in the records.

use memchr::memmem::{self, Finder};
use tailspool_common::Recent;
use tailspool_journal::{Level, Record};
use tailspool_query::SequencedRecord;

use super::field;
use super::report::Count;

const MARKER: &[u8] = b"[redacted:";

/// Counts the masker's markers, so a secret that was printed twice counts twice.
pub(super) struct Masked {
    pub count: Option<Count>,
    marker: Finder<'static>,
    /// The ends of parts, by their sequence numbers: a marker may go on in the next.
    ends: Recent<Vec<u8>>,
}

impl Masked {
    pub fn new() -> Self {
        Self { count: None, marker: Finder::new(MARKER), ends: Recent::new(256) }
    }

    #[inline]
    pub fn take(&mut self, entry: &SequencedRecord<'_>) {
        let (text, short) = (entry.record.text, MARKER.len() - 1);
        let mut found = self.marker.find_iter(text).count();
        for (_, value) in entry.record.fields() {
            found += self.marker.find_iter(value.as_bytes()).count();
        }
        if let Some(mut seam) = entry.follows().and_then(|before| self.ends.remove(before)) {
            seam.extend(text.iter().take(short));
            found += usize::from(self.marker.find(&seam).is_some());
        }
        if entry.record.partial {
            self.ends.insert(entry.seq, text[text.len().saturating_sub(short)..].into(), 1);
        }
        Count::add(&mut self.count, found as u64, entry.seq);
    }
}

/// The host that an OpenShell policy decision refused. A line from a gateway has it as a field, and
/// one from a sandbox's own log file only in its text.
#[inline]
pub(super) fn denied_host<'a>(record: &Record<'a>) -> Option<&'a str> {
    if let Some(action) = field(record, "action") {
        let is_denial =
            ["DENIED", "BLOCKED", "deny"].iter().any(|it| action.eq_ignore_ascii_case(it));
        return field(record, "host").or(field(record, "dst_host")).filter(|_| is_denial);
    }
    if record.level < Some(Level::Warn) || record.content {
        return None;
    }
    let start = memmem::find(&record.text[..record.text.len().min(64)], b"OCSF")?;
    let text = str::from_utf8(&record.text[start..]).ok()?;
    let mut words = text.split_ascii_whitespace().skip(1);
    let (class, action) = (words.next()?, words.nth(1)?);
    let is_http = class.starts_with("HTTP:");
    // The agent chooses its program's path, which may hold an arrow of its own.
    let arrows = text.matches(" -> ").count();
    if !matches!(action, "DENIED" | "BLOCKED")
        || !is_http && !class.starts_with("NET:")
        || arrows > 1
    {
        return None;
    }
    if arrows == 1 {
        words.find(|word| *word == "->");
    }
    let destination = words.nth(usize::from(is_http))?;
    let authority = destination.split_once("://").map_or(destination, |(_, rest)| rest);
    let authority = authority.split(['/', '?', '#']).next()?.rsplit('@').next()?;
    let host = authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let host = host.map_or(authority, |(host, _)| host).trim_matches(['[', ']']);
    Some(host).filter(|host| !host.is_empty() && !host.contains('('))
}
