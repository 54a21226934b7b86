//! Walks the graph from the image to the output.

use std::collections::HashMap;

use super::builder::Builder;
use super::call::Call;
use super::input::Image;
use super::value::Value;
use super::{constants, head, operators};
use crate::error::{Error, Outcome, Unsupported};
use crate::float::{Interval, Network};
use crate::onnx::{Onnx, proto};

/// Elements in the results of all nodes together, which bounds the time and memory of an import.
const ELEMENTS: usize = 1 << 30;

pub fn read(onnx: &Onnx, image: Image, output: &str) -> Result<Network, Error> {
    let graph = &onnx.graph;
    let (nodes, mut reads) = needed(graph, output);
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
    let result = reader.value(output)?;
    let mut builder = reader.builder;
    builder.name = output.into();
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
            count_reads(node, &mut reads);
            nodes.push(node);
        }
    }
    nodes.reverse();
    (nodes, reads)
}

/// Reads within a branch are never counted off, so what they read is kept to the end.
fn count_reads<'a>(node: &'a proto::Node, reads: &mut HashMap<&'a str, usize>) {
    for name in node.input.iter().filter(|name| !name.is_empty()) {
        *reads.entry(name).or_default() += 1;
    }
    for branch in node
        .attribute
        .iter()
        .filter_map(|attribute| attribute.g.as_ref())
    {
        branch
            .node
            .iter()
            .for_each(|inner| count_reads(inner, reads));
    }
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

    /// The branch that an `If` takes, where shapes alone decide that.
    fn branch(node: &'a proto::Node, inputs: &[Option<Value>]) -> Option<&'a proto::Graph> {
        let ("If", [Some(Value::Constant(test, _))]) = (&*node.op_type, inputs) else {
            return None;
        };
        let name = if *test.data().first()? == 0.0 {
            "else_branch"
        } else {
            "then_branch"
        };
        node.attribute
            .iter()
            .find(|attribute| attribute.name == name)?
            .g
            .as_deref()
    }

    /// Runs a node. If it is refused, reading goes on, so that every other refusal is found too.
    fn visit(&mut self, node: &'a proto::Node) -> Result<(), Error> {
        let inputs: Vec<_> = node
            .input
            .iter()
            .map(|name| (!name.is_empty()).then(|| self.value(name)).transpose())
            .collect::<Result<_, _>>()?;
        if let Some(branch) = Self::branch(node, &inputs) {
            self.stored.extend(
                branch
                    .initializer
                    .iter()
                    .map(|tensor| (&*tensor.name, tensor)),
            );
            branch.node.iter().try_for_each(|inner| self.visit(inner))?;
            return node
                .output
                .iter()
                .zip(&branch.output)
                .try_for_each(|(outer, inner)| {
                    let value = self.value(&inner.name)?;
                    self.keep(outer, value)
                });
        }
        let name = node
            .output
            .first()
            .filter(|_| node.name.is_empty())
            .unwrap_or(&node.name);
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
