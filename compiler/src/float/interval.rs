//! Intervals of reals.

use std::ops::{Add, Mul};

/// The reals from `low` to `high`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f32,
    pub high: f32,
}

impl Interval {
    pub const ALL: Self = Self::new(f32::NEG_INFINITY, f32::INFINITY);
    pub const EMPTY: Self = Self::new(f32::INFINITY, f32::NEG_INFINITY);
    pub const PIXELS: Self = Self::new(0.0, u8::MAX as f32);

    pub const fn point(value: f32) -> Self {
        Self::new(value, value)
    }

    /// What an input with that `largest` value can hold.
    pub const fn up_to(largest: u32) -> Self {
        Self::new(0.0, largest as f32)
    }

    pub const fn new(low: f32, high: f32) -> Self {
        Self { low, high }
    }

    /// The least interval that holds `values`.
    pub fn around(values: &[f32]) -> Self {
        values
            .iter()
            .fold(Self::EMPTY, |hull, &value| hull.join(Self::point(value)))
    }

    pub fn join(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn width(self) -> f32 {
        self.high - self.low
    }

    pub fn clamp(self, value: f32) -> f32 {
        value.max(self.low).min(self.high)
    }

    pub fn holds(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    pub fn surrounds(self, value: f32) -> bool {
        self.low < value && value < self.high
    }

    /// Of so many equal `steps` from its low end, the one nearest to zero.
    pub fn zero(self, steps: u32) -> u32 {
        ((-self.low / self.width() * steps as f32).round() as u32).min(steps)
    }

    /// Moved as little as makes that one exactly zero.
    pub fn with_step_at_zero(self, steps: u32) -> Self {
        let zero = self.zero(steps);
        let unit = self.width() / steps as f32;
        Self::new(-(zero as f32) * unit, (steps - zero) as f32 * unit)
    }

    /// This interval, grown to at least `width` as evenly as `bounds` allow.
    pub fn widened(self, width: f32, bounds: Self) -> Self {
        if width <= self.width() {
            return self;
        }
        let low = (self.low - (width - self.width()) / 2.0)
            .min(bounds.high - width)
            .max(bounds.low);
        Self::new(low, (low + width).min(bounds.high))
    }
}

impl Add for Interval {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.low + other.low, self.high + other.high)
    }
}

impl Mul<f32> for Interval {
    type Output = Self;

    fn mul(self, factor: f32) -> Self {
        // Zero times an open end is zero.
        if factor == 0.0 {
            Self::point(0.0)
        } else {
            Self::around(&[self.low * factor, self.high * factor])
        }
    }
}
