//! Appending to a store in a directory.

mod append;

use std::sync::{Arc, OnceLock};

use tailspool_journal::{FileStore, StreamName};
use tailspool_mask::Rules;

use super::{Appended, Batch, NewRecord};
use crate::{Masking, Result};

pub(super) struct LocalAppender {
    store: Arc<FileStore>,
    masking: Masking,
    /// Made by the first append, since readers need none.
    rules: OnceLock<Result<Arc<Rules>>>,
}

impl LocalAppender {
    pub fn new(store: Arc<FileStore>, masking: Masking) -> Self {
        Self { store, masking, rules: OnceLock::new() }
    }

    pub fn append(
        &self,
        name: &StreamName,
        batch: Option<Batch<'_>>,
        records: &[NewRecord],
    ) -> Result<Appended> {
        let rules = self.rules.get_or_init(|| self.masking.rules()).clone()?;
        append::append(&*self.store, name, rules, batch, records)
    }
}
