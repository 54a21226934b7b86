//! The windows that slide over tensors.

use minicbor::{Decode, Encode};

use crate::Shape;

/// A window along one axis: tap `k` of output `o` reads position `o·stride + k·dilation − padding`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Axis {
    /// Taps.
    #[n(0)]
    pub size: usize,
    /// Step between outputs.
    #[n(1)]
    pub stride: usize,
    /// Step between taps.
    #[n(2)]
    pub dilation: usize,
    /// Positions before the first; negative to crop. Padding at the end follows from the output's extent.
    #[n(3)]
    pub padding: isize,
}

impl Axis {
    /// `size` adjacent taps, with stride 1 and no padding.
    pub const fn dense(size: usize) -> Self {
        Self {
            size,
            stride: 1,
            dilation: 1,
            padding: 0,
        }
    }

    /// The position that `tap` of `output` reads, unless it lies outside `0..extent`.
    #[inline]
    pub fn source(self, output: usize, tap: usize, extent: usize) -> Option<usize> {
        (output * self.stride + tap * self.dilation)
            .checked_add_signed(-self.padding)
            .filter(|&position| position < extent)
    }
}

/// A window over rows and columns. Taps outside the input read zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Window {
    /// The vertical axis.
    #[n(0)]
    pub rows: Axis,
    /// The horizontal axis.
    #[n(1)]
    pub columns: Axis,
}

impl Window {
    /// An unpadded window of adjacent taps with stride 1. Over a whole plane it is a dense layer.
    pub const fn dense(height: usize, width: usize) -> Self {
        Self {
            rows: Axis::dense(height),
            columns: Axis::dense(width),
        }
    }

    /// Taps in the window.
    pub const fn taps(self) -> usize {
        self.rows.size * self.columns.size
    }
}

/// Sums over a window of each channel: average pooling, with the divisor left to the weights.
///
/// Output `(y, x)` is multiplied by `row_factors[y] · column_factors[x]`, which evens out windows
/// that the edge cuts short. The two lengths are the extent of the output.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Pool {
    /// The window that is summed.
    #[n(0)]
    pub window: Window,
    /// A public multiplier for each output row.
    #[n(1)]
    pub row_factors: Vec<u8>,
    /// A public multiplier for each output column.
    #[n(2)]
    pub column_factors: Vec<u8>,
}

impl Pool {
    /// The shape that pooling gives.
    pub fn shape(&self, input: Shape) -> Shape {
        Shape::new(
            input.channels,
            self.row_factors.len(),
            self.column_factors.len(),
        )
    }

    /// The most that pooling can multiply a value by.
    pub fn gain(&self) -> u64 {
        let largest = |factors: &[u8]| u64::from(factors.iter().copied().max().unwrap_or(0));
        self.window.taps() as u64 * largest(&self.row_factors) * largest(&self.column_factors)
    }

    /// Pools whole channels of `input`'s height and width, modulo 2^32.
    pub fn apply(&self, input: Shape, values: &[u32]) -> Vec<u32> {
        let channels = values.len() / input.area();
        let mut pooled = vec![0u32; channels * self.shape(input).area()];
        self.for_each_tap(input, channels, |to, from, factor| {
            pooled[to] = pooled[to].wrapping_add(values[from].wrapping_mul(factor.into()));
        });
        pooled
    }

    /// Visits each tap over so many `channels`, with its index in the result, its index in the input
    /// and its factor.
    pub fn for_each_tap(
        &self,
        input: Shape,
        channels: usize,
        mut visit: impl FnMut(usize, usize, u16),
    ) {
        let Window { rows, columns } = self.window;
        let sources = |axis: Axis, outputs: usize, extent: usize| {
            let of_output = |output| {
                let mut inside = (0..axis.size).filter_map(|tap| axis.source(output, tap, extent));
                let first = inside.next();
                let last = inside.next_back().or(first);
                let span = first
                    .zip(last)
                    .map_or(0..0, |(first, last)| first..last + 1);
                span.step_by(axis.dilation)
            };
            Vec::from_iter((0..outputs).map(of_output))
        };
        let rows = sources(rows, self.row_factors.len(), input.height);
        let columns = sources(columns, self.column_factors.len(), input.width);
        let mut to = 0;
        for channel in 0..channels {
            for (rows, &row_factor) in rows.iter().zip(&self.row_factors) {
                for (columns, &column_factor) in columns.iter().zip(&self.column_factors) {
                    let factor = u16::from(row_factor) * u16::from(column_factor);
                    for row in rows.clone() {
                        let start = (channel * input.height + row) * input.width;
                        for column in columns.clone() {
                            visit(to, start + column, factor);
                        }
                    }
                    to += 1;
                }
            }
        }
    }
}
