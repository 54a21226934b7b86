//! One-time pads from the keys of correlated oblivious transfers.
//!
//! The sender has `q` and `Δ`, and the receiver `q ⊕ choice·Δ`, whose colour is its choice. Each key
//! is hashed to a string. None of this depends on a share, so it can be done ahead of a query.

use std::ops::Range;
use std::sync::Arc;

use super::plane::{self, LANE_STEP, LANES, Plane, Square};
use super::{Activation, Side};
use crate::simd::vectorized;
use crate::{Block, Hash};

/// Bits of a tweak that count the blocks of one string.
const BLOCK_BITS: u32 = 16;

/// One party's keys of the transfers for a tile, in one direction.
pub struct Keys<F> {
    /// Under a key that is random, and is this direction's and this session's alone.
    pub hash: Hash,
    /// The transfers that this direction has spent before, from which the tweaks count on.
    pub spent: u64,
    /// The sender's `Δ`. The receiver has none.
    pub delta: Option<Block>,
    /// Fills its argument with the next keys.
    pub draw: F,
}

impl<F> Keys<F> {
    /// The gates of the hash that belong to the first `count` transfers, and to nothing else.
    pub fn gates(&self, count: usize) -> Range<u64> {
        let end = self.spent + count as u64;
        (self.spent << BLOCK_BITS)..(end << BLOCK_BITS)
    }
}

/// One party's pads for a tile, in one direction.
pub struct Pads {
    pub(super) activation: Arc<Activation>,
    pub(super) receiver: Side,
    pub(super) lanes: usize,
    pub(super) planes: Vec<Plane>,
}

impl Pads {
    /// Draws [`Activation::transfers`] keys for each of so many `lanes`.
    ///
    /// # Panics
    ///
    /// Unless `lanes` is a multiple of [`LANE_STEP`], from that to [`LANES`].
    pub fn draw(
        activation: &Arc<Activation>,
        receiver: Side,
        lanes: usize,
        mut keys: Keys<impl FnMut(&mut [Block])>,
    ) -> Self {
        assert!(lanes.is_multiple_of(LANE_STEP) && (1..=LANES).contains(&lanes));
        let pad_bits = &activation.pad_bits[receiver];
        let total: usize = pad_bits.iter().sum();
        // A sender has two strings of each transfer, and a receiver one string and its choice.
        let planes = if keys.delta.is_some() {
            2 * total
        } else {
            total + pad_bits.len()
        };
        let mut cutter = Cutter {
            hash: keys.hash,
            hashes: vec![Block::ZERO; lanes],
            square: [Plane::ZERO; LANE_STEP],
            planes: Vec::with_capacity(planes),
        };
        let mut drawn = vec![Block::ZERO; lanes];
        for (&bits, spent) in pad_bits.iter().zip((keys.spent..).step_by(lanes)) {
            (keys.draw)(&mut drawn);
            let first_tweak = spent << BLOCK_BITS;
            if let Some(delta) = keys.delta {
                cutter.push_string(&drawn, Block::ZERO, first_tweak, bits);
                cutter.push_string(&drawn, delta, first_tweak, bits);
            } else {
                cutter.push_choices(&drawn);
                cutter.push_string(&drawn, Block::ZERO, first_tweak, bits);
            }
        }
        // With a key of the receiver's, one of the sender's would give away `Δ`.
        drawn.fill(Block::ZERO);
        zeroize::optimization_barrier(&drawn[..]);
        Self {
            activation: activation.clone(),
            receiver,
            lanes,
            planes: cutter.planes,
        }
    }
}

/// Pads that were drawn ahead may have waited long, and a [`Tile`](super::Tile) takes those that it uses.
impl Drop for Pads {
    fn drop(&mut self) {
        self.planes.fill(Plane::ZERO);
        zeroize::optimization_barrier(&self.planes[..]);
    }
}

/// Hashes keys to their strings, and cuts those into planes.
struct Cutter {
    hash: Hash,
    hashes: Vec<Block>,
    square: Square,
    planes: Vec<Plane>,
}

impl Cutter {
    fn push_choices(&mut self, keys: &[Block]) {
        let mut choices = Plane::ZERO;
        vectorized(
            #[inline(always)]
            || {
                for (place, keys) in keys.chunks(keys.len() / LANE_STEP).enumerate() {
                    for (word, key) in choices.0.iter_mut().zip(keys) {
                        *word |= (key.colour() as u32) << place;
                    }
                }
            },
        );
        self.planes.push(choices);
    }

    /// The first `bits` of the string of each of `keys`, once `offset` is added to it.
    fn push_string(&mut self, keys: &[Block], offset: Block, first_tweak: u64, bits: usize) {
        // A longer string would run into the tweaks of the next transfer.
        debug_assert!(bits.div_ceil(128) <= 1 << BLOCK_BITS);
        let words = keys.len() / LANE_STEP;
        vectorized(
            #[inline(always)]
            || {
                for word in 0..bits.div_ceil(32) {
                    if word % 4 == 0 {
                        add_offset(keys, offset, &mut self.hashes);
                        self.hash
                            .apply(first_tweak + word as u64 / 4, &mut self.hashes);
                    }
                    let hashes = &self.hashes;
                    let shift = 32 * (word % 2);
                    let wanted = (bits - 32 * word).min(32);
                    if word % 4 < 2 {
                        plane::fill(&mut self.square, words, hashes, |hash| {
                            (hash.low() >> shift) as u32
                        });
                    } else {
                        plane::fill(&mut self.square, words, hashes, |hash| {
                            (hash.high() >> shift) as u32
                        });
                    }
                    plane::transpose(&mut self.square, wanted);
                    self.planes.extend_from_slice(&self.square[..wanted]);
                }
            },
        );
    }
}

/// Works on the bytes of a lane step at a time. Block by block, the compiler shuffles their halves apart.
#[inline(always)]
fn add_offset(keys: &[Block], offset: Block, sums: &mut [Block]) {
    let offsets = [offset; LANE_STEP];
    for (sums, keys) in sums.chunks_mut(LANE_STEP).zip(keys.chunks(LANE_STEP)) {
        let [keys, offsets]: [&[u8]; 2] = [keys, &offsets].map(bytemuck::cast_slice);
        for ((sum, key), offset) in bytemuck::cast_slice_mut::<_, u8>(sums)
            .iter_mut()
            .zip(keys)
            .zip(offsets)
        {
            *sum = key ^ offset;
        }
    }
}
