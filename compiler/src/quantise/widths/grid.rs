//! What the integers of a tensor stand for.

use onn_model::Tensor;

use crate::float::Interval;

/// The real values that the integers of a tensor stand for.
#[derive(Clone)]
pub struct Grid {
    /// For each channel, the values of 0 and of `largest`.
    pub ranges: Vec<Interval>,
    pub largest: u32,
}

impl Grid {
    /// That of an input, whose values stand for themselves.
    pub fn given(input: Tensor) -> Self {
        Self {
            ranges: vec![Interval::up_to(input.largest); input.shape.channels],
            largest: input.largest,
        }
    }

    /// For each channel, the real size of one step.
    pub fn units(&self) -> Vec<f32> {
        self.ranges
            .iter()
            .map(|range| range.width() / self.largest as f32)
            .collect()
    }

    /// What a whole tensor of `steps` stands for.
    pub fn real_values(&self, steps: &[f32]) -> Vec<f32> {
        let planes = steps.chunks(steps.len() / self.ranges.len());
        let mut values = Vec::with_capacity(steps.len());
        for ((plane, range), unit) in planes.zip(&self.ranges).zip(self.units()) {
            values.extend(plane.iter().map(|step| range.low + step * unit));
        }
        values
    }
}
