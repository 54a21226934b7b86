//! What a graph does to its scores at the very end. No step changes their order, but rounding can
//! make them tie.

use super::Curve;

#[derive(Clone)]
pub enum TailStep {
    Softmax,
    LogSoftmax,
    /// Division by a norm of the scores, none of which may be negative.
    Normalise(Norm),
    Map(Curve),
}

#[derive(Clone, Copy)]
pub enum Norm {
    Max,
    L1,
    L2,
}

/// `scores` after each step of `tail`.
pub fn after_tail(tail: &[TailStep], scores: &[f32]) -> Vec<f32> {
    tail.iter()
        .fold(scores.to_vec(), |scores, step| step.apply(&scores))
}

impl TailStep {
    fn apply(&self, scores: &[f32]) -> Vec<f32> {
        let values = || scores.iter().copied();
        let largest = values().fold(f32::NEG_INFINITY, f32::max);
        let total = || values().map(|score| (score - largest).exp()).sum::<f32>();
        match self {
            Self::Softmax => {
                let total = total();
                values()
                    .map(|score| (score - largest).exp() / total)
                    .collect()
            }
            Self::LogSoftmax => {
                let log_total = total().ln();
                values().map(|score| score - largest - log_total).collect()
            }
            Self::Normalise(_) if values().any(|score| score < 0.0) => vec![f32::NAN; scores.len()],
            Self::Normalise(norm) => {
                let divisor = match norm {
                    Norm::Max => largest,
                    Norm::L1 => values().sum(),
                    Norm::L2 => super::dot(scores, scores).sqrt(),
                };
                let divisor = if divisor == 0.0 { 1.0 } else { divisor };
                values().map(|score| score / divisor).collect()
            }
            Self::Map(curve) => curve.map(scores),
        }
    }
}
