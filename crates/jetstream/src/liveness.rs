//! Who is alive, without a kernel to ask.
//!
//! A process that hosts a stream keeps one lease, a key that says until when it counts as living. One
//! that is wrongly taken for dead loses nothing: it is a host again with its next write.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tailspool_journal::bytes::{Input, Put};
use tailspool_journal::{Loss, Micros, Result, Role, Snapshot, StreamName, StreamState, now};

use crate::entry::{ChainState, Host};
use crate::keys;
use crate::layout::key_subject;
use crate::log::Log;
use crate::nats::Subject;
use crate::store::Shared;
use crate::tail::LogTail;

const RENEWALS_A_LEASE: u32 = 5;
/// How long a lapsed lease is believed without another look.
const DEATH_HOLDS_FOR: Micros = 500_000;
const MAX_KNOWN: usize = 10_000;
const REMEMBERED_SERVERS: usize = 64;

pub(crate) struct Liveness {
    pub process: u64,
    lease: Duration,
    is_renewing: Mutex<bool>,
    /// Whether each process lives, and until when that is believed.
    known: Mutex<HashMap<u64, (bool, Micros)>>,
    /// Hosts of ours that have ended and could not say so, and whether each died.
    unretired: Mutex<Vec<(StreamName, Host, bool)>>,
    /// With the count of connections when it was learnt.
    boot: Mutex<Option<(u64, Micros)>>,
}

impl Liveness {
    pub fn new(lease: Duration) -> Self {
        let (is_renewing, known, unretired, boot) = Default::default();
        Self { process: fastrand::u64(..), lease, is_renewing, known, unretired, boot }
    }

    pub fn retire_later(&self, name: &StreamName, host: Host, died: bool) {
        self.unretired.lock().push((name.clone(), host, died));
    }
}

impl ChainState {
    pub fn remove_host(&mut self, host: Host, died: bool) {
        self.hosts.retain(|other| *other != host);
        if died
            && matches!(host.role, Role::Run | Role::Append)
            && !self.losses.contains(&Loss::DEATH)
        {
            self.losses.push(Loss::DEATH);
        }
        if let Some(run) = self.run.as_mut().filter(|_| died && host.role == Role::Run) {
            run.exit_code = None;
        }
    }
}

impl Shared {
    /// Takes the lease, if this is the process's first host.
    pub fn new_host(self: &Arc<Self>, role: Role) -> Result<Host> {
        let mut is_renewing = self.liveness.is_renewing.lock();
        if !*is_renewing {
            self.renew()?;
            let (shared, pause) = (Arc::downgrade(self), self.liveness.lease / RENEWALS_A_LEASE);
            std::thread::Builder::new()
                .name("lease".into())
                .spawn(move || keep_alive(&shared, pause))?;
            *is_renewing = true;
        }
        Ok(Host { process: self.liveness.process, writer: fastrand::u64(..), role })
    }

    /// Takes the hosts that have died out of a state.
    pub fn write_tombstone(&self, state: &mut ChainState) -> Result<()> {
        for host in state.hosts.clone() {
            if !self.is_alive(host.process)? {
                state.remove_host(host, true);
            }
        }
        Ok(())
    }

    pub fn snapshot(&self, stored: &ChainState) -> Result<Snapshot> {
        let mut state = stored.clone();
        self.write_tombstone(&mut state)?;
        let is_live = !state.hosts.is_empty();
        let unstored = if is_live { Vec::new() } else { state.losses };

        Ok(Snapshot {
            identity: state.identity,
            epochs: state.epochs,
            first_seq: state.floor.next_seq,
            next_seq: state.next_seq,
            state: StreamState::of(is_live, &unstored, state.run),
            unstored,
            run: state.run,
            limits: state.limits,
            updated: state.updated,
        })
    }

