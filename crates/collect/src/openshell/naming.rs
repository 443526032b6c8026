//! Which stream a sandbox's records go to: `NAME` in the default workspace, else `WORKSPACE.NAME`.
//!
//! Version 0.1.0 gave every sandbox the plain name. One that has that stream to itself keeps it. One
//! that shares it, or whose stream was removed, moves to the longer name and takes its place along.

use std::collections::BTreeSet;

use tailspool_intake::Importer;
use tailspool_journal::{CheckpointKey, Result, StreamName};

use super::lane::Topic;
use crate::Environment;

pub const DEFAULT_WORKSPACE: &str = "default";

pub(super) struct Naming<'a> {
    pub environment: &'a Environment,
    pub workspace: &'a str,
    pub sandbox: &'a str,
}

/// A lane's checkpoint key, which names it in messages too.
pub(super) fn key(topic: Topic, workspace: &str, sandbox: &str) -> String {
    format!("the {topic} of sandbox {workspace}/{sandbox}")
}

impl Naming<'_> {
    pub fn stream(&self) -> Result<StreamName> {
        let qualified = StreamName::derive(&format!("{}.{}", self.workspace, self.sandbox));
        if self.position(&qualified, Topic::Events)?.is_some() {
            return Ok(qualified);
        }
        let workspaces = self.workspaces_in(&self.plain())?;
        let is_there = workspaces.contains(self.workspace);
        let has_plain_name = match self.workspace {
            DEFAULT_WORKSPACE | "" => is_there || workspaces.is_empty(),
            _ => is_there && workspaces.len() == 1,
        };
        Ok(if has_plain_name { self.plain() } else { qualified })
    }

    /// The checkpoints that `stream` has yet to take over from the plain name, to be stored in this
    /// order. That of the events is never cleared, so it shows that the move is done.
    pub fn inheritance(&self, stream: &StreamName) -> Result<Vec<(Topic, Vec<u8>)>> {
        let mut inherited = Vec::new();
        if *stream == self.plain() || self.position(stream, Topic::Events)?.is_some() {
            return Ok(inherited);
        }
        for topic in [Topic::Lines, Topic::Events] {
            if self.position(stream, topic)?.is_none() {
                inherited.extend(self.position(&self.plain(), topic)?.map(|it| (topic, it)));
            }
        }
        Ok(inherited)
    }

    fn plain(&self) -> StreamName {
        StreamName::derive(self.sandbox)
    }

    fn workspaces_in(&self, stream: &StreamName) -> Result<BTreeSet<String>> {
        if !self.environment.has_stream(stream) {
            return Ok(BTreeSet::new());
        }
        let workspace = |stored: &Vec<u8>| {
            let (_, path) = str::from_utf8(stored).ok()?.split_once(" of sandbox ")?;
            Some(path.strip_suffix(self.sandbox)?.strip_suffix('/')?.to_owned())
        };
        Ok(self.environment.visit(stream)?.source_keys()?.iter().filter_map(workspace).collect())
    }

    fn position(&self, stream: &StreamName, topic: Topic) -> Result<Option<Vec<u8>>> {
        let key = key(topic, self.workspace, self.sandbox).into_bytes();
        if self.environment.has_stream(stream) {
            let source = Some(CheckpointKey::Source(key.clone()));
            let importer = Importer::new(self.environment.visit(stream)?, source)?;
            if let Some(position) = importer.position() {
                return Ok(Some(position.into()));
            }
        }
        self.environment.position_before_removal(stream, &key)
    }
}
