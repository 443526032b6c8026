//! Turns what the patterns name into logs, each with its stream.
//!
//! A file is read by one log only. Those with a checkpoint choose first, so that a file which was
//! renamed while we were down stays with the log that had begun it.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use tailspool_journal::removals::sources;
use tailspool_journal::{CheckpointKey, Labels, Removal, StreamName};

use super::Follower;
use super::content::Signature;
use super::listing::is_absent;
use super::log::{KEY_PREFIX, Log, LogPlan, key_for};
use super::pattern::{Found, MatchedLog};
use super::tracked::Start;
use crate::{Environment, ORIGIN_LABEL, Result};

/// A log that is not being followed yet.
pub(super) struct NewLog {
    pub path: OsString,
    matched: MatchedLog,
    has_checkpoint: bool,
}

impl Follower {
    /// Adds the logs that have a checkpoint and no file to their name, to be finished and cleared.
    pub(super) fn add_orphans(&self, found: &mut Found) {
        for path in self.known.iter().map(|key| Path::new(OsStr::from_bytes(key))) {
            if let Some(part) = self.files.patterns.iter().find_map(|own| own.could_name(path)) {
                let orphan = || MatchedLog { patterns: vec![part], ..MatchedLog::default() };
                found.logs.entry(path.into()).or_insert_with(orphan);
            }
        }
    }

    /// In the order in which they may take files.
    pub(super) fn new_logs(&self, found: Found, is_start: bool) -> Vec<NewLog> {
        let is_second_name = |matched: &MatchedLog, path: &OsString| {
            matched.is_link
                && fs::canonicalize(path).is_ok_and(|target| {
                    let live = super::live_path(&target);
                    let other = found.logs.get(live.as_os_str());
                    other.is_some_and(|other| other.files.contains(&target))
                })
        };
        let is_new = |(path, matched): (&OsString, _)| {
            !self.follows(path)
                && (is_start || self.has_free_file(matched))
                && !is_second_name(matched, path)
        };
        let are_new: Vec<_> = found.logs.iter().map(is_new).collect();
        let new =
            found.logs.into_iter().zip(are_new).filter_map(|(log, is_new)| is_new.then_some(log));
        let mut new_logs = Vec::from_iter(new.map(|(path, matched)| {
            let has_checkpoint = match &self.files.stream {
                Some(_) => self.known.contains(&key_for(path.as_ref(), &self.environment)),
                None => self.own_stream(path.as_ref(), &matched).1,
            };
            NewLog { path, matched, has_checkpoint }
        }));
        // `app-2026-03-04.log` is a rotated file of `app.log`, unless it has been a log of its own.
        new_logs.sort_by_key(|new| match (new.has_checkpoint, new.path.len() as isize) {
            (true, len) => (0, -len),
            (false, len) => (1, len),
        });
        new_logs
    }

    /// None if there is nothing for it to read.
    pub(super) fn log_of(&self, new: NewLog, is_start: bool) -> Option<Log> {
        let NewLog { path, matched, has_checkpoint } = new;
        if !has_checkpoint && !self.has_free_file(&matched) {
            return None;
        }
        let (stream, labels) = match &self.files.stream {
            Some(stream) => (stream.clone(), Labels::new()),
            None => {
                let label = (ORIGIN_LABEL.into(), path.to_string_lossy().into());
                (self.own_stream(path.as_ref(), &matched).0, [label].into())
            }
        };
        let plan =
            LogPlan { path: path.into(), stream, labels, source: None, format: self.files.format };
        let start = match (self.files.attached, is_start) {
            (false, _) => Start::Checkpoint,
            (true, true) => Start::End,
            (true, false) => Start::Beginning,
        };
        Some(Log::matching(plan, &self.environment, matched.patterns, start))
    }

    /// Its stream's name, and whether that exists or has been removed.
    fn own_stream(&self, path: &Path, matched: &MatchedLog) -> (StreamName, bool) {
        let key = [KEY_PREFIX, &key_for(path, &self.environment)].concat();
        let was_in =
            |name| matches!(self.environment.position_before_removal(name, &key), Ok(Some(_)));
        let (store, path) = (self.environment.store(), path.to_string_lossy());
        let masked = |text: &str| self.environment.rules().mask_str(text);
        let (short, long) = (masked(&matched.title.to_string_lossy()), masked(&path));
        let (short, long) = (StreamName::derive(&short), StreamName::derive(&long));
        if store.info(&long).is_ok() || was_in(&long) {
            return (long, true);
        }
        let label = self.environment.rules().mask_field(ORIGIN_LABEL, &path);
        match store.info(&short) {
            Ok(info) if info.labels.get(ORIGIN_LABEL) == Some(&label) => (short, true),
            Ok(_) => (long, false),
            Err(_) if was_in(&short) => (short, true),
            // The name is kept for the file that had it.
            Err(_) if is_kept_for_another(store.removals(&short).unwrap_or_default(), &label) => {
                (long, false)
            }
            Err(_) => (short, false),
        }
    }
    /// Whether any of its files is not another log's already.
    fn has_free_file(&self, matched: &MatchedLog) -> bool {
        let is_owned = |file| self.workspace.owners.of(&Signature::of(&file)).is_some();
        matched.files.iter().any(|file| match fs::metadata(file) {
            Ok(found) => found.is_file() && !is_owned(found),
            Err(error) => !is_absent(&error),
        })
    }
}

fn is_kept_for_another(removals: Vec<Removal>, origin: &str) -> bool {
    removals.last().and_then(|it| it.labels.get(ORIGIN_LABEL)).is_some_and(|it| it != origin)
}

pub(super) fn known_logs(stream: &crate::Stream) -> Result<BTreeSet<Vec<u8>>> {
    let keys = stream.destination().source_keys()?;
    Ok(keys.iter().filter_map(|key| key.strip_prefix(KEY_PREFIX)).map(Vec::from).collect())
}

/// Those that earlier streams of the name had. Trouble with the store comes again when they are read.
pub(super) fn logs_before_removal(
    environment: &Environment,
    name: &StreamName,
) -> BTreeSet<Vec<u8>> {
    let all = sources::checkpoints(&**environment.store(), KEY_PREFIX).unwrap_or_default();
    let path_in = |key: CheckpointKey| Some(key.as_source()?.strip_prefix(KEY_PREFIX)?.to_vec());
    all.into_iter().filter(|(of, _)| of == name).filter_map(|(_, it)| path_in(it.key)).collect()
}
