//! Keeps a text's padding out of calibration.
//!
//! Most places of most texts are padding, which no answer depends on. While a network is measured,
//! each of them repeats a token's values, so that every statistic is one of tokens.

use super::{Mask, Network};

/// So many samples show whether the answers depend on the padding.
const TRIED: usize = 4;
/// Single precision moves a logit by less than this share of the largest.
const TOLERANCE: f32 = 1e-4;

impl Network {
    /// Sets [`Network::repeats_tokens`], unless that changes the logits of the shortest `samples`.
    pub fn leave_out_padding(&mut self, samples: &[Vec<u8>]) {
        let length = |sample: &&Vec<u8>| {
            let flags = self.split_sample(sample)[Mask::INPUT].iter();
            flags.map(|&flag| usize::from(flag)).sum::<usize>()
        };
        let mut shortest = Vec::from_iter(samples);
        shortest.sort_by_key(length);
        let mut logits_if = |repeats_tokens| {
            self.repeats_tokens = repeats_tokens;
            let logits = |sample: &&Vec<u8>| self.run(sample).logits().to_vec();
            Vec::from_iter(shortest.iter().take(TRIED).flat_map(logits))
        };
        let plain = logits_if(false);
        let repeated = logits_if(true);
        let largest = plain.iter().map(|logit| logit.abs()).fold(0.0, f32::max);
        self.repeats_tokens = plain
            .iter()
            .zip(repeated)
            .all(|(one, other)| (one - other).abs() <= TOLERANCE * largest);
    }

    /// In the `sums` of the layer at `index`, replaces the padding by the tokens that the `flags` mark.
    pub fn repeat_tokens(&self, index: usize, flags: &[f32], sums: &mut [f32]) {
        let layer = &self.layers[index];
        // A product with the mask has zeros there, which are then summed.
        let is_zeroed = layer.mask().is_none() && layer.step.inputs().contains(&Mask::INPUT);
        if layer.shape.area() != flags.len() || is_zeroed {
            return;
        }
        let (tokens, padding): (Vec<usize>, Vec<usize>) =
            (0..flags.len()).partition(|&place| flags[place] != 0.0);
        for plane in sums.chunks_mut(flags.len()) {
            for (&place, &token) in padding.iter().zip(tokens.iter().cycle()) {
                plane[place] = plane[token];
            }
        }
    }
}
