//! Division by a public modulus in constant time, for dividends that depend on masks.

/// A divisor below 2^34.
#[derive(Clone, Copy)]
pub(super) struct Modulus {
    value: u64,
    /// `2^63 / value`, rounded down.
    reciprocal: u64,
}

impl Modulus {
    pub fn new(value: i64) -> Self {
        Self {
            value: value as u64,
            reciprocal: (1 << 63) / value as u64,
        }
    }

    pub fn get(self) -> i64 {
        self.value as i64
    }

    /// The remainder of a value that is not negative.
    pub fn reduce(self, value: i64) -> i64 {
        self.divide(value as u64).1 as i64
    }

    /// `value / modulus` in units of `2^-bits`, to the nearest, for `value < 2^38` and `bits ≤ 48`.
    pub fn fraction(self, value: i64, bits: u32) -> i64 {
        let (high, rest) = self.divide((value as u64) << (bits / 2));
        let low_bits = bits - bits / 2;
        ((high << low_bits) + self.divide((rest << low_bits) + self.value / 2).0) as i64
    }

    /// Quotient and remainder of a value below 2^63, for which the estimate is at most one short.
    fn divide(self, value: u64) -> (u64, u64) {
        let estimate = ((u128::from(value) * u128::from(self.reciprocal)) >> 63) as u64;
        let rest = value - estimate * self.value;
        let short = (self.value - 1).wrapping_sub(rest) >> 63;
        (estimate + short, rest - (self.value & short.wrapping_neg()))
    }
}
