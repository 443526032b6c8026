//! A file of secrets that may change while we run.
//!
//! It is looked at before each piece of output is masked and at no other time. So a secret that was
//! written before it was printed is known, and an idle recorder does nothing.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use tailspool_mask::{Rules, SecretSource, Unmaskable};

use crate::input::read_at_most;
use crate::output::{Usage, notice};

const MAX_BYTES: u64 = 256 * 1024;
/// A file's times are coarse, so a second write this soon after the first may not change them.
const CLOCK_GRAIN: Duration = Duration::from_secs(2);

pub struct SecretFile {
    path: PathBuf,
    contents: Vec<u8>,
    /// The file's stamp when it was read, once that is old enough to be trusted.
    settled: Option<Stamp>,
    is_failing: bool,
    has_crowded: bool,
}

#[derive(PartialEq)]
struct Stamp {
    identity: (u64, u64),
    len: u64,
    changed: (i64, i64),
}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        Stamp {
            identity: (file.dev(), file.ino()),
            len: file.len(),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }

    fn is_settled(&self) -> bool {
        let changed = Duration::from_secs(self.changed.0.unsigned_abs() + 1);
        SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now.abs_diff(changed) > CLOCK_GRAIN)
    }
}

impl SecretFile {
    /// The file must be there at the start, since a misspelt name would let its secrets through.
    pub fn add_to(rules: &mut Rules, path: &Path) -> Result<()> {
        let wrong = |cause: String| Usage(format!("secret file {}: {cause}", path.display()));
        let contents = read_at_most(path, MAX_BYTES).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                wrong("it does not exist; create it first, even if empty".into())
            }
            _ => wrong(format!("cannot read it: {error}")),
        })?;
        match rules.add_secret_file(&contents) {
            _ if contents.trim_ascii().is_empty() => {
                notice(format_args!(
                    "secret file {} contains no secret: it is empty",
                    path.display()
                ));
            }
            Err(why @ (Unmaskable::TooMany | Unmaskable::Crowded)) => {
                return Err(wrong(why.to_string()).into());
            }
            outcome => warn_if_skipped(path, &contents, outcome),
        }
        // A pipe, as from `<(pass show key)`, can be read only once.
        if path.is_file() {
            let path = std::path::absolute(path)?;
            rules.add_source(Box::new(SecretFile {
                path,
                contents,
                settled: None,
                is_failing: false,
                has_crowded: false,
            }));
        }
        Ok(())
    }

    fn read_if_changed(&mut self) -> io::Result<Option<Vec<u8>>> {
        let metadata = self.path.metadata()?;
        let stamp = Stamp::of(&metadata);
        if !metadata.is_file() || self.settled.as_ref() == Some(&stamp) {
            return Ok(None);
        }
        let is_settled = stamp.is_settled();
        let contents = read_at_most(&self.path, MAX_BYTES)?;
        self.settled = is_settled.then_some(stamp);
        Ok((contents != self.contents).then_some(contents))
    }
}

impl SecretSource for SecretFile {
    fn refresh(&mut self, learn: &mut dyn FnMut(&[u8]) -> Result<(), Unmaskable>) {
        let was_failing = std::mem::take(&mut self.is_failing);
        match self.read_if_changed() {
            Ok(Some(contents)) => {
                match learn(&contents) {
                    Err(Unmaskable::Crowded) if self.has_crowded => {}
                    Err(why @ Unmaskable::Crowded) => {
                        self.has_crowded = true;
                        let path = self.path.display();
                        notice(format_args!(
                            "secret file {path}: the oldest secrets are no longer masked: {why}"
                        ));
                    }
                    outcome => warn_if_skipped(&self.path, &contents, outcome),
                }
                self.contents = contents;
            }
            Ok(None) => {}
            // A file that is gone holds no new secret.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => {
                self.is_failing = true;
                if !was_failing {
                    let path = self.path.display();
                    notice(format_args!(
                        "secret file {path}: cannot read it again, so only its earlier secrets are masked: {error}"
                    ));
                }
            }
        }
    }
}

fn warn_if_skipped(path: &Path, contents: &[u8], outcome: Result<(), Unmaskable>) {
    let path = path.display();
    match outcome {
        Ok(()) => {}
        // It is being rewritten.
        Err(_) if contents.trim_ascii().is_empty() => {}
        Err(why @ Unmaskable::NoSecret) => notice(format_args!(
            "secret file {path} contains no secret that can be masked: {why}; put each secret on \
             a line of its own, or under `secrets`"
        )),
        Err(why) => notice(format_args!("a value in {path} will not be masked: {why}")),
    }
}
