//! The tables that could stand for a curve, each with its error on the calibration's arguments.

use onn_model::limits;

use super::histogram::{CUTTING_WEIGHT, FineHistogram};
use super::runs::{Mass, Runs, Scale};
use crate::float::{Curve, Interval};

/// A table has at most `2^this` straight runs. More would cost as much as its entries one by one.
const RUN_COUNT_BITS: u32 = 7;
/// The span of a table in runs is searched with `2^this` entries in each.
const USUAL_STRAIGHT_BITS: u32 = 4;
/// This share of the weight is spread evenly over a table, for the values that calibration lacks.
const EVEN_SHARE: f64 = 0.001;
/// The error of a table's entries is the same for like values, so it adds up faster than that of
/// rounding its argument.
const MISFIT_FACTOR: f64 = 2.0;
/// A cell narrower than so many of the histogram's bins is taken to be evenly filled.
const BINS_IN_A_CELL: f32 = 4.0;

/// A result of so many times the weight of all arguments is met to well within a step.
const PINNING_WEIGHT: f64 = 1e4;
/// The search for a span starts from so many widths, each half the one before.
const SPAN_WIDTHS: u32 = 9;
/// It then moves the best span both ways by each of these shares of its width.
const SPAN_STRIDES: [f32; 7] = [0.3, 0.2, 0.1, 0.1, 0.05, 0.05, 0.02];

/// A curve, and where its arguments lie.
pub struct Profile {
    curve: Curve,
    reach: Interval,
    /// For each edge of the histogram's bins, the results of the arguments below it. All weigh 1.
    below: Vec<Mass>,
    /// Whether a product reads the table.
    is_factor: bool,
    /// Whether the first entry must be exactly 0.
    starts_at_zero: bool,
}

/// The size of a table, which is all that its price depends on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    pub input_bits: u32,
    pub straight_bits: u32,
    pub bits: u32,
}

/// One table for a curve.
#[derive(Clone, Copy, Debug)]
pub struct Fit {
    pub layout: Layout,
    /// The arguments that the entries share out evenly. Others take the nearer end's entry.
    pub span: Interval,
    /// What the values 0 and `2^bits` stand for.
    pub range: Interval,
    /// The variance that the entries' errors and cutting off are worth.
    misfit: f64,
    /// The mean squared change of the curve over one step of the argument.
    step_squared: f64,
}

/// The equal parts of a span, one for each entry of a table.
struct Cells {
    /// The weight of each, at its mean result.
    masses: Vec<Mass>,
    step_squared: f64,
    /// The mean squared error of cutting off the arguments beyond the span.
    cut: f64,
}

impl Layout {
    /// Those that are tried for so many `input_bits`. A run of two saves nothing.
    pub fn straight_bits(input_bits: u32) -> impl Iterator<Item = u32> {
        let least = input_bits.saturating_sub(RUN_COUNT_BITS).max(2);
        [0].into_iter().chain(least..input_bits)
    }
}

impl Fit {
    /// The arguments that the first entry and the repeated last one stand for.
    pub fn arguments(&self) -> Interval {
        self.span + Interval::point(half_step(self.span, self.layout.input_bits))
    }

    /// Whether both take the same arguments in the same steps.
    pub fn has_grid_of(&self, other: &Self) -> bool {
        self.span == other.span && self.layout.input_bits == other.layout.input_bits
    }

    /// The variance of a result, if `rounding` the argument has that variance in steps.
    pub fn variance(&self, rounding: f64) -> f64 {
        rounding * self.step_squared + self.misfit
    }
}

impl Cells {
    /// For entries of this mean squared `error`.
    fn misfit(&self, error: f64) -> f64 {
        MISFIT_FACTOR * error + CUTTING_WEIGHT * self.cut
    }
}

impl Profile {
    pub fn new(histogram: &FineHistogram, curve: &Curve, is_factor: bool) -> Self {
        let bins = 0..histogram.counts.len();
        let centres: Vec<f32> = bins.map(|bin| histogram.at(bin as f32 + 0.5)).collect();
        let total: f64 = histogram.counts.iter().sum();
        let mut below = vec![Mass::default()];
        for (&count, result) in histogram.counts.iter().zip(curve.map(&centres)) {
            let result = if result.is_finite() { result } else { 0.0 };
            below.push(below[below.len() - 1].plus(count / total, Mass::of(result.into())));
        }
        Self {
            curve: curve.clone(),
            reach: histogram.reach,
            below,
            is_factor,
            starts_at_zero: false,
        }
    }

    /// The same, for a table whose first entry stands for masked arguments.
    pub fn starting_at_zero(self) -> Self {
        Self {
            starts_at_zero: true,
            ..self
        }
    }

