//! Run-time choice of the instruction set.
//!
//! Kernels are plain loops over slices. On x86-64, [`vectorized`] compiles each for every [`Level`],
//! and runs the best that the processor has. Tests compare them through [`at_most`].

use std::cell::Cell;

/// A set of vector instructions, which includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// SSE2 on x86-64, and NEON on Arm.
    Baseline,
    /// x86-64-v3: AVX2, FMA and BMI2.
    Avx2,
    /// Ice Lake's AVX-512, with IFMA, VNNI and VAES. Earlier processors slow their clocks for
    /// 512-bit registers, and stay on AVX2.
    Avx512,
}

thread_local! {
    static LIMIT: Cell<Level> = const { Cell::new(Level::Avx512) };
}

/// Runs `kernel` with the best vector instructions available.
///
/// Only inlined code benefits, so mark the closure and what it calls `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(kernel: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = avx512() {
        return fearless_simd::Simd::vectorize(avx512, kernel);
    } else if let Some(avx2) = avx2() {
        return fearless_simd::Simd::vectorize(avx2, kernel);
    }
    kernel()
}

/// The best level that this thread may use.
#[inline]
pub fn level() -> Level {
    #[cfg(target_arch = "x86_64")]
    if avx512().is_some() {
        return Level::Avx512;
    } else if avx2().is_some() {
        return Level::Avx2;
    }
    Level::Baseline
}

/// Every level that this thread may use, from the baseline up.
pub fn levels() -> impl Iterator<Item = Level> {
    let best = level();
    let all = [Level::Baseline, Level::Avx2, Level::Avx512];
    all.into_iter().filter(move |&level| level <= best)
}

/// Runs `work` with every kernel on this thread held to `level` or below.
pub fn at_most<R>(level: Level, work: impl FnOnce() -> R) -> R {
    let before = LIMIT.replace(level);
    let result = work();
    LIMIT.set(before);
    result
}

/// Runs `work` with every kernel on this thread held to the baseline instructions.
pub fn portable<R>(work: impl FnOnce() -> R) -> R {
    at_most(Level::Baseline, work)
}

/// Proof that this thread may use AVX2.
#[cfg(target_arch = "x86_64")]
#[inline]
pub(crate) fn avx2() -> Option<fearless_simd::Avx2> {
    let detected = fearless_simd::Level::new().as_avx2();
    detected.filter(|_| LIMIT.get() >= Level::Avx2)
}

/// Proof that this thread may use AVX-512.
#[cfg(target_arch = "x86_64")]
#[inline]
pub(crate) fn avx512() -> Option<fearless_simd::Avx512> {
    let detected = fearless_simd::Level::new().as_avx512();
    detected.filter(|_| LIMIT.get() >= Level::Avx512)
}

/// As [`vectorized`], for a kernel that names its vectors through the token `$simd`.
macro_rules! with_simd {
    ($simd:ident => $body:expr) => {{
        #[cfg(target_arch = "x86_64")]
        if let Some($simd) = $crate::simd::avx512() {
            fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body)
        } else if let Some($simd) = $crate::simd::avx2() {
            fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body)
        } else {
            let $simd = fearless_simd::Level::baseline().as_sse2().expect("x86-64 has SSE2");
            $body
        }
        #[cfg(not(target_arch = "x86_64"))]
        fearless_simd::dispatch!(fearless_simd::Level::baseline(), $simd => $body)
    }};
}
pub(crate) use with_simd;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_holds_for_its_work_alone() {
        let best = level();
        println!("this processor runs up to {best:?}");
        assert_eq!(levels().last(), Some(best));
        for limit in levels() {
            assert_eq!(at_most(limit, level), limit);
        }
        assert_eq!(portable(level), Level::Baseline);
        assert_eq!(level(), best);
    }
}
