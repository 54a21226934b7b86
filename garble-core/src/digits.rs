//! Vector kernels on the digits of labels: drawing them from random bits, and packing them.
//!
//! Each works on a tile of labels at once, one 16-bit lane per label, with no branch or address
//! that depends on a digit. Long integers are 16-bit limbs, least significant first.

use std::sync::LazyLock;

use fearless_simd::{Simd, prelude::*, u16x32};

use crate::{Block, Prime};

/// Labels that the kernels handle at once.
pub(crate) const TILE: usize = 32;

/// One digit, or one limb, of each label in a tile.
pub(crate) type Tile = [u16; TILE];

/// Limbs of the random fraction behind one pad: a label's 128 bits and 64 to spare.
pub(crate) const PAD_LIMBS: usize = 12;

const BLOCK_LIMBS: usize = 8;

/// A run of digits that is handled as one number below 2^15.
struct Chunk {
    digits: usize,
    /// The prime to the power of `digits`.
    base: u16,
    /// Limbs that hold this chunk and all later ones.
    limbs: usize,
}

static CHUNKS: LazyLock<Vec<Vec<Chunk>>> = LazyLock::new(|| {
    let chunks = |prime: Prime| {
        let most = (1u16 << 15).ilog(prime.get()) as usize;
        let chunk = |first| {
            let left = prime.digits() - first;
            let limbs = (left as f64 * f64::from(prime.get()).log2() / 16.0).ceil() as usize;
            Chunk {
                digits: most.min(left),
                base: prime.get().pow(most.min(left) as u32),
                limbs,
            }
        };
        (0..prime.digits()).step_by(most).map(chunk).collect()
    };
    Prime::all().map(chunks).collect()
});

/// Arithmetic modulo one prime on a tile.
#[derive(Clone, Copy)]
pub(crate) struct Field<S: Simd> {
    simd: S,
    prime: u16x32<S>,
    reciprocal: u16x32<S>,
    shift: u32,
    chunks: &'static [Chunk],
}

/// Runs `$body` with `$field` bound to the [`Field`] of `$prime`, on the best instruction set.
macro_rules! with_field {
    ($prime:expr, $field:ident => $body:expr) => {
        $crate::simd::with_simd!(simd => {
            let $field = $crate::digits::Field::new(simd, $prime);
            $body
        })
    };
}
pub(crate) use with_field;

impl<S: Simd> Field<S> {
    #[inline(always)]
    pub fn new(simd: S, prime: Prime) -> Self {
        // The reciprocal errs by less than `prime ≤ 2^(shift+1)` parts in 2^(16+shift), so
        // quotients of values below 2^15 are exact.
        let shift = prime.bits() as u32 - 1;
        let reciprocal = (1u32 << (16 + shift)).div_ceil(prime.get().into()) as u16;
        let (prime, chunks) = (u16x32::splat(simd, prime.get()), &CHUNKS[prime.index()]);
        Self {
            simd,
            prime,
            reciprocal: u16x32::splat(simd, reciprocal),
            shift,
            chunks,
        }
    }

    #[inline(always)]
    pub fn splat(self, value: u16) -> u16x32<S> {
        u16x32::splat(self.simd, value)
    }

    /// The first [`TILE`] values.
    #[inline(always)]
    pub fn load(self, values: &[u16]) -> u16x32<S> {
        u16x32::from_slice(self.simd, &values[..TILE])
    }

    /// Overwrites the first [`TILE`] values.
    #[inline(always)]
    pub fn store(self, tile: u16x32<S>, values: &mut [u16]) {
        tile.store_slice(&mut values[..TILE]);
    }

    /// Reduces values below 2^15.
    #[inline(always)]
    pub fn reduce(self, values: u16x32<S>) -> u16x32<S> {
        values - self.quotient(values) * self.prime
    }

    /// Adds reduced values.
    #[inline(always)]
    pub fn add(self, left: u16x32<S>, right: u16x32<S>) -> u16x32<S> {
        let sum = left + right;
        sum.min(sum - self.prime)
    }

    /// `prime − values`: a negation that is not reduced.
    #[inline(always)]
    pub fn complement(self, values: u16x32<S>) -> u16x32<S> {
        self.prime - values
    }

    /// Expands random fractions in base `prime`, and visits each digit in turn.
    ///
    /// Every step keeps 64 bits beyond what the remaining digits need, so a whole pad is within
    /// 2^-60 of uniform.
    #[inline(always)]
    pub fn draw(self, fraction: &mut [Tile; PAD_LIMBS], mut visit: impl FnMut(usize, u16x32<S>)) {
        let mut first = 0;
        for chunk in self.chunks {
            let whole = self.multiply_add(
                &mut fraction[BLOCK_LIMBS - chunk.limbs..],
                chunk.base,
                self.splat(0),
            );
            self.split(whole, first..first + chunk.digits, &mut visit);
            first += chunk.digits;
        }
    }

