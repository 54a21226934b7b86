//! The server's share of some matrices times the client's share of others: a linear stage whose
//! weights are the server's share, with a hint that serves once.
//!
//! A share is too large to be a weight, so it is cut into signed *limbs*. The client uploads its own
//! share once for each, times that limb's power of two.

use std::ops::Range;

use bytes::Bytes;
use onn_model::{Shape, Sizes, Sum, Tensor, Term};

use super::client::Part;
use super::noise::{Noise, power_of_two};
use super::ring::LEAST_DEGREE;
use super::sample::Sampler;
use super::server::ServerStage;
use super::stage::{self, Stage};
use super::{Client, Secret, Server, packing};

/// Enough for the widest sum at a depth of 2^20.
const MOST_LIMBS: u32 = 8;

/// The server's arithmetic takes weights below two to this power.
const WEIGHT_BITS: u32 = 30;

/// The public parameters of one cross term. The server has the first factor, and the client the second.
///
/// Shares of its results are scaled so that their modulus is 2^64. They add up to a result times
/// `2^(64 − bits)`, plus noise below an eighth of that unit.
pub struct CrossTerm {
    sizes: Sizes,
    /// The bits of the server's share that each limb holds.
    limbs: Vec<Range<u32>>,
    pub(super) stage: Stage,
}

impl CrossTerm {
    /// The limbs and the packing that send the fewest bytes for results of so many `bits`, if any fit.
    pub fn cheapest(sizes: Sizes, bits: u32) -> Option<Self> {
        let mut best: Option<Self> = None;
        for limbs in 1..=MOST_LIMBS.min(bits) {
            let slots = packing::slots(sizes.groups * sizes.rows, LEAST_DEGREE);
            let terms = slots.filter_map(|slot| Self::new(sizes, bits, limbs, slot));
            let next = terms.min_by_key(Self::bytes);
            // One more limb pays only while the noise limits the packing.
            if let (Some(best), Some(next)) = (&best, &next)
                && best.bytes() <= next.bytes()
            {
                break;
            }
            best = next.or(best);
        }
        best
    }

    fn new(sizes: Sizes, bits: u32, limbs: u32, slot: usize) -> Option<Self> {
        let edge = |limb| limb * bits / limbs;
        let limbs = Vec::from_iter((0..limbs).map(|limb| edge(limb)..edge(limb + 1)));
        let weight_bits = limbs.iter().map(|limb| limb.len() as u32 - 1).max()?;
        let inputs = sizes.groups * limbs.len() * sizes.depth;
        let outputs = sizes.groups * sizes.rows;
        let term = Term {
            groups: sizes.groups,
            ..Term::dense(0, 0..inputs, outputs)
        };
        // A norm is at most the largest weight times the root of their number.
        let root_bits = term.fan_in().next_power_of_two().ilog2().div_ceil(2);
        let sum = Sum {
            bits,
            norm_bits: weight_bits + root_bits,
            ..Sum::new(Shape::new(outputs, 1, sizes.columns), vec![term.clone()])
        };
        let input = Tensor {
            shape: Shape::new(inputs, 1, sizes.columns),
            largest: u32::MAX,
        };
        let stage = Stage::with_noise(0, &sum, &[input], noise(&sum, sizes, &limbs, slot)?)?;
        let stage = Stage {
            weight_bits,
            ..stage
        };
        Some(Self {
            sizes,
            limbs,
            stage,
        })
    }

    pub fn upload_length(&self) -> usize {
        self.stage.upload_length()
    }

    pub fn hint_length(&self) -> usize {
        self.stage.hint_length()
    }

    /// Both ways.
    pub fn bytes(&self) -> usize {
        self.upload_length() + self.hint_length()
    }

    /// The bytes of the client's secrets.
    pub fn secret_length(&self) -> usize {
        self.stage.layout.tiles() * self.stage.degree
    }

