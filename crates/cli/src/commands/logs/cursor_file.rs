//! Remembers where `logs` stopped: a line for each stream, with its name and its position.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use tailspool_journal::StreamName;
use tailspool_query::cursor::is_well_formed;

use crate::input::read_at_most;
use crate::output::Usage;
use crate::replace::{Durable, replace_file};

const MAX_BYTES: u64 = 16 << 20;

pub struct CursorFile {
    path: PathBuf,
    cursors: BTreeMap<StreamName, String>,
    changed: bool,
}

impl CursorFile {
    /// A file that is missing or empty holds no cursors.
    pub fn load(path: PathBuf) -> Result<Self> {
        let bytes = match read_at_most(&path, MAX_BYTES) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                return Err(Usage(format!("cursor file {}: {error}", path.display())).into());
            }
            read => {
                read.with_context(|| format!("cannot read the cursor from {}", path.display()))?
            }
        };
        let text = String::from_utf8_lossy(&bytes);
        let mut cursors = BTreeMap::new();
        for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
            let parsed = match line.split_whitespace().collect::<Vec<_>>()[..] {
                [] => continue,
                [name, position] => {
                    name.parse().ok().zip(is_well_formed(position).then(|| position.into()))
                }
                _ => None,
            };
            cursors.extend([parsed.ok_or_else(|| {
                Usage(format!(
                    "line {} of {} is not a cursor that `tailspool logs` saved; use another \
                     file, or delete this one to start over",
                    index + 1,
                    path.display()
                ))
            })?]);
        }
        // Better to learn that it cannot be written before anything has been printed.
        let mut file = Self { path, cursors, changed: true };
        file.save(Durable::No)?;
        Ok(file)
    }

    pub fn get(&self, name: &StreamName) -> Option<&str> {
        self.cursors.get(name).map(String::as_str)
    }

    pub fn set(&mut self, name: &StreamName, cursor: String) {
        self.changed |= self.cursors.insert(name.clone(), cursor.clone()) != Some(cursor);
    }

    pub fn save(&mut self, durable: Durable) -> Result<()> {
        if std::mem::take(&mut self.changed) {
            let lines = self.cursors.iter().map(|(name, position)| format!("{name} {position}\n"));
            let text: String = lines.collect();
            replace_file(&self.path, durable, |file| Ok(file.write_all(text.as_bytes())?))
                .with_context(|| format!("cannot save the cursor to {}", self.path.display()))?;
        }
        Ok(())
    }
}
