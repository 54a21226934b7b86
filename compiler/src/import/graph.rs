//! Walks the graph from what it is fed to its output.

use std::collections::{HashMap, HashSet};

use super::budget::Budget;
use super::builder::Builder;
use super::call::Call;
use super::feed::{Fed, Feed};
use super::value::{Outline, Value};
use super::{constants, operators, text};
use crate::GraphError;
use crate::error::{Error, Outcome, Unsupported, require};
use crate::onnx::{Kind, Onnx, is_standard, proto};
use crate::tensor::Array;

/// Follows the shapes of the tensors, and checks them against the limits. Nodes that are refused
/// are left for [`read`] to report.
pub fn measure(onnx: &Onnx, feed: &Feed, output: &str) -> Result<(), Error> {
    let mut builder = Builder::without_input();
    let mut reader = Reader::new(onnx, feed, &mut builder, output);
    reader.walk(feed, outline)?;
    Ok(reader.budget.check().map_err(GraphError::too_large)?)
}

/// The tensor of that `name`, if it does not depend on the input.
pub fn constant(onnx: &Onnx, feed: &Feed, name: &str) -> Option<Array<f32>> {
    let mut builder = Builder::without_input();
    let mut reader = Reader::new(onnx, feed, &mut builder, name);
    reader.walk(feed, outline).ok()?;
    match reader.value(name).ok()? {
        (Value::Constant(values), _) => Some(values),
        _ => None,
    }
}

/// The value of `output`, whose layers are added to `builder`.
pub fn read(onnx: &Onnx, feed: &Feed, builder: &mut Builder, output: &str) -> Result<Value, Error> {
    let mut reader = Reader::new(onnx, feed, builder, output);
    reader.walk(feed, Fed::value)?;
    if !reader.refused.is_empty() {
        return Err(Error::Unsupported(reader.refused));
    }
    let (result, _) = reader.value(output)?;
    builder.name = output.into();
    match &result {
        Value::Variable(rows) if feed.wants_last_row => {
            Ok(text::last_row(builder, rows).map_err(GraphError::last_layer)?)
        }
        _ => Ok(result),
    }
}

fn outline(fed: &Fed, _: &mut Builder) -> Outcome<Value> {
    Ok(Outline::value(fed.dims.clone()))
}

/// The nodes between `output` and the tensors that are fed, in order, and how often each tensor is read.
pub fn needed<'a>(
    graph: &'a proto::Graph,
    output: &'a str,
    is_fed: impl Fn(&str) -> bool,
) -> (Vec<&'a proto::Node>, HashMap<&'a str, usize>) {
    let mut reads = HashMap::from([(output, 1)]);
    let mut nodes = Vec::new();
    for node in graph.node.iter().rev() {
        if node
            .output
            .iter()
            .any(|name| reads.contains_key(&**name) && !is_fed(name))
        {
            count_reads(node, &mut reads);
            nodes.push(node);
        }
    }
    nodes.reverse();
    (nodes, reads)
}

/// Reads within a branch that is not taken are never counted off, so their tensors stay to the end.
fn count_reads<'a>(node: &'a proto::Node, reads: &mut HashMap<&'a str, usize>) {
    let results = node.branches().flat_map(|branch| &branch.output);
    let names = node.input.iter().chain(results.map(|result| &result.name));
    for name in names.filter(|name| !name.is_empty()) {
        *reads.entry(name).or_default() += 1;
    }
    for inner in node.branches().flat_map(|branch| &branch.node) {
        count_reads(inner, reads);
    }
}

struct Reader<'a> {
    onnx: &'a Onnx,
    nodes: Vec<&'a proto::Node>,
    /// The reads of each tensor that are still to come.
    reads: HashMap<&'a str, usize>,
    stored: HashMap<&'a str, &'a proto::Tensor>,
    values: HashMap<&'a str, (Value, Kind)>,
    builder: &'a mut Builder,
    budget: Budget,
    batch: usize,
    refused: Vec<Unsupported>,
}

impl<'a> Reader<'a> {
    fn new(onnx: &'a Onnx, feed: &Feed, builder: &'a mut Builder, output: &'a str) -> Self {
        let fed: HashSet<&str> = feed.tensors.iter().map(|fed| &*fed.name).collect();
        let (nodes, reads) = needed(&onnx.graph, output, |name| fed.contains(name));
        let stored = onnx.graph.initializer.iter();
        Self {
            onnx,
            nodes,
            reads,
            stored: stored.map(|tensor| (&*tensor.name, tensor)).collect(),
            values: HashMap::new(),
            builder,
            budget: Budget::default(),
            batch: feed.batch,
            refused: Vec::new(),
        }
    }

