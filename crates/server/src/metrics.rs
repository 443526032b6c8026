//! What `/metrics` shows. It needs no token, so nothing here names a stream or a subject.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

type Labels<const N: usize> = [(&'static str, String); N];

pub(crate) struct Metrics {
    registry: Registry,
    pub requests: Family<Labels<3>, Counter>,
    pub request_seconds: Family<Labels<1>, Histogram>,
    pub problems: Family<Labels<1>, Counter>,
    pub connections: Gauge,
    pub watches: Gauge,
    pub appended_records: Counter,
    pub appended_bytes: Counter,
    pub page_bytes: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("tailspool");
        let seconds: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 9));
        let seconds = Family::new_with_constructor(seconds);
        let all = &mut registry;
        Self {
            requests: add(all, "requests", "Requests answered"),
            request_seconds: {
                all.register("request_seconds", "Time until the response began", seconds.clone());
                seconds
            },
            problems: add(all, "problems", "Requests refused or failed"),
            connections: add(all, "connections", "Open connections"),
            watches: add(all, "watches", "Open watches and waiting page requests"),
            appended_records: add(all, "appended_records", "Records stored for clients"),
            appended_bytes: add(all, "appended_bytes", "Bytes of text stored for clients"),
            page_bytes: add(all, "page_bytes", "JSON sent in pages and watches"),
            registry,
        }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        // Into memory: this cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

/// Counts in a gauge for as long as it is kept.
pub(crate) struct GaugeGuard(Gauge);

impl GaugeGuard {
    pub fn new(gauge: &Gauge) -> Self {
        gauge.inc();
        Self(gauge.clone())
    }
}

impl Drop for GaugeGuard {
    fn drop(&mut self) {
        self.0.dec();
    }
}
