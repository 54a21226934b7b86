//! Floats as unsigned *keys* of the same order, which trees compare with their thresholds.

use std::ops::RangeInclusive;

use minicbor::{Decode, Encode};

/// A key is cut into words of so many bits, so that no sum is wider than a protocol allows.
pub const WORD_BITS: u32 = 16;

/// A format of floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Precision {
    /// 32 bits.
    #[n(0)]
    Single,
    /// 64 bits.
    #[n(1)]
    Double,
}

impl Precision {
    /// The words in a key.
    pub fn words(self) -> usize {
        match self {
            Self::Single => 2,
            Self::Double => 4,
        }
    }

    /// Whether `number` is finite in this format.
    pub fn holds(self, number: f64) -> bool {
        match self {
            Self::Single => (number as f32).is_finite(),
            Self::Double => number.is_finite(),
        }
    }

    /// The key of the nearest float to `number`, which is not NaN. Both zeros have the same.
    pub fn key(self, number: f64) -> u64 {
        let magnitude = match self {
            Self::Single => (number as f32).abs().to_bits().into(),
            Self::Double => number.abs().to_bits(),
        };
        // 1 or −1, without a branch.
        let sign = 1 - 2 * i64::from(number.is_sign_negative());
        self.zero().wrapping_add_signed(sign * magnitude as i64)
    }

    /// The float with one of the [`keys`](Self::keys).
    pub fn number(self, key: u64) -> f64 {
        let magnitude = key.abs_diff(self.zero());
        let size = match self {
            Self::Single => f32::from_bits(magnitude as u32).into(),
            Self::Double => f64::from_bits(magnitude),
        };
        if key < self.zero() { -size } else { size }
    }

    /// The keys of the finite floats. No top word among them is all zeros or all ones, so those two
    /// can stand for a missing value.
    pub fn keys(self) -> RangeInclusive<u64> {
        self.key(f64::NEG_INFINITY) + 1..=self.key(f64::INFINITY) - 1
    }

    /// Word `index` of a `key`, from the lowest.
    pub fn word(key: u64, index: usize) -> u16 {
        (key >> (WORD_BITS as usize * index)) as u16
    }

    /// The key of zero, in the middle of all keys.
    fn zero(self) -> u64 {
        let key_bits = WORD_BITS as usize * self.words();
        1 << (key_bits - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbouring_floats_have_neighbouring_keys() {
        let single = Precision::Single;
        for number in [f32::MIN, -1.0, -1e-45, -0.0, 0.0, 0.1, f32::MAX.next_down()] {
            let key = single.key(number.into());
            assert_eq!(single.key(number.next_up().into()), key + 1, "{number}");
            assert_eq!(single.number(key), f64::from(number));
        }
        let double = Precision::Double;
        for number in [f64::MIN, -5e-324, -0.0, 0.1] {
            assert_eq!(double.number(double.key(number) + 1), number.next_up());
        }
    }

    #[test]
    fn the_outermost_top_words_are_free() {
        for precision in [Precision::Single, Precision::Double] {
            let (least, most) = precision.keys().into_inner();
            assert!(Precision::word(least, precision.words() - 1) > 1);
            assert!(Precision::word(most, precision.words() - 1) < u16::MAX - 1);
        }
    }
}
