//! The operations. Each one's module has its checks, its range and its reference, which defines what
//! the protocols must compute.

mod clamp;
mod gather;
mod max;
mod table;

use minicbor::{Decode, Encode};

pub use self::clamp::Clamp;
pub use self::gather::Gather;
pub use self::max::{Dimension, Max};
pub use self::table::Table;
use crate::validate::{Checked, Checker};
use crate::{Parameters, Sum, Tensor};

/// An operation that makes one tensor.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub enum Op {
    /// A linear stage, rescaled and saturated.
    #[n(0)]
    Clamp(#[n(0)] Clamp),
    /// A sliding maximum.
    #[n(1)]
    Max(#[n(0)] Max),
    /// Any function of one value.
    #[n(2)]
    Table(#[n(0)] Table),
    /// Another arrangement.
    #[n(3)]
    Gather(#[n(0)] Gather),
}

/// `tensors` are those made before the operation. All but `check` may assume that it has passed.
trait Operation {
    fn name(&self) -> &'static str;

    fn inputs(&self) -> Vec<usize>;

    fn sum(&self) -> Option<&Sum> {
        None
    }

    fn tensor(&self, tensors: &[Tensor]) -> Tensor;

    fn check(&self, checker: &mut Checker) -> Checked;

    fn check_parameters(&self, parameters: &Parameters, tensors: &[Tensor]) -> Checked;

    /// The result in the clear, given parameters that have been checked.
    fn evaluate(
        &self,
        parameters: &Parameters,
        tensors: &[Tensor],
        values: &[Vec<u32>],
    ) -> Vec<u32>;
}

impl Op {
    /// Its kind, in a word.
    pub fn name(&self) -> &'static str {
        self.operation().name()
    }

    /// The tensors that it reads.
    pub fn inputs(&self) -> Vec<usize> {
        self.operation().inputs()
    }

    /// Its linear stage, if it has one.
    pub fn sum(&self) -> Option<&Sum> {
        self.operation().sum()
    }

    /// The tensor that it makes from the `earlier` ones.
    pub fn tensor(&self, earlier: &[Tensor]) -> Tensor {
        self.operation().tensor(earlier)
    }

    pub(crate) fn check(&self, checker: &mut Checker) -> Checked {
        self.operation().check(checker)
    }

    pub(crate) fn check_parameters(&self, parameters: &Parameters, tensors: &[Tensor]) -> Checked {
        self.operation().check_parameters(parameters, tensors)
    }

    pub(crate) fn evaluate(
        &self,
        parameters: &Parameters,
        tensors: &[Tensor],
        values: &[Vec<u32>],
    ) -> Vec<u32> {
        self.operation().evaluate(parameters, tensors, values)
    }

    fn operation(&self) -> &dyn Operation {
        match self {
            Self::Clamp(clamp) => clamp,
            Self::Max(max) => max,
            Self::Table(table) => table,
            Self::Gather(gather) => gather,
        }
    }
}
