//! The float network: the operations of a plan, with real weights and no rounding.

mod convolution;
mod crop;
mod curve;
mod fold;
mod interval;
mod logarithm;
mod mask;
mod padding;
mod polyline;
mod product;
mod rewrite;
mod run;
mod size;
mod steep;
mod tail;
mod vector;

use onn_model::{Gather, Head, Max, Product, Shape, Tensor};

pub use convolution::{Convolution, pool_gain, pooled};
pub use curve::{Binary, Curve, Scaled};
pub use interval::Interval;
pub use mask::{MASKED, Mask};
pub use polyline::Polyline;
pub use product::{coordinates, factor_line, scatter};
pub use run::{Trace, maximum};
pub use tail::{Norm, TailStep, after_tail};
pub use vector::{add_scaled, dot, total};

/// Tensor 0 is the first input, and tensor `i + 1` is the result of `layers[i]`. The last
/// layer is an unbounded clamp, and gives the logits.
#[derive(Clone)]
pub struct Network {
    pub input: Tensor,
    pub layers: Vec<Layer>,
    pub head: Head,
    /// Whether it reads a text, and its padding is [left out](Self::leave_out_padding) as it runs.
    pub repeats_tokens: bool,
}

#[derive(Clone)]
pub struct Layer {
    /// The ONNX node that it ends in.
    pub name: String,
    pub shape: Shape,
    pub step: Step,
}

#[derive(Clone)]
pub enum Step {
    /// A further input, with its largest value. These layers come first, so tensors have the numbers
    /// that they have in a plan.
    Input(u32),
    /// A linear stage, cut off at each channel's bounds.
    Clamp(Linear, Vec<Interval>),
    Max(Max),
    /// A function of the given tensor, which is an unbounded clamp that nothing else reads.
    Table(usize, Curve),
    /// Its padding is a real 0, for which a plan's stands in only where a linear stage reads it.
    Gather(Gather),
}

#[derive(Clone)]
pub struct Linear {
    pub convolutions: Vec<Convolution>,
    /// One for each value of the result.
    pub bias: Vec<f32>,
    /// A stage that has one has no convolutions and no bounds, and no table reads it.
    pub product: Option<Product>,
    /// A stage that has one has no bounds.
    pub mask: Option<Mask>,
}

impl Linear {
    pub fn new(convolutions: Vec<Convolution>, bias: Vec<f32>) -> Self {
        Self {
            convolutions,
            bias,
            product: None,
            mask: None,
        }
    }

    /// Whether it only looks inputs up.
    pub fn is_look_up(&self) -> bool {
        self.convolutions
            .first()
            .is_some_and(|own| own.term.is_look_up)
    }
}

impl Step {
    /// The tensors that this step reads.
    pub fn inputs(&self) -> Vec<usize> {
        let mut inputs = match self {
            Step::Clamp(linear, _) => {
                let factors = linear.product.iter().flat_map(|product| &product.factors);
                linear
                    .convolutions
                    .iter()
                    .map(|own| own.term.input)
                    .chain(factors.map(|factor| factor.input))
                    .chain(linear.mask.as_ref().map(|_| Mask::INPUT))
                    .collect()
            }
            Step::Max(Max { input, .. })
            | Step::Table(input, _)
            | Step::Gather(Gather { input, .. }) => vec![*input],
            Step::Input(_) => Vec::new(),
        };
        inputs.sort_unstable();
        inputs.dedup();
        inputs
    }
}

impl Network {
    pub fn shape(&self, tensor: usize) -> Shape {
        tensor
            .checked_sub(1)
            .map_or(self.input.shape, |layer| self.layers[layer].shape)
    }

    pub fn inputs(&self) -> Vec<Tensor> {
        let further = self.layers.iter().map_while(|layer| match layer.step {
            Step::Input(largest) => Some(Tensor {
                shape: layer.shape,
                largest,
            }),
            _ => None,
        });
        [self.input].into_iter().chain(further).collect()
    }

    /// Each input's part of a sample.
    pub fn split_sample<'a, T>(&self, mut sample: &'a [T]) -> Vec<&'a [T]> {
        let inputs = self.inputs().into_iter();
        inputs
            .filter_map(|input| sample.split_off(..input.shape.size()))
            .collect()
    }

    pub fn has_tables(&self) -> bool {
        self.layers
            .iter()
            .any(|layer| matches!(layer.step, Step::Table(..)))
    }

    pub fn has_products(&self) -> bool {
        self.layers.iter().any(|layer| layer.product().is_some())
    }

    pub fn logits(&self) -> usize {
        self.shape(self.layers.len()).size()
    }

    /// For each tensor, the layers that read it.
    pub fn readers(&self) -> Vec<Vec<usize>> {
        let mut readers = vec![Vec::new(); self.layers.len() + 1];
        for (index, layer) in self.layers.iter().enumerate() {
            for input in layer.step.inputs() {
                readers[input].push(index);
            }
        }
        readers
    }

    /// For each tensor, whether its channels reach the logits unmixed, so that each is a class's own.
    pub fn class_tensors(&self) -> Vec<bool> {
        let mut are_classes = vec![false; self.layers.len() + 1];
        are_classes[self.layers.len()] = true;
        for (index, layer) in self.layers.iter().enumerate().rev() {
            if !are_classes[index + 1] {
                continue;
            }
            match &layer.step {
                Step::Clamp(linear, _) => {
                    for convolution in &linear.convolutions {
                        are_classes[convolution.term.input] |= !convolution.mixes_channels();
                    }
                }
                Step::Max(Max { input, .. })
                | Step::Table(input, _)
                | Step::Gather(Gather { input, .. }) => are_classes[*input] = true,
                Step::Input(_) => {}
            }
        }
        are_classes
    }
}

impl Layer {
    pub fn product(&self) -> Option<&Product> {
        match &self.step {
            Step::Clamp(linear, _) => linear.product.as_ref(),
            _ => None,
        }
    }

    pub fn mask(&self) -> Option<&Mask> {
        match &self.step {
            Step::Clamp(linear, _) => linear.mask.as_ref(),
            _ => None,
        }
    }

    /// Multiply-adds for one image.
    pub fn products(&self) -> usize {
        let inputs = self.step.inputs().into_iter();
        let with_weights: usize = inputs.map(|input| self.products_with(input)).sum();
        with_weights + self.product().map_or(0, |product| product.sizes.products())
    }

    /// Those of weights with one `tensor`.
    pub fn products_with(&self, tensor: usize) -> usize {
        match &self.step {
            Step::Clamp(linear, _) => linear
                .convolutions
                .iter()
                .filter(|convolution| convolution.term.input == tensor)
                .map(|convolution| convolution.weights.len() * self.shape.area())
                .sum(),
            _ => 0,
        }
    }
}
