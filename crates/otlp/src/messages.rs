//! The parts of OTLP's messages that we use. The tests hold them against the official classes.
//!
//! They are written out, not generated, because OTLP's JSON is not protobuf's own: its ids are hex.

use prost::Message;
use serde::Deserialize;

use crate::json;

/// A sender's string. One that was cut in the middle of a character must not cost its whole batch.
pub(crate) type RawText = Vec<u8>;

macro_rules! messages {
    ($($(#[$doc:meta])* $visibility:vis struct $name:ident { $($fields:tt)* })*) => {$(
        $(#[$doc])*
        #[serde_with::apply(
            String => #[serde(deserialize_with = "json::or_default")],
            RawText => #[serde(deserialize_with = "json::text")],
            Vec => #[serde(deserialize_with = "json::or_default")],
        )]
        #[derive(Clone, PartialEq, Message, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $visibility struct $name { $($fields)* }
    )*};
}

messages! {
    /// `ExportLogsServiceRequest`.
    pub(crate) struct LogsRequest {
        #[prost(message, repeated, tag = "1")]
        #[serde(alias = "resource_logs")]
        pub resource_logs: Vec<ResourceLogs>,
    }

    pub(crate) struct ResourceLogs {
        #[prost(message, optional, tag = "1")]
        pub resource: Option<Resource>,
        #[prost(message, repeated, tag = "2")]
        #[serde(alias = "scope_logs")]
        pub scope_logs: Vec<ScopeLogs>,
    }

    pub(crate) struct Resource {
        #[prost(message, repeated, tag = "1")]
        pub attributes: Vec<KeyValue>,
    }

    pub(crate) struct ScopeLogs {
        #[prost(message, optional, tag = "1")]
        pub scope: Option<Scope>,
        #[prost(message, repeated, tag = "2")]
        #[serde(alias = "log_records")]
        pub log_records: Vec<LogRecord>,
    }

    /// `InstrumentationScope`.
    pub(crate) struct Scope {
        #[prost(bytes = "vec", tag = "1")]
        pub name: RawText,
        #[prost(bytes = "vec", tag = "2")]
        pub version: RawText,
    }

    pub(crate) struct LogRecord {
        #[prost(fixed64, tag = "1")]
        #[serde(alias = "time_unix_nano", deserialize_with = "json::number")]
        pub time_unix_nano: u64,
        #[prost(int32, tag = "2")]
        #[serde(alias = "severity_number", deserialize_with = "json::severity")]
        pub severity_number: i32,
        #[prost(bytes = "vec", tag = "3")]
        #[serde(alias = "severity_text")]
        pub severity_text: RawText,
        #[prost(message, optional, tag = "5")]
        pub body: Option<AnyValue>,
        #[prost(message, repeated, tag = "6")]
        pub attributes: Vec<KeyValue>,
        #[prost(bytes = "vec", tag = "9")]
        #[serde_with(skip_apply)]
        #[serde(alias = "trace_id", deserialize_with = "json::id")]
        pub trace_id: Vec<u8>,
        #[prost(bytes = "vec", tag = "10")]
        #[serde_with(skip_apply)]
        #[serde(alias = "span_id", deserialize_with = "json::id")]
        pub span_id: Vec<u8>,
        #[prost(fixed64, tag = "11")]
        #[serde(alias = "observed_time_unix_nano", deserialize_with = "json::number")]
        pub observed_time_unix_nano: u64,
        #[prost(bytes = "vec", tag = "12")]
        #[serde(alias = "event_name")]
        pub event_name: RawText,
    }

    /// `ExportTraceServiceRequest`.
    pub(crate) struct TracesRequest {
        #[prost(message, repeated, tag = "1")]
        #[serde(alias = "resource_spans")]
        pub resource_spans: Vec<ResourceSpans>,
    }

    pub(crate) struct ResourceSpans {
        #[prost(message, optional, tag = "1")]
        pub resource: Option<Resource>,
        #[prost(message, repeated, tag = "2")]
        #[serde(alias = "scope_spans")]
        pub scope_spans: Vec<ScopeSpans>,
    }

    pub(crate) struct ScopeSpans {
        #[prost(message, optional, tag = "1")]
        pub scope: Option<Scope>,
        #[prost(message, repeated, tag = "2")]
        pub spans: Vec<Span>,
    }

    pub(crate) struct Span {
        #[prost(bytes = "vec", tag = "1")]
        #[serde_with(skip_apply)]
        #[serde(alias = "trace_id", deserialize_with = "json::id")]
        pub trace_id: Vec<u8>,
        #[prost(bytes = "vec", tag = "2")]
        #[serde_with(skip_apply)]
        #[serde(alias = "span_id", deserialize_with = "json::id")]
        pub span_id: Vec<u8>,
        #[prost(bytes = "vec", tag = "4")]
        #[serde_with(skip_apply)]
        #[serde(alias = "parent_span_id", deserialize_with = "json::id")]
        pub parent_span_id: Vec<u8>,
        #[prost(bytes = "vec", tag = "5")]
        pub name: RawText,
        #[prost(int32, tag = "6")]
        #[serde(deserialize_with = "json::span_kind")]
        pub kind: i32,
        #[prost(fixed64, tag = "7")]
        #[serde(alias = "start_time_unix_nano", deserialize_with = "json::number")]
        pub start_time_unix_nano: u64,
        #[prost(fixed64, tag = "8")]
        #[serde(alias = "end_time_unix_nano", deserialize_with = "json::number")]
        pub end_time_unix_nano: u64,
        #[prost(message, repeated, tag = "9")]
        pub attributes: Vec<KeyValue>,
        #[prost(message, repeated, tag = "11")]
        pub events: Vec<SpanEvent>,
        #[prost(message, repeated, tag = "13")]
        pub links: Vec<SpanLink>,
        #[prost(message, optional, tag = "15")]
        pub status: Option<SpanStatus>,
    }

    pub(crate) struct SpanEvent {
        #[prost(fixed64, tag = "1")]
        #[serde(alias = "time_unix_nano", deserialize_with = "json::number")]
        pub time_unix_nano: u64,
        #[prost(bytes = "vec", tag = "2")]
        pub name: RawText,
        #[prost(message, repeated, tag = "3")]
        pub attributes: Vec<KeyValue>,
    }

    pub(crate) struct SpanLink {
        #[prost(bytes = "vec", tag = "1")]
        #[serde_with(skip_apply)]
        #[serde(alias = "trace_id", deserialize_with = "json::id")]
        pub trace_id: Vec<u8>,
        #[prost(bytes = "vec", tag = "2")]
        #[serde_with(skip_apply)]
        #[serde(alias = "span_id", deserialize_with = "json::id")]
        pub span_id: Vec<u8>,
        #[prost(message, repeated, tag = "4")]
        pub attributes: Vec<KeyValue>,
    }

    pub(crate) struct SpanStatus {
        #[prost(bytes = "vec", tag = "2")]
        pub message: RawText,
        #[prost(int32, tag = "3")]
        #[serde(deserialize_with = "json::status_code")]
        pub code: i32,
    }

    pub(crate) struct KeyValue {
        #[prost(bytes = "vec", tag = "1")]
        pub key: RawText,
        #[prost(message, optional, tag = "2")]
        pub value: Option<AnyValue>,
    }

    /// At most one of these is set.
    pub(crate) struct AnyValue {
        #[prost(bytes = "vec", optional, tag = "1")]
        #[serde(alias = "string_value", deserialize_with = "json::optional_text")]
        pub string_value: Option<RawText>,
        #[prost(bool, optional, tag = "2")]
        #[serde(alias = "bool_value")]
        pub bool_value: Option<bool>,
        #[prost(int64, optional, tag = "3")]
        #[serde(alias = "int_value", deserialize_with = "json::optional_number")]
        pub int_value: Option<i64>,
        #[prost(double, optional, tag = "4")]
        #[serde(alias = "double_value", deserialize_with = "json::optional_number")]
        pub double_value: Option<f64>,
        #[prost(message, optional, tag = "5")]
        #[serde(alias = "array_value")]
        pub array_value: Option<ArrayValue>,
        #[prost(message, optional, tag = "6")]
        #[serde(alias = "kvlist_value")]
        pub kvlist_value: Option<KeyValueList>,
        #[prost(bytes = "vec", optional, tag = "7")]
        #[serde(alias = "bytes_value", deserialize_with = "json::bytes")]
        pub bytes_value: Option<Vec<u8>>,
    }

    pub(crate) struct ArrayValue {
        #[prost(message, repeated, tag = "1")]
        pub values: Vec<AnyValue>,
    }

    pub(crate) struct KeyValueList {
        #[prost(message, repeated, tag = "1")]
        pub values: Vec<KeyValue>,
    }

    /// `ExportLogsServiceResponse`. In protobuf, those of the other signals are the same.
    pub(crate) struct Response {
        #[prost(message, optional, tag = "1")]
        #[serde(alias = "partial_success")]
        pub partial_success: Option<PartialSuccess>,
    }

    pub(crate) struct PartialSuccess {
        #[prost(int64, tag = "1")]
        #[serde(alias = "rejected_log_records", deserialize_with = "json::number")]
        pub rejected_log_records: i64,
        #[prost(string, tag = "2")]
        #[serde(alias = "error_message")]
        pub error_message: String,
    }

    /// `google.rpc.Status`.
    pub(crate) struct Status {
        #[prost(int32, tag = "1")]
        #[serde(deserialize_with = "json::number")]
        pub code: i32,
        #[prost(string, tag = "2")]
        pub message: String,
    }
}
