//! What ends a collector. Each message names the cause and the next step.

use tailspool_journal::StreamName;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A wrong call, such as a bad pattern.
    #[error("{0}")]
    Usage(String),

    /// The source cannot be read.
    #[error("{0}")]
    Source(String),

    #[error(
        "another collector is already reading {what} into {stream}; stop it first, or each line \
         would be stored twice"
    )]
    Claimed { what: String, stream: StreamName },

    /// A stop cut a wait short. [`crate::Running`] takes it for a clean end.
    #[error("the collector was stopped")]
    Stopped,

    #[error(transparent)]
    Store(#[from] tailspool_journal::Error),

    #[error(transparent)]
    Io(#[from] std::io::Error),
}
