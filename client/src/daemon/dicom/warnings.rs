//! Warnings about what peers do, at a rate that no peer can raise.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::daemon::worker::aside;

/// In this time, each warning is printed once, and at most [`MOST`] in all.
const PERIOD: Duration = Duration::from_secs(60);
const MOST: usize = 30;

/// The warnings of the last period, each with its time.
#[derive(Default)]
pub(super) struct Warnings(Mutex<HashMap<String, Instant>>);

impl Warnings {
    pub(super) fn print(&self, warning: String) {
        if self.admit(&warning) {
            aside(move || onn_console::note(format_args!("warning: {warning}")));
        }
    }

    fn admit(&self, warning: &str) -> bool {
        let mut recent = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        recent.retain(|_, time| time.elapsed() < PERIOD);
        let is_admitted = recent.len() < MOST && !recent.contains_key(warning);
        if is_admitted {
            recent.insert(warning.into(), Instant::now());
        }
        is_admitted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_repeats_nor_a_flood_are_printed() {
        let warnings = Warnings::default();
        assert!(warnings.admit("one") && !warnings.admit("one"));
        let flood = (0..1000).filter(|number| warnings.admit(&number.to_string()));
        assert_eq!(flood.count(), MOST - 1);
    }
}
