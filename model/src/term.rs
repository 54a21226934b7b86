//! One convolution within a sum, as a matrix product with its unrolled input (im2col).

use std::ops::Range;

use minicbor::{Decode, Encode};
use ndarray::LinalgScalar;

use crate::validate::{Checked, Checker, Quantity, Rule, check_window, require, within};
use crate::{Axis, Pool, Shape, Window, is_false, matrix};

/// About so many output positions are unrolled at a time.
const TILE_POSITIONS: usize = 512;

/// One convolution within a [`Sum`](crate::Sum). Its weights lie as `[output][input of its group][row][column]`.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Term {
    /// The tensor that is read.
    #[n(0)]
    pub input: usize,
    /// The channels of it that are read.
    #[n(1)]
    pub channels: Range<usize>,
    /// Pooling before the convolution, which is free in both protocols.
    #[n(2)]
    pub pool: Option<Pool>,
    /// The kernel's geometry.
    #[n(3)]
    pub window: Window,
    /// Equal parts of `channels`, each feeding its own part of `outputs`.
    #[n(4)]
    pub groups: usize,
    /// The channels of the sum that this term adds to.
    #[n(5)]
    pub outputs: Range<usize>,
    /// Whether it reads one-hot rows in place of its tensor, which must be an input. That holds an
    /// index for each position, with a channel for each byte, and `channels` are the indices.
    #[cbor(n(6), skip_if = "is_false")]
    pub is_look_up: bool,
}

impl Term {
    /// From each of some `channels` to each of so many `outputs`, at every position by itself.
    pub fn dense(input: usize, channels: Range<usize>, outputs: usize) -> Self {
        Self {
            input,
            channels,
            pool: None,
            window: Window::dense(1, 1),
            groups: 1,
            outputs: 0..outputs,
            is_look_up: false,
        }
    }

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

    /// The values that the kernel slides over. But for a look-up's, they are linear modulo 2^32, so
    /// this suits shares too.
    pub fn source(&self, input: Shape, values: &[u32]) -> Vec<u32> {
        if self.is_look_up {
            return self.one_hot(input, values);
        }
        let chosen = &values[self.channels.start * input.area()..self.channels.end * input.area()];
        self.pool
            .as_ref()
            .map_or_else(|| chosen.to_vec(), |pool| pool.apply(input, chosen))
    }

    /// Adds one group's convolution to its `totals`, whose planes are those of `output`.
    /// The group's `source` has planes of the given `shape`.
    pub fn convolve_group<T: LinalgScalar>(
        &self,
        kernel: &[T],
        shape: Shape,
        source: &[T],
        output: Shape,
        totals: &mut [T],
    ) {
        let kernel = matrix::view(kernel, self.fan_in());
        let keeps_planes = (shape.height, shape.width) == (output.height, output.width);
        if self.window == Window::dense(1, 1) && keeps_planes {
            // The source is its own unrolled matrix.
            let columns = matrix::view(source, output.area());
            return matrix::multiply_add(kernel, columns, totals, output.area());
        }
        let mut unrolled = Vec::new();
        for rows in Self::tiles(output) {
            self.unroll(shape, source, output.width, rows.clone(), &mut unrolled);
            let columns = matrix::view(&unrolled, rows.len() * output.width);
            let totals = &mut totals[rows.start * output.width..];
            matrix::multiply_add(kernel, columns, totals, output.area());
        }
    }

    /// The runs of an `output`'s rows that are unrolled together.
    pub fn tiles(output: Shape) -> impl Iterator<Item = Range<usize>> {
        let rows = TILE_POSITIONS.div_ceil(output.width);
        (0..output.height)
            .step_by(rows)
            .map(move |first| first..output.height.min(first + rows))
    }

    /// Lays out one group's `source` with a row for each weight, and a column for each position in
    /// these `rows` of an output that is `width` wide.
    pub fn unroll<T: LinalgScalar>(
        &self,
        shape: Shape,
        source: &[T],
        width: usize,
        rows: impl ExactSizeIterator<Item = usize> + Clone,
        unrolled: &mut Vec<T>,
    ) {
        unrolled.clear();
        unrolled.resize(self.fan_in() * rows.len() * width, T::zero());
        let stride = self.window.columns.stride;
        self.for_each_run(shape, width, rows, |run, first| {
            if stride == 1 {
                unrolled[run.clone()].copy_from_slice(&source[first..][..run.len()]);
            } else {
                for (step, value) in unrolled[run].iter_mut().enumerate() {
                    *value = source[first + step * stride];
                }
            }
        });
    }

    /// Visits each run of the unrolled matrix that is not padding, with its first index in the source.
    pub fn for_each_run(
        &self,
        shape: Shape,
        width: usize,
        rows: impl Iterator<Item = usize> + Clone,
        mut visit: impl FnMut(Range<usize>, usize),
    ) {
        let window = self.window;
        let spans: Vec<_> = (0..window.columns.size)
            .map(|tap| span(window.columns, tap, width, shape.width))
            .collect();
        let mut start = 0;
        for channel in 0..self.group_inputs() {
            for row_tap in 0..window.rows.size {
                for span in &spans {
                    for y in rows.clone() {
                        if let Some(row) = window.rows.source(y, row_tap, shape.height)
                            && let Some((places, column)) = span
                        {
                            let first = (channel * shape.height + row) * shape.width + column;
                            visit(start + places.start..start + places.end, first);
                        }
                        start += width;
                    }
                }
            }
        }
    }

    pub(crate) fn check(&self, output: Shape, checker: &mut Checker) -> Checked {
        let input = checker.tensor(self.input)?.shape;
        let splits = |channels: &Range<usize>, extent| {
            !channels.is_empty()
                && channels.end <= extent
                && channels.len().is_multiple_of(self.groups)
        };
        let channels = if self.is_look_up {
            self.check_look_up(output, checker)?;
            self.channels.end
        } else {
            input.channels
        };
        require(
            splits(&self.channels, channels) && splits(&self.outputs, output.channels),
            Rule::Channels,
        )?;
        check_window(self.window)?;
        let Window { rows, columns } = self.window;
        let axis_taps = rows.size * output.height + columns.size * output.width;
        checker.count(Quantity::AxisTaps, axis_taps)?;
        checker.count(Quantity::Reads, self.channels.len() * input.area())?;
        if let Some(pool) = &self.pool {
            check_window(pool.window)?;
            // With no gain, the range of the sum would put no bound on the weights.
            require(pool.gain() > 0, Rule::PoolWithoutGain)?;
            within(Quantity::PoolGain, pool.gain() as usize)?;
            let pooled = self.source_shape(input);
            checker.shape(pooled)?;
            checker.count(Quantity::Reads, pool.window.taps() * pooled.size())?;
        }
        let weights = self.fan_in().saturating_mul(self.outputs.len());
        checker.count(Quantity::Weights, weights)?;
        checker.count(Quantity::Products, weights * output.area())
    }
}

/// The outputs whose `tap` lies within the input, and the position that the first of them reads.
fn span(axis: Axis, tap: usize, length: usize, extent: usize) -> Option<(Range<usize>, usize)> {
    let mut inside =
        (0..length).filter_map(|output| Some((output, axis.source(output, tap, extent)?)));
    let (first, position) = inside.next()?;
    let last = inside.next_back().map_or(first, |(last, _)| last);
    Some((first..last + 1, position))
}
