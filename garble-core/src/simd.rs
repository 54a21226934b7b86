//! Run-time choice of the instruction set.
//!
//! Kernels are plain loops over slices. [`vectorized`] compiles each once per instruction set and
//! runs the best that the processor has; [`portable`] forces the baseline, for comparison.

use std::cell::Cell;

use fearless_simd::{Level, dispatch};

thread_local! {
    static PORTABLE: Cell<bool> = const { Cell::new(false) };
}

/// Runs `kernel` with the widest vector instructions available.
///
/// Only inlined code benefits, so mark the closure and what it calls `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(kernel: impl FnOnce() -> R) -> R {
    dispatch!(level(), _ => kernel())
}

/// The instruction set for kernels on this thread.
#[inline]
pub(crate) fn level() -> Level {
    if PORTABLE.get() {
        Level::baseline()
    } else {
        Level::new()
    }
}

/// Runs `work` with every [`vectorized`] kernel on this thread held to the baseline instructions.
pub fn portable<R>(work: impl FnOnce() -> R) -> R {
    let before = PORTABLE.replace(true);
    let result = work();
    PORTABLE.set(before);
    result
}
