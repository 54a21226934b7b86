//! One Ferret iteration: three messages at the start, then outputs on demand with none.

use std::ops::Range;

use garble_core::Block;
use rayon::prelude::*;

use super::check;
use super::code::Code;
use super::forest::Forest;
use super::parameters::Parameters;
use crate::secret::{Secret, xor_at};
use crate::session::{Purpose, Session};
use crate::{Channel, Error};

/// An iteration that has passed its check.
pub struct Iteration {
    forest: Forest,
    code: Code,
    /// The trees whose outputs have not been computed. Each leaves this range once.
    unused: Range<usize>,
}

impl Iteration {
    /// Spends `inputs`. The party with a `delta` is the sender.
    pub fn start(
        session: &Session,
        parameters: Parameters,
        delta: Option<Block>,
        inputs: &[Block],
        channel: &mut dyn Channel,
    ) -> Result<Self, Error> {
        let (secret, rest) = inputs[..parameters.inputs()].split_at(parameters.dimension);
        let (mask, levels) = rest.split_at(check::MASK_OTS);
        let [key] = session.hash(Purpose::TreeKeys, 0, &[]);
        let forest = match delta {
            Some(delta) => Forest::plant(parameters, key, delta, levels, channel)?,
            None => Forest::receive(parameters, key, levels, channel)?,
        };
        let code_key = match delta {
            Some(delta) => check::respond(session, &forest, mask, delta, channel)?,
            None => check::challenge(session, &forest, mask, channel)?,
        };
        Ok(Self {
            forest,
            code: Code::new(code_key, secret),
            unused: 0..parameters.trees,
        })
    }

    pub fn parameters(&self) -> Parameters {
        self.forest.parameters
    }

    /// The outputs not yet computed.
    pub fn remaining(&self) -> usize {
        self.unused.len() * self.parameters().leaves()
    }

    /// Computes the next outputs, a whole number of trees.
    pub fn fill(&mut self, outputs: &mut [Block]) {
        let leaves = self.parameters().leaves();
        assert!(outputs.len() <= self.remaining() && outputs.len().is_multiple_of(leaves));
        let first = self.unused.start;
        self.unused.start += outputs.len() / leaves;
        outputs
            .par_chunks_mut(leaves)
            .zip(first..self.unused.start)
            .for_each(|(outputs, tree)| {
                self.forest.grow(tree, outputs);
                self.code.add(tree * leaves, outputs);
                if let Some(&position) = self.forest.positions().get(tree) {
                    xor_at(outputs, position, Block::ONE);
                }
            });
    }

    /// At least `count` outputs, for the next iteration to spend.
    pub fn carry(&mut self, count: usize) -> Secret {
        let mut outputs = Secret::zeroed(count.next_multiple_of(self.parameters().leaves()));
        self.fill(&mut outputs);
        outputs
    }
}
