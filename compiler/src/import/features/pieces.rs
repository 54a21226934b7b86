//! Cuts the floats into pieces on which a feature never turns back. Within each, bisection finds the
//! very float at which the feature passes a threshold, however its steps round.

use onn_encoding::row::Precision;

use super::expression::{Datum, Feature, Features, Form, Operation};
use crate::onnx::Kind;

impl Features {
    /// The first key of each piece on which `feature` stays on one side of every one of `levels`, or
    /// on it. There are none if the feature combines its column with itself.
    pub fn pieces_between(
        &self,
        feature: Feature,
        levels: &[f64],
        precision: Precision,
    ) -> Option<Vec<u64>> {
        let starts = self.monotone_pieces(feature, precision)?;
        let value = |key: u64| {
            self.value(feature, Datum::Number(precision.number(key)))
                .number()
        };
        let mut cuts = starts.clone();
        for [first, last] in ends(&starts, precision) {
            for &level in levels {
                cuts.extend(first_change(first, last, |key| value(key) >= level));
                cuts.extend(first_change(first, last, |key| value(key) > level));
            }
        }
        Some(sorted(cuts))
    }

    /// How often `feature` can change sides of one threshold as its column rises, with NaN on either side.
    pub fn most_crossings(&self, feature: Feature, precision: Precision) -> Option<usize> {
        let starts = self.monotone_pieces(feature, precision)?;
        let value = |key| self.value(feature, Datum::Number(precision.number(key)));
        let values = Vec::from_iter(
            ends(&starts, precision)
                .flatten()
                .map(|key| value(key).number()),
        );
        let crossings = |level: f64, nan_is_above: bool| {
            let is_above = |value: f64| value >= level || (nan_is_above && value.is_nan());
            let steps = values.windows(2);
            steps
                .filter(|step| is_above(step[0]) != is_above(step[1]))
                .count()
        };
        values
            .iter()
            .map(|&level| crossings(level, false).max(crossings(level, true)))
            .max()
    }

    /// The first key of each piece on which `feature` only rises or only falls.
    fn monotone_pieces(&self, feature: Feature, precision: Precision) -> Option<Vec<u64>> {
        let monotone = |inner| self.monotone_pieces(inner, precision);
        let between = |inner, levels: &[f64]| self.pieces_between(inner, levels, precision);
        match *self.form(feature) {
            Form::Constant(_) | Form::Column(_) => Some(vec![*precision.keys().start()]),
            Form::Cast(Kind::BOOL, inner) => between(inner, &[0.0]),
            Form::Cast(_, inner) | Form::IsNan(inner) => monotone(inner),
            Form::Binary(operation, left, right) => {
                let (inner, constant) = match (self.constant(left), self.constant(right)) {
                    (_, Some(constant)) => (left, constant.number()),
                    (Some(constant), _) => (right, constant.number()),
                    _ => return None,
                };
                match operation {
                    Operation::Less | Operation::LessOrEqual | Operation::Equal => {
                        between(inner, &[constant])
                    }
                    Operation::Div if inner == right => between(inner, &[0.0]),
                    // Zero times a value that has overflowed is NaN.
                    Operation::Mul if constant == 0.0 => between(inner, &[f64::MIN, f64::MAX]),
                    _ => monotone(inner),
                }
            }
            Form::Select([test, yes, no]) => Some(sorted(
                [between(test, &[0.0])?, monotone(yes)?, monotone(no)?].concat(),
            )),
            Form::LookUp(mapping, inner) => {
                let keys = self.mappings[mapping]
                    .pairs
                    .iter()
                    .map(|pair| pair.0.number());
                between(inner, &Vec::from_iter(keys))
            }
        }
    }
}

/// The first and the last key of each piece.
fn ends(starts: &[u64], precision: Precision) -> impl Iterator<Item = [u64; 2]> {
    let lasts = starts[1..]
        .iter()
        .map(|next| next - 1)
        .chain([*precision.keys().end()]);
    starts.iter().zip(lasts).map(|(&first, last)| [first, last])
}

/// The least key at which `test` differs from what it is at `first`, given that it changes once at most.
fn first_change(mut first: u64, mut last: u64, test: impl Fn(u64) -> bool) -> Option<u64> {
    let at_first = test(first);
    if test(last) == at_first {
        return None;
    }
    while last - first > 1 {
        let middle = first.midpoint(last);
        if test(middle) == at_first {
            first = middle;
        } else {
            last = middle;
        }
    }
    Some(last)
}

fn sorted(mut keys: Vec<u64>) -> Vec<u64> {
    keys.sort_unstable();
    keys.dedup();
    keys
}
