//! Chooses a layer's widths: those with the least bytes plus `rate` times the variance that
//! rounding adds to the closest margin. One rate for all layers spends each byte where it does most.

mod grid;
mod load;
mod product;
mod table;

use std::ops::RangeInclusive;

use onn_model::{Gather, Head, Max, Tensor, limits};

pub use self::grid::Grid;
use self::load::{Load, fewest_top_bits, hull, loads, needed_width, shares_of_error};
pub use self::product::zeros;

use crate::Error;
use crate::float::{Interval, Linear, Network, Step};
use crate::quantise::prices::Price;
use crate::quantise::survey::{Survey, of_bands};
use crate::quantise::tables::Fit;
use crate::quantise::tariff::USUAL_BITS;

/// Room for the worst case to grow when the weights are rounded.
pub const SLACK: f32 = 1.04;
/// A mask lowers a sum by `2^this` times the span of its clamp.
pub const MASK_SPAN_BITS: u32 = 1;
/// Errors of weights repeat at every position, so they add up faster than independent ones.
const WEIGHT_ERROR_FACTOR: f64 = 2.0;
/// The least for a layer that no calibration image activates. Coarser steps would make its readers' weights
/// so large as to crowd out those of their other inputs.
const INACTIVE_BITS: u32 = 8;

/// The share of a later ramp's width that rounding its weights may move it by.
const RAMP_ERROR: f32 = 0.004;
/// So many more bits than the best so far are tried.
const LOOK_AHEAD_BITS: u32 = 2;
/// The shifts that are tried for a clamp.
const CLAMP_SHIFTS: RangeInclusive<i32> = 1..=28;
/// A plan's limit on noise counts the norm of a sum's weights as at least so many bits.
const LEAST_NORM_BITS: i32 = 10;

pub struct Choice {
    pub grid: Grid,
    /// A sum's unit is `2^-shift` of the grid's. The logits' grid has a unit of 1.
    pub shift: i32,
    /// The width that the sum is expected to need.
    pub sum_bits: u32,
    /// What rounding here adds to the variance of the closest margin.
    pub variance: f64,
    /// For a table, which one.
    pub fit: Option<Fit>,
    /// What the weights would add to it if the sum were as wide as a plan allows.
    least_weight_variance: f64,
}