    /// Packs labels as integers in base `prime`. `digit` is asked for each digit once, reduced.
    #[inline(always)]
    pub fn pack(self, mut digit: impl FnMut(usize) -> u16x32<S>, blocks: &mut [Block]) {
        let mut limbs = [[0; TILE]; BLOCK_LIMBS];
        let mut end: usize = self.chunks.iter().map(|chunk| chunk.digits).sum();
        for chunk in self.chunks.iter().rev() {
            let mut value = self.splat(0);
            for index in (end - chunk.digits..end).rev() {
                value = value * self.prime + digit(index);
            }
            self.multiply_add(&mut limbs[..chunk.limbs], chunk.base, value);
            end -= chunk.digits;
        }
        for (lane, block) in blocks.iter_mut().take(TILE).enumerate() {
            *block = bytemuck::cast::<[u16; BLOCK_LIMBS], _>(std::array::from_fn(|limb| {
                limbs[limb][lane]
            }));
        }
    }

    /// Undoes [`Field::pack`], and visits each digit in turn. Any block gives reduced digits.
    #[inline(always)]
    pub fn unpack(self, blocks: &[Block], mut visit: impl FnMut(usize, u16x32<S>)) {
        let mut limbs = [[0u32; TILE]; BLOCK_LIMBS];
        for (lane, &block) in blocks.iter().take(TILE).enumerate() {
            for (limb, value) in limbs
                .iter_mut()
                .zip(bytemuck::cast::<_, [u16; BLOCK_LIMBS]>(block))
            {
                limb[lane] = value.into();
            }
        }
        let mut first = 0;
        for chunk in self.chunks {
            let remainders = divide(&mut limbs[..chunk.limbs], chunk.base.into());
            self.split(
                self.load(&remainders),
                first..first + chunk.digits,
                &mut visit,
            );
            first += chunk.digits;
        }
    }

    #[inline(always)]
    fn quotient(self, values: u16x32<S>) -> u16x32<S> {
        self.high_product(values, self.reciprocal) >> self.shift
    }

    #[inline(always)]
    fn high_product(self, left: u16x32<S>, right: u16x32<S>) -> u16x32<S> {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = self.simd.level().as_avx2() {
            return self.load(&high_product_avx2(avx2, left.into(), right.into()));
        }
        u16x32::from_fn(self.simd, |lane| {
            ((u32::from(left[lane]) * u32::from(right[lane])) >> 16) as u16
        })
    }

    /// `limbs = limbs·factor + carry`; returns what overflows. Both are at most 2^15, as is each carry.
    #[inline(always)]
    fn multiply_add(self, limbs: &mut [Tile], factor: u16, mut carry: u16x32<S>) -> u16x32<S> {
        let factor = self.splat(factor);
        for limb in limbs {
            let value = self.load(limb);
            let low = value * factor;
            let sum = low + carry;
            carry = self.high_product(value, factor) + ((low & !sum) >> 15);
            self.store(sum, limb);
        }
        carry
    }

