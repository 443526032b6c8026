//! What reading a session takes and gives, whether it is in a file or in a database.

use std::collections::HashSet;

use tailspool_common::key_of;
use tailspool_journal::Micros;
use tailspool_parse::agents::sessions::first_member;
use tailspool_parse::json::Json;

use super::checkpoint::{Cursor, Span};
use super::inventory::{Keeper, Session};
use super::{DAY, database, transcript};
use crate::Result;

/// Which lines are wanted. One without a time goes with the line before it.
#[derive(Default)]
pub(super) struct Filter {
    pub since: Micros,
    /// What runs have recorded.
    pub recorded: Vec<Span>,
    /// The ids of the lines that a fork may have copied.
    pub copied: HashSet<u64>,
}

pub(super) struct SessionLine<'a> {
    pub text: &'a [u8],
    pub time: Micros,
    pub form: Form,
    /// Reading on from here gives this line again.
    pub before: Cursor,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Whole,
    /// The next goes on from it.
    Partial,
    /// Its text says what could not be read.
    Lost,
}

pub(super) trait Sink {
    fn take(&mut self, lines: &[SessionLine<'_>]) -> Result<()>;

    /// The last read ended within a line. These are the bytes before that place, or none if the file
    /// has been written anew.
    fn resume_line(&mut self, _earlier: Option<&[u8]>) {}
}

pub(super) struct Reading<'a> {
    pub session: &'a Session,
    pub filter: &'a Filter,
    /// The writer is gone, so a line that it has not finished is taken as it is.
    pub is_last: bool,
}

impl Reading<'_> {
    /// After an error of the source, the cursor is still just past all that the sink has taken.
    pub fn read(&self, cursor: &mut Cursor, sink: &mut dyn Sink) -> Result<()> {
        if self.session.is_in_database {
            database::read(self, cursor, sink)
        } else {
            transcript::read(self, cursor, sink)
        }
    }

    pub fn wants(&self, time: Micros, cursor: &Cursor) -> bool {
        let is_recorded = self.filter.recorded.iter().any(|span| span.holds(time));
        time >= self.filter.since.max(cursor.floor) && !is_recorded
    }

    /// Judges a file's next line, and returns its time.
    pub fn judge(&self, line: &[u8], cursor: &mut Cursor) -> Micros {
        let line = Json::unchecked(line);
        let time = line_time(self.session.keeper, line);
        let is_wanted = match (time, cursor.is_keeping) {
            (None, Some(is_keeping)) => is_keeping,
            _ => self.wants(time.unwrap_or(self.session.created), cursor),
        };
        let is_kept = !self.is_copy(line, cursor) && is_wanted;
        cursor.is_keeping = Some(is_kept);
        let time = time.unwrap_or(cursor.latest.max(self.session.created));
        if is_kept {
            cursor.latest = cursor.latest.max(time);
        }
        time
    }

    fn is_copy(&self, line: Json<'_>, cursor: &mut Cursor) -> bool {
        if cursor.is_past_copy || self.filter.copied.is_empty() {
            return false;
        }
        let keeper = self.session.keeper;
        let Some(id) = line_id(keeper, line, Some(&self.session.id)) else { return false };
        let is_copy = self.filter.copied.contains(&id);
        cursor.is_past_copy = !is_copy && (keeper.sessions.prompt)(line).is_some();
        is_copy
    }
}

/// A time far ahead would stand for all later lines, so it counts as none.
pub(super) fn line_time(keeper: Keeper, line: Json<'_>) -> Option<Micros> {
    (keeper.sessions.time)(line).filter(|time| (1..tailspool_journal::now() + DAY).contains(time))
}

/// A header, which bears the session's id, has none.
pub(super) fn line_id(keeper: Keeper, line: Json<'_>, session_id: Option<&str>) -> Option<u64> {
    let id = first_member(line, keeper.sessions.copied_id?).word();
    (!id.is_empty() && Some(id) != session_id.map(str::as_bytes)).then(|| key_of(id))
}
