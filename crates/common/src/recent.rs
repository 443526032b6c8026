//! A map that remembers its latest entries, in bounded memory.

use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use foldhash::quality::FixedState;

/// For use in memory: another build may give another key.
pub fn key_of(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// Holds at least the entries of the last `LIMIT` in weight, and at most twice that.
#[derive(Clone)]
pub struct Recent<V, const LIMIT: usize> {
    young: HashMap<u64, V>,
    old: HashMap<u64, V>,
    weight: usize,
}

impl<V, const LIMIT: usize> Default for Recent<V, LIMIT> {
    fn default() -> Self {
        Self { young: HashMap::default(), old: HashMap::default(), weight: 0 }
    }
}

impl<V, const LIMIT: usize> Recent<V, LIMIT> {
    pub fn get_mut(&mut self, key: u64) -> Option<&mut V> {
        self.young.get_mut(&key).or_else(|| self.old.get_mut(&key))
    }

    /// A new value weighs one.
    pub fn get_or_default(&mut self, key: u64) -> &mut V
    where
        V: Default,
    {
        if !self.young.contains_key(&key) {
            let value = self.old.remove(&key).unwrap_or_default();
            self.insert(key, value, 1);
        }
        self.young.entry(key).or_default()
    }

    /// For a key that it does not hold.
    pub fn insert(&mut self, key: u64, value: V, weight: usize) {
        if self.weight >= LIMIT {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
            self.weight = 0;
        }
        self.weight += weight;
        self.young.insert(key, value);
    }

    pub fn remove(&mut self, key: u64) -> Option<V> {
        self.young.remove(&key).or_else(|| self.old.remove(&key))
    }

    /// In no order.
    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.old.values().chain(self.young.values())
    }
}

impl<const LIMIT: usize> Recent<(), LIMIT> {
    /// Remembers the key, and says whether it is new.
    pub fn is_new(&mut self, key: u64) -> bool {
        let is_new = self.get_mut(key).is_none();
        if is_new {
            self.insert(key, (), 1);
        }
        is_new
    }
}
