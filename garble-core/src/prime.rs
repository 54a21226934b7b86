//! The moduli of arithmetic wires.
//!
//! A modulus must be prime: with `m = a·b`, the multiple `a·Δ` has only `log2(b)` bits of entropy
//! per digit, and an evaluator can search it. So [`Prime`] has no other values.

/// A prime whose labels fill a block with at least 120 bits of entropy beside the colour.
/// That holds up to 29 and fails at 31.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Prime(u8);

const PRIMES: [u16; 10] = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29];

/// For each prime, the most digits that pack injectively into 128 bits.
const DIGITS: [usize; 10] = [128, 80, 55, 45, 37, 34, 31, 30, 28, 26];

impl Prime {
    /// The number of supported primes.
    pub const COUNT: usize = PRIMES.len();

    /// `value` as a modulus, unless it is composite or above 29.
    ///
    /// ```
    /// assert!(garble_core::Prime::new(17).is_some());
    /// assert!(garble_core::Prime::new(86).is_none());
    /// ```
    pub fn new(value: u16) -> Option<Self> {
        Self::all().find(|prime| prime.get() == value)
    }

    /// Every supported prime, ascending.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..Self::COUNT as u8).map(Self)
    }

    /// The prime itself.
    #[inline(always)]
    pub fn get(self) -> u16 {
        PRIMES[self.index()]
    }

    /// Digits in a label.
    #[inline(always)]
    pub fn digits(self) -> usize {
        DIGITS[self.index()]
    }

    /// Bits that hold a residue.
    pub fn bits(self) -> usize {
        self.get().next_power_of_two().ilog2() as usize
    }

    /// A function that reduces values below 2^48 in magnitude, in constant time.
    #[inline(always)]
    pub fn reducer(self) -> impl Fn(i64) -> u16 + Copy {
        let prime = u64::from(self.get());
        let reciprocal = u64::MAX / prime + 1;
        move |value| {
            // The fraction of `value / prime` is right to within 2^-10, well below 1/prime.
            let not_negative = (prime << 48).wrapping_add_signed(value);
            let fraction = not_negative.wrapping_mul(reciprocal);
            ((u128::from(fraction) * u128::from(prime)) >> 64) as u16
        }
    }

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.0.into()
    }
}

/// Distinct primes, which together represent integers modulo their product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Basis(u16);

impl Basis {
    /// The `count` smallest primes, or all that there are.
    pub fn first(count: usize) -> Self {
        Self((1 << count.clamp(1, Prime::COUNT)) - 1)
    }

    /// Every basis.
    pub fn all() -> impl Iterator<Item = Self> {
        (1..1 << Prime::COUNT).map(Self)
    }

    /// The basis whose primes are the set bits of `set`, 2 being the lowest.
    pub fn from_set(set: u16) -> Option<Self> {
        (1..1 << Prime::COUNT).contains(&set).then_some(Self(set))
    }

    /// The inverse of [`Basis::from_set`].
    pub fn set(self) -> u16 {
        self.0
    }

    /// The primes, ascending.
    pub fn primes(self) -> impl Iterator<Item = Prime> + Clone {
        Prime::all().filter(move |prime| (self.0 >> prime.0) & 1 == 1)
    }

    /// The product of the primes.
    pub fn modulus(self) -> i64 {
        self.primes().map(|prime| i64::from(prime.get())).product()
    }

    /// Whether signed integers of `bits` bits fit, with the margin that recovering their bits needs.
    pub fn holds(self, bits: u32) -> bool {
        // No basis reaches this, and the shift below stays in range.
        if bits >= 40 {
            return false;
        }
        let integers = 1 << bits;
        let margin = integers / 64 + 2;
        self.modulus() > integers + margin
    }

    /// The integer that is 1 modulo `prime` and 0 modulo the others.
    pub(crate) fn unit(self, prime: Prime) -> i64 {
        let prime = i64::from(prime.get());
        let modulus = self.modulus();
        let cofactor = modulus / prime;
        (1..prime)
            .map(|k| k * cofactor)
            .find(|unit| unit % prime == 1)
            .expect("distinct primes are coprime")
    }

    pub(crate) fn of(primes: impl Iterator<Item = Prime>) -> Self {
        Self(primes.fold(0, |set, prime| set | (1 << prime.0)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_fill_a_block_with_enough_entropy() {
        for prime in Prime::all() {
            let digit_bits = f64::from(prime.get()).log2();
            assert_eq!(prime.digits(), (128.0 / digit_bits) as usize);
            assert!((prime.digits() - 1) as f64 * digit_bits >= 120.0);
            assert!((2..prime.get()).all(|factor| prime.get() % factor != 0));
        }
    }

    #[test]
    fn the_reducer_matches_the_remainder() {
        for prime in Prime::all() {
            for value in [0, 1 << 31, -(1 << 31), (1 << 48) - 99, 99 - (1 << 48)]
                .into_iter()
                .flat_map(|at| at - 60..at + 60)
            {
                assert_eq!(
                    i64::from(prime.reducer()(value)),
                    value.rem_euclid(prime.get().into())
                );
            }
        }
    }
}
