//! A stream as plain text files, rotated by day and by size.
//!
//! The files are a view of the journal, so they hold only what is masked, and a slow or failing
//! directory holds up no writer. Each pass locks the bookmark, cuts off what a killed pass wrote
//! beyond it, and writes on from there. Any number of processes can therefore take turns, and each
//! record is written once. Lines are synced before the bookmark passes them.

mod bookmark;
mod follower;
mod line;
mod names;
mod open_file;

use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use tailspool_journal::{Micros, Position, Store, StreamName, now};
use tailspool_query::{Filter, Item, Range, Reader, Result, Scan};

use self::bookmark::Bookmark;
pub use self::follower::TextFollower;
use self::line::TextLine;
use self::names::{FileId, Names, Part};
use self::open_file::OpenFile;

const DAY: Micros = 86_400_000_000;
const LOCK_POLL: Duration = Duration::from_millis(10);
/// The most that a killed pass leaves to be written again.
const COMMIT_BYTES: u64 = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rotation {
    /// The one being written included.
    pub max_files: usize,
    pub max_file_size: u64,
}

impl Rotation {
    /// More than the longest line that one record makes.
    pub const MIN_FILE_SIZE: u64 = 1 << 20;
}

impl Default for Rotation {
    fn default() -> Self {
        Self { max_files: 3, max_file_size: 64 << 20 }
    }
}

pub struct TextFiles {
    names: Names,
    rotation: Rotation,
}

impl TextFiles {
    /// Touches nothing. A relative `dir` starts at the present working directory for good.
    pub fn new(dir: PathBuf, stream: StreamName, rotation: Rotation) -> Self {
        let dir = std::path::absolute(&dir).unwrap_or(dir);
        Self { names: Names { dir, stream }, rotation }
    }

    pub fn dir(&self) -> &Path {
        &self.names.dir
    }

    /// How far they have got. None also while another process writes them.
    pub fn position(&self) -> Option<Position> {
        let bookmark = self.is_begun().then(|| Bookmark::lock(&self.names.bookmark()))?;
        bookmark.ok()??.read().ok()?.position
    }

    fn is_begun(&self) -> bool {
        self.names.bookmark().exists()
    }

    /// Writes all that the stream holds now and the files do not. False if it was `stopped` first.
    pub fn catch_up(&self, store: &dyn Store, stopped: &dyn Fn() -> bool) -> Result<bool> {
        // A stream that does not exist leaves nothing in the directory.
        if !self.is_begun() {
            store.open_reader(&self.names.stream).snapshot()?;
        }
        let Some(bookmark) = self.lock(stopped)? else { return Ok(false) };
        let mark = bookmark.read()?;
        if let (Some(position), Some((date, len))) = (mark.position, mark.writing) {
            open_file::cut_back(&self.names.path(FileId::latest(date)), len)?;
            bookmark.write(position, None)?;
        }
        let mut scan = self.scan(store, mark.position)?;
        let mut open_file = None;
        let written = self.write(store, &mut scan, &bookmark, &mut open_file, stopped);
        // After a failure to read, what was read still counts. After a failure to write, the next
        // pass cuts back.
        if let Some(mut open_file) =
            open_file.filter(|_| !matches!(written, Err(tailspool_query::Error::Output(_))))
        {
            open_file.sync()?;
            bookmark.write(scan.position(), None)?;
        }
        written
    }

