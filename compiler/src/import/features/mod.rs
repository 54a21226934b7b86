//! Follows the start of a graph on rows, as far as each value still depends on one column alone.

mod expression;
mod operators;
mod pieces;

use std::collections::{HashMap, HashSet};

use onn_encoding::row::MAX_CATEGORIES;

pub use self::expression::{Datum, Feature, Features};
use self::expression::{Form, Operation};
use super::budget::Budget;
use super::builder::Builder;
use super::call::Call;
use super::constants::texts;
use super::types::only_moves;
use super::value::Value;
use crate::error::{Outcome, Unsupported, require, within};
use crate::onnx::{Kind, Onnx, proto};
use crate::tensor::{Array, volume};

/// A larger constant is a network's weights, and prepares no column.
const CONSTANT_VALUES: usize = 1 << 16;

/// Values in all the tensors that are followed, which bounds the memory.
const VALUES: usize = 1 << 25;

/// One of a graph's inputs that holds columns.
pub struct RowInput {
    pub name: String,
    pub kind: Kind,
    /// For a batch of one.
    pub dims: Vec<usize>,
}

/// A tensor of features.
#[derive(Clone)]
pub struct Prepared {
    pub features: Array<Feature>,
    pub kind: Kind,
}

/// What a graph makes of each column.
pub struct Preparation<'a> {
    onnx: &'a Onnx,
    stored: HashMap<&'a str, &'a proto::Tensor>,
    pub features: Features,
    pub tensors: HashMap<String, Prepared>,
    /// For each column: the categories that encoders look for in it, if any do.
    pub categories: Vec<Vec<Datum>>,
    /// Those of all columns.
    category_count: usize,
    /// Those that nodes have made.
    values: usize,
    /// For each other tensor, the first node on the way to it that makes no features.
    obstacles: HashMap<&'a str, (&'a proto::Node, String)>,
}

impl<'a> Preparation<'a> {
    /// Columns are numbered through the `inputs` in order.
    pub fn new(onnx: &'a Onnx, inputs: &[RowInput]) -> Outcome<Self> {
        let stored = onnx.graph.initializer.iter();
        let mut all = Self {
            onnx,
            stored: stored.map(|tensor| (&*tensor.name, tensor)).collect(),
            features: Features::default(),
            tensors: HashMap::new(),
            categories: Vec::new(),
            category_count: 0,
            values: 0,
            obstacles: HashMap::new(),
        };
        for input in inputs {
            let first = all.categories.len();
            let columns = first..first + input.dims.iter().product::<usize>();
            all.categories.resize(columns.end, Vec::new());
            let features = columns.map(|column| all.features.add(Form::Column(column)));
            let features = Array::new(input.dims.clone(), features.collect::<Outcome<_>>()?)?;
            let mut value = Prepared {
                features,
                kind: input.kind,
            };
            // A row may hold doubles, for the sake of another input.
            if input.kind == Kind::FLOAT {
                value = all.converted(&value, Kind::FLOAT)?;
            }
            all.tensors.insert(input.name.clone(), value);
        }
        for node in &onnx.graph.node {
            all.visit(node);
        }
        Ok(all)
    }

    /// Why the tensor of that `name` is not made of features, if a node is the cause.
    pub fn obstacle(&self, name: &str) -> Option<Unsupported> {
        let (node, reason) = self.obstacles.get(name)?;
        Some(Unsupported::of(node, reason.clone()))
    }

    fn visit(&mut self, node: &'a proto::Node) {
        let earlier = node
            .input
            .iter()
            .find_map(|name| self.obstacles.get(&**name));
        let results = match earlier {
            Some(obstacle) => Err(obstacle.clone()),
            None => self.run(node).map_err(|reason| (node, reason)),
        };
        match results {
            Ok(results) => {
                self.values += results
                    .iter()
                    .map(|result| result.features.data().len())
                    .sum::<usize>();
                self.tensors
                    .extend(node.output.iter().cloned().zip(results));
            }
            Err(obstacle) => {
                let outputs = node.output.iter().map(|name| (&**name, obstacle.clone()));
                self.obstacles.extend(outputs);
            }
        }
    }

