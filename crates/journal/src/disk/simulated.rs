//! A machine in memory, for tests: its clock is set by hand, its disk fills, fails and loses power.
//!
//! It promises no more than POSIX does. After a power loss each 512-byte sector, each file's length
//! and each directory entry is, on its own, in any state that it had since it was last synced.
//! After a failed sync the data stays readable, but later syncs skip it, as on Linux.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::{Access, Dir, File, Machine, Stat};
use crate::Micros;

const SECTOR: usize = 512;
const ROOT: usize = 0;

#[derive(Default)]
struct Node {
    data: Vec<u8>,
    durable: Vec<u8>,
    /// The unsynced states of each sector and of the length.
    sectors: BTreeMap<usize, Vec<Vec<u8>>>,
    lengths: Vec<usize>,
    entries: BTreeMap<String, usize>,
    /// The states of each entry since the last sync, the durable one first.
    entry_states: BTreeMap<String, Vec<Option<usize>>>,
    /// Who holds a lock, and whether it is exclusive.
    locks: BTreeMap<u64, bool>,
}

struct World {
    nodes: Vec<Node>,
    rng: fastrand::Rng,
    now: Micros,
    boot: u8,
    hides_boot_id: bool,
    handles: u64,
    /// How many more changes succeed before all fail.
    changes_left: Option<u64>,
    full: bool,
    failing_syncs: u32,
    bytes_read: u64,
    peak_bytes: u64,
}

#[derive(Clone)]
pub struct SimulatedMachine(Arc<Mutex<World>>);

impl SimulatedMachine {
    pub fn new(seed: u64, now: Micros) -> Self {
        Self(Arc::new(Mutex::new(World {
            nodes: vec![Node::default()],
            rng: fastrand::Rng::with_seed(seed),
            now,
            boot: 1,
            hides_boot_id: false,
            handles: 0,
            changes_left: None,
            full: false,
            failing_syncs: 0,
            bytes_read: 0,
            peak_bytes: 0,
        })))
    }

    pub fn advance(&self, by: Micros) {
        self.0.lock().now += by;
    }

    /// Lets so many more changes through, the last write perhaps in part, and fails all later ones:
    /// what a process that is killed there leaves behind.
    pub fn halt_after(&self, changes: Option<u64>) {
        self.0.lock().changes_left = changes;
    }

    /// While full, files do not grow by more than a part of one write.
    pub fn set_full(&self, full: bool) {
        self.0.lock().full = full;
    }

    pub fn hide_boot_id(&self) {
        self.0.lock().hides_boot_id = true;
    }

    pub fn fail_syncs(&self, count: u32) {
        self.0.lock().failing_syncs = count;
    }

    pub fn bytes_read(&self) -> u64 {
        self.0.lock().bytes_read
    }

    /// The most that was ever allocated at once.
    pub fn peak_bytes(&self) -> u64 {
        self.0.lock().peak_bytes
    }

    /// Loses power and boots again. Whatever was open must have been dropped.
    pub fn lose_power(&self) {
        let World { nodes, rng, boot, .. } = &mut *self.0.lock();
        *boot = boot.wrapping_add(1);
        let keep_percent = rng.choice([0, 50, 90, 100]).unwrap_or(0);
        let mut pick = |states: usize| {
            if rng.u8(..100) < keep_percent { states - 1 } else { rng.usize(..states) / 2 }
        };
        for node in nodes {
            let mut lengths = vec![node.durable.len()];
            lengths.append(&mut node.lengths);
            for (sector, states) in std::mem::take(&mut node.sectors) {
                if let Some(state) = pick(states.len() + 1).checked_sub(1) {
                    overwrite(&mut node.durable, sector * SECTOR, &states[state]);
                }
            }
            node.durable.resize(lengths[pick(lengths.len())], 0);
            node.data.clone_from(&node.durable);
            for (name, states) in std::mem::take(&mut node.entry_states) {
                match states[pick(states.len())] {
                    Some(target) => node.entries.insert(name, target),
                    None => node.entries.remove(&name),
                };
            }
        }
    }