    fn lock(&self, stopped: &dyn Fn() -> bool) -> io::Result<Option<Bookmark>> {
        let dir = self.dir();
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot create {}: {error}", dir.display()))
        })?;
        loop {
            match Bookmark::lock(&self.names.bookmark())? {
                None if !stopped() => std::thread::sleep(LOCK_POLL),
                locked => return Ok(locked),
            }
        }
    }

    fn write(
        &self,
        store: &dyn Store,
        scan: &mut Scan,
        bookmark: &Bookmark,
        open: &mut Option<OpenFile>,
        stopped: &dyn Fn() -> bool,
    ) -> Result<bool> {
        let (mut line, began) = (TextLine::default(), now());
        // The scan has its snapshot, so a record stamped after this is stamped wrongly.
        let today = began.div_euclid(DAY);
        while let Some(item) = scan.peek()? {
            if stopped() {
                return Ok(false);
            }
            let time = match item {
                Item::Record(entry) => Some(entry.record.time),
                _ => None,
            };
            line.set(&item, time.unwrap_or(began));
            let before = scan.position();
            let day = match (time, &open) {
                (Some(time), _) => time.div_euclid(DAY),
                (None, Some(open_file)) => open_file.day,
                // It goes with the records after it, so that they keep their own days.
                (None, None) => self.next_time(store, scan)?.unwrap_or(began).div_euclid(DAY),
            };
            let day = day.clamp(0, today.max(0));

            let limit = self.rotation.max_file_size;
            if let Some(open_file) =
                open.take_if(|open_file| day > open_file.day || !open_file.fits(&line, limit))
            {
                open_file.finish()?;
                bookmark.write(before, None)?;
            }
            let open_file = match open {
                Some(open_file) => open_file,
                None => open.insert(self.open(day, today, &line)?),
            };
            if open_file.committed.is_none_or(|len| open_file.len >= len + COMMIT_BYTES) {
                open_file.sync()?;
                bookmark.write(before, Some((date_of(open_file.day), open_file.len)))?;
                open_file.committed = Some(open_file.len);
            }
            open_file.write(&line)?;
            match line.covers {
                Some(len) => scan.advance_within(len),
                None => scan.advance(),
            }
        }
        Ok(true)
    }

    /// The time of the first record after the gaps at which `scan` stands.
    fn next_time(&self, store: &dyn Store, scan: &Scan) -> Result<Option<Micros>> {
        let mut ahead = self.scan(store, Some(scan.position()))?;
        while let Some(item) = ahead.peek()? {
            if let Item::Record(entry) = item {
                return Ok(Some(entry.record.time));
            }
            ahead.advance();
        }
        Ok(None)
    }

    fn scan(&self, store: &dyn Store, cursor: Option<Position>) -> Result<Scan> {
        let range = Range { cursor, ..Range::default() };
        Scan::open(store, &self.names.stream, &range, Filter::default())
    }

    /// The file for a line of that day, with room for it. Days never go back, which would put the
    /// records out of order, except from a future that a wrong clock once reached.
    fn open(&self, day: i64, today: i64, line: &TextLine) -> io::Result<OpenFile> {
        let mut files = self.names.list()?;
        let reached = files.iter().map(|file| day_of(file.date)).filter(|&day| day <= today).max();
        let day = day.max(reached.unwrap_or(day));
        if let Some(earlier) = reached.filter(|&earlier| earlier < day).map(date_of)
            && files.contains(&FileId::latest(earlier))
        {
            // So that joining the files fuses no lines. Its owner may have made it read-only.
            let path = self.names.path(FileId::latest(earlier));
            let _ = OpenFile::open(&path, day).and_then(OpenFile::finish);
        }
        let latest = FileId::latest(date_of(day));
        let path = self.names.path(latest);
        let mut open_file = OpenFile::open(&path, day)?;
        if !open_file.fits(line, self.rotation.max_file_size) {
            open_file.finish()?;
            let numbers = files.iter().filter_map(|file| match file.part {
                Part::Full(number) if file.date == latest.date => Some(number),
                _ => None,
            });
            let number = numbers.max().map_or(1, |last| last.saturating_add(1));
            let full = FileId { part: Part::Full(number), ..latest };
            fs_err::rename(&path, self.names.path(full))?;
            files.push(full);
            open_file = OpenFile::open(&path, day)?;
        }

        files.retain(|&file| file != latest);
        files.sort();
        let excess = (files.len() + 1).saturating_sub(self.rotation.max_files.max(1));
        for &file in &files[..excess] {
            match fs_err::remove_file(self.names.path(file)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(open_file)
    }
}

/// Days count from 1970, in UTC.
fn date_of(day: i64) -> Date {
    let start = Timestamp::from_microsecond(day.saturating_mul(DAY)).unwrap_or_default();
    Offset::UTC.to_datetime(start).date()
}

fn day_of(date: Date) -> i64 {
    date.duration_since(jiff::civil::date(1970, 1, 1)).as_hours() / 24
}