    fn run(&mut self, node: &'a proto::Node) -> Outcome<Vec<Prepared>> {
        // Each operand is copied, as often as the node names it.
        let copied = node.input.iter().map(|name| self.size(name));
        within(
            "values in the preparation of its columns",
            copied.fold(self.values, usize::saturating_add),
            VALUES,
        )?;
        let operator = operators::operator(node);
        require(
            operator.is_some() || only_moves(&node.op_type),
            "before trees, only what prepares each column by itself is supported",
        )?;
        let mut inputs = Vec::new();
        for (index, name) in node.input.iter().enumerate() {
            // What says where elements go, such as a shape or indices, is given as it is.
            let holds_features = operator.is_some() || index == 0 || node.op_type == "Concat";
            let operand = (!name.is_empty()).then(|| self.operand(name, holds_features));
            inputs.push(operand.transpose()?);
        }
        let mut builder = Builder::without_input();
        let mut budget = Budget::default();
        let mut call = Call::new(self.onnx, node, inputs, &mut builder, &mut budget, 1);
        if let Some(operator) = operator {
            let result = operator(self, &call)?;
            call.require_all_read()?;
            return Ok(vec![result]);
        }
        let moved = |(value, kind)| match value {
            Value::Constant(numbers) => Ok(Prepared {
                features: features_of(&numbers),
                kind,
            }),
            _ => Err("it does more than move its input".into()),
        };
        super::operators::run(&mut call, None)?
            .into_iter()
            .map(moved)
            .collect()
    }

    /// The values in the tensor of that `name`, if it can be an operand.
    fn size(&self, name: &str) -> usize {
        let prepared = self
            .tensors
            .get(name)
            .map(|tensor| tensor.features.data().len());
        let stored = || volume(&self.stored.get(name)?.extents(), CONSTANT_VALUES).ok();
        prepared.or_else(stored).unwrap_or(0)
    }

    fn operand(&mut self, name: &str, holds_features: bool) -> Outcome<(Value, Kind)> {
        if !self.tensors.contains_key(name) {
            let tensor = self.stored.get(name).ok_or("it reads more than a row")?;
            let constants = self.stored(tensor)?;
            self.tensors.insert(name.into(), constants);
        }
        let Prepared { features, kind } = &self.tensors[name];
        let is_constant = |&feature: &Feature| self.features.constant(feature).is_some();
        require(
            holds_features || features.data().iter().all(is_constant),
            "where it moves its input depends on the row",
        )?;
        let numbers = features.map(|feature| match self.features.constant(feature) {
            Some(datum) if !holds_features => datum.number() as f32,
            _ => feature.0 as f32,
        });
        Ok((Value::Constant(numbers), *kind))
    }

    fn data(&mut self, tensor: &proto::Tensor) -> Outcome<Vec<Datum>> {
        volume(&tensor.extents(), CONSTANT_VALUES)?;
        Ok(match Kind(tensor.data_type) {
            Kind::STRING => texts(&tensor.string_data)
                .iter()
                .map(|text| self.features.text(text))
                .collect(),
            _ => self
                .onnx
                .decoded(tensor, |number| number)?
                .data()
                .iter()
                .map(|&number| Datum::Number(number))
                .collect(),
        })
    }

    fn stored(&mut self, tensor: &proto::Tensor) -> Outcome<Prepared> {
        let data = self.data(tensor)?.into_iter();
        let features = data.map(|datum| self.features.add(Form::Constant(datum)));
        Ok(Prepared {
            features: Array::new(tensor.extents(), features.collect::<Outcome<_>>()?)?,
            kind: Kind(tensor.data_type),
        })
    }

    /// Gives the `keys` of an encoder, as its categories, to each column that it reads unchanged or
    /// with missing values filled in. What stands for a missing value is a category too.
    fn note_categories(&mut self, value: &Prepared, keys: &[Datum]) -> Outcome<()> {
        for &feature in value.features.data() {
            let Some((column, replaced)) = self.unchanged_column(feature) else {
                continue;
            };
            let known = &mut self.categories[column];
            let others = self.category_count - known.len();
            known.extend(keys.iter().chain(&replaced));
            let mut seen = HashSet::new();
            known.retain(|&category| seen.insert(self.features.spelling(category)));
            self.category_count = others + known.len();
            within("categories", self.category_count, MAX_CATEGORIES)?;
        }
        Ok(())
    }

    /// The column that a `feature` repeats, and the values in it that are replaced.
    fn unchanged_column(&self, feature: Feature) -> Option<(usize, Vec<Datum>)> {
        match *self.features.form(feature) {
            Form::Column(column) => Some((column, Vec::new())),
            Form::Cast(_, inner) => self.unchanged_column(inner),
            Form::Select([test, fill, inner]) if self.features.constant(fill).is_some() => {
                let (column, mut replaced) = self.unchanged_column(inner)?;
                replaced.extend(match *self.features.form(test) {
                    Form::IsNan(_) => Some(Datum::MISSING),
                    Form::Binary(Operation::Equal, _, code) => self.features.constant(code),
                    // A text is replaced by way of an encoder, which has noted it.
                    _ => None,
                });
                Some((column, replaced))
            }
            _ => None,
        }
    }
}

fn features_of(numbers: &Array<f32>) -> Array<Feature> {
    numbers.map(|number| Feature(number as u32))
}
