//! How a sample becomes the integer tensors that a model reads.
//!
//! An [`Input`] is public, and part of a model's plan. With the feature `readers`, `sample` reads the
//! files that labs have. Calibration, the reference and the client all come through here, so they see
//! the same values.

#[cfg(feature = "readers")]
mod find;
mod image;
#[cfg(feature = "readers")]
mod quote;
pub mod row;
#[cfg(feature = "readers")]
pub mod sample;
#[cfg(feature = "readers")]
pub mod scan;
#[cfg(feature = "readers")]
pub mod table;
mod tensor;
pub mod text;
#[cfg(feature = "readers")]
mod unicode;

use minicbor::{Decode, Encode};

pub use self::image::{Depth, Display, Filter, Image, InvalidDepth, InvalidImage, Stretch, Window};
pub use self::row::Row;
pub use self::tensor::{MAX_SIDE, Shape, Tensor};
pub use self::text::Text;

/// One of a model's inputs. A *sample* is the values of all of them, one input after another.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub enum Input {
    /// The 8-bit pixels of a scan.
    #[n(0)]
    Image(#[n(0)] Image),
    /// Values that a program supplies as they are.
    #[n(1)]
    Integers(#[n(0)] Tensor),
    /// A row of a table.
    #[n(2)]
    Row(#[n(0)] Row),
    /// The tokens of a text.
    #[n(3)]
    Text(#[n(0)] Text),
}

impl Input {
    /// What the model reads.
    pub fn tensors(&self) -> Vec<Tensor> {
        match self {
            Self::Image(image) => vec![Tensor {
                shape: image.shape,
                largest: u8::MAX.into(),
            }],
            Self::Integers(tensor) => vec![*tensor],
            Self::Text(text) => text.tensors().into(),
            Self::Row(row) => row.layout().tensors().map(|(_, tensor)| tensor).collect(),
        }
    }
}

/// Such as "28x28 grey".
impl std::fmt::Display for Input {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Image(image) => image.fmt(f),
            Self::Row(row) => row.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::Integers(tensor) => {
                write!(
                    f,
                    "{} integers up to {}",
                    tensor.shape.size(),
                    tensor.largest
                )
            }
        }
    }
}
