//! Distributions of integers, as tables that turn a uniform 64-bit word into a sample.
//!
//! A table is worked out in integers, so every machine makes the same one from the same parameters.

use std::ops::RangeInclusive;

use num_bigint::BigUint;
use num_traits::{Float, One, ToPrimitive, Zero};

/// The most values that a distribution can have.
pub const MAX_VALUES: usize = 1 << 20;
/// Weights are in fixed point, with so many bits after the point.
const PRECISION: u64 = 256;
/// A tail ends where its weights fall below 2^-this.
const TAIL_BITS: u64 = 100;
/// A bound on the probability that is lost with the tails and by the arithmetic on the weights.
const LOST_PROBABILITY: f64 = 1e-24;

/// A distribution whose probabilities are multiples of 2^-64.
#[derive(Clone, Debug, PartialEq)]
pub struct Distribution {
    intervals: Vec<Interval>,
    distance: f64,
}

/// The words that give one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    /// The sample.
    pub value: i64,
    /// The least word.
    pub first: u64,
    /// The greatest word.
    pub last: u64,
}

/// Why there is no such distribution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum InvalidDistribution {
    #[error("a deviation or a scale must be a number of at least 0.001")]
    Width,
    #[error("weights must be finite and not negative, and one must be above zero")]
    Weights,
    #[error("a distribution can have at most {MAX_VALUES} values")]
    TooManyValues,
}

type Result<T> = std::result::Result<T, InvalidDistribution>;

impl Distribution {
    /// Each of these `values` is as likely as any other.
    ///
    /// # Errors
    ///
    /// If there are none, or over [`MAX_VALUES`].
    pub fn uniform(values: RangeInclusive<i64>) -> Result<Self> {
        Self::from_weights(values.map(|value| (value, BigUint::one())))
    }

    /// Each value with a probability in proportion to its weight.
    ///
    /// # Errors
    ///
    /// If the weights are no such proportions, or there are over [`MAX_VALUES`].
    pub fn table(weights: &[(i64, f64)]) -> Result<Self> {
        if !weights
            .iter()
            .all(|(_, weight)| (0.0..=f64::MAX).contains(weight))
        {
            return Err(InvalidDistribution::Weights);
        }
        let greatest = weights
            .iter()
            .map(|&(_, weight)| weight)
            .fold(0.0, f64::max);
        let (_, top_exponent, _) = greatest.integer_decode();
        Self::from_weights(weights.iter().map(|&(value, weight)| {
            let (mantissa, exponent, _) = weight.integer_decode();
            let scaled = BigUint::from(mantissa) << PRECISION;
            (value, scaled >> top_exponent.abs_diff(exponent))
        }))
    }

    /// The discrete Gaussian: `x` in proportion to `exp(−x² / 2·deviation²)`.
    ///
    /// # Errors
    ///
    /// If the `deviation` is below 0.001, or above about 44,000.
    pub fn gaussian(deviation: f64) -> Result<Self> {
        let deviation = fixed_point(deviation)?;
        let twice_variance = times(&deviation, &deviation) << 1u8;
        let base = exp_of_minus(reciprocal(&twice_variance));
        let square = times(&base, &base);
        // From x to x + 1, the square grows by 2x + 1.
        Self::symmetric(std::iter::successors(Some(base), |ratio| {
            Some(times(ratio, &square))
        }))
    }

    /// The discrete Laplace distribution: `x` in proportion to `exp(−|x| / scale)`.
    ///
    /// # Errors
    ///
    /// If the `scale` is below 0.001, or above about 7,500.
    pub fn laplace(scale: f64) -> Result<Self> {
        let ratio = exp_of_minus(reciprocal(&fixed_point(scale)?));
        Self::symmetric(std::iter::repeat(ratio))
    }

    /// The value whose interval holds a uniform `word`.
    pub fn sample(&self, word: u64) -> i64 {
        self.intervals[self.place_of(word)].value
    }

