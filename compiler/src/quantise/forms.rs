//! Chooses the form of each curve: a table, ramps for its tails with a table for the rest, or straight
//! pieces. Each is judged as widths are, by its bytes plus the rate times its variance.

use onn_model::limits;
use rayon::prelude::*;

use super::segments;
use super::tables::{Fit, Profile};
use super::widths::{Choice, Chooser};
use crate::Error;
use crate::float::{Curve, Interval, Network, Polyline, Step};

/// The error of a piece is the same for like values, so it adds up faster than that of rounding.
const PIECE_ERROR_FACTOR: f64 = 3.0;
/// A tail's slope is taken over this share of the arguments' reach.
const TAIL_SHARE: f32 = 1.0 / 16.0;
/// A tail that is so many times less steep than the other counts as level.
const LEVEL_RATIO: f64 = 10.0;
/// In a heavy network, other forms take another survey only if they save this share of its bytes.
const LEAST_GAIN: f64 = 0.02;

/// The other forms that the tables of a network could take.
pub struct Forms(Vec<Alternatives>);

/// A form for each table, and what is expected of them.
#[derive(Clone)]
pub struct Selection {
    /// For each table, the index of its alternative, unless it stays.
    pub alternatives: Vec<Option<usize>>,
    /// Of the closest margin, from all layers.
    pub variance: f64,
    /// The part of it that is the pieces' own error, which no width changes.
    pub piece_variance: f64,
}

/// The forms that one table could take instead.
struct Alternatives {
    /// The table's layer.
    index: usize,
    reach: Interval,
    forms: Vec<Form>,
}

/// Ramps, each of which is a clamp, and what becomes of the curve's distance from their sum.
struct Form {
    line: Polyline,
    rest: Rest,
}

enum Rest {
    /// It is left as an error, of this mean square.
    Error(f64),
    /// One of these tables makes up for it.
    Table(Vec<Fit>),
    /// The same, as a function of the argument's magnitude. The line is a ReLU.
    Folded(Vec<Fit>),
}

#[derive(Clone, Copy)]
struct Estimate {
    /// The bytes plus the rate times the variance.
    total: f64,
    variance: f64,
    piece_variance: f64,
}

/// The best form of one table.
struct Best {
    /// Its index, unless the table stays.
    alternative: Option<usize>,
    estimate: Estimate,
    /// How far its total is below the table's.
    saving: f64,
}

impl Forms {
    pub fn new(chooser: Chooser) -> Self {
        let layers = chooser.network.layers.par_iter().enumerate();
        let alternatives = layers.filter_map(|(index, layer)| match &layer.step {
            Step::Table(input, curve)
                if chooser.network.can_split(index, 1) || chooser.network.can_fold(index) =>
            {
                Some(Alternatives::new(chooser, index, input - 1, curve))
            }
            _ => None,
        });
        Self(alternatives.collect())
    }

    /// The best forms at the `chooser`'s rate.
    pub fn select(&self, chooser: Chooser) -> Result<Selection, Error> {
        let choices = chooser.all()?;
        let unchanged = Selection {
            alternatives: vec![None; self.0.len()],
            variance: choices.iter().map(|choice| choice.variance).sum(),
            piece_variance: 0.0,
        };
        let mut selection = unchanged.clone();
        let mut saved = 0.0;
        for (alternatives, chosen) in self.0.iter().zip(&mut selection.alternatives) {
            let Best {
                alternative,
                estimate,
                saving,
            } = alternatives.best(chooser, &choices);
            *chosen = alternative;
            saved += saving;
            selection.variance += estimate.variance - choices[alternatives.index].variance;
            selection.piece_variance += estimate.piece_variance;
        }
        let is_slight = chooser.network.is_heavy() && saved < LEAST_GAIN * chooser.usual_bytes();
        Ok(if is_slight { unchanged } else { selection })
    }

