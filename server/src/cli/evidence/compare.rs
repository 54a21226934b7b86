//! A compiled model against its owner's own predictions.
//!
//! The compiler's report cannot show a wrong `--mean` or window, since it gives the graph the same
//! wrong input. Predictions from the owner's own program can.

use std::fmt;

use anyhow::{Result, ensure};
use onn_compiler::DEFAULT_AGREEMENT;
use onn_console::truth::{self, Purpose, Table};
use onn_console::{place_of, printable};
use onn_model::{Head, Model, Truth};

use super::Run;

/// Several times the mean errors of a model that is compiled well: in probability, and in steps of a value.
const TOLERATED_PROBABILITY: f64 = 0.05;
const TOLERATED_STEPS: f64 = 3.0;
/// For any one value: about a third of the standard deviation.
const TOLERATED_WORST_STEPS: f64 = 30.0;

/// How far a model's answers are from those in a table.
pub struct Comparison {
    table: String,
    has_scans: bool,
    has_texts: bool,
    has_values: bool,
    samples: usize,
    source: Option<String>,
    agreed: usize,
    target: f64,
    /// For each sample with numbers in its row, the worst difference: in probability, or in steps.
    differences: Vec<f64>,
    /// The largest of those, and its sample.
    worst: (f64, String),
}

impl Comparison {
    pub(super) fn new(model: &Model, run: &Run, table: &Table) -> Result<Self> {
        let task = &model.plan().output.task;
        let found = truth::in_table(table, Purpose::Predictions, task, &run.cases)?;
        let samples = &run.cases.samples;
        let mut comparison = Self {
            table: table.name().into(),
            has_scans: samples.iter().any(|sample| sample.origin.scan().is_some()),
            has_texts: model.plan().text().is_some(),
            has_values: matches!(task.head, Head::Values(_)),
            samples: 0,
            source: found.source,
            worst: Default::default(),
            agreed: 0,
            target: model
                .report()
                .map_or(DEFAULT_AGREEMENT, |report| report.target_agreement),
            differences: Vec::new(),
        };
        for ((sample, logits), row) in samples.iter().zip(&run.logits).zip(found.rows) {
            let Some(row) = row else {
                continue;
            };
            comparison.samples += 1;
            comparison.agreed += usize::from(row.truth == Truth::Classes(task.head.decide(logits)));
            if let Some(theirs) = row.numbers {
                let ours = task.interpret(logits);
                let each = (0..ours.len())
                    .map(|label| task.steps_between(label, [ours[label], theirs[label]]));
                let difference = each.fold(0.0, f64::max);
                comparison.differences.push(difference);
                if difference >= comparison.worst.0 {
                    comparison.worst = (difference, printable(place_of(&sample.origin)));
                }
            }
        }
        Ok(comparison)
    }

    /// Checks that the model gives the table's answers.
    ///
    /// # Errors
    ///
    /// If the two differ by more than rounding and chance explain.
    pub fn check(&self) -> Result<()> {
        let allowed = (1.0 - self.target) * self.samples as f64;
        let changed = (self.samples - self.agreed) as f64;
        let mean = self.mean_difference().unwrap_or(0.0);
        let is_close = if self.has_values {
            mean <= TOLERATED_STEPS && self.worst.0 <= TOLERATED_WORST_STEPS
        } else {
            // Changed answers are about Poisson, so this allows two standard deviations and one more.
            let most_changed = allowed + 2.0 * allowed.sqrt() + 1.0;
            changed <= most_changed && mean <= TOLERATED_PROBABILITY
        };
        let (settings, counted) = if self.has_scans {
            ("--mean, --std, --resize, --bgr, --window", "frames")
        } else if self.has_texts {
            ("--tokenizer, --tokens, --first-position", "rows")
        } else {
            ("the columns' order, their units", "rows")
        };
        ensure!(
            is_close,
            "the compiled model does not give the answers in {}; check that {settings} and the labels' order \
             are those of your own program, and that probabilities run from 0 to 1 and {counted} from 1",
            self.table
        );
        Ok(())
    }

    fn mean_difference(&self) -> Option<f64> {
        let count = self.differences.len();
        (count > 0).then(|| self.differences.iter().sum::<f64>() / count as f64)
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            table,
            samples,
            agreed,
            ..
        } = self;
        let (largest, file) = &self.worst;
        if let Some(source) = &self.source {
            writeln!(f, "{source}")?;
        }
        if self.has_values {
            let mean = self.mean_difference().unwrap_or(0.0);
            write!(
                f,
                "difference from {table}, over {samples} samples: {mean:.2} steps on average, and {largest:.2} for {file}"
            )?;
        } else {
            let percent = 100.0 * *agreed as f64 / *samples as f64;
            write!(
                f,
                "agreement with {table}: {percent:.2}% ({agreed} of {samples})"
            )?;
            if let Some(mean) = self.mean_difference() {
                write!(
                    f,
                    "; probabilities differ by {mean:.3} on average, and {largest:.3} for {file}"
                )?;
            }
        }
        Ok(())
    }
}
