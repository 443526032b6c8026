//! What all requests share, and the chores that no request does.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tailspool_catalog::Catalog;
use tailspool_journal::{Limits, Store, WriterOptions};
use tailspool_mask::Rules;
use tokio_util::sync::CancellationToken;

use crate::access::{Limiter, Sessions, Tokens, cursor_key};
use crate::audit::Audit;
use crate::metrics::Metrics;
use crate::problem::{Code, Problem, Result};
use crate::reading::Feeds;
use crate::writing::Writers;

/// Leaves most of the second in which a revoked token must stop working.
const SESSIONS_INTERVAL: Duration = Duration::from_millis(250);
const MAINTENANCE_INTERVAL: Duration = Duration::from_millis(500);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
/// Anybody may ask whether we are ready, and the store is asked no more often than this.
const READINESS_TTL: Duration = Duration::from_secs(1);
/// A failing store fails every request, and the operator need not hear of each.
const NOTICE_INTERVAL: Duration = Duration::from_secs(10);

pub struct Settings {
    pub store: Arc<dyn Store>,
    pub rules: Arc<Rules>,
    pub prices: tailspool_analysis::Prices,
    /// Where the catalog keeps its files. Without one, each question reads the streams.
    pub catalog_dir: Option<PathBuf>,
    /// For the streams that clients write to.
    pub writer: WriterOptions,
    pub audit_limits: Limits,
    /// Requests a second for each subject; 0 for no limit.
    pub rate_limit: u32,
    /// Requests and watches that one subject may have open.
    pub max_concurrent: usize,
    pub max_connections: usize,
    /// A run whose shipper has been silent for this long is interrupted.
    pub shipper_timeout: Duration,
    pub notice: Box<dyn Fn(&str) + Send + Sync>,
}

/// When the store was last asked whether it takes writes, and its answer.
type Readiness = (Instant, Result<()>);

pub(crate) struct Service {
    pub settings: Settings,
    pub catalog: Catalog,
    pub tokens: Tokens,
    pub cursor_key: Vec<u8>,
    pub limiter: Limiter,
    pub sessions: Sessions,
    pub audit: Audit,
    pub feeds: Feeds,
    pub writers: Writers,
    pub trace_sessions: Mutex<tailspool_otlp::TraceSessions>,
    pub metrics: Metrics,
    pub stopping: CancellationToken,
    /// Since the catalog was last tidied.
    has_removed: AtomicBool,
    noticed: Mutex<Option<Instant>>,
    readiness: Arc<tokio::sync::Mutex<Option<Readiness>>>,
}

impl Service {
    pub fn new(settings: Settings) -> Result<Self> {
        Ok(Self {
            catalog: Catalog::new(
                settings.store.clone(),
                settings.catalog_dir.clone(),
                settings.prices.clone(),
            ),
            tokens: Tokens::new(settings.store.clone()),
            cursor_key: cursor_key(&*settings.store)?,
            limiter: Limiter::new(&settings),
            sessions: Sessions::default(),
            audit: Audit::default(),
            feeds: Feeds::default(),
            writers: Writers::default(),
            trace_sessions: Mutex::default(),
            metrics: Metrics::new(),
            stopping: CancellationToken::new(),
            has_removed: AtomicBool::new(false),
            noticed: Mutex::default(),
            readiness: Arc::default(),
            settings,
        })
    }

    pub fn store(&self) -> &dyn Store {
        &*self.settings.store
    }

    pub async fn check_ready(&self) -> Result<()> {
        let mut latest = self.readiness.clone().lock_owned().await;
        if let Some((_, known)) = latest.as_ref().filter(|(at, _)| at.elapsed() < READINESS_TTL) {
            return known.clone();
        }
        // The lock goes with the work, so that clients who give up start no second check.
        let store = self.settings.store.clone();
        let check = move || {
            let ready = store.check_ready().map_err(Problem::from);
            *latest = Some((Instant::now(), ready.clone()));
            ready
        };
        let checked = tokio::task::spawn_blocking(check).await;
        checked.unwrap_or_else(|_| Err(Code::Overloaded.because("the server is stopping")))
    }

    /// For a problem that a client is told of.
    pub fn count_and_report(&self, problem: &Problem) {
        self.metrics.problems.get_or_create(&[("code", problem.code.to_string())]).inc();
        self.report(problem);
    }

    /// Tells the operator of a failure that is ours.
    pub fn report(&self, problem: &Problem) {
        let Some(cause) = &problem.cause else { return };
        let mut noticed = self.noticed.lock();
        if noticed.is_none_or(|then| then.elapsed() >= NOTICE_INTERVAL) {
            *noticed = Some(Instant::now());
            drop(noticed);
            (self.settings.notice)(cause);
        }
    }

    /// Each has a turn of its own, so that a slow sweep delays no revocation.
    pub fn start_maintenance(self: &Arc<Self>) {
        self.every(SESSIONS_INTERVAL, |service| service.sessions.end_revoked(&service.tokens));
        self.every(MAINTENANCE_INTERVAL, |service| {
            service.tend_writers();
            service.flush_denials(false);
            service.limiter.forget_idle();
        });
        self.every(SWEEP_INTERVAL, |service| {
            service.sweep().unwrap_or_else(|problem| service.report(&problem));
            // The sweep, or another server of the store, may have removed streams.
            service.note_removal();
        });
        self.every(MAINTENANCE_INTERVAL, Self::tidy_catalog);
    }

    /// A directory wipes a removed stream from its catalog by itself. For any other store that takes a look
    /// at every stream, so one look follows many removals.
    pub fn note_removal(&self) {
        self.has_removed.store(true, Relaxed);
    }

    fn tidy_catalog(&self) {
        if self.has_removed.swap(false, Relaxed) {
            self.catalog.forget_removed().unwrap_or_else(|error| self.report(&error.into()));
        }
    }

    /// Once no request is left.
    pub fn close(&self) {
        self.flush_denials(true);
        self.writers.close();
        self.audit.writer.lock().take();
    }

    fn every(self: &Arc<Self>, interval: Duration, task: fn(&Self)) {
        let service = self.clone();
        tokio::spawn(async move {
            while tokio::time::timeout(interval, service.stopping.cancelled()).await.is_err() {
                let service = service.clone();
                let _ = tokio::task::spawn_blocking(move || task(&service)).await;
            }
        });
    }
}
