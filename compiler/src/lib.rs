//! Compiles an ONNX image classifier to the integer model that `onn` serves.
//!
//! The graph is first folded into a float network with the operations of a plan. Calibration
//! images then give each stage the narrowest widths that keep that network's answers.

mod array;
mod calibration;
mod error;
mod float;
mod import;
mod labels;
mod onnx;
mod options;
mod quantise;
mod written;

use std::path::Path;

use onn_model::{Head, Input, Model, Output, Plan, Report, Reveal, StageReport, Weights, limits};
use rayon::prelude::*;

use calibration::Calibration;
pub use error::{Error, Unsupported};
use float::Network;
use import::Imported;
pub use options::{ChannelOrder, DEFAULT_AGREEMENT, Options};
use quantise::Quantised;
use written::{Drift, Written};

/// Told the phase of the work, the steps done and the steps in it. A phase may run several times.
pub type Progress<'a> = &'a (dyn Fn(&str, u64, u64) + Sync);

/// Compiles the model in the file `onnx`, with the images under the folder `calibration`.
///
/// The same inputs give the same model, but for its secret seed.
///
/// # Errors
///
/// Those of [`FloatModel::load`] and [`FloatModel::compile`].
pub fn compile(
    onnx: &Path,
    calibration: &Path,
    options: &Options,
    progress: Progress,
) -> Result<Model, Error> {
    progress("reading the model", 0, 1);
    let float = FloatModel::load(onnx, options)?;
    progress("reading the model", 1, 1);
    float.compile(calibration, progress)
}

/// An ONNX model as the compiler understands it, before the compiler rounds it.
pub struct FloatModel {
    network: Network,
    written: Option<Written>,
    input: Input,
    labels: Vec<String>,
    target: f64,
    approximate: bool,
}

impl FloatModel {
    /// Reads a model, and checks that it and the `options` can be compiled.
    ///
    /// # Errors
    ///
    /// If a file is damaged, a node is not supported, the model is beyond a limit, or the options do
    /// not suit it.
    pub fn load(path: &Path, options: &Options) -> Result<Self, Error> {
        let refuse = |reason: &str| Err(Error::Model(reason.into()));
        let target = options.agreement.unwrap_or(DEFAULT_AGREEMENT);
        if !(0.5..1.0).contains(&target) {
            return refuse("--agreement must be at least 50% and below 100%");
        }
        let onnx = onnx::Onnx::load(path)?;
        let Imported {
            mut network,
            written,
        } = import::import(&onnx, options)?;
        if network.head != Head::YesNo {
            network.head = options.head.unwrap_or(network.head);
        }
        let shape = network.input;
        if options
            .resize
            .is_some_and(|side| !(shape.height.min(shape.width)..=limits::SIDE).contains(&side))
        {
            return refuse(&format!(
                "--resize must lie between the model's input size, {}, and {}",
                shape.height.min(shape.width),
                limits::SIDE
            ));
        }
        if options.crop.is_some() && options.resize.is_none() {
            return refuse(
                "--crop needs --resize, the short side that an image is scaled to first",
            );
        }
        let classes = network.head.classes(network.logits());
        let labels = match &options.labels {
            Some(path) => labels::read(path, classes)?,
            None => import::class_names(&onnx)
                .filter(|names| labels::check(names, classes).is_ok())
                .unwrap_or_else(|| (0..classes).map(|class| class.to_string()).collect()),
        };
        Ok(Self {
            network,
            written,
            input: Input {
                shape,
                short_side: options.resize,
                filter: options.filter,
            },
            labels,
            target,
            approximate: options.approximate,
        })
    }

    /// How a scan becomes pixels.
    pub fn input(&self) -> Input {
        self.input
    }

    /// The logits for an image: the values before any final softmax or sigmoid.
    ///
    /// # Panics
    ///
    /// If `pixels` is not of the input's size.
    pub fn logits(&self, pixels: &[u8]) -> Vec<f32> {
        self.assert_size(pixels);
        self.network.run(pixels).logits().to_vec()
    }

    /// The classes that the graph as written answers with, its own rounding included. Agreement is
    /// measured against these.
    ///
    /// # Panics
    ///
    /// If `pixels` is not of the input's size.
    pub fn answer(&self, pixels: &[u8]) -> Vec<usize> {
        self.assert_size(pixels);
        let head = self.network.head;
        match &self.written {
            Some(written) => written.answer(head, pixels),
            None => quantise::answer(head, &self.logits(pixels)),
        }
    }

    /// Makes the integer model, with the images under the folder `calibration`.
    ///
    /// # Errors
    ///
    /// If the images will not do, or the model would agree with the graph less often than the target.
    pub fn compile(&self, calibration: &Path, progress: Progress) -> Result<Model, Error> {
        let images = Calibration::load(calibration, &self.input, &self.network, progress)?;
        let drift = self.drift(&images, progress);
        self.check_drift(&drift, 1.0 - drift.changed)?;
        let Quantised {
            candidate,
            names,
            changed,
        } = quantise::quantise(&self.network, images.sample(), self.target, progress)?;
        let head = self.network.head;
        let plan = Plan {
            input: self.input,
            ops: candidate.ops,
            output: Output {
                sum: candidate.output,
                fraction_bits: candidate.fraction_bits,
                head,
                labels: self.labels.clone(),
            },
            approximate: self.approximate,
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
        };
        model.with_report(report).map_err(beyond_limits)
    }

    fn assert_size(&self, pixels: &[u8]) {
        assert_eq!(
            pixels.len(),
            self.input.shape.size(),
            "the image has the wrong size"
        );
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
