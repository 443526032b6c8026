//! The store's small values, for code that has a store's insides at hand and no [`Store`].

use crate::{Result, Store, StreamName};

pub trait Keys {
    /// As [`Store::key`].
    fn read_key(&self, key: &StreamName) -> Result<Option<Vec<u8>>>;

    /// As [`Store::compare_and_set`].
    fn swap_key(&self, key: &StreamName, from: Option<&[u8]>, to: Option<&[u8]>) -> Result<bool>;

    /// Repeats `change` until no other process has come between the read and the write.
    fn update_key(
        &self,
        key: &StreamName,
        change: impl Fn(Option<&[u8]>) -> Result<Option<Vec<u8>>>,
    ) -> Result<()> {
        loop {
            let stored = self.read_key(key)?;
            let changed = change(stored.as_deref())?;
            if stored == changed || self.swap_key(key, stored.as_deref(), changed.as_deref())? {
                return Ok(());
            }
        }
    }
}

impl<S: Store + ?Sized> Keys for S {
    fn read_key(&self, key: &StreamName) -> Result<Option<Vec<u8>>> {
        self.key(key)
    }

    fn swap_key(&self, key: &StreamName, from: Option<&[u8]>, to: Option<&[u8]>) -> Result<bool> {
        self.compare_and_set(key, from, to)
    }
}
