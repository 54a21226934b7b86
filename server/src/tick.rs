//! The pace at which whatever waits looks at its deadlines.

use std::time::Duration;

use tokio::time::{Instant, Interval, MissedTickBehavior};

pub(crate) const TICK: Duration = Duration::from_millis(250);

pub(crate) fn ticks() -> Interval {
    let mut ticks = tokio::time::interval_at(Instant::now() + TICK, TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks
}
