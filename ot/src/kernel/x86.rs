//! The kernels on AVX2, VAES and carry-less multiplication, two blocks to a register.

#![expect(
    unsafe_code,
    reason = "calls functions whose instructions were detected at run time; no pointer is used"
)]

use std::arch::x86_64::*;

use bytemuck::cast;
use garble_core::Block;
use garble_core::vaes::{BATCH, RoundKeys, middle_rounds};

use super::portable::{self, gray, reduce, toggled_bit};
use super::{LANES, MAX_K};
use crate::secret::sum;

/// The kernels under one AES key. One exists only if the processor has VAES and AVX2.
pub struct Vaes(Box<RoundKeys>);

impl Vaes {
    pub fn new(key: Block) -> Option<Self> {
        RoundKeys::new(key).map(|keys| Self(keys.into()))
    }

    pub fn stream(&self, first: u64, blocks: &mut [Block]) {
        // SAFETY: `self` exists.
        unsafe { stream(self.0.get(), first, blocks) }
    }

    pub fn fold_streams(
        &self,
        seeds: &[Block],
        rows: &mut [Block],
        stride: usize,
        sum: &mut [Block],
    ) {
        // SAFETY: `self` exists.
        unsafe { fold_streams(self.0.get(), seeds, rows, stride, sum) }
    }

    pub fn split_nodes(&self, left: &mut [Block], right: &mut [Block]) -> Block {
        let len = left.len();
        if len < BATCH {
            let [mut padded_left, mut padded_right] = [[Block::ZERO; BATCH]; 2];
            padded_left[..len].copy_from_slice(left);
            self.split_nodes(&mut padded_left, &mut padded_right);
            left.copy_from_slice(&padded_left[..len]);
            right.copy_from_slice(&padded_right[..len]);
            return sum(left);
        }
        // SAFETY: `self` exists.
        unsafe { split_nodes(self.0.get(), left, right) }
    }
}

/// The inner product, if the processor multiplies without carries.
pub fn dot(left: &[Block], right: &[Block]) -> Option<Block> {
    if !is_x86_feature_detected!("pclmulqdq") {
        return None;
    }
    let wide = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("vpclmulqdq");
    let split = if wide { left.len() & !1 } else { 0 };
    // SAFETY: PCLMULQDQ was just detected.
    let mut product = unsafe { dot_singles(&left[split..], &right[split..]) };
    if wide {
        // SAFETY: so were AVX2 and VPCLMULQDQ.
        product ^= unsafe { dot_pairs(&left[..split], &right[..split]) };
    }
    Some(product)
}

