//! What counts as a secret, and the masking of whole texts, fields and command lines.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use crate::find::{self, KnownValues, PatternError, Patterns};
use crate::masker::Stream;
use crate::outer::{OuterChain, OuterRules};
use crate::secrets::{self, Unmaskable};
use crate::triggers::{TriggerList, Triggers};

/// What to mask. Shared by all the [`crate::Masker`]s of a process.
pub struct Rules {
    enabled: bool,
    patterns: Patterns,
    learned: Mutex<Learned>,
    outer: Vec<Arc<dyn OuterRules>>,
}

/// Supplies secrets that can change while we run, such as a file's.
pub trait SecretSource: Send {
    /// Passes each secret that is new since the last call to `learn`, which says if it cannot be
    /// masked. Called before each piece of input is searched and never otherwise, so it must be
    /// cheap when nothing is new.
    fn refresh(&mut self, learn: &mut dyn FnMut(&[u8]) -> Result<(), Unmaskable>);
}

#[derive(Default)]
struct Learned {
    known: KnownValues,
    sources: Vec<Box<dyn SecretSource>>,
    /// Built when first needed after `known` changed.
    lexicon: Option<Arc<Lexicon>>,
}

/// Everything that is searched for by its first bytes.
pub struct Lexicon {
    pub triggers: Triggers,
    pub known: KnownValues,
}

impl Lexicon {
    fn with(known: KnownValues) -> Arc<Lexicon> {
        let mut list = TriggerList::default();
        find::add_builtin_triggers(&mut list);
        known.add_triggers(&mut list);
        Arc::new(Lexicon { triggers: list.build(), known })
    }
}

static BUILTIN: LazyLock<Arc<Lexicon>> = LazyLock::new(|| Lexicon::with(KnownValues::default()));

impl Rules {
    /// Masks secrets that are known by their shape, name or place.
    pub fn builtin() -> Rules {
        Rules {
            enabled: true,
            patterns: Patterns::default(),
            learned: Mutex::default(),
            outer: Vec::new(),
        }
    }

    /// Passes everything and holds nothing back.
    pub fn none() -> Rules {
        Rules { enabled: false, ..Rules::builtin() }
    }

    /// Also masks `secret` wherever it appears, in any encoding. Of a secret with several lines,
    /// or one that holds settings or a URL, the secret parts are masked on their own too.
    pub fn add_secret(&mut self, secret: &[u8]) -> Result<(), Unmaskable> {
        match self.add_secret_file(secret) {
            // It only reads like a setting.
            Err(Unmaskable::NoSecret) => Ok(()),
            outcome => outcome,
        }
    }

    /// The same for a file's contents, which are at fault if they hold settings but no secret.
    pub fn add_secret_file(&mut self, contents: &[u8]) -> Result<(), Unmaskable> {
        let learned = self.learned.get_mut().unwrap_or_else(PoisonError::into_inner);
        learned.lexicon = None;
        secrets::learn(contents, &mut learned.known)
    }

    /// Also masks an environment variable's value, if it seems to be a secret and no exception
    /// added so far allows it.
    pub fn add_variable(&mut self, name: &[u8], value: &[u8]) {
        for secret in secrets::in_variable(name, value) {
            if !self.patterns.allows(name) && !self.patterns.allows(&secret) {
                // Nobody asked for this one, so nobody is told if it is too common.
                let _ = self.add_secret(&secret);
            }
        }
    }

    /// Also masks whatever `source` supplies. A secret stays one when the source moves on.
    pub fn add_source(&mut self, source: Box<dyn SecretSource>) {
        self.learned.get_mut().unwrap_or_else(PoisonError::into_inner).sources.push(source);
    }

    /// Also masks each match of `regex` within a line, or its first group if it has one.
    pub fn add_pattern(&mut self, regex: &str) -> Result<(), PatternError> {
        self.patterns.add(regex)
    }

    /// Leaves alone a find whose whole value, or whole name, matches `regex`.
    pub fn add_exception(&mut self, regex: &str) -> Result<(), PatternError> {
        self.patterns.add_exception(regex)
    }

