//! A sliding maximum along one axis.

use minicbor::{Decode, Encode};

use super::Operation;
use crate::validate::{Checked, Checker, Quantity, Rule, check_axis, require, within};
use crate::{Axis, Parameters, Shape, Tensor};

/// One of the three axes of a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Dimension {
    /// Across channels, as in maxout.
    #[n(0)]
    Channels,
    /// Down the rows.
    #[n(1)]
    Rows,
    /// Along a row.
    #[n(2)]
    Columns,
}

/// The maximum over a window along one axis. A max-pool is two of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Max {
    /// The tensor that is read.
    #[n(0)]
    pub input: usize,
    /// The axis that the window slides along.
    #[n(1)]
    pub along: Dimension,
    /// The window. Taps outside the input are ignored, and each output needs one inside.
    #[n(2)]
    pub axis: Axis,
    /// The extent of the output along that axis.
    #[n(3)]
    pub length: usize,
}

impl Max {
    /// The shape of the output.
    pub fn shape(&self, input: Shape) -> Shape {
        match self.along {
            Dimension::Channels => Shape {
                channels: self.length,
                ..input
            },
            Dimension::Rows => Shape {
                height: self.length,
                ..input
            },
            Dimension::Columns => Shape {
                width: self.length,
                ..input
            },
        }
    }

    /// The input's extent along the axis, and the distance between its neighbours.
    pub fn extent_and_step(&self, input: Shape) -> (usize, usize) {
        match self.along {
            Dimension::Channels => (input.channels, input.area()),
            Dimension::Rows => (input.height, input.width),
            Dimension::Columns => (input.width, 1),
        }
    }

    /// For each output, the index that `tap` reads. A tap outside the input repeats one inside.
    pub fn sources(&self, input: Shape, tap: usize) -> Vec<usize> {
        let (extent, step) = self.extent_and_step(input);
        let first_inside = |output: usize| {
            let lacking = self
                .axis
                .padding
                .saturating_sub_unsigned(output * self.axis.stride);
            (lacking.max(0) as usize).div_ceil(self.axis.dilation)
        };
        let positions: Vec<usize> = (0..self.length)
            .filter_map(|output| {
                [tap, first_inside(output)]
                    .into_iter()
                    .find_map(|tap| self.axis.source(output, tap, extent))
            })
            .collect();
        let mut sources = Vec::with_capacity(self.shape(input).size());
        for line in (0..input.size()).step_by(extent * step) {
            for position in &positions {
                sources.extend(line + position * step..line + (position + 1) * step);
            }
        }
        sources
    }
}

impl Operation for Max {
    fn name(&self) -> &'static str {
        "max"
    }

    fn inputs(&self) -> Vec<usize> {
        vec![self.input]
    }

    fn tensor(&self, tensors: &[Tensor]) -> Tensor {
        let input = tensors[self.input];
        Tensor {
            shape: self.shape(input.shape),
            ..input
        }
    }

    fn check(&self, checker: &mut Checker) -> Checked {
        let input = checker.tensor(self.input)?.shape;
        check_axis(self.axis)?;
        within(Quantity::MaximumTaps, self.axis.size)?;
        // Each tap is held as a tensor of its own.
        for _ in 0..self.axis.size {
            checker.shape(self.shape(input))?;
        }
        let (extent, _) = self.extent_and_step(input);
        let reads_input =
            |output| (0..self.axis.size).any(|tap| self.axis.source(output, tap, extent).is_some());
        require((0..self.length).all(reads_input), Rule::MaximumOfPadding)
    }

    fn check_parameters(&self, parameters: &Parameters, _: &[Tensor]) -> Checked {
        require(matches!(parameters, Parameters::None), Rule::WeightsShape)
    }

    fn evaluate(&self, _: &Parameters, tensors: &[Tensor], values: &[Vec<u32>]) -> Vec<u32> {
        let shape = tensors[self.input].shape;
        let mut largest = vec![0; self.shape(shape).size()];
        for tap in 0..self.axis.size {
            for (best, source) in largest.iter_mut().zip(self.sources(shape, tap)) {
                *best = values[self.input][source].max(*best);
            }
        }
        largest
    }
}