    /// The bytes in which either party works.
    pub fn memory(&self) -> usize {
        let stage = &self.stage;
        // The server holds the a_i and their negations, as words and as limbs.
        let public = 44 * stage.layout.polynomials * stage.degree;
        let hint = self.hint_length() + 16 * stage.hint_coefficients();
        stage.memory_per_image() + public + hint + 4 * stage.sum.terms[0].weights()
    }

    /// The client encrypts its `matrices`.
    pub fn upload(&self, client: &Client, matrices: &[u32]) -> (Vec<u8>, Secret) {
        let Sizes { columns, depth, .. } = self.sizes;
        let mut source = Vec::with_capacity(self.limbs.len() * matrices.len());
        for matrix in matrices.chunks_exact(columns * depth) {
            for limb in &self.limbs {
                for summand in 0..depth {
                    let shares = matrix[summand..].iter().step_by(depth);
                    source.extend(shares.map(|share| share << limb.start));
                }
            }
        }
        client.encrypt_tiles(&self.stage, &[source])
    }

    /// A new hint for the server's `matrices`, which does not depend on the `upload`, and its shares.
    pub fn answer(&self, server: &Server, matrices: &[u32], upload: &[u8]) -> (Vec<u8>, Vec<u64>) {
        let kernels = [self.weights(matrices)];
        let (hint, own) = self.hint(server, &kernels);
        let shares = self.scaled(|tile| own.tile_share(&self.stage, &kernels, tile, None, upload));
        (hint, shares)
    }

    /// The client's shares, from a `hint` of the right length.
    pub fn share(&self, hint: Bytes, secret: &Secret) -> Vec<u64> {
        let hint = Part::new(&self.stage, hint, self.stage.layout.tiles() > 1);
        self.scaled(|tile| hint.tile_share(&self.stage, tile, secret))
    }

    fn hint(&self, server: &Server, kernels: &[Vec<i32>]) -> (Vec<u8>, ServerStage) {
        let mut hint = Vec::new();
        let fresh = |_| Sampler::fresh();
        let own = ServerStage::new(&self.stage, kernels, &server.public_seed, fresh, &mut hint);
        (hint, own)
    }

    /// The signed limbs of each share, by row, limb and summand.
    fn weights(&self, matrices: &[u32]) -> Vec<i32> {
        // Adding half of each limb's range to the share, and taking it off the limb, makes the limbs signed.
        let halves: u32 = self.limbs.iter().map(|limb| 1 << (limb.end - 1)).sum();
        let mut weights = Vec::with_capacity(self.limbs.len() * matrices.len());
        for row in matrices.chunks_exact(self.sizes.depth) {
            for limb in &self.limbs {
                let mask = (1 << limb.len()) - 1;
                let half = 1 << (limb.len() - 1);
                let unsigned = |share: &u32| (share.wrapping_add(halves) >> limb.start) & mask;
                weights.extend(row.iter().map(|share| unsigned(share) as i32 - half));
            }
        }
        weights
    }

    fn scaled(&self, shares_of: impl Fn(usize) -> Vec<u64> + Sync) -> Vec<u64> {
        let mut shares = self.stage.join_tiles(shares_of);
        let unused = u64::BITS - self.stage.modulus_bits();
        for share in &mut shares {
            *share <<= unused;
        }
        shares
    }
}

/// That of the largest limbs that there could be, as one of two terms. There is none if the
/// weights would be too wide for the server's arithmetic.
fn noise(sum: &Sum, sizes: Sizes, limbs: &[Range<u32>], slot: usize) -> Option<Noise> {
    let squares = limbs
        .iter()
        .map(|limb| power_of_two(2 * (limb.len() as u32 - 1)));
    (sum.norm_bits < WEIGHT_BITS).then(|| Noise {
        squared_norm: sizes.depth as f64 * squares.sum::<f64>(),
        parts: 2,
        ..stage::noise(sum, slot)
    })
}

#[cfg(test)]
mod tests;
