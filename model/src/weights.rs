//! The secret half of a model.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use zeroize::{Zeroize, ZeroizeOnDrop};

use crate::{Invalid, Plan, Pool, Report, Sum, Tensor};

/// A plan with weights that fit it, so that no sum can overflow on any image.
#[derive(Clone)]
pub struct Model {
    plan: Plan,
    weights: Weights,
    report: Option<Report>,
}

impl Model {
    /// Joins a plan and its weights.
    pub fn new(plan: Plan, weights: Weights) -> Result<Self, Invalid> {
        plan.validate()?;
        weights.validate(&plan)?;
        Ok(Self {
            plan,
            weights,
            report: None,
        })
    }

    /// Attaches the compiler's report.
    pub fn with_report(self, report: Report) -> Result<Self, Invalid> {
        if report.stages.len() != self.weights.stages.len() {
            return Err(Invalid {
                stage: 0,
                rule: "the report does not match the plan",
            });
        }
        Ok(Self {
            report: Some(report),
            ..self
        })
    }

    /// The compiler's report, unless the model was put together some other way.
    pub fn report(&self) -> Option<&Report> {
        self.report.as_ref()
    }

    /// The public half.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The secret half.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("plan", &self.plan)
            .finish_non_exhaustive()
    }
}

/// What only the model's owner knows.
#[derive(Clone, Serialize, Deserialize, Zeroize, ZeroizeOnDrop)]
pub struct Weights {
    /// One entry for each operation of the plan, then one for its output.
    pub stages: Vec<Parameters>,
    /// Uniformly random. The secrets of the hint derive from it.
    pub seed: [u8; 32],
}

/// The secrets of one operation.
#[derive(Clone, Serialize, Deserialize, Zeroize)]
pub enum Parameters {
    /// Of a clamp or the output.
    Sum(Coefficients),
    /// A maximum has none.
    Max,
    /// The entries of a table.
    Table(Vec<u32>),
}

impl Parameters {
    /// The coefficients, where the operation is linear.
    pub fn coefficients(&self) -> Option<&Coefficients> {
        match self {
            Parameters::Sum(coefficients) => Some(coefficients),
            _ => None,
        }
    }

    /// The entries, where the operation is a table.
    pub fn entries(&self) -> Option<&[u32]> {
        match self {
            Parameters::Table(entries) => Some(entries),
            _ => None,
        }
    }
}

/// The weights and bias of a [`Sum`].
#[derive(Clone, Serialize, Deserialize, Zeroize)]
pub struct Coefficients {
    /// The weights of each term.
    pub kernels: Vec<Vec<i32>>,
    /// One for each value of the result, since folding across zero padding makes it vary by position.
    pub bias: Vec<i32>,
}

impl Coefficients {
    /// Bounds on the sum over all values that the `tensors` could hold.
    pub fn bounds(&self, sum: &Sum, tensors: &[Tensor]) -> RangeInclusive<i128> {
        let mut reach = vec![(0i128, 0i128); sum.shape.channels];
        for (term, kernel) in sum.terms.iter().zip(&self.kernels) {
            let gain = i128::from(term.pool.as_ref().map_or(1, Pool::gain));
            let largest = i128::from(tensors[term.input].largest) * gain;
            for (row, (low, high)) in kernel
                .chunks_exact(term.fan_in())
                .zip(&mut reach[term.outputs.clone()])
            {
                let total = |part: fn(i32) -> i32| {
                    i128::from(row.iter().map(|&w| i64::from(part(w))).sum::<i64>())
                };
                *low += total(|w| w.min(0)) * largest;
                *high += total(|w| w.max(0)) * largest;
            }
        }
        let (mut least, mut most) = (i128::MAX, i128::MIN);
        for (biases, (low, high)) in self.bias.chunks_exact(sum.shape.area()).zip(reach) {
            for &bias in biases {
                least = least.min(low + i128::from(bias));
                most = most.max(high + i128::from(bias));
            }
        }
        least..=most
    }

    /// The least [`Sum::norm_bits`] that covers these weights.
    pub fn norm_bits(&self, sum: &Sum) -> u32 {
        let mut squares = vec![0u128; sum.shape.channels];
        for (term, kernel) in sum.terms.iter().zip(&self.kernels) {
            for (row, total) in kernel
                .chunks_exact(term.fan_in())
                .zip(&mut squares[term.outputs.clone()])
            {
                *total += row
                    .iter()
                    .map(|&w| u128::from(u64::from(w.unsigned_abs()).pow(2)))
                    .sum::<u128>();
            }
        }
        squares
            .into_iter()
            .max()
            .unwrap_or(0)
            .next_power_of_two()
            .ilog2()
            .div_ceil(2)
    }

    /// Sets the widths of `sum` to the least that hold for these weights.
    ///
    /// `clamped_bits` is `shift + bits` of the clamp that follows, if one does.
    pub fn fit(&self, sum: &mut Sum, tensors: &[Tensor], clamped_bits: Option<u32>) {
        let (least, most) = self.bounds(sum, tensors).into_inner();
        let (margin, floor) = clamped_bits.map_or((0, 2), |bits| (1 << bits, bits + 2));
        let half_range = (margin - least).max(most + 1).max(1).unsigned_abs();
        sum.bits = floor.max(half_range.next_power_of_two().ilog2() + 1);
        sum.norm_bits = self.norm_bits(sum);
    }
}
