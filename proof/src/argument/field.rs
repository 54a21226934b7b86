//! The scalars of Ristretto, in Montgomery form, on the arithmetic of `fiat-crypto`.
//!
//! The scalars of `curve25519-dalek` unpack and pack at every operation, which a sumcheck cannot afford.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Neg, Sub};

use curve25519_dalek::Scalar;
use fiat_crypto::curve25519_scalar_64::{
    self as fiat, fiat_25519_scalar_montgomery_domain_field_element as Montgomery,
    fiat_25519_scalar_non_montgomery_domain_field_element as Plain,
};
use rand::Rng;
use zeroize::DefaultIsZeroes;

/// The group's order is 2^252 plus this.
const ORDER_TAIL: [u64; 2] = [0x5812_631a_5cf5_d3ed, 0x14de_f9de_a2f7_9cd6];

/// The bits of the last of four words that stand below 2^252.
const TOP_LIMB_BITS: u32 = 252 - 3 * u64::BITS;

/// An integer modulo the group's order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Field([u64; 4]);

impl DefaultIsZeroes for Field {}

/// A sum of small multiples of elements, reduced once. The multipliers must add up to at most 2^63.
#[derive(Clone, Copy, Default)]
pub struct Wide([u128; 4]);

/// An integer that is committed and multiplied at the cost of its own width.
pub trait Small: Copy + Send + Sync + Into<i64> {
    /// Added to any value, this makes it positive with no branch on its sign.
    const OFFSET: i64;

    #[inline]
    fn unsigned(self) -> u64 {
        (self.into() + Self::OFFSET) as u64
    }
}

impl Small for u16 {
    const OFFSET: i64 = 0;
}

impl Small for u32 {
    const OFFSET: i64 = 0;
}

impl Small for i32 {
    const OFFSET: i64 = 1 << 31;
}

impl Field {
    pub const ZERO: Self = Self([0; 4]);
    pub const ONE: Self = {
        let mut one = Montgomery([0; 4]);
        fiat::fiat_25519_scalar_set_one(&mut one);
        Self(one.0)
    };

    pub fn from_uniform_bytes(bytes: &[u8; 64]) -> Self {
        Scalar::from_bytes_mod_order_wide(bytes).into()
    }

    /// So many fresh, uniform elements.
    pub fn random(count: usize) -> Vec<Self> {
        let mut rng = rand::rng();
        let mut bytes = zeroize::Zeroizing::new([0; 64]);
        let draw = |_| {
            rng.fill_bytes(&mut *bytes);
            Self::from_uniform_bytes(&bytes)
        };
        (0..count).map(draw).collect()
    }

    /// Only the one encoding of an element is read.
    pub fn from_bytes(bytes: [u8; 32]) -> Option<Self> {
        Option::<Scalar>::from(Scalar::from_canonical_bytes(bytes)).map(Self::from)
    }

    pub fn to_bytes(self) -> [u8; 32] {
        let mut plain = Plain([0; 4]);
        fiat::fiat_25519_scalar_from_montgomery(&mut plain, &Montgomery(self.0));
        bytemuck::cast(plain.0.map(u64::to_le_bytes))
    }

    /// Its multiple by an integer.
    #[inline]
    pub fn times(self, multiplier: i64) -> Self {
        let mut wide = Wide::default();
        wide.add(self, multiplier.unsigned_abs());
        let positive = wide.reduce();
        let mut chosen = [0; 4];
        let is_negative = u8::from(multiplier < 0);
        fiat::fiat_25519_scalar_selectznz(&mut chosen, is_negative, &positive.0, &(-positive).0);
        Self(chosen)
    }

    /// Its time depends on the `exponent`.
    pub fn power(self, exponent: usize) -> Self {
        let bits = (0..usize::BITS - exponent.leading_zeros()).rev();
        let mut power = Self::ONE;
        for bit in bits {
            power = power * power;
            if (exponent >> bit) & 1 == 1 {
                power = power * self;
            }
        }
        power
    }

