//! The secret half of a model.

use minicbor::{Decode, Encode};
use zeroize::{Zeroize, ZeroizeOnDrop};

use crate::Coefficients;

/// What only the model's owner knows.
#[derive(Clone, Encode, Decode, Zeroize, ZeroizeOnDrop)]
pub struct Weights {
    /// One entry for each operation of the plan, then one for its output.
    #[n(0)]
    pub stages: Vec<Parameters>,
    /// Uniformly random. The secrets of the hint derive from it.
    #[n(1)]
    pub seed: [u8; 32],
}

/// The secrets of one operation.
#[derive(Clone, Encode, Decode, Zeroize)]
pub enum Parameters {
    /// Of a clamp or the output.
    #[n(0)]
    Sum(#[n(0)] Coefficients),
    /// Of a maximum or a gather.
    #[n(1)]
    None,
    /// The entries of a table.
    #[n(2)]
    Table(#[n(0)] Vec<u32>),
}

impl Parameters {
    /// The coefficients, where the operation is linear.
    pub fn coefficients(&self) -> Option<&Coefficients> {
        match self {
            Parameters::Sum(coefficients) => Some(coefficients),
            _ => None,
        }
    }

    /// The entries, where the operation is a table.
    pub fn entries(&self) -> Option<&[u32]> {
        match self {
            Parameters::Table(entries) => Some(entries),
            _ => None,
        }
    }
}
