//! The three operators of tree ensembles, as one kind of thing.

mod by_index;
mod by_name;

use super::budget::Budget;
use super::builder::Builder;
use super::call::Call;
use crate::error::{Outcome, require};
use crate::onnx::proto::AttributeType;
use crate::onnx::{ML, Onnx, proto};

/// Trees whose leaves add up to a list of sums.
pub struct Ensemble {
    pub nodes: Vec<Node>,
    pub roots: Vec<usize>,
    /// What each sum starts from.
    pub base: Vec<f64>,
    ending: Ending,
}

pub enum Node {
    /// The sums that it adds to, and how much.
    Leaf(Vec<(usize, f64)>),
    Split {
        /// The place of its feature in the ensemble's input.
        feature: usize,
        test: Test,
        /// Where a row goes if the test fails, and where if it holds.
        children: [usize; 2],
    },
}

pub struct Test {
    pub mode: Mode,
    /// The threshold, or the members of a set.
    pub levels: Vec<f64>,
    /// Whether a missing value passes.
    pub takes_missing: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mode {
    AtMost,
    Below,
    AtLeast,
    Above,
    Among,
    Unequal,
}

/// What the operator does with its sums.
struct Ending {
    transform: Transform,
    /// For a classifier, the attribute that names its classes.
    labels: Option<proto::Attribute>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Transform {
    None,
    Softmax,
    Logistic,
}

const OTHER_TRANSFORM: &str = "its post_transform must be NONE, SOFTMAX or LOGISTIC";
const OTHER_AGGREGATE: &str = "its aggregate_function must be SUM or AVERAGE";

pub fn is_ensemble(node: &proto::Node) -> bool {
    node.domain == ML
        && matches!(
            &*node.op_type,
            "TreeEnsemble" | "TreeEnsembleClassifier" | "TreeEnsembleRegressor"
        )
}

impl Test {
    pub fn holds(&self, value: f64) -> bool {
        let passes = |&level: &f64| match self.mode {
            Mode::AtMost => value <= level,
            Mode::Below => value < level,
            Mode::AtLeast => value >= level,
            Mode::Above => value > level,
            Mode::Among => value == level,
            Mode::Unequal => value != level,
        };
        self.levels.iter().any(passes) || (self.takes_missing && value.is_nan())
    }
}

impl Ensemble {
    /// The trees of a `node` that reads so many `features`. Every index in them is in range, but they
    /// may hold cycles.
    pub fn read(onnx: &Onnx, node: &proto::Node, features: usize) -> Outcome<Self> {
        require(
            node.input.len() == 1 && !node.output.is_empty(),
            "it needs one input, and an output",
        )?;
        let mut builder = Builder::without_input();
        let mut budget = Budget::default();
        let call = Call::new(onnx, node, vec![None], &mut builder, &mut budget, 1);
        // They only tell a runtime which branch is likelier.
        call.accept("nodes_hitrates");
        call.accept("nodes_hitrates_as_tensor");
        let ensemble = match call.operator() {
            "TreeEnsemble" => by_index::read(&call)?,
            "TreeEnsembleClassifier" => by_name::classifier(&call)?,
            _ => by_name::regressor(&call)?,
        };
        call.require_all_read()?;

        let nodes = ensemble.nodes.len();
        let is_in_range = |node: &Node| match node {
            Node::Leaf(votes) => votes
                .iter()
                .all(|(sum, weight)| *sum < ensemble.base.len() && weight.is_finite()),
            Node::Split {
                feature, children, ..
            } => *feature < features && children.iter().all(|&child| child < nodes),
        };
        require(!ensemble.roots.is_empty(), "it has no trees")?;
        require(
            ensemble.nodes.iter().all(is_in_range)
                && ensemble.roots.iter().all(|&root| root < nodes)
                && ensemble.base.iter().all(|base| base.is_finite()),
            "it names a feature, a node or a target that it does not have, or a value is not finite",
        )?;
        Ok(ensemble)
    }

    /// Whether a softmax or a sigmoid follows its sums.
    pub fn gives_logits(&self) -> bool {
        self.ending.transform != Transform::None
    }

    /// The sums for a row, given the value of each `feature`. The trees must have no cycles.
    pub fn sums(&self, feature: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut sums = self.base.clone();
        for &root in &self.roots {
            let mut node = &self.nodes[root];
            while let Node::Split {
                feature: index,
                test,
                children,
            } = node
            {
                node = &self.nodes[children[usize::from(test.holds(feature(*index)))]];
            }
            if let Node::Leaf(votes) = node {
                for &(sum, weight) in votes {
                    sums[sum] += weight;
                }
            }
        }
        sums
    }

