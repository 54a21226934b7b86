//! From the float network to the cheapest integer model that keeps its answers.

mod assemble;
mod histogram;
mod margins;
mod prices;
mod rounding;
mod segments;
mod survey;
mod widths;

pub use assemble::Candidate;
pub use margins::Margins;
use prices::Price;
use survey::Survey;
use widths::Chooser;

use crate::float::Network;
use crate::{Error, Progress};

/// Models that are built and measured, at most.
const ATTEMPTS: usize = 5;

/// The calibration images.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub images: &'a [Vec<u8>],
    /// Weights and biases are fitted to so many from the start. The rest show what that is worth.
    pub fitted: usize,
}

pub struct Quantised {
    pub candidate: Candidate,
    /// The ONNX node of each stage.
    pub names: Vec<String>,
    /// The share of answers that are expected to change.
    pub changed: f64,
}

/// The cheapest model found that is well within the `target` agreement, or else the closest.
pub fn quantise(
    network: &Network,
    sample: Sample,
    target: f64,
    progress: Progress,
) -> Result<Quantised, Error> {
    let survey = Survey::new(network, sample, progress)?;
    let margins = Margins::new(&network.head, &survey.logits).ok_or_else(|| {
        Error::Model(
            "the float model gives tied scores on most calibration images; check --mean and --std"
                .into(),
        )
    })?;
    let search = Search {
        sample,
        margins,
        aim: caution(network) * (1.0 - target),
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
        if let Some(result) = result.ok().filter(|result| result.changed <= search.aim) {
            return Ok(result);
        }
    }
    search.run(chooser)
}

/// The part of the changed answers that the target allows which the search aims for. The rest is
/// left for chance and for images unlike those of calibration, and more is left where bits are cheap.
fn caution(network: &Network) -> f64 {
    let activations: usize = network.layers.iter().map(|layer| layer.shape.size()).sum();
    (0.01 * (activations as f64).powf(0.23)).clamp(0.1, 0.3)
}

struct Search<'a> {
    sample: Sample<'a>,
    margins: Margins,
    /// The share of answers that may change.
    aim: f64,
    progress: Progress<'a>,
}

impl Search<'_> {
    /// The share of answers that normal errors of these `variances` would change.
    fn predicted(&self, variances: impl Iterator<Item = f64>) -> f64 {
        self.margins
            .changed((variances.sum::<f64>() * std::f64::consts::FRAC_2_PI).sqrt())
    }

    /// A rate of about the right size: the whole cost, for the variance that the aim allows.
    fn usual_rate(&self, prices: &[Price]) -> f64 {
        let error = self.margins.bearable(self.aim);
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
            let changed =
                correction * self.predicted(at(middle).all()?.iter().map(|choice| choice.variance));
            *(if changed <= 0.95 * self.aim {
                &mut high
            } else {
                &mut low
            }) = middle;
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
            let changed = self.margins.changed(
                self.margins
                    .error(0, logits)
                    .max(self.margins.error(fitted, &logits[fitted..])),
            );
            correction = changed / self.predicted(candidate.variances.iter().copied());

            if best.as_ref().is_none_or(|&(_, least, rate)| {
                (changed.max(self.aim), chooser.rate) < (least.max(self.aim), rate)
            }) {
                best = Some((candidate, changed, chooser.rate));
            }
            if (0.7 * self.aim..=self.aim).contains(&changed) {
                break;
            }
        }
        let (candidate, changed, _) = best.expect("the first attempt is always kept");
        Ok(Quantised {
            candidate,
            changed,
            names: chooser
                .network
                .layers
                .iter()
                .map(|layer| layer.name.clone())
                .collect(),
        })
    }
}
