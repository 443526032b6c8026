//! What is conversation or tool output: a stream's rule, and the keys that hold it, which are the
//! same in JSON, in a record's fields and in OTLP.

use tailspool_journal::{Labels, Record};

use crate::json::Json;
use crate::log_record::is_level_key;

/// With the value `true`, it declares that a stream has no conversation.
pub const PLAIN_LOGS_LABEL: &str = "tailspool.plain-logs";

/// Which lines of a stream are content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ContentRule {
    /// All but a logger's records that hold none.
    #[default]
    AllButLogRecords,
    /// Only JSON that is no logger's record, and what has a key of content.
    PlainLogs,
}

impl ContentRule {
    pub fn of(labels: &Labels) -> Self {
        match labels.get(PLAIN_LOGS_LABEL).map(String::as_str) {
            Some("true") => Self::PlainLogs,
            _ => Self::AllButLogRecords,
        }
    }

    /// Whether a stored record is content. Earlier releases marked no plain text, so a line without
    /// a level counts whether it is marked or not.
    #[inline]
    pub fn covers(self, record: &Record<'_>) -> bool {
        record.content || record.level.is_none() && record.is_line() && self.covers_levelless()
    }

    pub fn covers_levelless(self) -> bool {
        self == Self::AllButLogRecords
    }
}

/// A key that ends in one of these words holds conversation or tool output. `prompt_tokens` and
/// `content_type` do not.
const CONTENT_WORDS: &[&str] = &[
    "prompt",
    "prompts",
    "content",
    "contents",
    "messages",
    "completion",
    "completions",
    "conversation",
    "transcript",
    "thinking",
    "reasoning",
    "choices",
    "delta",
    "input",
    "output",
    "response",
    "arguments",
    "instructions",
    "text",
    "body",
    "preview",
    "toolresult",
    "tooluseresult",
    "toolcalls",
];

/// A key that ends in one of these holds content if its value is text: a `result` may be a count too.
const TEXT_WORDS: &[&str] = &[
    "inputvalue",
    "outputvalue",
    "parameters",
    "args",
    "result",
    "command",
    "commandline",
    "query",
    "stdout",
    "stderr",
    "answer",
    "reply",
    "assistant",
];

/// The words' last three letters: by the last and the one before, a bit for each third.
type Endings = [[u32; 32]; 32];

static ENDINGS: Endings = with_endings(with_endings([[0; 32]; 32], CONTENT_WORDS), TEXT_WORDS);

const fn with_endings(mut endings: Endings, mut words: &[&str]) -> Endings {
    while let [word, rest @ ..] = words {
        if let [.., third, second, last] = *word.as_bytes() {
            endings[(last % 32) as usize][(second % 32) as usize] |= 1 << (third % 32);
        }
        words = rest;
    }
    endings
}

/// False for most texts that do not end in a key of content, and quick.
#[inline]
pub(crate) fn may_end_in_key(text: &[u8]) -> bool {
    let [.., third, second, last] = *text else { return false };
    let thirds = ENDINGS[usize::from(last % 32)][usize::from(second % 32)];
    let is_known = match (third.is_ascii_alphabetic(), second.is_ascii_alphabetic()) {
        (true, true) => thirds >> (third % 32) & 1 == 1,
        // A separator may stand anywhere in a word.
        (false, true) => thirds != 0,
        (_, false) => true,
    };
    is_known && last.is_ascii_alphabetic()
}

/// Whatever lies deeper counts as content.
const MAX_DEPTH: usize = 127;

/// When a key says that its value is content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ContentKey {
    #[default]
    Never,
    IfText,
    Always,
}

impl ContentKey {
    pub fn of(key: &[u8]) -> Self {
        let ends_in_any = |words: &[&str]| words.iter().any(|word| ends_in(key, word));
        if !may_end_in_key(key) {
            Self::Never
        } else if ends_in_any(CONTENT_WORDS) && !is_level_key(key) {
            Self::Always
        } else if ends_in_any(TEXT_WORDS) {
            Self::IfText
        } else {
            Self::Never
        }
    }

    /// For a record's field. OpenTelemetry's `resource.process.command` and its like stand on every
    /// record of a process, and say nothing of one.
    pub fn of_field(key: &str) -> Self {
        match Self::of(key.as_bytes()) {
            Self::IfText if key.starts_with("resource.process.") => Self::Never,
            rule => rule,
        }
    }

    pub fn holds(self, is_text: impl FnOnce() -> bool) -> bool {
        self == Self::Always || self == Self::IfText && is_text()
    }

