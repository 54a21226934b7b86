//! What a model's logits mean, and the one rule that turns them into classes.

use std::fmt;

use minicbor::{Decode, Encode};

use crate::validate::{Checked, Rule, require};
use crate::{is_false, limits};

/// The decimal places that a value keeps beyond those of its step.
const EXTRA_PLACES: usize = 4;

/// What a model answers.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Task {
    /// How the logits are read.
    #[n(0)]
    pub head: Head,
    /// A name for each class, finding or value.
    #[n(1)]
    pub labels: Vec<String>,
    /// What the sums are.
    #[cbor(n(2), skip_if = "Scores::are_logits")]
    pub scores: Scores,
    /// Whether each class is the token of that number, as the next of the input's text. The labels
    /// are then empty, and the tokenizer has the tokens' texts.
    #[cbor(n(3), skip_if = "is_false")]
    pub is_next_token: bool,
}

/// The scale of a model's last sums, and of its thresholds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub enum Scores {
    /// A softmax or a sigmoid makes probabilities of them. Those of values count steps.
    #[default]
    #[n(0)]
    Logits,
    /// They are probabilities already, as the mean votes of a random forest are.
    #[n(1)]
    Probabilities,
    /// They count steps of the values' natural logarithms, as in a Poisson or gamma regression.
    #[n(2)]
    Logarithms,
}

/// How logits are read. A threshold is a logit too, so 0 stands for a probability of one half. With
/// [`Scores::Probabilities`], read "probability" for "logit".
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub enum Head {
    /// One logit per class. The largest wins, and the first of equals.
    #[n(0)]
    Classes,
    /// One logit: class 1 if it is above this threshold, and otherwise class 0.
    #[n(1)]
    YesNo(#[n(0)] f64),
    /// One logit per finding, which is present if that is above its threshold.
    #[n(2)]
    Findings(#[n(0)] Vec<f64>),
    /// One logit per value, which it gives in steps.
    #[n(3)]
    Values(#[n(0)] Vec<Scale>),
}

/// One output of a regression, whose value is `offset + step · logit`.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Scale {
    /// The value at a logit of 0.
    #[n(0)]
    pub offset: f64,
    /// What one more in the logit adds. By default a client learns which step the value lies in.
    #[n(1)]
    pub step: f64,
    /// Such as "months". It may be empty.
    #[n(2)]
    pub unit: String,
}

impl Scores {
    fn are_logits(&self) -> bool {
        *self == Self::Logits
    }
}

impl Head {
    /// The labels that go with so many logits.
    pub fn labels(&self, logits: usize) -> usize {
        match self {
            Self::YesNo(_) => 2,
            _ => logits,
        }
    }

    /// The threshold of each logit, where each is decided by itself.
    pub fn thresholds(&self) -> Option<&[f64]> {
        match self {
            Self::YesNo(threshold) => Some(std::slice::from_ref(threshold)),
            Self::Findings(thresholds) => Some(thresholds),
            Self::Classes | Self::Values(_) => None,
        }
    }

    /// The class, or the findings that are present. Values have none.
    pub fn decide<T: Copy + Into<f64>>(&self, logits: &[T]) -> Vec<usize> {
        let logit = |index: usize| logits[index].into();
        match self {
            Self::Classes => {
                let better = |best, class| {
                    if logit(class) > logit(best) {
                        class
                    } else {
                        best
                    }
                };
                vec![(0..logits.len()).fold(0, better)]
            }
            Self::YesNo(threshold) => vec![usize::from(logit(0) > *threshold)],
            Self::Findings(thresholds) => (0..logits.len())
                .filter(|&finding| logit(finding) > thresholds[finding])
                .collect(),
            Self::Values(_) => Vec::new(),
        }
    }

    /// As [`Task::interpret`], for [`Scores::Logits`].
    pub fn interpret<T: Copy + Into<f64>>(&self, logits: &[T]) -> Vec<f64> {
        let logits: Vec<f64> = logits.iter().map(|&logit| logit.into()).collect();
        let sigmoid = |logit: f64| (1.0 + (-logit).exp()).recip();
        match self {
            Self::Classes => {
                let best = logits.iter().copied().fold(f64::MIN, f64::max);
                let odds = logits.iter().map(|logit| (logit - best).exp());
                let total: f64 = odds.clone().sum();
                odds.map(|odds| odds / total).collect()
            }
            Self::YesNo(_) => vec![sigmoid(-logits[0]), sigmoid(logits[0])],
            Self::Findings(_) => logits.into_iter().map(sigmoid).collect(),
            Self::Values(scales) => scales
                .iter()
                .zip(logits)
                .map(|(scale, logit)| scale.value(logit))
                .collect(),
        }
    }
}

impl Scale {
    /// The value of a logit, to a few decimal places beyond those of a step.
    #[expect(
        clippy::missing_panics_doc,
        reason = "a float that was printed can be parsed"
    )]
    pub fn value(&self, logit: f64) -> f64 {
        let places = self.decimal_places() + EXTRA_PLACES;
        let rounded = format!("{:.places$}", self.offset + self.step * logit);
        // Adding zero turns -0 into 0.
        rounded.parse::<f64>().expect("it is a number") + 0.0
    }

    /// `e` to the power of a logit's value, to as many significant digits as that has decimal places.
    fn power(&self, logit: f64) -> f64 {
        let digits = self.decimal_places() + EXTRA_PLACES;
        let power = self.value(logit).exp().min(f32::MAX.into());
        format!("{power:.digits$e}")
            .parse()
            .expect("it is a number")
    }

    /// Those that show the first digit of a step.
    pub fn decimal_places(&self) -> usize {
        (-self.step.log10().floor()).max(0.0) as usize
    }

    fn is_valid(&self) -> bool {
        (1e-30..=1e30).contains(&self.step) && self.offset.abs() <= 1e30
    }
}

