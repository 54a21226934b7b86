//! Turns an ONNX graph into a float network, by running it on symbols in place of pixels.

mod affine;
mod builder;
mod call;
mod cell;
mod constants;
mod elementwise;
mod head;
mod input;
mod layers;
mod movement;
mod operators;
mod reduce;
mod value;

use std::collections::HashMap;

use builder::Builder;
use call::Call;
use input::Image;
use value::Value;

use crate::error::{Error, Outcome, Unsupported};
use crate::float::{Interval, Network, Step};
use crate::onnx::{Onnx, proto};
use crate::options::Options;

/// Elements in the results of all nodes together, which bounds the time and memory of an import.
const ELEMENTS: usize = 1 << 30;

pub fn import(onnx: &Onnx, options: &Options) -> Result<Network, Error> {
    let readings = input::readings(onnx, options).map_err(Error::Model)?;
    let mut networks = readings.into_iter().map(|image| read_graph(onnx, image));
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

fn read_graph(onnx: &Onnx, image: Image) -> Result<Network, Error> {
    let graph = &onnx.graph;
    let output = graph
        .output
        .first()
        .ok_or_else(|| Error::Model("the model has no output".into()))?;
    let (nodes, mut reads) = needed(graph, &output.name);
    let mut reader = Reader {
        onnx,
        stored: graph
            .initializer
            .iter()
            .map(|tensor| (&*tensor.name, tensor))
            .collect(),
        values: HashMap::from([(&*image.name, image.cells.into())]),
        builder: Builder::new(image.shape),
        batch: image.batch,
        refused: Vec::new(),
        elements: 0,
    };
    for node in nodes {
        reader.visit(node)?;
        for name in &node.input {
            if reads
                .get_mut(&**name)
                .is_some_and(|left| std::mem::replace(left, *left - 1) == 1)
            {
                reader.values.remove(&**name);
            }
        }
    }
    if !reader.refused.is_empty() {
        return Err(Error::Unsupported(reader.refused));
    }
    let result = reader.value(&output.name)?;
    let mut builder = reader.builder;
    builder.name.clone_from(&output.name);
    let (logits, head) = head::finish(&mut builder, &result).map_err(Error::Model)?;
    builder
        .clamp(logits, Interval::ALL)
        .map_err(|_| Error::Model("the model's output does not depend on the image".into()))?;
    Ok(Network {
        input: image.shape,
        layers: builder.layers,
        head,
    })
}

/// The nodes that `output` depends on, in order, and how often each tensor is read.
fn needed<'a>(
    graph: &'a proto::Graph,
    output: &'a str,
) -> (Vec<&'a proto::Node>, HashMap<&'a str, usize>) {
    let mut reads = HashMap::from([(output, 1)]);
    let mut nodes = Vec::new();
    for node in graph.node.iter().rev() {
        if node.output.iter().any(|name| reads.contains_key(&**name)) {
            node.input
                .iter()
                .filter(|name| !name.is_empty())
                .for_each(|name| *reads.entry(name).or_default() += 1);
            nodes.push(node);
        }
    }
    nodes.reverse();
    (nodes, reads)
}

struct Reader<'a> {
    onnx: &'a Onnx,
    stored: HashMap<&'a str, &'a proto::Tensor>,
    values: HashMap<&'a str, Value>,
    builder: Builder,
    batch: usize,
    refused: Vec<Unsupported>,
    elements: usize,
}

impl<'a> Reader<'a> {
    fn value(&mut self, name: &'a str) -> Result<Value, Error> {
        if let Some(value) = self.values.get(name) {
            return Ok(value.clone());
        }
        let tensor = self.stored.get(name).ok_or_else(|| {
            Error::Model(format!(
                "the model is damaged: nothing makes tensor {name:?} before it is read"
            ))
        })?;
        let value = constants::stored(self.onnx, tensor)
            .map_err(|reason| Error::Model(format!("cannot read tensor {name:?}: {reason}")))?;
        self.keep(name, value.clone())?;
        Ok(value)
    }

    fn keep(&mut self, name: &'a str, value: Value) -> Result<(), Error> {
        self.elements += value.size();
        self.values.insert(name, value);
        if self.elements > ELEMENTS {
            return Err(Error::Model(format!(
                "the model's tensors hold more than {ELEMENTS} values"
            )));
        }
        Ok(())
    }

    /// Runs a node. If it is refused, reading goes on, so that every other refusal is found too.
    fn visit(&mut self, node: &'a proto::Node) -> Result<(), Error> {
        let inputs = node
            .input
            .iter()
            .map(|name| (!name.is_empty()).then(|| self.value(name)).transpose())
            .collect::<Result<_, _>>()?;
        let name = if node.name.is_empty() {
            &node.output[0]
        } else {
            &node.name
        };
        self.builder.name.clone_from(name);
        let mut call = Call {
            onnx: self.onnx,
            node,
            inputs,
            builder: &mut self.builder,
            batch: self.batch,
        };
        let results: Outcome<Vec<Value>> = operators::run(&mut call);
        let mut results = results
            .unwrap_or_else(|reason| {
                self.refused.push(Unsupported {
                    node: name.clone(),
                    operator: node.op_type.clone(),
                    reason,
                });
                vec![operators::stand_in(&mut call).unwrap_or(Value::Unknown)]
            })
            .into_iter();
        let is_clean = self.refused.is_empty();
        for output in &node.output {
            // A result that an operator does not give, such as a pool's indices, is no number.
            let missing = if is_clean {
                Value::Text(Vec::new())
            } else {
                Value::Unknown
            };
            self.keep(output, results.next().unwrap_or(missing))?;
        }
        Ok(())
    }
}
