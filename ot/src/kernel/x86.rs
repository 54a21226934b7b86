//! The kernels for x86-64 that need no VAES.

#![expect(
    unsafe_code,
    reason = "calls functions whose instructions were detected at run time; no pointer is read"
)]

use std::arch::x86_64::*;

use bytemuck::cast;
use garble_core::Block;
use garble_core::simd::{self, Level};

use super::portable;

/// The inner product, if the processor multiplies without carries.
pub fn dot(left: &[Block], right: &[Block]) -> Option<Block> {
    // SAFETY: the feature was just detected.
    is_x86_feature_detected!("pclmulqdq").then(|| unsafe { dot_singles(left, right) })
}

#[inline(always)]
pub fn prefetch<T>(value: &T) {
    // SAFETY: x86-64 has SSE, and a prefetch changes nothing but the cache.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast()) }
}

/// Transposes, if the processor has AVX2, and says whether it did.
pub fn transpose(rows: &[Block], stride: usize, output: &mut [Block]) -> bool {
    let detected = simd::level() >= Level::Avx2;
    if detected {
        // SAFETY: the feature was just detected.
        unsafe { transpose_pairs(rows, stride, output) }
    }
    detected
}

#[inline]
#[target_feature(enable = "avx2")]
fn xor(a: __m256i, b: __m256i) -> __m256i {
    _mm256_xor_si256(a, b)
}

#[target_feature(enable = "pclmulqdq")]
fn dot_singles(left: &[Block], right: &[Block]) -> Block {
    portable::dot(left, right, |a, b| {
        let (a, b) = (_mm_cvtsi64_si128(a as i64), _mm_cvtsi64_si128(b as i64));
        cast(_mm_clmulepi64_si128::<0>(a, b))
    })
}

/// Transposes two squares at once, one in each lane: first the 8×8 squares of bits, then the
/// 16×16 squares of bytes.
#[target_feature(enable = "avx2")]
fn transpose_pairs(rows: &[Block], stride: usize, output: &mut [Block]) {
    let mut bytes = [[_mm256_setzero_si256(); 16]; 8];
    for (pair, squares) in output.as_chunks_mut::<128>().0.chunks_mut(2).enumerate() {
        for band in 0..16 {
            let mut bits = [_mm256_setzero_si256(); 8];
            for (row, bits) in bits.iter_mut().enumerate() {
                let start = (8 * band + row) * stride + 2 * pair;
                *bits = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&rows[start..start + 2]));
            }
            swap_bits::<4>(&mut bits, 0x0f);
            swap_bits::<2>(&mut bits, 0x33);
            swap_bits::<1>(&mut bits, 0x55);
            for (bytes, bits) in bytes.iter_mut().zip(bits) {
                bytes[band] = bits;
            }
        }
        for (bit, &bytes) in bytes.iter().enumerate() {
            let transposed = interleave(interleave(interleave(interleave(bytes))));
            for (byte, both) in transposed.into_iter().enumerate() {
                squares[0][8 * byte + bit] = cast(_mm256_castsi256_si128(both));
                if let Some(second) = squares.get_mut(1) {
                    second[8 * byte + bit] = cast(_mm256_extracti128_si256::<1>(both));
                }
            }
        }
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn swap_bits<const SIZE: i32>(rows: &mut [__m256i; 8], mask: i8) {
    let size = SIZE as usize;
    // The four rows whose index has the bit `size` clear.
    for top in [0, 1, 2, 3].map(|i| i / size * 2 * size + i % size) {
        let moved = xor(_mm256_srli_epi64::<SIZE>(rows[top]), rows[top + size]);
        let moved = _mm256_and_si256(moved, _mm256_set1_epi8(mask));
        rows[top] = xor(rows[top], _mm256_slli_epi64::<SIZE>(moved));
        rows[top + size] = xor(rows[top + size], moved);
    }
}

/// Rotates the eight bits of (row, byte) by one, so four of these transpose.
#[inline]
#[target_feature(enable = "avx2")]
fn interleave(rows: [__m256i; 16]) -> [__m256i; 16] {
    let mut mixed = rows;
    for row in 0..8 {
        mixed[2 * row] = _mm256_unpacklo_epi8(rows[row], rows[row + 8]);
        mixed[2 * row + 1] = _mm256_unpackhi_epi8(rows[row], rows[row + 8]);
    }
    mixed
}