    /// A table of each layout, on the span that suits it. Those of one argument are neighbours.
    pub fn fits(&self) -> Vec<Fit> {
        let bend = self.sharpest_bend();
        let span_of_runs = |count_bits: u32| {
            let straight_bits = USUAL_STRAIGHT_BITS.min(limits::TABLE_BITS - count_bits);
            self.best_span(count_bits + straight_bits, straight_bits, bend)
        };
        let spans_of_runs: Vec<Interval> = (1..=RUN_COUNT_BITS).map(span_of_runs).collect();
        let mut fits = Vec::new();
        for input_bits in 2..=limits::TABLE_BITS {
            for straight_bits in Layout::straight_bits(input_bits) {
                let span = match straight_bits {
                    0 => self.best_span(input_bits, 0, bend),
                    _ => spans_of_runs[(input_bits - straight_bits - 1) as usize],
                };
                fits.extend(self.fits_on(span, input_bits, straight_bits));
            }
        }
        fits
    }

    /// Tables without runs, for an argument whose range is already settled.
    pub fn plain_fits(&self, arguments: Interval, input_bits: u32) -> Vec<Fit> {
        let span = arguments + Interval::point(-half_step(arguments, input_bits));
        self.fits_on(span, input_bits, 0)
    }

    pub fn entries(&self, fit: &Fit) -> Vec<u32> {
        let cells = self.cells(fit.span, fit.layout.input_bits);
        Runs::fit(&cells.masses, fit.layout.straight_bits).entries(Scale {
            range: fit.range,
            bits: fit.layout.bits,
        })
    }

    /// One for each width of the values, or none if the curve is not finite on the `span`.
    fn fits_on(&self, span: Interval, input_bits: u32, straight_bits: u32) -> Vec<Fit> {
        let cells = self.cells(span, input_bits);
        let runs = Runs::fit(&cells.masses, straight_bits);
        if !(cells.misfit(runs.error()) + cells.step_squared).is_finite() {
            return Vec::new();
        }
        let fit = |bits: u32| {
            let (scale, error) = runs.scale(bits, self.is_factor || self.starts_at_zero);
            Fit {
                layout: Layout {
                    input_bits,
                    straight_bits,
                    bits,
                },
                span,
                range: scale.range,
                misfit: cells.misfit(error),
                step_squared: cells.step_squared,
            }
        };
        (straight_bits.max(2)..=limits::VALUE_BITS)
            .map(fit)
            .collect()
    }

    /// The span of least error. The search starts from those on which two runs meet at the `bend`,
    /// since no small move would find a kink or a jump.
    fn best_span(&self, input_bits: u32, straight_bits: u32, bend: f32) -> Interval {
        let error = |span: Interval| {
            let cells = self.cells(span, input_bits);
            let misfit = cells.misfit(Runs::fit(&cells.masses, straight_bits).error());
            let error = cells.step_squared / 12.0 + misfit;
            if error.is_finite() && span.width() > 0.0 {
                error
            } else {
                f64::INFINITY
            }
        };
        let mut best = (self.reach, error(self.reach));
        let try_span = |best: &mut (Interval, f64), span: Interval| {
            let error = error(span);
            if error < best.1 {
                *best = (span, error);
            }
        };

        let runs = 1 << (input_bits - straight_bits);
        let parts = runs.min(4);
        for halvings in 0..SPAN_WIDTHS {
            let width = self.reach.width() / (1 << halvings) as f32;
            for part in 0..=parts {
                let low = bend - width * part as f32 / parts as f32;
                try_span(&mut best, Interval::new(low, low + width));
            }
        }
        for stride in SPAN_STRIDES {
            for stride in [stride, -stride] {
                let moves: [&dyn Fn(Interval) -> Interval; 4] = [
                    // The first two keep a meeting of runs at the bend.
                    &|span| {
                        (span + Interval::point(-bend)) * (1.0 + stride) + Interval::point(bend)
                    },
                    &|span| {
                        let whole_runs = (stride.abs() * runs as f32 / 2.0).ceil().copysign(stride);
                        span + Interval::point(span.width() * whole_runs / runs as f32)
                    },
                    &|span| Interval::new(span.low + stride * span.width(), span.high),
                    &|span| Interval::new(span.low, span.high + stride * span.width()),
                ];
                for moved in moves {
                    let span = moved(best.0);
                    try_span(&mut best, span);
                }
            }
        }
        best.0
    }

    /// Where the second difference is largest, on ever finer grids.
    fn sharpest_bend(&self) -> f32 {
        let mut around = self.reach;
        for steps in [1024, 16, 16, 16] {
            let step = around.width() / steps as f32;
            let at = |index: f32| around.low + index * step;
            let points: Vec<f32> = (0..=steps).map(|index| at(index as f32)).collect();
            let results = self.curve.map(&points);
            let bends = results
                .array_windows()
                .map(|[a, b, c]| (a - 2.0 * b + c).abs());
            let (index, _) = bends
                .enumerate()
                .filter(|(_, bend)| bend.is_finite())
                .max_by(|one, other| one.1.total_cmp(&other.1))
                .unwrap_or((steps / 2, 0.0));
            around = Interval::new(at(index as f32 - 1.0), at(index as f32 + 3.0));
        }
        around.low + around.width() / 2.0
    }

