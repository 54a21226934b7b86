//! The limits that an owner can set, and the counters that enforce them.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use clap::builder::RangedU64ValueParser;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::lock;

/// The unit of `--memory-limit`, and of the memory for prepared queries.
pub(crate) const MEBIBYTE: u64 = 1 << 20;

/// Room for connections that only list models, or that are just ending.
pub(crate) const CONNECTIONS_PER_SESSION: usize = 4;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Limits")]
pub(crate) struct Limits {
    /// Open sessions in all
    #[arg(long, default_value = "128", value_name = "N", value_parser = count())]
    pub(crate) max_sessions: usize,
    /// Open sessions of one invited client
    #[arg(long, default_value = "32", value_name = "N", value_parser = count())]
    pub(crate) max_client_sessions: usize,
    /// Images in one request; large models take fewer
    #[arg(long, default_value = "256", value_name = "N", value_parser = count())]
    pub(crate) max_batch: usize,
    /// Working memory for all requests together; further requests queue [default: 512, or what two
    /// queries need]
    #[arg(long, value_name = "MB", value_parser = count())]
    pub(crate) memory_limit: Option<usize>,
    /// How long a request may queue for memory
    #[arg(long, default_value = "5m", value_name = "TIME", value_parser = duration)]
    pub(crate) queue_timeout: Duration,
    /// How long a client may be silent within a request
    #[arg(long, default_value = "30s", value_name = "TIME", value_parser = duration)]
    pub(crate) stall_timeout: Duration,
    /// How long a client may be silent between requests
    #[arg(long, default_value = "1h", value_name = "TIME", value_parser = duration)]
    pub(crate) idle_timeout: Duration,
    /// How long requests in flight may go on after SIGTERM
    #[arg(long, default_value = "25s", value_name = "TIME", value_parser = duration)]
    pub(crate) drain_timeout: Duration,
}

fn count() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=10_000_000)
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    const YEAR: Duration = Duration::from_secs(366 * 24 * 3600);
    humantime::parse_duration(text)
        .ok()
        .filter(|duration| !duration.is_zero() && *duration <= YEAR)
        .ok_or("expected a time of up to a year, such as 30s, 5m or 1h")
}

/// A fixed number of places.
pub(crate) struct Slots {
    free: Arc<Semaphore>,
    total: usize,
}

/// One place, held until it is dropped.
pub(crate) type Slot = OwnedSemaphorePermit;

impl Slots {
    pub(crate) fn new(total: usize) -> Self {
        let free = Arc::new(Semaphore::new(total));
        Self { free, total }
    }

    pub(crate) fn take(&self) -> Option<Slot> {
        self.take_many(1)
    }

    pub(crate) fn take_many(&self, count: u32) -> Option<Slot> {
        self.free.clone().try_acquire_many_owned(count).ok()
    }

    pub(crate) fn taken(&self) -> usize {
        self.total - self.free.available_permits()
    }
}

/// The tokens that an [`Allowance`] holds at most, and how fast they come back.
#[derive(Clone, Copy)]
pub(crate) struct Rate {
    pub(crate) burst: f64,
    pub(crate) per_second: f64,
}

/// A token bucket for work that no budget has paid for.
pub(crate) struct Allowance {
    rate: Rate,
    /// The tokens in hand, and when they were counted.
    level: Mutex<(f64, Instant)>,
}

impl Allowance {
    pub(crate) fn new(rate: Rate) -> Self {
        Self {
            rate,
            level: Mutex::new((rate.burst, Instant::now())),
        }
    }

    pub(crate) fn take(&self) -> bool {
        self.change(-1.0)
    }

    /// Returns the tokens of work that has now been paid for.
    pub(crate) fn refund(&self, tokens: usize) {
        self.change(tokens as f64);
    }

    fn change(&self, tokens: f64) -> bool {
        let mut level = lock(&self.level);
        let (before, since) = *level;
        let refilled = before + since.elapsed().as_secs_f64() * self.rate.per_second;
        let after = refilled.min(self.rate.burst) + tokens;
        if after >= 0.0 {
            *level = (after, Instant::now());
        }
        after >= 0.0
    }
}

#[cfg(test)]
mod tests {
    use super::{Allowance, Rate};

    #[test]
    fn refunds_never_raise_an_allowance_above_its_burst() {
        let allowance = Allowance::new(Rate {
            burst: 3.0,
            per_second: 0.0,
        });
        let drain = || (0..10).filter(|_| allowance.take()).count();
        assert_eq!(drain(), 3);
        allowance.refund(2);
        assert_eq!(drain(), 2);
        allowance.refund(100);
        assert_eq!(drain(), 3);
    }
}
