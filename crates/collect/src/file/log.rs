//! One log: a live file and all that is rotated from it, read in order under one checkpoint.
//!
//! After any error it forgets what it had read and starts again from that checkpoint.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};
use tailspool_journal::removals::ATTACHED_PREFIX;
use tailspool_journal::{CheckpointKey, Labels, StreamName};

use super::format::Format;
use super::mark;
use super::member::{Member, TIMEOUT, checkpoint};
use super::pattern::Part;
use super::reader::{EofPolicy, Outcome, Reader};
use super::tracked::{Start, Tracked, Workspace};
use crate::{Claim, Environment, Error, Result, Stream};

pub(super) const KEY_PREFIX: &[u8] = b"file:";
const MAX_KEY_PATH_LEN: usize = 1024;
/// How much one poll reads before other logs get a turn.
const TURN_LEN: usize = 16 << 20;
/// How long a deleted file is kept open after its last write.
const LINGER: Duration = Duration::from_secs(10);

pub struct LogPlan {
    /// The live file's absolute path. It need not exist.
    pub path: PathBuf,
    pub stream: StreamName,
    pub labels: Labels,
    /// For all its records. Otherwise a container's `stdout` or `stderr`, or the file's name.
    pub source: Option<String>,
    pub format: Format,
}

/// What is to come after this poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    /// More polls, so an unfinished line may wait.
    More,
    /// None for now: it reads what is there, and can go on later.
    Pause,
    /// Nothing: the writer is gone.
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    /// All that is there has been committed.
    Drained,
    /// Something waits for time to pass. Only with [`Expect::More`].
    Waiting,
    /// Poll again at once.
    More,
}

pub struct Log {
    pub(super) plan: LogPlan,
    pub(super) environment: Environment,
    /// Of its checkpoint.
    key: Vec<u8>,
    pub(super) files: Tracked,
    claim: Option<Claim>,
    /// The checkpoint as it is stored. None until it has been loaded, and after an error.
    stored: Option<Vec<u8>>,
    /// In this order, since an importer must not outlive its stream.
    reader: Option<Reader>,
    stream: Option<Stream>,
    used: Instant,
}

impl Log {
    /// Reads the rotated files that are there too, oldest first. Nothing is touched until a poll.
    pub fn new(plan: LogPlan, environment: &Environment) -> Self {
        Self::matching(plan, environment, Vec::new(), Start::Checkpoint)
    }

    /// At first it reads only the files that match a pattern.
    pub(super) fn matching(
        plan: LogPlan,
        environment: &Environment,
        patterns: Vec<Arc<Part>>,
        start: Start,
    ) -> Self {
        let prefix = if start == Start::Checkpoint { KEY_PREFIX } else { ATTACHED_PREFIX };
        let key = [prefix, &key_for(&plan.path, environment)].concat();
        let (files, used) = (Tracked::new(plan.path.clone(), patterns, start), Instant::now());
        let environment = environment.clone();
        let (claim, stored, reader, stream) = Default::default();
        Self { plan, environment, key, files, claim, stored, reader, stream, used }
    }

    /// Stores what is new. It never waits, and costs two `stat`s if nothing is. After an error it
    /// can be polled again, and goes on exactly.
    pub fn poll(&mut self, workspace: &mut Workspace, expect: Expect) -> Result<Progress> {
        let polled = self.advance(workspace, expect);
        self.settle(polled, workspace)
    }

    fn advance(&mut self, workspace: &mut Workspace, expect: Expect) -> Result<Progress> {
        if !self.look(workspace)? {
            return Ok(Progress::More);
        }
        if self.files.fold() {
            self.reader = None;
        }
        let progress = self.read(workspace, expect)?;
        self.commit()?;
        // Only now, since what they held may not have been stored before.
        if self.files.members.extract_if(.., |member| is_spent(member, expect)).count() > 0 {
            self.reader = None;
            self.commit()?;
        }
        let lingers =
            expect == Expect::More && self.files.members.iter().any(|it| it.path.is_none());
        Ok(if lingers { progress.max(Progress::Waiting) } else { progress })
    }

