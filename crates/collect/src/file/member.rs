//! One file of a log: its mark, and our hold on it.
//!
//! An open descriptor lets us finish a file that is deleted or moved away. It is a help and never a
//! need, since descriptors are few and a restart has none.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::candidates::age_of;
use super::content::{Content, FileId, Signature, changed_within};
use super::listing::is_absent;
use super::mark::{Bookmark, Cursor, Open};

#[derive(Default)]
pub(super) struct Member {
    pub mark: Bookmark,
    /// Where the first scan put it, if that was not at its start.
    pub start: Option<Bookmark>,
    /// None once it is nowhere that we look.
    pub path: Option<PathBuf>,
    pub content: Option<Content>,
    /// Counts the descriptor against the budget.
    pub permit: Option<Arc<()>>,
    /// The live path of its log. For as long as this is kept, no other log takes the file.
    pub owner: Option<Arc<Path>>,
    pub signature: Signature,
    /// The signature that it had when all of it had been dealt with.
    pub finished: Option<Signature>,
    pub is_live: bool,
    pub was_seen_truncated: bool,
    /// Why something is lost, for the gap's text.
    pub loss: Loss,
    /// Since when its last line has kept later files waiting.
    pub holding_up: Option<Instant>,
    /// Its size when a reading that is to end began.
    pub goal: Option<u64>,
    /// None if that was long before we looked.
    changed: Option<Instant>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Loss {
    #[default]
    Truncated,
    Vanished,
    Damaged,
}

/// How long a file must have been unchanged for its last line to be taken as it is.
pub(super) const TIMEOUT: Duration = Duration::from_secs(1);

/// Whether half an entry at its end is all that there will be of it.
pub(super) fn is_abandoned(metadata: &Metadata) -> bool {
    let age = metadata.modified().ok().and_then(|modified| modified.elapsed().ok());
    age.is_some_and(|age| age >= Duration::from_secs(60))
}

impl Member {
    pub fn new(mark: Bookmark) -> Self {
        Self { mark, ..Self::default() }
    }

    /// The date in its name.
    pub fn date(&self) -> Option<u32> {
        age_of(self.path.as_ref()?).date()
    }

    pub fn is_gone(&self) -> bool {
        self.path.is_none() && self.content.is_none()
    }

    pub fn is_finished(&self) -> bool {
        self.finished == Some(self.signature)
    }

    /// Whether no line of it is left half done, either.
    pub fn is_complete(&self) -> bool {
        let Cursor { offset, open, unended, .. } = self.mark.cursor;
        let is_all = self.mark.packed_size != 0 || offset == self.signature.size;
        self.is_finished() && is_all && open == Open::Nothing && unended == 0
    }

    /// Whether it ends in the start of an entry, which has been left for later.
    pub fn has_half_an_entry(&self) -> bool {
        let Cursor { offset, open, .. } = self.mark.cursor;
        self.is_finished()
            && self.mark.packed_size == 0
            && open == Open::Nothing
            && offset < self.signature.size
    }

    pub fn is_quiet_for(&self, span: Duration) -> bool {
        self.changed.is_none_or(|changed| changed.elapsed() >= span)
    }

    pub fn observe(&mut self, metadata: &Metadata) {
        let signature = Signature::of(metadata);
        let is_first = self.signature == Signature::default();
        if signature != self.signature && (!is_first || changed_within(metadata, TIMEOUT)) {
            self.changed = Some(Instant::now());
        }
        self.signature = signature;
    }

    /// Looks for a change, and says whether the file is still where it was.
    pub fn is_in_place(&mut self) -> io::Result<bool> {
        let metadata = match (&self.path, &self.content) {
            (Some(path), _) => match fs::metadata(path) {
                Err(error) if is_absent(&error) => return Ok(false),
                found => found?,
            },
            (None, Some(content)) => content.metadata()?,
            (None, None) => return Ok(true),
        };
        let is_same = Signature::of(&metadata).file() == self.signature.file();
        if is_same {
            self.observe(&metadata);
        }
        Ok(is_same)
    }

    /// Opens it if need be, and says whether it is open.
    pub fn open(&mut self) -> io::Result<bool> {
        if let (None, Some(path)) = (&self.content, &self.path)
            && let Some(content) = Content::open(path)?
            && Signature::of(&content.metadata()?).file() == self.signature.file()
        {
            self.content = Some(content);
        }
        Ok(self.content.is_some())
    }
}

pub(super) fn checkpoint(horizon: u32, members: &[Member]) -> Vec<u8> {
    super::mark::encode(horizon, members.iter().map(|member| member.mark))
}

/// Which log has which file, so that a file with two names is read once.
#[derive(Default)]
pub(super) struct Owners {
    by_file: HashMap<(u64, FileId), Weak<Path>>,
    tidy_at: usize,
}

impl Owners {
    pub fn of(&self, file: &Signature) -> Option<Arc<Path>> {
        self.by_file.get(&file.file())?.upgrade()
    }

    pub fn take(&mut self, file: &Signature, live: &Path) -> Arc<Path> {
        if self.by_file.len() >= self.tidy_at {
            self.by_file.retain(|_, owner| owner.strong_count() > 0);
            self.tidy_at = 64 + 2 * self.by_file.len();
        }
        let owner = Arc::from(live);
        self.by_file.insert(file.file(), Arc::downgrade(&owner));
        owner
    }
}
