//! Reads sessions from an agent's SQLite database.
//!
//! It writes nothing, and makes no file beside the database. A connection lasts for one short query,
//! so that it keeps the agent from neither a write nor a checkpoint.

use std::fmt::Write;
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Row};
use tailspool_journal::Micros;
use tailspool_parse::agents::sessions::Description;

use super::checkpoint::Cursor;
use super::inventory::{Keeper, Session};
use super::lines::{Form, Reading, SessionLine, Sink};
use super::walk;
use crate::{Error, Result};

const PAGE_ROWS: usize = 128;
const MAX_UNPACKED_BYTES: u64 = 16 << 20;
/// When this many rows have followed one that is not final, it is no longer waited for.
const MAX_ROWS_AHEAD: usize = 1024;
const BUSY_TIMEOUT: Duration = Duration::from_millis(500);
const TRIES: usize = 3;

struct SessionRow {
    ordinal: u64,
    time: Micros,
    is_final: bool,
    line: Option<(Vec<u8>, Form)>,
}

pub(super) fn sessions(keeper: Keeper, path: &Path, since: Micros) -> Result<Vec<Session>> {
    let Some(queries) = keeper.sessions.queries else { return Ok(Vec::new()) };
    let session = |row: &Row<'_>| {
        let id: String = row.get(0)?;
        let created = row.get::<_, i64>(3)?.saturating_mul(1000);
        Ok(Session {
            keeper,
            path: path.to_owned(),
            is_in_database: true,
            source: id.clone(),
            id,
            description: Description {
                parent: row.get(1)?,
                directory: row.get(2)?,
                ..Description::default()
            },
            created,
            earliest: created,
            origin: None,
            born: None,
            modified: row.get::<_, i64>(4)?.saturating_mul(1000),
            version: row.get::<_, i64>(5)?.cast_unsigned(),
            bytes: 0,
        })
    };
    query(path, |connection| {
        connection.prepare(queries.sessions)?.query_map([since / 1000], session)?.collect()
    })
}

pub(super) fn read(reading: &Reading<'_>, cursor: &mut Cursor, sink: &mut dyn Sink) -> Result<()> {
    let (mut from, mut is_waiting) = (cursor.offset, false);
    loop {
        let rows = page(reading.session, from)?;
        let mut lines = Vec::new();
        for row in &rows {
            let before = cursor.clone();
            let mark = row.ordinal * 2 + u64::from(row.is_final);
            let line = row.line.as_ref().filter(|_| !cursor.rows_ahead.contains(&mark));
            from = row.ordinal + 1;
            is_waiting = (is_waiting || !row.is_final) && cursor.rows_ahead.len() < MAX_ROWS_AHEAD;
            if is_waiting {
                cursor.rows_ahead.extend(line.map(|_| mark));
            } else {
                cursor.offset = from;
                cursor.rows_ahead.retain(|mark| mark / 2 >= from);
            }
            if let Some((text, form)) = line.filter(|_| reading.wants(row.time, cursor)) {
                cursor.latest = cursor.latest.max(row.time);
                lines.push(SessionLine { text, time: row.time, form: *form, before });
            }
        }
        sink.take(&lines)?;
        if rows.len() < PAGE_ROWS {
            return Ok(());
        }
    }
}

fn page(session: &Session, from: u64) -> Result<Vec<SessionRow>> {
    let texts = session.keeper.sessions.queries.map_or(&[][..], |queries| queries.rows);
    let session_row = |row: &Row<'_>| {
        Ok(SessionRow {
            ordinal: row.get::<_, i64>(0)?.max(0).cast_unsigned(),
            time: row.get::<_, i64>(1)?.saturating_mul(1000),
            is_final: row.get(2)?,
            line: line_of(row.get_ref(3)?),
        })
    };
    query(&session.path, |connection| {
        let prepared = texts.iter().map(|text| connection.prepare(text)).reduce(|a, b| a.or(b));
        let mut statement = prepared.unwrap_or(Err(rusqlite::Error::InvalidQuery))?;
        let parameters = (&session.id, from.cast_signed(), PAGE_ROWS as i64);
        statement.query_map(parameters, session_row)?.collect()
    })
}

fn line_of(value: ValueRef<'_>) -> Option<(Vec<u8>, Form)> {
    let mut text = Vec::new();
    match value {
        ValueRef::Text(plain) => text.extend(plain),
        ValueRef::Blob(packed) => {
            let unpacked = zstd::Decoder::new(packed)
                .and_then(|decoder| decoder.take(MAX_UNPACKED_BYTES).read_to_end(&mut text));
            if !unpacked.is_ok_and(|len| (1..MAX_UNPACKED_BYTES).contains(&(len as u64))) {
                return Some((b"a row of the session cannot be unpacked".into(), Form::Lost));
            }
        }
        _ => return None,
    }
    // In JSON a newline can only be layout.
    text.iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b' ');
    Some((text, Form::Whole))
}

/// Where SQLite keeps what has not been moved into the database yet, or the index of that.
fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned()).into_os_string();
    name.push(suffix);
    name.into()
}

fn query<T>(path: &Path, ask: impl Fn(&Connection) -> rusqlite::Result<T>) -> Result<T> {
    let version = || fs::metadata(path).ok().as_ref().map(walk::version);
    let mut cause = String::new();
    for _ in 0..TRIES {
        // Even a reader makes a log and its index if they are missing. But then nobody has the
        // database open, so it can be read without locks, provided that it stays as it is.
        let is_logged = fs::metadata(beside(path, "-wal"))
            .is_ok_and(|log| log.len() > 0 || beside(path, "-shm").exists());
        let before = version();
        match connect(path, is_logged).and_then(|connection| ask(&connection)) {
            _ if !is_logged && version() != before => cause = "it keeps changing".into(),
            Ok(answer) => return Ok(answer),
            Err(rusqlite::Error::SqlInputError { msg, .. }) => cause = msg,
            Err(error) => cause = error.to_string(),
        }
    }
    Err(Error::Source(format!("{} cannot be understood: {cause}", path.display())))
}

fn connect(path: &Path, is_logged: bool) -> rusqlite::Result<Connection> {
    let mut uri = String::from("file:");
    for byte in path.as_os_str().as_bytes() {
        let _ = write!(uri, "%{byte:02x}");
    }
    uri += if is_logged { "?readonly_shm=1" } else { "?immutable=1" };
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
        | OpenFlags::SQLITE_OPEN_URI
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(uri, flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // A temporary file would hold text that has not been masked.
    connection.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA trusted_schema = OFF")?;
    Ok(connection)
}
