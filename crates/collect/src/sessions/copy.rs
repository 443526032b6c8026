//! Stores a session's new lines, after the event that announces them and with its checkpoint.
//!
//! Each copy starts from the stored checkpoint, so one that fails can simply be made again.

use tailspool_intake::{Imported, Importer};
use tailspool_journal::{GapReason, Kind, Labels, Level, Micros, StreamName, now};
use tailspool_parse::events::{Event, SESSIONS, SessionAttached, Subject};

use super::checkpoint::Checkpoint;
use super::inventory::Session;
use super::lines::{Form, Reading, SessionLine, Sink};
use crate::{Environment, Error, Result, Stream};

const LOST: Kind = Kind::Gap { reason: GapReason::SourceLost, lost: None };

/// A stream that is not made until there is something to store.
pub(super) struct Target {
    environment: Environment,
    pub name: StreamName,
    labels: Labels,
    stream: Option<Stream>,
}

/// What becomes of the lines.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Storing {
    WithOwnTimes,
    /// With the time of reading, like the run's other records.
    Live,
    /// `--attach` stores them.
    Nothing,
}

pub(super) struct Copying<'a> {
    target: &'a mut Target,
    session: &'a Session,
    storing: Storing,
    importer: Option<Importer>,
    pub checkpoint: Checkpoint,
    /// The stream had no checkpoint of the session.
    pub is_new: bool,
    /// It goes on from where a removed stream of the name had got to.
    follows_removal: bool,
    announcement: Option<SessionAttached>,
    bytes: u64,
}

impl Target {
    pub fn new(environment: &Environment, name: StreamName, labels: Labels) -> Self {
        Self { environment: environment.clone(), name, labels, stream: None }
    }

    pub fn open(&mut self) -> Result<&Stream> {
        let stream = match self.stream.take() {
            Some(stream) => stream,
            None => self.environment.stream(&self.name, &self.labels)?,
        };
        Ok(self.stream.insert(stream))
    }

    pub fn warn(&mut self, event: &Event, text: &str) -> Result<()> {
        let mut importer = Importer::new(self.open()?.destination(), None)?;
        push_event(&mut importer, event, (now(), Level::Warn, text), Vec::new)?;
        Ok(importer.commit(Vec::new())?)
    }

    fn exists(&self) -> bool {
        self.stream.is_some() || self.environment.store().open_reader(&self.name).snapshot().is_ok()
    }
}

impl<'a> Copying<'a> {
    pub fn begin(target: &'a mut Target, session: &'a Session, storing: Storing) -> Result<Self> {
        let (mut importer, mut stored) = (None, None);
        if target.exists() {
            let loaded = Checkpoint::load(target.open()?.destination(), Checkpoint::key(session))?;
            importer = Some(loaded.0);
            stored = loaded.1;
        }
        let is_new = stored.is_none();
        if is_new {
            stored = Checkpoint::before_removal(&target.environment, &target.name, session)?;
        }
        if is_new {
            let Session { keeper, id, path, .. } = session;
            tracing::info!(agent = keeper.name, id, ?path, stream = %target.name, "found a session");
        }
        Ok(Self {
            follows_removal: is_new && stored.is_some(),
            target,
            session,
            storing,
            importer,
            is_new,
            checkpoint: stored.unwrap_or_default(),
            announcement: None,
            bytes: 0,
        })
    }

    /// Has `session_attached` go before the first line, if there is one.
    pub fn announce(&mut self, is_resumed: bool) {
        let Session { keeper, id, source, description, path, .. } = self.session;
        let file_name = path.file_name().filter(|_| self.storing == Storing::Nothing);
        self.announcement = Some(SessionAttached {
            agent: Some(keeper.name.into()),
            session_id: Some(id.clone()),
            source: Some(file_name.map_or(source.clone(), |name| name.to_string_lossy().into())),
            cwd: description.directory.clone(),
            subagent: Some(description.parent.is_some()),
            resumed: Some(is_resumed || self.follows_removal),
        });
    }

    fn open_importer(&mut self) -> Result<()> {
        if self.importer.is_none() {
            let destination = self.target.open()?.destination();
            match Checkpoint::load(destination, Checkpoint::key(self.session))? {
                (importer, None) => self.importer = Some(importer),
                _ => return Err(overtaken(self.session, &self.target.name)),
            }
        }
        Ok(())
    }

    /// Returns how many bytes of lines there were.
    pub fn finish(mut self, reading: &Reading<'_>) -> Result<u64> {
        let mut cursor = self.checkpoint.cursor.clone();
        let read = reading.read(&mut cursor, &mut self);
        let has_news = self.bytes > 0 || !self.is_new;
        let is_cursor_good = matches!(read, Ok(()) | Err(Error::Source(_)));
        if let Some(importer) = self.importer.as_mut().filter(|_| has_news && is_cursor_good) {
            importer.commit(self.checkpoint.encode_at(&cursor))?;
        }
        read.map(|()| self.bytes)
    }
}

impl Sink for Copying<'_> {
    fn take(&mut self, lines: &[SessionLine<'_>]) -> Result<()> {
        if self.target.environment.stop().is_requested() {
            return Err(Error::Stopped);
        }
        let Some(first) = lines.first() else { return Ok(()) };
        self.open_importer()?;
        let Some(importer) = &mut self.importer else { return Ok(()) };
        let live_time = (self.storing != Storing::WithOwnTimes).then(now);
        let position_before = |index: usize| self.checkpoint.encode_at(&lines[index].before);
        if let Some(attached) = self.announcement.take() {
            let what = if self.session.is_subagent() { "subagent" } else { "session" };
            let text = format!("{} {what} {}", self.session.keeper.name, self.session.id);
            let stated = (live_time.unwrap_or(first.time), Level::Info, text.as_str());
            push_event(importer, &Event::SessionAttached(attached), stated, || position_before(0))?;
        }
        self.bytes += lines.iter().map(|line| line.text.len() as u64).sum::<u64>();
        if self.storing == Storing::Nothing {
            return Ok(());
        }
        let records = lines.iter().map(|line| Imported {
            kind: if line.form == Form::Lost { &LOST } else { &Kind::Line },
            partial: line.form == Form::Partial,
            ..Imported::line(live_time.unwrap_or(line.time), &self.session.source, line.text)
        });
        Ok(importer.push(&Vec::from_iter(records), position_before)?)
    }

    fn resume_line(&mut self, earlier: Option<&[u8]>) {
        // After a removal the stream may not be open yet. A failure comes again with the lines.
        let _ = self.open_importer();
        let Some(importer) = &mut self.importer else { return };
        match earlier {
            Some(earlier) => importer.remind(&self.session.source, earlier),
            None => importer.break_off(&self.session.source),
        }
    }
}

fn overtaken(session: &Session, stream: &StreamName) -> Error {
    Error::Claimed { what: session.path.display().to_string(), stream: stream.clone() }
}

fn push_event(
    importer: &mut Importer,
    event: &Event,
    (time, level, text): (Micros, Level, &str),
    position_before: impl Fn() -> Vec<u8>,
) -> Result<()> {
    let record = Imported {
        kind: &event.kind(),
        level: Some(level),
        fields: &event.fields(&Subject::default()),
        ..Imported::line(time, SESSIONS, text.as_bytes())
    };
    Ok(importer.push(&[record], |_| position_before())?)
}
