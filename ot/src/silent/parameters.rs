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

/// The three smallest sets of emp-ot's "LPN security parameters", which put every attack that it
/// counts at 141 bits or more. More trees or deeper ones would make an instance weaker. Its larger
/// sets would halve the bytes, but their secrets fall out of cache.
pub const LADDER: [Parameters; 3] = [
    Parameters::new(2400, 9, 1 << 16),
    Parameters::new(2800, 10, 1 << 17),
    Parameters::new(3800, 11, 1 << 18),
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
