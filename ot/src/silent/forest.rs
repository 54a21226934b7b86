//! The noise: one correlated GGM tree per noisy position ("Half-Tree", Guo et al., 2023).
//!
//! Every level of the sender's tree sums to `delta`. The receiver's copy of a level differs from it
//! by `delta` at one node, whose position comes from the choices of the OTs spent on the tree.
//!
//! Trees grow side by side in groves of four, so that their narrow levels fill the registers too.

use garble_core::Block;
use rayon::prelude::*;
use zeroize::Zeroizing;

use super::parameters::Parameters;
use crate::kernel::{Cipher, GROVE, GroveCipher, Nodes};
use crate::secret::{Secret, xor_at_each, xor_if};

pub struct Forest {
    pub parameters: Parameters,
    /// Gives each tree an AES key of its own.
    keys: Cipher,
    trees: Trees,
}

enum Trees {
    Whole {
        roots: Secret,
        delta: Zeroizing<Block>,
    },
    Punctured {
        /// For each level, the XOR of the sender's left children, plus `choice·delta`.
        left_sums: Secret,
        positions: Zeroizing<Vec<[usize; GROVE]>>,
    },
}

impl Forest {
    /// The sender's forest, and its message: each level's left sum, masked by one of `ots`.
    pub fn plant(
        parameters: Parameters,
        key: Block,
        delta: Block,
        ots: &[Block],
    ) -> (Self, Vec<Block>) {
        let forest = Self {
            parameters,
            keys: Cipher::new(key),
            trees: Trees::Whole {
                roots: Secret::random(GROVE * parameters.groves()),
                delta: Zeroizing::new(delta),
            },
        };
        let mut message = ots.to_vec();
        message
            .as_chunks_mut()
            .0
            .par_chunks_mut(parameters.depth)
            .enumerate()
            .for_each_init(
                || Secret::zeroed(parameters.grove_leaves()),
                |leaves, (grove, masked)| {
                    forest.grow_with(grove, leaves, |level, sums| {
                        masked[level] = xor(masked[level], sums);
                    });
                },
            );
        (forest, message)
    }

    /// The receiver's forest, which is not to be trusted before the check.
    pub fn punctured(parameters: Parameters, key: Block, ots: &[Block], message: &[Block]) -> Self {
        let mut left_sums = Secret::copy_of(ots);
        xor_if(1, &mut left_sums, message);
        // A choice of 1 puts `delta` on the left, which is the lower half of the level.
        let positions = ots
            .as_chunks()
            .0
            .chunks(parameters.depth)
            .map(|levels: &[Nodes]| {
                std::array::from_fn(|tree| {
                    let turns = levels.iter().map(|ots| 1 ^ ots[tree].colour() as usize);
                    turns.rev().fold(0, |position, turn| (position << 1) | turn)
                })
            });
        Self {
            parameters,
            keys: Cipher::new(key),
            trees: Trees::Punctured {
                left_sums,
                positions: Zeroizing::new(positions.collect()),
            },
        }
    }

    /// The secret noisy position of each tree, by grove. The sender knows none.
    pub fn positions(&self) -> &[[usize; GROVE]] {
        match &self.trees {
            Trees::Whole { .. } => &[],
            Trees::Punctured { positions, .. } => positions,
        }
    }

    /// Computes the leaves of `grove`. Leaf `p` of its tree `i` is at `GROVE·p + i`.
    pub fn grow(&self, grove: usize, leaves: &mut [Block]) {
        self.grow_with(grove, leaves, |_, _| ());
    }

    /// Shows `visit` the XOR of each level's left children.
    fn grow_with(&self, grove: usize, leaves: &mut [Block], mut visit: impl FnMut(usize, Nodes)) {
        let depth = self.parameters.depth;
        let nodes = leaves.as_chunks_mut().0;
        let mut keys = Nodes::default();
        self.keys.stream((GROVE * grove) as u64, &mut keys);
        let cipher = GroveCipher::new(keys);
        match &self.trees {
            Trees::Whole { roots, delta } => {
                nodes[0] = roots.as_chunks().0[grove];
                nodes[1] = xor(nodes[0], [**delta; GROVE]);
            }
            Trees::Punctured { left_sums, .. } => {
                nodes[0] = left_sums.as_chunks().0[grove * depth];
                nodes[1] = nodes[0];
            }
        }
        visit(0, nodes[0]);
        for level in 1..depth {
            let half = 1 << level;
            let (left, right) = nodes[..2 * half].split_at_mut(half);
            let sums = cipher.split_nodes(left, right);
            visit(level, sums);
            if let Trees::Punctured {
                left_sums,
                positions,
            } = &self.trees
            {
                // Only the children of the node that was off by `delta` are wrong, and equally so.
                let errors = xor(sums, left_sums.as_chunks().0[grove * depth + level]);
                let parents = positions[grove].map(|position| position & (left.len() - 1));
                xor_at_each([left, right], parents, errors);
            }
        }
    }
}

fn xor(a: Nodes, b: Nodes) -> Nodes {
    std::array::from_fn(|tree| a[tree] ^ b[tree])
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use garble_core::simd;

    use super::*;
    use crate::kernel::on_every_level;
    use crate::silent::parameters::FIRST;

    #[test]
    fn each_tree_has_one_noisy_leaf_at_a_spread_of_positions() {
        let delta = Secret::random(1)[0].with_colour(1);
        let chosen = Secret::random(FIRST.levels());
        let zeros = Vec::from_iter(chosen.iter().map(|&t| t ^ delta.times(t.colour())));
        let (whole, message) = Forest::plant(FIRST, Block::ONE, delta, &zeros);
        let punctured = Forest::punctured(FIRST, Block::ONE, &chosen, &message);

        let [mut expected, mut leaves] = [(); 2].map(|()| vec![Block::ZERO; FIRST.grove_leaves()]);
        for (grove, positions) in punctured.positions().iter().enumerate() {
            simd::portable(|| whole.grow(grove, &mut expected));
            for (tree, position) in positions.iter().enumerate() {
                expected[GROVE * position + tree] ^= delta;
            }
            on_every_level(|| {
                punctured.grow(grove, &mut leaves);
                assert_eq!(leaves, expected);
            });
        }
        // 2400 draws from 512 miss 5 values, give or take 2.
        assert!(HashSet::<&usize>::from_iter(punctured.positions().as_flattened()).len() > 480);
    }
}
