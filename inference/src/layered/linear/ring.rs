//! Products in `Z_q[X]/(X^N + 1)`, with `q` a power of two up to 2^54, of a *wide* polynomial and a
//! *small* one: the client's ternary `s`, or the server's `v`.
//!
//! The wide factor is split into two signed limbs of 27 bits. A real polynomial modulo `X^N + 1` is a
//! complex one modulo `X^(N/2) − i`, so each product takes FFTs of half the size.
//!
//! Products are exact. By Percival's bound (2003), a product of `x` and `y` through FFTs of `2^k` points
//! is off by under `‖x‖·‖y‖·2^-53·(3k + √5·(3k + 4) + β·(3k + 3))`, twists included, where the roots of
//! unity are within `β·2^-53` and `β ≤ 7`. A limb has `‖x‖ ≤ 2^26·√N`. At `N = 2048`, `‖v‖ ≤ 2^7·√(N/2)`
//! (see [`super::noise`]) and the error is below 2^43.5·2^-53·338 < 0.47. Above that `‖v‖ ≤ 2^3·√(N/2)`,
//! and the error is below 2^42.5·2^-53·430 < 0.3. The bound is for radix 2, and is assumed of `rustfft`'s
//! mixed radices and of `β`. The tests try the extreme factors.

use std::f64::consts::PI;
use std::sync::{Arc, OnceLock};

use garble_core::simd::vectorized;
use rustfft::num_complex::Complex64;
use rustfft::{Fft, FftPlanner};
use zeroize::Zeroize;

const LIMB_BITS: u32 = 27;

/// Bits in the largest modulus, which is what the Homomorphic Encryption Standard (2018) allows at 128 bits of
/// security for `N = 2048` and ternary secrets.
pub const MODULUS_BITS: u32 = 2 * LIMB_BITS;

/// The least and the greatest `N`.
pub const LEAST_DEGREE: usize = 1 << 11;
pub const GREATEST_DEGREE: usize = 1 << 14;

// The bound on the FFT's error, above, is derived for these sizes.
const _: () = assert!(LIMB_BITS <= 27 && LEAST_DEGREE <= 2048 && GREATEST_DEGREE <= 1 << 14);

/// Up to so many coefficients of a product, dot products beat the FFT.
pub const FEW: usize = 8;

/// The bits of each coefficient of the hint's secret `v`.
///
/// A cheating client can spend its answers on whole coefficients, and each takes one from the dimension
/// of the lattice problem. With 8 bits, a default budget for ten classes leaves 1,632 of 2,048, which
/// with the hint's 43 bits at most is still as hard as the standard's bound. Larger rings have
/// dimensions to spare. `docs/layered-linear.md` has the estimates.
pub fn secret_bits(degree: usize) -> u32 {
    if degree == LEAST_DEGREE { 8 } else { 4 }
}

/// About how many multiply-adds so many coefficients of a product are worth.
pub fn work(degree: usize, coefficients: usize) -> usize {
    const DOT_PRODUCTS_PER_FFT: usize = 4 * FEW;
    if coefficients <= FEW {
        degree * coefficients
    } else {
        degree * DOT_PRODUCTS_PER_FFT
    }
}

/// The spectra of the two limbs of a wide polynomial, one after the other.
pub struct Wide(Vec<Complex64>);

/// The spectrum of a small polynomial.
pub struct Small(Vec<Complex64>);

impl Wide {
    /// The bytes of the spectra of so many coefficients.
    pub fn bytes(coefficients: usize) -> usize {
        coefficients * size_of::<Complex64>()
    }

    pub fn new(polynomial: &[u64]) -> Self {
        let transform = Transform::of(polynomial.len());
        let mut points = vec![Complex64::ZERO; polynomial.len()];
        let (low, high) = points.split_at_mut(polynomial.len() / 2);
        transform.fold(polynomial, low, signed_limb);
        // A negative low limb borrows from the high one.
        transform.fold(polynomial, high, |value| {
            signed_limb(value.wrapping_add(1 << (LIMB_BITS - 1)) >> LIMB_BITS)
        });
        transform.forward.process(&mut points);
        Self(points)
    }

