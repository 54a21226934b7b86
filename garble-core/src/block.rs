//! The 128-bit string that labels, keys and ciphertexts are made of.

use std::fmt;
use std::ops::{BitAnd, BitXor, BitXorAssign};

use bytemuck::{Pod, Zeroable};
use rand::CryptoRng;

#[cfg(target_endian = "big")]
compile_error!("blocks cross the wire as they lie in memory, which must be little-endian");

/// 128 bits. It has no alignment, so received bytes can be viewed as blocks in place.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Block {
    low: u64,
    high: u64,
}

impl Block {
    /// All bits clear.
    pub const ZERO: Self = Self::new(0, 0);
    /// Only the lowest bit set.
    pub const ONE: Self = Self::new(1, 0);

    /// A block from its two halves.
    #[inline(always)]
    pub const fn new(low: u64, high: u64) -> Self {
        Self { low, high }
    }

    /// A uniform block.
    pub fn random(rng: &mut impl CryptoRng) -> Self {
        Self::new(rng.next_u64(), rng.next_u64())
    }

    /// Bits 0 to 63.
    #[inline(always)]
    pub const fn low(self) -> u64 {
        self.low
    }

    /// Bits 64 to 127.
    #[inline(always)]
    pub const fn high(self) -> u64 {
        self.high
    }

    /// The lowest bit, as 0 or 1: the colour of a label, or the choice of a correlated OT.
    #[inline(always)]
    pub const fn colour(self) -> u64 {
        self.low & 1
    }

    /// This block with its lowest bit replaced by that of `bit`.
    #[inline(always)]
    pub const fn with_colour(self, bit: u64) -> Self {
        Self::new((self.low & !1) | (bit & 1), self.high)
    }

    /// This block if the lowest bit of `bit` is set, and otherwise zero, without a branch.
    #[inline(always)]
    pub const fn times(self, bit: u64) -> Self {
        let mask = (bit & 1).wrapping_neg();
        Self::new(self.low & mask, self.high & mask)
    }
}

impl BitXor for Block {
    type Output = Self;

    #[inline(always)]
    fn bitxor(self, other: Self) -> Self {
        Self::new(self.low ^ other.low, self.high ^ other.high)
    }
}

impl BitXorAssign for Block {
    #[inline(always)]
    fn bitxor_assign(&mut self, other: Self) {
        *self = *self ^ other;
    }
}

impl BitAnd for Block {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self::new(self.low & other.low, self.high & other.high)
    }
}

impl From<u128> for Block {
    #[inline(always)]
    fn from(bits: u128) -> Self {
        bytemuck::cast(bits)
    }
}

impl From<Block> for u128 {
    #[inline(always)]
    fn from(block: Block) -> Self {
        bytemuck::cast(block)
    }
}

impl zeroize::DefaultIsZeroes for Block {}

/// Most blocks are secret, so none is printed.
impl fmt::Debug for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Block(..)")
    }
}
