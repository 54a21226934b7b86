//! Gaussian noise on the last sums, before anything of them is revealed.

use std::iter;
use std::ops::{Range, RangeInclusive};

use minicbor::{Decode, Encode};
use rand::Rng;

use crate::sum::signed_bits;
use crate::{Distribution, Head, Model, Output, Plan};

/// A deviation of more steps than this is split, so that no table is long.
const MAX_DEVIATION: f64 = 256.0;
/// It is split into a fine part of this deviation, and a coarse one in multiples of [`COARSE_STEP`].
///
/// The fine part spans two coarse steps, and the coarse part at least three. Their sum is then a discrete
/// Gaussian to within 2^-70 (Micciancio and Walter, 2017), so it hides a sum's lowest bits too.
const FINE_DEVIATION: f64 = 128.0;
const COARSE_STEP: i64 = 64;
/// The most runs of values that differ in their step. Each has tables of its own.
const MAX_RUNS: usize = 64;
/// A bound that is moved inwards by this factor still holds once it is rounded to two digits.
const ROUNDING_MARGIN: f64 = 1.051;

/// Noise that is too large is cut by this factor until it fits, to tell the owner how much would.
const SEARCH_FACTOR: f64 = 0.9;

// The fine part spans two coarse steps, and the coarse part of a split deviation at least three.
const _: () = {
    let step = COARSE_STEP as f64;
    let least_coarse_variance = MAX_DEVIATION * MAX_DEVIATION - FINE_DEVIATION * FINE_DEVIATION;
    assert!(FINE_DEVIATION >= 2.0 * step);
    assert!(least_coarse_variance >= (3.0 * step) * (3.0 * step));
};

/// The public terms of a server's noise.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct Noise {
    /// Its standard deviation: in logits or probabilities, whichever the scores are, or in each value's own unit.
    #[n(0)]
    pub deviation: f64,
    /// The width of the last sums with it, which may be more than the model's own.
    #[n(1)]
    pub sum_bits: u32,
}

/// Why a model cannot have some noise.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum UnfitNoise {
    #[error(
        "that noise is finer than the model's scores, and would hide nothing; give at least {:.1e}",
        .0 * ROUNDING_MARGIN
    )]
    TooFine(f64),
    #[error("that much noise does not fit the model's last sums; give less")]
    TooLarge,
    #[error(
        "that much noise does not fit the model's last sums; give at most {:.1e}",
        .0 / ROUNDING_MARGIN
    )]
    Above(f64),
    #[error("noise suits at most {MAX_RUNS} values that differ in their step")]
    ManySteps,
}

/// The draws that add up to a model's noise.
#[derive(Debug)]
pub struct Addends {
    /// The number of the model's logits.
    pub logits: usize,
    /// Each is drawn apart from the others.
    pub all: Vec<Addend>,
}

/// A multiple of one sample for each of some logits.
#[derive(Debug)]
pub struct Addend {
    /// Those that it is added to.
    pub logits: Range<usize>,
    /// Of the samples.
    pub distribution: Distribution,
    /// The multiple.
    pub factor: i64,
}

impl Noise {
    /// That of this `deviation`, in the narrowest sums that hold it and all that the `model` can give.
    ///
    /// # Errors
    ///
    /// If it is too fine or too large for the model.
    #[expect(clippy::missing_panics_doc, reason = "a model's last stage is a sum")]
    pub fn new(model: &Model, deviation: f64) -> Result<Self, UnfitNoise> {
        let plan = model.plan();
        let coefficients = model.weights().stages[plan.ops.len()].coefficients();
        let bounds = coefficients
            .expect("the output is a sum")
            .bounds(&plan.output.sum, &plan.tensors());
        let attempt = |deviation| Self::around(plan, &bounds, deviation);
        match attempt(deviation) {
            Err(UnfitNoise::TooLarge) => {
                let smaller = iter::successors(Some(deviation.min(f64::MAX)), |one| {
                    Some(one * SEARCH_FACTOR)
                });
                let mut attempts = smaller.map(attempt);
                let first = attempts.find(|result| *result != Err(UnfitNoise::TooLarge));
                Err(match first {
                    Some(Ok(noise)) => UnfitNoise::Above(noise.deviation),
                    _ => UnfitNoise::TooLarge,
                })
            }
            result => result,
        }
    }

