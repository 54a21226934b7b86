//! From the float network to the cheapest integer model that keeps its answers.

mod assemble;
mod histogram;
mod loss;
mod margins;
mod prices;
mod rounding;
mod scores;
mod segments;
mod spreads;
mod survey;
mod tariff;
mod widths;

pub use assemble::Candidate;
use loss::Loss;
pub use margins::Margins;
use prices::Price;
pub use spreads::{Spreads, VALUE_TOLERANCE};
use survey::Survey;
use widths::Chooser;

use crate::float::Network;
use crate::{Error, Progress};

/// Models that are built and measured, at most.
const ATTEMPTS: usize = 5;

/// The calibration images.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    /// All of them inform the ranges and the margins.
    pub images: &'a [Vec<u8>],
    /// For each, whether the owner gave it. The others are made up.
    pub are_given: &'a [bool],
    /// Integer models are tried on so many from the start.
    pub tried: usize,
    /// Weights and biases are fitted to so many of those. The rest show what that is worth.
    pub fitted: usize,
}

pub struct Quantised {
    pub candidate: Candidate,
    /// The ONNX node of each stage.
    pub names: Vec<String>,
    /// The share of answers that are expected to change or, for values, the expected error as a
    /// share of their `spreads`.
    pub loss: f64,
    pub spreads: Option<Spreads>,
}

/// The cheapest model found that is well within the `target` agreement, or for values their
/// tolerance, or else the closest.
pub fn quantise(
    network: &Network,
    sample: Sample,
    target: f64,
    progress: Progress,
) -> Result<Quantised, Error> {
    let survey = Survey::new(network, sample, progress)?;
    let loss = Loss::new(&network.head, sample, &survey.logits)?;
    let search = Search {
        sample,
        aim: loss.aim(network, &survey.logits, target),
        loss,
        progress,
    };
    let prices = search.prices(network, &survey)?;
    let chooser = Chooser {
        network,
        survey: &survey,
        prices: &prices,
        rate: 0.0,
    };
    if let Some(straight) = segments::straightened(search.tuned(chooser, 1.0)?)? {
        let survey = Survey::new(&straight, sample, progress)?;
        let prices = search.prices(&straight, &survey)?;
        // The pieces' own error stays whatever the widths, so tables may yet be needed.
        let result = search.run(Chooser {
            network: &straight,
            survey: &survey,
            prices: &prices,
            rate: 0.0,
        });
        if let Some(result) = result.ok().filter(|result| result.loss <= search.aim) {
            return Ok(result);
        }
    }
    search.run(chooser)
}

struct Search<'a> {
    sample: Sample<'a>,
    loss: Loss<'a>,
    /// The loss that is allowed.
    aim: f64,
    progress: Progress<'a>,
}

impl Search<'_> {
    /// The loss from normal errors of these `variances`.
    fn predicted(&self, variances: impl Iterator<Item = f64>) -> f64 {
        self.loss
            .of_error((variances.sum::<f64>() * std::f64::consts::FRAC_2_PI).sqrt())
    }

    /// A rate of about the right size: the whole cost, for the variance that the aim allows.
    fn usual_rate(&self, prices: &[Price]) -> f64 {
        let error = self.loss.bearable(self.aim);
        prices.iter().map(|price| price.whole).sum::<f64>() / (error * error)
    }

    fn prices(&self, network: &Network, survey: &Survey) -> Result<Vec<Price>, Error> {
        let prices = prices::prices(network);
        Chooser {
            network,
            survey,
            prices: &prices,
            rate: self.usual_rate(&prices),
        }
        .crowded_prices()
    }

    /// `chooser` at the least rate that meets the aim, if errors are `correction` times as predicted.
    fn tuned<'a>(&self, chooser: Chooser<'a>, correction: f64) -> Result<Chooser<'a>, Error> {
        let at = |exponent: f64| Chooser {
            rate: self.usual_rate(chooser.prices) * exponent.exp2(),
            ..chooser
        };
        let (mut low, mut high) = (-16.0, 16.0);
        for _ in 0..9 {
            let middle = (low + high) / 2.0;
            let choices = at(middle).all()?;
            let loss = correction * self.predicted(choices.iter().map(|choice| choice.variance));
            if loss <= 0.95 * self.aim {
                high = middle;
            } else {
                low = middle;
            }
        }
        Ok(at(high))
    }

    /// Builds models, correcting the prediction by each measurement, until one is just within the aim.
    fn run(&self, chooser: Chooser) -> Result<Quantised, Error> {
        let (mut correction, mut rates) = (1.0, Vec::new());
        let mut best: Option<(Candidate, f64, f64)> = None;
        while rates.len() < ATTEMPTS {
            let chooser = self.tuned(chooser, correction)?;
            if rates.contains(&chooser.rate) {
                break;
            }
            rates.push(chooser.rate);
            let candidate = assemble::assemble(chooser, self.sample, self.progress)?;
            let (logits, fitted) = (&candidate.logits, self.sample.fitted);
            let unfitted = self.loss.measured(fitted, &logits[fitted..]);
            let loss = self.loss.measured(0, logits).max(unfitted);
            correction = loss / self.predicted(candidate.variances.iter().copied());

            if best.as_ref().is_none_or(|&(_, least, rate)| {
                (loss.max(self.aim), chooser.rate) < (least.max(self.aim), rate)
            }) {
                best = Some((candidate, loss, chooser.rate));
            }
            if (0.7 * self.aim..=self.aim).contains(&loss) {
                break;
            }
        }
        let (candidate, loss, _) = best.expect("the first attempt is always kept");
        Ok(Quantised {
            candidate,
            loss,
            spreads: self.loss.spreads(),
            names: chooser
                .network
                .layers
                .iter()
                .map(|layer| layer.name.clone())
                .collect(),
        })
    }
}
