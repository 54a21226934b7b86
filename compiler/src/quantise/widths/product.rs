//! The widths of a product's stage. It has no weights, so its units follow from those of its factors.

use onn_model::{Product, Tensor, Zeros, limits};

use super::{Choice, Chooser, Grid};
use crate::float::Interval;

impl Chooser<'_> {
    /// For each channel of the product at `index`, the real size of one unit of its sum.
    pub fn product_units(self, index: usize, product: &Product, grids: &[Grid]) -> Vec<f32> {
        let [left, right] = product
            .factors
            .each_ref()
            .map(|factor| grids[factor.input].units());
        let origins = self.survey.stages[index].ties.origins.iter();
        origins
            .map(|&[one, other]| left[one] * right[other])
            .collect()
    }

    pub(super) fn product(
        self,
        index: usize,
        product: &Product,
        bias: &[f32],
        grids: &[Grid],
    ) -> Option<Choice> {
        let stage = &self.survey.stages[index];
        let price = &self.prices[index];
        let units = self.product_units(index, product, grids);
        let band = units.len() / stage.ranges.len();
        let worst = self.worst_product(product, grids);
        let biases: Vec<Interval> = bias
            .chunks(bias.len() / units.len())
            .map(Interval::around)
            .collect();
        // With `is_halved`, the span is half of what is wanted. That is for where no sum holds the whole.
        let choose = |bits: u32, is_halved: bool| {
            let steps = 1u32 << bits;
            // The survey has ranges only up to the widest value.
            let surveyed_bits = bits.min(limits::VALUE_BITS) as usize;
            let wanted = |channel: usize| {
                let range = stage.ranges[channel / band][surveyed_bits];
                let worst = worst * units[channel] + biases[channel];
                let range = self.with_headroom(range, worst, Interval::ALL);
                Interval::new(worst.clamp(range.low), worst.clamp(range.high))
            };
            let mut ranges: Vec<Interval> = (0..units.len()).map(wanted).collect();
            stage
                .ties
                .share(&mut ranges, &vec![Interval::ALL; units.len()]);
            let widest = ranges
                .iter()
                .zip(&units)
                .map(|(range, unit)| range.width() / unit)
                .fold(0.0, f32::max);
            let shift = (widest / steps as f32).log2().ceil() - f32::from(is_halved);
            let shift = shift.clamp(0.0, 32.0) as i32;
            let span = steps as f32 * (shift as f32).exp2();

            let mut half_range = 0.0f32;
            let mut variance = 0.0;
            for (channel, (range, unit)) in ranges.iter_mut().zip(&units).enumerate() {
                let low = if product.is_square() {
                    range.low
                } else {
                    (range.low + range.high - span * unit) / 2.0
                };
                *range = Interval::new(low, low + span * unit);
                let sums = worst + (biases[channel] + Interval::point(-low)) * unit.recip();
                let sums = self.with_mask(index, sums, span);
                // A step covers the rounding offset and the move to a zero.
                half_range = half_range.max((span - sums.low).max(sums.high) + span / steps as f32);
                let step = f64::from(range.width()) / f64::from(steps);
                let cut = if is_halved {
                    stage.histograms[channel / band].cut_error(*range)
                } else {
                    0.0
                };
                variance += f64::from(stage.gains[channel]) * (step * step * self.rounding() + cut);
            }
            let is_bound =
                stage.ties.most_steps.is_none() || stage.ties.settle_zeros(&mut ranges, steps);
            let clamped_bits = shift as u32 + bits;
            let signed_range_bits = half_range.log2().ceil() as u32 + 1;
            let sum_bits = signed_range_bits.max(clamped_bits + 2);
            let total = price.sum_bit * f64::from(sum_bits)
                + price.top_bit * f64::from(sum_bits - clamped_bits)
                + self.cost_of_values(index, bits)
                + self.rate * variance;
            let grid = Grid {
                ranges,
                largest: steps,
            };
            let choice = Choice {
                shift,
                sum_bits,
                ..Choice::without_sum(grid, variance)
            };
            (is_bound && sum_bits <= limits::SUM_BITS).then_some((total, choice))
        };
        let widths = self.fewest_bits(index)..=limits::CLAMP_BITS;
        let choices = widths.filter_map(|bits| choose(bits, false).or_else(|| choose(bits, true)));
        let (_, choice) = choices.min_by(|one, other| one.0.total_cmp(&other.0))?;
        Some(choice)
    }

    /// The extremes of a product, in its own units.
    fn worst_product(self, product: &Product, grids: &[Grid]) -> Interval {
        let tensor = |(tensor, grid): (usize, &Grid)| Tensor {
            shape: self.network.shape(tensor),
            largest: grid.largest,
        };
        let tensors: Vec<Tensor> = grids.iter().enumerate().map(tensor).collect();
        let (least, most) = product
            .bounds(&zeros(product, grids), &tensors)
            .into_inner();
        Interval::new(least as f32, most as f32)
    }
}

/// Those of a product's factors.
pub fn zeros(product: &Product, grids: &[Grid]) -> Zeros {
    product.factors.each_ref().map(|factor| {
        let grid = &grids[factor.input];
        grid.ranges
            .iter()
            .map(|range| range.zero(grid.largest))
            .collect()
    })
}
