//! Which store, and which stream in it.

use std::path::PathBuf;

use tailspool_journal::StreamName;

use crate::{Error, ErrorKind, Result};

/// The default store: `TAILSPOOL_DIR`, or else `$XDG_STATE_HOME/tailspool`. The `tailspool` command
/// looks there too, unless its config file says otherwise; this crate does not read that file.
///
/// # Errors
/// If neither variable is set and there is no home directory.
pub fn default_dir() -> Result<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let state = || {
        let set = variable("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        set.or_else(|| Some(std::env::home_dir()?.join(".local/state")))
    };
    let dir = variable("TAILSPOOL_DIR").map(PathBuf::from);
    dir.or_else(|| Some(state()?.join("tailspool"))).ok_or_else(|| {
        let message = "there is no home directory for the store; name one, or set TAILSPOOL_DIR";
        Error::new(ErrorKind::InvalidInput, message)
    })
}

pub(crate) fn stream_name(text: &str) -> Result<StreamName> {
    text.parse().map_err(Error::journal)
}

pub(crate) fn writable_name(text: &str) -> Result<StreamName> {
    let name = stream_name(text)?;
    if name.is_reserved() {
        let message = format!("names like {name} are reserved for Tailspool; choose another");
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    Ok(name)
}
