//! Whether a structured line calls itself an error, or only holds the words of one.

use tailspool_journal::Level;

use crate::agents::{self, AGENTS, TurnResult};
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
            if is_error_record(record) { Self::Error(describe(record)) } else { Self::Neither }
        };
        Some(Self::of_turn(record).unwrap_or_else(of_any_program))
    }

    /// For a record after a prefix: an agent's end of a turn that a logger passed on, or an API's answer
    /// after its status or a label such as `Error:`.
    pub fn of_embedded_json(text: &str) -> Option<Self> {
        let (prefix, json) = text.split_at(text.find("{\"")?);
        let mut index = Index::default();
        let record = index.parse(json.as_bytes())?;
        let is_status = |word: &str| word.len() == 3 && word.parse::<u16>().is_ok();
        let last_word = prefix.split_whitespace().next_back().unwrap_or_default();
        let is_introduced = is_status(last_word) || is_error_label(last_word);
        let is_error =
            (is_introduced || record.get("type").word() == b"result") && is_error_record(record);
        let of_any_program = || Self::Error(format!("{prefix}{{\n{}", describe(record)));
        Self::of_turn(record).or_else(|| is_error.then(of_any_program))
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
        Some(match reading.result? {
            TurnResult::Failure(text) => Self::Error(text),
            TurnResult::Success => Self::Success,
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

/// Each string in a value on a line of its own, and its statuses and times after their keys.
pub(crate) fn describe(value: Json<'_>) -> String {
    describe_member(Json::unchecked(&[][..]), value)
}

pub(crate) fn describe_member(key: Json<'_>, value: Json<'_>) -> String {
    fn append(key: Json<'_>, value: Json<'_>, depth: usize, text: &mut String) {
        let name = key.string();
        let lowercase = name.to_ascii_lowercase();
        let is_telling =
            ["status", "code", "reset", "retry"].iter().any(|it| lowercase.contains(it));
        if is_telling && !value.is_object() && !value.is_array() {
            let scalar = value.text().unwrap_or(value.source());
            text.extend([&*name, ": ", &scalar.decode(usize::MAX), "\n"]);
        } else if value.is_string() {
            text.extend([&*value.string(), "\n"]);
        } else if depth < MAX_DEPTH {
            value.entries().for_each(|(key, inner)| append(key, inner, depth + 1, text));
        }
    }
    let mut text = String::new();
    append(key, value, 0, &mut text);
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
