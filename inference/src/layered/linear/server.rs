//! The server's half of the linear stage. It sends nothing, so a malformed upload gives a client
//! nothing to decrypt.

use bytes::Bytes;
use onn_model::{Coefficients, Model};
use rayon::prelude::*;
use zeroize::Zeroizing;

use super::correlate::{Correlation, Totals};
use super::ring::{self, FEW, Small, Wide};
use super::sample::Sampler;
use super::stage::{CHANNELS_AT_ONCE, Stage};
use super::{GRAIN, HINT_HEADER, Setup, Stages, hint};
use crate::layered::with_guard_bit;
use crate::wire;

/// The fewest output channels in one task.
const FEWEST_CHANNELS: usize = 8;

/// What the server prepares once for a model.
pub struct Server {
    pub(super) public_seed: [u8; 32],
    stages: Vec<ServerStage>,
}

/// What the server keeps of one stage's hint.
pub(super) struct ServerStage {
    /// Where each weight reads in the words of [`inputs`].
    taps: Vec<Vec<usize>>,
    /// `v` for each polynomial of the hint.
    pub(super) secrets: Zeroizing<Vec<i8>>,
}

impl Server {
    /// Also gives the hint, and what the client must be told about it.
    pub fn new(model: &Model, stages: &Stages) -> (Self, Setup, Bytes) {
        let keys = hint::Keys::new(model, stages);
        let mut hint = Vec::with_capacity(stages.hint_length());
        hint.extend_from_slice(&HINT_HEADER);
        let prepare = |stage: &Stage| {
            let kernels = &coefficients(model, stage).kernels;
            let sampler_of = |polynomial| keys.sampler(stage, polynomial);
            ServerStage::new(stage, kernels, &keys.public, sampler_of, &mut hint)
        };
        let stages = stages.stages.iter().map(prepare).collect();
        let setup = Setup {
            public_seed: keys.public,
            hint_digest: blake3::hash(&hint).into(),
        };
        let server = Self {
            public_seed: keys.public,
            stages,
        };
        (server, setup, hint.into())
    }

    /// The server's shares of the sum, with the guard bit, from one image's share of each term's
    /// input and the client's upload. An upload that is too short is read as if zeros followed.
    pub fn share(
        &self,
        stages: &Stages,
        model: &Model,
        index: usize,
        sources: &[Vec<u32>],
        upload: &[u8],
    ) -> Vec<u32> {
        let (_, stage) = stages.find(index);
        // With noise below D/4, adding 3D/4 makes the two truncated shares sum to 2y or 2y + 1.
        let offset = 3 << (stage.precision.scale_bits - 2);
        let mut shares = stage.top_bits(|tile| {
            let mut shares = self.tile_share(stages, model, index, tile, sources, upload);
            for share in &mut shares {
                *share = share.wrapping_add(offset);
            }
            shares
        });
        for (share, &bias) in shares.iter_mut().zip(&coefficients(model, stage).bias) {
            *share = share.wrapping_add(with_guard_bit(bias.cast_unsigned())) & stage.share_mask();
        }
        shares
    }

    /// The share, modulo `q`, of one tile of `D·(y − bias)` plus noise.
    pub(super) fn tile_share(
        &self,
        stages: &Stages,
        model: &Model,
        index: usize,
        tile: usize,
        sources: &[Vec<u32>],
        upload: &[u8],
    ) -> Vec<u64> {
        let (position, stage) = stages.find(index);
        let kernels = &coefficients(model, stage).kernels;
        self.stages[position].tile_share(stage, kernels, tile, Some(sources), upload)
    }
}

impl ServerStage {
    /// Also appends the stage's part of the `hint`.
    pub fn new(
        stage: &Stage,
        kernels: &[Vec<i32>],
        public_seed: &[u8; 32],
        sampler_of: impl Fn(usize) -> Sampler + Sync,
        hint: &mut Vec<u8>,
    ) -> Self {
        Self {
            taps: stage
                .layout
                .taps(|polynomial, place| polynomial * stage.degree + place * stage.packing),
            secrets: hint::append(stage, kernels, public_seed, sampler_of, hint),
        }
    }

