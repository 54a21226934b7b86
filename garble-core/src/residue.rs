//! Wires modulo a prime, with free sums and public multiples (Ball, Malkin and Rosulek, 2016).

use std::fmt;
use std::ops::{AddAssign, Range};

use crate::digits::{TILE, Tile, with_field};
use crate::{Block, Prime};

/// One wire modulo a prime in each of many lanes.
///
/// The label of `x` is the digit vector `K + x·Δ`. The garbler holds `K`, and the evaluator the
/// label of the true value. The first digit of `Δ` is 1, so the first digit of a label, its
/// *colour*, is `x` plus a mask that the garbler knows.
#[derive(Clone)]
pub struct Residue {
    prime: Prime,
    lanes: usize,
    /// Rows, one per digit.
    length: usize,
    /// Reduced digits, row by row. Rows are padded to whole tiles, and one more tile ends the last.
    digits: Vec<u16>,
}

impl Residue {
    /// The constant 0, in labels of `length` digits.
    pub(crate) fn zero(prime: Prime, length: usize, lanes: usize) -> Self {
        Self {
            prime,
            lanes,
            length,
            digits: vec![0; length * lanes.next_multiple_of(TILE) + TILE],
        }
    }

    /// The modulus.
    pub fn prime(&self) -> Prime {
        self.prime
    }

    /// The number of lanes.
    pub fn lanes(&self) -> usize {
        self.lanes
    }

    /// The colour of each label. The evaluator's minus the garbler's is the value.
    pub fn colours(&self) -> &[u16] {
        &self.digits[..self.lanes]
    }

    /// A run of lanes.
    pub fn slice(&self, lanes: Range<usize>) -> Self {
        let mut part = Self::zero(self.prime, self.length, lanes.len());
        part.add_lanes(0, self, lanes);
        part
    }

    /// The given lanes, in the given order.
    pub fn gather(&self, lanes: &[usize]) -> Self {
        let mut gathered = Self::zero(self.prime, self.length, lanes.len());
        for digit in 0..self.length {
            let row = &self.at(digit, 0)[..self.lanes];
            for (slot, &lane) in gathered.at_mut(digit, 0).iter_mut().zip(lanes) {
                *slot = row[lane];
            }
        }
        gathered
    }

