//! OpenTelemetry's log messages, to and from records. Internal to Tailspool: no stable Rust API.
//!
//! It does no I/O and masks nothing. It is apart from `wire` so that a shipper needs no gRPC.

mod export;
mod import;
mod json;
mod messages;
mod parts;

use prost::Message;

pub use self::export::Export;
use self::messages::{PartialSuccess, Response, Status};
pub use self::messages::{Request, ResourceLogs};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Protobuf,
    Json,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("a request may hold 500,000 records, attributes and values; send smaller batches")]
    TooManyParts,
    #[error("the body is no ExportLogsServiceRequest, so nothing was stored: {0}")]
    Malformed(String),
}

impl Encoding {
    /// From one in lower case, without parameters.
    pub fn of_media_type(media_type: &str) -> Option<Self> {
        match media_type {
            "application/x-protobuf" | "application/protobuf" => Some(Self::Protobuf),
            "application/json" => Some(Self::Json),
            _ => None,
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Protobuf => "application/x-protobuf",
            Self::Json => "application/json",
        }
    }

    /// About the memory that [`Self::request`] takes.
    pub fn decoded_bytes(self, body: &[u8]) -> usize {
        parts::decoded_bytes(self, body)
    }

    pub fn request(self, body: &[u8]) -> Result<Request, Refusal> {
        if parts::are_too_many(self, body) {
            return Err(Refusal::TooManyParts);
        }
        self.decode(body).map_err(Refusal::Malformed)
    }

    /// The body of a success, which is partial if any record was rejected.
    pub fn answer(self, rejected: usize, error_message: String) -> Vec<u8> {
        let partial = PartialSuccess { rejected_log_records: rejected as i64, error_message };
        match self {
            _ if rejected == 0 && self == Self::Json => b"{}".into(),
            Self::Protobuf => {
                Response { partial_success: (rejected > 0).then_some(partial) }.encode_to_vec()
            }
            Self::Json => serde_json::json!({"partialSuccess": {
                "rejectedLogRecords": rejected.to_string(),
                "errorMessage": partial.error_message,
            }})
            .to_string()
            .into(),
        }
    }

    /// The body of a failure.
    pub fn status(self, code: i32, message: &str) -> Vec<u8> {
        match self {
            Self::Protobuf => Status { code, message: message.into() }.encode_to_vec(),
            Self::Json => serde_json::json!({"code": code, "message": message}).to_string().into(),
        }
    }

    /// From the body of a success: how many records were rejected, and the receiver's words.
    pub fn read_answer(self, body: &[u8]) -> Option<(u64, String)> {
        let partial = self.decode::<Response>(body).ok()?.partial_success?;
        Some((partial.rejected_log_records.try_into().unwrap_or(0), partial.error_message))
    }

    /// The receiver's words, from the body of a failure.
    pub fn read_status(self, body: &[u8]) -> Option<String> {
        self.decode::<Status>(body).ok().map(|status| status.message)
    }

    fn decode<T: Message + Default + serde::de::DeserializeOwned>(
        self,
        body: &[u8],
    ) -> Result<T, String> {
        let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        match self {
            Self::Protobuf => T::decode(body).map_err(|error| error.to_string()),
            // serde would take an array for the fields in their order.
            Self::Json if !json.trim_ascii_start().starts_with(b"{") => {
                Err("it must be a JSON object".into())
            }
            Self::Json => serde_json::from_slice(json).map_err(|error| error.to_string()),
        }
    }
}
