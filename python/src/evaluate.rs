//! A compiled model's answers in the clear.

use std::time::SystemTime;

use onn_client::cli::Line;
use onn_console::{About, place_of};
use onn_model::{Head, Quality, Task};
use onn_server::cli::{Evaluation, Measures};
use pyo3::prelude::*;

use crate::model::{self, Model};
use crate::samples::{GivenSource, GivenTable, GivenTruth, Reading, sources};
use crate::{job, lines};

#[derive(IntoPyObject)]
pub struct Evaluated {
    /// As JSON.
    answers: String,
    summary: Vec<String>,
    accuracy: Option<f64>,
    /// For each class, finding or value.
    measures: Vec<Vec<(&'static str, Option<f64>)>>,
    /// Why the answers are not those of the owner's own program.
    disagreement: Option<String>,
}

#[pyfunction]
pub fn evaluate(
    named: (PyRef<'_, Model>, String),
    given: Vec<GivenSource>,
    reading: Reading,
    truth: GivenTruth,
    predictions: Option<GivenTable>,
    reveal: Option<&str>,
    show: &Bound<'_, PyAny>,
) -> PyResult<Evaluated> {
    let (model, name) = named;
    let model = model.0.clone();
    let reading = reading.options(0)?;
    let reveal = model::reveal(reveal)?;
    job::run(show, move |job| {
        let evaluation = Evaluation {
            model: &model,
            name: &name,
            reveal,
            reading,
            truth: truth.read()?,
            predictions: predictions.as_ref().map(GivenTable::read).transpose()?,
        };
        let mut answers = Vec::new();
        job.report("evaluating", 0, 0);
        let summary = evaluation.run(sources(given), |origin, model, record| {
            answers.push(match record {
                Ok(record) => Line::Answer(record.to_json(())),
                Err(error) => {
                    let about = About::new(origin, model, SystemTime::now());
                    Line::Unreadable(about.into(), format!("{}: {error}", place_of(origin)))
                }
            });
            job.report_or_stop("evaluating", answers.len() as u64, 0);
            Ok(())
        })?;

        let task = &model.plan().output.task;
        let quality = summary.quality.as_ref();
        let comparison = summary.comparison.as_ref();
        let measured = quality.map(|quality| Measures { task, quality }.to_string());
        let compared = comparison.map(ToString::to_string);
        Ok(Evaluated {
            answers: lines::to_json(answers),
            summary: measured.into_iter().chain(compared).collect(),
            accuracy: quality.and_then(|quality| accuracy(task, quality)),
            measures: quality.map(measures).unwrap_or_default(),
            disagreement: comparison.and_then(|one| Some(one.check().err()?.to_string())),
        })
    })
}

fn accuracy(task: &Task, quality: &Quality) -> Option<f64> {
    let has_values = matches!(task.head, Head::Values(_));
    (!has_values).then(|| quality.correct as f64 / quality.samples as f64)
}

fn measures(quality: &Quality) -> Vec<Vec<(&'static str, Option<f64>)>> {
    let detections = quality.detections.iter().map(|one| {
        vec![
            ("samples", Some(one.positives as f64)),
            ("sensitivity", one.sensitivity),
            ("specificity", one.specificity),
            ("auc", one.auc),
        ]
    });
    let errors = quality.errors.iter().map(|one| {
        vec![
            ("mean_error", Some(one.mean_absolute)),
            ("bias", Some(one.bias)),
        ]
    });
    detections.chain(errors).collect()
}