    /// Loads the checkpoint and takes hold of the files, but reads none of them.
    pub(super) fn prepare(&mut self, workspace: &mut Workspace) -> Result<()> {
        let mut looked = self.look(workspace);
        while matches!(looked, Ok(false)) && !self.environment.stop().is_requested() {
            looked = self.look(workspace);
        }
        self.settle(looked, workspace).map(drop)
    }

    /// Clears the checkpoint, for a log that will never be read again.
    pub fn forget(mut self) -> Result<()> {
        self.environment.forget_position(&self.plan.stream, &self.key)?;
        self.reader()?.0.commit(&[])
    }

    /// Since when it has had its stream open and no use for it.
    pub fn idle_since(&self) -> Option<Instant> {
        self.stream.as_ref().map(|_| self.used)
    }

    /// Lets go of the stream and the masker, until there is something to store.
    pub fn rest(&mut self) {
        (self.reader, self.stream) = (None, None);
    }

    /// Whether it has no files, and so no checkpoint.
    pub(super) fn is_over(&self) -> bool {
        self.files.members.is_empty() && self.stored.as_ref().is_none_or(Vec::is_empty)
    }

    /// Ends a poll, or a look.
    fn settle<T>(&mut self, result: Result<T>, workspace: &Workspace) -> Result<T> {
        if result.is_err() {
            (self.reader, self.stored) = (None, None);
        }
        self.files.spare_descriptors(workspace);
        result.map_err(|error| match error {
            Error::Io(error) => {
                Error::Source(format!("cannot read {}: {error}", self.plan.path.display()))
            }
            other => other,
        })
    }

    /// Says whether the files kept still for long enough to be told apart.
    fn look(&mut self, workspace: &mut Workspace) -> Result<bool> {
        if self.stored.is_none() {
            let position = self.load()?;
            let (horizon, marks) = mark::decode(&position).ok_or_else(|| {
                let name = &self.plan.stream;
                Error::Source(format!(
                    "{name} has a checkpoint from a newer tailspool; upgrade this one"
                ))
            })?;
            self.files.load(horizon, marks);
            self.stored = Some(position);
        }
        if self.files.are_as_scanned(workspace)? {
            return Ok(true);
        }
        self.reader = None;
        Ok(self.files.scan(workspace)?)
    }

    /// A stream that was removed is not made again just to look for a checkpoint.
    fn load(&mut self) -> Result<Vec<u8>> {
        let name = self.plan.stream.clone();
        let before_removal = |log: &Self| log.environment.position_before_removal(&name, &log.key);
        if !self.environment.has_stream(&name) && before_removal(self)?.is_some() {
            self.take_claim()?;
        }
        if self.claim.is_some()
            && !self.environment.has_stream(&name)
            && let Some(position) = before_removal(self)?
        {
            return Ok(position);
        }
        let position = self.reader()?.0.position().to_vec();
        Ok(if position.is_empty() { before_removal(self)?.unwrap_or_default() } else { position })
    }

    fn take_claim(&mut self) -> Result<()> {
        if self.claim.is_none() {
            let role = if self.files.start == Start::Checkpoint { "" } else { " for a run" };
            let what = format!("{}{role}", self.plan.path.display());
            let claimed = self.environment.claim_by_name(&self.plan.stream, &what);
            self.claim = Some(claimed.map_err(|error| match error {
                Error::Io(error) => Error::Store(error.into()),
                other => other,
            })?);
        }
        Ok(())
    }

