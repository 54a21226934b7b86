//! Turns an ONNX graph into a float network, by running it on symbols in place of its inputs.

mod affine;
mod attention;
mod blocks;
mod budget;
mod builder;
mod by_length;
mod call;
mod cell;
mod classical;
mod constants;
mod decision;
mod dense;
mod einsum;
mod elementwise;
pub mod ensemble;
pub mod features;
mod feed;
mod functions;
mod graph;
mod head;
mod input;
mod masked;
mod movement;
mod norm;
mod operators;
mod output;
mod padding;
mod product;
mod qdq;
mod reduce;
mod resize;
pub mod row;
mod sliding;
mod softmax;
pub mod text;
mod threshold;
mod types;
mod value;

use onn_model::{Head, Shape, Tensor, Text};

use builder::Builder;
use cell::Layout;
pub use classical::class_names;
use feed::{Fed, Feed, Source};
pub use head::Shown;
use threshold::Comparison;
pub use threshold::logit;
use value::Value;

use crate::float::{Interval, Network, Step};
use crate::onnx::{Kind, Onnx, proto};
use crate::written::{Scale, Written};
use crate::{Error, GraphError, HeadKind, OptionError, Options};

pub struct Imported {
    /// Its head is not settled yet.
    pub network: Network,
    pub shown: Shown,
    /// `None` where `network` computes just what the graph does.
    pub written: Option<Written>,
    pub seen: Seen,
}

/// What a graph was seen to do with a text.
#[derive(Clone, Copy, Default)]
pub struct Seen {
    /// Whether any softmax has scores that never count, as under a causal mask.
    pub has_closed_scores: bool,
    /// Whether it compares the tokens with the padding's.
    pub compares_tokens: bool,
}

/// The row that a network reads.
#[derive(Default)]
pub struct RowFeed {
    /// The batch size that the model was exported with.
    pub batch: usize,
    pub inputs: Vec<Tensor>,
    pub tensors: Vec<Fed>,
}

/// The output that is compiled.
pub fn output<'a>(onnx: &'a Onnx, options: &Options) -> Result<&'a str, Error> {
    output::choose(&onnx.graph, options.output_name.as_deref())
}

/// The nodes that the `output` depends on.
pub fn needed<'a>(onnx: &'a Onnx, output: &'a str) -> Vec<&'a proto::Node> {
    graph::needed(&onnx.graph, output, |_| false).0
}

/// A network that reads a `row` alone.
pub fn of_row(onnx: &Onnx, row: RowFeed, options: &Options) -> Result<Imported, Error> {
    let feed = Feed {
        batch: row.batch,
        bounds: Interval::up_to(row.inputs[0].largest),
        inputs: row.inputs,
        tensors: row.tensors,
        wants_last_row: false,
    };
    read(onnx, &feed, options)
}

/// A network that reads a `text`. For the next token, it gives the scores after the last place.
pub fn of_text(onnx: &Onnx, text: &Text, options: &Options) -> Result<Imported, Error> {
    read(onnx, &text::feed(onnx, text, options)?, options)
}

/// What a graph makes of some lists of any reals, each given by its name and its length. The network
/// reads them one after another.
pub fn of_lists(
    onnx: &Onnx,
    lists: &[(String, usize)],
    options: &Options,
) -> Result<Imported, Error> {
    let total = lists.iter().map(|(_, length)| length).sum();
    let shape = builder::checked_shape(total, 1, 1).map_err(GraphError::too_large)?;
    let all = Layout::channels_first(shape, &[1, total]).cells(0);
    let mut rest = all.data();
    let fed = |(name, length): &(String, usize)| {
        let own = rest.split_off(..*length).expect("they add up to it");
        let cells = crate::tensor::Array::new(vec![1, *length], own.to_vec());
        Ok(Fed {
            name: name.clone(),
            dims: vec![1, *length],
            kind: Kind::FLOAT,
            source: Source::Cells(cells.map_err(GraphError::too_large)?),
        })
    };
    let feed = Feed {
        batch: 1,
        inputs: vec![Tensor {
            shape: Shape::new(total, 1, 1),
            largest: 1,
        }],
        bounds: Interval::ALL,
        tensors: lists.iter().map(fed).collect::<Result<_, Error>>()?,
        wants_last_row: false,
    };
    read(onnx, &feed, options)
}

/// A network that reads an image at that `input`, and perhaps a `row`.
pub fn of_image(
    onnx: &Onnx,
    input: &proto::ValueInfo,
    row: &RowFeed,
    options: &Options,
) -> Result<Imported, Error> {
    let readings = input::readings(input, options)?;
    let mut imports = readings.iter().map(|image| {
        let mut feed = image.feed();
        feed.inputs.extend(&row.inputs);
        feed.tensors.extend(row.tensors.iter().cloned());
        read(onnx, &feed, options)
    });
    match (imports.next(), imports.next()) {
        (Some(Ok(_)), Some(Ok(_))) => Err(OptionError::NoChannelOrder.into()),
        (_, Some(Ok(imported))) => Ok(imported),
        (Some(only), _) => only,
        (None, _) => unreachable!("there is always a reading"),
    }
}

fn read(onnx: &Onnx, feed: &Feed, options: &Options) -> Result<Imported, Error> {
    let output = output(onnx, options)?;
    let wants_values = options.asked_head() == Some(HeadKind::Values);
    // Shapes alone come first, so that a model beyond the limits is refused before it takes memory.
    graph::measure(onnx, feed, output)?;

    // Thresholds go into the head, so that the scores stay the model's own logits.
    let comparison = Comparison::find(onnx, feed, output);
    let output = comparison.as_ref().map_or(output, |found| found.scores);
    let mut builder = feed.builder();
    let result = graph::read(onnx, feed, &mut builder, output)?;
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
    let seen = builder.seen;
    let network = assembled(builder, feed, &ending.logits)?;
    network.check_size().map_err(GraphError::too_large)?;
    let written = (!is_exact)
        .then(|| as_written(onnx, feed, output, ending.scale))
        .transpose()?;
    Ok(Imported {
        network,
        shown: ending.shown,
        written,
        seen,
    })
}

fn as_written(onnx: &Onnx, feed: &Feed, output: &str, scale: Scale) -> Result<Written, Error> {
    let mut builder = feed.builder();
    builder.keeps_rounding = true;
    let result = graph::read(onnx, feed, &mut builder, output)?;
    let scores = head::scores(&mut builder, &result)?;
    Ok(Written {
        network: assembled(builder, feed, scores.data())?,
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
    feed: &Feed,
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
        input: feed.inputs[0],
        layers: builder.layers,
        head: Head::Classes,
        repeats_tokens: false,
    };
    network.simplify();
    for layer in &network.layers {
        let Step::Clamp(linear, _) = &layer.step else {
            continue;
        };
        let weights = linear.convolutions.iter().flat_map(|own| &own.weights);
        if !weights.chain(&linear.bias).all(|value| value.is_finite()) {
            let node = layer.name.clone();
            return Err(GraphError::Weights { node });
        }
    }
    Ok(network)
}
