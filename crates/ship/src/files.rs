//! Ships to plain text files, which keep their own position.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use tailspool_journal::{Removal, Store, StreamName, StreamState};
use tailspool_report::{Rotation, TextFiles};

use super::{STEP_TIME, ShipError, Shipment, Step, Target};

pub struct ToFiles {
    pub dir: PathBuf,
    pub rotation: Rotation,
}

struct FileShipment {
    store: Arc<dyn Store>,
    name: StreamName,
    files: TextFiles,
}

impl Target for ToFiles {
    fn shipment(&self, store: Arc<dyn Store>, name: &StreamName, _: bool) -> Box<dyn Shipment> {
        let files = TextFiles::new(self.dir.clone(), name.clone(), self.rotation);
        Box::new(FileShipment { store, name: name.clone(), files })
    }

    /// Each would be a set of files of its own, which no limit covers.
    fn takes_tool_results(&self) -> bool {
        false
    }

    fn unreported_removals(&self, store: &dyn Store, _: bool) -> Vec<Removal> {
        let mut removals = store.all_removals().unwrap_or_default();
        removals.retain(|Removal { name, stream, .. }| {
            let position = TextFiles::new(self.dir.clone(), name.clone(), self.rotation).position();
            stream.as_ref().zip(position).is_some_and(|(stream, at)| stream.was_missed_at(&at))
        });
        removals
    }
}

impl Shipment for FileShipment {
    fn step(&mut self, _: &dyn Fn(u64)) -> Result<Step, ShipError> {
        let stream = self.store.open_reader(&self.name).snapshot();
        let live = stream.is_ok_and(|stream| stream.state == StreamState::Running);
        let began = Instant::now();
        let is_done = self.files.catch_up(&*self.store, &|| began.elapsed() > STEP_TIME)?;
        Ok(Step { more: !is_done, live, ..Step::default() })
    }
}