impl Choice {
    fn without_sum(grid: Grid, variance: f64) -> Self {
        Self {
            grid,
            shift: 0,
            sum_bits: 0,
            variance,
            fit: None,
            least_weight_variance: 0.0,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Chooser<'a> {
    pub network: &'a Network,
    pub survey: &'a Survey,
    pub prices: &'a [Price],
    /// Bytes that a unit of variance is worth.
    pub rate: f64,
    /// Whether clamps round up or down at random.
    pub approximate: bool,
    /// How far a range reaches past that of calibration, as a multiple of its width. It stops at
    /// the worst case, so with an endless one nothing saturates.
    pub headroom: f32,
    /// Bits by which a sum stays below the limits, for one that passed them once it was rounded.
    pub spare_bits: i32,
}

impl Chooser<'_> {
    /// The choice for every layer.
    pub fn all(self) -> Result<Vec<Choice>, Error> {
        let mut grids = vec![Grid::given(self.network.input)];
        let mut choices = Vec::new();
        for index in 0..self.network.layers.len() {
            let choice = self.choose(index, &grids, SLACK)?;
            grids.push(choice.grid.clone());
            choices.push(choice);
        }
        Ok(choices)
    }

    /// The prices with their `reader_variance`, which takes a round of choices to learn.
    pub fn prices_with_reader_variance(self) -> Result<Vec<Price>, Error> {
        let choices = self.all()?;
        let mut prices = self.prices.to_vec();
        let mut grids = vec![Grid::given(self.network.input)];
        grids.extend(choices.iter().map(|choice| choice.grid.clone()));
        for (index, layer) in self.network.layers.iter().enumerate().rev() {
            let stage = &self.survey.stages[index];
            match &layer.step {
                &Step::Max(Max { input, .. }) | &Step::Gather(Gather { input, .. })
                    if input > 0 =>
                {
                    prices[input - 1].reader_variance += prices[index].reader_variance;
                }
                Step::Clamp(linear, _) => {
                    for (input, share) in shares_of_error(linear, stage, &grids) {
                        if input > 0 {
                            prices[input - 1].reader_variance += share
                                * choices[index].least_weight_variance
                                / f64::from(grids[input].largest).powi(2);
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(prices)
    }

    /// The choice for one layer, given the `grids` of the tensors before it.
    pub fn choose(self, index: usize, grids: &[Grid], slack: f32) -> Result<Choice, Error> {
        let layer = &self.network.layers[index];
        let stage = &self.survey.stages[index];
        let choice = match &layer.step {
            &Step::Input(largest) => {
                let shape = layer.shape;
                Some(Choice::without_sum(
                    Grid::given(Tensor { shape, largest }),
                    0.0,
                ))
            }
            Step::Max(max) => {
                let mut grid = grids[max.input].clone();
                grid.ranges.truncate(layer.shape.channels);
                Some(Choice::without_sum(grid, 0.0))
            }
            Step::Gather(gather) => {
                let input = &grids[gather.input];
                let grid = Grid {
                    ranges: stage
                        .ties
                        .origins
                        .iter()
                        .map(|origin| input.ranges[origin[0]])
                        .collect(),
                    largest: input.largest,
                };
                Some(Choice::without_sum(grid, 0.0))
            }
            Step::Clamp(
                Linear {
                    product: Some(product),
                    bias,
                    ..
                },
                _,
            ) => self.product(index, product, bias, grids),
            Step::Table(input, curve) => self.table(index, input - 1, &grids[*input], curve),
            Step::Clamp(linear, _) if index + 1 == self.network.layers.len() => {
                self.logits(index, &loads(linear, stage, grids), slack)
            }
            Step::Clamp(linear, bounds) => {
                let loads = loads(linear, stage, grids);
                // Calibration has few of the tokens, and the others must not be cut off.
                let headroom = if linear.is_look_up() {
                    f32::INFINITY
                } else {
                    self.headroom
                };
                self.argument(index, &loads, slack)
                    .or_else(|| Self { headroom, ..self }.clamp(index, &loads, bounds, slack))
            }
        };
        choice.ok_or_else(|| Error::TooWide {
            node: layer.name.clone(),
        })
    }

    /// The bytes of a query at usual widths, without its tables.
    pub fn usual_bytes(self) -> f64 {
        self.prices.iter().map(|price| price.whole).sum()
    }

    /// The variance of a clamp's rounding, in squared steps. Rounding at random doubles that of an
    /// error which is uniform over one step.
    pub fn rounding(self) -> f64 {
        if self.approximate {
            1.0 / 6.0
        } else {
            1.0 / 12.0
        }
    }

    /// The variance that errors of variance 1 in all of a layer's values add to the closest margin.
    pub fn gain(self, index: usize) -> f64 {
        f64::from(self.survey.stages[index].gains.iter().sum::<f32>())
    }

    /// What so many `bits` in a layer's values cost, beyond the usual number.
    pub fn cost_of_values(self, index: usize, bits: u32) -> f64 {
        let price = &self.prices[index];
        price.value_bit * (f64::from(bits) - f64::from(USUAL_BITS))
            + self.rate * price.reader_variance * f64::from(1 << bits).powi(2)
    }

    fn logits(self, index: usize, loads: &[Load], slack: f32) -> Option<Choice> {
        let grid = Grid {
            ranges: vec![Interval::new(0.0, 1.0); loads.len()],
            largest: 1,
        };
        let largest = loads
            .iter()
            .map(|load| load.worst.high.max(-load.worst.low))
            .fold(f32::MIN_POSITIVE, f32::max);
        // With one for the sign. No finite float has more than 128.
        let whole_bits = (largest * slack).log2().ceil().min(128.0) as i32 + 1;
        // Any class may be in the closest margin of an unseen image.
        let gains = &self.survey.stages[index].gains;
        let gains = vec![gains.iter().sum::<f32>() / gains.len() as f32; gains.len()];
        // A value is given to a step, so its sum must count steps or less.
        let shifts = match self.network.head {
            Head::Values(_) => 0..=40,
            _ => -16..=40,
        };
        // Choosing among many classes on shares takes a bit for the difference of two logits.
        let has_many = self.network.head == Head::Classes && loads.len() >= limits::MANY_CLASSES;
        let chooser = Self {
            spare_bits: self.spare_bits + i32::from(has_many),
            ..self
        };
        let (_, choice) = chooser.best_shift(index, loads, &gains, grid, whole_bits, shifts)?;
        Some(choice)
    }

    fn clamp(
        self,
        index: usize,
        loads: &[Load],
        bounds: &[Interval],
        slack: f32,
    ) -> Option<Choice> {
        let stage = &self.survey.stages[index];
        let band = loads.len() / stage.ranges.len();
        let band_bounds = of_bands(bounds, stage.ranges.len());
        let worst: Vec<Interval> = loads.chunks(band).map(hull).collect();
        let mut best: Option<(f64, Choice)> = None;

        let most = match self.table_of(index) {
            Some(_) => limits::TABLE_BITS,
            None => limits::VALUE_BITS,
        };
        let fewest_top_bits = fewest_top_bits(&stage.ranges, &worst, slack);
        for bits in self.fewest_bits(index)..=most {
            // The total falls and then rises.
            if best
                .as_ref()
                .is_some_and(|(_, choice)| choice.grid.largest.ilog2() + LOOK_AHEAD_BITS < bits)
            {
                break;
            }
            for top in fewest_top_bits..limits::SUM_BITS - bits {
                // A channel whose worst case is out of proportion gets a wider range rather than
                // cost all a bit.
                let mut ranges = Vec::with_capacity(loads.len());
                let mut is_widened = false;
                for ((choices, &worst), &bounds) in
                    stage.ranges.iter().zip(&worst).zip(&band_bounds)
                {
                    let range = self.with_headroom(choices[bits as usize], worst, bounds);
                    let worst = self.with_mask(index, worst, range.width());
                    let needed = needed_width(worst, range, top, slack);
                    is_widened |= needed > range.width();
                    if needed <= bounds.width() {
                        ranges.extend(std::iter::repeat_n(range.widened(needed, bounds), band));
                    }
                }
                let is_feasible =
                    ranges.len() == loads.len() && stage.ties.bind(&mut ranges, bounds, 1 << bits);
                let grid = Grid {
                    ranges,
                    largest: 1 << bits,
                };
                let upper_bits = (bits + top) as i32;
                if is_feasible
                    && let Some((total, choice)) =
                        self.best_shift(index, loads, &stage.gains, grid, upper_bits, CLAMP_SHIFTS)
                {
                    let total = total + self.cost_of_values(index, bits);
                    if best.as_ref().is_none_or(|(least, _)| total < *least) {
                        best = Some((total, choice));
                    }
                }
                if !is_widened {
                    break;
                }
            }
        }
        best.map(|(_, choice)| choice)
    }

    /// The `worst` case of the sum at `index` with its mask, if it has one. Its clamp has that `span`.
    fn with_mask(self, index: usize, worst: Interval, span: f32) -> Interval {
        match self.network.layers[index].mask() {
            Some(_) => worst + Interval::new(-span * f32::from(1u8 << MASK_SPAN_BITS), 0.0),
            None => worst,
        }
    }

    fn fewest_bits(self, index: usize) -> u32 {
        let is_inactive = self.survey.stages[index]
            .gains
            .iter()
            .all(|&gain| gain == 0.0);
        if is_inactive || self.is_later_ramp(index) {
            INACTIVE_BITS
        } else {
            2
        }
    }

    /// A ramp that starts above zero may hold no argument of calibration. Its gain is then no guide,
    /// since it must still tell apart those on its two sides.
    fn is_later_ramp(self, index: usize) -> bool {
        matches!(&self.network.layers[index].step, Step::Clamp(_, bounds) if bounds[0].low > 0.0)
    }

    fn with_headroom(self, range: Interval, worst: Interval, bounds: Interval) -> Interval {
        let room = self.headroom * range.width();
        range.join(Interval::new(
            bounds.clamp(worst.low.max(range.low - room)),
            bounds.clamp(worst.high.min(range.high + room)),
        ))
    }

    /// The best of `shifts` for a grid whose sum has `upper_bits` above them, with its total cost.
    fn best_shift(
        self,
        index: usize,
        loads: &[Load],
        gains: &[f32],
        grid: Grid,
        upper_bits: i32,
        shifts: RangeInclusive<i32>,
    ) -> Option<(f64, Choice)> {
        // The logits are not rounded, and a table answers for the rounding of its argument.
        let is_argument = self.survey.stages[index].fine_histogram.is_some();
        let is_clamp = grid.largest > 1;
        let rounding = if is_clamp && !is_argument {
            self.rounding()
        } else {
            0.0
        };
        let mut value_variance = 0.0;
        let mut weight_variance = 0.0;
        let mut squares = 0.0f64;
        for ((load, &gain), unit) in loads.iter().zip(gains).zip(grid.units()) {
            let gain = f64::from(gain);
            let unit_squared = f64::from(unit).powi(2);
            value_variance += gain * unit_squared * rounding;
            weight_variance += WEIGHT_ERROR_FACTOR * gain * unit_squared * f64::from(load.variance);
            squares = squares.max(f64::from(load.squares) / unit_squared);
        }
        // Rounding makes the weights a little longer.
        let norm_bits = (squares.log2() / 2.0 + 0.1).ceil().clamp(-64.0, 64.0) as i32;
        let fits_with = |spare: i32, shift: i32| {
            let sum_bits = upper_bits + shift;
            let noise_bits = sum_bits + (norm_bits + shift).max(LEAST_NORM_BITS);
            let spare = spare + self.spare_bits;
            (2..=limits::SUM_BITS as i32 - spare).contains(&sum_bits)
                && noise_bits <= limits::NOISE_BITS as i32 - spare
        };
        let fits = |&shift: &i32| fits_with(0, shift);
        let most_shift = shifts.clone().rfind(fits)?;
        // Each bit of the shift halves the unit of the weights, and so quarters their variance.
        let weight_variance_at = |shift: i32| weight_variance * f64::from(-2 * shift).exp2();
        let least_weight_variance = weight_variance_at(most_shift);
        let least_shift = if self.is_later_ramp(index) {
            let variance = loads.iter().map(|load| load.variance).fold(0.0, f32::max);
            let needed = (variance.sqrt() / (RAMP_ERROR * grid.largest as f32)).log2();
            (needed.ceil() as i32).min(most_shift)
        } else {
            i32::MIN
        };
        let variance = |shift: i32| value_variance + weight_variance_at(shift);
        let price = &self.prices[index];
        let top_bits = upper_bits - grid.largest.ilog2() as i32;
        let total = |shift: i32| {
            // `layered` rounds at random only where the sum has a bit to spare.
            let is_exact = is_clamp && (shift < 2 || !fits_with(1, shift));
            price.sum_bit * f64::from(upper_bits + shift)
                + price.top_bit * f64::from(top_bits)
                + if is_exact { price.exact_rounding } else { 0.0 }
                + self.rate * variance(shift)
        };
        let shift = shifts
            .filter(|shift| *shift >= least_shift && fits(shift))
            .min_by(|&a, &b| total(a).total_cmp(&total(b)))?;
        Some((
            total(shift),
            Choice {
                grid,
                shift,
                sum_bits: (upper_bits + shift) as u32,
                variance: variance(shift),
                fit: None,
                least_weight_variance,
            },
        ))
    }
}
