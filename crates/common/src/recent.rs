//! A map that remembers its latest entries, in bounded memory.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

pub fn key_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Holds at least the entries of the last `limit` in weight, and at most twice that.
#[derive(Clone)]
pub struct Recent<V> {
    young: HashMap<u64, V>,
    old: HashMap<u64, V>,
    weight: usize,
    limit: usize,
}

impl<V> Recent<V> {
    pub fn new(limit: usize) -> Self {
        Self { young: HashMap::new(), old: HashMap::new(), weight: 0, limit }
    }

    pub fn get_mut(&mut self, key: u64) -> Option<&mut V> {
        self.young.get_mut(&key).or_else(|| self.old.get_mut(&key))
    }

    /// For a key that it does not hold.
    pub fn insert(&mut self, key: u64, value: V, weight: usize) {
        if self.weight >= self.limit {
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
    pub fn into_values(self) -> impl Iterator<Item = V> {
        self.old.into_values().chain(self.young.into_values())
    }
}

impl Recent<()> {
    /// Remembers the key, and says whether it is new.
    pub fn is_new(&mut self, key: u64) -> bool {
        let is_new = self.get_mut(key).is_none();
        if is_new {
            self.insert(key, (), 1);
        }
        is_new
    }
}
