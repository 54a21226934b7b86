//! Shapes, and the windows that slide over them. Tensors lie channel by channel, then row by row.

use serde::{Deserialize, Serialize};

/// The extent of a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// Planes.
    pub channels: usize,
    /// Rows in a plane.
    pub height: usize,
    /// Values in a row.
    pub width: usize,
}

impl Shape {
    /// A shape from its three extents.
    pub const fn new(channels: usize, height: usize, width: usize) -> Self {
        Self {
            channels,
            height,
            width,
        }
    }

    /// Values in one channel.
    pub const fn area(self) -> usize {
        self.height * self.width
    }

    /// Values in the tensor.
    pub const fn size(self) -> usize {
        self.channels * self.area()
    }
}

/// A window along one axis: tap `k` of output `o` reads position `o·stride + k·dilation − padding`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Axis {
    /// Taps.
    pub size: usize,
    /// Step between outputs.
    pub stride: usize,
    /// Step between taps.
    pub dilation: usize,
    /// Positions before the first; negative to crop. Padding at the end follows from the output's extent.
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    /// The vertical axis.
    pub rows: Axis,
    /// The horizontal axis.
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pool {
    /// The window that is summed.
    pub window: Window,
    /// A public multiplier for each output row.
    pub row_factors: Vec<u8>,
    /// A public multiplier for each output column.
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
        let Window { rows, columns } = self.window;
        let mut pooled = Vec::new();
        for plane in values.chunks_exact(input.area()) {
            for (y, &row_factor) in self.row_factors.iter().enumerate() {
                for (x, &column_factor) in self.column_factors.iter().enumerate() {
                    let mut total = 0u32;
                    for row in (0..rows.size).filter_map(|tap| rows.source(y, tap, input.height)) {
                        for column in
                            (0..columns.size).filter_map(|tap| columns.source(x, tap, input.width))
                        {
                            total = total.wrapping_add(plane[row * input.width + column]);
                        }
                    }
                    pooled
                        .push(total.wrapping_mul(u32::from(row_factor) * u32::from(column_factor)));
                }
            }
        }
        pooled
    }
}

/// One of the three axes of a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dimension {
    /// Across channels, as in maxout.
    Channels,
    /// Down the rows.
    Rows,
    /// Along a row.
    Columns,
}

/// The maximum over a window along one axis. A max-pool is two of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Max {
    /// The tensor that is read.
    pub input: usize,
    /// The axis that the window slides along.
    pub along: Dimension,
    /// The window. Taps outside the input are ignored, and each output needs one inside.
    pub axis: Axis,
    /// The extent of the output along that axis.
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
    pub(crate) fn extent_and_step(&self, input: Shape) -> (usize, usize) {
        match self.along {
            Dimension::Channels => (input.channels, input.area()),
            Dimension::Rows => (input.height, input.width),
            Dimension::Columns => (input.width, 1),
        }
    }

    /// For each output, the index that `tap` reads. A tap outside the input repeats one inside.
    pub fn sources(&self, input: Shape, tap: usize) -> Vec<usize> {
        let (extent, step) = self.extent_and_step(input);
        let positions: Vec<usize> = (0..self.length)
            .filter_map(|output| {
                (tap..self.axis.size)
                    .chain(0..tap)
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
