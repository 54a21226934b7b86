//! What the compiler measured. It stays in the model file, and no client sees it.

use serde::{Deserialize, Serialize};

/// How closely a compiled model follows its float original.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// One entry for each operation of the plan, then one for its output.
    pub stages: Vec<StageReport>,
    /// Images that set the scales and widths.
    pub calibration_images: usize,
    /// Further images, which had no part in that.
    pub held_out_images: usize,
    /// Held-out images on which both models give the same answer.
    pub held_out_agreed: usize,
    /// The share of unseen images that should agree, estimated from the error of the logits.
    pub expected_agreement: f64,
    /// The share that the owner asked for.
    pub target_agreement: f64,
}

/// One stage of a [`Report`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StageReport {
    /// The name of the ONNX node that the stage ends in.
    pub node: String,
    /// The share of values, from 0 to 1, that the stage cut off and the float model did not.
    pub saturation: f64,
}
