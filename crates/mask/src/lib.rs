//! Internal to Tailspool: bytes in, masked bytes out. No I/O.
//!
//! [`Rules`] say what a secret is, and a [`Masker`] applies them to one stream:
//!
//! 1. `buffer` sets colour codes aside, so that nothing else sees them.
//! 2. `triggers` finds, in one pass, the few places where a secret may be.
//! 3. `probe_queue` runs a probe (`find`) from each place. It reports a span to mask, a place to go
//!    on from, or that it needs more input and from where the text must be held back till then.
//! 4. `masker` releases what no probe holds, and `rewrite` puts markers in place of the spans.
//!
//! A probe is a pure function of the text around it, and overlapping spans are united. That is
//! why the output does not depend on how the input was cut into writes. `marker` says why masking
//! again changes nothing.

mod buffer;
mod controls;
mod cut;
mod find;
mod locate;
mod marker;
mod masker;
mod outer;
mod probe_queue;
mod rewrite;
mod rules;
mod secrets;
mod shape;
mod text;
mod triggers;

pub use controls::{Controls, ESCAPE};
pub use cut::{CutMasker, Settle};
pub use find::{PatternError, token_recipes};
pub use locate::{Found, is_plain_word, masked_ranges, with_key_stand_ins};
pub use marker::MARKER_OPENING;
pub use masker::Masker;
pub use outer::{OuterMasker, OuterRules};
pub use rules::{Rules, SecretSource};
pub use secrets::Unmaskable;
pub use shape::looks_random;

/// The most input that a [`Masker`] ever holds back.
pub const MAX_HELD_BYTES: usize = 4096;
