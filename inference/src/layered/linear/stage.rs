//! The public parameters of one linear stage. Each party derives them from the plan, so a server
//! cannot choose weak ones.

use std::ops::Range;

use onn_model::{Sum, Tensor};
use rayon::prelude::*;

use super::layout::Layout;
use super::noise::{Noise, Precision, power_of_two};
use super::ring::LEAST_DEGREE;
use crate::wire;

/// The most tiles that are worked on together, which bounds the memory of a stage.
const TILES_AT_ONCE: usize = 4;

/// The most output channels that the server works on together, unless one polynomial has more.
pub const CHANNELS_AT_ONCE: usize = 64;

pub struct Stage {
    /// The index of its operation.
    pub index: usize,
    pub sum: Sum,
    pub layout: Layout,
    /// `N`.
    pub degree: usize,
    /// `n`: the slots of a polynomial. In the hint, each serves one output channel.
    pub packing: usize,
    pub precision: Precision,
    /// No weight's magnitude is above `2^weight_bits`.
    pub weight_bits: u32,
}

impl Stage {
    /// The stage with slots of so many coefficients, a power of two, unless its noise is too large.
    pub fn new(index: usize, sum: &Sum, tensors: &[Tensor], slot: usize) -> Option<Self> {
        Self::with_noise(index, sum, tensors, noise(sum, slot))
    }

    /// The same, for the ring, the packing and the bounds of a given `noise`.
    pub fn with_noise(index: usize, sum: &Sum, tensors: &[Tensor], noise: Noise) -> Option<Self> {
        let layout = Layout::new(sum, tensors, noise.degree / noise.packing);
        Some(Self {
            index,
            sum: sum.clone(),
            degree: noise.degree,
            packing: noise.packing,
            precision: noise.precision(layout.used * noise.packing)?,
            weight_bits: sum.norm_bits,
            layout,
        })
    }

    /// `log2 q`.
    pub fn modulus_bits(&self) -> u32 {
        self.sum.bits + self.precision.scale_bits
    }

    /// The bits of each coefficient of the hint.
    pub fn hint_bits(&self) -> u32 {
        self.modulus_bits() - self.precision.hint_rounding
    }

    /// The bits of each coefficient of `c_0`.
    pub fn first_bits(&self) -> u32 {
        self.modulus_bits() - self.precision.first_rounding
    }

    /// The bits of each coefficient of the other `c_i`.
    pub fn input_bits(&self) -> u32 {
        self.modulus_bits() - self.precision.input_rounding
    }

    pub fn hint_polynomials(&self) -> usize {
        self.sum.shape.channels.div_ceil(self.packing)
    }

    /// The coefficients of the polynomials that the client encrypts for one image.
    pub fn query_coefficients(&self) -> usize {
        self.layout.tiles() * (1 + self.layout.polynomials) * self.degree
    }

    pub fn hint_coefficients(&self) -> usize {
        self.hint_polynomials() * self.degree
    }

    /// The bytes of one polynomial of the hint.
    pub fn hint_polynomial_length(&self) -> usize {
        wire::packed_length(self.degree, self.hint_bits())
    }

    pub fn hint_length(&self) -> usize {
        self.hint_polynomials() * self.hint_polynomial_length()
    }

    /// The bytes of `c_0`.
    pub fn first_length(&self) -> usize {
        wire::packed_length(self.degree, self.first_bits())
    }

    /// The bytes of one tile: `c_0`, and then each used place of each other `c_i`, in every slot.
    pub fn tile_length(&self) -> usize {
        self.first_length()
            + wire::packed_length(self.layout.used * self.packing, self.input_bits())
    }

    /// The bytes that the client sends for one image.
    pub fn upload_length(&self) -> usize {
        self.layout.tiles() * self.tile_length()
    }

    /// The bytes in which either party works on one image.
    pub fn memory_per_image(&self) -> usize {
        let layout = &self.layout;
        let shares = layout.sources() + self.sum.shape.size();
        let secrets = layout.tiles() * self.degree;
        // The server holds each coefficient as it was sent, in its place, and as limbs.
        let tile = 26 * (layout.polynomials + 4) * self.degree
            + 8 * self.packing.max(CHANNELS_AT_ONCE) * self.packing * layout.span()
            + 12 * layout.tile.size();
        size_of::<u32>() * shares
            + secrets
            + self.upload_length()
            + layout.tiles().min(TILES_AT_ONCE) * tile
    }

    /// The output channels of one polynomial of the hint.
    pub fn channels_of(&self, polynomial: usize) -> Range<usize> {
        let first = polynomial * self.packing;
        first..self.sum.shape.channels.min(first + self.packing)
    }

    /// The coefficients at which a tile's outputs lie in a polynomial, one channel after another.
    pub fn output_coefficients(&self) -> Vec<usize> {
        let places = self.layout.output_places();
        (0..self.degree)
            .step_by(self.layout.slot)
            .flat_map(|slot| places.iter().map(move |place| slot + place))
            .collect()
    }

    /// The results of `work` on each tile, in order.
    pub fn map_tiles<R: Send>(&self, work: impl Fn(usize) -> R + Sync) -> impl Iterator<Item = R> {
        let tiles = self.layout.tiles();
        (0..tiles).step_by(TILES_AT_ONCE).flat_map(move |first| {
            let together = (first..tiles.min(first + TILES_AT_ONCE)).into_par_iter();
            together.map(&work).collect::<Vec<_>>()
        })
    }

    /// The top `ℓ + 1` bits of every output's share, from each tile's shares modulo `q`.
    pub fn top_bits(&self, shares_of: impl Fn(usize) -> Vec<u64> + Sync) -> Vec<u32> {
        let below_guard_bit = self.precision.scale_bits - 1;
        let top = |share: u64| (share >> below_guard_bit) as u32 & self.share_mask();
        self.join_tiles(|tile| shares_of(tile).into_iter().map(top).collect())
    }

    /// A value for every output, from those of each tile.
    pub fn join_tiles<T: Copy + Default + Send>(
        &self,
        values_of: impl Fn(usize) -> Vec<T> + Sync,
    ) -> Vec<T> {
        let mut outputs = vec![T::default(); self.sum.shape.size()];
        for (tile, values) in self.map_tiles(values_of).enumerate() {
            self.layout.place(tile, &values, &mut outputs);
        }
        outputs
    }

    /// The `ℓ + 1` bits of a share with its guard bit.
    pub fn share_mask(&self) -> u32 {
        let share_bits = self.sum.bits + 1;
        u32::MAX >> (u32::BITS - share_bits)
    }
}

/// A slot below the least ring shares a polynomial with others.
pub fn noise(sum: &Sum, slot: usize) -> Noise {
    let degree = slot.max(LEAST_DEGREE);
    Noise {
        sum_bits: sum.bits,
        squared_norm: power_of_two(2 * sum.norm_bits),
        degree,
        packing: degree / slot,
        parts: 1,
    }
}
