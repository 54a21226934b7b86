//! How much error the probabilities can bear.
//!
//! A model that is sure of most images keeps its answers under a large error. That error still
//! moves the probabilities of the others, which are the ones that a reader looks at twice.

use onn_model::Head;

/// A probability that is off by more than this misleads.
const MISLEADING: f64 = 0.1;
/// Errors are taken to fall off exponentially, over this many times their mean. A scale of 1 fitted
/// ResNet-50's errors on its calibration images; the rest allows for images that are more sensitive.
const TAIL_SCALE: f64 = 1.5;
/// Errors of a logit are searched up to this, which leaves nothing of any probability.
const LARGEST_ERROR: f64 = 64.0;

/// The mean absolute error of the margins that gives this `share` of images a misleading
/// probability, from the float `logits` of each.
pub fn bearable(head: &Head, logits: &[Vec<f32>], share: f64) -> f64 {
    let leeways: Vec<f64> = logits.iter().map(|logits| leeway(head, logits)).collect();
    let misled = |error: f64| {
        let chances = leeways
            .iter()
            .map(|leeway| (-leeway / (TAIL_SCALE * error)).exp());
        chances.sum::<f64>() / leeways.len() as f64
    };
    let mut low = 0.0;
    let mut high = LARGEST_ERROR;
    for _ in 0..24 {
        let middle = (low + high) / 2.0;
        if misled(middle) <= share {
            low = middle;
        } else {
            high = middle;
        }
    }
    low
}

/// The least change of log-odds that makes one of an image's probabilities misleading.
fn leeway(head: &Head, logits: &[f32]) -> f64 {
    let log_odds = |probability: f64| (probability / (1.0 - probability)).ln();
    let towards_even = |probability: f64| {
        let likelier = probability.max(1.0 - probability);
        log_odds(likelier) - log_odds(likelier - MISLEADING)
    };
    let each = head.interpret(logits).into_iter().map(towards_even);
    each.fold(f64::INFINITY, f64::min)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unsure_images_bound_the_error() {
        let sure = vec![vec![100.0, 0.0]; 99];
        assert!(bearable(&Head::Classes, &sure, 0.001) > 60.0);

        // From 0.5 to 0.4 is ln 1.5, and the one image in a hundred may pass that one time in ten.
        let mixed = [sure, vec![vec![3.0, 3.0]]].concat();
        let expected = 1.5f64.ln() / (TAIL_SCALE * 10f64.ln());
        assert!((bearable(&Head::Classes, &mixed, 0.001) - expected).abs() < 1e-4);
    }
}