    /// For last sums that stay within these `bounds` without it.
    fn around(
        plan: &Plan,
        bounds: &RangeInclusive<i128>,
        deviation: f64,
    ) -> Result<Self, UnfitNoise> {
        let reach = i128::from(Addends::new(&plan.output, deviation)?.reach());
        let half_range = (reach - bounds.start()).max(bounds.end() + reach + 1);
        let needed = signed_bits(half_range.unsigned_abs());
        let sum_bits = plan.output.sum.bits.max(needed);
        let noise = Self {
            deviation,
            sum_bits,
        };
        noise.widen(plan)?;
        Ok(noise)
    }

    /// The `plan` as it is run with this noise.
    ///
    /// # Errors
    ///
    /// If the noise does not suit it.
    pub fn widen(self, plan: &Plan) -> Result<Plan, UnfitNoise> {
        deviations_in_steps(&plan.output, self.deviation)?;
        let mut wide = plan.clone();
        wide.output.sum.bits = self.sum_bits;
        let fits = self.sum_bits >= plan.output.sum.bits && wide.output.sum.is_within_limits();
        fits.then_some(wide).ok_or(UnfitNoise::TooLarge)
    }
}

impl Addends {
    /// For noise of that `deviation` on an `output`.
    ///
    /// # Errors
    ///
    /// If it does not suit that.
    #[expect(
        clippy::missing_panics_doc,
        reason = "every part's deviation is within a table's range"
    )]
    pub fn new(output: &Output, deviation: f64) -> Result<Self, UnfitNoise> {
        let mut all = Vec::new();
        for (logits, mut steps) in deviations_in_steps(output, deviation)? {
            let mut add = |deviation, factor| {
                let distribution =
                    Distribution::gaussian(deviation).expect("it is from 1 to the widest");
                all.push(Addend {
                    logits: logits.clone(),
                    distribution,
                    factor,
                });
            };
            let mut factor = 1;
            while steps > MAX_DEVIATION {
                add(FINE_DEVIATION, factor);
                steps =
                    (steps * steps - FINE_DEVIATION * FINE_DEVIATION).sqrt() / COARSE_STEP as f64;
                factor *= COARSE_STEP;
            }
            add(steps, factor);
        }
        Ok(Self {
            logits: output.sum.shape.size(),
            all,
        })
    }

    /// The noise for each sum of one answer.
    pub fn draw(&self, rng: &mut impl Rng) -> Vec<i32> {
        let mut noise = vec![0; self.logits];
        for addend in &self.all {
            for own in &mut noise[addend.logits.clone()] {
                *own += (addend.factor * addend.distribution.sample(rng.next_u64())) as i32;
            }
        }
        noise
    }

    /// The most that a sum can change by.
    fn reach(&self) -> i64 {
        let of_addend = |addend: &Addend| {
            let values = addend.distribution.range();
            addend.factor * (-values.start()).max(*values.end())
        };
        let runs = self.all.chunk_by(|one, next| one.logits == next.logits);
        runs.map(|run| run.iter().map(of_addend).sum())
            .fold(0, i64::max)
    }
}

/// Each run of logits that has one unit, with the `deviation` in units of their sums.
fn deviations_in_steps(
    output: &Output,
    deviation: f64,
) -> Result<Vec<(Range<usize>, f64)>, UnfitNoise> {
    let units = match &output.task.head {
        Head::Values(scales) => scales.iter().map(|scale| scale.step).collect(),
        _ => vec![1.0; output.sum.shape.size()],
    };
    let mut runs: Vec<(Range<usize>, f64)> = Vec::new();
    for run in units.chunk_by(|one, next| one == next) {
        let step = run[0] * f64::from(-output.fraction_bits).exp2();
        let start = runs.last().map_or(0, |(logits, _)| logits.end);
        // A deviation that is not a number falls to the last arm.
        match deviation / step {
            _ if runs.len() == MAX_RUNS => return Err(UnfitNoise::ManySteps),
            steps if steps > f64::from(i32::MAX) => return Err(UnfitNoise::TooLarge),
            steps @ 1.0.. => runs.push((start..start + run.len(), steps)),
            _ => return Err(UnfitNoise::TooFine(step)),
        }
    }
    Ok(runs)
}
