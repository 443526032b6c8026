//! The failures that users describe to us.

use regex_automata::meta::Regex;
use tailspool_parse::failure::FailureClass;

/// A user's own signature, which beats the built-in ones.
#[derive(Clone, Debug)]
pub struct Signature {
    pub name: String,
    pub class: FailureClass,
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
