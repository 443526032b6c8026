//! What can go wrong with streams, in a store or on a server.

use tailspool_journal::StreamName;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub enum Error {
    #[error(transparent)]
    Journal(#[from] tailspool_journal::Error),

    #[error(
        "{pattern:?} is not a regular expression: {cause}\nThe syntax is that of Rust's regex \
         crate; put a backslash before a special character to match it literally"
    )]
    BadPattern {
        pattern: String,
        cause: String,
    },

    #[error("{0} has no previous attempt; omit --previous")]
    NoPreviousAttempt(StreamName),

    BadCursor(String),

    /// The stream is not there, and the store remembers why.
    #[error("{message}")]
    Removed {
        message: String,
        with_run: bool,
    },

    /// A server found the call wrong.
    BadParameter(String),

    /// A batch is neither new nor a recent repeat.
    BatchConflict(String),

    /// What is stored, or what answered, is not something that this version can use.
    Unsupported(String),

    /// A server does not know the token, or the token does not allow this.
    Denied(String),

    /// A server has no such stream that the token can reach.
    OutOfReach(String),

    /// A server refused for another reason, and would again.
    Refused(String),

    /// A server failed, was busy or could not be reached.
    Remote(String),

    #[error(transparent)]
    Output(#[from] std::io::Error),
}

impl Error {
    /// Whether the stream does not exist, which a follower can wait out.
    pub fn is_not_found(&self) -> bool {
        matches!(
            self,
            Self::Journal(tailspool_journal::Error::NotFound(_))
                | Self::OutOfReach(_)
                | Self::Removed { .. }
        )
    }
}
