//! The hashing that garbler and evaluator do alike.
//!
//! Every garbler draws its own key, and each gate takes the next number, so no tweak meets two wires.

use crate::digits::{PAD_LIMBS, PadSum, TILE, Tile, with_field};
use crate::{Bit, Block, Hash, Prime, Residue};

const BLOCK_WORDS: usize = size_of::<Block>() / size_of::<u16>();

/// What sets one gate's hashes apart.
#[derive(Clone, Copy)]
pub(super) struct Gate {
    number: u64,
    /// The labels that the garbler hashes for each lane.
    labels: usize,
}

pub(super) struct Hasher {
    hash: Hash,
    gates: u64,
    /// Room for [`Hasher::sum_pads`] to work in.
    fractions: Vec<[Tile; PAD_LIMBS]>,
    wholes: Vec<Tile>,
}

impl Hasher {
    pub fn new(key: Block) -> Self {
        Self {
            hash: Hash::new(key),
            gates: 0,
            fractions: Vec::new(),
            wholes: Vec::new(),
        }
    }

    /// A gate that hashes so many `labels` for each lane: 2 for a Boolean wire.
    pub fn gate(&mut self, labels: usize) -> Gate {
        self.gates += 1;
        Gate {
            number: self.gates,
            labels,
        }
    }

    /// The hash of each lane's label.
    pub fn blocks(&self, gate: Gate, mut labels: Vec<Block>) -> Vec<Block> {
        self.hash.apply_among(gate.labels, gate.number, &mut labels);
        labels
    }

    /// A known wire whose labels are the hashes of those of each of `wires`, under a gate of its own.
    pub fn known_wires(&mut self, wires: &[Bit]) -> Vec<Bit> {
        let hash = |wire: &Bit| {
            assert!(wire.known);
            let gate = self.gate(2);
            let mut labels = self.blocks(gate, wire.labels.clone());
            super::clear_colours(&mut labels);
            Bit::from_input_labels(labels)
        };
        wires.iter().map(hash).collect()
    }

    /// `count` words from each lane's label, word by word and then lane by lane.
    pub fn words(&self, gate: Gate, labels: &[Block], count: usize) -> Vec<u16> {
        let blocks = self.blocks(gate, labels.repeat(count.div_ceil(BLOCK_WORDS)));
        let word = |index: usize, block: Block| {
            let low_bit = index % BLOCK_WORDS * u16::BITS as usize;
            (u128::from(block) >> low_bit) as u16
        };
        (0..count)
            .flat_map(|index| {
                blocks[index / BLOCK_WORDS * labels.len()..][..labels.len()]
                    .iter()
                    .map(move |&block| word(index, block))
            })
            .collect()
    }

    /// A uniform digit vector from each lane's label.
    pub fn pads(&self, gate: Gate, labels: &[Block], prime: Prime) -> Residue {
        let limbs = self.words(gate, labels, PAD_LIMBS);
        let mut pads = Residue::zero(prime, prime.digits(), labels.len());
        with_field!(prime, field => {
            for first in (0..labels.len()).step_by(TILE) {
                let lanes = TILE.min(labels.len() - first);
                let mut fraction = [[0; TILE]; PAD_LIMBS];
                for (limb, row) in fraction.iter_mut().zip(limbs.chunks_exact(labels.len())) {
                    limb[..lanes].copy_from_slice(&row[first..first + lanes]);
                }
                field.draw(&mut fraction, #[inline(always)] |digit, values| field.store(values, pads.at_mut(digit, first)));
            }
        });
        pads
    }

    /// Draws a fresh tile of pads from each of `seeds`, one seed per colour, and sums them.
    pub fn sum_pads(&mut self, seeds: &[Block], prime: Prime, sums: &mut [PadSum]) {
        let gate = self.gate(seeds.len());
        if self.fractions.len() < seeds.len() {
            self.fractions.resize(seeds.len(), [[0; TILE]; PAD_LIMBS]);
            self.wholes.resize(seeds.len(), [0; TILE]);
        }
        let fractions = &mut self.fractions[..seeds.len()];
        self.hash
            .expand(gate.number, seeds, bytemuck::cast_slice_mut(fractions));
        let wholes = &mut self.wholes[..seeds.len()];
        with_field!(prime, field => field.sum_pads(fractions, wholes, sums));
    }
}
