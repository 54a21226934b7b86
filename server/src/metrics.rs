//! Prometheus metrics. None names a client.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::Shared;

type Labelled<M> = Family<[(&'static str, String); 1], M>;

pub(crate) struct Metrics {
    queries: Labelled<Counter>,
    request_seconds: Labelled<Histogram>,
    refusals: Labelled<Counter>,
    pub(crate) circuits_ahead: Counter,
    pub(crate) sent_bytes: Counter,
    pub(crate) received_bytes: Counter,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        Self {
            queries: Family::default(),
            request_seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 4.0, 10))
            }),
            refusals: Family::default(),
            circuits_ahead: Counter::default(),
            sent_bytes: Counter::default(),
            received_bytes: Counter::default(),
        }
    }

    pub(crate) fn count_answers(&self, model: &str, images: usize, time: Duration) {
        // These would end the label in the text format.
        let label = [("model", model.replace(['"', '\\', '\n'], "_"))];
        self.queries.get_or_create(&label).inc_by(images as u64);
        self.request_seconds
            .get_or_create(&label)
            .observe(time.as_secs_f64());
    }

    pub(crate) fn count_refusal(&self, reason: &str) {
        self.refusals
            .get_or_create(&[("reason", reason.into())])
            .inc();
    }
}

/// The server's counters and its present state, as OpenMetrics text.
pub(crate) fn encode(shared: &Shared) -> String {
    let metrics = &shared.metrics;
    let memory = shared.memory.usage();
    let mut registry = Registry::with_prefix("onn");
    for (name, help, family) in [
        ("queries", "Images answered", &metrics.queries),
        ("refusals", "Calls turned down", &metrics.refusals),
    ] {
        registry.register(name, help, family.clone());
    }
    registry.register(
        "request_seconds",
        "Time for a batch, with its wait for memory",
        metrics.request_seconds.clone(),
    );
    for (name, help, counter) in [
        (
            "circuits_ahead",
            "Queries prepared ahead",
            &metrics.circuits_ahead,
        ),
        ("sent_bytes", "Bytes written", &metrics.sent_bytes),
        ("received_bytes", "Bytes read", &metrics.received_bytes),
    ] {
        registry.register(name, help, counter.clone());
    }
    for (name, help, value) in [
        (
            "ready",
            "1 while it takes queries",
            shared.is_ready().into(),
        ),
        ("sessions", "Open sessions", shared.sessions.taken() as u64),
        ("queued_requests", "Requests waiting", memory.queued as u64),
        ("memory_reserved_bytes", "Memory of requests", memory.held),
        (
            "memory_limit_bytes",
            "The limit on it",
            shared.catalog.memory_limit(),
        ),
    ] {
        let gauge = Gauge::<u64, AtomicU64>::default();
        gauge.set(value);
        registry.register(name, help, gauge);
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry)
        .expect("a string takes any text");
    text
}
