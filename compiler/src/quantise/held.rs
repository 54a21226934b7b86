//! The values of one tensor for one image, in no more memory than they need.

/// 1.5 · 2^23, around which floats are one apart. With this added, a float's low bits are the nearest
/// whole number. Unlike a cast, that vectorises.
pub const ROUNDER: f32 = (3u32 << 22) as f32;

pub enum Held {
    Narrow(Vec<u16>),
    /// Whole numbers, which single precision holds exactly.
    Wide(Vec<f32>),
}

impl Held {
    /// If `largest` fits 16 bits, so must each of the `values`.
    pub fn new(values: Vec<f32>, largest: u32) -> Self {
        if largest > u16::MAX.into() {
            return Self::Wide(values);
        }
        debug_assert!(values.iter().all(|&value| value <= u16::MAX.into()));
        let low_bits = |value: &f32| (value + ROUNDER).to_bits() as u16;
        Self::Narrow(values.iter().map(low_bits).collect())
    }

    pub fn values(&self) -> Vec<f32> {
        match self {
            Self::Narrow(values) => values.iter().copied().map(f32::from).collect(),
            Self::Wide(values) => values.clone(),
        }
    }
}
