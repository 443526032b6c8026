//! Reads the fields of OpenShell's OCSF lines: `CLASS:ACTIVITY [SEVERITY] ACTION details [context]`.
//!
//! The details quote a program's path and a URL, which the agent chooses. What comes before them can
//! be trusted; where they can be read in two ways, they give no fields.

use tailspool_journal::{Level, Record};

use crate::events::field;

/// The field that marks a line as OCSF, and holds its `CLASS:ACTIVITY`.
pub const CLASS: &str = "ocsf";
const ACTIONS: [&str; 3] = ["ALLOWED", "DENIED", "BLOCKED"];
const ARROW: &str = ") -> ";
const POLICY: &str = " [policy:";

type Fields<'a> = Vec<(&'static str, &'a str)>;

pub fn level(message: &str) -> Level {
    tagged_level(word(word(message).1).0.as_bytes()).unwrap_or(Level::Info)
}

pub(crate) fn tagged_level(tag: &[u8]) -> Option<Level> {
    match tag {
        b"[INFO]" | b"[LOW]" => Some(Level::Info),
        b"[MED]" => Some(Level::Warn),
        b"[HIGH]" | b"[CRIT]" | b"[FATAL]" => Some(Level::Error),
        _ => None,
    }
}

/// The host that a policy decision refused. A line from a gateway has it as a field, and one from a
/// sandbox's own log file only in its text.
#[inline]
pub fn denied_host<'a>(record: &Record<'a>) -> Option<&'a str> {
    let is_denial = |action: &str| {
        ["DENIED", "BLOCKED", "deny"].iter().any(|it| action.eq_ignore_ascii_case(it))
    };
    if let Some(action) = field(record, "action") {
        return field(record, "host").or(field(record, "dst_host")).filter(|_| is_denial(action));
    }
    if record.level < Some(Level::Warn) {
        return None;
    }
    let start = memchr::memmem::find(&record.text[..record.text.len().min(64)], b"OCSF")?;
    // JSON only quotes a decision.
    if record.text[..start].contains(&b'"') {
        return None;
    }
    let (_, message) = word(str::from_utf8(&record.text[start..]).ok()?);
    let fields = fields(message.trim_ascii());
    let value = |key| fields.iter().find(|(name, _)| *name == key).map(|(_, value)| *value);
    value("host").filter(|host| !host.contains('(') && value("action").is_some_and(is_denial))
}

pub fn fields(message: &str) -> Fields<'_> {
    let (class, rest) = word(message);
    let (severity, rest) = severity(rest);
    let mut fields = vec![("severity", severity)];
    let (action, details) = word(rest);
    if ACTIONS.contains(&action) {
        fields.push(("action", action));
        let is_traffic = class.starts_with("NET:") || class.starts_with("HTTP:");
        if is_traffic && [ARROW, POLICY].iter().all(|mark| rest.matches(mark).count() <= 1) {
            traffic(class, details, &mut fields);
            let policy = rest.split_once(POLICY).and_then(|(_, it)| it.split([' ', ']']).next());
            fields.extend(policy.filter(|&name| name != "-").map(|name| ("policy", name)));
        }
    }
    fields.retain(|(_, value)| !value.is_empty());
    fields.push((CLASS, class));
    fields
}

/// `[BINARY(PID) -> ]HOST:PORT[/PROTOCOL]`, `[BINARY(PID) -> ]METHOD URL` or `BINARY(PID)`.
fn traffic<'a>(class: &str, details: &'a str, fields: &mut Fields<'a>) {
    let before_context = details.split(" [").next().unwrap_or_default();
    let (actor, rest) = match (details.split_once(ARROW), before_context.strip_suffix(')')) {
        (Some(both), _) => both,
        (None, Some(actor)) if class.starts_with("NET:") => (actor, ""),
        _ => ("", details),
    };
    fields.extend(actor.rsplit_once('(').map(|(binary, _)| ("binary", binary)));
    let destination = word(if class.starts_with("HTTP:") { word(rest).1 } else { rest }).0;
    let (scheme, rest) = destination.split_once("://").unwrap_or(("", destination));
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let authority = authority.rsplit('@').next().unwrap_or_default();
    let (host, port) = match (authority.rsplit_once(':'), scheme) {
        (Some((host, port)), _) if port.parse::<u16>().is_ok() => (host, port),
        (_, "http") => (authority, "80"),
        (_, "https") => (authority, "443"),
        _ => (authority, ""),
    };
    let in_brackets = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
    let host = in_brackets.filter(|it| it.parse::<std::net::Ipv6Addr>().is_ok()).unwrap_or(host);
    if !host.starts_with('[') {
        fields.extend([("host", host), ("port", port)]);
    }
}

fn severity(text: &str) -> (&str, &str) {
    let (tag, rest) = word(text);
    tag.strip_prefix('[').and_then(|tag| tag.strip_suffix(']')).map_or(("", text), |it| (it, rest))
}

fn word(text: &str) -> (&str, &str) {
    text.split_once(' ').unwrap_or((text, ""))
}
