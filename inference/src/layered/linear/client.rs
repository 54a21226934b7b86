//! The client's half of the linear stage.
//!
//! It sends its share under ring-LWE with a secret `s` that serves one tile of one stage of one image,
//! and takes `−hint·s` as its share of the result. Nothing comes back, so nothing that the server chose
//! can affect what it sends.

use std::collections::BTreeMap;

use bytes::Bytes;
use rayon::prelude::*;
use zeroize::Zeroizing;

use super::noise::round;
use super::ring::{self, FEW, Small, Wide};
use super::sample::{Sampler, public_polynomial};
use super::stage::Stage;
use super::{GRAIN, HINT_HEADER, Setup, Stages};
use crate::{Error, wire};

/// A hint is kept as spectra if they fit so many bytes. Larger ones would not stay in a cache.
const SPECTRA_BYTES: usize = 24 << 20;

/// What the client makes from the hint.
pub struct Client {
    /// The `a_i` of each degree. Stages share them, since they do not share an `s`.
    public: BTreeMap<usize, Vec<Wide>>,
    hint: Vec<Part>,
}

/// One stage's part of the hint.
pub(super) enum Part {
    Packed(Bytes),
    /// These halve the work of a share, and take three times the memory.
    Spectra(Vec<Wide>),
}

/// The secret `s` of each tile of one upload.
pub struct Secret(Vec<Zeroizing<Vec<i8>>>);

impl Client {
    /// It keeps `hint` itself, and makes no copy.
    ///
    /// # Errors
    ///
    /// If `hint` is not the one that `setup` announces.
    pub fn new(stages: &Stages, setup: &Setup, mut hint: Bytes) -> Result<Self, Error> {
        let intact = hint.len() == stages.hint_length() && blake3::hash(&hint) == setup.hint_digest;
        if !intact || hint.split_to(HINT_HEADER.len()) != HINT_HEADER[..] {
            return Err(Error::Hint);
        }
        let keeps_spectra = hint_spectra_bytes(stages) <= SPECTRA_BYTES;
        let part =
            |stage: &Stage| Part::new(stage, hint.split_to(stage.hint_length()), keeps_spectra);
        let expand = |(degree, count): (usize, usize)| {
            let spectrum = |index| Wide::new(&public_polynomial(&setup.public_seed, degree, index));
            (degree, (0..count).into_par_iter().map(spectrum).collect())
        };
        Ok(Self {
            hint: stages.stages.iter().map(part).collect(),
            public: stages
                .public_counts
                .clone()
                .into_iter()
                .map(expand)
                .collect(),
        })
    }

    /// The bytes that [`Client::new`] makes.
    pub(super) fn memory(stages: &Stages) -> usize {
        let public = stages
            .public_counts
            .iter()
            .map(|(degree, count)| degree * count);
        hint_spectra_bytes(stages).min(SPECTRA_BYTES) + Wide::bytes(public.sum())
    }

    /// Encrypts one image's share of each term's input.
    pub fn upload(&self, stages: &Stages, index: usize, sources: &[Vec<u32>]) -> (Vec<u8>, Secret) {
        self.encrypt_tiles(stages.find(index).1, sources)
    }

    pub(super) fn encrypt_tiles(&self, stage: &Stage, sources: &[Vec<u32>]) -> (Vec<u8>, Secret) {
        let mut upload = Vec::with_capacity(stage.upload_length());
        let mut secrets = Vec::with_capacity(stage.layout.tiles());
        for (packed, secret) in stage.map_tiles(|tile| self.encrypt(stage, tile, sources)) {
            upload.extend_from_slice(&packed);
            secrets.push(secret);
        }
        (upload, Secret(secrets))
    }

    /// The client's shares of the sum, with the guard bit, for the upload that `secret` came with.
    pub fn share(&self, stages: &Stages, index: usize, secret: &Secret) -> Vec<u32> {
        let (_, stage) = stages.find(index);
        stage.top_bits(|tile| self.tile_share(stages, index, tile, secret))
    }

