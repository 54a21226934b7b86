//! What a client is told, as a function of the logits.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

use crate::confidence::SIXTEENTHS;
use crate::validate::{Checked, Checker, Quantity, Rule, require, within};
use crate::{Head, Reveal, Sum, Task};

/// What [`Output::fraction_bits`] may be.
pub(crate) const FRACTION_BITS: RangeInclusive<i32> = -16..=40;

/// The last linear stage, and the meaning of its values.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Output {
    /// The logits, in fixed point.
    #[n(0)]
    pub sum: Sum,
    /// A logit is its sum divided by `2^fraction_bits`.
    #[n(1)]
    pub fraction_bits: i32,
    /// What the logits mean.
    #[n(2)]
    pub task: Task,
}

/// The result of one query. Journals store it under these fields' names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// The class; with [`Reveal::Top`] several, best first; with [`Head::Findings`] those present;
    /// with [`Head::Values`] none.
    pub classes: Vec<usize>,
    /// With [`Reveal::Confidence`], the probability of the class, from 0 to 16.
    pub sixteenths: Option<u8>,
    /// The same for each finding, present or not.
    pub finding_sixteenths: Option<Vec<u8>>,
    /// With [`Reveal::Scores`], the logits, unless they stand for values.
    pub scores: Option<Vec<f64>>,
    /// With [`Head::Values`], each value: exact under [`Reveal::Scores`], and otherwise in steps.
    pub values: Option<Vec<f64>>,
}

impl Output {
    /// Fixed-point `sums` as real logits. Nothing is rounded.
    pub fn logits(&self, sums: &[i32]) -> Vec<f64> {
        let unit = f64::from(-self.fraction_bits).exp2();
        sums.iter().map(|&sum| f64::from(sum) * unit).collect()
    }

    /// The largest sum whose logit is not above `threshold`, or one less than any if all are.
    pub fn cut(&self, threshold: f64) -> i64 {
        let range = self.sum.range();
        let cut = (threshold * f64::from(self.fraction_bits).exp2()).floor() as i64;
        cut.clamp(range.start - 1, range.end - 1)
    }

    /// The low bits of a sum that say where in its step a value lies. The sign is never among them.
    pub fn bits_below_a_step(&self) -> u32 {
        self.fraction_bits.clamp(0, self.sum.bits as i32 - 1) as u32
    }

    /// The answer for the fixed-point `sums`, in a form that has passed [`Reveal::check`].
    pub fn answer(&self, sums: &[i32], reveal: Reveal) -> Answer {
        let head = &self.task.head;
        let logits = self.logits(sums);
        if let Head::Values(_) = head {
            let middle_of_step = |logit: &f64| logit.floor() + 0.5;
            let shown = match reveal {
                Reveal::Scores => logits,
                _ => logits.iter().map(middle_of_step).collect(),
            };
            return Answer {
                values: Some(self.task.interpret(&shown)),
                ..Answer::default()
            };
        }
        let mut answer = Answer {
            classes: head.decide(&logits),
            ..Answer::default()
        };
        match (reveal, head) {
            (Reveal::Label, _) => {}
            (Reveal::Scores, _) => answer.scores = Some(logits),
            (Reveal::Top(count), Head::YesNo(_)) => answer.rank_yes_or_no(count),
            (Reveal::Top(count), _) => {
                answer.classes = (0..sums.len()).collect();
                answer.classes.sort_by_key(|&class| Reverse(sums[class]));
                answer.classes.truncate(count.into());
            }
            (Reveal::Confidence, Head::Classes) => {
                answer.sixteenths = Some(self.sixteenths_of_best(sums))
            }
            (Reveal::Confidence, _) => {
                let each = sums.iter().map(|&sum| self.sixteenths_of_yes(sum));
                answer.set_sigmoids(head, each.collect());
            }
        }
        answer
    }

    /// Whether `answer` has the sizes that this output gives, so that its classes have labels.
    pub fn could_give(&self, answer: &Answer) -> bool {
        let lengths = [
            answer.finding_sixteenths.as_ref().map(Vec::len),
            answer.scores.as_ref().map(Vec::len),
            answer.values.as_ref().map(Vec::len),
        ];
        let labels = self.task.labels.len();
        let logits = self.sum.shape.size();
        answer.classes.iter().all(|&class| class < labels)
            && lengths.into_iter().flatten().all(|length| length == logits)
    }

    pub(crate) fn check(&self, checker: &mut Checker) -> Checked {
        self.sum.check(checker)?;
        within(Quantity::Classes, self.sum.shape.size())?;
        require(
            FRACTION_BITS.contains(&self.fraction_bits),
            Rule::OutputScale,
        )?;
        self.task.check(self.sum.shape.size())
    }
}

impl Answer {
    /// Extends a yes or a no to a ranking of `count` classes.
    pub fn rank_yes_or_no(&mut self, count: u8) {
        self.classes.push(1 - self.classes[0]);
        self.classes.truncate(count.into());
    }

    /// Adds the confidence, given each logit's sigmoid in sixteenths.
    pub fn set_sigmoids(&mut self, head: &Head, sigmoids: Vec<u8>) {
        match head {
            Head::YesNo(_) if self.classes == [1] => self.sixteenths = Some(sigmoids[0]),
            Head::YesNo(_) => self.sixteenths = Some(SIXTEENTHS as u8 - sigmoids[0]),
            _ => self.finding_sixteenths = Some(sigmoids),
        }
    }
}
