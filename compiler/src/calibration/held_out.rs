//! Compares the integer model with the graph as written, on images that had no part in making it.

use onn_model::{Head, Model, ScoreError};
use rayon::prelude::*;

use crate::quantise::Spreads;
use crate::{FloatModel, Progress, dither};

/// Images between two reports of progress.
const BATCH: usize = 16;

#[derive(Default)]
pub struct Comparison {
    /// Images on which both give the same answer.
    pub agreed: usize,
    /// The graph's logits for each image.
    expected: Vec<Vec<f32>>,
    /// The integer model's.
    found: Vec<Vec<f32>>,
}

impl Comparison {
    pub fn new(float: &FloatModel, model: &Model, images: &[Vec<u8>], progress: Progress) -> Self {
        let output = &model.plan().output;
        let head = &output.task.head;
        let compare = |(number, pixels): (usize, &Vec<u8>)| {
            let (classes, expected) = match &float.written {
                Some(written) => written.answer_and_logits(head, pixels),
                None => {
                    let logits = float.logits(pixels);
                    (head.decide(&logits), logits)
                }
            };
            let found = output.logits(&dither::evaluate(model, pixels, number));
            (head.decide(&found) == classes, expected, found)
        };
        let mut all = Self::default();
        for batch in images.chunks(BATCH) {
            let numbers = all.found.len()..all.found.len() + batch.len();
            let numbered = numbers.into_par_iter().zip(batch);
            for (agrees, expected, found) in numbered.map(compare).collect::<Vec<_>>() {
                all.agreed += usize::from(agrees);
                all.expected.push(expected);
                all.found
                    .push(found.into_iter().map(|logit| logit as f32).collect());
            }
            let done = all.found.len() as u64;
            progress("checking held-out images", done, images.len() as u64);
        }
        all
    }

    /// How many were compared.
    pub fn images(&self) -> usize {
        self.found.len()
    }

    /// `spreads` are for a head of values.
    pub fn score_error(&self, head: &Head, spreads: Option<&Spreads>) -> ScoreError {
        let worst = |(expected, found): (&Vec<f32>, &Vec<f32>)| {
            let errors = match spreads {
                Some(spreads) => spreads.errors(expected, found),
                None => {
                    let pairs = std::iter::zip(head.interpret(expected), head.interpret(found));
                    pairs.map(|(one, other)| (one - other).abs()).collect()
                }
            };
            errors.into_iter().fold(0.0, f64::max)
        };
        ScoreError::of(self.expected.iter().zip(&self.found).map(worst).collect())
    }

    /// The mean error of the value that is furthest off, as a share of its spread.
    pub fn value_error(&self, spreads: &Spreads) -> f64 {
        spreads.worst_mean_error(&self.expected, &self.found)
    }
}
