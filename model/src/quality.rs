//! How well a model does on samples whose truth is known.

use minicbor::{Decode, Encode};

use crate::{Head, Scores, Task};

/// The right answer for one sample.
#[derive(Clone, Debug, PartialEq)]
pub enum Truth {
    /// Its class, or its findings in rising order.
    Classes(Vec<usize>),
    /// Each of its values.
    Values(Vec<f64>),
}

/// The measures of one model on one set of samples.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Quality {
    /// The samples with a truth.
    #[n(0)]
    pub samples: usize,
    /// Those whose class, or whole set of findings, is right.
    #[n(1)]
    pub correct: usize,
    /// For each class against the rest, or each finding.
    #[n(2)]
    pub detections: Vec<Detection>,
    /// For each value.
    #[n(3)]
    pub errors: Vec<ValueError>,
}

/// How well one class or finding is told from its absence.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct Detection {
    /// The samples that truly have it.
    #[n(0)]
    pub positives: usize,
    /// The share of those in which it is found, if there are any.
    #[n(1)]
    pub sensitivity: Option<f64>,
    /// The share of the others in which it is not, if there are any.
    #[n(2)]
    pub specificity: Option<f64>,
    /// The area under the ROC curve, if there are both.
    #[n(3)]
    pub auc: Option<f64>,
}

/// How far one value is from the truth, in its own unit.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct ValueError {
    /// The mean of the absolute errors.
    #[n(0)]
    pub mean_absolute: f64,
    /// The mean of the signed errors: above 0 if the model says too much.
    #[n(1)]
    pub bias: f64,
}

/// One sample, as far as one class or finding goes.
struct Case {
    is_true: bool,
    is_found: bool,
    score: f64,
}

impl Quality {
    /// From each sample's real logits and its truth, which must suit the `task`. None without samples.
    pub fn measure(task: &Task, samples: &[(Vec<f64>, Truth)]) -> Option<Self> {
        let head = &task.head;
        let labels = head.labels(samples.first()?.0.len());
        let mut quality = Self {
            samples: samples.len(),
            correct: 0,
            detections: Vec::new(),
            errors: Vec::new(),
        };
        let mut cases: Vec<Vec<Case>> = (0..labels).map(|_| Vec::new()).collect();
        let mut errors = vec![Vec::new(); labels];
        for (logits, truth) in samples {
            match truth {
                Truth::Classes(present) => {
                    let found = head.decide(logits);
                    quality.correct += usize::from(found == *present);
                    for (label, score) in ranking_scores(task, logits).into_iter().enumerate() {
                        cases[label].push(Case {
                            is_true: present.contains(&label),
                            is_found: found.contains(&label),
                            score,
                        });
                    }
                }
                Truth::Values(values) => {
                    for (label, value) in task.interpret(logits).into_iter().enumerate() {
                        errors[label].push(value - values[label]);
                    }
                }
            }
        }
        match head {
            Head::Values(_) => {
                quality.errors = errors.iter().map(|one| ValueError::of(one)).collect()
            }
            _ => quality.detections = cases.into_iter().map(Detection::of).collect(),
        }
        Some(quality)
    }
}

/// For each label, a number that rises with its probability and does not saturate as that does.
fn ranking_scores(task: &Task, logits: &[f64]) -> Vec<f64> {
    let head = &task.head;
    match head {
        Head::YesNo(_) => vec![-logits[0], logits[0]],
        Head::Classes if task.scores == Scores::Logits => {
            // The log of the odds. Taking a probability near 1 from 1 would lose the rest.
            let best = head.decide(logits)[0];
            let probabilities = head.interpret(logits);
            let rest_of = |class: usize| {
                if class != best {
                    return 1.0 - probabilities[class];
                }
                let others = (0..logits.len()).filter(|&other| other != best);
                others.map(|other| probabilities[other]).sum()
            };
            (0..logits.len())
                .map(|class| probabilities[class].ln() - rest_of(class).ln())
                .collect()
        }
        _ => logits.to_vec(),
    }
}

impl Detection {
    fn of(mut cases: Vec<Case>) -> Self {
        let count = |holds: fn(&&Case) -> bool| cases.iter().filter(holds).count();
        let share = |part: f64, whole: usize| (whole > 0).then(|| part / whole as f64);
        let positives = count(|case| case.is_true);
        let negatives = cases.len() - positives;
        let sensitivity = share(
            count(|case| case.is_true && case.is_found) as f64,
            positives,
        );
        let specificity = share(
            count(|case| !case.is_true && !case.is_found) as f64,
            negatives,
        );

        // The pairs in which the positive scores higher, with a tie as half (Mann and Whitney).
        cases.sort_by(|one, other| one.score.total_cmp(&other.score));
        let mut pairs_won = 0.0;
        let mut negatives_below = 0;
        for tied in cases.chunk_by(|one, other| one.score == other.score) {
            let tied_positives = tied.iter().filter(|case| case.is_true).count();
            let tied_negatives = tied.len() - tied_positives;
            pairs_won +=
                tied_positives as f64 * (negatives_below as f64 + tied_negatives as f64 / 2.0);
            negatives_below += tied_negatives;
        }
        Self {
            positives,
            sensitivity,
            specificity,
            auc: share(pairs_won, positives * negatives),
        }
    }
}

impl ValueError {
    fn of(errors: &[f64]) -> Self {
        let count = errors.len() as f64;
        Self {
            mean_absolute: errors.iter().map(|error| error.abs()).sum::<f64>() / count,
            bias: errors.iter().sum::<f64>() / count,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scale;

    #[test]
    fn detection_counts_ties_as_half() {
        let cases = [(-2.0, 0), (-1.0, 1), (1.0, 0), (1.0, 1), (3.0, 1)];
        let samples = cases.map(|(logit, class)| (vec![logit], Truth::Classes(vec![class])));
        let quality = Quality::measure(&Task::new(Head::YesNo(0.0), Vec::new()), &samples).unwrap();
        let expected = Detection {
            positives: 3,
            sensitivity: Some(2.0 / 3.0),
            specificity: Some(0.5),
            auc: Some(4.5 / 6.0),
        };
        assert_eq!((quality.correct, quality.detections[1]), (3, expected));
    }

    #[test]
    fn probabilities_that_round_to_one_keep_their_order() {
        let samples = [(50.0, 0), (60.0, 1)]
            .map(|(lead, class)| (vec![0.0, lead], Truth::Classes(vec![class])));
        let quality = Quality::measure(&Task::new(Head::Classes, Vec::new()), &samples).unwrap();
        assert_eq!(quality.detections[1].auc, Some(1.0));
    }

    #[test]
    fn errors_are_in_the_values_own_unit() {
        let scale = Scale {
            offset: 100.0,
            step: 0.5,
            unit: String::new(),
        };
        let samples = [(4.0, 101.0), (0.0, 103.0)]
            .map(|(logit, truth)| (vec![logit], Truth::Values(vec![truth])));
        let errors = Quality::measure(&Task::new(Head::Values(vec![scale]), Vec::new()), &samples)
            .unwrap()
            .errors;
        assert_eq!((errors[0].mean_absolute, errors[0].bias), (2.0, -1.0));
    }
}
