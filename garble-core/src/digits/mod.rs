//! Vector kernels on the digits of labels: drawing them from random bits, and packing them.
//!
//! Each works on a tile of labels at once, one 16-bit lane per label, with no branch or address
//! that depends on a digit. Long integers are 16-bit limbs, least significant first.

#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::array::from_mut;
use std::sync::LazyLock;

use fearless_simd::{Simd, i16x32, prelude::*, u16x32};

use crate::{Block, Prime};

/// Labels that the kernels handle at once.
pub(crate) const TILE: usize = 32;

/// One digit, or one limb, of each label in a tile.
pub(crate) type Tile = [u16; TILE];

/// Limbs of the random fraction behind one pad: a label's 128 bits and 64 to spare.
pub(crate) const PAD_LIMBS: usize = 12;

const BLOCK_LIMBS: usize = 8;

/// Fractions that are multiplied side by side, since each one's carries wait for each other.
const SIDE_BY_SIDE: usize = 4;

/// For pads `T_j`, one per colour: `Σ T_j` and `Σ j·T_j` of one digit, not reduced. A pad's digit
/// is at most `p ≤ 29`, so they are at most 841 and 11,774.
#[derive(Clone, Copy, Default)]
pub(crate) struct PadSum {
    pub plain: Tile,
    pub weighted: Tile,
}

/// A run of digits that is handled as one number below 2^15.
struct Chunk {
    digits: usize,
    /// The prime to the power of `digits`.
    base: u16,
    /// Limbs that hold this chunk and all later ones.
    limbs: usize,
}

/// Divides values below 2^15 by a constant that is below 2^15 too.
#[derive(Clone, Copy)]
struct Divisor {
    reciprocal: u16,
    shift: u32,
}

/// How one prime's labels are cut up.
struct Radix {
    chunks: Vec<Chunk>,
    /// The prime, its square, and so on up to a chunk's base.
    powers: Vec<Divisor>,
}

static RADICES: LazyLock<Vec<Radix>> = LazyLock::new(|| Prime::all().map(Radix::new).collect());

impl Radix {
    fn new(prime: Prime) -> Self {
        let most = i16::MAX.ilog(prime.get().cast_signed()) as usize;
        let chunk = |first| {
            let left = prime.digits() - first;
            Chunk {
                digits: most.min(left),
                base: prime.get().pow(most.min(left) as u32),
                limbs: (left as f64 * f64::from(prime.get()).log2() / 16.0).ceil() as usize,
            }
        };
        let power = |exponent| Divisor::new(prime.get().pow(exponent));
        Self {
            chunks: (0..prime.digits()).step_by(most).map(chunk).collect(),
            powers: (1..=most as u32).map(power).collect(),
        }
    }
}

impl Divisor {
    fn new(divisor: u16) -> Self {
        // The reciprocal errs by less than `divisor ≤ 2^(shift+1)` parts in 2^(16+shift), so
        // quotients of values below 2^15 are exact.
        let shift = (divisor - 1).ilog2();
        let reciprocal = (1u32 << (16 + shift)).div_ceil(divisor.into());
        Self {
            reciprocal: reciprocal.try_into().expect("the divisor is above 2^shift"),
            shift,
        }
    }
}

/// Arithmetic modulo one prime on a tile.
#[derive(Clone, Copy)]
pub(crate) struct Field<S: Simd> {
    simd: S,
    prime: u16x32<S>,
    by_prime: Divisor,
    radix: &'static Radix,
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
        let radix = &RADICES[prime.index()];
        Self {
            simd,
            prime: u16x32::splat(simd, prime.get()),
            by_prime: radix.powers[0],
            radix,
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
        values - self.quotient(values, self.by_prime) * self.prime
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
        for chunk in &self.radix.chunks {
            let mut whole = [0; TILE];
            self.take_chunk(from_mut(fraction), chunk, from_mut(&mut whole));
            let whole = self.load(&whole);
            let reduced = whole.min(whole - self.splat(chunk.base));
            self.split(reduced, first..first + chunk.digits, &mut visit);
            first += chunk.digits;
        }
    }