    /// The product, modulo 2^54.
    pub fn times(&self, small: &Small) -> Vec<u64> {
        let points = self.twisted_product(small);
        let half = small.0.len();
        let twist = &Transform::of(2 * half).twist;
        let mut product = vec![0; 2 * half];
        let (first, second) = product.split_at_mut(half);
        let (low, high) = points.split_at(half);
        vectorized(
            #[inline(always)]
            || {
                let points = low.iter().zip(high).zip(twist);
                for ((first, second), ((low, high), twist)) in
                    first.iter_mut().zip(second).zip(points)
                {
                    let low = low * twist.conj();
                    let high = high * twist.conj();
                    *first = join(low.re, high.re);
                    *second = join(low.im, high.im);
                }
            },
        );
        product
    }

    /// Fills `values` with the coefficients of the product at `places`.
    pub fn times_at(&self, small: &Small, places: &[usize], values: &mut [u64]) {
        let points = self.twisted_product(small);
        let half = small.0.len();
        let twist = &Transform::of(2 * half).twist;
        let (low, high) = points.split_at(half);
        for (value, &place) in values.iter_mut().zip(places) {
            let point = place & (half - 1);
            let low = low[point] * twist[point].conj();
            let high = high[point] * twist[point].conj();
            *value = if place < half {
                join(low.re, high.re)
            } else {
                join(low.im, high.im)
            };
        }
    }

    /// The product of each limb, folded and twisted.
    fn twisted_product(&self, small: &Small) -> Vec<Complex64> {
        let mut points = Vec::with_capacity(self.0.len());
        for limb in self.0.chunks_exact(small.0.len()) {
            points.extend(limb.iter().zip(&small.0).map(|(wide, small)| wide * small));
        }
        Transform::of(points.len()).inverse.process(&mut points);
        points
    }
}

impl Small {
    pub fn new(polynomial: &[i8]) -> Self {
        let transform = Transform::of(polynomial.len());
        let mut points = vec![Complex64::ZERO; polynomial.len() / 2];
        // The inverse FFT does not divide by its length. Doing so here is exact, for a power of two.
        let scale = 1.0 / points.len() as f64;
        // The fold vectorizes on words, and not on bytes.
        let mut words: Vec<i32> = polynomial.iter().map(|&value| value.into()).collect();
        transform.fold(&words, &mut points, |value| f64::from(value) * scale);
        words.fill(0);
        zeroize::optimization_barrier(&words[..]);
        transform.forward.process(&mut points);
        Self(points)
    }
}

/// Every small polynomial is a secret.
impl Drop for Small {
    fn drop(&mut self) {
        for point in &mut self.0 {
            point.re.zeroize();
            point.im.zeroize();
        }
    }
}

/// As [`Wide::times_at`], by dot products.
pub fn few_coefficients(wide: &[u64], small: &[i8], places: &[usize], values: &mut [u64]) {
    for (value, &place) in values.iter_mut().zip(places) {
        *value = coefficient(wide, small, place);
    }
}

fn coefficient(wide: &[u64], small: &[i8], place: usize) -> u64 {
    let (wide_below, wide_above) = wide.split_at(place + 1);
    let (small_below, small_above) = small.split_at(place + 1);
    reversed_dot(wide_below, small_below).wrapping_sub(reversed_dot(wide_above, small_above))
}

fn reversed_dot(wide: &[u64], small: &[i8]) -> u64 {
    vectorized(
        #[inline(always)]
        || {
            wide.iter()
                .zip(small.iter().rev())
                .fold(0u64, |sum, (&wide, &small)| {
                    sum.wrapping_add(wide.wrapping_mul(small as u64))
                })
        },
    )
}

struct Transform {
    forward: Arc<dyn Fft<f64>>,
    inverse: Arc<dyn Fft<f64>>,
    /// Powers of a `2N`th root of unity, which turn a cyclic product into one modulo `X^(N/2) − i`.
    twist: Vec<Complex64>,
}

