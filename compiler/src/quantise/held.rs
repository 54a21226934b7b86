//! The values of one tensor for one image, in no more memory than they need.

pub enum Held {
    Narrow(Vec<u16>),
    /// Whole numbers, which single precision holds exactly.
    Wide(Vec<f32>),
}

impl Held {
    /// None of the `values` is above `largest`.
    pub fn new(values: Vec<f32>, largest: u32) -> Self {
        match u16::try_from(largest) {
            Ok(_) => Self::Narrow(values.into_iter().map(|value| value as u16).collect()),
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
