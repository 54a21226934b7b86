//! What the compiler measured. It stays in the model file, and no client sees it.

use minicbor::{Decode, Encode};

use crate::Quality;

/// How closely a compiled model follows the graph that it came from.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct Report {
    /// One entry for each operation of the plan, then one for its output.
    #[n(0)]
    pub stages: Vec<StageReport>,
    /// Images that set the scales and widths.
    #[n(1)]
    pub calibration_images: usize,
    /// Further images, which had no part in that.
    #[n(2)]
    pub held_out_images: usize,
    /// Held-out images on which both give the same answer. It means nothing for values.
    #[n(3)]
    pub held_out_agreed: usize,
    /// The share of unseen images that should agree, estimated from the error of the logits.
    #[n(4)]
    pub expected_agreement: f64,
    /// The share that the owner asked for.
    #[n(5)]
    pub target_agreement: f64,
    /// Images that were given and not used: copies, or those past the compiler's limit.
    #[n(6)]
    pub unused_images: usize,
    /// Blends and drawings that were added, because the given images were too few or too plain.
    #[n(7)]
    pub made_up_images: usize,
    /// On the held-out images. Version 1 did not measure it.
    #[n(8)]
    pub score_error: Option<ScoreError>,
    /// On the calibration images, if their truth was known.
    #[n(9)]
    pub quality: Option<Quality>,
    /// What was folded into the first weights. Version 1 did not keep it.
    #[n(10)]
    pub normalisation: Option<Normalisation>,
    /// For a network on rows whose clamps could not all hold their worst case: how far they reach past
    /// the range of calibration, as a multiple of it.
    #[n(11)]
    pub headroom: Option<f32>,
}

/// How the owner said that the graph takes its pixels, from a scale of 0 to 1.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Normalisation {
    /// What is subtracted: nothing, one value, or one a channel.
    #[n(0)]
    pub mean: Vec<f32>,
    /// What they are then divided by, likewise.
    #[n(1)]
    pub std: Vec<f32>,
    /// Whether blue comes first.
    #[n(2)]
    pub bgr: bool,
}

/// One stage of a [`Report`].
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct StageReport {
    /// The name of the ONNX node that the stage ends in.
    #[n(0)]
    pub node: String,
    /// The share of values, from 0 to 1, that the stage cut off and the float model did not.
    #[n(1)]
    pub saturation: f64,
}

/// How far an image's worst score is from the graph's: a difference of probabilities or, for values,
/// a share of that output's standard deviation.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct ScoreError {
    /// Over the images.
    #[n(0)]
    pub mean: f64,
    /// Of any image.
    #[n(1)]
    pub largest: f64,
}

impl ScoreError {
    /// From the error of each sample.
    pub fn of(errors: Vec<f64>) -> Self {
        Self {
            mean: errors.iter().sum::<f64>() / errors.len() as f64,
            largest: errors.into_iter().fold(0.0, f64::max),
        }
    }
}
