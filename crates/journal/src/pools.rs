//! Which streams share a limit in a sweep. A tenant with a quota is measured against that alone, our
//! own streams against their own limits, and all others against the store's.

use crate::{Labels, RemovalReason, StreamName, Tenants};

pub struct Pools {
    tenants: Tenants,
    /// One for each tenant, then ours, then the shared one.
    pools: Vec<Pool>,
    overhead: u64,
}

pub(crate) struct Pool {
    pub limit: u64,
    /// Why a stream goes that is beyond the limit.
    pub reason: RemovalReason,
    pub bytes: u64,
    pub of_tool_results: u64,
}

impl Pools {
    pub fn new(tenants: Tenants, max_store_size: u64) -> Self {
        let pool = |limit, reason| Pool { limit, reason, bytes: 0, of_tool_results: 0 };
        let quotas = tenants.0.iter().map(|it| pool(it.quota.unwrap_or(0), RemovalReason::Quota));
        let others = [u64::MAX, max_store_size].map(|limit| pool(limit, RemovalReason::StoreLimit));
        Self { pools: quotas.chain(others).collect(), tenants, overhead: 0 }
    }

    /// What the store takes beside its streams.
    pub fn set_overhead(&mut self, bytes: u64) {
        let before = std::mem::replace(&mut self.overhead, bytes);
        let shared = self.get(self.tenants.0.len() + 1);
        shared.bytes = shared.bytes - before + bytes;
    }

    pub(crate) fn index_of(&self, name: &StreamName, labels: &Labels) -> usize {
        match self.tenants.index_of(name, labels) {
            Some(index) if self.tenants.0[index].quota.is_some() => index,
            _ => self.tenants.0.len() + usize::from(!name.is_reserved()),
        }
    }

    pub(crate) fn get(&mut self, index: usize) -> &mut Pool {
        &mut self.pools[index]
    }

    pub fn bytes(&self) -> u64 {
        self.pools.iter().map(|pool| pool.bytes).sum()
    }

    pub fn bytes_of_tenants(&self) -> Vec<u64> {
        self.pools[..self.tenants.0.len()].iter().map(|pool| pool.bytes).collect()
    }
}
