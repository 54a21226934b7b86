//! The hint, which the server publishes once for each model.
//!
//! Each of its polynomials, `Σ w_i·a_i + v·a_0 + e`, is a ring-LWE sample in a secret `v` of its own,
//! which hides the weights. The same `v` or `e` in two different hints would give them away, so both
//! derive from a digest of the whole model and of every parameter.

use onn_model::Model;
use rayon::prelude::*;
use zeroize::Zeroizing;

use super::correlate::Correlation;
use super::noise::round;
use super::ring::{self, Small, Wide};
use super::sample::{ERROR_FLIPS, Sampler, public_polynomial};
use super::stage::{CHANNELS_AT_ONCE, Stage};
use super::{HINT_VERSION, Stages};
use crate::wire;

/// The keys from which a model's hint derives.
pub struct Keys {
    /// Of the public polynomials.
    pub public: [u8; 32],
    secret: Zeroizing<[u8; 32]>,
}

impl Keys {
    pub fn new(model: &Model, stages: &Stages) -> Self {
        let mut parameters = vec![
            HINT_VERSION.into(),
            ERROR_FLIPS as usize,
            stages.stages.len(),
        ];
        for stage in &stages.stages {
            let taps = stage
                .layout
                .taps(|polynomial, place| polynomial * stage.degree + place);
            let taps = taps.concat();
            parameters.extend([
                stage.index,
                stage.degree,
                stage.packing,
                stage.sum.bits as usize,
                stage.modulus_bits() as usize,
                stage.hint_bits() as usize,
                ring::secret_bits(stage.degree) as usize,
                taps.len(),
            ]);
            parameters.extend(taps);
        }
        let parameters: Vec<u64> = parameters.into_iter().map(|value| value as u64).collect();
        let digest = model.identity(&parameters);
        Self {
            public: digest.key("onn hint: public polynomials"),
            secret: Zeroizing::new(digest.key("onn hint: secrets and errors")),
        }
    }

    /// The source of `v` and `e` for one polynomial of a stage.
    pub fn sampler(&self, stage: &Stage, polynomial: usize) -> Sampler {
        Sampler::new(&self.secret, stage.index, polynomial)
    }
}

/// Appends a stage's part of the hint, and gives each polynomial's `v`, one after another. Each
/// polynomial draws its `v` and `e` from the sampler of its index.
pub fn append(
    stage: &Stage,
    kernels: &[Vec<i32>],
    public_seed: &[u8; 32],
    sampler_of: impl Fn(usize) -> Sampler + Sync,
    hint: &mut Vec<u8>,
) -> Zeroizing<Vec<i8>> {
    let degree = stage.degree;
    let length = stage.hint_polynomial_length();
    // Each a_i is followed by its negation, so that a shift is a slice.
    let mut extended = Vec::with_capacity(2 * stage.layout.polynomials * degree);
    for index in 1..=stage.layout.polynomials {
        let polynomial = public_polynomial(public_seed, degree, index);
        extended.extend_from_slice(&polynomial);
        extended.extend(polynomial.iter().map(|value| value.wrapping_neg()));
    }
    let taps = stage
        .layout
        .taps(|polynomial, place| 2 * polynomial * degree + place);
    let correlation = Correlation::new(
        &stage.sum,
        stage.weight_bits,
        kernels,
        &taps,
        extended,
        stage.modulus_bits(),
    );
    let first = Wide::new(&public_polynomial(public_seed, degree, 0));

    let mut secrets = Zeroizing::new(vec![0; stage.hint_polynomials() * degree]);
    let start = hint.len();
    hint.resize(start + stage.hint_length(), 0);
    // The polynomials of one task.
    let together = (CHANNELS_AT_ONCE / 2).div_ceil(stage.packing);
    let parts = hint[start..]
        .par_chunks_mut(together * length)
        .zip(secrets.par_chunks_mut(together * degree));
    parts.enumerate().for_each(|(part, (hint, secrets))| {
        let polynomials = part * together..part * together + hint.len() / length;
        let channels =
            stage.channels_of(polynomials.start).start..stage.channels_of(polynomials.end - 1).end;
        let totals = correlation.apply(channels.clone(), degree);
        let mut packed = Vec::with_capacity(hint.len());
        for (polynomial, secret) in polynomials.zip(secrets.chunks_exact_mut(degree)) {
            let mut sampler = sampler_of(polynomial);
            sampler.signed(ring::secret_bits(degree), secret);
            let mut sample = Zeroizing::new(first.times(&Small::new(secret)));
            sampler.add_errors(&mut sample);
            for (slot, channel) in stage.channels_of(polynomial).enumerate() {
                add_shifted(
                    totals.row(channel - channels.start),
                    slot * stage.layout.slot,
                    &mut sample,
                );
            }
            let rounded = sample
                .iter()
                .map(|&value| round(value, stage.precision.hint_rounding));
            wire::pack(rounded, stage.hint_bits(), &mut packed);
        }
        hint.copy_from_slice(&packed);
    });
    secrets
}

/// Adds `X^shift · polynomial` to `total`.
fn add_shifted(polynomial: &[u64], shift: usize, total: &mut [u64]) {
    let (kept, wrapped) = polynomial.split_at(polynomial.len() - shift);
    let shifted = wrapped
        .iter()
        .map(|value| value.wrapping_neg())
        .chain(kept.iter().copied());
    for (total, value) in total.iter_mut().zip(shifted) {
        *total = total.wrapping_add(value);
    }
}
