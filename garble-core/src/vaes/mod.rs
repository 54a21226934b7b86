//! AES-128 on VAES, fused with the work on its input and output.
//!
//! A kernel is written once, on [`Quad`]s of four blocks, and [`with_vaes`](crate::with_vaes) runs it
//! on the widest registers that the processor has. Only inlined code gets their instructions, so
//! kernels are `#[inline(always)]`, and loop with `for` instead of passing closures to the library.
//!
//! The `aes` crate is the portable twin. It goes through memory between steps, which takes as long
//! again as the rounds.

mod hash;
mod quad;

use std::hint::black_box;

pub use self::quad::{Quad, Vaes, Width, Width256, Width512};
use crate::Block;

/// The quads in flight. As eight 256-bit registers, they keep two AES units of latency four busy.
pub const QUADS: usize = 4;
/// The blocks in flight.
pub const BATCH: usize = 4 * QUADS;

/// AES-128's round keys, for each block of a quad.
#[repr(align(64))]
pub struct RoundKeys([[Block; 4]; 11]);

impl RoundKeys {
    /// Expands four `keys`.
    #[inline(always)]
    pub fn new<W: Width>(width: W, keys: W::Quad) -> Self {
        const ROUND_CONSTANTS: [u32; 10] = [1, 2, 4, 8, 16, 32, 64, 128, 0x1b, 0x36];
        /// The places of the bytes of a key's last word, rotated by one.
        const ROTATED_LAST_WORD: u32 = u32::from_le_bytes([13, 14, 15, 12]);
        let every_word = |word: u32| bytemuck::cast([word; 4]);
        let mut key = keys;
        let mut rounds = [key.blocks(); 11];
        for (round, constant) in rounds[1..].iter_mut().zip(ROUND_CONSTANTS) {
            // With the rotated last word in every column, ShiftRows does nothing.
            let rotated = key.shuffle_bytes(width.splat(every_word(ROTATED_LAST_WORD)));
            let substituted = rotated.last_round(width.splat(every_word(constant)));
            key = key.xor(key.shift_up::<4>());
            key = key.xor(key.shift_up::<8>());
            key = key.xor(substituted);
            *round = key.blocks();
        }
        Self(rounds)
    }

    /// The key that is added before round 1.
    #[inline(always)]
    pub fn first<W: Width>(&self, width: W) -> W::Quad {
        width.load(self.0[0])
    }

    /// The key of round 10.
    #[inline(always)]
    pub fn last<W: Width>(&self, width: W) -> W::Quad {
        width.load(self.0[10])
    }

    /// Rounds 1 to 9. Callers merge their own XORs into the first and last keys.
    #[inline(always)]
    pub fn middle_rounds<W: Width>(&self, width: W, states: &mut [W::Quad]) {
        // Given all nine rounds at once, the compiler runs the states one after another to save
        // registers, and each round waits for the last. So it must not see the loop's length.
        for keys in black_box(self.0[1..10].as_chunks::<3>().0) {
            for &key in keys {
                let key = width.load(key);
                for state in states.iter_mut() {
                    *state = state.round(key);
                }
            }
        }
    }

    /// Encrypts `states`.
    #[inline(always)]
    pub fn permute<W: Width>(&self, width: W, states: &mut [W::Quad]) {
        for state in states.iter_mut() {
            *state = state.xor(self.first(width));
        }
        self.middle_rounds(width, states);
        for state in states.iter_mut() {
            *state = state.last_round(self.last(width));
        }
    }
}

/// Consecutive 64-bit counters, one to a block.
pub struct Counters<Q> {
    next: Q,
    step: Q,
}

impl<Q: Quad> Counters<Q> {
    /// The counters from `first` on.
    #[inline(always)]
    pub fn new(width: impl Width<Quad = Q>, first: u64) -> Self {
        let offsets = width.load([Block::ZERO, Block::ONE, Block::new(2, 0), Block::new(3, 0)]);
        Self {
            next: width.splat(Block::new(first, 0)).add_halves(offsets),
            step: width.splat(Block::new(4, 0)),
        }
    }

    /// The next four.
    #[inline(always)]
    pub fn take(&mut self) -> Q {
        let counters = self.next;
        self.next = counters.add_halves(self.step);
        counters
    }
}

/// Lets `step` rewrite each batch of `blocks`. The last is padded with zeros.
#[inline(always)]
pub fn for_each_batch<W: Width>(
    width: W,
    blocks: &mut [Block],
    mut step: impl FnMut(&mut [W::Quad; QUADS]),
) {
    let (batches, rest) = blocks.as_chunks_mut();
    for batch in batches {
        rewrite(width, batch, &mut step);
    }
    if !rest.is_empty() {
        let mut last = [Block::ZERO; BATCH];
        last[..rest.len()].copy_from_slice(rest);
        rewrite(width, &mut last, &mut step);
        rest.copy_from_slice(&last[..rest.len()]);
    }
}

#[inline(always)]
fn rewrite<W: Width>(
    width: W,
    batch: &mut [Block; BATCH],
    step: &mut impl FnMut(&mut [W::Quad; QUADS]),
) {
    let quads = batch.as_chunks_mut().0;
    let mut states = [width.splat(Block::ZERO); QUADS];
    for i in 0..QUADS {
        states[i] = width.load(quads[i]);
    }
    step(&mut states);
    for i in 0..QUADS {
        quads[i] = states[i].blocks();
    }
}
