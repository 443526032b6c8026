//! The one error type. It is built from the internal ones by functions, since a `From` would make
//! those part of the API.

use std::io;

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong. Its message names the cause and, where there is one, the next step.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What a program can do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A name, setting, pattern or record is wrong. The same call will fail again.
    InvalidInput,
    /// The cursor is not one of this stream and query.
    InvalidCursor,
    /// There is no such stream.
    NotFound,
    /// The batch's number is not higher than its producer's last, and it is no recent repeat.
    BatchConflict,
    /// The server does not know the token, or the token does not allow this.
    Denied,
    /// The directory is not a store, or the address not a server, that this version can use.
    Unsupported,
    /// The store failed, was busy or could not be reached. The same call may work later.
    Io,
}

impl Error {
    /// Which kind it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn io(error: io::Error) -> Self {
        Self::new(ErrorKind::Io, error.to_string())
    }

    pub(crate) fn journal(error: tailspool_journal::Error) -> Self {
        use tailspool_journal::Error as Journal;
        let kind = match &error {
            Journal::BadName(_) | Journal::TooLarge { .. } => ErrorKind::InvalidInput,
            Journal::NotFound(_) => ErrorKind::NotFound,
            Journal::NewerFormat { .. }
            | Journal::NewerStream(_)
            | Journal::UnknownFormat(_)
            | Journal::NotAStore(_) => ErrorKind::Unsupported,
            _ => ErrorKind::Io,
        };
        // The messages are written for the command line.
        Self::new(kind, error.to_string().replace(" with --dir", ""))
    }

    pub(crate) fn query(error: tailspool_query::Error) -> Self {
        use tailspool_query::Error as Query;
        let kind = match error {
            Query::Journal(error) => return Self::journal(error),
            Query::Output(_) | Query::Remote(_) => ErrorKind::Io,
            Query::BadCursor(_) => ErrorKind::InvalidCursor,
            Query::OutOfReach(_) | Query::Removed { .. } => ErrorKind::NotFound,
            Query::BatchConflict(_) => ErrorKind::BatchConflict,
            Query::Denied(_) => ErrorKind::Denied,
            Query::Unsupported(_) => ErrorKind::Unsupported,
            _ => ErrorKind::InvalidInput,
        };
        Self::new(kind, error.to_string())
    }
}
