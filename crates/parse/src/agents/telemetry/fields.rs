//! The fields in which a line keeps what OpenTelemetry says of a log record or a span.

pub const EVENT_NAME: &str = "event.name";
pub const TRACE_ID: &str = "trace_id";
pub const SPAN_ID: &str = "span_id";
pub const PARENT_SPAN_ID: &str = "parent_span_id";
/// Every span has it.
pub const SPAN_KIND: &str = "span.kind";
pub const DURATION_MS: &str = "span.duration_ms";
pub const STATUS: &str = "span.status";
pub const STATUS_MESSAGE: &str = "span.status_message";
pub const EVENTS: &str = "span.events";
pub const LINKS: &str = "span.links";

/// The attributes that name a session. The first counts, since a subagent may have a conversation of
/// its own within one.
pub const SESSION_KEYS: [&str; 3] = ["session.id", "conversation.id", "gen_ai.conversation.id"];
