//! Keeps each tenant near its quota between the store's own sweeps, which come once a minute.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tailspool_journal::Tenants;

use crate::problem::{Code, Result};
use crate::service::Service;

/// About what a stream takes before it holds anything.
const NEW_STREAM_BYTES: u64 = 16 * 1024;
/// A sweep looks at every stream, so a tenant may pass its quota by this share between two.
const SHARES: u64 = 16;
const RECOUNT_AFTER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Quotas {
    accounts: Mutex<HashMap<usize, Account>>,
    sweeping: Mutex<()>,
}

#[derive(Clone, Copy)]
struct Account {
    quota: u64,
    /// At the last sweep.
    measured: u64,
    swept: Instant,
    /// Since then, before compression.
    added: u64,
}

impl Account {
    fn needs_sweep(&self, for_new_stream: bool) -> bool {
        self.measured + self.added > self.quota && self.added > self.quota / SHARES
            || for_new_stream && self.measured > self.quota && self.swept.elapsed() > RECOUNT_AFTER
    }
}

impl Service {
    pub fn sweep(&self) -> Result<()> {
        let (tenants, sizes) = (Tenants::of(self.store())?, self.store().enforce_limits()?);
        let accounts =
            tenants.0.iter().zip(sizes).enumerate().map(|(index, (tenant, measured))| {
                let quota = tenant.quota.unwrap_or(u64::MAX);
                (index, Account { quota, measured, swept: Instant::now(), added: 0 })
            });
        *self.writers.quotas.accounts.lock() = accounts.collect();
        Ok(())
    }

    /// Counts `bytes` that were written, or with none a stream that is about to be made. That is
    /// refused while the tenant's running streams alone are over its quota.
    pub(super) fn make_room(&self, tenant: Option<usize>, bytes: Option<u64>) -> Result<()> {
        let (Some(tenant), Quotas { accounts, sweeping }) = (tenant, &self.writers.quotas) else {
            return Ok(());
        };
        let account = |added: u64| {
            let mut accounts = accounts.lock();
            let account = accounts.get_mut(&tenant)?;
            account.added += added;
            Some(*account)
        };
        let is_due =
            |added| account(added).is_none_or(|account| account.needs_sweep(bytes.is_none()));
        if is_due(bytes.unwrap_or(NEW_STREAM_BYTES)) {
            let _turn = sweeping.lock();
            if is_due(0) {
                self.sweep()?;
            }
        }
        if bytes.is_none() && account(0).is_some_and(|account| account.measured > account.quota) {
            let detail = "the tenant's running streams take all of its quota; a new stream must wait for one to end";
            return Err(Code::QuotaExceeded.because(detail));
        }
        Ok(())
    }
}