    fn handle(&self, world: &mut World, node: usize) -> Box<Handle> {
        world.handles += 1;
        Box::new(Handle { machine: self.clone(), node, id: world.handles })
    }
}

fn overwrite(data: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    data.resize(data.len().max(offset + bytes.len()), 0);
    data[offset..offset + bytes.len()].copy_from_slice(bytes);
}

impl World {
    fn change(&mut self) -> io::Result<()> {
        match &mut self.changes_left {
            Some(0) => return Err(io::Error::other("halted")),
            Some(left) => *left -= 1,
            None => {}
        }
        Ok(())
    }

    fn find(&self, dir: usize, name: &str) -> io::Result<usize> {
        let entry = if name == "." { Some(&dir) } else { self.nodes[dir].entries.get(name) };
        entry.copied().ok_or(ErrorKind::NotFound.into())
    }

    fn find_or_create(&mut self, dir: usize, name: &str) -> io::Result<usize> {
        self.find(dir, name).or_else(|_| {
            self.change()?;
            self.nodes.push(Node::default());
            self.set_entry(dir, name, Some(self.nodes.len() - 1));
            Ok(self.nodes.len() - 1)
        })
    }

    fn set_entry(&mut self, dir: usize, name: &str, target: Option<usize>) {
        let node = &mut self.nodes[dir];
        let before = match target {
            Some(target) => node.entries.insert(name.to_owned(), target),
            None => node.entries.remove(name),
        };
        node.entry_states.entry(name.to_owned()).or_insert_with(|| vec![before]).push(target);
    }

    /// The nodes that can be reached from `node`, itself included.
    fn tree(&self, node: usize) -> Vec<usize> {
        let below = self.nodes[node].entries.values().flat_map(|&child| self.tree(child));
        below.chain([node]).collect()
    }

    fn stat(&self, node: usize) -> Stat {
        let len = self.nodes[node].data.len() as u64;
        let linked = self.tree(ROOT).contains(&node);
        let allocated = len.next_multiple_of(4096);
        Stat { inode: node as u64, owner: 0, len, allocated, linked, changed: 0 }
    }

    fn dirty(&mut self, node: usize, start: usize, end: usize) {
        let file = &mut self.nodes[node];
        for sector in start / SECTOR..end.div_ceil(SECTOR) {
            let mut state: Vec<u8> =
                file.data.iter().skip(sector * SECTOR).take(SECTOR).copied().collect();
            state.resize(SECTOR, 0);
            file.sectors.entry(sector).or_default().push(state);
        }
        file.lengths.push(file.data.len());
        let sizes = self.tree(ROOT).into_iter().map(|node| self.nodes[node].data.len() as u64);
        self.peak_bytes = self.peak_bytes.max(sizes.map(|len| len.next_multiple_of(4096)).sum());
    }
}

impl Machine for SimulatedMachine {
    fn open_root(&self, _create: bool) -> io::Result<Box<dyn Dir>> {
        Ok(self.handle(&mut self.0.lock(), ROOT))
    }

    fn root_path(&self) -> &Path {
        Path::new("/nonexistent/simulated")
    }

    fn now(&self) -> Micros {
        self.0.lock().now
    }

    fn boot_id(&self) -> [u8; 16] {
        let world = self.0.lock();
        if world.hides_boot_id { super::UNKNOWN_BOOT } else { [world.boot; 16] }
    }

    fn random(&self) -> io::Result<u64> {
        Ok(self.0.lock().rng.u64(..))
    }

    fn user(&self) -> u32 {
        0
    }

    fn sleep(&self, _duration: Duration) {}
}

struct Handle {
    machine: SimulatedMachine,
    node: usize,
    id: u64,
}