    /// `W·(c + D·r) + v·c_0` for one tile, where `r` is the server's share of the inputs, if it has one.
    pub fn tile_share(
        &self,
        stage: &Stage,
        kernels: &[Vec<i32>],
        tile: usize,
        sources: Option<&[Vec<u32>]>,
        upload: &[u8],
    ) -> Vec<u64> {
        let Self { taps, secrets } = self;
        let Stage {
            degree,
            packing,
            ref layout,
            ..
        } = *stage;
        let upload = upload.get(tile * stage.tile_length()..).unwrap_or_default();
        let first: Vec<u64> = wire::unpack_many(upload, stage.first_bits(), degree)
            .into_iter()
            .map(|value| value << stage.precision.first_rounding)
            .collect();
        let first_spectrum = Wide::new(&first);
        let words = inputs(
            stage,
            tile,
            sources,
            upload.get(stage.first_length()..).unwrap_or_default(),
        );
        let correlation = Correlation::new(
            &stage.sum,
            stage.weight_bits,
            kernels,
            taps,
            words,
            stage.input_bits(),
        );

        let places = layout.output_places();
        let outputs = stage.output_coefficients();
        let together = channels_together(stage);
        let mut shares = vec![0; layout.tile.size()];
        let parts = shares.par_chunks_mut(together * places.len()).enumerate();
        parts.for_each(|(part, shares)| {
            let channels = part * together..part * together + shares.len() / places.len();
            let secrets = secrets[channels.start / packing * degree..].chunks_exact(degree);
            let totals = correlation.apply(channels, layout.span() * packing);
            for (polynomial, (shares, secret)) in
                shares.chunks_mut(outputs.len()).zip(secrets).enumerate()
            {
                if shares.len() <= FEW {
                    ring::few_coefficients(&first, secret, &outputs, shares);
                } else {
                    first_spectrum.times_at(&Small::new(secret), &outputs, shares);
                }
                add_slots(stage, &totals, polynomial * packing, &places, shares);
            }
        });
        shares
    }
}

fn coefficients<'a>(model: &'a Model, stage: &Stage) -> &'a Coefficients {
    let weights = &model.weights().stages[stage.index];
    weights.coefficients().expect("a sum has coefficients")
}

/// Each `c_i + D·r_i` of one tile, less the bits that the client rounded off. The slots of a place
/// lie side by side, so that a tap reads them all in one run.
fn inputs(stage: &Stage, tile: usize, sources: Option<&[Vec<u32>]>, packed: &[u8]) -> Vec<u64> {
    let Stage {
        degree,
        packing,
        ref layout,
        precision,
        ..
    } = *stage;
    let shift = precision.scale_bits - precision.input_rounding;
    let mut sent = wire::unpack_many(packed, stage.input_bits(), layout.used * packing).into_iter();
    let mut words = vec![0u64; layout.polynomials * degree];
    for (polynomial, words) in words.chunks_exact_mut(degree).enumerate() {
        for run in layout.runs(polynomial) {
            let words = &mut words[run.start * packing..run.end * packing];
            for (word, sent) in words.iter_mut().zip(&mut sent) {
                *word = sent;
            }
        }
        let Some(sources) = sources else { continue };
        layout.scatter(tile, polynomial, sources, |place, share| {
            let word = &mut words[place * packing];
            *word = word.wrapping_add(u64::from(share) << shift);
        });
    }
    words
}

/// Adds `Σ w_i·c_i` to the shares of one polynomial's channels, whose totals start at `first_row`.
///
/// The weights of its channel `j` are shifted up by `j` slots. So the output in slot `k` has their
/// totals over slot `k − j`, which are negated where that wraps around.
fn add_slots(
    stage: &Stage,
    totals: &Totals,
    first_row: usize,
    places: &[usize],
    shares: &mut [u64],
) {
    let packing = stage.packing;
    debug_assert!(packing.is_power_of_two());
    let shift = stage.precision.input_rounding;
    let channels = shares.len() / places.len();
    for (slot, shares) in shares.chunks_exact_mut(places.len()).enumerate() {
        for channel in 0..channels {
            let source_slot = slot.wrapping_sub(channel) & (packing - 1);
            let totals = &totals.row(first_row + channel)[source_slot..];
            for (share, place) in shares.iter_mut().zip(places) {
                let total = totals[place * packing] << shift;
                *share = if channel <= slot {
                    share.wrapping_add(total)
                } else {
                    share.wrapping_sub(total)
                };
            }
        }
    }
}

/// The output channels of one task: whole polynomials, and a task for each thread if that is worth it.
fn channels_together(stage: &Stage) -> usize {
    let channels = stage.sum.shape.channels;
    let outputs = stage.layout.tile.area() * stage.packing;
    let work = ring::work(stage.degree, outputs) / stage.packing
        + stage.sum.multiplications() / channels / stage.layout.tiles();
    let together = (channels / rayon::current_num_threads()).max(GRAIN / work.max(1));
    together
        .next_power_of_two()
        .clamp(FEWEST_CHANNELS, CHANNELS_AT_ONCE)
        .max(stage.packing)
}
