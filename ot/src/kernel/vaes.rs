//! The kernels on VAES and its carry-less multiplication, written once for every register width.

use garble_core::vaes::{Counters, QUADS, Quad, RoundKeys, Vaes, Width, for_each_batch};
use garble_core::{Block, with_vaes};

use super::portable::{gray, reduce, toggled_bit};
use super::{LANES, MAX_K, Nodes};
use crate::secret::sum;

/// AES under a key for each block of a quad.
pub struct Keys {
    vaes: Vaes,
    rounds: RoundKeys,
}

impl Keys {
    /// Expands `keys`, if the processor has the instructions.
    pub fn new(keys: [Block; 4]) -> Option<Self> {
        let vaes = Vaes::detect()?;
        let rounds = with_vaes!(vaes, width => RoundKeys::new(width, width.load(keys)));
        Some(Self { vaes, rounds })
    }

    pub fn stream(&self, first: u64, blocks: &mut [Block]) {
        with_vaes!(self.vaes, width => stream(width, &self.rounds, first, blocks));
    }

    pub fn fold_streams(
        &self,
        seeds: &[Block],
        rows: &mut [Block],
        stride: usize,
        sum: &mut [Block],
    ) {
        with_vaes!(self.vaes, width => {
            fold_streams(width, &self.rounds, seeds, rows, stride, sum)
        });
    }

    pub fn split_nodes(&self, left: &mut [Nodes], right: &mut [Nodes]) -> Nodes {
        with_vaes!(self.vaes, width => match left.len() {
            ..QUADS => split_nodes::<_, 2>(width, &self.rounds, left, right),
            _ => split_nodes::<_, QUADS>(width, &self.rounds, left, right),
        })
    }
}

/// The inner product, if the processor has the instructions.
pub fn dot(left: &[[Block; 4]], right: &[[Block; 4]]) -> Option<Block> {
    let vaes = Vaes::detect()?;
    Some(with_vaes!(vaes, width => dot_quads(width, left, right)))
}

#[inline(always)]
fn stream<W: Width>(width: W, keys: &RoundKeys, first: u64, blocks: &mut [Block]) {
    let mut counters = Counters::new(width, first);
    for_each_batch(
        width,
        blocks,
        #[inline(always)]
        |states| {
            for state in states.iter_mut() {
                *state = counters.take();
            }
            keys.permute(width, states);
        },
    );
}

/// Takes two seeds at a time, over [`LANES`] columns.
#[inline(always)]
fn fold_streams<W: Width>(
    width: W,
    keys: &RoundKeys,
    seeds: &[Block],
    rows: &mut [Block],
    stride: usize,
    sum: &mut [Block],
) {
    const PER_SEED: usize = LANES / 4;
    let k = seeds.len().ilog2() as usize;
    let zero = [width.splat(Block::ZERO); PER_SEED];
    let mut folded = [zero; MAX_K];
    let mut columns = Counters::new(width, 0);
    for (sum, first) in sum.chunks_exact_mut(LANES).zip((0..).step_by(LANES)) {
        let mut whitened = zero;
        for whitened in &mut whitened {
            *whitened = columns.take().xor(keys.first(width));
        }
        let mut running = zero;
        for step in (0..seeds.len()).step_by(2) {
            let even = width.splat(seeds[gray(step)]);
            let odd = width.splat(seeds[gray(step + 1)]);
            let mut states = [even; 2 * PER_SEED];
            for i in 0..PER_SEED {
                states[i] = whitened[i].xor(even);
                states[PER_SEED + i] = whitened[i].xor(odd);
            }
            keys.middle_rounds(width, &mut states);
            for (half, seed, bit) in [(0, even, 0), (PER_SEED, odd, toggled_bit(step + 1, k))] {
                let last_key = keys.last(width).xor(seed);
                for i in 0..PER_SEED {
                    running[i] = running[i].xor(states[half + i].last_round(last_key));
                    folded[bit][i] = folded[bit][i].xor(running[i]);
                }
            }
        }
        store(&running, sum);
        for (row, folded) in folded[..k].iter_mut().enumerate() {
            store(folded, &mut rows[row * stride + first..]);
            *folded = zero;
        }
    }
}

#[inline(always)]
fn store<const N: usize>(quads: &[impl Quad; N], blocks: &mut [Block]) {
    for (blocks, quad) in blocks.as_chunks_mut().0[..N].iter_mut().zip(quads) {
        *blocks = quad.blocks();
    }
}

/// Takes `N` nodes of each tree at a time.
#[inline(always)]
fn split_nodes<W: Width, const N: usize>(
    width: W,
    keys: &RoundKeys,
    left: &mut [Nodes],
    right: &mut [Nodes],
) -> Nodes {
    let mut sum = width.splat(Block::ZERO);
    let batches = left.as_chunks_mut::<N>().0.iter_mut();
    for (left, right) in batches.zip(right.as_chunks_mut::<N>().0) {
        let mut states = [sum; N];
        for i in 0..N {
            states[i] = sigma(width, width.load(left[i])).xor(keys.first(width));
        }
        keys.middle_rounds(width, &mut states);
        for i in 0..N {
            let parent = width.load(left[i]);
            let child = states[i].last_round(sigma(width, parent).xor(keys.last(width)));
            left[i] = child.blocks();
            right[i] = child.xor(parent).blocks();
            sum = sum.xor(child);
        }
    }
    sum.blocks()
}

#[inline(always)]
fn sigma<W: Width>(width: W, nodes: W::Quad) -> W::Quad {
    let high_halves = nodes.and(width.splat(Block::new(0, u64::MAX)));
    nodes.swap_halves().xor(high_halves)
}

#[inline(always)]
fn dot_quads<W: Width>(width: W, left: &[[Block; 4]], right: &[[Block; 4]]) -> Block {
    let [mut low, mut crossed, mut high] = [width.splat(Block::ZERO); 3];
    for (&a, &b) in left.iter().zip(right) {
        let (a, b) = (width.load(a), width.load(b));
        low = low.xor(a.multiply::<0x00>(b));
        high = high.xor(a.multiply::<0x11>(b));
        let a_halves = a.xor(a.swap_halves());
        let b_halves = b.xor(b.swap_halves());
        crossed = crossed.xor(a_halves.multiply::<0x00>(b_halves));
    }
    reduce(total(low), total(crossed), total(high))
}

#[inline(always)]
fn total(quad: impl Quad) -> u128 {
    sum(&quad.blocks()).into()
}