    fn cells(&self, span: Interval, input_bits: u32) -> Cells {
        let count = 1 << input_bits;
        let half = half_step(span, input_bits);
        let points: Vec<f32> = (0..=2 * count)
            .map(|at| span.low + at as f32 * half)
            .collect();
        let results = self.curve.map(&points);
        let bin = self.reach.width() / (self.below.len() - 1) as f32;
        let is_resolved = 2.0 * half >= BINS_IN_A_CELL * bin;
        let mut masses = Vec::with_capacity(count);
        let mut step_squared = 0.0;
        for cell in 0..count {
            let seen = self.between(points[2 * cell], points[2 * cell + 2]);
            let even = Mass::evenly([0, 1, 2].map(|at| results[2 * cell + at].into()));
            let seen = if is_resolved {
                seen
            } else {
                Mass::default().plus(seen.weight, even)
            };
            let all = seen.plus(EVEN_SHARE / count as f64, even);
            let mean = all.sum / all.weight;
            masses.push(Mass::default().plus(all.weight, Mass::of(mean)));
            // A straight line's variance over a step is a twelfth of its change squared.
            step_squared += 12.0 * all.squares_about(mean);
        }

        // Values that are cut off pull an end's entry only to the curve at that end. Their own
        // results would tilt the whole last run.
        let mut cut = 0.0;
        let above = self.between(span.high, f32::INFINITY);
        let ends = [
            (0, results[0], self.below(span.low)),
            (count - 1, results[2 * count], above),
        ];
        for (cell, result, beyond) in ends {
            masses[cell] = masses[cell].plus(beyond.weight, Mass::of(result.into()));
            cut += beyond.squares_about(result.into());
        }
        if self.starts_at_zero {
            masses[0] = masses[0].plus(PINNING_WEIGHT, Mass::of(0.0));
        }
        Cells {
            masses,
            step_squared,
            cut,
        }
    }

    /// The results of the arguments from `low` to `high`.
    fn between(&self, low: f32, high: f32) -> Mass {
        self.below(high).plus(-1.0, self.below(low))
    }

    /// The results of the arguments below this one.
    fn below(&self, argument: f32) -> Mass {
        let bins = self.below.len() - 1;
        let share = f64::from(argument - self.reach.low) / f64::from(self.reach.width());
        let position = share.clamp(0.0, 1.0) * bins as f64;
        let bin = (position as usize).min(bins - 1);
        let within = self.below[bin + 1].plus(-1.0, self.below[bin]);
        self.below[bin].plus(position - bin as f64, within)
    }
}

fn half_step(span: Interval, input_bits: u32) -> f32 {
    let steps = 1 << input_bits;
    span.width() / (2 * steps) as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Arguments that crowd around 0.3, with tails to ±60.
    fn arguments() -> Vec<f32> {
        let steps = -20_000..=20_000;
        steps
            .map(|step| 0.3 + (step as f32 / 4200.0).sinh())
            .collect()
    }

    fn profile(curve: &Curve) -> Profile {
        let mut histogram = FineHistogram::new(Interval::new(-70.0, 80.0));
        histogram.add(&arguments());
        Profile::new(&histogram, curve, false)
    }

    /// The fit of this layout, and its mean squared error as an integer model would run it.
    fn measured(curve: &Curve, [input_bits, straight_bits, bits]: [u32; 3]) -> (Fit, f64) {
        let layout = Layout {
            input_bits,
            straight_bits,
            bits,
        };
        let profile = profile(curve);
        let fits = profile.fits();
        let fit = *fits.iter().find(|fit| fit.layout == layout).unwrap();
        let entries = profile.entries(&fit);
        let error = |&argument: &f32| {
            let share = (argument - fit.arguments().low) / fit.arguments().width();
            let index = (share.clamp(0.0, 1.0) * (1 << input_bits) as f32).round() as usize;
            let result =
                fit.range.low + entries[index] as f32 * fit.range.width() / (1 << bits) as f32;
            f64::from(result - curve.at(argument)).powi(2)
        };
        let arguments = arguments();
        (
            fit,
            arguments.iter().map(error).sum::<f64>() / arguments.len() as f64,
        )
    }

    #[test]
    fn a_span_ends_where_the_curve_is_flat_and_the_variance_is_near_the_true_one() {
        let tanh = Curve::argument().then(f32::tanh);
        for (layout, most) in [([6, 0, 7], 0.015), ([10, 6, 13], 0.003)] {
            let (fit, error) = measured(&tanh, layout);
            assert!(Interval::new(-6.0, 6.0).holds(fit.span), "{fit:?}");
            assert!(error.sqrt() < most, "{error}");
            assert!((1.0..5.0).contains(&(fit.variance(1.0 / 12.0) / error)));
        }
    }

    #[test]
    fn two_runs_meet_at_a_kink_or_a_jump() {
        let kink = Curve::argument().then(|x| (-(x - 0.7).abs()).exp());
        let jump = Curve::argument().then(|x| x.tanh() + f32::from(x > 0.7));
        for curve in [kink, jump] {
            let (fit, _) = measured(&curve, [9, 5, 12]);
            let runs_below = (0.7 - fit.span.low) / fit.span.width() * 16.0;
            assert!((runs_below - runs_below.round()).abs() < 0.05, "{fit:?}");
        }
    }
}
