//! A padding mask on a stage: wherever it reads 0, the stage gives the least value that it can hold.

use onn_model::{Text, View};

/// A masked sum in a [`Trace`](super::Trace), which no statistic counts.
pub const MASKED: f32 = f32::MIN;
/// A masked value is no greater than this, whose exponential adds nothing to 1.
const CEILING: f32 = -40.0;

/// For each value of a stage, its place in the text's mask.
#[derive(Clone)]
pub struct Mask(pub View);

impl Mask {
    /// The tensor that it reads. A text is a network's only input.
    pub const INPUT: usize = Text::MASK;

    /// Puts `replacement` in each place of `values` that is masked by the `flags` of that tensor.
    pub fn fill(&self, flags: &[f32], values: &mut [f32], replacement: f32) {
        for (value, flag) in values.iter_mut().zip(self.0.apply(flags)) {
            *value = if flag == 0.0 { replacement } else { *value };
        }
    }

    /// Masks a stage's `sums`, and its `values`. Those stay of a usual size, as an integer model's do.
    pub fn apply(&self, flags: &[f32], sums: &mut [f32], values: &mut [f32]) {
        let least = values.iter().copied().fold(CEILING, f32::min);
        self.fill(flags, values, least);
        self.fill(flags, sums, MASKED);
    }
}
