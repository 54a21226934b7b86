//! What a client is told, as a function of the logits.

use std::cmp::Reverse;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Output, limits};

/// How logits become classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Head {
    /// One logit per class. The largest wins, and the first of equals.
    Classes,
    /// One logit: class 1 if it is positive, and otherwise class 0.
    YesNo,
    /// One logit per finding, which is present if its logit is positive.
    Findings,
}

impl Head {
    /// The number of classes that this many logits decide between.
    pub fn classes(self, logits: usize) -> usize {
        if self == Head::YesNo { 2 } else { logits }
    }
}

/// How much of the result leaves the circuit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reveal {
    /// The class, or the findings that are present.
    #[default]
    Label,
    /// The class and its probability in sixteenths.
    Confidence,
    /// So many of the likeliest classes, in order.
    Top(u8),
    /// Every logit.
    Scores,
}

impl FromStr for Reveal {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "label" => Ok(Reveal::Label),
            "confidence" => Ok(Reveal::Confidence),
            "scores" => Ok(Reveal::Scores),
            _ => text
                .strip_prefix("top:")
                .and_then(|count| count.parse().ok())
                .filter(|&count| count > 0)
                .map(Reveal::Top)
                .ok_or("expected label, confidence, scores or top:K with K from 1 to 255"),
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

/// The result of one query.
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    /// The class; with [`Reveal::Top`] several, best first; with [`Head::Findings`] those present.
    pub classes: Vec<usize>,
    /// With [`Reveal::Confidence`], the probability of the class, from 0 to 16.
    pub sixteenths: Option<u8>,
    /// With [`Reveal::Scores`], the logits.
    pub scores: Option<Vec<f64>>,
}

/// Confidence measures each logit's gap to the best in units of 2^-this.
pub const GAP_FRACTION_BITS: i32 = 3;
/// A gap saturates at `2^GAP_BITS − 1` units.
pub const GAP_BITS: u32 = 7;
/// The odds of the best class against itself are `2^ODDS_BITS`.
pub const ODDS_BITS: u32 = 14;

/// The odds of a class against the best, for each gap.
pub fn odds_table() -> Vec<u32> {
    let unit = f64::from(-GAP_FRACTION_BITS).exp2();
    (0..1 << GAP_BITS)
        .map(|gap| (f64::from(1 << ODDS_BITS) * (-f64::from(gap) * unit).exp()).round() as u32)
        .collect()
}

/// For `k` from 1 to 16, the largest total of odds at which the probability rounds to `k/16` or more.
pub fn odds_thresholds() -> [u32; 16] {
    std::array::from_fn(|below| (32 << ODDS_BITS) / (2 * below as u32 + 1))
}

impl Output {
    /// Why this model cannot answer in the form `reveal`, if so.
    pub fn check(&self, reveal: Reveal) -> Result<(), &'static str> {
        match reveal {
            Reveal::Confidence if self.head == Head::Findings => Err(
                "a model with several findings has no single confidence; reveal label, top:K or scores",
            ),
            Reveal::Top(count) if !(1..=self.labels.len()).contains(&count.into()) => {
                Err("top:K asks for more classes than the model has")
            }
            Reveal::Top(count) if usize::from(count) * self.labels.len() > limits::RANKED => {
                Err("top:K times the number of classes is over 262,144; ask for fewer")
            }
            _ => Ok(()),
        }
    }

    /// An upper bound on the information in one answer, in bits.
    pub fn answer_bits(&self, reveal: Reveal) -> f64 {
        let classes = self.labels.len() as f64;
        match reveal {
            Reveal::Label if self.head == Head::Findings => classes,
            Reveal::Label => classes.log2(),
            Reveal::Confidence => (classes * 17.0).log2(),
            Reveal::Top(count) => (0..count)
                .map(|taken| (classes - f64::from(taken)).log2())
                .sum(),
            Reveal::Scores => self.sum.shape.size() as f64 * f64::from(self.sum.bits),
        }
    }

    /// The answer for fixed-point `logits`.
    pub fn answer(&self, logits: &[i32], reveal: Reveal) -> Answer {
        let rivals = if self.head == Head::YesNo {
            &[0, logits[0]]
        } else {
            logits
        };
        let mut classes: Vec<usize> = (0..rivals.len()).collect();
        match reveal {
            Reveal::Label | Reveal::Scores if self.head == Head::Findings => {
                classes.retain(|&class| rivals[class] > 0)
            }
            _ => {
                classes.sort_by_key(|&class| Reverse(rivals[class]));
                classes.truncate(if let Reveal::Top(count) = reveal {
                    count.into()
                } else {
                    1
                });
            }
        }
        let unit = f64::from(-self.fraction_bits).exp2();
        Answer {
            classes,
            sixteenths: (reveal == Reveal::Confidence).then(|| self.sixteenths(rivals)),
            scores: (reveal == Reveal::Scores).then(|| {
                logits
                    .iter()
                    .map(|&logit| f64::from(logit) * unit)
                    .collect()
            }),
        }
    }

    /// The softmax of the best class, in the integer steps that the circuit takes.
    fn sixteenths(&self, logits: &[i32]) -> u8 {
        let best = i64::from(logits.iter().copied().max().unwrap_or(0));
        let table = odds_table();
        let odds = |&logit: &i32| {
            let gap = i128::from(best - i64::from(logit));
            // Half units, so that adding one and halving rounds to the nearest unit.
            let halves = gap << 32 >> (32 + self.fraction_bits - GAP_FRACTION_BITS - 1);
            table[((halves + 1) >> 1).min(table.len() as i128 - 1) as usize]
        };
        let total: u32 = logits.iter().map(odds).sum();
        odds_thresholds()
            .into_iter()
            .filter(|&threshold| total <= threshold)
            .count() as u8
    }
}