    /// The lanes of all the `parts` in turn.
    ///
    /// # Panics
    ///
    /// If there is no part, or their primes differ.
    pub fn concat<'a>(parts: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let model = parts.clone().next().expect("there is a part");
        let lanes = parts.clone().map(Self::lanes).sum();
        let mut whole = Self::zero(model.prime, model.length, lanes);
        let mut first = 0;
        for part in parts {
            whole.add_lanes(first, part, 0..part.lanes);
            first += part.lanes;
        }
        whole
    }

    /// Adds the `lanes` of `other` to as many of these, from lane `first` on.
    ///
    /// # Panics
    ///
    /// If the primes differ, or either run passes its last lane.
    pub fn add_lanes(&mut self, first: usize, other: &Self, lanes: Range<usize>) {
        self.add_scaled_lanes(first, other, lanes, None);
    }

    /// Adds a public multiple of `other`.
    pub fn add_multiple(&mut self, other: &Self, factor: i64) {
        self.add_scaled_lanes(0, other, 0..self.lanes, Some(self.prime.reducer()(factor)));
    }

    /// One lane times each of the public `weights`, which are reduced.
    pub fn times_public(&self, lane: usize, weights: &[u16]) -> Self {
        let mut products = Self::zero(self.prime, self.length, weights.len());
        with_field!(self.prime, field => {
            for (first, weights) in tiles(weights) {
                let weights = field.load(&weights);
                for digit in 0..self.length {
                    let product = field.reduce(weights * field.splat(self.at(digit, lane)[0]));
                    field.store(product, products.at_mut(digit, first));
                }
            }
        });
        products
    }

    /// Applies a public linear `map` across the lanes. It must not overflow on values below the prime.
    pub fn map_lanes(&self, lanes: usize, map: impl Fn(&[u32]) -> Vec<u32>) -> Self {
        let mut mapped = Self::zero(self.prime, self.length, lanes);
        let reduce = self.prime.reducer();
        for digit in 0..self.length {
            let row: Vec<u32> = self.at(digit, 0)[..self.lanes]
                .iter()
                .map(|&value| value.into())
                .collect();
            for (slot, value) in mapped.at_mut(digit, 0)[..lanes].iter_mut().zip(map(&row)) {
                *slot = reduce(value.into());
            }
        }
        mapped
    }

    /// Adds `factors[lane] · offset` to each label.
    pub(crate) fn add_offset(&mut self, offset: &[u16], factors: &[u16]) {
        assert_eq!(
            factors.len(),
            self.lanes,
            "one value is needed for each lane"
        );
        with_field!(self.prime, field => {
            for (first, factors) in tiles(factors) {
                let factors = field.load(&factors);
                for (digit, &offset) in offset.iter().enumerate() {
                    let slot = self.at_mut(digit, first);
                    field.store(field.reduce(field.load(slot) + factors * field.splat(offset)), slot);
                }
            }
        });
    }

    /// Adds `factors[lane]` times each lane of `other`.
    pub(crate) fn add_multiples(&mut self, other: &Self, factors: &[u16]) {
        assert!(self.prime == other.prime && [other.lanes, factors.len()] == [self.lanes; 2]);
        with_field!(self.prime, field => {
            for (first, factors) in tiles(factors) {
                let factors = field.load(&factors);
                for digit in 0..self.length {
                    let addend = factors * field.load(other.at(digit, first));
                    let slot = self.at_mut(digit, first);
                    field.store(field.reduce(field.load(slot) + addend), slot);
                }
            }
        });
    }

    /// Each label as one block.
    pub(crate) fn pack(&self) -> Vec<Block> {
        let mut blocks = vec![Block::ZERO; self.lanes];
        with_field!(self.prime, field => {
            for (blocks, first) in blocks.chunks_mut(TILE).zip((0..).step_by(TILE)) {
                field.pack(#[inline(always)] |digit| field.load(self.at(digit, first)), blocks);
            }
        });
        blocks
    }

    /// Undoes [`Residue::pack`].
    pub(crate) fn unpack(prime: Prime, blocks: &[Block]) -> Self {
        let mut labels = Self::zero(prime, prime.digits(), blocks.len());
        with_field!(prime, field => {
            for (blocks, first) in blocks.chunks(TILE).zip((0..).step_by(TILE)) {
                field.unpack(blocks, #[inline(always)] |digit, values| field.store(values, labels.at_mut(digit, first)));
            }
        });
        labels
    }

    /// One digit of the labels from `lane` on; at least a tile follows.
    #[inline(always)]
    pub(crate) fn at(&self, digit: usize, lane: usize) -> &[u16] {
        &self.digits[digit * self.lanes.next_multiple_of(TILE) + lane..]
    }

    #[inline(always)]
    pub(crate) fn at_mut(&mut self, digit: usize, lane: usize) -> &mut [u16] {
        &mut self.digits[digit * self.lanes.next_multiple_of(TILE) + lane..]
    }

    #[inline(always)]
    fn add_scaled_lanes(
        &mut self,
        first: usize,
        other: &Self,
        lanes: Range<usize>,
        factor: Option<u16>,
    ) {
        assert!(
            self.prime == other.prime
                && lanes.end <= other.lanes
                && first + lanes.len() <= self.lanes
        );
        with_field!(self.prime, field => {
            for done in (0..lanes.len()).step_by(TILE) {
                // Lanes past the run add zero, so a whole tile can be written back.
                let keep = field.load(&RUN_MASK[TILE - TILE.min(lanes.len() - done)..]);
                for digit in 0..self.length {
                    let mut addend = field.load(other.at(digit, lanes.start + done)) & keep;
                    if let Some(factor) = factor {
                        addend = field.reduce(addend * field.splat(factor));
                    }
                    let slot = self.at_mut(digit, first + done);
                    field.store(field.add(field.load(slot), addend), slot);
                }
            }
        });
    }
}

/// A tile of ones, then a tile of zeros.
const RUN_MASK: [u16; 2 * TILE] = {
    let mut mask = [0; 2 * TILE];
    let mut lane = 0;
    while lane < TILE {
        mask[lane] = u16::MAX;
        lane += 1;
    }
    mask
};

/// Each tile of `values` with its first lane; the last is padded with zeros.
#[inline(always)]
pub(crate) fn tiles(values: &[u16]) -> impl Iterator<Item = (usize, Tile)> {
    (0..).step_by(TILE).zip(values.chunks(TILE).map(|values| {
        let mut tile = [0; TILE];
        tile[..values.len()].copy_from_slice(values);
        tile
    }))
}

impl AddAssign<&Residue> for Residue {
    fn add_assign(&mut self, other: &Residue) {
        assert_eq!(self.lanes, other.lanes, "wires differ in their lanes");
        self.add_lanes(0, other, 0..other.lanes);
    }
}

impl fmt::Debug for Residue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Residue")
            .field("prime", &self.prime)
            .field("lanes", &self.lanes)
            .finish_non_exhaustive()
    }
}
