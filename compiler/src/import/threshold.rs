//! The thresholds that a graph compares its final scores with.

use super::feed::Feed;
use super::graph;
use crate::GraphError;
use crate::onnx::{Onnx, is_standard, proto};
use crate::tensor::Array;
use crate::written::Scale;

pub const AFTER_A_CHOICE: &str = "it compares a class or its probability with a threshold; export the model without that comparison";

/// A final `scores > thresholds`.
pub struct Comparison<'a> {
    /// The tensor that is compared.
    pub scores: &'a str,
    thresholds: Array<f32>,
    /// Whether a score that equals its threshold passes.
    is_inclusive: bool,
}

impl<'a> Comparison<'a> {
    /// The comparison with constants that `output` only repeats, if there is one.
    pub fn find(onnx: &'a Onnx, feed: &Feed, output: &str) -> Option<Self> {
        let (node, [scores, thresholds]) = last_comparison(&onnx.graph, output)?;
        Some(Self {
            scores,
            thresholds: graph::constant(onnx, feed, thresholds)?,
            is_inclusive: node.op_type.ends_with("OrEqual"),
        })
    }

    /// The threshold of each score as a logit, for scores of shape `dims` on that `scale`.
    pub fn logits(&self, dims: &[usize], scale: Scale) -> Result<Vec<f64>, GraphError> {
        let each = self
            .thresholds
            .broadcast(dims)
            .ok()
            .filter(|each| each.data().len() == dims.iter().product::<usize>())
            .ok_or(GraphError::Thresholds)?;
        let as_logit = |&threshold: &f32| match scale {
            Scale::Probabilities => logit(threshold.into()),
            Scale::Logits if !threshold.is_finite() => None,
            Scale::Logits if self.is_inclusive => Some(threshold.next_down().into()),
            Scale::Logits => Some(threshold.into()),
        };
        let logits: Option<_> = each.data().iter().map(as_logit).collect();
        logits.ok_or(GraphError::Thresholds)
    }
}

/// The logit of a probability between 0 and 1.
pub fn logit(probability: f64) -> Option<f64> {
    Some((probability / (1.0 - probability)).ln()).filter(|logit| logit.is_finite())
}

/// The comparison that `output` repeats, with the greater and then the lesser of its operands.
pub fn last_comparison<'a>(
    graph: &'a proto::Graph,
    output: &str,
) -> Option<(&'a proto::Node, [&'a str; 2])> {
    let mut name = output;
    for node in graph.node.iter().rev() {
        if node.output.first().is_none_or(|first| first != name) || !is_standard(&node.domain) {
            continue;
        }
        match (&*node.op_type, &node.input[..]) {
            ("Greater" | "GreaterOrEqual", [greater, lesser])
            | ("Less" | "LessOrEqual", [lesser, greater]) => {
                return Some((node, [greater, lesser]));
            }
            (
                "Cast" | "Identity" | "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze",
                [input, ..],
            ) => name = input,
            _ => return None,
        }
    }
    None
}
