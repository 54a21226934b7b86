//! Whether raw outputs compete as the logits of classes do.
//!
//! Training with a softmax rewards only the differences between logits, so their mean hardly moves
//! from image to image, and one logit is pushed clear of the rest. Findings and values rise and fall
//! by themselves. Only classes are ever concluded from outputs, since a finding's logit and a value
//! look alike. Each limit lies between the figures of trained models of the three kinds.

use onn_model::Head;

use crate::Seen;

/// Up to so many outputs, chance gives a clear winner too, so only more images tell.
const FEW_OUTPUTS: usize = 4;
const IMAGES_FOR_FEW: usize = 30;
const IMAGES_FOR_MORE: usize = 10;
/// From so many outputs, one winner an image means classes, even if each was trained by itself.
const MANY_OUTPUTS: usize = 100;
/// Two logits of classes sum to a steady figure less exactly than several do.
const STEADY_MEAN_OF_TWO: f64 = 0.15;
/// The outputs' mean as a share of their spread. Shares of a whole have a steady mean too, above this.
const MOST_LEVEL: f64 = 0.2;
/// The winner's lead over the second, as a multiple of the second's over the third.
const CLEAR_LEAD: f64 = 2.0;

/// Whether `outputs`, a row for each image, show classes.
pub fn are_classes(outputs: &[Vec<f32>]) -> bool {
    let count = outputs[0].len();
    let needed = if count <= FEW_OUTPUTS {
        IMAGES_FOR_FEW
    } else {
        IMAGES_FOR_MORE
    };
    if count == 1 || outputs.len() < needed || !winners_vary(outputs) {
        return false;
    }
    // The winner's usual probability. Among more outputs, less of it is asked for.
    let confidence = median(outputs, |row| ranked(&Head::Classes.interpret(row))[0]);
    let is_balanced =
        || mean_variance(outputs) <= steady_mean(count) && level(outputs) <= MOST_LEVEL;
    match count {
        2 => {
            confidence >= 0.9
                && mean_variance(outputs) <= STEADY_MEAN_OF_TWO
                && are_opposed(outputs)
        }
        3..=FEW_OUTPUTS => confidence >= 0.85 && is_balanced(),
        _ => {
            confidence >= 0.5
                && has_clear_winners(outputs)
                && (is_balanced() || count >= MANY_OUTPUTS && are_exclusive(outputs))
        }
    }
}

/// What an owner is told of `outputs` that settle nothing.
pub fn seen(outputs: &[Vec<f32>]) -> Seen {
    let all = || outputs.iter().flatten().copied();
    let mut above_zero = [0; 3];
    for row in outputs {
        let positives = row.iter().filter(|&&output| output > 0.0).count();
        above_zero[positives.min(2)] += 1;
    }
    Seen {
        outputs: outputs[0].len(),
        low: all().fold(f32::INFINITY, f32::min),
        high: all().fold(f32::NEG_INFINITY, f32::max),
        above_zero,
    }
}

/// The most that [`mean_variance`] may be. So many independent outputs would have `1 / count`.
fn steady_mean(count: usize) -> f64 {
    (0.3 / count as f64).clamp(0.003, 0.03)
}

/// Whether no output is the largest on more than nine images in ten.
fn winners_vary(outputs: &[Vec<f32>]) -> bool {
    let mut wins = vec![0; outputs[0].len()];
    for row in outputs {
        wins[Head::Classes.decide(row)[0]] += 1;
    }
    wins.iter().all(|wins| 10 * wins <= 9 * outputs.len())
}

/// Whether two outputs lie on the same side of zero only when one is within 1 of it, on 99% of images.
fn are_opposed(outputs: &[Vec<f32>]) -> bool {
    let agree = |row: &&Vec<f32>| row[0].min(row[1]) > 1.0 || row[0].max(row[1]) < -1.0;
    100 * outputs.iter().filter(agree).count() <= outputs.len()
}

/// Whether half of the images have just one output above zero, and at most a sixth have several.
fn are_exclusive(outputs: &[Vec<f32>]) -> bool {
    let [_, one, several] = seen(outputs).above_zero;
    2 * one >= outputs.len() && 6 * several <= outputs.len()
}

fn has_clear_winners(outputs: &[Vec<f32>]) -> bool {
    let lead = |place: usize| {
        median(outputs, |row| {
            let ranked = ranked(row);
            ranked[place] - ranked[place + 1]
        })
    };
    lead(0) >= CLEAR_LEAD * lead(1)
}

/// The variance over images of the outputs' mean, as a share of a single output's.
fn mean_variance(outputs: &[Vec<f32>]) -> f64 {
    let mean_of_image = |row: &Vec<f32>| {
        let (mean, _) = moments(row.iter().copied());
        mean
    };
    let variance_of_output = |index: usize| {
        let (_, variance) = moments(outputs.iter().map(|row| row[index]));
        variance
    };
    let (_, variance_of_means) = moments(outputs.iter().map(mean_of_image));
    let (mean_of_variances, _) = moments((0..outputs[0].len()).map(variance_of_output));
    variance_of_means / mean_of_variances
}

/// The mean of all outputs, as a share of their standard deviation.
fn level(outputs: &[Vec<f32>]) -> f64 {
    let (mean, variance) = moments(outputs.iter().flatten().copied());
    mean / variance.sqrt()
}

/// The mean and the variance.
pub fn moments(values: impl Iterator<Item = impl Into<f64>>) -> (f64, f64) {
    let values: ndarray::Array1<f64> = values.map(Into::into).collect();
    (values.mean().unwrap_or(0.0), values.var(0.0))
}

fn median(outputs: &[Vec<f32>], measure: impl Fn(&[f32]) -> f64) -> f64 {
    let measures: Vec<f64> = outputs.iter().map(|row| measure(row)).collect();
    ranked(&measures)[measures.len() / 2]
}

/// The largest first.
fn ranked<T: Copy + Into<f64>>(values: &[T]) -> Vec<f64> {
    let mut values: Vec<f64> = values.iter().map(|&value| value.into()).collect();
    values.sort_by(|one, other| other.total_cmp(one));
    values
}
