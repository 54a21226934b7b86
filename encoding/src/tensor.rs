//! Tensors of unsigned integers, which lie channel by channel and then row by row.

use minicbor::{Decode, Encode};

/// The longest side of a tensor.
pub const MAX_SIDE: usize = 1 << 16;

/// The extent of a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Shape {
    /// Planes.
    #[n(0)]
    pub channels: usize,
    /// Rows in a plane.
    #[n(1)]
    pub height: usize,
    /// Values in a row.
    #[n(2)]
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

/// What is public about one tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Tensor {
    /// Its extent.
    #[n(0)]
    pub shape: Shape,
    /// Its values lie in `0..=largest`.
    #[n(1)]
    pub largest: u32,
}

impl Tensor {
    /// The bits that hold any of its values.
    pub fn width(self) -> u32 {
        u32::BITS - self.largest.leading_zeros()
    }
}
