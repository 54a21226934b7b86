//! An element that the verifier can compute with, but cannot see.

use std::ops::{Add, Mul, Sub};

use super::Field;

/// A public constant, plus public multiples of committed pads.
#[derive(Clone, Default)]
pub struct Secret {
    pub(super) constant: Field,
    /// The number of each pad, and its factor.
    pub(super) pads: Vec<(usize, Field)>,
}

impl From<Field> for Secret {
    fn from(constant: Field) -> Self {
        Self {
            constant,
            pads: Vec::new(),
        }
    }
}

impl<T: Into<Self>> Add<T> for Secret {
    type Output = Self;

    fn add(mut self, other: T) -> Self {
        let other = other.into();
        self.constant += other.constant;
        self.pads.extend(other.pads);
        self
    }
}

impl<T: Into<Self>> Sub<T> for Secret {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        self.add(other.into() * -Field::ONE)
    }
}

impl Mul<Field> for Secret {
    type Output = Self;

    fn mul(mut self, factor: Field) -> Self {
        self.constant = self.constant * factor;
        for (_, own) in &mut self.pads {
            *own = *own * factor;
        }
        self
    }
}
