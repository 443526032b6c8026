//! Steps several small streams at once. What a step means for the schedule is decided afterwards, by
//! the scheduler's own thread.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tailspool_journal::StreamName;

use super::{Shared, ShipError, Shipment, Step};

pub(super) type Steps = BTreeMap<StreamName, Result<Step, ShipError>>;

/// Leaves out the streams that are not small, and begins no more after trouble that all would have.
pub(super) fn step_small(
    shared: &Shared,
    shipments: Vec<(&StreamName, &mut Box<dyn Shipment>)>,
    max_threads: usize,
) -> Steps {
    let threads = max_threads.min(shipments.len());
    let queue = Mutex::new(shipments.into_iter());
    let (steps, has_failed) = (Mutex::new(Steps::new()), AtomicBool::new(false));
    let next = || queue.lock().next();
    let work = || {
        while !has_failed.load(Relaxed)
            && !shared.aborted.load(Relaxed)
            && let Some((name, shipment)) = next()
        {
            if shipment.is_small() {
                let stepped = shared.step(name, &mut **shipment);
                has_failed.fetch_or(stepped.as_ref().is_err_and(ShipError::is_everywhere), Relaxed);
                steps.lock().insert(name.clone(), stepped);
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..threads {
            // What no thread takes is left to the scheduler.
            let _ = std::thread::Builder::new().name("ship".into()).spawn_scoped(scope, work);
        }
    });
    steps.into_inner()
}
