//! ReLU and rescaling in one.

use std::ops::Range;

use minicbor::{Decode, Encode};

use super::Operation;
use crate::validate::{Checked, Checker, Rule, require};
use crate::{Parameters, Sum, Tensor, limits};

/// `min(max(sum >> shift, 0), 2^bits)`.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Clamp {
    /// The linear stage.
    #[n(0)]
    pub sum: Sum,
    /// Low bits to drop. The shift floors, so rounding belongs in the bias.
    #[n(1)]
    pub shift: u32,
    /// The result lies in `0..=2^bits`, so with none it is a comparison. At least two bits of the sum
    /// stand above these.
    #[n(2)]
    pub bits: u32,
}

impl Clamp {
    /// The sums that the protocols clamp exactly; the weights must allow no others.
    pub fn sum_range(&self) -> Range<i64> {
        let Range { start, end } = self.sum.range();
        start + (1 << (self.shift + self.bits))..end
    }

    /// Whether it only tells if the sum reaches `2^shift`. That is exact in an approximate plan too.
    pub fn is_comparison(&self) -> bool {
        self.bits == 0
    }

    /// The result in the clear, with `dither(shift)` added to each sum but a comparison's.
    pub(crate) fn evaluate_dithered(
        &self,
        parameters: &Parameters,
        tensors: &[Tensor],
        values: &[Vec<u32>],
        mut dither: impl FnMut(u32) -> i64,
    ) -> Vec<u32> {
        let coefficients = parameters.coefficients().expect("they are checked");
        let sums = coefficients.apply(&self.sum, tensors, values);
        let clamp = |sum: i32| {
            let added = if self.is_comparison() {
                0
            } else {
                dither(self.shift)
            };
            let sum = i64::from(sum) + added;
            (sum >> self.shift).clamp(0, 1 << self.bits) as u32
        };
        sums.into_iter().map(clamp).collect()
    }
}

impl Operation for Clamp {
    fn name(&self) -> &'static str {
        "clamp"
    }

    fn inputs(&self) -> Vec<usize> {
        self.sum.inputs()
    }

    fn sum(&self) -> Option<&Sum> {
        Some(&self.sum)
    }

    fn tensor(&self, _: &[Tensor]) -> Tensor {
        Tensor {
            shape: self.sum.shape,
            largest: 1 << self.bits,
        }
    }

    fn check(&self, checker: &mut Checker) -> Checked {
        self.sum.check(checker)?;
        require(self.bits <= limits::CLAMP_BITS, Rule::ValueWidth)?;
        require(
            self.shift.saturating_add(self.bits + 2) <= self.sum.bits,
            Rule::NarrowSum,
        )
    }

    fn check_parameters(&self, parameters: &Parameters, tensors: &[Tensor]) -> Checked {
        let coefficients = parameters.coefficients().ok_or(Rule::WeightsShape)?;
        coefficients.check(&self.sum, self.sum_range(), tensors)
    }

    fn evaluate(
        &self,
        parameters: &Parameters,
        tensors: &[Tensor],
        values: &[Vec<u32>],
    ) -> Vec<u32> {
        self.evaluate_dithered(parameters, tensors, values, |_| 0)
    }
}
