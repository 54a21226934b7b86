//! Turns an ONNX graph into a float network, by running it on symbols in place of pixels.

mod affine;
mod budget;
mod builder;
mod call;
mod cell;
mod classical;
mod constants;
mod decision;
mod dense;
mod elementwise;
mod functions;
mod graph;
mod head;
mod input;
mod movement;
mod operators;
mod output;
mod qdq;
mod reduce;
mod sliding;
mod types;
mod value;

use onn_model::Head;

use builder::Builder;
pub use classical::class_names;
use input::Image;
use value::Value;

use crate::error::Error;
use crate::float::{Interval, Network, Step};
use crate::onnx::Onnx;
use crate::options::Options;
use crate::written::{Scale, Written};

pub struct Imported {
    pub network: Network,
    /// `None` where `network` computes just what the graph does.
    pub written: Option<Written>,
}

pub fn import(onnx: &Onnx, options: &Options) -> Result<Imported, Error> {
    let readings = input::readings(onnx, options).map_err(Error::Model)?;
    let output =
        output::choose(&onnx.graph, options.output_name.as_deref()).map_err(Error::Model)?;
    let mut imports = readings.iter().map(|image| read(onnx, image, output));
    match (imports.next(), imports.next()) {
        (Some(Ok(_)), Some(Ok(_))) => Err(Error::Model("the model does not show whether colours come plane by plane or pixel by pixel; give --channels first or --channels last".into())),
        (_, Some(Ok(imported))) => Ok(imported),
        (Some(only), _) => only,
        (None, _) => unreachable!("there is always a reading"),
    }
}

fn read(onnx: &Onnx, image: &Image, output: &str) -> Result<Imported, Error> {
    // Shapes alone come first, so that a model beyond the limits is refused before it takes memory.
    graph::measure(onnx, image, output)?;

    let mut builder = Builder::new(image.shape);
    let result = graph::read(onnx, image, &mut builder, output)?;
    let ending = head::finish(&mut builder, &result).map_err(Error::Model)?;
    let is_exact = !builder.is_approximate && ending.scale == Scale::Logits;
    let network = assembled(builder, image, &ending.logits, ending.head.clone())?;
    network.check_size().map_err(Error::Model)?;
    let written = (!is_exact)
        .then(|| as_written(onnx, image, output, ending.scale))
        .transpose()?;
    Ok(Imported { network, written })
}

fn as_written(onnx: &Onnx, image: &Image, output: &str, scale: Scale) -> Result<Written, Error> {
    let mut builder = Builder::new(image.shape);
    builder.keeps_rounding = true;
    let result = graph::read(onnx, image, &mut builder, output)?;
    let scores = head::scores(&mut builder, &result).map_err(Error::Model)?;
    Ok(Written {
        network: assembled(builder, image, scores.data(), Head::Classes)?,
        scale,
        tail: match result {
            Value::Decision(decision) => decision.tail,
            _ => Vec::new(),
        },
    })
}

/// The network that ends in `scores`.
fn assembled(
    mut builder: Builder,
    image: &Image,
    scores: &[cell::Cell],
    head: Head,
) -> Result<Network, Error> {
    let shape = builder::checked_shape(scores.len(), 1, 1).map_err(Error::Model)?;
    let last = builder.lower(scores, shape).map_err(Error::Model)?;
    if last.parts.is_empty() {
        return Err(Error::Model(head::CONSTANT.into()));
    }
    builder.clamp(last, Interval::ALL).map_err(Error::Model)?;
    let mut network = Network {
        input: image.shape,
        layers: builder.layers,
        head,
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
