//! Reads stored objects as they are, with no filter, through one `git cat-file`.

use std::io::{self, Read};
use std::time::Instant;

use crate::limits::{MAX_FILE_BYTES, check_deadline};
use crate::process::{GitProcess, unexpected_output};
use crate::repository::Repository;
use crate::worktree::Content;

pub(crate) struct Objects<'a> {
    repository: &'a Repository,
    deadline: Instant,
    process: Option<GitProcess>,
}

impl<'a> Objects<'a> {
    pub fn new(repository: &'a Repository, deadline: Instant) -> Self {
        Self { repository, deadline, process: None }
    }

    /// It fails only for lack of time. An object may be missing, as from a partial clone.
    pub fn read(&mut self, id: &str) -> io::Result<Content> {
        self.try_read(id).or_else(|_| check_deadline(self.deadline).map(|()| Content::UNKNOWN))
    }

    /// The process is kept only if it is ready for the next question.
    fn try_read(&mut self, id: &str) -> io::Result<Content> {
        let mut process = match self.process.take() {
            Some(process) => process,
            None => self.repository.start(["cat-file", "--batch"], self.deadline)?,
        };
        process.ask(id)?;
        let header = process.field(b'\n')?.ok_or_else(unexpected_output)?;
        let header = String::from_utf8_lossy(&header);
        let size = header.split(' ').nth(2).and_then(|size| size.parse::<u64>().ok());
        let size = size.ok_or_else(unexpected_output)?;
        if size > MAX_FILE_BYTES {
            return Content::of_large(&mut process.output, size);
        }
        let mut bytes = vec![0; size as usize + 1];
        process.output.read_exact(&mut bytes)?;
        bytes.pop();
        self.process = Some(process);
        Ok(Content::Bytes(bytes))
    }
}
