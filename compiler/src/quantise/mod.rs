//! From the float network to the cheapest integer model that keeps its answers.
//!
//! [`survey`] measures the float network, and [`prices`] says what a bit costs at each layer. The
//! *rate* is the bytes that a unit of variance in the closest [margin](margins) is worth. At a given
//! rate, [`forms`] and [`widths`] take whatever has the least bytes plus rate times variance, and
//! [`assemble`](mod@assemble) builds that model. [`search`] moves the rate until the measured
//! [`loss`](mod@loss) just meets its aim.

mod assemble;
mod forms;
mod held;
mod histogram;
mod loss;
mod margins;
mod prices;
mod rounding;
mod runs;
mod scores;
mod search;
mod segments;
mod spreads;
mod survey;
mod tables;
mod tariff;
mod ties;
mod widths;

use std::borrow::Cow;

pub use assemble::Candidate;
use loss::Loss;
pub use margins::Margins;
use prices::Pricing;
use search::Search;
pub use spreads::{Spreads, VALUE_TOLERANCE};
use survey::Survey;

use crate::float::Network;
use crate::{Error, Progress};

/// The [headrooms](widths::Chooser::headroom) that are tried for a network on rows, in order. A row can
/// lie far from all those of calibration, and such a network has few activations to pay for.
const ROW_HEADROOMS: [f32; 5] = [f32::INFINITY, 31.0, 15.0, 7.0, 1.0];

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
    /// Whether they are rows of a table and nothing else.
    pub are_rows: bool,
}

pub struct Quantised {
    pub candidate: Candidate,
    /// The ONNX node of each stage.
    pub names: Vec<String>,
    /// The share of answers that are expected to change or, for values, the expected error as a
    /// share of their `spreads`.
    pub loss: f64,
    pub spreads: Option<Spreads>,
    /// As [`widths::Chooser::headroom`].
    pub headroom: f32,
}

/// The cheapest model found that is well within the `target` agreement, or for values their
/// tolerance, or else the closest. An `approximate` one is tried with its clamps rounding at random.
pub fn quantise(
    network: &Network,
    sample: Sample,
    target: f64,
    approximate: bool,
    progress: Progress,
) -> Result<Quantised, Error> {
    let mut network = Cow::Borrowed(network);
    if let Some(eased) = network.with_steep_tables_eased(sample.images) {
        network = Cow::Owned(eased);
    }
    if network.has_tables() && network.is_heavy() {
        // These forms are sure to win, and a survey is slow.
        network.to_mut().fold_large_tables();
    }
    let network = &*network;
    let survey = Survey::new(network, sample, progress)?;
    let loss = Loss::new(&network.head, sample, &survey.logits)?;
    let pricing = Pricing::new(network, approximate);
    let mut search = Search {
        sample,
        aim: loss.aim(network, &survey.logits, target),
        limit: loss.limit(target),
        loss,
        approximate,
        headroom: 0.0,
        progress,
    };
    if sample.are_rows {
        for headroom in ROW_HEADROOMS {
            search.headroom = headroom;
            if let Ok(quantised) = search.best(network, &survey, &pricing)
                && quantised.loss <= search.aim
            {
                return Ok(quantised);
            }
        }
        search.headroom = 0.0;
    }
    search.best(network, &survey, &pricing)
}

/// The loss, in the sense of [`Quantised::loss`], of finding these logits in place of those `expected`.
pub fn loss(
    network: &Network,
    sample: Sample,
    expected: &[Vec<f32>],
    found: &[Vec<f32>],
) -> Result<f64, Error> {
    Ok(Loss::new(&network.head, sample, expected)?.measured(0, found))
}
