//! Making the integer model, and measuring it against the graph as written.

use onn_model::{Input, Model, Output, Plan, Report, Reveal, StageReport, Task, Weights};
use rayon::prelude::*;

use crate::calibration::Calibration;
use crate::quantise::{self, Quantised};
use crate::written::Drift;
use crate::{Error, FloatModel, Progress};

impl FloatModel {
    pub(crate) fn integer_model(
        &self,
        images: &Calibration,
        progress: Progress,
    ) -> Result<Model, Error> {
        let drift = self.drift(images, progress);
        self.check_drift(&drift, 1.0 - drift.changed)?;
        let Quantised {
            candidate,
            names,
            changed,
        } = quantise::quantise(&self.network, images.sample(), self.target, progress)?;
        let plan = Plan {
            inputs: vec![Input::Image(self.image.clone())],
            ops: candidate.ops,
            output: Output {
                sum: candidate.output,
                fraction_bits: candidate.fraction_bits,
                task: Task {
                    head: self.network.head.clone(),
                    labels: self.labels.clone(),
                },
            },
            approximate: self.options.approximate,
        };
        let beyond_limits = |invalid: onn_model::Invalid| {
            Error::Model(format!(
                "the model is beyond the limits of a plan: {invalid} (node {:?})",
                names[invalid.stage]
            ))
        };
        let model = Model::new(
            plan,
            Weights {
                stages: candidate.stages,
                seed: rand::random(),
            },
        )
        .map_err(beyond_limits)?;

        progress("checking held-out images", 0, 1);
        let agrees = |pixels: &&Vec<u8>| {
            model
                .plan()
                .output
                .answer(&model.evaluate(pixels), Reveal::Label)
                .classes
                == self.answer(pixels)
        };
        let (held_out, agreed) = (
            images.held_out.len(),
            images.held_out.par_iter().filter(agrees).count(),
        );
        progress("checking held-out images", 1, 1);

        // At worst, the graph's rounding and the compiler's change different answers.
        let changed = (changed + drift.changed).min(1.0);
        // So few images can refute the estimate only by a gap that chance does not explain.
        let expected = changed * held_out as f64;
        let is_refuted = (held_out - agreed) as f64 > expected + 2.0 * expected.sqrt() + 1.0;
        let reached = if is_refuted {
            agreed as f64 / held_out as f64
        } else {
            1.0 - changed
        };
        if 2.0 * drift.changed > 1.0 - reached {
            self.check_drift(&drift, reached)?;
        }
        if reached < self.target {
            let stage = (0..names.len())
                .max_by(|&a, &b| candidate.variances[a].total_cmp(&candidate.variances[b]))
                .unwrap_or(0);
            return Err(Error::Agreement {
                reached,
                target: self.target,
                stage,
                node: names[stage].clone(),
            });
        }
        let stages = names
            .iter()
            .zip(candidate.saturation)
            .map(|(node, saturation)| StageReport {
                node: node.replace(char::is_control, " "),
                saturation,
            });
        let report = Report {
            stages: stages.collect(),
            calibration_images: images.given,
            held_out_images: held_out,
            held_out_agreed: agreed,
            expected_agreement: reached,
            target_agreement: self.target,
            ..Report::default()
        };
        model.with_report(report).map_err(beyond_limits)
    }

    fn drift(&self, images: &Calibration, progress: Progress) -> Drift {
        let all = images.sample().images.iter().chain(&images.held_out);
        let all: Vec<&[u8]> = all.map(Vec::as_slice).collect();
        match &self.written {
            Some(written) => written.drift(&self.network, &all, progress),
            None => Drift {
                images: all.len(),
                agreed: all.len(),
                changed: 0.0,
            },
        }
    }

    /// Blames the graph's own rounding if `reached` misses the target.
    fn check_drift(&self, drift: &Drift, reached: f64) -> Result<(), Error> {
        if reached >= self.target {
            return Ok(());
        }
        Err(Error::Rounding {
            reached,
            target: self.target,
            agreed: drift.agreed,
            images: drift.images,
        })
    }
}