    /// The `network` in the forms of a selection's `alternatives`.
    pub fn apply(&self, network: &Network, alternatives: &[Option<usize>]) -> Network {
        let mut network = network.clone();
        // From the last, since a new layer moves those after it.
        for (table, &alternative) in self.0.iter().zip(alternatives).rev() {
            let Some(Form { line, rest }) =
                alternative.map(|alternative| &table.forms[alternative])
            else {
                continue;
            };
            let ramps = line.ramps().len();
            match rest {
                Rest::Error(_) if network.can_split(table.index, ramps) => {
                    network.split(table.index, line);
                }
                Rest::Table(_) if network.can_split(table.index, ramps + 1) => {
                    network.split_off(table.index, line);
                }
                Rest::Folded(_) if network.can_fold(table.index) => network.fold(table.index),
                // Together with the forms of other tables, a sum would have too many terms.
                _ => {}
            }
        }
        network.prune();
        network
    }
}

impl Alternatives {
    fn new(chooser: Chooser, index: usize, argument: usize, curve: &Curve) -> Self {
        let stage = &chooser.survey.stages[argument];
        let reach = stage.arguments().reach;
        let can_split = chooser.network.can_split(index, 1);
        let pieces = can_split.then(|| segments::fits(stage.arguments(), curve));
        let pieces = pieces.into_iter().flatten();
        let mut forms: Vec<Form> = pieces
            .map(|(line, error)| Form {
                line,
                rest: Rest::Error(error),
            })
            .collect();
        let slope = curve
            .relu_slope()
            .filter(|_| chooser.network.can_fold(index));
        // Folding takes one more upload, which only a very coarse table does not repay.
        let may_be_coarse = slope.is_none() || !chooser.network.is_heavy();
        let line = tails(curve, reach).filter(|_| can_split && may_be_coarse);
        forms.extend(line.map(|line| Form {
            rest: Rest::Table(stage.profile(&curve.less(&line)).fits()),
            line,
        }));
        forms.retain(|form| {
            let ramps = form.line.ramps().len();
            let tables = usize::from(matches!(form.rest, Rest::Table(_)));
            ramps > 0 && chooser.network.can_split(index, ramps + tables)
        });
        forms.extend(slope.map(|slope| {
            let mirrored = curve.mirrored();
            Form {
                line: Polyline::bent((0.0, 0.0), [0.0, slope.into()]),
                rest: Rest::Folded(
                    Profile::new(&stage.arguments().folded(), &mirrored, false).fits(),
                ),
            }
        }));
        Self {
            index,
            reach,
            forms,
        }
    }

    fn best(&self, chooser: Chooser, choices: &[Choice]) -> Best {
        let argument = chooser.network.layers[self.index].step.inputs()[0] - 1;
        let estimator = Estimator {
            chooser,
            index: self.index,
            argument,
            sum_bits: choices[argument].sum_bits,
        };
        let own = estimator.table(choices[self.index].fit.as_slice());
        let mut alternative = None;
        let mut estimate = own;
        for (index, form) in self.forms.iter().enumerate() {
            let ramps = estimator.ramps(&form.line, self.reach);
            let rest = match &form.rest {
                Rest::Error(error) => estimator.error(*error),
                Rest::Table(fits) => estimator.table(fits),
                Rest::Folded(fits) => estimator.folded(fits, ramps),
            };
            let both = Estimate {
                total: ramps.total + rest.total,
                variance: ramps.variance + rest.variance,
                piece_variance: rest.piece_variance,
            };
            if both.total < estimate.total {
                alternative = Some(index);
                estimate = both;
            }
        }
        Best {
            alternative,
            estimate,
            saving: own.total - estimate.total,
        }
    }
}

/// Estimates the parts of a form, for the table at `index`.
struct Estimator<'a> {
    chooser: Chooser<'a>,
    index: usize,
    /// The layer that the table reads.
    argument: usize,
    /// The width of that layer's sum. It follows from the weights, so every form needs the same.
    sum_bits: u32,
}

