//! Turns an ONNX graph into a float network, by running it on symbols in place of pixels.

mod affine;
mod builder;
mod call;
mod cell;
mod constants;
mod dense;
mod elementwise;
mod functions;
mod graph;
mod head;
mod input;
mod movement;
mod operators;
mod qdq;
mod reduce;
mod sliding;
mod value;

use value::Value;

use crate::error::Error;
use crate::float::{Network, Step};
use crate::onnx::Onnx;
use crate::options::Options;

pub fn import(onnx: &Onnx, options: &Options) -> Result<Network, Error> {
    let readings = input::readings(onnx, options).map_err(Error::Model)?;
    let output = head::output(&onnx.graph, options.output_name.as_deref()).map_err(Error::Model)?;
    let mut networks = readings
        .into_iter()
        .map(|image| graph::read(onnx, image, output));
    let mut network = match (networks.next(), networks.next()) {
        (Some(Ok(_)), Some(Ok(_))) => {
            return Err(Error::Model("the model does not show whether colours come plane by plane or pixel by pixel; give --channels first or --channels last".into()));
        }
        (_, Some(Ok(network))) => network,
        (Some(only), _) => only?,
        (None, _) => unreachable!("there is always a reading"),
    };
    network.simplify();
    for layer in &network.layers {
        if let Step::Clamp(linear, _) = &layer.step
            && !linear
                .convolutions
                .iter()
                .flat_map(|convolution| &convolution.weights)
                .chain(&linear.bias)
                .all(|value| value.is_finite())
        {
            return Err(Error::Model(format!(
                "the weights that lead to node {:?} are not all finite",
                layer.name
            )));
        }
    }
    Ok(network)
}

/// The names of the classes, where the graph holds them, as those from scikit-learn do.
pub fn class_names(onnx: &Onnx) -> Option<Vec<String>> {
    let numbers = |values: &[i64]| values.iter().map(i64::to_string).collect();
    let named = onnx
        .graph
        .node
        .iter()
        .flat_map(|node| &node.attribute)
        .find_map(|attribute| match &*attribute.name {
            "classlabels_strings" => Some(constants::texts(&attribute.strings)),
            "classlabels_ints" | "classlabels_int64s" => Some(numbers(&attribute.ints)),
            _ => None,
        });
    named.or_else(|| {
        let lookup = onnx
            .graph
            .node
            .iter()
            .rfind(|node| node.op_type == "ArrayFeatureExtractor")?
            .input
            .first()?;
        match constants::stored(
            onnx,
            onnx.graph
                .initializer
                .iter()
                .find(|tensor| tensor.name == *lookup)?,
        )
        .ok()?
        {
            Value::Text(names) => Some(names),
            Value::Constant(values, _) => Some(values.data().iter().map(f32::to_string).collect()),
            _ => None,
        }
    })
}
