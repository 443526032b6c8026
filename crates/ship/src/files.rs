//! Ships to plain text files, which keep their own position.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use tailspool_journal::{Store, StreamName, StreamState};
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
}

impl Shipment for FileShipment {
    fn step(&mut self, _: &dyn Fn(u64)) -> Result<Step, ShipError> {
        let stream = self.store.open_reader(&self.name).snapshot();
        let live = stream.map_err(tailspool_query::Error::from)?.state == StreamState::Running;
        let began = Instant::now();
        let is_done = self.files.catch_up(&*self.store, &|| began.elapsed() > STEP_TIME)?;
        Ok(Step { more: !is_done, live, ..Step::default() })
    }
}
