//! What rounding loses: the share of answers that change or, for values, their error as a share
//! of their spread.

use onn_model::Head;

use super::spreads::{Spreads, VALUE_TOLERANCE};
use super::{Margins, Sample, scores};
use crate::Error;
use crate::float::Network;

/// Values aim at this part of their tolerance. The rest is left for chance, and for giving them in
/// steps, which alone is off by a quarter of a step on average.
const VALUE_AIM: f64 = 0.5;
/// For each answer that the target lets change, so many images may get a misleading probability.
const MISLED_PER_CHANGE: f64 = 0.1;

/// The part of what is allowed that may be lost, where less would cost many more bytes.
const LIMIT_SHARE: f64 = 0.85;

pub enum Loss<'a> {
    Answers(Margins),
    /// With the float logits of each image.
    Values(Spreads, &'a [Vec<f32>]),
}

impl<'a> Loss<'a> {
    /// From the float `logits` of each image of the `sample`.
    pub fn new(head: &Head, sample: Sample, logits: &'a [Vec<f32>]) -> Result<Self, Error> {
        if let Head::Values(_) = head {
            // Made-up images would widen the spread.
            let given = logits
                .iter()
                .zip(sample.are_given)
                .filter_map(|(logits, is_given)| is_given.then_some(logits.as_slice()));
            let spreads = Spreads::new(&given.collect::<Vec<_>>());
            return Ok(Self::Values(spreads, logits));
        }
        let margins = Margins::new(head, logits).ok_or(Error::TiedScores)?;
        Ok(Self::Answers(margins))
    }

    /// The loss that the search aims for, given the float `logits` and the `target` agreement.
    pub fn aim(&self, network: &Network, logits: &[Vec<f32>], target: f64) -> f64 {
        match self {
            Self::Answers(margins) => {
                let allowed = 1.0 - target;
                let for_answers = share_aimed_for(network) * allowed;
                let error = scores::bearable(&network.head, logits, MISLED_PER_CHANGE * allowed);
                for_answers.min(margins.changed(error))
            }
            Self::Values(..) => VALUE_AIM * VALUE_TOLERANCE,
        }
    }

    /// The loss that is accepted where the aim would cost too many bytes.
    pub fn limit(&self, target: f64) -> f64 {
        match self {
            Self::Answers(_) => LIMIT_SHARE * (1.0 - target),
            Self::Values(..) => LIMIT_SHARE * VALUE_TOLERANCE,
        }
    }

    /// The loss of the `found` logits, which are of the images from `first` on.
    pub fn measured(&self, first: usize, found: &[Vec<f32>]) -> f64 {
        match self {
            Self::Answers(margins) => margins.changed(margins.error(first, found)),
            Self::Values(spreads, expected) => spreads.worst_mean_error(&expected[first..], found),
        }
    }

    /// The loss from a mean absolute `error` of the margins or the values.
    pub fn of_error(&self, error: f64) -> f64 {
        match self {
            Self::Answers(margins) => margins.changed(error),
            Self::Values(spreads, _) => error / spreads.least(),
        }
    }

    /// The mean absolute error that gives this `loss`.
    pub fn bearable(&self, loss: f64) -> f64 {
        match self {
            Self::Answers(margins) => margins.bearable(loss),
            Self::Values(spreads, _) => loss * spreads.least(),
        }
    }

    pub fn spreads(&self) -> Option<Spreads> {
        match self {
            Self::Answers(_) => None,
            Self::Values(spreads, _) => Some(spreads.clone()),
        }
    }
}

/// The part of the changed answers that the target allows which the search aims for. The rest is
/// left for chance and for images unlike those of calibration, and more is left where bits are cheap.
fn share_aimed_for(network: &Network) -> f64 {
    let activations: usize = network.layers.iter().map(|layer| layer.shape.size()).sum();
    // A power law from a tenth at 22,000 activations to three tenths at 2.6 million. The exponent
    // joins those two points: it is ln(0.3 / 0.1) / ln(2,600,000 / 22,000).
    const EXPONENT: f64 = 0.23;
    let share = 0.01 * (activations as f64).powf(EXPONENT);
    share.clamp(0.1, 0.3)
}
