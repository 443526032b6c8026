//! What `/metrics` shows. It needs no token, so nothing here names a stream or a subject.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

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
        macro_rules! registered {
            ($name:literal, $help:literal, $metric:expr) => {{
                let metric = $metric;
                registry.register($name, $help, metric.clone());
                metric
            }};
        }
        let seconds: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 9));
        Self {
            requests: registered!("requests", "Requests answered", Family::default()),
            request_seconds: registered!(
                "request_seconds",
                "Time until an answer began",
                Family::new_with_constructor(seconds)
            ),
            problems: registered!("problems", "Requests refused or failed", Family::default()),
            connections: registered!("connections", "Open connections", Gauge::default()),
            watches: registered!("watches", "Watches and pages that wait", Gauge::default()),
            appended_records: registered!(
                "appended_records",
                "Records stored for clients",
                Counter::default()
            ),
            appended_bytes: registered!("appended_bytes", "Their text", Counter::default()),
            page_bytes: registered!(
                "page_bytes",
                "JSON sent in pages and watches",
                Counter::default()
            ),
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
