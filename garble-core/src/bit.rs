//! Boolean wires, with free XOR (Kolesnikov and Schneider, 2008).

use std::ops::{BitXor, BitXorAssign};

use crate::Block;
use crate::simd::vectorized;

/// One Boolean wire in each of many lanes, so that gates hash in batches.
///
/// The garbler holds the labels of 0, and the evaluator those of the true values. A wire is *known*
/// if the evaluator may see its value. Its zero labels then have colour 0, so the colour is the
/// value, and an AND with it costs one ciphertext in place of two.
#[derive(Clone, Debug)]
pub struct Bit {
    pub(crate) labels: Vec<Block>,
    pub(crate) known: bool,
}

impl Bit {
    /// An input of the evaluator's, from the labels that it was given.
    pub fn from_input_labels(labels: Vec<Block>) -> Self {
        Self {
            labels,
            known: true,
        }
    }

    /// The constant 0. Its label is public, which every gate allows: the other label is still `Δ`,
    /// and no two lanes or gates share a tweak.
    pub fn zero(lanes: usize) -> Self {
        Self::from_input_labels(vec![Block::ZERO; lanes])
    }

    /// The number of lanes.
    pub fn lanes(&self) -> usize {
        self.labels.len()
    }

    /// This party's labels.
    pub fn labels(&self) -> &[Block] {
        &self.labels
    }

    /// The colour of each label. The two parties' colours XOR to the value, which is how an output is read.
    pub fn colours(&self) -> impl Iterator<Item = u64> {
        self.labels.iter().map(|label| label.colour())
    }

    /// The given lanes, in the given order.
    pub fn gather(&self, lanes: impl IntoIterator<Item = usize>) -> Self {
        Self {
            labels: lanes.into_iter().map(|lane| self.labels[lane]).collect(),
            known: self.known,
        }
    }

    /// The given lanes, with the constant 0 where none is given.
    pub fn gather_padded(&self, lanes: &[Option<u32>]) -> Self {
        let label =
            |lane: &Option<u32>| lane.map_or(Block::ZERO, |lane| self.labels[lane as usize]);
        Self {
            labels: lanes.iter().map(label).collect(),
            known: self.known,
        }
    }

    /// Adds the lanes of `other` after these.
    pub fn append(&mut self, other: &Self) {
        self.labels.extend_from_slice(&other.labels);
        self.known &= other.known;
    }

    /// Changes each label by a function of itself and of its lane's item in `items`.
    #[inline(always)]
    pub(crate) fn update<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        change: impl Fn(Block, T) -> Block,
    ) {
        update(&mut self.labels, items, change);
    }
}

/// Changes each block by a function of itself and of its item in `items`.
#[inline(always)]
pub(crate) fn update<T>(
    blocks: &mut [Block],
    items: impl IntoIterator<Item = T>,
    change: impl Fn(Block, T) -> Block,
) {
    vectorized(
        #[inline(always)]
        || {
            for (block, item) in blocks.iter_mut().zip(items) {
                *block = change(*block, item);
            }
        },
    );
}

impl BitXorAssign<&Bit> for Bit {
    fn bitxor_assign(&mut self, other: &Bit) {
        assert_eq!(self.lanes(), other.lanes(), "wires differ in their lanes");
        self.update(&other.labels, |label, &other| label ^ other);
        self.known &= other.known;
    }
}

impl BitXor<&Bit> for Bit {
    type Output = Bit;

    fn bitxor(mut self, other: &Bit) -> Bit {
        self ^= other;
        self
    }
}

impl BitXor<&Bit> for &Bit {
    type Output = Bit;

    fn bitxor(self, other: &Bit) -> Bit {
        self.clone() ^ other
    }
}