    #[inline(always)]
    fn split(
        self,
        mut chunk: u16x32<S>,
        digits: std::ops::Range<usize>,
        visit: &mut impl FnMut(usize, u16x32<S>),
    ) {
        for index in digits.start..digits.end - 1 {
            let rest = self.quotient(chunk);
            visit(index, chunk - rest * self.prime);
            chunk = rest;
        }
        visit(digits.end - 1, chunk);
    }
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    #[expect(
        unsafe_code,
        reason = "the optimiser widens the intrinsic to 32-bit lanes, which is three times slower"
    )]
    fn high_product_avx2(avx2: Avx2, left: Tile, right: Tile) -> Tile {
        let [mut left, right]: [[std::arch::x86_64::__m256i; 2]; 2] = bytemuck::cast([left, right]);
        for (left, right) in left.iter_mut().zip(right) {
            // SAFETY: the token proves AVX2, and the instruction touches only its operands.
            unsafe {
                std::arch::asm!(
                    "vpmulhuw {product}, {left}, {right}",
                    product = lateout(ymm_reg) *left,
                    left = in(ymm_reg) *left,
                    right = in(ymm_reg) right,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
        }
        bytemuck::cast(left)
    }
);

/// Divides in place by `divisor ≤ 2^15`, and returns the remainders.
#[inline(always)]
fn divide(limbs: &mut [[u32; TILE]], divisor: u32) -> Tile {
    // As in `Field::new`, for values below 2^31.
    let shift = 31 + divisor.next_power_of_two().ilog2();
    let reciprocal = (1u64 << shift).div_ceil(divisor.into()) as u32;
    let mut remainders = [0u32; TILE];
    for limb in limbs.iter_mut().rev() {
        for (limb, remainder) in limb.iter_mut().zip(&mut remainders) {
            let value = *remainder << 16 | *limb;
            *limb = ((u64::from(value) * u64::from(reciprocal)) >> shift) as u32;
            *remainder = value - *limb * divisor;
        }
    }
    remainders.map(|remainder| remainder as u16)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;
    use crate::{Hash, simd};

    fn draw(prime: Prime, mut fraction: [Tile; PAD_LIMBS]) -> Vec<Tile> {
        let mut digits = vec![[0; TILE]; prime.digits()];
        with_field!(prime, field => field.draw(&mut fraction, |index, digit| field.store(digit, &mut digits[index])));
        digits
    }

    #[test]
    fn packing_is_base_p_and_unpacking_undoes_it() {
        let mut rng = StdRng::seed_from_u64(1);
        for prime in Prime::all() {
            let mut digits = draw(prime, rng.random());
            digits
                .iter_mut()
                .for_each(|digit| digit[0] = prime.get() - 1);
            let (mut blocks, mut unpacked) = ([Block::ZERO; TILE], vec![[0; TILE]; prime.digits()]);
            with_field!(prime, field => {
                field.pack(|index| field.load(&digits[index]), &mut blocks);
                field.unpack(&blocks, |index, digit| field.store(digit, &mut unpacked[index]));
            });
            assert_eq!(unpacked, digits);
            for (lane, &block) in blocks.iter().enumerate() {
                let value = digits.iter().rev().fold(0, |value, digit| {
                    value * u128::from(prime.get()) + u128::from(digit[lane])
                });
                assert_eq!(u128::from(block), value);
            }
        }
    }

    #[test]
    fn drawn_digits_are_those_of_the_whole_fraction_on_every_instruction_set() {
        let mut rng = StdRng::seed_from_u64(2);
        for prime in Prime::all() {
            let fraction: [Tile; PAD_LIMBS] = rng.random();
            let digits = draw(prime, fraction);
            assert_eq!(digits, simd::portable(|| draw(prime, fraction)));
            for lane in 0..TILE {
                let mut limbs = fraction.map(|limb| u32::from(limb[lane]));
                let mut expected = Vec::new();
                for chunk in &CHUNKS[prime.index()] {
                    let whole = limbs.iter_mut().fold(0, |carry, limb| {
                        let product = *limb * u32::from(chunk.base) + carry;
                        *limb = product & 0xffff;
                        product >> 16
                    });
                    expected.extend(
                        (0..chunk.digits as u32)
                            .map(|place| whole as u16 / prime.get().pow(place) % prime.get()),
                    );
                }
                assert_eq!(
                    digits.iter().map(|digit| digit[lane]).collect::<Vec<_>>(),
                    expected
                );
            }
        }
    }

    #[test]
    fn pads_are_uniform_in_every_pair_of_neighbouring_digits() {
        let hash = Hash::new(Block::ONE);
        for prime in Prime::all() {
            let size = usize::from(prime.get());
            let mut fractions = vec![[[0; TILE]; PAD_LIMBS]; 512];
            hash.expand(
                size as u64,
                &vec![Block::ZERO; fractions.len()],
                bytemuck::cast_slice_mut(&mut fractions),
            );
            let mut counts = vec![vec![0.0f64; size * size]; prime.digits() - 1];
            for &fraction in &fractions {
                for (pair, counts) in draw(prime, fraction).windows(2).zip(&mut counts) {
                    (0..TILE).for_each(|lane| {
                        counts[usize::from(pair[0][lane] * prime.get() + pair[1][lane])] += 1.0
                    });
                }
            }
            let (expected, freedom) = (
                (fractions.len() * TILE) as f64 / (size * size) as f64,
                (size * size - 1) as f64,
            );
            for counts in counts {
                let chi_square: f64 = counts
                    .iter()
                    .map(|count| (count - expected).powi(2) / expected)
                    .sum();
                assert!(
                    chi_square < freedom + 5.0 * (2.0 * freedom).sqrt() + 12.0,
                    "{prime:?}: {chi_square}"
                );
            }
        }
    }
}
