//! When to try again what has failed.

use std::time::{Duration, Instant};

use crate::retry::back_off;

pub(super) const FIRST_PAUSE: Duration = Duration::from_secs(1);

/// The attempts to have something done.
#[derive(Default)]
pub(super) struct Attempts {
    failures: u32,
    /// None while one is under way.
    next: Option<Instant>,
}

impl Attempts {
    pub(super) fn is_due(&self) -> bool {
        self.next.is_some_and(|time| time <= Instant::now())
    }

    pub(super) fn is_under_way(&self) -> bool {
        self.next.is_none()
    }

    pub(super) fn begin(&mut self) {
        self.next = None;
    }

    /// Each failure doubles the pause, up to the `longest`.
    pub(super) fn fail(&mut self, longest: Duration) {
        self.next = Some(Instant::now() + back_off(self.failures, FIRST_PAUSE, longest));
        self.failures = self.failures.saturating_add(1);
    }
}
