//! What counts as a secret, and the masking of whole texts, fields and command lines.

use std::sync::{Arc, LazyLock};

use crate::find::{self, PatternError, Patterns};
use crate::masker::Stream;
use crate::triggers::{TriggerList, Triggers};

/// What to mask. Shared by all the [`crate::Masker`]s of a process.
pub struct Rules {
    enabled: bool,
    patterns: Patterns,
}

/// Everything that is searched for by its first bytes.
pub struct Lexicon {
    pub triggers: Triggers,
}

static BUILTIN: LazyLock<Arc<Lexicon>> = LazyLock::new(|| {
    let mut list = TriggerList::default();
    find::add_builtin_triggers(&mut list);
    Arc::new(Lexicon { triggers: list.build() })
});

impl Rules {
    /// Masks secrets that are known by their shape, name or place.
    pub fn builtin() -> Rules {
        Rules { enabled: true, patterns: Patterns::default() }
    }

    /// Passes everything and holds nothing back.
    pub fn none() -> Rules {
        Rules { enabled: false, ..Rules::builtin() }
    }

    /// Also masks each match of `regex` within a line, or its first group if it has one.
    pub fn add_pattern(&mut self, regex: &str) -> Result<(), PatternError> {
        self.patterns.add(regex)
    }

    /// Leaves alone a find whose whole value, or whole name, matches `regex`.
    pub fn add_exception(&mut self, regex: &str) -> Result<(), PatternError> {
        self.patterns.add_exception(regex)
    }

    /// Masks a whole text.
    pub fn mask(&self, text: &[u8]) -> Vec<u8> {
        let mut out = Vec::with_capacity(text.len());
        Stream::default().push(self, text, true, &mut out);
        out
    }

    pub fn mask_str(&self, text: &str) -> String {
        // A user's pattern can split a character.
        String::from_utf8(self.mask(text.as_bytes()))
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }

    /// Masks the value of a field or label, which may be a secret by its `name` alone.
    pub fn mask_field(&self, name: &str, value: &str) -> String {
        let json = serde_json::json!({ name: value }).to_string();
        let masked: Option<serde_json::Map<_, _>> =
            serde_json::from_slice(&self.mask(json.as_bytes())).ok();
        let masked = masked.as_ref().and_then(|field| field.values().next()?.as_str());
        self.mask_str(masked.unwrap_or(value))
    }

    /// Masks a command line, in which one argument may tell that the next is a secret.
    pub fn mask_command(&self, argv: &[String]) -> Vec<String> {
        // As JSON the arguments stand side by side, and masking keeps JSON's structure.
        let json = serde_json::json!(argv).to_string();
        let masked: Option<Vec<String>> = serde_json::from_slice(&self.mask(json.as_bytes())).ok();
        masked.as_deref().unwrap_or(argv).iter().map(|argument| self.mask_str(argument)).collect()
    }

    pub(crate) fn patterns(&self) -> &Patterns {
        &self.patterns
    }

    /// What to search for now, or `None` if masking is off.
    pub(crate) fn lexicon(&self) -> Option<Arc<Lexicon>> {
        self.enabled.then(|| Arc::clone(&BUILTIN))
    }
}