impl Task {
    /// A task whose sums are logits.
    pub fn new(head: Head, labels: Vec<String>) -> Self {
        Self {
            head,
            labels,
            scores: Scores::Logits,
            is_next_token: false,
        }
    }

    /// What the real `scores` stand for, one number for each label: probabilities, or else values.
    pub fn interpret(&self, scores: &[f64]) -> Vec<f64> {
        // Rounding can take a probability just past either end.
        let probability = |score: f64| score.clamp(0.0, 1.0);
        match (self.scores, &self.head) {
            (Scores::Logits, _) => self.head.interpret(scores),
            (_, Head::Values(scales)) => std::iter::zip(scales, scores)
                .map(|(scale, &score)| scale.power(score))
                .collect(),
            (_, Head::YesNo(_)) => [1.0 - scores[0], scores[0]].map(probability).into(),
            _ => scores.iter().copied().map(probability).collect(),
        }
    }

    pub(crate) fn check(&self, logits: usize) -> Checked {
        let (count, is_in_range) = match &self.head {
            Head::Classes => (logits, true),
            Head::YesNo(threshold) => (1, threshold.is_finite()),
            Head::Findings(thresholds) => (
                thresholds.len(),
                thresholds.iter().all(|one| one.is_finite()),
            ),
            Head::Values(scales) => (scales.len(), scales.iter().all(Scale::is_valid)),
        };
        require(
            count == logits && self.labels.len() == self.head.labels(logits),
            Rule::OutputCount,
        )?;
        require(
            !self.is_next_token || self.head == Head::Classes,
            Rule::NextToken,
        )?;
        let has_values = matches!(self.head, Head::Values(_));
        let suits_head = match self.scores {
            Scores::Logits => true,
            Scores::Probabilities => !has_values,
            Scores::Logarithms => has_values,
        };
        require(is_in_range && suits_head, Rule::OutputScale)?;
        let is_printable =
            |text: &String| text.len() <= limits::LABEL_BYTES && !text.contains(char::is_control);
        require(
            self.labels.iter().chain(self.units()).all(is_printable),
            Rule::Label,
        )
    }

    /// How many steps apart two values of one `output` are. For other heads, the plain distance.
    pub fn steps_between(&self, output: usize, [one, other]: [f64; 2]) -> f64 {
        match (&self.head, self.scores) {
            (Head::Values(scales), Scores::Logarithms) => {
                (one / other.max(0.0)).ln().abs() / scales[output].step
            }
            (Head::Values(scales), _) => (one - other).abs() / scales[output].step,
            _ => (one - other).abs(),
        }
    }

    /// The unit of each value. Other heads have none.
    pub fn units(&self) -> impl Iterator<Item = &String> {
        let scales = match &self.head {
            Head::Values(scales) => &scales[..],
            _ => &[],
        };
        scales.iter().map(|scale| &scale.unit)
    }
}

/// Such as "10 classes".
impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.labels.len();
        if self.is_next_token {
            return write!(f, "the next of {count} tokens");
        }
        let (one, several) = match self.head {
            Head::Classes | Head::YesNo(_) => ("class", "classes"),
            Head::Findings(_) => ("finding", "findings"),
            Head::Values(_) => ("value", "values"),
        };
        write!(f, "{count} {}", if count == 1 { one } else { several })
    }
}
