//! Real files, read into a store on a simulated machine. Polls are made by hand, so each test
//! decides just what the collector has seen when.

mod attached;
mod identity;
mod model;

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use flate2::write::GzEncoder;
use tailspool_journal::disk::simulated::SimulatedMachine;
use tailspool_journal::{Batch, Decoder, FileStore, Labels, Role, Seek, WriterOptions, now};
use tailspool_mask::Rules;

use super::*;
use crate::Settings;

const GAP: &str = "<gap>";

struct Rig {
    log: Option<(Log, Workspace)>,
    environment: Environment,
    machine: SimulatedMachine,
    dir: tempfile::TempDir,
}

/// A line with its parts joined, or a gap.
#[derive(Debug)]
struct Stored {
    source: String,
    text: String,
    is_partial: bool,
}

impl Rig {
    fn new() -> Self {
        let machine = SimulatedMachine::new(0, now());
        let environment = Environment::new(Settings {
            store: Arc::new(FileStore::on(Arc::new(machine.clone()))),
            rules: Arc::new(Rules::builtin()),
            writer: WriterOptions { role: Role::Resumable, ..WriterOptions::default() },
            once: true,
            claims: None,
            notice: Arc::new(|_| {}),
        });
        Self { log: None, environment, machine, dir: tempfile::tempdir().unwrap() }
    }

    /// The live file, with a suffix.
    fn path(&self, suffix: &str) -> PathBuf {
        self.dir.path().join(format!("app.log{suffix}"))
    }

    fn append(&self, suffix: &str, text: impl AsRef<[u8]>) {
        let file = OpenOptions::new().append(true).create(true).open(self.path(suffix));
        file.unwrap().write_all(text.as_ref()).unwrap();
        self.stamp(suffix, SystemTime::now());
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn copy(&self, from: &str, to: &str) {
        fs::write(self.path(to), fs::read(self.path(from)).unwrap()).unwrap();
        self.stamp(to, SystemTime::now());
    }

    /// The kernel's own stamps are coarser than these tests are quick.
    fn stamp(&self, suffix: &str, time: SystemTime) {
        fs::File::open(self.path(suffix)).unwrap().set_modified(time).unwrap();
    }

    /// As gzip does when it has finished.
    fn replace_by_packed(&self, suffix: &str) {
        self.stamp(
            &format!("{suffix}.gz"),
            self.path(suffix).metadata().unwrap().modified().unwrap(),
        );
        self.remove(suffix);
    }

    fn truncate(&self) {
        fs::write(self.path(""), "").unwrap();
    }

    fn remove(&self, suffix: &str) {
        fs::remove_file(self.path(suffix)).unwrap();
    }

    fn packed(&self, suffix: &str) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(&fs::read(self.path(suffix)).unwrap()).unwrap();
        encoder.finish().unwrap()
    }

    fn gzip(&self, suffix: &str) {
        self.append(&format!("{suffix}.gz"), self.packed(suffix));
        self.replace_by_packed(suffix);
    }

    fn try_poll(&mut self, expect: Expect) -> Result<Progress> {
        let (path, stream) = (self.path(""), StreamName::derive("s"));
        let plan =
            LogPlan { path, stream, labels: Labels::new(), source: None, format: Format::Auto };
        let new = || (Log::new(plan, &self.environment), Workspace::default());
        let (log, workspace) = self.log.get_or_insert_with(new);
        for _ in 0..100 {
            match log.poll(workspace, expect)? {
                Progress::More => {}
                progress => return Ok(progress),
            }
        }
        panic!("there is always more");
    }

    fn poll(&mut self) {
        self.try_poll(Expect::More).unwrap();
    }

    /// Nothing is written on the way out, so this is a kill between two polls.
    fn kill(&mut self) {
        self.log = None;
    }

    /// All that is stored, once what is there has been read.
    fn texts(&mut self) -> Vec<String> {
        assert_eq!(self.try_poll(Expect::Pause).unwrap(), Progress::Drained);
        self.stored().into_iter().map(|stored| stored.text).collect()
    }

    fn stored(&self) -> Vec<Stored> {
        let mut reader = self.environment.store().open_reader(&StreamName::derive("s"));
        assert_eq!(reader.snapshot().unwrap().first_seq, 1);
        let (mut lines, mut line_of, mut batch) = (Vec::new(), vec![0], Batch::default());
        while let Some(block) = reader.block(Seek::From(line_of.len() as u64)).unwrap() {
            assert!(Decoder::default().decode(&block, &mut batch));
            for record in batch.records() {
                let earlier = record.continues(line_of.len() as u64);
                let index = earlier.map_or(lines.len(), |seq| line_of[seq as usize]);
                if earlier.is_none() {
                    let source = record.source.into();
                    lines.push(Stored { source, text: String::new(), is_partial: false });
                }
                let text =
                    if record.is_line() { str::from_utf8(record.text).unwrap() } else { GAP };
                lines[index].text.push_str(text);
                lines[index].is_partial = record.partial;
                line_of.push(index);
            }
        }
        lines
    }
}