    /// When the NATS server that we are connected to was first seen by any process. A stream whose
    /// last entry knows only an earlier one starts an epoch, since a power loss may have cut it short.
    pub fn boot(&self) -> Result<Micros> {
        let connections = self.nats.connections_made();
        if let Some((_, boot)) = self.liveness.boot.lock().filter(|&(then, _)| then == connections)
        {
            return Ok(boot);
        }
        let (subject, id) = (key_subject("servers"), self.nats.server_id());
        loop {
            let stored = keys::read(&self.nats, &subject)?;
            let (mut input, mut servers) =
                (Input(stored.as_deref().unwrap_or_default()), Vec::new());
            while let Some(server) = input.string().zip(input.i64()) {
                servers.push(server);
            }
            if let Some(&(_, boot)) = servers.iter().find(|(known, _)| *known == id) {
                *self.liveness.boot.lock() = Some((connections, boot));
                return Ok(boot);
            }
            let boot = servers.last().map_or(0, |(_, boot)| boot.saturating_add(1)).max(now());
            servers.push((id.clone(), boot));
            let mut value = Vec::new();
            for (id, boot) in &servers[servers.len().saturating_sub(REMEMBERED_SERVERS)..] {
                value.put_counted(id);
                value.put(boot.to_le_bytes());
            }
            keys::compare_and_set(&self.nats, &subject, stored.as_deref(), Some(&value))?;
        }
    }

    /// Removes leases that lapsed long ago.
    pub fn remove_dead_hosts(&self) -> Result<()> {
        let all = key_subject("lease.*");
        for name in self.nats.count_by_subject(&all)?.into_keys() {
            let subject = Subject { name, ..all.clone() };
            let (seq, until) = self.lease_at(&subject)?;
            if until < now() - 6 * self.lease_micros() && !self.was_cut_off() {
                self.nats.purge(&subject, seq)?;
            }
        }
        Ok(())
    }

    fn is_alive(&self, process: u64) -> Result<bool> {
        if process == self.liveness.process {
            return Ok(true);
        }
        let known = self.liveness.known.lock().get(&process).copied();
        if let Some((is_alive, _)) = known.filter(|&(_, until)| now() < until) {
            return Ok(is_alive);
        }
        let (seq, until) = self.lease_at(&lease_subject(process))?;
        let verdict = if now() < until {
            (true, until)
        } else {
            (seq > 0 && self.was_cut_off(), now() + DEATH_HOLDS_FOR)
        };
        let mut known = self.liveness.known.lock();
        if known.len() >= MAX_KNOWN {
            known.clear();
        }
        known.insert(process, verdict);
        Ok(verdict.0)
    }

    /// Nobody can renew a lease while NATS is down, so all get some time after that.
    fn was_cut_off(&self) -> bool {
        self.nats.had_outage_within(self.liveness.lease / 2)
    }

    fn lease_at(&self, subject: &Subject) -> Result<(u64, Micros)> {
        let (seq, value) = keys::latest(&self.nats, subject)?;
        Ok((seq, value.and_then(|value| Input(&value).i64()).unwrap_or(0)))
    }

    fn lease_micros(&self) -> Micros {
        self.liveness.lease.as_micros() as Micros
    }

    fn renew(&self) -> Result<()> {
        let until = now() + self.lease_micros();
        keys::set(&self.nats, &lease_subject(self.liveness.process), &until.to_le_bytes()).map(drop)
    }
}

fn lease_subject(process: u64) -> Subject {
    key_subject(&format!("lease.{process:016x}"))
}

fn keep_alive(shared: &Weak<Shared>, pause: Duration) {
    loop {
        std::thread::sleep(pause);
        let Some(shared) = shared.upgrade() else { return };
        if shared.renew().is_err() {
            continue;
        }
        let (began, unretired) = (std::time::Instant::now(), &shared.liveness.unretired);
        while began.elapsed() < pause
            && let Some((name, host, died)) = { unretired.lock().pop() }
        {
            if LogTail::new(Log::new(&shared, &name)).retire(host, died).is_err() {
                unretired.lock().insert(0, (name, host, died));
                break;
            }
        }
    }
}
