//! A connection's bytes, and the deadline that is measured by them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use onn_proto::Counter;

use crate::Shared;

/// A client slower than this uses up the server's patience, however steadily it sends.
const SLOWEST_BYTES_A_SECOND: f64 = 32_000.0;

/// What an iteration of silent OT can add to a request's usual size.
const BURST_BYTES: u64 = 1 << 20;

/// Bytes that have crossed one socket, in either direction.
pub(crate) type Traffic = Arc<AtomicU64>;

/// Adds a socket's bytes to its [`Traffic`] and to the metrics.
pub(crate) struct Tally {
    pub(crate) traffic: Traffic,
    pub(crate) shared: Arc<Shared>,
}

impl Counter for Tally {
    fn received(&self, bytes: u64) {
        self.traffic.fetch_add(bytes, Relaxed);
        self.shared.metrics.received_bytes.inc_by(bytes);
    }

    fn sent(&self, bytes: u64) {
        self.traffic.fetch_add(bytes, Relaxed);
        self.shared.metrics.sent_bytes.inc_by(bytes);
    }
}

/// Time that a client may still keep the server waiting. Traffic earns it back, up to the limit.
pub(crate) struct Patience {
    traffic: Traffic,
    counted: u64,
    limit: Duration,
    left: Duration,
}

impl Patience {
    pub(crate) fn new(traffic: Traffic, limit: Duration) -> Self {
        Self {
            counted: traffic.load(Relaxed),
            traffic,
            limit,
            left: limit,
        }
    }

    pub(crate) fn renew(&mut self) {
        self.left = self.limit;
    }

    pub(crate) fn spend(&mut self, waited: Duration) {
        let total = self.traffic.load(Relaxed);
        let bytes = total - self.counted;
        self.counted = total;
        let earned = Duration::from_secs_f64(bytes as f64 / SLOWEST_BYTES_A_SECOND);
        self.left = (self.left + earned).saturating_sub(waited).min(self.limit);
    }

    /// The longest that moving `bytes` may take. Any traffic earns patience, even frames that mean
    /// nothing, so without this a request could hold its memory for ever.
    pub(crate) fn at_most(&self, bytes: u64) -> Duration {
        self.limit + Duration::from_secs_f64((bytes + BURST_BYTES) as f64 / SLOWEST_BYTES_A_SECOND)
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.left.is_zero()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trickle_runs_out_of_patience_and_a_slow_link_does_not() {
        for (bytes_a_second, is_spent) in [(100, true), (16_000, true), (40_000, false)] {
            let traffic = Traffic::default();
            let mut patience = Patience::new(traffic.clone(), Duration::from_secs(30));
            // An early burst buys no time for later.
            traffic.fetch_add(1 << 30, Relaxed);
            for _ in 0..100 {
                traffic.fetch_add(bytes_a_second, Relaxed);
                patience.spend(Duration::from_secs(1));
            }
            assert_eq!(patience.is_spent(), is_spent);
        }
    }

    #[test]
    fn no_traffic_extends_the_time_for_a_request() {
        let patience = Patience::new(Traffic::default(), Duration::from_secs(30));
        patience.traffic.fetch_add(1 << 40, Relaxed);
        assert_eq!(patience.at_most(3_200_000).as_secs(), 30 + 100 + 32);
    }
}
