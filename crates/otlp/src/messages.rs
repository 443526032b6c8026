//! The parts of OTLP's messages that we use. The tests hold them against the official classes.
//!
//! They are written out, not generated, because OTLP's JSON is not protobuf's own: its ids are hex.

use prost::Message;
use serde::Deserialize;

use crate::json;

macro_rules! messages {
    ($($(#[$doc:meta])* $visibility:vis struct $name:ident { $($fields:tt)* })*) => {$(
        $(#[$doc])*
        #[serde_with::apply(
            String => #[serde(deserialize_with = "json::or_default")],
            Vec => #[serde(deserialize_with = "json::or_default")],
        )]
        #[derive(Clone, PartialEq, Message, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $visibility struct $name { $($fields)* }
    )*};
}

messages! {
    /// `ExportLogsServiceRequest`.
    pub struct Request {
        #[prost(message, repeated, tag = "1")]
        #[serde(alias = "resource_logs")]
        pub resource_logs: Vec<ResourceLogs>,
    }

    pub struct ResourceLogs {
        #[prost(message, optional, tag = "1")]
        pub(crate) resource: Option<Resource>,
        #[prost(message, repeated, tag = "2")]
        #[serde(alias = "scope_logs")]
        pub(crate) scope_logs: Vec<ScopeLogs>,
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
        #[prost(string, tag = "1")]
        pub name: String,
        #[prost(string, tag = "2")]
        pub version: String,
    }

    pub(crate) struct LogRecord {
        #[prost(fixed64, tag = "1")]
        #[serde(alias = "time_unix_nano", deserialize_with = "json::number")]
        pub time_unix_nano: u64,
        #[prost(int32, tag = "2")]
        #[serde(alias = "severity_number", deserialize_with = "json::severity")]
        pub severity_number: i32,
        #[prost(string, tag = "3")]
        #[serde(alias = "severity_text")]
        pub severity_text: String,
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
        #[prost(string, tag = "12")]
        #[serde(alias = "event_name")]
        pub event_name: String,
    }

    pub(crate) struct KeyValue {
        #[prost(string, tag = "1")]
        pub key: String,
        #[prost(message, optional, tag = "2")]
        pub value: Option<AnyValue>,
    }

    /// At most one of these is set.
    pub(crate) struct AnyValue {
        #[prost(string, optional, tag = "1")]
        #[serde(alias = "string_value")]
        pub string_value: Option<String>,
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

    /// `ExportLogsServiceResponse`.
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
