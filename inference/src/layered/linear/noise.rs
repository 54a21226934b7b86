//! The noise in a stage's result, and the modulus and roundings that keep it below `D/4`.
//!
//! The noise is `W·e + v·e_0 − ε·s` plus `W·ρ + v·ρ_0`, for the client's secret `s` and errors `e` and
//! `e_0`, what it rounds off (`ρ` and `ρ_0`), the server's `v`, and the hint's error `ε`, rounding
//! included. Whatever the server's values, each part is a sum of independent sub-Gaussian terms whose
//! variance proxies are their variances. For `ρ` that holds since the upload cannot be told from
//! uniform. The two parts depend on each other, so their bounds are added.
//!
//! Both parties must reach the same result, so floats meet only operations that IEEE 754 fixes.

use onn_model::limits;

use super::ring::{self, LEAST_DEGREE, MODULUS_BITS};
use super::sample::ERROR_FLIPS;

/// Rounding so many bits off an upload outweighs its error. A larger modulus would save no more.
const AMPLE_ROUNDING: u32 = 6;

/// The noise of a query passes its bound with probability below two to minus this.
const FAILURE_BITS: u32 = 40;

/// What the noise of a stage depends on, beside its [`Precision`].
#[derive(Clone, Copy)]
pub struct Noise {
    pub sum_bits: u32,
    /// A bound on the sum of the squares of one output channel's weights.
    pub squared_norm: f64,
    pub degree: usize,
    /// The output channels whose weights are in one polynomial.
    pub packing: usize,
    /// The results, of which this is one, that are added before they are rounded: a power of two.
    pub parts: u32,
}

/// The modulus of a stage, and the low bits that are rounded off what is sent.
#[derive(Clone, Copy)]
pub struct Precision {
    /// `log2 D`: a share is scaled by `D = q / 2^ℓ`.
    pub scale_bits: u32,
    /// Off the hint.
    pub hint_rounding: u32,
    /// Off `c_0`.
    pub first_rounding: u32,
    /// Off the other `c_i`.
    pub input_rounding: u32,
}

impl Noise {
    /// The precision that sends the fewest bits for `c_0` and so many other coefficients, if any fits.
    pub fn precision(self, coefficients: usize) -> Option<Precision> {
        let room = MODULUS_BITS.checked_sub(self.sum_bits)?;
        let scale_bits = (self.hint_margin()..room)
            .find(|&scale_bits| self.fits(self.precision_of(scale_bits, 0, AMPLE_ROUNDING)))
            .unwrap_or(room);
        let with = |first, input| self.precision_of(scale_bits, first, input);
        let most = (0..scale_bits).rfind(|&input| self.fits(with(0, input)))?;
        let round_first = |input| {
            let mut precisions = (0..scale_bits).map(|first| with(first, input));
            precisions.rfind(|&precision| self.fits(precision))
        };
        // One more bit of the inputs may buy several of `c_0`.
        (most.saturating_sub(1)..=most)
            .filter_map(round_first)
            .max_by_key(|precision| {
                precision.first_rounding as usize * self.degree
                    + precision.input_rounding as usize * coefficients
            })
    }

    /// A bound on the noise in every output of a query, which fails with probability below 2^-40.
    pub fn bound(self, precision: Precision) -> f64 {
        let degree = self.degree as f64;
        let flips = f64::from(ERROR_FLIPS);
        let weights = self.packing as f64 * self.squared_norm;
        // The mean of `v²` is a third of its largest value. By Hoeffding's bound, the mean over 2048
        // coefficients passes a half with probability below 2^-150.
        let secret = degree * square(power_of_two(ring::secret_bits(self.degree) - 1)) / 2.0;
        let hint_error = flips + power_of_two(precision.hint_rounding) / 2.0;
        let errors = flips / 2.0 * (weights + secret) + 2.0 / 3.0 * degree * square(hint_error);
        let roundings = weights * rounding_variance(precision.input_rounding)
            + secret * rounding_variance(precision.first_rounding);
        // Both tails of both parts, and every output of the largest plan.
        let failure_bits =
            f64::from(FAILURE_BITS + 2 + limits::VALUES.ilog2() + self.parts.ilog2());
        (2.0 * failure_bits * std::f64::consts::LN_2).sqrt() * (errors.sqrt() + roundings.sqrt())
    }

    fn fits(self, precision: Precision) -> bool {
        self.bound(precision) < power_of_two(precision.scale_bits) / f64::from(4 * self.parts)
    }

    fn precision_of(self, scale_bits: u32, first_rounding: u32, input_rounding: u32) -> Precision {
        Precision {
            scale_bits,
            hint_rounding: scale_bits.saturating_sub(self.hint_margin()),
            first_rounding,
            input_rounding,
        }
    }

    /// The bits that the hint keeps below `D`, which leave `ε·s` under a fifth of `D/4`.
    /// Keeping more would weaken the hint: see [`ring::secret_bits`].
    fn hint_margin(self) -> u32 {
        12 + (self.degree / LEAST_DEGREE).ilog2().div_ceil(2)
    }
}

/// `value / 2^bits`, rounded. A tie goes to the even side, so that the error has no bias.
#[inline(always)]
pub fn round(value: u64, bits: u32) -> u64 {
    if bits == 0 {
        return value;
    }
    let is_odd = (value >> bits) & 1;
    let just_below_half = (1 << (bits - 1)) - 1;
    value.wrapping_add(just_below_half + is_odd) >> bits
}

/// That of the error of [`round`] on a uniform value: a uniform error plus a fair ±1/2.
fn rounding_variance(bits: u32) -> f64 {
    match bits {
        0 => 0.0,
        _ => (square(power_of_two(bits)) + 2.0) / 12.0,
    }
}

pub fn power_of_two(bits: u32) -> f64 {
    (1u128 << bits) as f64
}

fn square(value: f64) -> f64 {
    value * value
}
