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
use margins::Margins;
pub use margins::answer;
use survey::Survey;
use widths::Chooser;

use crate::float::Network;
use crate::{Error, Progress};

/// The search aims to change this part of the answers that the target allows, and so leaves the
/// rest for chance and for images unlike those of calibration.
const AIM: f64 = 0.15;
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
    let margins = Margins::new(network.head, &survey.logits).ok_or_else(|| {
        Error::Model(
            "the float model gives tied scores on most calibration images; check --mean and --std"
                .into(),
        )
    })?;
    let search = Search {
        sample,
        margins,
        aim: AIM * (1.0 - target),
        progress,
    };
    let prices = prices::prices(network);
    let chooser = Chooser {
        network,
        survey: &survey,
        prices: &prices,
        rate: 0.0,
    };
    if let Some(straight) = segments::straightened(search.tuned(chooser, 1.0)?)? {
        let (survey, prices) = (
            Survey::new(&straight, sample, progress)?,
            prices::prices(&straight),
        );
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

    /// `chooser` at the least rate that meets the aim, if errors are `correction` times as predicted.
    fn tuned<'a>(&self, chooser: Chooser<'a>, correction: f64) -> Result<Chooser<'a>, Error> {
        let bytes: f64 = chooser.prices.iter().map(|price| price.whole).sum();
        let at = |exponent: f64| Chooser {
            rate: bytes * (self.margins.changed(1e-9) * 1e9 / self.aim).powi(2) * exponent.exp2(),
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
            if (0.8 * self.aim..=self.aim).contains(&changed) {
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
