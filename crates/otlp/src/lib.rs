//! OpenTelemetry's logs and spans as records, and records as logs. Internal to Tailspool: no stable
//! Rust API.
//!
//! It does no I/O and masks nothing. It is apart from `openshell` so that a shipper needs no gRPC.

mod export;
mod import;
mod json;
mod messages;
mod parts;
mod resource;
mod sessions;
mod value;

use prost::Message;

pub use self::export::Export;
use self::messages::{LogsRequest, PartialSuccess, Response, Status, TracesRequest};
pub use self::resource::{RecordIndex, ResourceRecords};
pub use self::sessions::TraceSessions;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Logs,
    Traces,
    Metrics,
}

pub enum Request {
    /// Of logs or spans. None is without records.
    Resources(Vec<ResourceRecords>),
    /// Metrics are only counted.
    DataPoints(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Protobuf,
    Json,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(
        "a request may hold at most 500,000 records, attributes and values; send smaller batches"
    )]
    TooManyParts,
    #[error("the body is not a valid {}, so nothing was stored: {}", .0.request_name(), .1)]
    Malformed(Signal, String),
}

impl Signal {
    fn request_name(self) -> &'static str {
        match self {
            Self::Logs => "ExportLogsServiceRequest",
            Self::Traces => "ExportTraceServiceRequest",
            Self::Metrics => "ExportMetricsServiceRequest",
        }
    }

    /// In the JSON of a partial success.
    fn rejected_key(self) -> &'static str {
        match self {
            Self::Logs => "rejectedLogRecords",
            Self::Traces => "rejectedSpans",
            Self::Metrics => "rejectedDataPoints",
        }
    }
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

    /// About the memory that [`Self::request`] takes for logs or spans.
    pub fn decoded_bytes(self, signal: Signal, body: &[u8]) -> usize {
        parts::decoded_bytes(self, signal, body)
    }

    pub fn request(self, signal: Signal, body: &[u8]) -> Result<Request, Refusal> {
        let request = match signal {
            Signal::Metrics => parts::count_data_points(self, body).map(Request::DataPoints),
            _ if parts::are_too_many(self, signal, body) => return Err(Refusal::TooManyParts),
            Signal::Logs => self.decode(body).map(|it: LogsRequest| Request::of(it.resource_logs)),
            Signal::Traces => {
                self.decode(body).map(|it: TracesRequest| Request::of(it.resource_spans))
            }
        };
        request.map_err(|cause| Refusal::Malformed(signal, cause))
    }

    /// The body of a success, which is partial if any record was rejected.
    pub fn answer(self, signal: Signal, rejected: usize, error_message: String) -> Vec<u8> {
        let partial = PartialSuccess { rejected_log_records: rejected as i64, error_message };
        match self {
            _ if rejected == 0 && self == Self::Json => b"{}".into(),
            Self::Protobuf => {
                Response { partial_success: (rejected > 0).then_some(partial) }.encode_to_vec()
            }
            Self::Json => serde_json::json!({"partialSuccess": {
                signal.rejected_key(): rejected.to_string(),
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
        match self {
            Self::Protobuf => T::decode(body).map_err(|error| error.to_string()),
            Self::Json => serde_json::from_slice(json::object(body)?).map_err(|it| it.to_string()),
        }
    }
}

impl Request {
    fn of(resources: Vec<impl Into<ResourceRecords>>) -> Self {
        let resources = resources.into_iter().map(Into::into);
        Self::Resources(resources.filter(ResourceRecords::has_records).collect())
    }
}
