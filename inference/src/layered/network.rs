//! The whole model on additive shares, written once for both parties.
//!
//! A tensor holds the shares of every image of the batch, one image after another. Shares are words
//! modulo 2^32, of which only the tensor's ring is meaningful.

use garble_core::chain::Activation;
use onn_model::{Max, Op, Plan, Shape, Sum};

use super::ROUND;
use super::schedule::{Schedule, Step};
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

/// This party's shares of the logits, from its shares of the images.
pub fn run(
    role: &mut impl Role,
    plan: &Plan,
    schedule: &Schedule,
    images: Vec<u32>,
) -> Result<Vec<u32>, Error> {
    let (tensors, last_readers) = (&schedule.tensors, plan.last_readers());
    let count = images.len() / plan.input.shape.size();
    let sources = |sum: &Sum, values: &[Vec<u32>]| {
        let source = |image: usize, term: &onn_model::Term| {
            let shape = tensors[term.input].shape;
            term.source(shape, &values[term.input][image * shape.size()..])
        };
        (0..count)
            .map(|image| sum.terms.iter().map(|term| source(image, term)).collect())
            .collect()
    };
    let mut values = vec![images];
    for (stage, (op, steps)) in plan.ops.iter().zip(&schedule.steps).enumerate() {
        let result = match op {
            Op::Clamp(clamp) => {
                let sums = role.linear(stage, &clamp.sum, sources(&clamp.sum, &values))?;
                apply(role, stage, &steps[0], &sums)?
            }
            Op::Table(table) => apply(role, stage, &steps[0], &values[table.input])?,
            Op::Max(max) => maximum(
                role,
                stage,
                steps,
                max,
                tensors[max.input].shape,
                &values[max.input],
            )?,
        };
        values.push(result);
        op.inputs()
            .into_iter()
            .filter(|&input| last_readers[input] == stage)
            .for_each(|input| values[input] = Vec::new());
    }
    role.linear(
        plan.ops.len(),
        &plan.output.sum,
        sources(&plan.output.sum, &values),
    )
}

fn apply(
    role: &mut impl Role,
    stage: usize,
    step: &Step,
    shares: &[u32],
) -> Result<Vec<u32>, Error> {
    let rounds = shares
        .chunks(ROUND)
        .map(|shares| role.activate(stage, &step.activation, shares));
    Ok(rounds.collect::<Result<Vec<_>, _>>()?.concat())
}

/// A tournament of `max(x, y) = x + relu(y − x)`, a level per step.
fn maximum(
    role: &mut impl Role,
    stage: usize,
    steps: &[Step],
    max: &Max,
    shape: Shape,
    input: &[u32],
) -> Result<Vec<u32>, Error> {
    let mut rivals = Vec::new();
    for sources in (0..max.axis.size).map(|tap| max.sources(shape, tap)) {
        input
            .chunks_exact(shape.size())
            .for_each(|image| rivals.extend(sources.iter().map(|&source| image[source])));
    }
    let size = rivals.len() / max.axis.size;
    for step in steps {
        if rivals.len() == size {
            // A step after the last level widens the ring: the maximum is not negative.
            return apply(role, stage, step, &rivals);
        }
        let challengers = rivals.split_off(rivals.len() - rivals.len() / size / 2 * size);
        let leads: Vec<u32> = challengers
            .iter()
            .zip(&rivals)
            .map(|(challenger, &rival)| challenger.wrapping_sub(rival))
            .collect();
        rivals
            .iter_mut()
            .zip(apply(role, stage, step, &leads)?)
            .for_each(|(rival, gain)| *rival = rival.wrapping_add(gain));
    }
    Ok(rivals)
}
