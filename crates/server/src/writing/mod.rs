//! Changes to streams on behalf of callers: appends, labels, a shipped run's state, deletion.
//!
//! In one server, one request at a time changes a stream, and it checks the caller's reach in that turn.
//! Between servers the store decides: by fences, selectors and the one stand-in. A server writes as a
//! guest, so its own death is no gap: what it had not acknowledged is sent again.

mod append;
mod presence;
mod quotas;
mod receipt;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use tailspool_intake::{BatchAppender, Destination, masked_labels};
use tailspool_journal::{
    Error as StoreError, Identity, Labels, Role, StreamName, StreamState, Tenants, WriterOptions,
};
use tailspool_parse::content::ContentRule;

pub(crate) use self::append::{Appended, Batch, Producer, Records, storing_cost};
use self::presence::Presence;
pub(crate) use self::presence::Report;
use self::quotas::Quotas;
pub(crate) use self::receipt::{Delivery, Receipt, RemovedRecords};
use crate::access::{Caller, Scope};
use crate::problem::{Code, Result};
use crate::service::Service;

const IDLE: Duration = Duration::from_secs(30);
/// With more than this many open, the idle ones are closed at once.
const MANY: usize = 512;
/// An open stream takes about four descriptors, and half of them are left for all else.
const DESCRIPTORS_EACH: u64 = 8;
const MAX_OPEN: u64 = 8192;

#[derive(Default)]
pub(crate) struct Writers {
    slots: Mutex<HashMap<StreamName, Arc<Mutex<Option<OpenStream>>>>>,
    quotas: Quotas,
}

struct OpenStream {
    appender: BatchAppender,
    identity: Identity,
    tenant: Option<usize>,
    /// Of the tokens that write through it.
    selector: Labels,
    /// As the request found it.
    is_running: bool,
    presence: Option<Presence>,
    used: Instant,
}

impl Writers {
    pub fn close(&self) {
        drop(std::mem::take(&mut *self.slots.lock()));
    }

    /// Closes the streams that were written longest ago, as a burst of new ones outruns the tending.
    /// Those of live shippers stay.
    fn close_surplus(&self) {
        let allowed = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / DESCRIPTORS_EACH;
        let allowed = allowed.min(MAX_OPEN) as usize;
        let slots = {
            let slots = self.slots.lock();
            if slots.len() <= allowed {
                return;
            }
            Vec::from_iter(slots.values().cloned())
        };
        let mut open = Vec::from_iter(slots.iter().filter_map(|slot| {
            slot.try_lock()?.as_ref().map(|open| (open.presence.is_some(), open.used, slot))
        }));
        let surplus = open.len().saturating_sub(allowed);
        if surplus > 0 {
            open.select_nth_unstable_by_key(surplus - 1, |&(is_live, used, _)| (is_live, used));
        }
        for mut slot in open[..surplus].iter().filter_map(|(_, _, slot)| slot.try_lock()) {
            slot.take_if(|open| open.presence.is_none());
        }
    }

    fn slot(&self, name: &StreamName) -> Arc<Mutex<Option<OpenStream>>> {
        self.slots.lock().entry(name.clone()).or_default().clone()
    }
}

impl Service {
    /// Closes idle streams, and notices shippers that have gone.
    pub fn tend_writers(&self) {
        let slots = Vec::from_iter(self.writers.slots.lock().values().cloned());
        let idle = if slots.len() > MANY { Duration::from_secs(1) } else { IDLE };
        for slot in slots {
            let Some(mut slot) = slot.try_lock() else { continue };
            if let Some(Err(problem)) = slot.as_mut().map(|open| self.check_presence(open)) {
                self.report(&problem);
            }
            slot.take_if(|open| open.presence.is_none() && open.used.elapsed() > idle);
        }
        let is_kept = |slot: &Arc<Mutex<Option<OpenStream>>>| {
            Arc::strong_count(slot) > 1 || slot.lock().is_some()
        };
        self.writers.slots.lock().retain(|_, slot| is_kept(slot));
    }

    fn open_destination(
        &self,
        name: &StreamName,
        role: Role,
        labels: Labels,
        selector: &Labels,
    ) -> Result<Arc<Destination>> {
        let options = WriterOptions { role, labels, ..self.settings.writer.clone() };
        Ok(Destination::open_within(
            self.store(),
            name,
            options,
            selector,
            self.settings.rules.clone(),
        )?)
    }
}

