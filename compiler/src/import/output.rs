//! Which of a graph's outputs is compiled.

use super::threshold::last_comparison;
use super::{Shown, decision};
use crate::onnx::{Kind, OUTPUTS, Onnx, proto};
use crate::{Error, GraphError, OptionError};

/// The output that is `wanted`. If all tell of the same scores, one with thresholds, or the first.
pub fn choose<'a>(graph: &'a proto::Graph, wanted: Option<&str>) -> Result<&'a str, Error> {
    let names: Vec<&str> = graph.output.iter().map(|output| &*output.name).collect();
    if !(1..=OUTPUTS).contains(&names.len()) {
        return Err(GraphError::Outputs(names.len()).into());
    }
    let chosen = match wanted {
        Some(wanted) => names.iter().find(|&&name| name == wanted),
        None => {
            let first = origin(graph, &graph.output[0]);
            let are_alike = graph
                .output
                .iter()
                .all(|output| origin(graph, output) == first);
            let compared = names
                .iter()
                .find(|name| last_comparison(graph, name).is_some());
            compared.or(names.first()).filter(|_| are_alike)
        }
    };
    chosen.copied().ok_or_else(|| {
        OptionError::OutputName(names.iter().map(|&name| name.into()).collect()).into()
    })
}

/// What the operator behind the raw scores in `output` says of them.
pub fn declared(onnx: &Onnx, output: &str) -> Option<Shown> {
    let graph = &onnx.graph;
    let output_info = graph.output.iter().find(|info| info.name == output);
    let node = output_info.and_then(|info| origin(graph, info));
    match node.map(|index| &*graph.node[index].op_type) {
        Some("LinearClassifier") => Some(Shown::Choice),
        Some("LinearRegressor") => Some(Shown::Regression),
        // skl2onnx writes an MLP regressor in plain operators, but gives no classifier this output.
        _ if onnx.producer == b"skl2onnx" && output == "variable" => Some(Shown::Regression),
        _ => None,
    }
}

/// The node that makes the scores which `output` tells of.
fn origin(graph: &proto::Graph, output: &proto::ValueInfo) -> Option<usize> {
    let is_label = output
        .tensor_type()
        .is_some_and(|declared| Kind(declared.elem_type).integers().is_some());
    let is_stored = |name| graph.initializer.iter().any(|tensor| tensor.name == name);
    let compared = last_comparison(graph, &output.name).map(|(_, [scores, _])| scores);
    let mut name = compared.unwrap_or(&output.name);
    for (index, node) in graph.node.iter().enumerate().rev() {
        if !node.output.iter().any(|made| made == name) {
            continue;
        }
        let operator = &*node.op_type;
        // skl2onnx sets each finding's label by these three.
        let thresholds = is_label && matches!(operator, "Sub" | "Sign" | "Clip");
        let has_stored_second = node.input.get(1).is_some_and(|name| is_stored(&**name));
        // It looks up either a class among stored names, or a stored class among scores.
        let looks_up_name = operator == "ArrayFeatureExtractor" && !has_stored_second;
        // Dividing by the scores' sum keeps their order, and dividing by constants may not.
        let keeps_winner = decision::follows(operator) && !(operator == "Div" && has_stored_second);
        match node.input.get(usize::from(looks_up_name)) {
            Some(input) if thresholds || keeps_winner => name = input,
            _ => return Some(index),
        }
    }
    None
}
