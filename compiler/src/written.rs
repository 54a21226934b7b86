//! The graph as written, against which agreement is measured.
//!
//! The network that is compiled leaves out the graph's own rounding of activations, and stops short
//! of a final sigmoid. This one does neither.

use onn_model::Head;
use rayon::prelude::*;

use crate::Progress;
use crate::float::{Network, TailStep, after_tail};
use crate::quantise::Margins;

/// Beyond this logit, a probability of 8 bits says too little about it to measure an error.
const MEASURABLE_LOGIT: f32 = 4.0;
/// So many changed answers give their rate to about a third, which is better than the estimate.
const ENOUGH_CHANGES: f64 = 10.0;
/// Images between two reports of progress.
const BATCH: usize = 16;

pub struct Written {
    /// It ends in the scores that `tail` starts from.
    pub network: Network,
    pub scale: Scale,
    pub tail: Vec<TailStep>,
}

/// What a graph's scores are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scale {
    Logits,
    Probabilities,
}

/// How often the network that is compiled answers otherwise than the graph as written.
pub struct Drift {
    pub images: usize,
    pub agreed: usize,
    /// The share of answers that are expected to change.
    pub changed: f64,
}

struct Verdict {
    classes: Vec<usize>,
    /// Not a number where a probability is too near 0 or 1.
    logits: Vec<f32>,
}

impl Written {
    pub fn answer(&self, head: &Head, pixels: &[u8]) -> Vec<usize> {
        self.verdict(head, pixels).classes
    }

    /// Compares `network` with the graph. Nothing in either was fitted to the `images`.
    pub fn drift(&self, network: &Network, images: &[&[u8]], progress: Progress) -> Drift {
        let head = &network.head;
        let mut own = Vec::new();
        let mut written = Vec::new();
        let mut agreed = 0;
        for batch in images.chunks(BATCH) {
            let results: Vec<_> = batch
                .par_iter()
                .map(|pixels| {
                    (
                        network.run(pixels).logits().to_vec(),
                        self.verdict(head, pixels),
                    )
                })
                .collect();
            for (logits, verdict) in results {
                agreed += usize::from(head.decide(&logits) == verdict.classes);
                own.push(logits);
                written.push(verdict.logits);
            }
            progress(
                "running the graph as written",
                own.len() as u64,
                images.len() as u64,
            );
        }
        // A count misses what is rare, and the estimate from margins holds only for small errors.
        let count = images.len() as f64;
        let counted = (images.len() - agreed) as f64;
        let estimated = Margins::new(head, &own).map_or(0.0, |margins| {
            count * margins.changed(margins.error(0, &written))
        });
        Drift {
            images: images.len(),
            agreed,
            changed: counted.max(estimated.min(ENOUGH_CHANGES)) / count,
        }
    }

    fn verdict(&self, head: &Head, pixels: &[u8]) -> Verdict {
        let (classes, mut logits) = self.answer_and_logits(head, pixels);
        if self.scale == Scale::Probabilities {
            for logit in logits
                .iter_mut()
                .filter(|logit| logit.abs() > MEASURABLE_LOGIT)
            {
                *logit = f32::NAN;
            }
        }
        Verdict { classes, logits }
    }

    pub fn answer_and_logits(&self, head: &Head, pixels: &[u8]) -> (Vec<usize>, Vec<f32>) {
        let trace = self.network.run(pixels);
        let scores = trace.logits();
        let logits = match (self.scale, head.thresholds(), scores) {
            (Scale::Logits, ..) => scores.to_vec(),
            (Scale::Probabilities, Some([_]), &[no, yes]) => vec![log_odds(no, yes)],
            (Scale::Probabilities, ..) => {
                scores.iter().map(|&yes| log_odds(1.0 - yes, yes)).collect()
            }
        };
        let classes = match head {
            Head::Classes => head.decide(&after_tail(&self.tail, scores)),
            _ => head.decide(&logits),
        };
        (classes, logits)
    }
}

/// Certainty gets a finite logit, so that a softmax can be taken of it.
fn log_odds(no: f32, yes: f32) -> f32 {
    (yes.max(0.0) / no.max(0.0)).ln().clamp(f32::MIN, f32::MAX)
}