    /// `c_0 = a_0·s + e_0`, and the used coefficients of each `c_i = a_i·s + e_i + D·u_i`, under a new `s`.
    fn encrypt(
        &self,
        stage: &Stage,
        tile: usize,
        sources: &[Vec<u32>],
    ) -> (Vec<u8>, Zeroizing<Vec<i8>>) {
        let Stage {
            degree,
            ref layout,
            precision,
            ..
        } = *stage;
        let public = &self.public[&degree];
        let secret = Sampler::fresh().ternary(degree);
        let spectrum = Small::new(&secret);
        let encrypt = |polynomial: usize| {
            let mut sample = public[1 + polynomial].times(&spectrum);
            layout.scatter(tile, polynomial, sources, |place, share| {
                sample[place] =
                    sample[place].wrapping_add(u64::from(share) << precision.scale_bits);
            });
            let mut sent = Vec::with_capacity(degree);
            for run in layout.runs(polynomial) {
                if stage.packing == 1 {
                    sent.extend_from_slice(&sample[run]);
                } else {
                    let in_each_slot = |place| sample[place..].iter().step_by(layout.slot);
                    sent.extend(run.flat_map(in_each_slot));
                }
            }
            Sampler::fresh().add_errors(&mut sent);
            sent
        };
        let inputs: Vec<Vec<u64>> = (0..layout.polynomials)
            .into_par_iter()
            .with_min_len(GRAIN.div_ceil(ring::work(degree, degree)))
            .map(encrypt)
            .collect();
        let mut first = public[0].times(&spectrum);
        Sampler::fresh().add_errors(&mut first);

        let mut packed = Vec::with_capacity(stage.tile_length());
        let first = first
            .iter()
            .map(|&value| round(value, precision.first_rounding));
        wire::pack(first, stage.first_bits(), &mut packed);
        let inputs = inputs
            .iter()
            .flatten()
            .map(|&value| round(value, precision.input_rounding));
        wire::pack(inputs, stage.input_bits(), &mut packed);
        (packed, secret)
    }

    /// The share, modulo `q`, of one tile of `D·(y − bias)` plus noise.
    pub(super) fn tile_share(
        &self,
        stages: &Stages,
        index: usize,
        tile: usize,
        secret: &Secret,
    ) -> Vec<u64> {
        let (position, stage) = stages.find(index);
        self.hint[position].tile_share(stage, tile, secret)
    }
}

impl Part {
    pub fn new(stage: &Stage, packed: Bytes, keeps_spectra: bool) -> Self {
        if !keeps_spectra || stage.layout.tile.area() * stage.packing <= FEW {
            return Self::Packed(packed);
        }
        let polynomials = packed.par_chunks(stage.hint_polynomial_length());
        let spectrum = |packed| Wide::new(&negated_hint(stage, packed));
        Self::Spectra(polynomials.map(spectrum).collect())
    }

    /// `−hint·s` at the outputs of one tile.
    pub fn tile_share(&self, stage: &Stage, tile: usize, secret: &Secret) -> Vec<u64> {
        let secret = &secret.0[tile];
        let spectrum = Small::new(secret);
        let outputs = stage.output_coefficients();
        let mut shares = vec![0; stage.layout.tile.size()];
        shares
            .par_chunks_mut(outputs.len())
            .enumerate()
            .with_min_len(GRAIN.div_ceil(ring::work(stage.degree, outputs.len())))
            .for_each(|(polynomial, shares)| match self {
                Self::Spectra(spectra) => spectra[polynomial].times_at(&spectrum, &outputs, shares),
                Self::Packed(packed) => {
                    let hint = negated_hint(
                        stage,
                        &packed[polynomial * stage.hint_polynomial_length()..],
                    );
                    if shares.len() <= FEW {
                        ring::few_coefficients(&hint, secret, &outputs, shares);
                    } else {
                        Wide::new(&hint).times_at(&spectrum, &outputs, shares);
                    }
                }
            });
        shares
    }
}

/// The negation of the polynomial with which `packed` starts.
fn negated_hint(stage: &Stage, packed: &[u8]) -> Vec<u64> {
    let mut polynomial = wire::unpack_many(packed, stage.hint_bits(), stage.degree);
    for value in &mut polynomial {
        *value = (*value << stage.precision.hint_rounding).wrapping_neg();
    }
    polynomial
}

fn hint_spectra_bytes(stages: &Stages) -> usize {
    let coefficients = stages.stages.iter().map(|stage| stage.hint_coefficients());
    Wide::bytes(coefficients.sum())
}
