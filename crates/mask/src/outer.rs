//! Rules that another process keeps to itself, and applies to a text before our own see it.

use std::sync::Arc;

/// The rules of a process that we work for.
pub trait OuterRules: Send + Sync {
    /// For one text after another.
    fn masker(self: Arc<Self>) -> Box<dyn OuterMasker>;

    /// Why a text has passed without these rules. It is known before any such text is released.
    fn failure(&self) -> Option<String>;
}

pub trait OuterMasker: Send {
    /// Takes more input, and appends to `out` what is released: at least each whole line. Returns
    /// how many more secrets are known to have been masked.
    fn push(&mut self, input: &[u8], ended: bool, out: &mut Vec<u8>) -> u64;

    /// The number of input bytes that are known to be held back.
    fn held(&self) -> usize;
}

/// One text's way through all the outer rules.
#[derive(Default)]
pub struct OuterChain {
    maskers: Vec<Box<dyn OuterMasker>>,
    pub masked: u64,
}

impl OuterChain {
    pub fn new(rules: &[Arc<dyn OuterRules>]) -> Self {
        Self { maskers: rules.iter().map(|rules| rules.clone().masker()).collect(), masked: 0 }
    }

    /// What they release. None if there are none, and the input stands.
    pub fn push(&mut self, input: &[u8], ended: bool) -> Option<Vec<u8>> {
        let mut released: Option<Vec<u8>> = None;
        for masker in &mut self.maskers {
            let mut out = Vec::new();
            self.masked += masker.push(released.as_deref().unwrap_or(input), ended, &mut out);
            released = Some(out);
        }
        released
    }

    pub fn held(&self) -> usize {
        self.maskers.iter().map(|masker| masker.held()).sum()
    }
}
