//! From the logits to what a question asks for, step for step as [`Output::answer`] goes.

use onn_model::confidence::{GAP_BITS, GAP_FRACTION_BITS, ODDS_BITS, odds_thresholds};
use onn_model::{Answer, Head, Output, Reveal, Scores};

use super::gadget::Clamping;
use super::{Part, Program, Source, Step, Table};
use crate::Question;
use crate::argument::bits_for;

/// The best classes in their order, and the logit of the first.
struct Ranking {
    classes: Vec<usize>,
    best_logit: usize,
}

impl Program<'_> {
    /// The last node. For accuracy it is a comparison, with 1 for each decision that is right.
    pub(super) fn answer(&mut self) -> usize {
        let output = &self.plan.output;
        let shift = match self.question {
            Question::Answers(reveal) => hidden_bits(output, reveal),
            Question::Accuracy => 0,
        };
        // The weights have no range proof, so this is what bounds the logits.
        let logits = self.floor(Source::Sum(self.plan.ops.len()), output.sum.bits, shift);
        match self.question {
            Question::Answers(reveal) => {
                let parts = self.reveal(logits, reveal);
                self.join(&parts)
            }
            Question::Accuracy => {
                let decisions = self.reveal(logits, Reveal::Label)[0];
                self.is_true(decisions)
            }
        }
    }

    /// The nodes that [`read_answer`] reads.
    fn reveal(&mut self, logits: usize, reveal: Reveal) -> Vec<usize> {
        let output = &self.plan.output;
        match (reveal, &output.task.head) {
            (Reveal::Scores, _) | (_, Head::Values(_)) => vec![logits],
            (Reveal::Top(count), Head::Classes | Head::Findings(_)) => {
                self.rank(logits, count).classes
            }
            (Reveal::Label, Head::Classes) => self.rank(logits, 1).classes,
            (Reveal::Confidence, Head::Classes) => {
                let Ranking {
                    classes,
                    best_logit,
                } = self.rank(logits, 1);
                let sixteenths = match output.task.scores {
                    Scores::Probabilities => self.sixteenths_of_yes(best_logit),
                    _ => self.sixteenths_of_best(logits, best_logit),
                };
                vec![classes[0], sixteenths]
            }
            (_, head) => {
                let thresholds = head.thresholds().unwrap_or_default().iter();
                let cuts = thresholds.map(|&threshold| output.cut(threshold)).collect();
                let mut parts = vec![self.cuts_below(logits, cuts, output.sum.bits)];
                if reveal == Reveal::Confidence {
                    parts.push(self.sixteenths_of_yes(logits));
                }
                parts
            }
        }
    }

    /// A *key* is a logit with its class's number below it, inverted. So no two are equal, and of
    /// equal logits the first has the greatest.
    fn rank(&mut self, logits: usize, count: u8) -> Ranking {
        let classes = self.size(logits);
        let class_bits = bits_for(classes) as u32;
        let key_bits = self.plan.output.sum.bits + class_bits;
        let last_number = (1 << class_bits) - 1;
        let inverted = (0..classes as i64)
            .map(|class| last_number - class)
            .collect();
        let mut keys = self.linear(
            classes,
            vec![Part::scaled(logits, 1 << class_bits)],
            inverted,
        );
        let mut ranking = Ranking {
            classes: Vec::new(),
            best_logit: logits,
        };
        for place in 0..count {
            // A key that has won is lowered below all others, which takes one more bit.
            let best = self.maximum(keys, classes, key_bits + u32::from(place > 0));
            let logit = self.floor(Source::Node(best), key_bits, class_bits);
            let class = self.combination(&[(1 << class_bits, logit), (-1, best)], last_number);
            ranking.classes.push(class);
            if place == 0 {
                ranking.best_logit = logit;
            }
            if place + 1 < count {
                let margins = self.combination(&[(1, keys), (-1, best)], 1);
                let has_won = self.is_positive(margins, key_bits + 2);
                keys = self.combination(&[(1, keys), (-(1 << key_bits), has_won)], 0);
            }
        }
        ranking
    }

    fn sixteenths_of_yes(&mut self, logits: usize) -> usize {
        let output = &self.plan.output;
        self.cuts_below(
            logits,
            output.sixteenth_cuts().repeat(self.size(logits)),
            output.sum.bits,
        )
    }

    fn sixteenths_of_best(&mut self, logits: usize, best: usize) -> usize {
        let output = &self.plan.output;
        let excess_bits = output.fraction_bits - GAP_FRACTION_BITS;
        let shift = excess_bits.max(0) as u32;
        let scale_bits = (-excess_bits).max(0) as u32;
        let half_unit = (1 << shift) / 2;
        let gaps = self.combination(
            &[(1 << scale_bits, best), (-(1 << scale_bits), logits)],
            half_unit,
        );
        let to_units = Clamping {
            width: (output.sum.bits + scale_bits).max(shift + GAP_BITS) + 2,
            shift,
            bits: GAP_BITS,
        };
        let units = self.clamp(Source::Node(gaps), to_units);
        let odds = self.look_up(units, Table::Odds);
        let total = self.totals(odds, self.size(odds));
        // A total is at most a threshold if its negative is above the threshold's, less one.
        let negative = self.combination(&[(-1, total)], 0);
        let cuts = odds_thresholds().map(|threshold| -i64::from(threshold) - 1);
        let total_bits = ODDS_BITS + bits_for(self.size(odds).max(cuts.len() * 2)) as u32;
        self.cuts_below(negative, cuts.into(), total_bits + 2)
    }

    /// For each value of that `width`, how many of its share of the `cuts` are below it.
    fn cuts_below(&mut self, values: usize, cuts: Vec<i64>, width: u32) -> usize {
        let share = cuts.len() / self.size(values);
        let picks = (0..cuts.len())
            .map(|index| (index / share) as u32)
            .collect();
        let margins = self.pick(values, picks, cuts.into_iter().map(|cut| -cut).collect());
        let is_above = self.is_positive(margins, width + 2);
        self.totals(is_above, share)
    }

    /// Two integers are equal if neither is the greater.
    fn is_true(&mut self, decisions: usize) -> usize {
        let truth = self.push(self.size(decisions), Step::Truth);
        let width = bits_for(self.plan.output.task.labels.len().max(2)) as u32 + 1;
        let [is_greater, is_less] = [1, -1].map(|sign| {
            let difference = self.combination(&[(sign, decisions), (-sign, truth)], 0);
            self.is_positive(difference, width)
        });
        let is_equal = self.combination(&[(-1, is_greater), (-1, is_less)], 1);
        self.is_positive(is_equal, 2)
    }
}

