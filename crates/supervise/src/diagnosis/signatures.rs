//! The table of known failures. docs/supervision.md lists it, and a test keeps the two alike.

use regex_automata::meta::Regex;
use serde::Deserialize;

/// What a failure means for the next attempt. Where one line fits two classes, the later one wins:
/// a usage limit also arrives as a 429.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    Transient,
    Fatal,
    Quota,
}

/// A user's own signature, which beats the built-in ones.
#[derive(Clone, Debug)]
pub struct Signature {
    pub name: String,
    pub class: Class,
    pub pattern: Pattern,
    /// What to do about it, for the message that we give up with.
    pub advice: Option<String>,
}

/// A regular expression that is matched against one line at a time.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub text: String,
    pub(super) regex: Regex,
}

#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error("not a regular expression in Rust's syntax; put \\ before a literal ( [ or {{\n{0}")]
    Syntax(String),
    #[error("this pattern would match every failure; name some text that the failure prints")]
    MatchesAnything,
}

impl std::str::FromStr for Pattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Pattern, PatternError> {
        let regex = Regex::new(text).map_err(|error| {
            PatternError::Syntax(error.syntax_error().map_or(error.to_string(), |e| e.to_string()))
        })?;
        if text.is_empty() {
            return Err(PatternError::MatchesAnything);
        }
        Ok(Pattern { text: text.to_owned(), regex })
    }
}

pub(super) struct BuiltIn {
    pub name: &'static str,
    pub class: Class,
    /// Matched without regard to ASCII case.
    pub pattern: &'static str,
    pub advice: Option<&'static str>,
}

const fn fatal(name: &'static str, pattern: &'static str, advice: &'static str) -> BuiltIn {
    BuiltIn { name, class: Class::Fatal, pattern, advice: Some(advice) }
}

const fn transient(name: &'static str, pattern: &'static str) -> BuiltIn {
    BuiltIn { name, class: Class::Transient, pattern, advice: None }
}

pub(super) const BUILT_IN: &[BuiltIn] = &[
    fatal(
        "buffer_overflow",
        r"(JSON message )?exceeded maximum buffer size",
        "one message was too large for the SDK's reader; raise its max_buffer_size, or keep the \
         agent away from very large files and tool results",
    ),
    fatal(
        "prompt_too_long",
        r"Prompt is too long|(Codex )?ran out of room in the model's context window|(The input token count \(\d+\) )?exceeds the maximum number of tokens allowed|context_length_exceeded",
        "the conversation no longer fits the model's context; shorten the prompt or start a new \
         conversation",
    ),
    fatal(
        "request_too_large",
        r"Request too large",
        "the request is more than the API accepts; attach fewer or smaller files",
    ),
    fatal(
        "invalid_api_key",
        r"Invalid API key|invalid x-api-key|Incorrect API key provided|API key not valid",
        "the API key was refused; give the command a valid one",
    ),
    fatal(
        "not_logged_in",
        r"Not logged in",
        "the agent has no credentials; log it in or give it an API key",
    ),
    fatal(
        "no_credit",
        r"(Your )?Credit balance is too low|Quota exceeded\. Check your plan|insufficient_quota",
        "the account has run out of credit; add some or change its plan",
    ),
    fatal(
        "model_unavailable",
        r"There's an issue with the selected model",
        "the model does not exist or this account may not use it; choose another",
    ),
    fatal(
        "max_turns",
        r"Reached max(imum number of)? turns|error_max_turns",
        "the agent used all its turns; allow it more or give it a smaller task",
    ),
    fatal(
        "no_conversation",
        r"No conversation found with",
        "the conversation to resume does not exist; check its id and the working directory",
    ),
    fatal(
        "unknown_option",
        r"error: unknown option",
        "the command does not know one of its options; check them against its version",
    ),
    BuiltIn {
        name: "usage_limit",
        class: Class::Quota,
        pattern: r"You('|’)ve (hit|reached) your .{0,30}limit|(Claude AI )?usage limit reached|[\w-]+ limit reached (·|∙) resets",
        advice: None,
    },
    transient(
        "rate_limit",
        r"Request rejected \(429\)|(API Error:|Error code:|status:?) 429|rate_limit_(error|exceeded)|Rate limit (reached|exceeded)|(429 )?Too Many Requests",
    ),
    transient(
        "overloaded",
        r"(Repeated )?529 Overloaded|(API Error:|Error code:) 529|overloaded_error|model is overloaded",
    ),
    transient(
        "server_error",
        r"(API Error:|Error code:) 5\d\d|502 Bad Gateway|503 Service Unavailable|504 Gateway Time-?out",
    ),
    transient(
        "connection_lost",
        r"Connection (dropped|refused|reset|error)|\b(ECONNRESET|ECONNREFUSED|ETIMEDOUT|EAI_AGAIN)\b|stream disconnected before completion|socket hang up|Request timed out",
    ),
];

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_signature() {
        let manual = include_str!("../../../../docs/supervision.md");
        for signature in super::BUILT_IN {
            assert!(manual.contains(&format!("`{}`", signature.name)), "{}", signature.name);
        }
    }
}
