//! Pedersen commitments to vectors: `Σ value_i · G_i + blinder · H`.
//!
//! `H` is the group's base point, and each `G_i` is hashed to the group, so no one knows a relation among them.

use std::sync::OnceLock;

use curve25519_dalek::Scalar;
use curve25519_dalek::ristretto::RistrettoPoint;
use curve25519_dalek::traits::{Identity, MultiscalarMul, VartimeMultiscalarMul};
use rayon::prelude::*;

use super::{Field, Item, Small};

/// The most values in one commitment.
pub const WIDEST_ROW: usize = 8192;
/// Generators are made so many at a time.
const RUN: usize = 64;
/// An opening takes a few generators beyond the widest row's.
const RUNS: usize = WIDEST_ROW / RUN + 1;
/// The widest window of [`commit_small`], whose buckets stay in the second cache.
const WINDOW_BITS: u32 = 10;

/// The first so many.
pub fn generators(count: usize) -> Vec<RistrettoPoint> {
    static MADE: [OnceLock<Vec<RistrettoPoint>>; RUNS] = [const { OnceLock::new() }; RUNS];
    let runs = MADE[..count.div_ceil(RUN)].par_iter().enumerate();
    let runs: Vec<&[_]> = runs
        .map(|(run, made)| {
            made.get_or_init(|| (run * RUN..(run + 1) * RUN).map(generator).collect())
                .as_slice()
        })
        .collect();
    let mut generators = runs.concat();
    generators.truncate(count);
    generators
}

fn generator(index: usize) -> RistrettoPoint {
    let mut hasher = blake3::Hasher::new_derive_key("onn proof generators v1");
    hasher.update(&(index as u64).to_le_bytes());
    let mut bytes = [0; 64];
    hasher.finalize_xof().fill(&mut bytes);
    RistrettoPoint::from_uniform_bytes(&bytes)
}

/// A commitment to any elements, in constant time.
pub fn commit(values: &[Field], generators: &[RistrettoPoint], blinder: Field) -> Item {
    let runs = values
        .par_chunks(RUN)
        .zip(generators[..values.len()].par_chunks(RUN));
    let sum = runs
        .map(|(values, generators)| RistrettoPoint::multiscalar_mul(scalars(values), generators));
    blinded(sum.sum(), blinder)
}

/// A commitment to integers of so many `bits`, a sign included, by Pippenger's buckets.
///
/// The number of additions follows from `bits` and the length alone. Which bucket each one touches
/// does not, and so could show in a shared cache.
pub fn commit_small<T: Small>(
    values: &[T],
    bits: u32,
    generators: &[RistrettoPoint],
    blinder: Field,
) -> Item {
    let is_signed = T::OFFSET != 0;
    let offset = i64::from(is_signed) << (bits - 1);
    debug_assert!(
        values
            .iter()
            .all(|&value| (value.into() + offset) >> bits == 0)
    );
    // A window takes one addition for each value, and two for each bucket.
    let additions = |width: &u32| bits.div_ceil(*width) as usize * (values.len() + (2 << width));
    let width = (1..=WINDOW_BITS).min_by_key(additions).unwrap_or(1);

    let mut sum = RistrettoPoint::identity();
    let mut all_generators = sum;
    for low in (0..bits).step_by(width as usize).rev() {
        let width = width.min(bits - low);
        let mut buckets = vec![RistrettoPoint::identity(); 1 << width];
        let mask = (1 << width) - 1;
        for (&value, generator) in values.iter().zip(generators) {
            let unsigned = value.into() + offset;
            buckets[(unsigned >> low) as usize & mask] += generator;
        }
        sum = doubled(sum, width);
        all_generators = RistrettoPoint::identity();
        for bucket in buckets.iter().rev() {
            sum += all_generators;
            all_generators += bucket;
        }
    }
    if is_signed {
        sum -= doubled(all_generators, bits - 1);
    }
    blinded(sum, blinder)
}

/// `Σ factor_i · point_i`, for factors that are no secret.
pub fn vartime_sum(factors: &[Field], points: &[RistrettoPoint]) -> RistrettoPoint {
    let share = points.len().div_ceil(rayon::current_num_threads()).max(1);
    factors
        .par_chunks(share)
        .zip(points.par_chunks(share))
        .map(|(factors, points)| RistrettoPoint::vartime_multiscalar_mul(scalars(factors), points))
        .sum()
}

fn scalars(elements: &[Field]) -> impl Iterator<Item = Scalar> {
    elements.iter().copied().map(Scalar::from)
}

fn doubled(point: RistrettoPoint, times: u32) -> RistrettoPoint {
    (0..times).fold(point, |point, _| point + point)
}

fn blinded(sum: RistrettoPoint, blinder: Field) -> Item {
    (sum + RistrettoPoint::mul_base(&blinder.into()))
        .compress()
        .0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<T: Small>(values: &[T], bits: u32) {
        let generators = generators(values.len());
        let elements: Vec<_> = values
            .iter()
            .map(|&value| Field::from(value.into()))
            .collect();
        let blinder = Field::from(5);
        assert_eq!(
            commit_small(values, bits, &generators, blinder),
            commit(&elements, &generators, blinder)
        );
    }

    #[test]
    fn buckets_give_the_plain_commitment() {
        check(&[i32::MIN, -1, 0, 1, i32::MAX], 32);
        check(&[1u16, 0, 1], 1);
        check(&Vec::from_iter(-512..512), 10);
        check(&Vec::from_iter((0..2048u16).step_by(7)), 11);
    }
}