    /// Sums the pads that [`Field::draw`] would make of the fractions of each colour. `wholes` is
    /// room to work in, with a tile for each.
    #[inline(always)]
    pub fn sum_pads(
        self,
        fractions: &mut [[Tile; PAD_LIMBS]],
        wholes: &mut [Tile],
        mut sums: &mut [PadSum],
    ) {
        assert_eq!(fractions.len(), wholes.len());
        for chunk in &self.radix.chunks {
            let (groups, last_fractions) = fractions.as_chunks_mut::<SIDE_BY_SIDE>();
            let (whole_groups, last_wholes) = wholes.as_chunks_mut();
            for (fractions, wholes) in groups.iter_mut().zip(whole_groups) {
                self.take_chunk(fractions, chunk, wholes);
            }
            for (fraction, whole) in last_fractions.iter_mut().zip(last_wholes) {
                self.take_chunk(from_mut(fraction), chunk, from_mut(whole));
            }
            let own = sums.split_off_mut(..chunk.digits);
            self.sum_digits(wholes, own.expect("there is a sum for each digit"));
        }
    }

    /// Packs labels as integers in base `prime`. `digit` is asked for each digit once, reduced.
    #[inline(always)]
    pub fn pack(self, mut digit: impl FnMut(usize) -> u16x32<S>, blocks: &mut [Block]) {
        let mut limbs = [[0; TILE]; BLOCK_LIMBS];
        let mut end: usize = self.radix.chunks.iter().map(|chunk| chunk.digits).sum();
        for chunk in self.radix.chunks.iter().rev() {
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
        let mut limbs = [[0; TILE]; BLOCK_LIMBS];
        for (lane, &block) in blocks.iter().take(TILE).enumerate() {
            for (limb, value) in limbs
                .iter_mut()
                .zip(bytemuck::cast::<_, [u16; BLOCK_LIMBS]>(block))
            {
                limb[lane] = value.into();
            }
        }
        let mut first = 0;
        for chunk in &self.radix.chunks {
            let remainders = divide(&mut limbs[..chunk.limbs], chunk.base.into());
            self.split(
                self.load(&remainders),
                first..first + chunk.digits,
                &mut visit,
            );
            first += chunk.digits;
        }
    }

    /// Multiplies each fraction by the chunk's `base < 2^15`, and moves its whole part to `wholes`,
    /// as a number from 0 to `base`, which is uniform modulo `base`.
    ///
    /// The limbs are signed, so a fraction is within about a half of 0. A signed carry takes one
    /// comparison, which every instruction set has.
    #[inline(always)]
    fn take_chunk<const N: usize>(
        self,
        fractions: &mut [[Tile; PAD_LIMBS]; N],
        chunk: &Chunk,
        wholes: &mut [Tile; N],
    ) {
        let factor = self.splat(chunk.base).cast_signed();
        let mut carries = [self.splat(0).cast_signed(); N];
        for limb in BLOCK_LIMBS - chunk.limbs..PAD_LIMBS {
            for (fraction, carry) in fractions.iter_mut().zip(&mut carries) {
                let value = self.load(&fraction[limb]).cast_signed();
                let sum = value * factor + *carry;
                let high = self.signed_high_product(value, factor);
                *carry = sum.simd_lt(*carry).select(high + 1, high);
                self.store(sum.cast_unsigned(), &mut fraction[limb]);
            }
        }
        let centre = self.splat(chunk.base.div_ceil(2));
        for (whole, carry) in wholes.iter_mut().zip(carries) {
            self.store(carry.cast_unsigned() + centre, whole);
        }
    }

    /// Sums each digit of one chunk of the pads, which are in the order of their colours.
    ///
    /// Digit `k` of `v` is `⌊v/p^k⌋ − p·⌊v/p^(k+1)⌋`, so it is enough to sum the quotients. Their sums
    /// wrap, and the differences fit.
    #[inline(always)]
    fn sum_digits(self, chunks: &[Tile], sums: &mut [PadSum]) {
        let (top, lower) = sums.split_last_mut().expect("a chunk has a digit");
        let [mut plain, mut weighted] = self.sum_by_colour(
            chunks,
            #[inline(always)]
            |chunk| chunk,
        );
        for (sum, &power) in lower.iter_mut().zip(&self.radix.powers) {
            let [next_plain, next_weighted] = self.sum_by_colour(
                chunks,
                #[inline(always)]
                |chunk| self.quotient(chunk, power),
            );
            self.store(plain - next_plain * self.prime, &mut sum.plain);
            self.store(weighted - next_weighted * self.prime, &mut sum.weighted);
            [plain, weighted] = [next_plain, next_weighted];
        }
        self.store(plain, &mut top.plain);
        self.store(weighted, &mut top.weighted);
    }

    /// `Σ f(x_j)` and `Σ j·f(x_j)`.
    #[inline(always)]
    fn sum_by_colour(
        self,
        tiles: &[Tile],
        function: impl Fn(u16x32<S>) -> u16x32<S>,
    ) -> [u16x32<S>; 2] {
        let [mut plain, mut weighted] = [self.splat(0); 2];
        // From the last colour down, adding the running sum counts tile `j` exactly `j` times.
        for tile in tiles.iter().rev() {
            weighted += plain;
            plain += function(self.load(tile));
        }
        [plain, weighted]
    }

    #[inline(always)]
    fn quotient(self, values: u16x32<S>, divisor: Divisor) -> u16x32<S> {
        self.high_product(values, self.splat(divisor.reciprocal)) >> divisor.shift
    }

    #[inline(always)]
    fn high_product(self, left: u16x32<S>, right: u16x32<S>) -> u16x32<S> {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx512) = self.simd.level().as_avx512() {
            return self.load(&x86::high_product_avx512(avx512, left.into(), right.into()));
        } else if let Some(avx2) = self.simd.level().as_avx2() {
            return self.load(&x86::high_product_avx2(avx2, left.into(), right.into()));
        }
        u16x32::from_fn(self.simd, |lane| {
            ((u32::from(left[lane]) * u32::from(right[lane])) >> 16) as u16
        })
    }