/// The low bits of each logit that an answer does not depend on.
fn hidden_bits(output: &Output, reveal: Reveal) -> u32 {
    match (reveal, &output.task.head) {
        (Reveal::Label, Head::Values(_)) => output.bits_below_a_step(),
        _ => 0,
    }
}

/// The answer that the values of the last node stand for. They must have been proved.
pub fn read_answer(output: &Output, reveal: Reveal, values: &[i64]) -> Answer {
    let head = &output.task.head;
    let mut answer = Answer::default();
    match (reveal, head) {
        (Reveal::Scores, _) | (_, Head::Values(_)) => {
            let sums = values
                .iter()
                .map(|&value| (value << hidden_bits(output, reveal)) as i32);
            return output.answer(&Vec::from_iter(sums), reveal);
        }
        (Reveal::Top(count), Head::YesNo(_)) => {
            answer.classes = vec![values[0] as usize];
            answer.rank_yes_or_no(count);
        }
        (Reveal::Top(_), _) => {
            answer.classes = values.iter().map(|&class| class as usize).collect()
        }
        (_, Head::Classes) => {
            answer.classes = vec![values[0] as usize];
            answer.sixteenths = values.get(1).map(|&sixteenths| sixteenths as u8);
        }
        _ => {
            let (decisions, sigmoids) = values.split_at(output.sum.shape.size());
            answer.classes = match head {
                Head::YesNo(_) => vec![decisions[0] as usize],
                _ => (0..decisions.len())
                    .filter(|&finding| decisions[finding] == 1)
                    .collect(),
            };
            if reveal == Reveal::Confidence {
                answer.set_sigmoids(head, sigmoids.iter().map(|&one| one as u8).collect());
            }
        }
    }
    answer
}
