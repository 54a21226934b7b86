//! One 32-bit word for each activation of a tile, and streams of bits made of such words.
//!
//! Every lane takes the same number of bits at the same time, so a stream is read and written with
//! whole-vector shifts.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg, Not, Shl, Shr, Sub};

/// Activations that are garbled side by side.
pub(super) const LANES: usize = 64;

/// Arithmetic wraps.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Words(pub [u32; LANES]);

impl Words {
    pub const ZERO: Self = Self::splat(0);
    pub const ONE: Self = Self::splat(1);

    #[inline(always)]
    pub const fn splat(value: u32) -> Self {
        Self([value; LANES])
    }

    /// The first lanes from `values`, and the rest zero.
    #[inline(always)]
    pub fn collect(values: impl IntoIterator<Item = u32>) -> Self {
        let mut words = Self::ZERO;
        words
            .0
            .iter_mut()
            .zip(values)
            .for_each(|(word, value)| *word = value);
        words
    }

    #[inline(always)]
    fn zip(mut self, other: Self, combine: impl Fn(u32, u32) -> u32) -> Self {
        for lane in 0..LANES {
            self.0[lane] = combine(self.0[lane], other.0[lane]);
        }
        self
    }

    /// The low `count ≤ 32` bits.
    #[inline(always)]
    pub fn low(self, count: u32) -> Self {
        self & Self::splat(((1u64 << count) - 1) as u32)
    }

    /// All ones where the lane, which is below 2^31, equals `value`, and zero elsewhere.
    #[inline(always)]
    pub fn is(self, value: u32) -> Self {
        -(((self ^ Self::splat(value)) - Self::ONE) >> 31)
    }

    /// `other` where `bit` is 1, and `self` where it is 0.
    #[inline(always)]
    pub fn select(self, bit: Self, other: Self) -> Self {
        self ^ (self ^ other) & -bit
    }

    /// The lowest bit of each lane.
    #[inline(always)]
    pub fn pack_bits(self) -> u64 {
        (0..LANES).fold(0, |bits, lane| bits | u64::from(self.0[lane] & 1) << lane)
    }

    #[inline(always)]
    pub fn unpack_bits(bits: u64) -> Self {
        Self::collect((0..LANES).map(|lane| (bits >> lane) as u32 & 1))
    }
}

macro_rules! lane_wise {
    ($($operator:ident $method:ident $combine:expr;)*) => {$(
        impl $operator for Words {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.zip(other, $combine)
            }
        }
    )*};
}

lane_wise! {
    Add add u32::wrapping_add;
    Sub sub u32::wrapping_sub;
    Mul mul u32::wrapping_mul;
    BitAnd bitand u32::bitand;
    BitOr bitor u32::bitor;
    BitXor bitxor u32::bitxor;
}

impl Neg for Words {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self::ZERO - self
    }
}

impl Not for Words {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        self ^ Self::splat(u32::MAX)
    }
}

impl Shl<u32> for Words {
    type Output = Self;

    #[inline(always)]
    fn shl(self, count: u32) -> Self {
        self.zip(self, |word, _| word << count)
    }
}

impl Shr<u32> for Words {
    type Output = Self;

    #[inline(always)]
    fn shr(self, count: u32) -> Self {
        self.zip(self, |word, _| word >> count)
    }
}

/// Hands out the bits of a sequence of words, each bit once.
#[derive(Clone, Copy)]
pub(super) struct BitReader {
    unread: Words,
    count: u32,
}

impl BitReader {
    pub const EMPTY: Self = Self {
        unread: Words::ZERO,
        count: 0,
    };

    /// The next `count < 32` bits.
    #[inline(always)]
    pub fn take(&mut self, count: u32, next_word: impl FnOnce() -> Words) -> Words {
        let mut bits = self.unread;
        if count <= self.count {
            self.unread = bits >> count;
            self.count -= count;
        } else {
            let word = next_word();
            bits = bits | word << self.count;
            self.unread = word >> (count - self.count);
            self.count += 32 - count;
        }
        bits.low(count)
    }
}

/// Writes rows for a [`BitReader`]: whole words of the live lanes, and at the end their last bytes.
pub(super) struct BitWriter<'a> {
    bytes: &'a mut Vec<u8>,
    lanes: usize,
    unwritten: Words,
    count: u32,
}

impl<'a> BitWriter<'a> {
    pub fn new(bytes: &'a mut Vec<u8>, lanes: usize) -> Self {
        Self {
            bytes,
            lanes,
            unwritten: Words::ZERO,
            count: 0,
        }
    }

    /// Writes the low `count < 32` bits.
    #[inline(always)]
    pub fn put(&mut self, bits: Words, count: u32) {
        let bits = bits.low(count);
        self.unwritten = self.unwritten | bits << self.count;
        self.count += count;
        if self.count >= 32 {
            self.bytes
                .extend_from_slice(bytemuck::cast_slice(&self.unwritten.0[..self.lanes]));
            self.count -= 32;
            self.unwritten = bits >> (count - self.count);
        }
    }

    pub fn finish(self) {
        let length = self.count.div_ceil(8) as usize;
        for word in &self.unwritten.0[..self.lanes] {
            self.bytes.extend_from_slice(&word.to_le_bytes()[..length]);
        }
    }
}

/// The next word of what a [`BitWriter`] wrote for `lanes` lanes.
#[inline(always)]
pub(super) fn read_word(bytes: &mut &[u8], lanes: usize) -> Words {
    let mut words = Words::ZERO;
    if let Some(whole) = bytes.split_off(..4 * lanes) {
        bytemuck::cast_slice_mut(&mut words.0[..lanes]).copy_from_slice(whole);
    } else {
        for (word, last) in words
            .0
            .iter_mut()
            .zip(bytes.chunks_exact(bytes.len() / lanes))
        {
            *word = last
                .iter()
                .rev()
                .fold(0, |word, &byte| word << 8 | u32::from(byte));
        }
    }
    words
}