impl Handle {
    fn world(&self) -> MutexGuard<'_, World> {
        self.machine.0.lock()
    }

    fn take_lock(&self, exclusive: bool) -> io::Result<bool> {
        let locks = &mut self.world().nodes[self.node].locks;
        let free = locks.iter().all(|(&id, &theirs)| id == self.id || !(exclusive || theirs));
        if free {
            locks.insert(self.id, exclusive);
        }
        Ok(free)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.unlock();
    }
}

impl Dir for Handle {
    fn open_dir(&self, name: &str) -> io::Result<Box<dyn Dir>> {
        let mut world = self.world();
        let node = world.find(self.node, name)?;
        Ok(self.machine.handle(&mut world, node))
    }

    fn make_dir(&self, name: &str, _mode: u32) -> io::Result<()> {
        self.world().find_or_create(self.node, name).map(drop)
    }

    fn open(&self, name: &str, access: Access) -> io::Result<Box<dyn File>> {
        let mut world = self.world();
        let node = match access {
            Access::Create => world.find_or_create(self.node, name)?,
            Access::Read | Access::Write => world.find(self.node, name)?,
        };
        Ok(self.machine.handle(&mut world, node))
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.world().nodes[self.node].entries.keys().cloned().collect())
    }

    fn stat(&self, name: &str) -> io::Result<Stat> {
        let world = self.world();
        Ok(world.stat(world.find(self.node, name)?))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut world = self.world();
        let node = world.find(self.node, from)?;
        world.change()?;
        world.set_entry(self.node, to, Some(node));
        world.set_entry(self.node, from, None);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut world = self.world();
        let node = world.find(self.node, name)?;
        if !world.nodes[node].entries.is_empty() {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        world.change()?;
        world.set_entry(self.node, name, None);
        Ok(())
    }

    fn remove_dir(&self, name: &str) -> io::Result<()> {
        self.remove(name)
    }

    fn sync(&self) -> io::Result<()> {
        let mut world = self.world();
        world.change()?;
        world.nodes[self.node].entry_states.clear();
        Ok(())
    }
}

impl File for Handle {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut world = self.world();
        let data = world.nodes[self.node].data.get(offset as usize..).unwrap_or_default();
        let len = data.len().min(buffer.len());
        buffer[..len].copy_from_slice(&data[..len]);
        world.bytes_read += len as u64;
        Ok(len)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let (mut world, start) = (self.world(), offset as usize);
        world.change()?;
        let grows = start + bytes.len() > world.nodes[self.node].data.len();
        let cut = grows && (world.full || world.changes_left == Some(0));
        let len = if cut { world.rng.usize(..bytes.len()) } else { bytes.len() };
        overwrite(&mut world.nodes[self.node].data, start, &bytes[..len]);
        world.dirty(self.node, start, start + len);
        if cut { Err(ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        let (mut world, len) = (self.world(), len as usize);
        world.change()?;
        let before = world.nodes[self.node].data.len();
        world.nodes[self.node].data.resize(len, 0);
        world.dirty(self.node, len.min(before), len.max(before));
        Ok(())
    }

    fn stat(&self) -> io::Result<Stat> {
        Ok(self.world().stat(self.node))
    }

    fn sync(&self) -> io::Result<()> {
        let mut world = self.world();
        world.change()?;
        let sectors = std::mem::take(&mut world.nodes[self.node].sectors);
        if world.failing_syncs > 0 {
            world.failing_syncs -= 1;
            return Err(io::Error::other("sync failed"));
        }
        let node = &mut world.nodes[self.node];
        for (sector, states) in sectors {
            overwrite(&mut node.durable, sector * SECTOR, &states[states.len() - 1]);
        }
        node.durable.resize(node.data.len(), 0);
        node.lengths.clear();
        Ok(())
    }

    fn try_lock(&self) -> io::Result<bool> {
        self.take_lock(true)
    }

    fn try_lock_shared(&self) -> io::Result<bool> {
        self.take_lock(false)
    }

    fn unlock(&self) {
        self.world().nodes[self.node].locks.remove(&self.id);
    }
}
