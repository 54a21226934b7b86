//! Any function of one value.

use minicbor::{Decode, Encode};

use super::Operation;
use crate::validate::{Checked, Checker, Quantity, Rule, check_value_width, require, within};
use crate::{Parameters, Tensor};

/// A lookup in a secret table, with one entry for each value from 0 to the input's largest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Table {
    /// The tensor that is read.
    #[n(0)]
    pub input: usize,
    /// Entries lie in `0..=2^bits`.
    #[n(1)]
    pub bits: u32,
}

impl Operation for Table {
    fn name(&self) -> &'static str {
        "table"
    }

    fn inputs(&self) -> Vec<usize> {
        vec![self.input]
    }

    fn tensor(&self, tensors: &[Tensor]) -> Tensor {
        Tensor {
            shape: tensors[self.input].shape,
            largest: 1 << self.bits,
        }
    }

    fn check(&self, checker: &mut Checker) -> Checked {
        let input = checker.tensor(self.input)?;
        checker.shape(input.shape)?;
        check_value_width(self.bits)?;
        within(Quantity::TableEntries, input.largest as usize + 1)
    }

    fn check_parameters(&self, parameters: &Parameters, tensors: &[Tensor]) -> Checked {
        let entries = parameters.entries().ok_or(Rule::WeightsShape)?;
        let is_whole = entries.len() == tensors[self.input].largest as usize + 1;
        let all_fit = entries.iter().all(|&entry| entry <= 1 << self.bits);
        require(is_whole && all_fit, Rule::TableEntries)
    }

    fn evaluate(&self, parameters: &Parameters, _: &[Tensor], values: &[Vec<u32>]) -> Vec<u32> {
        let entries = parameters.entries().expect("they are checked");
        values[self.input]
            .iter()
            .map(|&value| entries[value as usize])
            .collect()
    }
}
