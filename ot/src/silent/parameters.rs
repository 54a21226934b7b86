//! The LPN instances, and which one to run next.

use garble_core::Block;

use super::check;

/// Regular-noise LPN with one noisy position in each of `trees` runs of `2^depth` outputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Parameters {
    pub trees: usize,
    pub depth: usize,
    /// The length of the LPN secret, a power of two.
    pub dimension: usize,
}

/// `ferret_b10` to `ferret_b12` of emp-ot (`emp-ot/tuning.h`, v1.0.0-alpha.1), which are at the
/// edge of 128 bits: more trees would make an instance weaker. `ferret_b13` would halve the bytes,
/// but its 8 MB secret falls out of cache.
pub const LADDER: [Parameters; 3] = [
    Parameters::new(850, 10, 1 << 16),
    Parameters::new(1170, 11, 1 << 17),
    Parameters::new(1520, 12, 1 << 18),
];

impl Parameters {
    const fn new(trees: usize, depth: usize, dimension: usize) -> Self {
        Self {
            trees,
            depth,
            dimension,
        }
    }

    /// The smallest instance that yields `demand`, or else the largest that `inputs` can start.
    pub fn choose(demand: usize, inputs: usize) -> Self {
        let mut choice = LADDER[0];
        for larger in &LADDER[1..] {
            if choice.net() < demand && larger.inputs() <= inputs {
                choice = *larger;
            }
        }
        choice
    }

    pub fn leaves(self) -> usize {
        1 << self.depth
    }

    pub fn outputs(self) -> usize {
        self.trees * self.leaves()
    }

    /// The OTs that an iteration uses up: the secret, one per level of each tree, and the mask.
    pub fn inputs(self) -> usize {
        self.dimension + self.trees * self.depth + check::MASK_OTS
    }

    /// The outputs held back, in whole trees, so that the next iteration can be one rung up.
    pub fn held_back(self) -> usize {
        let next = LADDER.into_iter().find(|next| next.depth > self.depth);
        next.unwrap_or(self)
            .inputs()
            .next_multiple_of(self.leaves())
    }

    /// The outputs that can be handed out.
    pub fn net(self) -> usize {
        self.outputs() - self.held_back()
    }

    /// An iteration's traffic, both ways.
    pub fn bytes(self) -> usize {
        (self.trees * self.depth + check::BLOCKS) * size_of::<Block>()
    }
}