    #[inline(always)]
    fn signed_high_product(self, left: i16x32<S>, right: i16x32<S>) -> i16x32<S> {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx512) = self.simd.level().as_avx512() {
            let product = x86::signed_high_product_avx512(avx512, left.into(), right.into());
            return i16x32::from_slice(self.simd, &product);
        } else if let Some(avx2) = self.simd.level().as_avx2() {
            let product = x86::signed_high_product_avx2(avx2, left.into(), right.into());
            return i16x32::from_slice(self.simd, &product);
        }
        i16x32::from_fn(self.simd, |lane| {
            ((i32::from(left[lane]) * i32::from(right[lane])) >> 16) as i16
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
            let rest = self.quotient(chunk, self.by_prime);
            visit(index, chunk - rest * self.prime);
            chunk = rest;
        }
        visit(digits.end - 1, chunk);
    }
}

/// Divides in place by `divisor < 2^15`, and returns the remainders.
#[inline(always)]
fn divide(limbs: &mut [[i32; TILE]], divisor: i32) -> Tile {
    /// Adding this rounds a float to a whole number, which is then its low bits.
    const ROUNDER: f32 = (1 << 23) as f32;
    let reciprocal = 1.0 / divisor as f32;
    let mut remainders = [0; TILE];
    for limb in limbs.iter_mut().rev() {
        for (limb, remainder) in limb.iter_mut().zip(&mut remainders) {
            let value = (*remainder << 16) | *limb;
            // The quotient is below 2^16, so the float is within 2^-6 of it, and `nearest` is its floor or one more.
            let nearest = (value as f32 * reciprocal + ROUNDER).to_bits() - ROUNDER.to_bits();
            let excess = value - nearest.cast_signed() * divisor;
            let borrow = excess >> 31;
            *limb = nearest.cast_signed() + borrow;
            *remainder = excess + (divisor & borrow);
        }
    }
    let mut narrow = [0; TILE];
    for (narrow, remainder) in narrow.iter_mut().zip(remainders) {
        *narrow = remainder as u16;
    }
    narrow
}
