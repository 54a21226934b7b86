//! Finds the rate, and with it the forms of the curves, at which a model just meets its aim.

use onn_model::{Input, Output, Plan, Task};

use super::assemble::{Candidate, assemble};
use super::forms::Forms;
use super::loss::Loss;
use super::prices::{Price, Pricing};
use super::survey::Survey;
use super::widths::Chooser;
use super::{Quantised, Sample};
use crate::float::Network;
use crate::{Error, Progress};

/// Models of one network that are built and measured, at most.
const ATTEMPTS: usize = 5;
/// From one to the next, the rate changes by a factor between these. A smaller step changes few widths.
/// A prediction can ask for an endless one, if it overrates an error that no width removes.
const LEAST_STEP: f64 = 1.25;
const MOST_STEP: f64 = 16.0;
/// Times that the forms of the curves are selected, at most.
const SELECTIONS: usize = 3;
/// A rate is expensive once halving the error would take about `2^(2·this)` times the bytes. Usually
/// that takes one more bit in each value, or a tenth more bytes.
const EXPENSIVE: f64 = 0.2;
/// The same for a small model, which stops only where its products have no more bits to give.
const EXPENSIVE_IF_SMALL: f64 = 4.0;
/// A model that sends less than this is small.
const LARGE_BYTES: f64 = 100e6;
/// A rate is sought within a factor of `2^this` of the first guess, by so many bisections. That
/// finds it to within 5%.
const RATE_RANGE_BITS: f64 = 16.0;
const RATE_BISECTIONS: usize = 9;
/// The predicted loss is aimed at this share of what is allowed.
const PREDICTED_SHARE: f64 = 0.95;
/// A measured loss between this share of what is allowed and all of it ends the search.
const CLOSE_ENOUGH_SHARE: f64 = 0.7;
/// A loss that keeps this share of itself at a far higher rate will not go away.
const STUCK_SHARE: f64 = 0.8;

pub struct Search<'a> {
    pub sample: Sample<'a>,
    pub loss: Loss<'a>,
    /// The loss that is allowed.
    pub aim: f64,
    /// The loss that is allowed at an expensive rate.
    pub limit: f64,
    pub approximate: bool,
    /// As [`Chooser::headroom`].
    pub headroom: f32,
    pub progress: Progress<'a>,
}

/// The best model of one network.
struct Found {
    quantised: Quantised,
    price: f64,
    /// Its loss as a multiple of what is allowed at its rate, or 1 if it is within that.
    excess: f64,
    /// Its loss, as a multiple of the predicted one.
    correction: f64,
}

/// One model that was built and measured. Its figures are as those of a [`Found`].
struct Attempt {
    candidate: Candidate,
    rate: f64,
    loss: f64,
    excess: f64,
    correction: f64,
}

