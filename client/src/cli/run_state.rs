//! All that the threads of a run know of each other, beside what they pass on.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::interrupt::Interrupt;

#[derive(Default)]
pub(super) struct RunState {
    pub(super) interrupt: Interrupt,
    /// Whether answers can no longer be recorded or printed.
    pub(super) has_failed: AtomicBool,
    /// The samples in all, with one for each file that has not been opened yet.
    pub(super) samples: AtomicUsize,
}

impl RunState {
    pub(super) fn must_stop(&self) -> bool {
        self.interrupt.status().is_some() || self.has_failed.load(Relaxed)
    }
}