impl Estimator<'_> {
    fn table(&self, fits: &[Fit]) -> Estimate {
        least(fits.iter().map(|fit| Estimate {
            total: self.stage(1.0, fit.layout.input_bits.into())
                + self.chooser.cost_of_table(self.index, fit),
            variance: self.chooser.variance_of_table(self.index, fit),
            piece_variance: 0.0,
        }))
    }

    /// Its argument reads the `ramp` too. A factor's two parts are added in a stage much like the ramp's.
    fn folded(&self, fits: &[Fit], ramp: Estimate) -> Estimate {
        let table = self.table(fits);
        let stages = if self.chooser.network.is_factor(self.index) {
            1.0
        } else {
            0.0
        };
        Estimate {
            total: table.total + self.chooser.prices[self.argument].upload + stages * ramp.total,
            variance: table.variance + stages * ramp.variance,
            piece_variance: 0.0,
        }
    }

    fn ramps(&self, line: &Polyline, reach: Interval) -> Estimate {
        let ramps = line.ramps();
        let count = ramps.len() as f64;
        let rises = ramps.iter().map(|ramp| {
            ramp.slope.abs() * (ramp.bounds.clamp(reach.high) - ramp.bounds.clamp(reach.low))
        });
        let rise = f64::from(rises.sum::<f32>());
        least((2..=limits::VALUE_BITS).map(|bits| {
            let step = rise / f64::from(1 << bits);
            let variance = self.chooser.gain(self.index) * self.chooser.rounding() * step * step;
            // The ramps share the steps, so each has fewer bits.
            let bytes = self.stage(count, (f64::from(bits) - count.log2()).max(2.0));
            Estimate {
                total: bytes
                    + self.chooser.cost_of_values(self.index, bits)
                    + self.chooser.rate * variance,
                variance,
                piece_variance: 0.0,
            }
        }))
    }

    fn error(&self, error: f64) -> Estimate {
        let variance = PIECE_ERROR_FACTOR * self.chooser.gain(self.index) * error;
        Estimate {
            total: self.chooser.rate * variance,
            variance,
            piece_variance: variance,
        }
    }

    /// One stage of so many `copies` of the argument's clamp, and what later layers pay to read it.
    fn stage(&self, copies: f64, bits: f64) -> f64 {
        let price = &self.chooser.prices[self.argument];
        let reading = self.chooser.prices[self.index].reading;
        price.stage + copies * (price.at(self.sum_bits, bits) + reading)
    }
}

fn least(estimates: impl Iterator<Item = Estimate>) -> Estimate {
    let impossible = Estimate {
        total: f64::INFINITY,
        variance: 0.0,
        piece_variance: 0.0,
    };
    estimates
        .min_by(|one, other| one.total.total_cmp(&other.total))
        .unwrap_or(impossible)
}

/// The lines that `curve` follows at the two ends of `reach`, if they meet within it. For GELU and
/// its kin that is a ReLU, and what is left is small and soon level, however wide the reach.
fn tails(curve: &Curve, reach: Interval) -> Option<Polyline> {
    let point = |argument: f32| (f64::from(argument), f64::from(curve.at(argument)));
    let slope =
        |(from_x, from_y): (f64, f64), (to_x, to_y): (f64, f64)| (to_y - from_y) / (to_x - from_x);
    let inset = TAIL_SHARE * reach.width();
    let low = point(reach.low);
    let high = point(reach.high);
    let slopes = [
        slope(low, point(reach.low + inset)),
        slope(point(reach.high - inset), high),
    ];
    let steepest = slopes[0].abs().max(slopes[1].abs());
    let [left, right] = slopes.map(|slope| {
        if slope.abs() * LEVEL_RATIO > steepest {
            slope
        } else {
            0.0
        }
    });
    let (low_x, low_y) = low;
    let (high_x, high_y) = high;
    let knee = low_x + (high_y - low_y - right * (high_x - low_x)) / (left - right);
    let height = low_y + left * (knee - low_x);
    reach
        .surrounds(knee as f32)
        .then(|| Polyline::bent((knee, height), [left, right]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tails_of_silu_are_a_relu_and_tanh_has_none() {
        let reach = Interval::new(-40.0, 90.0);
        let silu = Curve::argument().then(|x| x / (1.0 + (-x).exp()));
        let line = tails(&silu, reach).unwrap();
        let [ramp] = line.ramps()[..] else {
            panic!("{line:?}")
        };
        assert!(ramp.bounds.low.abs() < 1e-3 && ramp.bounds.high == f32::INFINITY);
        let rest = silu.less(&line).map(&[-30.0, -1.278, 1.278, 80.0]);
        for (found, expected) in rest.iter().zip([0.0, -0.278, -0.278, 0.0]) {
            assert!((found - expected).abs() < 1e-3, "{rest:?}");
        }
        assert!(tails(&Curve::argument().then(f32::tanh), reach).is_none());
    }
}
