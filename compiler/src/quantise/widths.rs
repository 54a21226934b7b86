//! Chooses a layer's widths: those with the least bytes plus `rate` times the variance that
//! rounding adds to the closest margin. One rate for all layers spends each byte where it does most.

use onn_model::{Head, limits};

use super::prices::Price;
use super::survey::{Stage, Survey, of_bands};
use crate::Error;
use crate::float::{Curve, Interval, Linear, Network, Step, pool_gain};

/// Room for the worst case to grow when the weights are rounded.
pub const SLACK: f32 = 1.04;
/// Errors of weights repeat at every position, so they add up faster than independent ones.
const WEIGHT_ERROR_FACTOR: f64 = 2.0;
/// The least for a layer that calibration never woke. Coarser steps would make its readers' weights
/// so large as to crowd out those of their other inputs.
const ASLEEP_BITS: u32 = 8;

/// The real values that the integers of a tensor stand for.
#[derive(Clone)]
pub struct Grid {
    /// For each channel, the values of 0 and of `largest`.
    pub ranges: Vec<Interval>,
    pub largest: u32,
}

impl Grid {
    pub fn pixels(network: &Network) -> Self {
        Self {
            ranges: vec![Interval::PIXELS; network.input.channels],
            largest: u8::MAX.into(),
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

    /// `curve` at every value of a grid that all channels share.
    pub fn tabulate(&self, curve: &Curve) -> Vec<f32> {
        let (low, unit) = (self.ranges[0].low, self.units()[0]);
        curve.map(
            &(0..=self.largest)
                .map(|step| low + step as f32 * unit)
                .collect::<Vec<_>>(),
        )
    }
}

pub struct Choice {
    pub grid: Grid,
    /// A sum's unit is `2^-shift` of the grid's. The logits' grid has a unit of 1.
    pub shift: i32,
    /// The width that the sum is expected to need.
    pub sum_bits: u32,
    /// What rounding here adds to the variance of the closest margin.
    pub variance: f64,
    /// What the weights would add to it if the sum were as wide as a plan allows.
    least_of_weights: f64,
}

impl Choice {
    fn without_sum(grid: Grid, variance: f64) -> Self {
        Self {
            grid,
            shift: 0,
            sum_bits: 0,
            variance,
            least_of_weights: 0.0,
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
}

/// What its inputs' grids mean for one output channel.
#[derive(Clone, Copy)]
struct Load {
    /// The sum's extremes over all images.
    worst: Interval,
    /// The variance that rounding the weights adds to the sum, in squared units of it.
    variance: f32,
    /// The squared norm of the weights, for inputs counted in steps.
    squares: f32,
}

impl Chooser<'_> {
    /// The choice for every layer.
    pub fn all(self) -> Result<Vec<Choice>, Error> {
        let (mut grids, mut choices) = (vec![Grid::pixels(self.network)], Vec::new());
        for index in 0..self.network.layers.len() {
            let choice = self.choose(index, &grids, SLACK)?;
            grids.push(choice.grid.clone());
            choices.push(choice);
        }
        Ok(choices)
    }

    /// The prices with their `crowding`, which takes a round of choices to learn.
    pub fn crowded_prices(self) -> Result<Vec<Price>, Error> {
        let (choices, mut prices) = (self.all()?, self.prices.to_vec());
        for (index, layer) in self.network.layers.iter().enumerate().rev() {
            for source in layer
                .step
                .inputs()
                .into_iter()
                .filter_map(|input| input.checked_sub(1))
            {
                prices[source].crowding += match layer.step {
                    Step::Max(_) => prices[index].crowding,
                    _ => {
                        choices[index].least_of_weights
                            / f64::from(choices[source].grid.largest).powi(2)
                    }
                };
            }
        }
        Ok(prices)
    }

    /// The choice for one layer, given the `grids` of the tensors before it.
    pub fn choose(self, index: usize, grids: &[Grid], slack: f32) -> Result<Choice, Error> {
        let (layer, stage) = (&self.network.layers[index], &self.survey.stages[index]);
        let choice = match &layer.step {
            Step::Max(max) => {
                let mut grid = grids[max.input].clone();
                grid.ranges.truncate(layer.shape.channels);
                Some(Choice::without_sum(grid, 0.0))
            }
            Step::Table(input, curve) => self.table(index, &grids[*input].tabulate(curve)),
            Step::Clamp(linear, _) if index + 1 == self.network.layers.len() => {
                self.logits(index, &loads(linear, stage, grids), slack)
            }
            Step::Clamp(linear, bounds) => {
                self.clamp(index, &loads(linear, stage, grids), bounds, slack)
            }
        };
        choice.ok_or_else(|| Error::TooWide {
            node: layer.name.clone(),
        })
    }

    fn cost_of_values(self, index: usize, bits: u32) -> f64 {
        let (price, levels) = (self.prices[index], f64::from(1 << bits));
        price.value_bit * f64::from(bits)
            + price.entry * levels
            + self.rate * price.crowding * levels * levels
    }

    fn table(self, index: usize, entries: &[f32]) -> Option<Choice> {
        let range = Interval::around(entries);
        let range = range.widened(1e-3 * range.high.abs().max(1e-6), Interval::ALL);
        let gains = &self.survey.stages[index].gains;
        let variance = |bits: u32| {
            f64::from(gains.iter().sum::<f32>())
                * (f64::from(range.width()) / f64::from(1 << bits)).powi(2)
                / 12.0
        };
        let total = |&bits: &u32| self.cost_of_values(index, bits) + self.rate * variance(bits);
        let bits = (2..=limits::VALUE_BITS).min_by(|a, b| total(a).total_cmp(&total(b)))?;
        let grid = Grid {
            ranges: vec![range; gains.len()],
            largest: 1 << bits,
        };
        entries
            .iter()
            .all(|entry| entry.is_finite())
            .then(|| Choice::without_sum(grid, variance(bits)))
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
        let whole_bits = (largest * slack).log2().ceil().min(128.0) as i32 + 1;
        // Any class may be in the closest contest of an unseen image.
        let gains = &self.survey.stages[index].gains;
        let gains = vec![gains.iter().sum::<f32>() / gains.len() as f32; gains.len()];
        // A value is given to a step, so its sum must count steps or less.
        let shifts = match self.network.head {
            Head::Values(_) => 0..=40,
            _ => -16..=40,
        };
        let (_, choice) = self.best_shift(index, loads, &gains, grid, whole_bits, shifts)?;
        Some(choice)
    }

    fn clamp(
        self,
        index: usize,
        loads: &[Load],
        bounds: &[Interval],
        slack: f32,
    ) -> Option<Choice> {
        let (stage, price) = (&self.survey.stages[index], self.prices[index]);
        let band = loads.len() / stage.ranges.len();
        let bounds = of_bands(bounds, stage.ranges.len());
        let worst: Vec<Interval> = loads
            .chunks(band)
            .map(|loads| {
                loads
                    .iter()
                    .fold(Interval::EMPTY, |hull, load| hull.join(load.worst))
            })
            .collect();
        let mut best: Option<(f64, Choice)> = None;
        let is_asleep = stage.gains.iter().all(|&gain| gain == 0.0);
        let fewest = if is_asleep { ASLEEP_BITS } else { 2 };
        for bits in fewest..=if price.entry > 0.0 {
            limits::TABLE_BITS
        } else {
            limits::VALUE_BITS
        } {
            for top in 2..limits::SUM_BITS - bits {
                // The top bits hold the worst case as a multiple of the range. A channel whose
                // worst case is out of proportion gets a wider range rather than cost all a bit.
                let spans = (1u32 << (top - 1)) as f32 / slack - 1.0;
                let (mut ranges, mut is_widened) = (Vec::with_capacity(loads.len()), false);
                for ((choices, worst), &bounds) in stage.ranges.iter().zip(&worst).zip(&bounds) {
                    let range = choices[bits as usize];
                    let needed = (worst.high - range.high).max(range.low - worst.low) / spans;
                    is_widened |= needed > range.width();
                    if needed <= bounds.width() {
                        ranges.extend(std::iter::repeat_n(range.widened(needed, bounds), band));
                    }
                }
                if ranges.len() == loads.len()
                    && let Some((total, choice)) = self.best_shift(
                        index,
                        loads,
                        &stage.gains,
                        Grid {
                            ranges,
                            largest: 1 << bits,
                        },
                        (bits + top) as i32,
                        1..=28,
                    )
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

    /// The best of `shifts` for a grid whose sum has `upper_bits` above them, with its total cost.
    fn best_shift(
        self,
        index: usize,
        loads: &[Load],
        gains: &[f32],
        grid: Grid,
        upper_bits: i32,
        shifts: std::ops::RangeInclusive<i32>,
    ) -> Option<(f64, Choice)> {
        let (mut of_values, mut of_weights, mut squares) = (0.0, 0.0, 0.0f64);
        for ((load, &gain), unit) in loads.iter().zip(gains).zip(grid.units()) {
            let (gain, unit_squared) = (f64::from(gain), f64::from(unit).powi(2));
            of_values += if grid.largest > 1 {
                gain * unit_squared / 12.0
            } else {
                0.0
            };
            of_weights += WEIGHT_ERROR_FACTOR * gain * unit_squared * f64::from(load.variance);
            squares = squares.max(f64::from(load.squares) / unit_squared);
        }
        // Rounding makes the weights a little longer.
        let norm_bits = (squares.log2() / 2.0 + 0.1).ceil().clamp(-64.0, 64.0) as i32;
        let fits = |&shift: &i32| {
            (2..=limits::SUM_BITS as i32).contains(&(upper_bits + shift))
                && upper_bits + shift + (norm_bits + shift).max(10) <= limits::NOISE_BITS as i32
        };
        let least_of_weights = of_weights * f64::from(-2 * shifts.clone().rfind(fits)?).exp2();
        let variance = |shift: i32| of_values + of_weights * f64::from(-2 * shift).exp2();
        let total = |shift: i32| {
            self.prices[index].sum_bit * f64::from(upper_bits + shift) + self.rate * variance(shift)
        };
        let shift = shifts
            .filter(fits)
            .min_by(|&a, &b| total(a).total_cmp(&total(b)))?;
        Some((
            total(shift),
            Choice {
                grid,
                shift,
                sum_bits: (upper_bits + shift) as u32,
                variance: variance(shift),
                least_of_weights,
            },
        ))
    }
}

fn loads(linear: &Linear, stage: &Stage, grids: &[Grid]) -> Vec<Load> {
    let planes = linear.bias.chunks(linear.bias.len() / stage.gains.len());
    let mut loads: Vec<_> = planes
        .map(|plane| Load {
            worst: Interval::around(plane),
            variance: 1.0 / 12.0,
            squares: 0.0,
        })
        .collect();
    for (convolution, rounder) in linear.convolutions.iter().zip(&stage.rounders) {
        let term = &convolution.term;
        let (grid, units) = (&grids[term.input], grids[term.input].units());
        let gain = term.pool.as_ref().map_or(1.0, pool_gain);
        for (output, first, weights) in convolution.rows() {
            let load = &mut loads[output];
            for (channel, taps) in (first..).zip(weights.chunks(term.window.taps())) {
                let (up, down, squares) =
                    taps.iter()
                        .fold((0.0, 0.0, 0.0), |(up, down, squares), &weight: &f32| {
                            (
                                up + weight.max(0.0),
                                down + weight.min(0.0),
                                squares + weight * weight,
                            )
                        });
                let (Interval { low, high }, unit_squared) =
                    (grid.ranges[channel], units[channel].powi(2));
                load.worst.low += gain * (up * low + down * high);
                load.worst.high += gain * (up * high + down * low);
                load.squares += squares * unit_squared;
                load.variance +=
                    rounder.variances[channel - term.channels.start] / unit_squared / 12.0;
            }
        }
    }
    loads
}