    /// A field's value is always a string, and spells out any other value as JSON.
    pub fn holds_in_field(self, value: &str) -> bool {
        self.holds(|| Json::parse(value).is_none_or(|json| json.raw().contains('"')))
    }
}

/// Words are told apart by case or punctuation: `tool_use_result` is `toolUseResult`.
fn ends_in(key: &[u8], word: &str) -> bool {
    let mut letters = key.iter().enumerate().rev().filter(|(_, byte)| !b"_-. /:".contains(byte));
    let mut start = key.len();
    let has_letters = word.bytes().rev().all(|wanted| {
        letters.next().is_some_and(|(at, byte)| {
            start = at;
            byte.eq_ignore_ascii_case(&wanted)
        })
    });
    has_letters
        && (start == 0
            || !key[start - 1].is_ascii_alphabetic()
            || key[start].is_ascii_uppercase() && key[start - 1].is_ascii_lowercase())
}

/// At any depth.
pub(crate) fn has_content_key(value: Json<'_>) -> bool {
    fn within(value: Json<'_>, depth: usize) -> bool {
        value.entries().any(|(key, inner)| {
            ContentKey::of(key.string().as_bytes()).holds(|| inner.raw().contains(&b'"'))
                || depth == MAX_DEPTH
                || within(inner, depth + 1)
        })
    }
    within(value, 0)
}

/// Whether a line of text goes on with JSON, or Python's rendering of it, that has a content key.
pub fn embeds_content(line: &[u8]) -> bool {
    let is_quote = |rest: &[u8]| matches!(rest.trim_ascii_start(), [b'"' | b'\'' | b'\\', ..]);
    let opens = |&brace: &usize| is_quote(&line[brace + 1..]);
    let Some(start) = memchr::memchr_iter(b'{', line).find(opens) else { return false };
    let object = &line[start..];
    memchr::memchr_iter(b':', object).any(|colon| {
        let [key @ .., b'"' | b'\''] = object[..colon].trim_ascii_end() else { return false };
        let key = key.strip_suffix(b"\\").unwrap_or(key);
        let key = &key[memchr::memrchr2(b'"', b'\'', key).map_or(0, |quote| quote + 1)..];
        ContentKey::of(key).holds(|| holds_quote(&object[colon + 1..]))
    })
}

/// Whether the value that `text` starts with has a string in it, in JSON or in Python.
fn holds_quote(text: &[u8]) -> bool {
    let mut depth = 0_usize;
    for byte in text {
        match byte {
            b'"' | b'\'' => return true,
            b',' | b']' | b'}' | b')' if depth == 0 => break,
            b'[' | b'{' | b'(' => depth += 1,
            b']' | b'}' | b')' => depth -= 1,
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_and_a_member_of_json_follow_one_rule() {
        for (key, value, is_content) in [
            ("stdout", r#""private text""#, true),
            ("toolArgs", r#"["rm", "-r"]"#, true),
            ("input.value", r#""hello""#, true),
            ("COMMAND-LINE", r#""ls""#, true),
            ("result", r#"{"rows":"three"}"#, true),
            ("args", r#"[ {"a":"private"}]"#, true),
            ("result", r#"[[1], 2, ["private"]]"#, true),
            ("resource.stdout", r#""private""#, true),
            ("final_answer", r#""private""#, true),
            ("reply", r#""private""#, true),
            ("reply", "250", false),
            ("user_prompt", "7", true),
            ("result", "true", false),
            ("stdout", "1024", false),
            ("args", "[1, 2]", false),
            ("stdout_bytes", r#""many""#, false),
            ("subquery", r#""x""#, false),
            ("severity_text", r#""INFO""#, false),
        ] {
            let object = format!(r#"{{"outer":[{{"{key}": {value}}}]}}"#);
            assert_eq!(has_content_key(Json::unchecked(object.as_bytes())), is_content, "{object}");
            assert_eq!(embeds_content(format!("INFO {object}").as_bytes()), is_content, "{object}");
            let field = value.trim_matches('"');
            assert_eq!(
                ContentKey::of_field(key).holds_in_field(field),
                is_content,
                "{key}={field}"
            );
        }
    }

    #[test]
    fn the_glance_at_an_ending_lets_every_spelling_of_every_word_through() {
        for word in CONTENT_WORDS.iter().chain(TEXT_WORDS) {
            for cut in 0..word.len() {
                let key = format!("{}_{}", &word[..cut], word[cut..].to_uppercase());
                assert_ne!(ContentKey::of(key.as_bytes()), ContentKey::Never, "{key}");
            }
        }
    }

    #[test]
    fn a_process_that_names_its_program_does_not_make_its_records_content() {
        assert!(!ContentKey::of_field("resource.process.command").holds_in_field("python"));
    }
}
