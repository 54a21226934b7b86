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
mod threshold;
mod types;
mod value;

use onn_model::Head;

use builder::Builder;
pub use classical::class_names;
pub use head::Shown;
use input::Image;
use threshold::Comparison;
pub use threshold::logit;
use value::Value;

use crate::float::{Interval, Network, Step};
use crate::onnx::Onnx;
use crate::written::{Scale, Written};
use crate::{Error, GraphError, HeadKind, OptionError, Options};

pub struct Imported {
    /// Its head is not settled yet.
    pub network: Network,
    pub shown: Shown,
    /// `None` where `network` computes just what the graph does.
    pub written: Option<Written>,
}

pub fn import(onnx: &Onnx, options: &Options) -> Result<Imported, Error> {
    let readings = input::readings(onnx, options)?;
    let output = output::choose(&onnx.graph, options.output_name.as_deref())?;
    let wants_values = options.asked_head() == Some(HeadKind::Values);
    let mut imports = readings
        .iter()
        .map(|image| read(onnx, image, output, wants_values));
    match (imports.next(), imports.next()) {
        (Some(Ok(_)), Some(Ok(_))) => Err(OptionError::NoChannelOrder.into()),
        (_, Some(Ok(imported))) => Ok(imported),
        (Some(only), _) => only,
        (None, _) => unreachable!("there is always a reading"),
    }
}

fn read(onnx: &Onnx, image: &Image, output: &str, wants_values: bool) -> Result<Imported, Error> {
    // Shapes alone come first, so that a model beyond the limits is refused before it takes memory.
    graph::measure(onnx, image, output)?;

    // Thresholds go into the head, so that the scores stay the model's own logits.
    let comparison = Comparison::find(onnx, image, output);
    let output = comparison.as_ref().map_or(output, |found| found.scores);
    let mut builder = Builder::new(image.shape);
    let result = graph::read(onnx, image, &mut builder, output)?;
    let mut ending = head::finish(&mut builder, &result)?;
    if let Some(comparison) = &comparison {
        if ending.shown == Shown::Choice {
            return Err(GraphError::last_layer(threshold::AFTER_A_CHOICE.into()).into());
        }
        ending.shown = Shown::Thresholds(comparison.logits(result.dims(), ending.scale)?);
    } else if matches!(ending.shown, Shown::Nothing | Shown::NeverNegative) {
        ending.shown = output::declared(onnx, output).unwrap_or(ending.shown);
    } else if wants_values {
        ending.logits = head::scores(&mut builder, &result)?.data().to_vec();
        ending.scale = Scale::Logits;
    }
    let is_exact = !builder.is_approximate && ending.scale == Scale::Logits;
    let network = assembled(builder, image, &ending.logits)?;
    network.check_size().map_err(GraphError::too_large)?;
    let written = (!is_exact)
        .then(|| as_written(onnx, image, output, ending.scale))
        .transpose()?;
    Ok(Imported {
        network,
        shown: ending.shown,
        written,
    })
}

fn as_written(onnx: &Onnx, image: &Image, output: &str, scale: Scale) -> Result<Written, Error> {
    let mut builder = Builder::new(image.shape);
    builder.keeps_rounding = true;
    let result = graph::read(onnx, image, &mut builder, output)?;
    let scores = head::scores(&mut builder, &result)?;
    Ok(Written {
        network: assembled(builder, image, scores.data())?,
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
) -> Result<Network, GraphError> {
    let shape = builder::checked_shape(scores.len(), 1, 1).map_err(GraphError::last_layer)?;
    let last = builder
        .lower(scores, shape)
        .map_err(GraphError::last_layer)?;
    if last.parts.is_empty() {
        return Err(GraphError::Constant);
    }
    builder
        .clamp(last, Interval::ALL)
        .map_err(GraphError::last_layer)?;
    let mut network = Network {
        input: image.shape,
        layers: builder.layers,
        head: Head::Classes,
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
            let node = layer.name.clone();
            return Err(GraphError::Weights { node });
        }
    }
    Ok(network)
}
