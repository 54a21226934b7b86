//! The public half of a model: its graph, shapes and bit widths.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Head, Max, Pool, Shape, Window};

/// Everything about a model that a client learns.
///
/// Tensor 0 is the image, and tensor `i + 1` is the result of `ops[i]`. All hold unsigned values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// What the model is fed.
    pub input: Input,
    /// The operations, each reading earlier tensors only.
    pub ops: Vec<Op>,
    /// The logits, and how they are read.
    pub output: Output,
    /// Whether `circuit` may round sums before it clamps them, so that a value can be off by one.
    pub approximate: bool,
}

/// How a scan becomes the 8-bit pixels of tensor 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    /// One channel for grey, or three for red, green and blue.
    pub shape: Shape,
    /// Scale the short side to this and crop the centre. Without it, the scan is scaled to `shape`.
    pub short_side: Option<usize>,
    /// The filter for scaling.
    pub filter: Filter,
}

/// A resampling filter, as PIL defines it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Filter {
    /// The default of torchvision.
    #[default]
    Bilinear,
    /// The default of PIL and timm.
    Bicubic,
}

/// An operation that makes one tensor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Op {
    /// A linear stage, rescaled and saturated.
    Clamp(Clamp),
    /// A sliding maximum.
    Max(Max),
    /// Any function of one value.
    Table(Table),
}

/// `min(max(sum >> shift, 0), 2^bits)`: ReLU and rescaling in one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clamp {
    /// The linear stage.
    pub sum: Sum,
    /// Low bits to drop. The shift floors, so rounding belongs in the bias.
    pub shift: u32,
    /// The result lies in `0..=2^bits`. At least two bits of the sum stand above these.
    pub bits: u32,
}

impl Clamp {
    /// The sums that the protocols clamp exactly; the weights must allow no others.
    pub fn sum_range(&self) -> Range<i64> {
        let Range { start, end } = self.sum.range();
        start + (1 << (self.shift + self.bits))..end
    }
}

/// A lookup in a secret table, with one entry for each value from 0 to the input's largest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    /// The tensor that is read.
    pub input: usize,
    /// Entries lie in `0..=2^bits`.
    pub bits: u32,
}

/// A linear stage: a bias plus any number of convolutions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sum {
    /// The shape of the result.
    pub shape: Shape,
    /// The convolutions. A residual addition or a concatenation is one more term.
    pub terms: Vec<Term>,
    /// The two's-complement width that holds the result for every input.
    pub bits: u32,
    /// No output channel's weights have a Euclidean norm above `2^norm_bits`.
    pub norm_bits: u32,
}

impl Sum {
    /// The values that [`Sum::bits`] can hold.
    pub fn range(&self) -> Range<i64> {
        -(1 << (self.bits - 1))..1 << (self.bits - 1)
    }

    /// Multiply-adds in one query, those on padding included.
    pub fn products(&self) -> usize {
        self.terms.iter().map(Term::weights).sum::<usize>() * self.shape.area()
    }
}

/// One convolution within a [`Sum`]. Its weights lie as `[output][input of its group][row][column]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Term {
    /// The tensor that is read.
    pub input: usize,
    /// The channels of it that are read.
    pub channels: Range<usize>,
    /// Pooling before the convolution, which is free in both protocols.
    pub pool: Option<Pool>,
    /// The kernel's geometry.
    pub window: Window,
    /// Equal parts of `channels`, each feeding its own part of `outputs`.
    pub groups: usize,
    /// The channels of the sum that this term adds to.
    pub outputs: Range<usize>,
}

impl Term {
    /// Input channels in one group.
    pub fn group_inputs(&self) -> usize {
        self.channels.len() / self.groups
    }

    /// Output channels in one group.
    pub fn group_outputs(&self) -> usize {
        self.outputs.len() / self.groups
    }

    /// Weights of one output channel.
    pub fn fan_in(&self) -> usize {
        self.group_inputs() * self.window.taps()
    }

    /// Weights of the term.
    pub fn weights(&self) -> usize {
        self.outputs.len() * self.fan_in()
    }

    /// The shape that the kernel slides over: the chosen channels of `input`, pooled.
    pub fn source_shape(&self, input: Shape) -> Shape {
        let chosen = Shape {
            channels: self.channels.len(),
            ..input
        };
        self.pool.as_ref().map_or(chosen, |pool| pool.shape(chosen))
    }

    /// The values that the kernel slides over. It is linear modulo 2^32, so it suits shares too.
    pub fn source(&self, input: Shape, values: &[u32]) -> Vec<u32> {
        let chosen = &values[self.channels.start * input.area()..self.channels.end * input.area()];
        self.pool
            .as_ref()
            .map_or_else(|| chosen.to_vec(), |pool| pool.apply(input, chosen))
    }
}

/// The last linear stage, and the meaning of its values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    /// The logits, in fixed point.
    pub sum: Sum,
    /// A logit is its sum divided by `2^fraction_bits`.
    pub fraction_bits: i32,
    /// How logits become classes.
    pub head: Head,
    /// A name for each class.
    pub labels: Vec<String>,
}

/// What is public about one tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tensor {
    /// Its extent.
    pub shape: Shape,
    /// Its values lie in `0..=largest`.
    pub largest: u32,
}

impl Tensor {
    /// The bits that hold any of its values.
    pub fn width(self) -> u32 {
        u32::BITS - self.largest.leading_zeros()
    }
}

impl Input {
    /// Tensor 0.
    pub fn tensor(&self) -> Tensor {
        Tensor {
            shape: self.shape,
            largest: u8::MAX.into(),
        }
    }
}

impl Op {
    /// The tensor that this operation makes from the `earlier` ones.
    pub fn tensor(&self, earlier: &[Tensor]) -> Tensor {
        match self {
            Op::Clamp(clamp) => Tensor {
                shape: clamp.sum.shape,
                largest: 1 << clamp.bits,
            },
            Op::Max(max) => Tensor {
                shape: max.shape(earlier[max.input].shape),
                ..earlier[max.input]
            },
            Op::Table(table) => Tensor {
                largest: 1 << table.bits,
                ..earlier[table.input]
            },
        }
    }

    /// The tensors that this operation reads.
    pub fn inputs(&self) -> Vec<usize> {
        match self {
            Op::Clamp(clamp) => clamp.sum.terms.iter().map(|term| term.input).collect(),
            Op::Max(Max { input, .. }) | Op::Table(Table { input, .. }) => vec![*input],
        }
    }
}

impl Plan {
    /// Every tensor, the image first.
    pub fn tensors(&self) -> Vec<Tensor> {
        let mut tensors = vec![self.input.tensor()];
        for op in &self.ops {
            tensors.push(op.tensor(&tensors));
        }
        tensors
    }

    /// Every linear stage with the index of its operation; the output's is `ops.len()`.
    pub fn sums(&self) -> impl Iterator<Item = (usize, &Sum)> {
        let clamped = self
            .ops
            .iter()
            .enumerate()
            .filter_map(|(index, op)| match op {
                Op::Clamp(clamp) => Some((index, &clamp.sum)),
                _ => None,
            });
        clamped.chain([(self.ops.len(), &self.output.sum)])
    }

    /// For each tensor, the index of the last operation that reads it; the output's is `ops.len()`.
    pub fn last_readers(&self) -> Vec<usize> {
        let mut last = vec![0; self.ops.len() + 1];
        for (index, op) in self.ops.iter().enumerate() {
            op.inputs()
                .into_iter()
                .for_each(|input| last[input] = index);
        }
        self.output
            .sum
            .terms
            .iter()
            .for_each(|term| last[term.input] = self.ops.len());
        last
    }
}