    /// That of zero is zero.
    pub fn inverse(self) -> Self {
        Scalar::from(self).invert().into()
    }

    /// The inverses of elements that are not zero, by Montgomery's trick.
    pub fn inverses(elements: &[Self]) -> Vec<Self> {
        let mut product = Self::ONE;
        let mut inverses = Vec::with_capacity(elements.len());
        for &element in elements {
            inverses.push(product);
            product = product * element;
        }
        let mut rest = product.inverse();
        for (inverse, &element) in inverses.iter_mut().zip(elements).rev() {
            *inverse = *inverse * rest;
            rest = rest * element;
        }
        inverses
    }
}

impl Wide {
    #[inline(always)]
    pub fn add(&mut self, element: Field, multiplier: u64) {
        for (sum, limb) in self.0.iter_mut().zip(element.0) {
            *sum += u128::from(limb) * u128::from(multiplier);
        }
    }

    #[inline]
    pub fn reduce(self) -> Field {
        let mut carry = 0;
        let mut low = self.0.map(|sum| {
            let total = sum + carry;
            carry = total >> 64;
            total as u64
        });
        // The sum is below 2^253 · 2^63, so what stands above its bit 252 fits a word.
        debug_assert!(carry < 1 << TOP_LIMB_BITS);
        let high = (carry << (u64::BITS - TOP_LIMB_BITS)) | u128::from(low[3] >> TOP_LIMB_BITS);
        low[3] &= (1 << TOP_LIMB_BITS) - 1;
        // 2^252 is minus the tail.
        let first = high * u128::from(ORDER_TAIL[0]);
        let second = high * u128::from(ORDER_TAIL[1]) + (first >> 64);
        Field(low) - Field([first as u64, second as u64, (second >> 64) as u64, 0])
    }
}

impl From<i64> for Field {
    #[inline]
    fn from(integer: i64) -> Self {
        Self::ONE.times(integer)
    }
}

impl From<Scalar> for Field {
    fn from(scalar: Scalar) -> Self {
        let limbs: [[u8; 8]; 4] = bytemuck::cast(scalar.to_bytes());
        let mut element = Montgomery([0; 4]);
        fiat::fiat_25519_scalar_to_montgomery(&mut element, &Plain(limbs.map(u64::from_le_bytes)));
        Self(element.0)
    }
}

impl From<Field> for Scalar {
    fn from(element: Field) -> Self {
        Self::from_bytes_mod_order(element.to_bytes())
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident, $function:ident) => {
        impl $trait for Field {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let mut result = Montgomery([0; 4]);
                fiat::$function(&mut result, &Montgomery(self.0), &Montgomery(other.0));
                Self(result.0)
            }
        }
    };
}

operator!(Add, add, fiat_25519_scalar_add);
operator!(Sub, sub, fiat_25519_scalar_sub);
operator!(Mul, mul, fiat_25519_scalar_mul);

impl Neg for Field {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self::ZERO - self
    }
}

impl AddAssign for Field {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Field {
    fn sum<I: Iterator<Item = Self>>(elements: I) -> Self {
        elements.fold(Self::ZERO, Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_multiples_are_those_of_dalek() {
        let largest = Field([ORDER_TAIL[0] - 1, ORDER_TAIL[1], 0, 1 << 60]);
        for element in [Field::ZERO, Field::ONE, largest, Field::from(7).power(999)] {
            for multiplier in [0, 1, 12_345, 1 << 40, i64::MAX] {
                let expected = Scalar::from(element) * Scalar::from(multiplier as u64);
                assert_eq!(Scalar::from(element.times(multiplier)), expected);
                assert_eq!(Scalar::from(element.times(-multiplier)), -expected);
            }
        }
    }

    #[test]
    fn an_element_has_one_encoding() {
        let mut bytes = (-Field::ONE).to_bytes();
        assert_eq!(Field::from_bytes(bytes), Some(-Field::ONE));
        bytes[0] += 1;
        assert_eq!(Field::from_bytes(bytes), None);
    }
}
