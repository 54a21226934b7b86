//! How much of a result is released to a client.

use std::fmt;
use std::str::FromStr;

use minicbor::{Decode, Encode};

use crate::confidence::SIXTEENTHS;
use crate::{Head, Output, limits};

/// How much of the result leaves the circuit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub enum Reveal {
    /// The class, the findings that are present, or each value in steps.
    #[default]
    #[n(0)]
    Label,
    /// That, and the probability of the class or of every finding, in sixteenths.
    #[n(1)]
    Confidence,
    /// So many of the likeliest classes, in order.
    #[n(2)]
    Top(#[n(0)] u8),
    /// Every logit.
    #[n(3)]
    Scores,
}

/// Text that names no [`Reveal`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected label, confidence, scores or top:K with K from 1 to 255")]
pub struct UnknownReveal;

/// Why a model cannot answer in some form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum UnfitReveal {
    #[error(
        "values have no confidence or ranking; reveal label, for steps, or scores, for exact values"
    )]
    Values,
    #[error("top:K asks for more classes than the model has")]
    MoreThanAll,
    #[error("that takes {0} comparisons, over the limit of {limit}; reveal less", limit = limits::COMPARISONS)]
    Comparisons(usize),
}

impl FromStr for Reveal {
    type Err = UnknownReveal;

    fn from_str(text: &str) -> Result<Self, UnknownReveal> {
        match text {
            "label" => Ok(Reveal::Label),
            "confidence" => Ok(Reveal::Confidence),
            "scores" => Ok(Reveal::Scores),
            _ => text
                .strip_prefix("top:")
                .and_then(|count| count.parse().ok())
                .filter(|&count| count > 0)
                .map(Reveal::Top)
                .ok_or(UnknownReveal),
        }
    }
}

impl fmt::Display for Reveal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Reveal::Label => f.write_str("label"),
            Reveal::Confidence => f.write_str("confidence"),
            Reveal::Top(count) => write!(f, "top:{count}"),
            Reveal::Scores => f.write_str("scores"),
        }
    }
}

impl Reveal {
    /// Checks that a valid `output` can answer in this form.
    ///
    /// # Errors
    ///
    /// If the form does not suit its head, or is too large.
    pub fn check(self, output: &Output) -> Result<(), UnfitReveal> {
        let labels = output.task.labels.len();
        let comparisons = match (self, &output.task.head) {
            (Self::Confidence | Self::Top(_), Head::Values(_)) => return Err(UnfitReveal::Values),
            (Self::Top(count), _) if !(1..=labels).contains(&count.into()) => {
                return Err(UnfitReveal::MoreThanAll);
            }
            (Self::Top(count), _) => usize::from(count) * labels,
            (Self::Confidence, Head::Findings(_)) => (SIXTEENTHS + 1) * labels,
            _ => labels,
        };
        if comparisons > limits::COMPARISONS {
            return Err(UnfitReveal::Comparisons(comparisons));
        }
        Ok(())
    }

    /// An upper bound on the information in one answer of `output`, in bits.
    pub fn bits(self, output: &Output) -> f64 {
        let labels = output.task.labels.len() as f64;
        let logits = output.sum.shape.size() as f64;
        let levels = SIXTEENTHS as f64 + 1.0;
        match (self, &output.task.head) {
            (Self::Scores, _) => logits * f64::from(output.sum.bits),
            // A client that cheats can make classes that are chosen on shares repeat.
            (Self::Top(count), _) if labels >= limits::MANY_CLASSES as f64 => {
                f64::from(count) * labels.log2()
            }
            (Self::Top(count), _) => (0..count)
                .map(|taken| (labels - f64::from(taken)).log2())
                .sum(),
            (_, Head::Values(_)) => {
                logits * f64::from(output.sum.bits - output.bits_below_a_step())
            }
            (Self::Label, Head::Classes) => labels.log2(),
            (Self::Label, _) => logits,
            (Self::Confidence, Head::Classes) => (labels * levels).log2(),
            // A threshold cuts one level in two.
            (Self::Confidence, _) => logits * (levels + 1.0).log2(),
        }
    }
}