impl Caller {
    pub fn delete(&self, name: &StreamName, force: bool) -> Result<()> {
        self.may(Scope::Admin, name)?;
        let slot = self.service.writers.slot(name);
        let mut slot = slot.lock();
        match self.stream(Scope::Admin, name) {
            Ok(info) if info.snapshot.state == StreamState::Running && !force => {
                return Err(StoreError::InUse(name.clone()).into());
            }
            // It may be damaged past reading, and this is the cure.
            Err(problem)
                if problem.code == Code::StoreFailed && self.grant.reach.selector.is_empty() => {}
            info => drop(info?),
        }
        self.service.audit("delete", &self.grant, Some(name), &[])?;
        *slot = None;
        self.service.store().remove(name, force)?;
        self.service.note_removal();
        Ok(())
    }

    /// Does `work` on the stream, which is made if need be and gains `labels`.
    fn write<T>(
        &self,
        name: &StreamName,
        labels: &Labels,
        work: impl FnOnce(&mut OpenStream) -> Result<T>,
    ) -> Result<T> {
        self.may(Scope::Write, name)?;
        let (service, selector) = (&*self.service, &self.grant.reach.selector);
        let slot = service.writers.slot(name);
        let mut slot = slot.lock();
        let info = match service.store().info(name) {
            Err(StoreError::NotFound(_)) => None,
            info => Some(info?),
        };
        // A crash can leave a stream made and not yet labelled.
        let taken = info.as_ref().filter(|info| {
            info.snapshot.next_seq > 1
                || info.snapshot.state != StreamState::Idle
                || !info.labels.is_empty()
        });
        if taken.is_some_and(|info| !self.grant.reach.holds_labels(&info.labels)) {
            return Err(self.out_of_reach(name));
        }
        let mut before = taken.map(|info| info.labels.clone()).unwrap_or_default();
        let is_labelled = self.grant.reach.holds_labels(&before);
        before.extend(selector.clone());
        let mut after = before.clone();
        after.extend(masked_labels(&service.settings.rules, labels));

        let is_running =
            info.as_ref().is_some_and(|info| info.snapshot.state == StreamState::Running);
        let identity = info.map(|info| info.snapshot.identity);
        let is_current = slot.as_ref().is_some_and(|open| Some(open.identity) == identity);
        // A writer whose stream is replaced opens the new one, so it must be held to the selector.
        let mut held_to = slot.as_ref().map(|open| open.selector.clone()).unwrap_or_default();
        held_to.retain(|key, value| {
            is_current && before.get(key) == Some(value) && after.get(key) == Some(value)
        });
        let is_held = self.grant.reach.holds_labels(&held_to);
        held_to.extend(selector.clone());
        // Another server, or a recorder, may have declared plain logs or taken that back.
        let rule = slot.as_ref().map(|open| open.appender.destination().content_rule());
        let has_rule = rule == Some(ContentRule::of(&after));
        if !(is_current && is_held && is_labelled && has_rule && before == after) {
            let tenant = self.tenant_after(name, &before, &after)?;
            if identity.is_none() {
                service.make_room(tenant, None)?;
            }
            service.writers.close_surplus();
            let presence = slot.take().and_then(|open| open.presence).filter(|_| is_current);
            let destination = service.open_destination(name, Role::Guest, after, &held_to)?;
            let info = service.store().info(name)?;
            if !self.grant.reach.holds_labels(&info.labels) {
                let masked = "the token's selector looks like a secret, so no stream can have it; create a token with other labels";
                return Err(Code::Forbidden.because(masked));
            }
            *slot = Some(OpenStream {
                appender: BatchAppender::new(destination),
                identity: info.snapshot.identity,
                tenant,
                selector: held_to,
                is_running,
                presence,
                used: Instant::now(),
            });
        }
        let open = slot.as_mut().ok_or_else(|| StoreError::NotFound(name.clone()))?;
        (open.used, open.is_running) = (Instant::now(), is_running);
        work(open)
    }

    /// A writer can leave neither its token's selector nor its tenant.
    fn tenant_after(
        &self,
        name: &StreamName,
        before: &Labels,
        after: &Labels,
    ) -> Result<Option<usize>> {
        let tenants = Tenants::of(self.service.store())?;
        let (earlier, later) = (tenants.index_of(name, before), tenants.index_of(name, after));
        let left = if !self.grant.reach.holds_labels(after) {
            "the token's selector"
        } else if earlier.is_some() && earlier != later && !self.grant.has(Scope::Admin) {
            "its tenant"
        } else {
            return Ok(later);
        };
        let detail = format!("those labels would take {name} out of {left}; leave them out");
        Err(self.deny(Some(name), Code::Forbidden.because(detail)))
    }
}