    /// Has every text pass through another process's rules first.
    pub fn add_outer(&mut self, rules: Arc<dyn OuterRules>) {
        self.outer.push(rules);
    }

    /// Why what has been masked so far may still hold secrets, and must not be stored.
    pub fn failure(&self) -> Option<String> {
        self.outer.iter().find_map(|rules| rules.failure())
    }

    pub(crate) fn outer_chain(&self) -> OuterChain {
        OuterChain::new(&self.outer)
    }

    /// Masks a whole text.
    pub fn mask(&self, text: &[u8]) -> Vec<u8> {
        let mut out = Vec::with_capacity(text.len());
        let released = self.outer_chain().push(text, true);
        Stream::default().push(self, released.as_deref().unwrap_or(text), true, &mut out);
        out
    }

    pub fn mask_str(&self, text: &str) -> String {
        // A user's pattern can split a character.
        String::from_utf8(self.mask(text.as_bytes()))
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }

    /// Masks the value of a field or label, which may be a secret by its `name` alone.
    pub fn mask_field(&self, name: &str, value: &str) -> String {
        let list = self.mask_list(name, value);
        let value = list.as_deref().unwrap_or(value);
        let json = serde_json::json!({ name: value }).to_string();
        let masked: Option<serde_json::Map<_, _>> =
            serde_json::from_slice(&self.mask(json.as_bytes())).ok();
        let masked = masked.as_ref().and_then(|field| field.values().next()?.as_str());
        self.mask_str(masked.unwrap_or(value))
    }

    /// A field spells a list as JSON, as OpenTelemetry's headers come. Its name is that of each string.
    fn mask_list(&self, name: &str, value: &str) -> Option<String> {
        value.strip_prefix("[\"")?;
        let opening = format!("{{{}:", serde_json::json!(self.mask_str(name)));
        let masked = self.mask_str(&format!("{opening}{value}}}"));
        Some(masked.strip_prefix(&opening)?.strip_suffix('}')?.into())
    }

    /// Masks a command line, in which one argument may tell that the next is a secret.
    pub fn mask_command(&self, argv: &[String]) -> Vec<String> {
        // As JSON the arguments stand side by side, and masking keeps JSON's structure.
        let json = serde_json::json!(argv).to_string();
        let masked: Option<Vec<String>> = serde_json::from_slice(&self.mask(json.as_bytes())).ok();
        let masked = masked.as_deref().unwrap_or(argv);
        (0..masked.len())
            .map(|index| {
                self.mask_setting(&argv[..=index]).unwrap_or_else(|| self.mask_str(&masked[index]))
            })
            .collect()
    }

    /// Masks the last of `argv` if it is `name=a secret with spaces`, and no shell's script.
    fn mask_setting(&self, argv: &[String]) -> Option<String> {
        let (argument, earlier) = argv.split_last()?;
        let (name, value) = argument
            .split_once('=')
            .filter(|(name, value)| !name.contains(' ') && value.contains(' '))?;
        let is_script =
            earlier.last().is_some_and(|flag| flag.starts_with('-') && flag.ends_with('c'));
        let masked = self.mask_field(name, value);
        (!is_script && find::is_secret_name(name.as_bytes()) && masked != value)
            .then(|| format!("{}={masked}", self.mask_str(name)))
    }

    pub fn is_enabled(&self) -> bool {
        self.enabled
    }

    pub(crate) fn patterns(&self) -> &Patterns {
        &self.patterns
    }

    /// What to search for now, or `None` if masking is off.
    pub(crate) fn lexicon(&self) -> Option<Arc<Lexicon>> {
        if !self.enabled {
            return None;
        }
        let mut learned = self.learned.lock().unwrap_or_else(PoisonError::into_inner);
        let Learned { known, sources, lexicon } = &mut *learned;
        for source in sources {
            source.refresh(&mut |secret| {
                *lexicon = None;
                secrets::learn(secret, known)
            });
        }
        let build =
            || if known.is_empty() { Arc::clone(&BUILTIN) } else { Lexicon::with(known.clone()) };
        Some(Arc::clone(lexicon.get_or_insert_with(build)))
    }
}
