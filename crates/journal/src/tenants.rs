//! Retention rules and quotas for sets of streams. They are kept in the store, so that every process
//! that writes or sweeps obeys the same ones, whatever its own configuration.

use std::io;
use std::time::Duration;

use crate::bytes::{Input, Put};
use crate::keys::Keys;
use crate::{Labels, Reach, Result, Store, StreamName, WriterOptions};

const VERSION: u8 = 1;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tenant {
    pub reach: Reach,
    /// For each of its streams.
    pub max_size: Option<u64>,
    pub max_age: Option<Duration>,
    /// For all of them together, which then stand outside the store's own limit.
    pub quota: Option<u64>,
}

/// A stream belongs to the first that holds it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tenants(pub Vec<Tenant>);

impl Tenants {
    pub fn key() -> StreamName {
        StreamName::derive("tenants")
    }

    pub fn index_of(&self, name: &StreamName, labels: &Labels) -> Option<usize> {
        self.0.iter().position(|tenant| !name.is_reserved() && tenant.reach.holds(name, labels))
    }

    /// A writer's own limits can only be lower than its tenant's.
    pub fn limit(&self, name: &StreamName, labels: &Labels, options: &mut WriterOptions) {
        let Some(tenant) = self.index_of(name, labels).map(|index| &self.0[index]) else { return };
        let quota = tenant.quota.unwrap_or(u64::MAX);
        let max_size = options.max_size.into_iter().chain(tenant.max_size).min();
        options.max_size = max_size.map(|size| size.min(quota));
        options.max_age = options.max_age.into_iter().chain(tenant.max_age).min();
        options.default_limits.max_size = options.default_limits.max_size.min(quota);
    }

    /// Makes them the store's.
    pub fn publish(&self, store: &dyn Store) -> Result<()> {
        store.update_key(&Self::key(), |_| Ok((!self.0.is_empty()).then(|| self.encode())))
    }

    pub fn of(store: &dyn Store) -> Result<Self> {
        Self::stored(store.key(&Self::key())?)
    }

    pub fn stored(value: Option<Vec<u8>>) -> Result<Self> {
        let newer = "the store's tenants are from a newer tailspool; upgrade this one";
        let decoded = value.map_or(Some(Self::default()), |bytes| Self::decode(&bytes));
        Ok(decoded.ok_or_else(|| io::Error::other(newer))?)
    }

    fn encode(&self) -> Vec<u8> {
        let mut out = vec![VERSION];
        for Tenant { reach, max_size, max_age, quota } in &self.0 {
            out.put_len(reach.globs.len());
            reach.globs.iter().for_each(|glob| out.put_counted(glob.to_string()));
            out.put_pairs(reach.selector.iter());
            let max_age = max_age.map(|age| age.as_micros().try_into().unwrap_or(u64::MAX));
            for limit in [*max_size, max_age, *quota] {
                out.put_varint(limit.unwrap_or(0));
            }
        }
        out
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (mut input, mut tenants) = (Input(bytes), Vec::new());
        input.u8().filter(|&version| version == VERSION)?;
        while !input.is_empty() {
            let globs = (0..input.count()?).map(|_| input.string()?.parse().ok());
            let reach = Reach { globs: globs.collect::<Option<_>>()?, selector: input.pairs()? };
            let limits = [input.varint()?, input.varint()?, input.varint()?];
            let [max_size, max_age, quota] = limits.map(|limit| (limit > 0).then_some(limit));
            let max_age = max_age.map(Duration::from_micros);
            tenants.push(Tenant { reach, max_size, max_age, quota });
        }
        Some(Self(tenants))
    }
}
