//! What one Ferret iteration spends, and its outputs, which are computed on demand.

use garble_core::Block;
use garble_core::simd::vectorized;

use super::check::MASK_OTS;
use super::code::Code;
use super::forest::Forest;
use super::parameters::Parameters;
use crate::kernel::GROVE;
use crate::secret::{Secret, xor_at_each};

/// The OTs that an iteration spends: the LPN secret, the check's mask, and one per level of a tree.
pub struct Inputs {
    parameters: Parameters,
    ots: Secret,
}

impl Inputs {
    pub fn new(parameters: Parameters, ots: Secret) -> Self {
        Self { parameters, ots }
    }

    fn secret(&self) -> &[Block] {
        &self.ots[..self.parameters.secret()]
    }

    pub fn mask(&self) -> &[Block] {
        &self.ots[self.parameters.secret()..][..MASK_OTS]
    }

    pub fn levels(&self) -> &[Block] {
        &self.ots[self.parameters.secret() + MASK_OTS..self.parameters.inputs()]
    }
}

/// All that defines the outputs.
pub struct Iteration {
    forest: Forest,
    code: Code,
    inputs: Inputs,
}

/// The grove last grown, kept so that short draws need not grow it again.
#[derive(Default)]
pub struct Leaves {
    grove: Option<usize>,
    blocks: Secret,
    /// The blocks from this one on are still noise alone, with no code added.
    coded: usize,
}

impl Leaves {
    /// Must come between the uses of two iterations.
    pub fn forget(&mut self) {
        self.grove = None;
    }
}

impl Iteration {
    pub fn new(forest: Forest, code_key: Block, inputs: Inputs) -> Self {
        let code = Code::new(forest.parameters, code_key);
        Self {
            forest,
            code,
            inputs,
        }
    }

    pub fn parameters(&self) -> Parameters {
        self.forest.parameters
    }

    /// Computes the outputs from `first` on. With the same `leaves`, calls must go forwards.
    pub fn fill(&self, mut first: usize, mut outputs: &mut [Block], leaves: &mut Leaves) {
        let width = self.parameters().grove_leaves();
        let run = self.code.run();
        while !outputs.is_empty() {
            let grove = first / width;
            let start = first % width;
            let end = width.min(start + outputs.len());
            if leaves.grove != Some(grove) {
                self.grow_noise(grove, leaves);
            }
            let from = leaves.coded.max(start - start % run);
            let to = end.next_multiple_of(run);
            if from < to {
                let noise = &mut leaves.blocks[from..to];
                self.code
                    .add(self.inputs.secret(), grove * width + from, noise);
                leaves.coded = to;
            }
            let (part, rest) = outputs.split_at_mut(end - start);
            part.copy_from_slice(&leaves.blocks[start..end]);
            first += part.len();
            outputs = rest;
        }
    }

    /// The leaves of `grove`, all of colour 0 but the receiver's noisy ones.
    fn grow_noise(&self, grove: usize, leaves: &mut Leaves) {
        let width = self.parameters().grove_leaves();
        if leaves.blocks.len() != width {
            leaves.blocks = Secret::zeroed(width);
        }
        leaves.grove = Some(grove);
        leaves.coded = 0;
        let blocks = &mut leaves.blocks[..];
        self.forest.grow(grove, blocks);
        vectorized(
            #[inline(always)]
            || {
                for leaf in blocks.iter_mut() {
                    *leaf = leaf.with_colour(0);
                }
            },
        );
        if let Some(&positions) = self.forest.positions().get(grove) {
            xor_at_each([blocks.as_chunks_mut().0], positions, [Block::ONE; GROVE]);
        }
    }
}
