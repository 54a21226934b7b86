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
        debug_assert!((1..1 << 34).contains(&value));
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
        let (_, remainder) = self.divide(value as u64);
        remainder as i64
    }

    /// `value / modulus` in units of `2^-bits`, to the nearest, for `value < 2^38` and `bits ≤ 48`.
    pub fn fraction(self, value: i64, bits: u32) -> i64 {
        debug_assert!((0..1 << 38).contains(&value) && bits <= 48);
        // Long division in two steps, so that neither dividend passes 2^63.
        let high_bits = bits / 2;
        let low_bits = bits - high_bits;
        let (high, rest) = self.divide((value as u64) << high_bits);
        let (low, _) = self.divide((rest << low_bits) + self.value / 2);
        ((high << low_bits) + low) as i64
    }

    /// Quotient and remainder of a value below 2^63, for which the estimate is at most one short.
    fn divide(self, value: u64) -> (u64, u64) {
        debug_assert!(value < 1 << 63);
        let estimate = ((u128::from(value) * u128::from(self.reciprocal)) >> 63) as u64;
        let rest = value - estimate * self.value;
        // This is `rest >= self.value`, without a branch.
        let is_short = (self.value - 1).wrapping_sub(rest) >> 63;
        let excess = self.value & is_short.wrapping_neg();
        (estimate + is_short, rest - excess)
    }
}
