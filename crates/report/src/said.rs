//! In print mode an agent prints its answer as text, and its session holds the same answer.

use tailspool_common::{Recent, key_of};
use tailspool_parse::json::Text;

const MAX_MESSAGE_BYTES: usize = 64 * 1024;

/// The lines of an agent's recent messages.
#[derive(Default)]
pub(crate) struct Said(Recent<(), 8192>);

impl Said {
    pub fn add(&mut self, message: &Text<'_>) {
        message
            .decode(MAX_MESSAGE_BYTES)
            .lines()
            .for_each(|line| _ = self.0.is_new(key_of(line.trim())));
    }

    /// Whether these lines only say that again.
    pub fn covers(&mut self, lines: impl Iterator<Item = impl AsRef<str>>) -> bool {
        let mut lines = lines.filter(|line| !line.as_ref().trim().is_empty()).peekable();
        lines.peek().is_some()
            && lines.all(|line| self.0.get_mut(key_of(line.as_ref().trim())).is_some())
    }
}
