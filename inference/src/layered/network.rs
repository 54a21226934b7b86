//! The whole model on additive shares, written once for both parties.
//!
//! A tensor holds the shares of every image of the batch, one image after another. Shares are words
//! modulo 2^32, of which only the tensor's ring is meaningful.

use garble_core::chain::Activation;
use onn_model::{Plan, Sum, Tensor, Term};

use super::ROUND;
use super::op::{self, Shares, Step};
use super::schedule::Schedule;
use crate::Error;

/// One party's half of the two interactive steps.
pub trait Role {
    /// Shares of a sum with its guard bit, from each image's shares of each term's input.
    fn linear(
        &mut self,
        stage: usize,
        sum: &Sum,
        sources: Vec<Vec<Vec<u32>>>,
    ) -> Result<Vec<u32>, Error>;

    /// One round trip of the activation of operation `stage`.
    fn activate(
        &mut self,
        stage: usize,
        activation: &Activation,
        shares: &[u32],
    ) -> Result<Vec<u32>, Error>;
}

/// This party's shares of the logits, from its shares of the samples.
pub fn run(
    role: &mut impl Role,
    plan: &Plan,
    schedule: &Schedule,
    shares: Vec<u32>,
) -> Result<Vec<u32>, Error> {
    let mut batch = Batch {
        role,
        stage: 0,
        samples: shares.len() / plan.sample_size(),
        tensors: &schedule.tensors,
        values: by_input(plan, shares),
    };
    let last_readers = plan.last_readers();
    for (op, steps) in plan.ops.iter().zip(&schedule.steps) {
        let result = op::on_shares(op).run(steps, &mut batch)?;
        batch.values.push(result);
        for input in op.inputs() {
            if last_readers[input] == batch.stage {
                batch.values[input] = Vec::new();
            }
        }
        batch.stage += 1;
    }
    batch.linear(&plan.output.sum)
}

/// From one sample after another to one input after another.
fn by_input(plan: &Plan, shares: Vec<u32>) -> Vec<Vec<u32>> {
    let mut inputs = vec![Vec::new(); plan.inputs.len()];
    for sample in shares.chunks_exact(plan.sample_size()) {
        for (input, part) in inputs.iter_mut().zip(plan.split(sample)) {
            input.extend_from_slice(part);
        }
    }
    inputs
}

struct Batch<'a, R> {
    role: &'a mut R,
    stage: usize,
    samples: usize,
    tensors: &'a [Tensor],
    values: Vec<Vec<u32>>,
}

impl<R: Role> Shares for Batch<'_, R> {
    fn tensor(&self, index: usize) -> (Vec<u32>, Tensor) {
        (self.values[index].clone(), self.tensors[index])
    }

    fn linear(&mut self, sum: &Sum) -> Result<Vec<u32>, Error> {
        let source = |sample: usize, term: &Term| {
            let shape = self.tensors[term.input].shape;
            term.source(shape, &self.values[term.input][sample * shape.size()..])
        };
        let sources = (0..self.samples)
            .map(|sample| sum.terms.iter().map(|term| source(sample, term)).collect())
            .collect();
        self.role.linear(self.stage, sum, sources)
    }

    fn activate(&mut self, step: &Step, shares: &[u32]) -> Result<Vec<u32>, Error> {
        let mut results = Vec::with_capacity(shares.len());
        for round in shares.chunks(ROUND) {
            results.extend(self.role.activate(self.stage, &step.activation, round)?);
        }
        Ok(results)
    }
}
