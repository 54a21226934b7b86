//! The values of one tensor for one image, in no more memory than they need.

/// With this added, a float's low bits are the nearest whole number. Unlike a cast, that vectorises.
pub const ROUNDER: f32 = (3u32 << 22) as f32;

pub enum Held {
    Narrow(Vec<u16>),
    /// Whole numbers, which single precision holds exactly.
    Wide(Vec<f32>),
}

impl Held {
    /// None of the `values` is above `largest`.
    pub fn new(values: Vec<f32>, largest: u32) -> Self {
        match u16::try_from(largest) {
            Ok(_) => Self::Narrow(
                values
                    .iter()
                    .map(|value| (value + ROUNDER).to_bits() as u16)
                    .collect(),
            ),
            Err(_) => Self::Wide(values),
        }
    }

    pub fn values(&self) -> Vec<f32> {
        match self {
            Self::Narrow(values) => values.iter().copied().map(f32::from).collect(),
            Self::Wide(values) => values.clone(),
        }
    }
}
