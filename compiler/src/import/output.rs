//! Which of a graph's outputs is compiled.

use super::decision;
use crate::error::{Outcome, require};
use crate::onnx::{Kind, proto};

const OUTPUTS: usize = 64;

/// The output that is `wanted`, or the first if all tell of the same scores.
pub fn choose<'a>(graph: &'a proto::Graph, wanted: Option<&str>) -> Outcome<&'a str> {
    let names: Vec<&str> = graph.output.iter().map(|output| &*output.name).collect();
    require(
        (1..=OUTPUTS).contains(&names.len()),
        format!(
            "the model has {} outputs, and needs from 1 to {OUTPUTS}",
            names.len()
        ),
    )?;
    let chosen = match wanted {
        Some(wanted) => names.iter().find(|&&name| name == wanted),
        None => {
            let first = origin(graph, &graph.output[0]);
            let are_alike = graph
                .output
                .iter()
                .all(|output| origin(graph, output) == first);
            names.first().filter(|_| are_alike)
        }
    };
    chosen.copied().ok_or_else(|| {
        format!("the model's outputs are {names:?}; choose the scores with --output-name")
    })
}

/// The node that makes the scores which `output` tells of.
fn origin(graph: &proto::Graph, output: &proto::ValueInfo) -> Option<usize> {
    let is_label = output
        .tensor_type()
        .is_some_and(|declared| Kind(declared.elem_type).integers().is_some());
    let is_stored = |name| graph.initializer.iter().any(|tensor| tensor.name == name);
    let mut name = &output.name;
    for (index, node) in graph.node.iter().enumerate().rev() {
        if !node.output.contains(name) {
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
