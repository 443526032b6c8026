//! Sends streams on. The local journal is the outbox, so nothing here queues, and the recorder never
//! waits for it.
//!
//! One thread takes the streams in turn, but for small ones, of which several are sent at once. A
//! [`Target`] knows how to move one stream on; the scheduler knows which streams, when, and how long to
//! wait after trouble.

mod batch;
mod concurrent;
mod files;
mod handover;
mod head_start;
mod mirror;
mod otlp;
mod progress;
mod removed;
mod scheduler;
mod server;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use tailspool_journal::{Removal, Store, StreamName};
use tailspool_query::Follower;

pub use self::files::ToFiles;
pub use self::handover::Handover;
pub use self::mirror::Mirror;
pub use self::otlp::{OtlpReceiver, ToOtlp};
use self::scheduler::Scheduler;
pub use self::server::ToServer;

/// How long one stream is sent before the others have their turn.
const STEP_TIME: Duration = Duration::from_secs(2);
/// Lets a trickle gather into batches.
const LINGER: Duration = Duration::from_millis(25);
/// How often a follower asks whether the target still has what it acknowledged, of two streams each time.
const CHECK_INTERVAL: Duration = Duration::from_secs(2);

pub trait Target: Send {
    /// With `follow`, it is asked to go on for as long as the stream grows.
    fn shipment(&self, store: Arc<dyn Store>, name: &StreamName, follow: bool)
    -> Box<dyn Shipment>;

    /// Whether a stream that is named brings its stored tool results along.
    fn takes_tool_results(&self) -> bool {
        true
    }

    /// How many [small](Shipment::is_small) streams may be sent at once.
    fn max_concurrent(&self) -> usize {
        1
    }

    /// The streams that are gone, and that it has to be told of: also again, if it may have lost records.
    fn unreported_removals(&self, _store: &dyn Store, _may_have_lost: bool) -> Vec<Removal> {
        Vec::new()
    }
}

/// One stream on its way. After trouble, the next step starts from what was acknowledged.
pub trait Shipment: Send {
    /// Sends for a few seconds at most. `unsent` hears how many records are left.
    fn step(&mut self, unsent: &dyn Fn(u64)) -> Result<Step, ShipError>;

    /// Whether a step takes so little memory that it may run beside others.
    fn is_small(&self) -> bool {
        false
    }

    /// Has the next step ask whether the target still has what it was sent. False if it will not.
    fn recheck(&mut self) -> bool {
        false
    }
}

#[derive(Default)]
pub struct Step {
    /// There is more to send at once.
    pub more: bool,
    /// The stream has a writer.
    pub live: bool,
    /// Streams that its events point at.
    pub mentioned: Vec<StreamName>,
    pub has_sent: bool,
    /// It lacked what it had acknowledged, so it may lack that of other streams too.
    pub target_has_lost: bool,
}

pub enum ShipError {
    /// The stream does not exist here.
    Missing,
    /// Trying again soon will not help.
    Refused(String),
    /// The target's protocol forbids another try. So that the stream does not stand still unnoticed,
    /// a follower sends what the others have and ends.
    Final(String),
    /// `pause` is given how many tries have failed. With `everywhere`, no other stream would fare better.
    Transient { message: String, pause: Box<dyn Fn(u32) -> Duration + Send>, everywhere: bool },
}

impl ShipError {
    fn is_everywhere(&self) -> bool {
        matches!(self, Self::Transient { everywhere: true, .. })
    }
}

impl From<tailspool_query::Error> for ShipError {
    fn from(error: tailspool_query::Error) -> Self {
        if error.is_not_found() { Self::Missing } else { Self::Refused(error.to_string()) }
    }
}

pub struct Shipper {
    pub store: Arc<dyn Store>,
    pub target: Box<dyn Target>,
    /// With their stored tool results. None stands for all but our own.
    pub names: Option<Vec<StreamName>>,
    /// The streams are new, so no tool result of theirs is older than the shipper.
    pub is_fresh: bool,
    pub follow: bool,
    pub notice: Box<dyn Fn(&str) + Send>,
}

/// The streams that are not all acknowledged, with how many records if that is known.
pub type Backlog = BTreeMap<StreamName, Option<u64>>;

#[derive(Default)]
struct Shared {
    follower: Follower,
    finishing: AtomicBool,
    aborted: AtomicBool,
    backlog: Mutex<Backlog>,
}

impl Shared {
    fn step(&self, name: &StreamName, shipment: &mut dyn Shipment) -> Result<Step, ShipError> {
        shipment.step(&|records| {
            self.backlog.lock().insert(name.clone(), Some(records));
        })
    }

    fn finish(&self) {
        self.finishing.store(true, Relaxed);
        self.follower.waker()();
    }
}

/// A shipper at work.
pub struct Shipping {
    shared: Arc<Shared>,
    ended: Mutex<mpsc::Receiver<()>>,
}

impl Shipping {
    /// Has a follower send what is there now, and end.
    pub fn finish(&self) {
        self.shared.finish();
    }

    /// Has it end after its current step, whatever is left.
    fn abort(&self) {
        self.shared.aborted.store(true, Relaxed);
        self.shared.follower.waker()();
    }

    /// False if it is still at work.
    pub fn wait(&self, at_most: Duration) -> bool {
        self.ended.lock().recv_timeout(at_most) != Err(mpsc::RecvTimeoutError::Timeout)
    }

    pub fn backlog(&self) -> Backlog {
        self.shared.backlog.lock().clone()
    }

    /// The backlog, in which `name` stands for whatever a shipper that is not done may have left.
    pub fn unshipped(&self, name: &StreamName) -> Backlog {
        let is_done = self.wait(Duration::ZERO) && !self.shared.aborted.load(Relaxed);
        let mut backlog = self.backlog();
        if !is_done && backlog.is_empty() {
            backlog.insert(name.clone(), None);
        }
        backlog
    }
}

impl Shipper {
    pub fn start(self) -> std::io::Result<Shipping> {
        let (shared, (running, ended)) = (Arc::new(Shared::default()), mpsc::channel::<()>());
        shared.backlog.lock().extend(self.names.iter().flatten().map(|name| (name.clone(), None)));
        let shipping = Shipping { shared: shared.clone(), ended: ended.into() };
        std::thread::Builder::new().name("ship".into()).spawn(move || {
            Scheduler::new(self, shared).run();
            drop(running);
        })?;
        Ok(shipping)
    }
}