    fn read(&mut self, workspace: &mut Workspace, expect: Expect) -> Result<Progress> {
        let (mut progress, mut begun) = (Progress::Drained, 0);
        workspace.buffers.budget = TURN_LEN;
        let last_begun = self.files.members.iter().rposition(|member| member.signature.size > 0);
        let count = self.files.members.len();
        for index in 0..count {
            let member = &mut self.files.members[index];
            let is_cut_off = member.mark.loss_follows;
            let eof_policy = EofPolicy {
                is_quiet: is_cut_off || member.is_quiet_for(TIMEOUT),
                ends: is_cut_off || Some(index) < last_begun || has_ended(member, expect),
                pauses: expect != Expect::More,
            };
            member.goal =
                (expect == Expect::Pause).then(|| member.goal.unwrap_or(member.signature.size));
            let has_work = !member.is_finished()
                || eof_policy.ends && !member.is_complete()
                || eof_policy.pauses && member.mark.cursor.waiting != 0;
            if has_work && !member.is_gone() {
                begun += usize::from(member.mark.cursor.offset == 0);
                if begun > mark::MANY_MARKS {
                    return Ok(Progress::More);
                }
                let (reader, members) = self.reader()?;
                match reader.read(members, index, eof_policy, &mut workspace.buffers)? {
                    Outcome::Finished => {}
                    Outcome::OutOfTurn => return Ok(Progress::More),
                    Outcome::Changed => {
                        self.files.doubt();
                        return Ok(Progress::More);
                    }
                    Outcome::Unfinished if eof_policy.pauses => return Ok(Progress::More),
                    Outcome::Unfinished => {
                        // Two files may be written side by side, so this is not for ever.
                        let since = members[index].holding_up.get_or_insert_with(Instant::now);
                        if since.elapsed() < 3 * TIMEOUT {
                            return Ok(Progress::Waiting);
                        }
                        progress = Progress::Waiting;
                        continue;
                    }
                }
            }
            if self.files.members[index].mark.loss_follows {
                let shown = self.plan.path.display().to_string();
                let (reader, members) = self.reader()?;
                reader.store_loss(members, index, &shown)?;
            }
            let member = &mut self.files.members[index];
            // The latest of dated files may be the one that is written.
            if !member.mark.settled && !member.is_live && member.is_complete() {
                member.mark.settled = index + 1 < count || member.date().is_none();
            }
        }
        Ok(progress)
    }

    fn commit(&mut self) -> Result<()> {
        let position = checkpoint(self.files.horizon, &self.files.members);
        if self.stored.as_ref() != Some(&position) {
            if position.is_empty() {
                self.environment.forget_position(&self.plan.stream, &self.key)?;
            }
            self.reader()?;
        }
        if let Some(reader) = &mut self.reader {
            reader.commit(&self.files.members)?;
        }
        self.stored = Some(position);
        Ok(())
    }

    fn reader(&mut self) -> Result<(&mut Reader, &mut [Member])> {
        self.used = Instant::now();
        let stream = match &self.stream {
            Some(stream) => stream.clone(),
            None => self.environment.stream(&self.plan.stream, &self.plan.labels)?,
        };
        self.stream = Some(stream.clone());
        self.take_claim()?;
        let LogPlan { path, source, format, .. } = &self.plan;
        let sources = || match source {
            Some(source) => [0, 1, 2].map(|lane| format!("{source}\0{lane}")),
            None => {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                ["stdout".into(), "stderr".into(), format!("{name}\0")]
            }
        };
        let reader = match self.reader.take() {
            Some(reader) => reader,
            None => {
                let key = CheckpointKey::Source(self.key.clone());
                let store = self.environment.store().clone();
                Reader::new(&stream, store, &key, self.files.horizon, *format, sources())?
            }
        };
        Ok((self.reader.insert(reader), &mut self.files.members))
    }
}

fn has_ended(member: &Member, expect: Expect) -> bool {
    expect == Expect::End
        || member.path.is_none() && (expect == Expect::Pause || member.is_quiet_for(LINGER))
}

fn is_spent(member: &Member, expect: Expect) -> bool {
    let is_read = member.is_gone() || has_ended(member, expect) && member.is_complete();
    member.path.is_none() && is_read && !member.mark.loss_follows
}

/// The path itself, so that a checkpoint whose files have gone can be found and cleared.
pub(super) fn key_for(path: &Path, environment: &Environment) -> Vec<u8> {
    let path = path.as_os_str().as_bytes();
    if path.len() <= MAX_KEY_PATH_LEN && environment.rules().mask(path) == path {
        return path.to_vec();
    }
    [&b"#"[..], &Sha256::digest(path)[..16]].concat()
}
