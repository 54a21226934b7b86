//! The limits of a proof, beyond [those of its model](onn_model::limits).

use onn_model::{Op, Plan, Tensor};

use crate::argument::tags::SEGMENT;
use crate::check::BATCH_VALUES;
use crate::{Error, Result};

/// Samples in one proof.
pub const SAMPLES: usize = 1 << 20;
/// Samples in one round of sampling, and logits with noise in one proof.
pub const DRAWS: usize = 1 << 21;
/// Values in one tensor, in all taps of a maximum, in a factor of a product, or in the weights of one output of each group.
pub const VECTOR: usize = 1 << 24;
/// Values in all the tensors that later stages still read. The verifier holds 32 bytes for each.
pub const LIVE_VALUES: usize = 1 << 25;
/// Bytes in the plan of a commitment.
pub const PLAN_BYTES: usize = 32 << 20;
/// Bytes in a proof.
pub const FILE_BYTES: usize = 1 << 30;

/// The most samples that a server proves for a client at a time. That bounds its work to a few minutes.
pub fn disclosed_samples(plan: &Plan, has_noise: bool) -> usize {
    const MOST_SAMPLES: usize = 10_000;
    const MOST_VALUES: usize = 1 << 26;
    (MOST_VALUES / values(plan, has_noise)).clamp(1, MOST_SAMPLES)
}

/// About the bytes that a prover needs for so many samples, as measured.
pub fn memory_to_prove(plan: &Plan, has_noise: bool, samples: usize) -> u64 {
    const FOR_A_LOOK_UP_IN_A_SEGMENT: usize = 160;
    const FOR_A_VALUE: usize = 48;
    const FOR_NOISE_ON_A_LOGIT: usize = 400;
    let noise =
        usize::from(has_noise) * FOR_NOISE_ON_A_LOGIT * plan.output.sum.shape.size() * samples;
    let each = values(plan, has_noise);
    let batch = (each * samples).min(BATCH_VALUES).max(each);
    let held_samples = samples * plan.sample_size() * (size_of::<u16>() + size_of::<u32>());
    (FOR_A_LOOK_UP_IN_A_SEGMENT * (3 * batch).min(SEGMENT)
        + FOR_A_VALUE * batch
        + held_samples
        + noise) as u64
}

/// This comes before anything is allocated for a `plan`.
pub(crate) fn check_vectors(plan: &Plan, tensors: &[Tensor]) -> Result<()> {
    let mut lengths: Vec<_> = tensors.iter().map(|tensor| tensor.shape.size()).collect();
    lengths.extend(plan.ops.iter().map(|op| values_of(op, tensors)));
    for (_, sum) in plan.sums() {
        for term in &sum.terms {
            let source = term.source_shape(tensors[term.input].shape);
            lengths.extend([
                term.groups * term.fan_in(),
                source.area(),
                source.height * term.window.columns.size,
            ]);
        }
        for product in &sum.products {
            lengths.extend(product.sizes.factors());
            lengths.push(product.sizes.results());
        }
    }
    if lengths.into_iter().any(|length| length > VECTOR) {
        return Err(Error::LargeModel);
    }
    Ok(())
}

/// Those that the prover makes for one sample.
fn values(plan: &Plan, has_noise: bool) -> usize {
    /// The draws for one logit take about the look-ups of so many values.
    const FOR_NOISE: usize = 40;
    let logits = plan.output.sum.shape.size() * if has_noise { FOR_NOISE } else { 1 };
    let tensors = plan.tensors();
    let of_ops: usize = plan.ops.iter().map(|op| values_of(op, &tensors)).sum();
    plan.sample_size() + of_ops + logits
}

/// Those of its result, and for a maximum those of every tap.
fn values_of(op: &Op, tensors: &[Tensor]) -> usize {
    let results = op.tensor(tensors).shape.size();
    match op {
        Op::Max(max) => max.axis.size * results,
        _ => results,
    }
}