impl Transform {
    fn of(degree: usize) -> &'static Self {
        const SIZES: usize = GREATEST_DEGREE.ilog2() as usize + 1;
        static PLANS: [OnceLock<Transform>; SIZES] = [const { OnceLock::new() }; SIZES];
        PLANS[degree.ilog2() as usize].get_or_init(|| {
            let mut planner = FftPlanner::new();
            let twist = |power| Complex64::cis(PI * power as f64 / degree as f64);
            Self {
                forward: planner.plan_fft_forward(degree / 2),
                inverse: planner.plan_fft_inverse(degree / 2),
                twist: (0..degree / 2).map(twist).collect(),
            }
        })
    }

    /// Takes the polynomial's second half as the imaginary part of its first, and twists it.
    fn fold<T: Copy>(&self, polynomial: &[T], points: &mut [Complex64], real: impl Fn(T) -> f64) {
        let (first, second) = polynomial.split_at(points.len());
        vectorized(
            #[inline(always)]
            || {
                let halves = first.iter().zip(second);
                for ((point, twist), (&first, &second)) in
                    points.iter_mut().zip(&self.twist).zip(halves)
                {
                    *point = Complex64::new(real(first), real(second)) * twist;
                }
            },
        );
    }
}

/// The low 27 bits, in two's complement.
#[inline(always)]
fn signed_limb(value: u64) -> f64 {
    const UNUSED: u32 = i32::BITS - LIMB_BITS;
    let at_top = (value as i32) << UNUSED;
    // Shifting down extends the sign.
    f64::from(at_top >> UNUSED)
}

/// A coefficient from its two limbs.
#[inline(always)]
fn join(low: f64, high: f64) -> u64 {
    nearest(low).wrapping_add(nearest(high) << LIMB_BITS)
}

/// The nearest integer to a value below 2^51 in magnitude, in two's complement.
#[inline(always)]
fn nearest(value: f64) -> u64 {
    // Adding this lands between 2^52 and 2^53, where floats are the integers and count up by their bits.
    const SHIFTER: f64 = (3u64 << 51) as f64;
    debug_assert!(value.abs() < (1u64 << 51) as f64);
    (value + SHIFTER).to_bits().wrapping_sub(SHIFTER.to_bits())
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn the_fft_agrees_with_dot_products_on_random_and_extreme_factors() {
        const LEAST_LIMBS: u64 =
            ((1u64 << (LIMB_BITS - 1)) * ((1 << LIMB_BITS) + 1)).wrapping_neg();
        const GREATEST_LIMBS: u64 = ((1 << (LIMB_BITS - 1)) - 1) * ((1 << LIMB_BITS) + 1);
        let mut rng = StdRng::seed_from_u64(1);
        for degree in (LEAST_DEGREE.ilog2()..=GREATEST_DEGREE.ilog2()).map(|bits| 1 << bits) {
            let least = i8::MIN >> (8 - secret_bits(degree));
            let signs: Vec<usize> = (0..degree).map(|_| rng.random_range(0..2)).collect();
            let factors: [(Vec<u64>, Vec<i8>); 4] = [
                (
                    (0..degree).map(|_| rng.random()).collect(),
                    (0..degree)
                        .map(|_| rng.random_range(least..=!least))
                        .collect(),
                ),
                (vec![LEAST_LIMBS; degree], vec![least; degree]),
                (vec![GREATEST_LIMBS; degree], vec![!least; degree]),
                (
                    signs
                        .iter()
                        .map(|&sign| [LEAST_LIMBS, GREATEST_LIMBS][sign])
                        .collect(),
                    signs
                        .iter()
                        .rev()
                        .map(|&sign| [least, !least][sign])
                        .collect(),
                ),
            ];
            for (wide, small) in factors {
                let wide_spectrum = Wide::new(&wide);
                let small_spectrum = Small::new(&small);
                let product = wide_spectrum.times(&small_spectrum);
                let places = Vec::from_iter(0..degree);
                let mut chosen = vec![0; degree];
                wide_spectrum.times_at(&small_spectrum, &places, &mut chosen);
                assert_eq!(chosen, product);
                for (place, value) in product.into_iter().enumerate() {
                    let error = value.wrapping_sub(coefficient(&wide, &small, place));
                    assert_eq!(error << (64 - MODULUS_BITS), 0, "{place} of {degree}");
                }
            }
        }
    }
}