    /// A node that makes the outputs of this ensemble's `node` from a tensor of its `sums`. With it,
    /// the rest of the graph is read as any other.
    pub fn stand_in(&self, node: &proto::Node, sums: &str) -> proto::Node {
        let count = self.base.len();
        let identity = (0..count * count)
            .map(|index| f32::from(index / count == index % count))
            .collect();
        let stand_in = |domain: &str, op_type: &str, attribute| proto::Node {
            input: vec![sums.into()],
            domain: domain.into(),
            op_type: op_type.into(),
            attribute,
            output: node.output.clone(),
            name: node.name.clone(),
            overload: String::new(),
        };
        let Some(labels) = &self.ending.labels else {
            return match self.ending.transform {
                Transform::Softmax => stand_in("", "Softmax", Vec::new()),
                Transform::Logistic => stand_in("", "Sigmoid", Vec::new()),
                Transform::None => {
                    let targets = proto::Attribute {
                        i: count as i64,
                        ..attribute("targets", AttributeType::Int)
                    };
                    stand_in(
                        ML,
                        "LinearRegressor",
                        vec![floats("coefficients", identity), targets],
                    )
                }
            };
        };
        // Of two classes, one sum is the second's probability or its logit.
        let (coefficients, intercepts) = match (count, self.ending.transform) {
            (1, Transform::None) => (vec![-1.0, 1.0], vec![1.0, 0.0]),
            (1, _) => (vec![-1.0, 1.0], Vec::new()),
            _ => (identity, Vec::new()),
        };
        let transform = match self.ending.transform {
            Transform::None => "NONE",
            Transform::Softmax => "SOFTMAX",
            Transform::Logistic => "LOGISTIC",
        };
        let attributes = vec![
            floats("coefficients", coefficients),
            floats("intercepts", intercepts),
            proto::Attribute {
                s: transform.into(),
                ..attribute("post_transform", AttributeType::String)
            },
            labels.clone(),
        ];
        stand_in(ML, "LinearClassifier", attributes)
    }

    /// Makes the sums a mean over the trees.
    fn average(&mut self) {
        let trees = self.roots.len() as f64;
        for node in &mut self.nodes {
            if let Node::Leaf(votes) = node {
                for (_, weight) in votes {
                    *weight /= trees;
                }
            }
        }
    }
}

/// The most sums of a graph's ensembles together.
pub const SUMS: usize = 1 << 12;

fn sum_count(given: i64) -> Outcome<usize> {
    usize::try_from(given)
        .ok()
        .filter(|count| (1..=SUMS).contains(count))
        .ok_or_else(|| format!("it has {given} targets or classes, and needs from 1 to {SUMS}"))
}

/// A negative index becomes one that is out of every range.
fn index(given: i64) -> usize {
    given.try_into().unwrap_or(usize::MAX)
}

fn integers<'a>(call: &Call<'a, '_>, name: &str, count: usize) -> Outcome<&'a [i64]> {
    let given = call.ints(name).unwrap_or_default();
    require(
        given.len() == count,
        format!("`{name}` has {} values, and needs {count}", given.len()),
    )?;
    Ok(given)
}

/// For each of so many nodes, whether a missing value passes its test.
fn takes_missing(call: &Call, count: usize) -> Outcome<Vec<bool>> {
    const NAME: &str = "nodes_missing_value_tracks_true";
    if call.ints(NAME).is_none_or(<[_]>::is_empty) {
        return Ok(vec![false; count]);
    }
    Ok(integers(call, NAME, count)?
        .iter()
        .map(|&flag| flag != 0)
        .collect())
}

fn numbers(call: &Call, tensor: &str) -> Outcome<Vec<f64>> {
    let decoded = call
        .tensor(tensor)
        .map(|tensor| call.onnx.decoded(tensor, |number| number));
    Ok(decoded
        .transpose()?
        .map_or(Vec::new(), |numbers| numbers.data().to_vec()))
}

fn attribute(name: &str, of: AttributeType) -> proto::Attribute {
    proto::Attribute {
        name: name.into(),
        r#type: of as i32,
        ..Default::default()
    }
}

fn floats(name: &str, floats: Vec<f32>) -> proto::Attribute {
    proto::Attribute {
        floats,
        ..attribute(name, AttributeType::Floats)
    }
}
