//! Simulates the clamps of an approximate model, which round up or down at random.

use onn_model::Model;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

/// What is added to the sums of one stage, for one image.
pub struct Dither(ChaCha8Rng);

impl Dither {
    /// The seed only makes compiling repeatable; nothing secret comes from it.
    pub fn new(image: usize, stage: usize) -> Self {
        debug_assert!(
            u32::try_from(stage).is_ok(),
            "a stage has the seed's low half"
        );
        let seed = ((image as u64) << 32) | stage as u64;
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    /// For a sum that loses `shift` bits: uniform over one step, less half a step, as in `layered`.
    pub fn next(&mut self, shift: u32) -> i64 {
        let step = 1 << shift;
        self.0.random_range(0..step) - step / 2
    }
}

/// The fixed-point logits that a query could give for the `image` of this number.
pub fn evaluate(model: &Model, pixels: &[u8], image: usize) -> Vec<i32> {
    if !model.plan().approximate {
        return model.evaluate(pixels);
    }
    let mut dither = Dither::new(image, model.plan().ops.len());
    model.evaluate_dithered(pixels, |shift| dither.next(shift))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_has_no_bias_and_a_variance_of_a_sixth() {
        let mut dither = Dither::new(0, 0);
        let errors: Vec<f64> = (0..64_000)
            .map(|sum: i64| ((sum + 32 + dither.next(6)) >> 6) as f64 - sum as f64 / 64.0)
            .collect();
        let mean = |power| errors.iter().map(|error| error.powi(power)).sum::<f64>() / 64_000.0;
        assert!(errors.iter().all(|error| error.abs() < 1.0));
        assert!(mean(1).abs() < 0.01 && (mean(2) - 1.0 / 6.0).abs() < 0.01);
    }
}