    /// The number of the interval that holds a `word`.
    pub fn place_of(&self, word: u64) -> usize {
        self.intervals
            .partition_point(|interval| interval.last < word)
    }

    /// They cover all words, in order.
    pub fn intervals(&self) -> &[Interval] {
        &self.intervals
    }

    /// From its least value to its greatest.
    pub fn range(&self) -> RangeInclusive<i64> {
        let values = self.intervals.iter().map(|interval| interval.value);
        values.clone().fold(i64::MAX, i64::min)..=values.fold(i64::MIN, i64::max)
    }

    /// A bound on its total variation distance from the exact distribution. Add it to any privacy figure.
    pub fn distance(&self) -> f64 {
        self.distance
    }

    /// Each of the `ratios` leads from the weight of `±x` to that of `±(x + 1)`.
    fn symmetric(ratios: impl Iterator<Item = BigUint>) -> Result<Self> {
        let mut weights = vec![BigUint::one() << PRECISION];
        for ratio in ratios.take(MAX_VALUES / 2) {
            let next = times(&weights[weights.len() - 1], &ratio);
            if next.bits() < PRECISION - TAIL_BITS {
                break;
            }
            weights.push(next);
        }
        let reach = weights.len() as i64 - 1;
        Self::from_weights(
            (-reach..=reach).map(|value| (value, weights[value.unsigned_abs() as usize].clone())),
        )
    }

    fn from_weights(weights: impl Iterator<Item = (i64, BigUint)>) -> Result<Self> {
        let weights: Vec<_> = weights.take(MAX_VALUES + 1).collect();
        let total: BigUint = weights.iter().map(|(_, weight)| weight).sum();
        if weights.len() > MAX_VALUES {
            return Err(InvalidDistribution::TooManyValues);
        } else if total.is_zero() {
            return Err(InvalidDistribution::Weights);
        }
        let mut intervals = Vec::new();
        let mut below = BigUint::ZERO;
        let mut first = 0;
        // The sum of all errors, in units of 2^-64 / total.
        let mut error = BigUint::ZERO;
        for (value, weight) in weights {
            let exact = weight << u64::BITS;
            below += &exact;
            let half_total = &total >> 1u8;
            let end = ((&below + half_total) / &total)
                .to_u128()
                .expect("it is at most 2^64");
            let given = &total * (end - first);
            error += if given > exact {
                given - exact
            } else {
                exact - given
            };
            if end > first {
                intervals.push(Interval {
                    value,
                    first: first as u64,
                    last: (end - 1) as u64,
                });
            }
            first = end;
        }
        let units = (error / total)
            .to_f64()
            .expect("it is below the number of values")
            + 1.0;
        Ok(Self {
            intervals,
            distance: units / 2.0 / 2f64.powi(64) + LOST_PROBABILITY,
        })
    }
}

/// A deviation or a scale in fixed point, exactly.
fn fixed_point(width: f64) -> Result<BigUint> {
    if !(0.001..=f64::MAX).contains(&width) {
        return Err(InvalidDistribution::Width);
    }
    let (mantissa, exponent, _) = width.integer_decode();
    Ok(BigUint::from(mantissa) << PRECISION.saturating_add_signed(exponent.into()))
}

fn times(one: &BigUint, other: &BigUint) -> BigUint {
    (one * other) >> PRECISION
}

fn reciprocal(number: &BigUint) -> BigUint {
    (BigUint::one() << (2 * PRECISION)) / number
}

/// By the series of `exp` on a number that is halved to below 1, and then by squaring.
fn exp_of_minus(number: BigUint) -> BigUint {
    let halvings = number.bits().saturating_sub(PRECISION);
    let small = number >> halvings;
    let mut sum = BigUint::ZERO;
    let mut term = BigUint::one() << PRECISION;
    for index in 1u32.. {
        if term.is_zero() {
            break;
        }
        sum += &term;
        term = times(&term, &small) / index;
    }
    (0..halvings).fold(reciprocal(&sum), |power, _| times(&power, &power))
}
