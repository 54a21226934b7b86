//! The kernels for any processor. AES still uses its instructions where they exist.

use garble_core::simd::vectorized;
use garble_core::{Block, Permutation};

use super::{GROVE, Nodes};
use crate::secret::{Secret, xor_if};

pub fn stream(permutation: &Permutation, first: u64, blocks: &mut [Block]) {
    for (block, counter) in blocks.iter_mut().zip(first..) {
        *block = Block::new(counter, 0);
    }
    permutation.apply(blocks);
}

pub fn fold_streams(
    permutation: &Permutation,
    seeds: &[Block],
    rows: &mut [Block],
    stride: usize,
    sum: &mut [Block],
) {
    let k = seeds.len().ilog2() as usize;
    let width = sum.len();
    sum.fill(Block::ZERO);
    for row in rows.chunks_mut(stride).take(k) {
        row[..width].fill(Block::ZERO);
    }
    let mut stream = Secret::zeroed(width);
    for step in 0..seeds.len() {
        let seed = seeds[gray(step)];
        for (block, column) in stream.iter_mut().zip(0..) {
            *block = seed ^ Block::new(column, 0);
        }
        permutation.apply(&mut stream);
        for (sum, &block) in sum.iter_mut().zip(stream.iter()) {
            *sum ^= block ^ seed;
        }
        xor_if(1, &mut rows[toggled_bit(step, k) * stride..], sum);
    }
}

/// Seeds are visited in Gray-code order, where one bit of the index changes per step. Adding the
/// running sum to that bit's row whenever it changes leaves the streams for which it was set.
#[inline(always)]
pub fn gray(step: usize) -> usize {
    step ^ (step >> 1)
}

/// The bit that changes after `step`, in the cyclic Gray code of `k` bits.
#[inline(always)]
pub fn toggled_bit(step: usize, k: usize) -> usize {
    (step.trailing_ones() as usize).min(k - 1)
}

pub fn split_nodes(
    permutations: &[Permutation; GROVE],
    left: &mut [Nodes],
    right: &mut [Nodes],
) -> Nodes {
    const RUN: usize = 64;
    let sigma = |x: Block| Block::new(x.high(), x.high() ^ x.low());
    let mut sums = Nodes::default();
    let mut permuted = [Block::ZERO; RUN];
    for (left, right) in left.chunks_mut(RUN).zip(right.chunks_mut(RUN)) {
        let permuted = &mut permuted[..left.len()];
        for (tree, permutation) in permutations.iter().enumerate() {
            for (block, parents) in permuted.iter_mut().zip(left.iter()) {
                *block = sigma(parents[tree]);
            }
            permutation.apply(permuted);
            for ((left, right), &block) in left.iter_mut().zip(right.iter_mut()).zip(&*permuted) {
                let parent = left[tree];
                left[tree] = block ^ sigma(parent);
                right[tree] = left[tree] ^ parent;
                sums[tree] ^= left[tree];
            }
        }
    }
    sums
}

/// Karatsuba's three products per term, reduced once at the end.
#[inline(always)]
pub fn dot(left: &[Block], right: &[Block], product: impl Fn(u64, u64) -> u128) -> Block {
    let mut low = 0;
    let mut crossed = 0;
    let mut high = 0;
    for (a, b) in left.iter().zip(right) {
        low ^= product(a.low(), b.low());
        crossed ^= product(a.low() ^ a.high(), b.low() ^ b.high());
        high ^= product(a.high(), b.high());
    }
    reduce(low, crossed, high)
}

/// The field element with these three Karatsuba products.
#[inline(always)]
pub fn reduce(low: u128, crossed: u128, high: u128) -> Block {
    let middle = low ^ crossed ^ high;
    let low = low ^ (middle << 64);
    let high = high ^ (middle >> 64);
    // Multiplying `high` by x^7 + x^2 + x + 1 overflows by seven bits, which fold in the same way.
    let overflow = (high >> 127) ^ (high >> 126) ^ (high >> 121);
    let folded = high ^ overflow;
    Block::from(low ^ folded ^ (folded << 1) ^ (folded << 2) ^ (folded << 7))
}

/// Integer products of every fifth bit. At most 13 ones meet in a place, so no carry reaches the
/// next place that is kept.
pub fn carryless_product(a: u64, b: u64) -> u128 {
    const FIFTHS: u128 = 0x2108_4210_8421_0842_1084_2108_4210_8421;
    let part = |x: u64, offset: usize| u128::from(x & (FIFTHS << offset) as u64);
    (0..5).fold(0, |product, place| {
        let terms = (0..5).fold(0, |sum, i| {
            sum ^ (part(a, i) * part(b, (5 + place - i) % 5))
        });
        let without_carries = terms & (FIFTHS << place);
        product | without_carries
    })
}

/// Eklundh's method: swap the off-diagonal quarters of ever smaller squares.
pub fn transpose(rows: &[Block], stride: usize, output: &mut [Block]) {
    for (column, square) in output.as_chunks_mut::<128>().0.iter_mut().enumerate() {
        for row in 0..64 {
            let top = rows[row * stride + column];
            let bottom = rows[(row + 64) * stride + column];
            square[row] = Block::new(top.low(), bottom.low());
            square[row + 64] = Block::new(top.high(), bottom.high());
        }
        vectorized(
            #[inline(always)]
            || {
                for size in [32, 16, 8, 4, 2, 1] {
                    swap_quarters(square, size);
                }
            },
        );
    }
}

#[inline(always)]
fn swap_quarters(square: &mut [Block; 128], size: usize) {
    // Runs of `size` ones and of as many zeros, in turn.
    let mask = u64::MAX / ((1 << size) + 1);
    for band in square.chunks_exact_mut(2 * size) {
        let (top, bottom) = band.split_at_mut(size);
        for (top, bottom) in top.iter_mut().zip(bottom) {
            let low = ((top.low() >> size) ^ bottom.low()) & mask;
            let high = ((top.high() >> size) ^ bottom.high()) & mask;
            *top ^= Block::new(low << size, high << size);
            *bottom ^= Block::new(low, high);
        }
    }
}
