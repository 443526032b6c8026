//! Writes a user's file so that it is either whole or as it was.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durable {
    Yes,
    No,
}

/// A new file is private to the user, like the store. A link is followed, and a device or a pipe is
/// written in place.
pub fn replace_file<T>(
    path: &Path,
    durable: Durable,
    write: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<T> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return write(&mut File::create(path)?);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let dir = path.parent().unwrap_or(&path);
    let mut draft = tempfile::Builder::new().prefix(".tailspool-").tempfile_in(dir)?;
    let written = write(draft.as_file_mut())?;
    if let Some(metadata) = existing {
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    if durable == Durable::Yes {
        draft.as_file().sync_all()?;
    }
    draft.persist(&path).map_err(|failed| failed.error)?;
    Ok(written)
}
