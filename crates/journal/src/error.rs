//! What can go wrong in a store. Each message names the cause and, where there is one, the next step.

use std::io;

use crate::StreamName;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0:?} is not a stream name: use 1 to 200 letters, digits, '.', '_' and '-', starting \
         with a letter or a digit"
    )]
    BadName(String),

    #[error("there is no stream named {0}; `tailspool ls` lists the streams")]
    NotFound(StreamName),

    #[error(
        "another run is recording to {0}; wait for it to end, or choose another name with --name"
    )]
    AlreadyRunning(StreamName),

    #[error("{0} is being recorded; stop its writer first, or add --force")]
    InUse(StreamName),

    #[error(
        "another process holds the append lock of {0}; check whether that process is suspended"
    )]
    Busy(StreamName),

    #[error(
        "the store at {store} has format {found}, and this tailspool knows formats up to {known}; \
         upgrade tailspool, or choose another store with --dir"
    )]
    NewerFormat { store: String, found: u64, known: u64 },

    #[error("{0} was written by a newer tailspool; upgrade this one")]
    NewerStream(StreamName),

    #[error(
        "the FORMAT file of the store at {0} is damaged; restore it (this tailspool writes the \
         line `tailspool store 1`), or choose another store with --dir"
    )]
    UnknownFormat(String),

    #[error(
        "nothing can be read from {0}: its head and the start of every segment are damaged; \
         `tailspool rm {0}` removes it"
    )]
    Unreadable(StreamName),

    #[error(
        "{0} is not a Tailspool store, and its `streams` directory contains other files; choose \
         another directory with --dir"
    )]
    NotAStore(String),

    #[error("{what} would take {size} bytes, and the limit is {limit}")]
    TooLarge { what: &'static str, size: usize, limit: usize },

    #[error(
        "another writer of {0} has already recorded this part of the same source; run only one \
         collector for each source"
    )]
    Overtaken(StreamName),

    /// A store on the network cannot do it now. The text names no address, so clients may see it.
    #[error("{0}")]
    Unavailable(String),

    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    pub fn check_size(what: &'static str, size: usize, limit: usize) -> Result<()> {
        if size > limit { Err(Self::TooLarge { what, size, limit }) } else { Ok(()) }
    }

    /// Whether the store has said no, as opposed to having failed: trying again will not help.
    pub fn is_refusal(&self) -> bool {
        matches!(
            self,
            Self::AlreadyRunning(_)
                | Self::NewerFormat { .. }
                | Self::NotAStore(_)
                | Self::TooLarge { .. }
        )
    }
}

/// Turns "no such file" into `None`.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}
