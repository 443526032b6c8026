//! Why a request was not done. Programs go by the code, which never changes; the detail is for
//! people, is bounded, and names no path of the server.

use serde::Serialize;
use tailspool_intake::Conflict;
use tailspool_journal::{Error as StoreError, Removal, StreamName};
use tailspool_query::{Error as ViewError, RemovalNotice, describe_removal};
use utoipa::ToSchema;

const MAX_DETAIL_BYTES: usize = 1024;

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Code {
    NameInvalid,
    ParameterInvalid,
    CursorInvalid,
    BodyInvalid,
    TokenInvalid,
    ScopeMissing,
    Forbidden,
    NotFound,
    RouteUnknown,
    MethodNotAllowed,
    RequestTimeout,
    StreamInUse,
    TokenExists,
    BatchConflict,
    ReceiptStale,
    TooLarge,
    MediaTypeUnsupported,
    RateLimited,
    QuotaExceeded,
    Overloaded,
    AuditFailed,
    StoreFailed,
}

impl Code {
    pub fn status(self) -> u16 {
        match self {
            Self::NameInvalid
            | Self::ParameterInvalid
            | Self::CursorInvalid
            | Self::BodyInvalid => 400,
            Self::TokenInvalid => 401,
            Self::ScopeMissing | Self::Forbidden => 403,
            Self::NotFound | Self::RouteUnknown => 404,
            Self::MethodNotAllowed => 405,
            Self::RequestTimeout => 408,
            Self::StreamInUse | Self::TokenExists | Self::BatchConflict | Self::ReceiptStale => 409,
            Self::TooLarge => 413,
            Self::MediaTypeUnsupported => 415,
            Self::RateLimited | Self::QuotaExceeded => 429,
            Self::Overloaded | Self::AuditFailed | Self::StoreFailed => 503,
        }
    }

    pub fn because(self, detail: impl Into<String>) -> Problem {
        let mut detail = detail.into();
        if detail.len() > MAX_DETAIL_BYTES {
            // A message quotes what was wrong first, and ends with what to do.
            let (start, end) = (MAX_DETAIL_BYTES / 4, detail.len() - MAX_DETAIL_BYTES / 2);
            let middle = detail.floor_char_boundary(start)..detail.ceil_char_boundary(end);
            detail.replace_range(middle, "…");
        }
        Problem { code: self, detail, cause: None, removed: None, progress: None }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", cause.as_ref().unwrap_or(detail))]
pub struct Problem {
    pub(crate) code: Code,
    pub(crate) detail: String,
    /// For the operator alone.
    pub(crate) cause: Option<String>,
    pub(crate) removed: Option<Box<RemovalNotice>>,
    /// How far a producer has come, and its receipt for that.
    pub(crate) progress: Option<Box<(Conflict, Option<String>)>>,
}

impl Problem {
    /// Whether the call was wrong in itself.
    pub fn is_usage(&self) -> bool {
        self.code.status() == 400
    }

    pub(crate) fn removed(removal: &Removal) -> Self {
        let removed = Some(Box::new(removal.into()));
        Self { removed, ..Code::NotFound.because(describe_removal(removal)) }
    }

    /// The same for a stream that does not exist and for one that is out of reach.
    pub(crate) fn no_stream(name: &StreamName) -> Self {
        Code::NotFound
            .because(format!("there is no stream named {name} that this token can access"))
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        let failed = |what: String| Problem {
            cause: Some(error.to_string()),
            ..Code::StoreFailed.because(format!("the server's store failed ({what}); try again"))
        };
        match &error {
            StoreError::NotFound(name) => Self::no_stream(name),
            StoreError::BadName(_) => Code::NameInvalid.because(error.to_string()),
            StoreError::TooLarge { .. } => Code::TooLarge.because(error.to_string()),
            StoreError::InUse(name) => Code::StreamInUse
                .because(format!("{name} is being recorded; stop its writer first, or force it")),
            StoreError::Io(cause) => failed(cause.kind().to_string()),
            StoreError::Busy(_)
            | StoreError::Unreadable(_)
            | StoreError::NewerStream(_)
            | StoreError::Unavailable(_) => failed(error.to_string()),
            _ => failed("see the server's log".into()),
        }
    }
}

impl From<ViewError> for Problem {
    fn from(error: ViewError) -> Self {
        match error {
            ViewError::Journal(error) => error.into(),
            ViewError::Output(error) => StoreError::Io(error).into(),
            ViewError::NoPreviousAttempt(name) => Code::ParameterInvalid
                .because(format!("{name} has no previous attempt; omit `previous`")),
            other => Code::ParameterInvalid.because(other.to_string()),
        }
    }
}
