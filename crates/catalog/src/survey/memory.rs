//! What a process keeps between questions: the entries that are not on disk, and the folds of streams
//! that are growing.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tailspool_journal::StreamName;

use crate::entry::Entry;
use crate::index::StreamFold;

const MAX_FOLD_BYTES: usize = 64 << 20;
const FOLD_LIFETIME: Duration = Duration::from_secs(15 * 60);

/// Its lock is held while the stream is read, so that two questions do not both read it.
pub(super) type FoldSlot = Arc<Mutex<Option<StreamFold>>>;

#[derive(Default)]
pub(crate) struct Memory {
    pub(super) entries: Mutex<HashMap<StreamName, Arc<Entry>>>,
    folds: Mutex<HashMap<StreamName, KeptFold>>,
}

struct KeptFold {
    slot: FoldSlot,
    bytes: usize,
    used: Instant,
}

impl Memory {
    pub(super) fn slot(&self, name: &StreamName) -> FoldSlot {
        let new = || KeptFold { slot: FoldSlot::default(), bytes: 0, used: Instant::now() };
        self.folds.lock().entry(name.clone()).or_insert_with(new).slot.clone()
    }

    /// Whether there is room to keep a fold of this size. With `force` there is.
    pub(super) fn reserve(&self, name: &StreamName, bytes: usize, force: bool) -> bool {
        let mut folds = self.folds.lock();
        let others: usize =
            folds.iter().filter(|(it, _)| *it != name).map(|(_, it)| it.bytes).sum();
        let Some(kept) = folds.get_mut(name) else { return false };
        let fits = force || others + bytes <= MAX_FOLD_BYTES;
        kept.bytes = if fits { bytes } else { 0 };
        kept.used = Instant::now();
        fits
    }

    pub(super) fn release(&self, name: &StreamName) {
        self.folds.lock().remove(name);
    }

    pub fn forget(&self, name: &StreamName) {
        self.entries.lock().remove(name);
        self.release(name);
    }

    /// `names` are all that the store has, in order.
    pub(super) fn keep_only(&self, names: &[StreamName]) {
        let exists = |name: &StreamName| names.binary_search(name).is_ok();
        self.entries.lock().retain(|name, _| exists(name));
        self.folds.lock().retain(|name, kept| exists(name) && kept.used.elapsed() < FOLD_LIFETIME);
    }
}