    fn walk(
        &mut self,
        feed: &'a Feed,
        value: fn(&Fed, &mut Builder) -> Outcome<Value>,
    ) -> Result<(), Error> {
        for fed in &feed.tensors {
            let value = value(fed, self.builder).map_err(GraphError::too_large)?;
            self.keep(&fed.name, value, fed.kind)?;
        }
        std::mem::take(&mut self.nodes)
            .into_iter()
            .try_for_each(|node| self.visit(node))
    }

    fn value(&mut self, name: &'a str) -> Result<(Value, Kind), Error> {
        if let Some(known) = self.values.get(name) {
            return Ok(known.clone());
        }
        let tensor = *self
            .stored
            .get(name)
            .ok_or_else(|| GraphError::MissingTensor(name.into()))?;
        let value = self
            .budget
            .store(tensor)
            .and_then(|()| constants::stored(self.onnx, tensor))
            .map_err(|reason| GraphError::Tensor {
                name: name.into(),
                reason,
            })?;
        let kind = Kind(tensor.data_type);
        self.keep(name, value.clone(), kind)?;
        Ok((value, kind))
    }

    fn keep(&mut self, name: &'a str, value: Value, kind: Kind) -> Result<(), Error> {
        self.forget(name);
        self.budget
            .hold(&value)
            .map_err(|reason| GraphError::too_large(format!("by tensor {name:?}, {reason}")))?;
        self.values.insert(name, (value, kind));
        Ok(())
    }

    fn forget(&mut self, name: &str) {
        if let Some((value, _)) = self.values.remove(name) {
            self.budget.release(&value);
        }
    }

    fn is_read(&self, name: &str) -> bool {
        self.reads.contains_key(name)
    }

    fn visit(&mut self, node: &'a proto::Node) -> Result<(), Error> {
        let inputs: Vec<_> = node
            .input
            .iter()
            .map(|name| (!name.is_empty()).then(|| self.value(name)).transpose())
            .collect::<Result<_, _>>()?;
        for tensor in node
            .attribute
            .iter()
            .filter_map(|attribute| attribute.t.as_ref())
        {
            self.budget.store(tensor).map_err(GraphError::too_large)?;
        }
        let results = self.run(node, inputs)?;
        for name in &node.input {
            if let Some(left) = self.reads.get_mut(&**name) {
                *left -= 1;
                if *left == 0 {
                    self.forget(name);
                }
            }
        }
        let mut results = results.into_iter();
        for name in &node.output {
            let (value, kind) = results.next().unwrap_or((Value::Unknown, Kind::FLOAT));
            if self.is_read(name) {
                self.keep(name, value, kind)?;
            }
        }
        Ok(())
    }

    /// A node's results. If it is refused, reading goes on, so that every other refusal is found too.
    fn run(
        &mut self,
        node: &'a proto::Node,
        inputs: Vec<Option<(Value, Kind)>>,
    ) -> Result<Vec<(Value, Kind)>, Error> {
        self.builder.name = node.label().into();
        let last_read = node.output.iter().rposition(|name| self.is_read(name));
        let mut call = Call::new(
            self.onnx,
            node,
            inputs,
            self.builder,
            &mut self.budget,
            self.batch,
        );
        let reason = if is_standard(&node.domain) && node.op_type == "If" && !call.follows_refusal()
        {
            match taken_branch(&call) {
                Ok(branch) => return self.enter(branch),
                Err(reason) => reason,
            }
        } else {
            let by_length = text::run_by_length(&mut call, last_read).transpose();
            match by_length.unwrap_or_else(|| operators::run(&mut call, last_read)) {
                Ok(results) => return Ok(results),
                Err(reason) => reason,
            }
        };
        self.refused.push(Unsupported::of(node, reason));
        Ok(Vec::from_iter(operators::stand_in(&mut call)))
    }

    fn enter(&mut self, branch: &'a proto::Graph) -> Result<Vec<(Value, Kind)>, Error> {
        for tensor in &branch.initializer {
            // An earlier branch may have used the same name.
            self.forget(&tensor.name);
            self.stored.insert(&tensor.name, tensor);
        }
        branch.node.iter().try_for_each(|inner| self.visit(inner))?;
        let results = branch.output.iter();
        results.map(|result| self.value(&result.name)).collect()
    }
}

/// The branch that an `If` takes, where shapes alone decide that.
fn taken_branch<'a>(call: &Call<'a, '_>) -> Outcome<&'a proto::Graph> {
    let test = call
        .constant(0)
        .map_err(|_| "its condition depends on the input")?;
    let (&[test], Some(yes), Some(no)) = (
        test.data(),
        call.graph("then_branch"),
        call.graph("else_branch"),
    ) else {
        return Err("it needs one condition and two branches".into());
    };
    call.require_all_read()?;
    let branch = if test == 0.0 { no } else { yes };
    require(
        branch.output.len() == call.node.output.len(),
        "its branch gives another number of results",
    )?;
    Ok(branch)
}
