//! A model's quality, in words.

use std::fmt;

use onn_console::printable;
use onn_model::{Detection, Head, Quality, Task};

/// With more classes than this, only their means are shown.
const LISTED_CLASSES: usize = 30;

/// Displays a model's quality.
pub struct Measures<'a> {
    /// The model's.
    pub task: &'a Task,
    /// What was measured.
    pub quality: &'a Quality,
}

/// The last line is the accuracy, or a value's mean error.
impl fmt::Display for Measures<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Quality {
            samples, correct, ..
        } = *self.quality;
        let mut lines = Vec::new();
        if let Head::Values(scales) = &self.task.head {
            for ((name, scale), error) in self
                .task
                .labels
                .iter()
                .zip(scales)
                .zip(&self.quality.errors)
            {
                let places = scale.decimal_places() + 1;
                let amount = |amount: f64| {
                    format!("{amount:.places$} {}", printable(&scale.unit))
                        .trim_end()
                        .to_owned()
                };
                lines.push(format!(
                    "mean error of {}: {} over {samples} samples, with a bias of {}",
                    printable(name),
                    amount(error.mean_absolute),
                    amount(error.bias)
                ));
            }
        } else {
            lines = self.detections();
            let percent = 100.0 * correct as f64 / samples as f64;
            lines.push(format!("accuracy: {percent:.2}% ({correct} of {samples})"));
        }
        f.write_str(&lines.join("\n"))
    }
}

impl Measures<'_> {
    fn detections(&self) -> Vec<String> {
        let all = &self.quality.detections;
        if self.task.is_next_token {
            return Vec::new();
        }
        if all.len() > LISTED_CLASSES && self.task.head == Head::Classes {
            let mean = |measure: fn(&Detection) -> Option<f64>| {
                let known: Vec<f64> = all
                    .iter()
                    .filter(|one| one.positives > 0)
                    .filter_map(measure)
                    .collect();
                (!known.is_empty()).then(|| known.iter().sum::<f64>() / known.len() as f64)
            };
            let means = Detection {
                positives: 0,
                sensitivity: mean(|one| one.sensitivity),
                specificity: mean(|one| one.specificity),
                auc: mean(|one| one.auc),
            };
            return vec![format!("mean over the classes: {}", describe(&means))];
        }
        let line = |(label, detection): (&String, &Detection)| {
            format!(
                "{} ({} samples): {}",
                printable(label),
                detection.positives,
                describe(detection)
            )
        };
        let labelled = self.task.labels.iter().zip(all);
        labelled
            .filter(|(_, detection)| detection.positives > 0)
            .map(line)
            .collect()
    }
}

/// Leaves out what the samples cannot show.
fn describe(detection: &Detection) -> String {
    let percent = |name: &str, share: f64| format!("{name} {:.2}%", 100.0 * share);
    let measures = [
        detection
            .sensitivity
            .map(|share| percent("sensitivity", share)),
        detection
            .specificity
            .map(|share| percent("specificity", share)),
        detection.auc.map(|area| format!("AUC {area:.4}")),
    ];
    measures
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ")
}
