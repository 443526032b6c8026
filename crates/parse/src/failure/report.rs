//! Whether a structured line calls itself an error, or only holds the words of one.

use tailspool_journal::Level;

use crate::agents::{self, AGENTS};
use crate::json::{Index, Json};
use crate::log_record;

/// Bounds our recursion.
const MAX_DEPTH: usize = 32;

/// What a record says of itself.
#[derive(Debug, PartialEq, Eq)]
pub enum Claim {
    /// With all that it says of the error.
    Error(String),
    /// An agent ended a turn well, and so got past all that came before.
    Success,
    /// Conversation, tool output or a log record: any error in it is a quotation.
    Neither,
}

impl Claim {
    /// None unless the text is one value of JSON.
    pub fn of_json(text: &str) -> Option<Self> {
        let mut index = Index::default();
        let record = index.parse(text.as_bytes())?;
        let of_any_program = || {
            if is_error_record(record) { Self::Error(all_strings(record)) } else { Self::Neither }
        };
        Some(Self::of_turn(record).unwrap_or_else(of_any_program))
    }

    /// For an agent's end of a turn that a logger put after its own prefix.
    pub fn of_embedded_json(text: &str) -> Option<Self> {
        let mut index = Index::default();
        let record = index.parse(&text.as_bytes()[text.find("{\"")?..])?;
        let is_failed_result = record.get("type").word() == b"result" && is_error_record(record);
        Self::of_turn(record).or_else(|| is_failed_result.then(|| Self::Error(all_strings(record))))
    }

    /// For a message or a dictionary as Python prints it.
    pub fn of_printed(text: &str) -> Option<Self> {
        let is_error = match text.strip_prefix("{'") {
            Some(rest) => rest.starts_with("error': ") || rest.starts_with("type': 'error'"),
            None => AGENTS.iter().find_map(|agent| (agent.is_printed_error)(text))?,
        };
        Some(if is_error { Self::Error(text.into()) } else { Self::Neither })
    }

    fn of_turn(line: Json<'_>) -> Option<Self> {
        let reading = agents::read(line)?;
        Some(match reading.turn_failed()? {
            true => Self::Error((reading.agent.describe_failure)(line)),
            false => Self::Success,
        })
    }
}

fn is_error_record(record: Json<'_>) -> bool {
    match (record.get("type").word(), log_record::stated_levels(record).next()) {
        (b"error", _) => true,
        // A program's own levels count too, such as `exception` or 55.
        (_, Some(level)) => {
            log_record::level(record) == Some(Level::Error)
                || names_an_error(&level.string())
                || level.count() >= 50
        }
        (b"result", None) => record.get("status").word() == b"error",
        (b"", None) => record.get("error").is_given() || record.get("is_error").is_true(),
        _ => false,
    }
}

/// Each string in a value, on a line of its own.
pub(crate) fn all_strings(value: Json<'_>) -> String {
    fn append(value: Json<'_>, depth: usize, text: &mut String) {
        if value.is_string() {
            text.extend([&*value.string(), "\n"]);
        } else if depth < MAX_DEPTH {
            value.entries().for_each(|(_, inner)| append(inner, depth + 1, text));
        }
    }
    let mut text = String::new();
    append(value, 0, &mut text);
    text
}

/// `Error:`, `ValueError(`, `[ERROR]`, `level=fatal`, `failed:`; not the "error" of "the error was".
pub fn is_error_label(word: &str) -> bool {
    let in_a_sentence = word.chars().all(|c| c.is_lowercase() || c == ',' || c == '.');
    !in_a_sentence && names_an_error(word)
}

pub fn names_an_error(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    ["error", "exception", "fatal", "critical", "failed", "panic"]
        .iter()
        .any(|name| word.contains(name))
}
