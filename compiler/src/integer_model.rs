//! Making the integer model, and measuring it against the graph as written.

use onn_model::{Head, Input, Model, Output, Plan, Report, StageReport, Task, Weights};

use crate::calibration::{Calibration, Comparison};
use crate::quantise::{self, Quantised, VALUE_TOLERANCE};
use crate::written::Drift;
use crate::{Error, FloatModel, HeadKind, Progress, levels};

/// The part of the allowed loss that the levels of a row's numbers may take.
const LEVELS_SHARE: f64 = 0.25;

/// Two standard deviations of the absolute value of a normal error, as a multiple of its mean.
const CHANCE_SPREAD: f64 = 1.5;

/// The stage that adds the most error, which a refusal names.
struct Noisiest {
    stage: usize,
    /// Its ONNX node.
    node: String,
}

impl FloatModel {
    pub(crate) fn integer_model(
        &self,
        images: &Calibration,
        progress: Progress,
    ) -> Result<Model, Error> {
        if let Some(Input::Row(row)) = self.inputs.last() {
            let allowed = match self.network.head {
                Head::Values(_) => VALUE_TOLERANCE,
                _ => 1.0 - self.target,
            };
            levels::check(&self.network, row, images.sample(), LEVELS_SHARE * allowed)?;
        }
        let drift = self.drift(images, progress);
        self.check_drift(&drift, 1.0 - drift.changed)?;
        let Quantised {
            candidate,
            names,
            loss,
            spreads,
            headroom,
        } = quantise::quantise(
            &self.network,
            images.sample(),
            self.target,
            self.options.approximate,
            progress,
        )?;
        let plan = Plan {
            inputs: self.inputs.clone(),
            ops: candidate.ops,
            output: Output {
                sum: candidate.output,
                fraction_bits: candidate.fraction_bits,
                task: Task {
                    head: self.network.head.clone(),
                    labels: self.labels.clone(),
                    scores: self.scores,
                    is_next_token: self.options.head == Some(HeadKind::NextToken),
                },
            },
            approximate: self.options.approximate,
        };
        let beyond_limits = |cause: onn_model::Invalid| Error::BeyondLimits {
            node: names[cause.stage].to_string(),
            cause,
        };
        let model = Model::new(
            plan,
            Weights {
                stages: candidate.stages,
                seed: rand::random(),
            },
        )
        .map_err(beyond_limits)?;

        let held_out = images.held_out.len();
        let comparison = Comparison::new(self, &model, &images.held_out, progress);
        let noisiest = (0..names.len())
            .max_by(|&a, &b| candidate.variances[a].total_cmp(&candidate.variances[b]))
            .unwrap_or(0);
        let noisiest = Noisiest {
            stage: noisiest,
            node: names[noisiest].clone(),
        };
        let expected_agreement = match &spreads {
            Some(spreads) => {
                self.check_values(loss, comparison.value_error(spreads), held_out, noisiest)?;
                1.0
            }
            None => self.agreement(loss, &drift, &comparison, noisiest)?,
        };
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
            held_out_agreed: comparison.agreed,
            expected_agreement,
            target_agreement: self.target,
            unused_images: images.unused,
            made_up_images: images.made_up(),
            score_error: Some(comparison.score_error(&self.network.head, spreads.as_ref())),
            quality: None,
            headroom: Some(headroom)
                .filter(|headroom| headroom.is_finite() && model.plan().row().is_some()),
            normalisation: matches!(self.inputs[0], Input::Image(_)).then(|| {
                onn_model::Normalisation {
                    mean: self.options.mean.clone(),
                    std: self.options.std.clone(),
                    bgr: self.options.bgr,
                }
            }),
        };
        model.with_report(report).map_err(beyond_limits)
    }

    /// The expected agreement, if it meets the target. The search expects `changed` answers.
    fn agreement(
        &self,
        changed: f64,
        drift: &Drift,
        comparison: &Comparison,
        Noisiest { stage, node }: Noisiest,
    ) -> Result<f64, Error> {
        let agreed = comparison.agreed;
        let held_out = comparison.images();
        // At worst, the graph's rounding and the compiler's change different answers.
        let changed = (changed + drift.changed).min(1.0);
        // So few images can refute the estimate only by a gap that chance does not explain.
        let expected = changed * held_out as f64;
        // A count of rare events has the square root of its mean as its standard deviation.
        let most_by_chance = expected + 2.0 * expected.sqrt() + 1.0;
        let is_refuted = (held_out - agreed) as f64 > most_by_chance;
        let reached = if is_refuted {
            agreed as f64 / held_out as f64
        } else {
            1.0 - changed
        };
        let is_mostly_drift = 2.0 * drift.changed > 1.0 - reached;
        if is_mostly_drift {
            self.check_drift(drift, reached)?;
        }
        if reached < self.target {
            return Err(Error::Agreement {
                reached,
                target: self.target,
                stage,
                node,
            });
        }
        Ok(reached)
    }

    /// Refuses values whose error passes the tolerance: as the search `expected` it, or as it was
    /// `measured` on the held-out images, by more than chance explains.
    fn check_values(
        &self,
        expected: f64,
        measured: f64,
        held_out: usize,
        Noisiest { stage, node }: Noisiest,
    ) -> Result<(), Error> {
        let is_refuted =
            measured > VALUE_TOLERANCE * (1.0 + CHANCE_SPREAD / (held_out as f64).sqrt());
        let error = if is_refuted { measured } else { expected };
        if error <= VALUE_TOLERANCE {
            Ok(())
        } else if self.written.is_some() && expected <= VALUE_TOLERANCE {
            Err(Error::RoundedValues { error })
        } else {
            Err(Error::Values { error, stage, node })
        }
    }

    fn drift(&self, images: &Calibration, progress: Progress) -> Drift {
        let all = images.sample().images.iter().chain(&images.held_out);
        let all: Vec<&[u8]> = all.map(Vec::as_slice).collect();
        match &self.written {
            // Values have no answers to change.
            Some(written) if !matches!(self.network.head, Head::Values(_)) => {
                written.drift(&self.network, &all, progress)
            }
            _ => Drift {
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
