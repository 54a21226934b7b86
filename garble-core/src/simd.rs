//! Run-time choice of the instruction set.
//!
//! Kernels are plain loops over slices. On x86-64, [`vectorized`] compiles each for AVX2 and for the
//! baseline, and runs the best that the processor has; [`portable`] forces the baseline, for
//! comparison. On Arm the baseline has NEON.

use std::cell::Cell;

thread_local! {
    static PORTABLE: Cell<bool> = const { Cell::new(false) };
}

/// Runs `kernel` with the best vector instructions available.
///
/// Only inlined code benefits, so mark the closure and what it calls `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(kernel: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = avx2() {
        return fearless_simd::Simd::vectorize(avx2, kernel);
    }
    kernel()
}

/// Runs `work` with every kernel on this thread held to the baseline instructions.
pub fn portable<R>(work: impl FnOnce() -> R) -> R {
    let before = PORTABLE.replace(true);
    let result = work();
    PORTABLE.set(before);
    result
}

/// Proof that this thread may use AVX2.
#[cfg(target_arch = "x86_64")]
#[inline]
pub(crate) fn avx2() -> Option<fearless_simd::Avx2> {
    fearless_simd::Level::new()
        .as_avx2()
        .filter(|_| !PORTABLE.get())
}

/// As [`vectorized`], for a kernel that names its vectors through the token `$simd`.
macro_rules! with_simd {
    ($simd:ident => $body:expr) => {{
        #[cfg(target_arch = "x86_64")]
        match ($crate::simd::avx2(), fearless_simd::Level::baseline().as_sse2()) {
            (Some($simd), _) => fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body),
            (None, Some($simd)) => $body,
            (None, None) => unreachable!("x86-64 has SSE2"),
        }
        #[cfg(not(target_arch = "x86_64"))]
        fearless_simd::dispatch!(fearless_simd::Level::baseline(), $simd => $body)
    }};
}
pub(crate) use with_simd;
