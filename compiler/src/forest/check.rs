//! Measures a compiled forest against the trees as they are written.

use onn_model::{Head, Model, Report, ScoreError};
use rayon::prelude::*;

use crate::quantise::{Spreads, VALUE_TOLERANCE};
use crate::table::Rows;
use crate::{Error, GraphError};

/// Rows are tried until they have taken so many multiply-adds, which is a second or two.
const WORK: usize = 1 << 30;
const FEWEST_ROWS: usize = 16;
/// The sums of a graph's own floats can differ by so much, so a closer decision is a tie.
const TIE: f64 = 1e-6;

/// A report without its stages. `expected` has the graph's scores for each of the `rows`. No row had a
/// part in the model, so all count as held out.
pub fn against(
    model: &Model,
    rows: &Rows,
    expected: &[Vec<f64>],
    target: f64,
) -> Result<Report, Error> {
    let output = &model.plan().output;
    let head = &output.task.head;
    let products: usize = model
        .plan()
        .sums()
        .map(|(_, sum)| sum.multiplications())
        .sum();
    let step = rows
        .samples
        .len()
        .div_ceil((WORK / products).max(FEWEST_ROWS))
        .max(1);
    let tried: Vec<(Vec<f64>, &Vec<f64>)> = rows
        .samples
        .par_iter()
        .zip(expected)
        .step_by(step)
        .map(|(sample, expected)| (output.logits(&model.evaluate(sample)), expected))
        .collect();

    let narrow = |scores: &[f64]| Vec::from_iter(scores.iter().map(|&score| score as f32));
    let spreads = matches!(head, Head::Values(_)).then(|| {
        let all = Vec::from_iter(expected.iter().map(|scores| narrow(scores)));
        Spreads::new(&Vec::from_iter(all.iter().map(Vec::as_slice)))
    });
    let worst_error = |(found, expected): &(Vec<f64>, &Vec<f64>)| {
        let errors = match &spreads {
            Some(spreads) => spreads.errors(&narrow(expected), &narrow(found)),
            None => output
                .task
                .interpret(expected)
                .iter()
                .zip(output.task.interpret(found))
                .map(|(one, other)| (one - other).abs())
                .collect(),
        };
        errors.into_iter().fold(0.0, f64::max)
    };
    let agrees = |(found, expected): &&(Vec<f64>, &Vec<f64>)| {
        let on_grid = Vec::from_iter(expected.iter().map(|score| (score / TIE).round() * TIE));
        [expected, &on_grid]
            .iter()
            .any(|scores| head.decide(scores) == head.decide(found))
    };
    let agreed = tried.iter().filter(agrees).count();
    let share = agreed as f64 / tried.len() as f64;
    let score_error = ScoreError::of(tried.iter().map(worst_error).collect());
    if share < target || (spreads.is_some() && score_error.mean > VALUE_TOLERANCE) {
        return Err(GraphError::CoarseLeaves.into());
    }
    Ok(Report {
        held_out_images: tried.len(),
        held_out_agreed: agreed,
        expected_agreement: share,
        target_agreement: target,
        unused_images: rows.unused + rows.samples.len() - tried.len(),
        score_error: Some(score_error),
        ..Report::default()
    })
}
