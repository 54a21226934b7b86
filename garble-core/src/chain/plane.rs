//! One bit of each value of a tile, so that a gate works on all of them at once.
//!
//! A tile of `32·w` lanes uses the first `w` words of a plane. Lane `j·w + i` is bit `j` of word `i`.

use std::ops::{BitAnd, BitXor};

/// The most values in a tile.
pub const LANES: usize = 2048;
/// A tile is filled with unused lanes to a multiple of this.
pub const LANE_STEP: usize = 32;

const WORDS: usize = LANES / LANE_STEP;

#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Plane(pub [u32; WORDS]);

/// A word for each lane, or else the 32 planes of those words.
pub(super) type Square = [Plane; LANE_STEP];

impl Plane {
    pub const ZERO: Self = Self([0; WORDS]);

    /// The lowest bit of `bit` in every lane.
    #[inline(always)]
    pub fn splat(bit: u32) -> Self {
        Self([(bit & 1).wrapping_neg(); WORDS])
    }

    #[inline(always)]
    fn zip(mut self, other: Self, combine: impl Fn(u32, u32) -> u32) -> Self {
        for word in 0..WORDS {
            self.0[word] = combine(self.0[word], other.0[word]);
        }
        self
    }
}

impl BitXor for Plane {
    type Output = Self;

    #[inline(always)]
    fn bitxor(self, other: Self) -> Self {
        self.zip(other, u32::bitxor)
    }
}

impl BitAnd for Plane {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        self.zip(other, u32::bitand)
    }
}

/// The bytes that a plane takes in a message, in a tile of so many `values`.
pub(super) fn length(values: usize) -> usize {
    values.next_multiple_of(LANE_STEP) / 8
}

/// Lays out a word of each of `values`, in a tile of so many `words` a plane.
#[inline(always)]
pub(super) fn fill<T>(square: &mut Square, words: usize, values: &[T], word: impl Fn(&T) -> u32) {
    for (row, values) in square.iter_mut().zip(values.chunks(words)) {
        for (slot, value) in row.0.iter_mut().zip(values) {
            *slot = word(value);
        }
    }
}

/// Turns words into planes, or back. Only the first `wanted` planes are sure to be right.
#[inline(always)]
pub(super) fn transpose(square: &mut Square, wanted: usize) {
    swap_bits::<16>(square, wanted, 0x0000_ffff);
    swap_bits::<8>(square, wanted, 0x00ff_00ff);
    swap_bits::<4>(square, wanted, 0x0f0f_0f0f);
    swap_bits::<2>(square, wanted, 0x3333_3333);
    swap_bits::<1>(square, wanted, 0x5555_5555);
}

#[inline(always)]
fn swap_bits<const SIZE: usize>(square: &mut Square, wanted: usize, mask: u32) {
    for block in square
        .chunks_exact_mut(2 * SIZE)
        .take(wanted.div_ceil(2 * SIZE))
    {
        let (upper, lower) = block.split_at_mut(SIZE);
        for (upper, lower) in upper.iter_mut().zip(lower) {
            for word in 0..WORDS {
                let moved = ((upper.0[word] >> SIZE) ^ lower.0[word]) & mask;
                upper.0[word] ^= moved << SIZE;
                lower.0[word] ^= moved;
            }
        }
    }
}
