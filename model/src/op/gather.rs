//! A tensor in another arrangement. It costs no message.

use minicbor::{Decode, Encode};

use super::Operation;
use crate::validate::{Checked, Checker, Rule, require};
use crate::{Parameters, Shape, Tensor, View};

/// Values of a tensor, moved, repeated or padded with zeros in a way that no convolution can express.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Gather {
    /// The tensor that is read.
    #[n(0)]
    pub input: usize,
    /// Where each value comes from.
    #[n(1)]
    pub view: View,
    /// The shape of the result.
    #[n(2)]
    pub shape: Shape,
}

impl Operation for Gather {
    fn name(&self) -> &'static str {
        "gather"
    }

    fn inputs(&self) -> Vec<usize> {
        vec![self.input]
    }

    fn tensor(&self, tensors: &[Tensor]) -> Tensor {
        Tensor {
            shape: self.shape,
            ..tensors[self.input]
        }
    }

    fn check(&self, checker: &mut Checker) -> Checked {
        checker.tensor(self.input)?;
        checker.shape(self.shape)?;
        self.view.check(self.shape.size(), checker)
    }

    fn check_parameters(&self, parameters: &Parameters, _: &[Tensor]) -> Checked {
        require(matches!(parameters, Parameters::None), Rule::WeightsShape)
    }

    fn evaluate(&self, _: &Parameters, _: &[Tensor], values: &[Vec<u32>]) -> Vec<u32> {
        self.view.apply(&values[self.input])
    }
}