/// Transposes, if the processor has AVX2, and says whether it did.
pub fn transpose(rows: &[Block], stride: usize, output: &mut [Block]) -> bool {
    let detected = is_x86_feature_detected!("avx2");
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

/// The counters `first` and `first + 1`.
#[inline]
#[target_feature(enable = "avx2")]
fn counters(first: u64) -> __m256i {
    let first = _mm256_set_epi64x(0, first as i64, 0, first as i64);
    _mm256_add_epi64(first, _mm256_set_epi64x(0, 1, 0, 0))
}

#[inline]
fn xor_lanes(pair: __m256i) -> Block {
    let [low, high]: [Block; 2] = cast(pair);
    low ^ high
}

#[target_feature(enable = "avx2,vaes")]
fn stream(keys: &[__m256i; 11], first: u64, blocks: &mut [Block]) {
    let mut next = counters(first);
    for chunk in blocks.chunks_mut(BATCH) {
        let mut states = [next; BATCH / 2];
        for state in &mut states {
            *state = xor(next, keys[0]);
            next = _mm256_add_epi64(next, _mm256_set_epi64x(0, 2, 0, 2));
        }
        middle_rounds(keys, &mut states);
        for state in &mut states {
            *state = _mm256_aesenclast_epi128(*state, keys[10]);
        }
        let batch: [Block; BATCH] = cast(states);
        match chunk.first_chunk_mut() {
            Some(whole) => *whole = batch,
            None => chunk.copy_from_slice(&batch[..chunk.len()]),
        }
    }
}

/// Takes two seeds at a time, over [`LANES`] columns.
#[target_feature(enable = "avx2,vaes")]
fn fold_streams(
    keys: &[__m256i; 11],
    seeds: &[Block],
    rows: &mut [Block],
    stride: usize,
    sum: &mut [Block],
) {
    const PAIRS: usize = LANES / 2;
    let k = seeds.len().ilog2() as usize;
    let zero = [_mm256_setzero_si256(); PAIRS];
    let mut folded = [zero; MAX_K];
    for (sum, first) in (sum.as_chunks_mut::<LANES>().0.iter_mut()).zip((0..).step_by(LANES)) {
        let mut whitened = zero;
        for (pair, whitened) in whitened.iter_mut().enumerate() {
            *whitened = xor(counters((first + 2 * pair) as u64), keys[0]);
        }
        let mut running = zero;
        for step in (0..seeds.len()).step_by(2) {
            let even = _mm256_broadcastsi128_si256(cast(seeds[gray(step)]));
            let odd = _mm256_broadcastsi128_si256(cast(seeds[gray(step + 1)]));
            let mut states = [even; BATCH / 2];
            for pair in 0..PAIRS {
                states[pair] = xor(whitened[pair], even);
                states[PAIRS + pair] = xor(whitened[pair], odd);
            }
            middle_rounds(keys, &mut states);
            for (half, seed, bit) in [(0, even, 0), (PAIRS, odd, toggled_bit(step + 1, k))] {
                let last_key = xor(keys[10], seed);
                for pair in 0..PAIRS {
                    let block = _mm256_aesenclast_epi128(states[half + pair], last_key);
                    running[pair] = xor(running[pair], block);
                    folded[bit][pair] = xor(folded[bit][pair], running[pair]);
                }
            }
        }
        *sum = cast(running);
        for (row, folded) in folded[..k].iter_mut().enumerate() {
            let blocks: [Block; LANES] = cast(std::mem::replace(folded, zero));
            rows[row * stride + first..][..LANES].copy_from_slice(&blocks);
        }
    }
}

#[target_feature(enable = "avx2,vaes")]
fn split_nodes(keys: &[__m256i; 11], left: &mut [Block], right: &mut [Block]) -> Block {
    let sigma = |x| {
        let high = _mm256_and_si256(x, _mm256_set_epi64x(-1, 0, -1, 0));
        xor(_mm256_shuffle_epi32::<0x4e>(x), high)
    };
    let mut sum = _mm256_setzero_si256();
    let (left, right) = (left.as_chunks_mut::<2>().0, right.as_chunks_mut::<2>().0);
    let batches = left.as_chunks_mut::<{ BATCH / 2 }>().0.iter_mut();
    for (left, right) in batches.zip(right.as_chunks_mut::<{ BATCH / 2 }>().0) {
        let mut states = [sum; BATCH / 2];
        for (state, &parent) in states.iter_mut().zip(left.iter()) {
            *state = xor(sigma(cast(parent)), keys[0]);
        }
        middle_rounds(keys, &mut states);
        for (pair, state) in states.into_iter().enumerate() {
            let parent = cast(left[pair]);
            let child = _mm256_aesenclast_epi128(state, xor(sigma(parent), keys[10]));
            left[pair] = cast(child);
            right[pair] = cast(xor(child, parent));
            sum = xor(sum, child);
        }
    }
    xor_lanes(sum)
}

#[target_feature(enable = "pclmulqdq")]
fn dot_singles(left: &[Block], right: &[Block]) -> Block {
    portable::dot(left, right, |a, b| {
        let (a, b) = (_mm_cvtsi64_si128(a as i64), _mm_cvtsi64_si128(b as i64));
        cast(_mm_clmulepi64_si128::<0>(a, b))
    })
}

#[target_feature(enable = "avx2,vpclmulqdq")]
fn dot_pairs(left: &[Block], right: &[Block]) -> Block {
    let xor_halves = |x| xor(x, _mm256_shuffle_epi32::<0x4e>(x));
    let [mut low, mut crossed, mut high] = [_mm256_setzero_si256(); 3];
    for (&a, &b) in left.as_chunks::<2>().0.iter().zip(right.as_chunks::<2>().0) {
        let (a, b) = (cast(a), cast(b));
        low = xor(low, _mm256_clmulepi64_epi128::<0x00>(a, b));
        high = xor(high, _mm256_clmulepi64_epi128::<0x11>(a, b));
        let product = _mm256_clmulepi64_epi128::<0x00>(xor_halves(a), xor_halves(b));
        crossed = xor(crossed, product);
    }
    let [low, crossed, high] = [low, crossed, high].map(|sum| xor_lanes(sum).into());
    reduce(low, crossed, high)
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