impl Search<'_> {
    /// Selects forms, measures a model of them, and selects again by what that showed.
    pub fn best(
        &self,
        network: &Network,
        survey: &Survey,
        pricing: &Pricing,
    ) -> Result<Quantised, Error> {
        let prices = self.prices(network, survey, pricing)?;
        let chooser = self.chooser(network, survey, &prices);
        let forms = Forms::new(chooser);
        let mut tried: Vec<Vec<Option<usize>>> = Vec::new();
        let mut all: Vec<Found> = Vec::new();
        let is_enough = |found: &Found| found.excess == 1.0 && found.price.is_finite();
        while tried.len() < SELECTIONS && !(network.is_heavy() && all.iter().any(is_enough)) {
            let correction = all.last().map_or(1.0, |found| found.correction);
            let variance = |chooser: Chooser| Ok(forms.select(chooser)?.variance);
            let selection = forms.select(self.tuned(chooser, correction, variance)?)?;
            if tried.contains(&selection.alternatives) {
                break;
            }
            if are_all_tables(&selection.alternatives) {
                all.push(self.run(chooser, 0.0, correction, pricing)?);
            } else {
                let network = forms.apply(network, &selection.alternatives);
                // Tables may still do, if ramps need a sum that is too wide.
                all.extend(
                    self.run_new(&network, selection.piece_variance, correction, pricing)
                        .ok(),
                );
            }
            tried.push(selection.alternatives);
        }
        // The pieces' own error stays whatever the widths, and their sums may pass the limits.
        if !all.iter().any(is_enough)
            && !tried
                .iter()
                .any(|alternatives| are_all_tables(alternatives))
        {
            all.push(self.run(chooser, 0.0, 1.0, pricing)?);
        }
        let rank = |found: &Found| (found.price.is_infinite(), found.excess, found.price);
        let best = all.into_iter().reduce(|best, found| {
            if rank(&found) < rank(&best) {
                found
            } else {
                best
            }
        });
        Ok(best
            .expect("tables are tried if nothing else serves")
            .quantised)
    }

    /// The loss that is allowed at the `chooser`'s rate, which gives this `variance`.
    fn allowed(&self, chooser: Chooser, variance: f64) -> f64 {
        let bytes = chooser.usual_bytes();
        let expensive = if bytes > LARGE_BYTES {
            EXPENSIVE
        } else if chooser.network.has_products() {
            EXPENSIVE_IF_SMALL
        } else {
            f64::INFINITY
        };
        if chooser.rate * variance > expensive * bytes {
            self.limit.max(self.aim)
        } else {
            self.aim
        }
    }

    /// The loss from normal errors of this `variance`.
    fn predicted(&self, variance: f64) -> f64 {
        let mean_absolute_error = (variance * std::f64::consts::FRAC_2_PI).sqrt();
        self.loss.of_error(mean_absolute_error)
    }

    /// With a rate of about the right size: the whole cost, for the variance that the aim allows.
    fn chooser<'a>(
        &self,
        network: &'a Network,
        survey: &'a Survey,
        prices: &'a [Price],
    ) -> Chooser<'a> {
        let error = self.loss.bearable(self.aim);
        Chooser {
            network,
            survey,
            prices,
            headroom: self.headroom,
            spare_bits: 0,
            rate: prices.iter().map(|price| price.whole).sum::<f64>() / (error * error),
            approximate: self.approximate,
        }
    }

    fn prices(
        &self,
        network: &Network,
        survey: &Survey,
        pricing: &Pricing,
    ) -> Result<Vec<Price>, Error> {
        self.chooser(network, survey, &pricing.prices(network))
            .prices_with_reader_variance()
    }

    /// `chooser` at the least rate whose `variance` meets the aim, if errors are `correction` times as
    /// predicted.
    fn tuned<'a>(
        &self,
        chooser: Chooser<'a>,
        correction: f64,
        variance: impl Fn(Chooser) -> Result<f64, Error>,
    ) -> Result<Chooser<'a>, Error> {
        let at = |exponent: f64| Chooser {
            rate: chooser.rate * exponent.exp2(),
            ..chooser
        };
        let mut low = -RATE_RANGE_BITS;
        let mut high = RATE_RANGE_BITS;
        for _ in 0..RATE_BISECTIONS {
            let middle = (low + high) / 2.0;
            let variance = variance(at(middle))?;
            let loss = correction * self.predicted(variance);
            if loss <= PREDICTED_SHARE * self.allowed(at(middle), variance) {
                high = middle;
            } else {
                low = middle;
            }
        }
        Ok(at(high))
    }

    /// As [`Search::run`], for a network that has yet to be surveyed.
    fn run_new(
        &self,
        network: &Network,
        piece_variance: f64,
        correction: f64,
        pricing: &Pricing,
    ) -> Result<Found, Error> {
        let survey = Survey::new(network, self.sample, self.progress)?;
        let prices = self.prices(network, &survey, pricing)?;
        self.run(
            self.chooser(network, &survey, &prices),
            piece_variance,
            correction,
            pricing,
        )
    }

    /// Builds models, correcting the prediction by each measurement, until one is just within the aim.
    /// Straight pieces add the variance `piece_variance` to all of them.
    fn run(
        &self,
        chooser: Chooser,
        piece_variance: f64,
        mut correction: f64,
        pricing: &Pricing,
    ) -> Result<Found, Error> {
        let variance = |chooser: Chooser| {
            let choices = chooser.all()?;
            Ok(piece_variance + choices.iter().map(|choice| choice.variance).sum::<f64>())
        };
        let mut bracket = Bracket::default();
        let mut best: Option<Attempt> = None;
        for _ in 0..ATTEMPTS {
            let Some(rate) = bracket.next(self.tuned(chooser, correction, variance)?.rate) else {
                break;
            };
            let tuned = Chooser { rate, ..chooser };
            let candidate = assemble(tuned, self.sample, self.progress)?;
            let logits = &candidate.logits;
            let fitted = self.sample.fitted;
            let unfitted = self.loss.measured(fitted, &logits[fitted..]);
            let loss = self.loss.measured(0, logits).max(unfitted);
            let variance = piece_variance + candidate.variances.iter().sum::<f64>();
            correction = loss / self.predicted(variance);
            let allowed = self.allowed(tuned, variance);
            bracket.record(rate, loss <= allowed);
            // What a much higher rate does not remove is the pieces' own error.
            let is_stuck = piece_variance > 0.0
                && best.as_ref().is_some_and(|best| {
                    rate >= best.rate * MOST_STEP && loss > allowed.max(STUCK_SHARE * best.loss)
                });
            let excess = (loss / allowed).max(1.0);
            if best
                .as_ref()
                .is_none_or(|best| (excess, rate) < (best.excess, best.rate))
            {
                best = Some(Attempt {
                    candidate,
                    rate,
                    loss,
                    excess,
                    correction,
                });
            }
            if is_stuck || (CLOSE_ENOUGH_SHARE * allowed..=allowed).contains(&loss) {
                break;
            }
        }
        let Attempt {
            candidate,
            loss,
            excess,
            correction,
            ..
        } = best.expect("the first attempt is always kept");
        let layers = chooser.network.layers[chooser.network.inputs().len() - 1..].iter();
        Ok(Found {
            price: pricing.of_plan(&self.plan(chooser.network, &candidate)),
            excess,
            correction,
            quantised: Quantised {
                candidate,
                loss,
                spreads: self.loss.spreads(),
                headroom: self.headroom,
                names: layers.map(|layer| layer.name.clone()).collect(),
            },
        })
    }

    /// All of a candidate's plan that its price depends on.
    fn plan(&self, network: &Network, candidate: &Candidate) -> Plan {
        let head = network.head.clone();
        let labels = vec![String::new(); head.labels(network.logits())];

        Plan {
            inputs: network.inputs().into_iter().map(Input::Integers).collect(),
            ops: candidate.ops.clone(),
            output: Output {
                sum: candidate.output.clone(),
                fraction_bits: candidate.fraction_bits,
                task: Task::new(head, labels),
            },
            approximate: self.approximate,
        }
    }
}

/// The rates between which the least that meets the aim is known to lie.
#[derive(Default)]
struct Bracket {
    missed: Option<f64>,
    met: Option<f64>,
}

impl Bracket {
    /// The rate to try for a `predicted` one, unless it would be too near one that has been tried.
    fn next(&self, predicted: f64) -> Option<f64> {
        match (self.missed, self.met) {
            (None, None) => Some(predicted),
            (Some(missed), None) => Some(predicted.clamp(missed * LEAST_STEP, missed * MOST_STEP)),
            (None, Some(met)) => Some(predicted.clamp(met / MOST_STEP, met / LEAST_STEP)),
            (Some(missed), Some(met)) => {
                let inner = missed * LEAST_STEP..=met / LEAST_STEP;
                let rates = [predicted, (missed * met).sqrt()];
                rates.into_iter().find(|rate| inner.contains(rate))
            }
        }
    }

    fn record(&mut self, rate: f64, has_met: bool) {
        if has_met {
            self.met = Some(rate);
        } else {
            self.missed = Some(rate);
        }
    }
}

fn are_all_tables(alternatives: &[Option<usize>]) -> bool {
    alternatives.iter().all(Option::is_none)
}
