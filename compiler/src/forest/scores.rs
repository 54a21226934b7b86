//! What a graph makes of its ensembles' sums, and what the results mean.

use onn_model::{Head, Scale, Scores, Task};

use super::graph::Graph;
use super::trees::Forest;
use crate::float::{Layer, Network, Step};
use crate::import::{self, Imported, Shown, ensemble};
use crate::onnx::{Onnx, proto};
use crate::task::{self, Meaning};
use crate::{Error, GraphError, HeadError, HeadKind, Options};

/// How far the votes of a forest may be from adding up to 1, through rounding.
const PROBABILITY_ERROR: f64 = 1e-3;

/// The linear map from the sums of the leaves to the scores.
pub struct Tail {
    /// For each sum, its weight in each score.
    weights: Vec<Vec<f64>>,
    /// With the ensembles' base values.
    pub bias: Vec<f64>,
    /// Each sum's base value.
    base: Vec<f64>,
}

/// Reads the rest of the graph as a network on the sums. The ensembles' nodes are replaced on the way.
pub fn read(
    onnx: &mut Onnx,
    graph: &Graph,
    forest: &Forest,
    options: &Options,
) -> Result<(Tail, Task), Error> {
    let mut lists = Vec::new();
    for member in &graph.members {
        let sums = format!("the sums of {}", member.node.output[0]);
        let mut nodes = onnx.graph.node.iter_mut();
        let own =
            nodes.find(|node| ensemble::is_ensemble(node) && node.output == member.node.output);
        let own = own.ok_or(GraphError::NotOnnx)?;
        *own = member.ensemble.stand_in(&member.node, &sums);
        lists.push((sums, member.ensemble.base.len()));
    }
    let Imported {
        mut network, shown, ..
    } = import::of_lists(onnx, &lists, options).map_err(|error| match error {
        // The row is not fed to the rest of the graph.
        Error::Graph(GraphError::MissingTensor(name))
            if onnx.inputs().iter().any(|input| input.name == name) =>
        {
            GraphError::BesideTrees(name).into()
        }
        other => other,
    })?;
    let is_logarithmic = network.take_logarithms();
    let mut tail = Tail::new(&network, graph)?;

    let is_all = |operator| {
        graph
            .members
            .iter()
            .all(|member| member.node.op_type == operator)
    };
    let is_value_asked = options.head.is_none_or(|head| head == HeadKind::Values);
    let shown = match shown {
        _ if is_logarithmic => Shown::Regression,
        Shown::Nothing if is_all("TreeEnsembleRegressor") => Shown::Regression,
        // This operator stands for classifiers too.
        Shown::Nothing | Shown::Regression if is_all("TreeEnsemble") => {
            if is_value_asked {
                Shown::Regression
            } else {
                Shown::Nothing
            }
        }
        other => other,
    };
    let squashes =
        |node: &&proto::Node| matches!(&*node.op_type, "Softmax" | "LogSoftmax" | "Sigmoid");
    let are_logits = graph
        .members
        .iter()
        .any(|member| member.ensemble.gives_logits())
        || shown == Shown::Probabilities
        || import::needed(onnx, import::output(onnx, options)?)
            .iter()
            .any(squashes);
    let are_probabilities =
        !are_logits && shown != Shown::Regression && tail.gives_probabilities(forest);
    if are_probabilities && tail.bias.len() == 2 {
        tail.keep_second();
    }
    let shown = if are_probabilities && shown == Shown::Nothing {
        Shown::Choice
    } else {
        shown
    };
    let Meaning {
        mut task,
        is_settled,
    } = task::meaning(onnx, &shown, tail.bias.len(), options)?;
    if !is_settled {
        return Err(HeadError::UnsettledTrees.into());
    }
    if is_logarithmic {
        task.scores = Scores::Logarithms;
    } else if are_probabilities {
        if let Head::YesNo(threshold) = &mut task.head {
            *threshold = options.thresholds.first().copied().unwrap_or(0.5);
        }
        task.scores = Scores::Probabilities;
    }
    Ok((tail, task))
}

impl Tail {
    fn new(network: &Network, graph: &Graph) -> Result<Self, GraphError> {
        let [
            Layer {
                step: Step::Clamp(linear, _),
                shape,
                ..
            },
        ] = &network.layers[..]
        else {
            return Err(GraphError::AfterTrees(network.layers[0].name.clone()));
        };
        let base: Vec<f64> = graph
            .members
            .iter()
            .flat_map(|member| member.ensemble.base.clone())
            .collect();
        let mut weights = vec![vec![0.0; shape.size()]; base.len()];
        for (output, first, row) in linear
            .convolutions
            .iter()
            .flat_map(|convolution| convolution.rows())
        {
            for (of_sum, &weight) in weights[first..].iter_mut().zip(row) {
                of_sum[output] += f64::from(weight);
            }
        }
        let mut tail = Self {
            weights,
            bias: Vec::new(),
            base,
        };
        let of_base = tail.of_votes(tail.base.iter().copied().enumerate());
        tail.bias = linear
            .bias
            .iter()
            .zip(of_base)
            .map(|(&bias, base)| f64::from(bias) + base)
            .collect();
        Ok(tail)
    }

    /// What some `votes` add to each score.
    pub fn of_votes(&self, votes: impl Iterator<Item = (usize, f64)>) -> Vec<f64> {
        let mut scores = vec![0.0; self.weights[0].len()];
        for (sum, vote) in votes {
            for (score, weight) in scores.iter_mut().zip(&self.weights[sum]) {
                *score += vote * weight;
            }
        }
        scores
    }

    /// The scores for the ensembles' `sums`, which hold their base values.
    pub fn of_sums(&self, sums: &[f64]) -> Vec<f64> {
        let votes = sums
            .iter()
            .zip(&self.base)
            .map(|(sum, base)| sum - base)
            .enumerate();
        let scores = self.of_votes(votes);
        scores
            .iter()
            .zip(&self.bias)
            .map(|(score, bias)| score + bias)
            .collect()
    }

    /// Chooses each value's step from the `sums` of the calibration rows, and makes the scores count those.
    pub fn count_in_steps(
        &mut self,
        unscaled: &[Scale],
        sums: &[Vec<f64>],
    ) -> Result<Vec<Scale>, GraphError> {
        let values = |sums: &Vec<f64>| {
            self.of_sums(sums)
                .into_iter()
                .map(|value| value as f32)
                .collect()
        };
        let values: Vec<Vec<f32>> = sums.iter().map(values).collect();
        if !values.iter().flatten().all(|value| value.is_finite()) {
            return Err(GraphError::NotFinite);
        }
        let scales = task::scales(unscaled, &values);
        for (output, scale) in scales.iter().enumerate() {
            self.bias[output] = (self.bias[output] - scale.offset) / scale.step;
            for of_sum in &mut self.weights {
                of_sum[output] /= scale.step;
            }
        }
        Ok(scales)
    }

    /// Whether, whichever leaves are reached, several scores add up to 1 and none is negative.
    fn gives_probabilities(&self, forest: &Forest) -> bool {
        let mut least_scores = self.bias.clone();
        let mut totals = [self.bias.iter().sum::<f64>(); 2];
        for tree in &forest.trees {
            let mut least = vec![f64::INFINITY; self.bias.len()];
            let mut least_total = f64::INFINITY;
            let mut most_total = f64::NEG_INFINITY;
            for leaf in &forest.leaves[tree.clone()] {
                let scores = self.of_votes(leaf.votes());
                least_total = least_total.min(scores.iter().sum());
                most_total = most_total.max(scores.iter().sum());
                for (least, score) in least.iter_mut().zip(scores) {
                    *least = least.min(score);
                }
            }
            totals = [totals[0] + least_total, totals[1] + most_total];
            for (total, least) in least_scores.iter_mut().zip(least) {
                *total += least;
            }
        }
        self.bias.len() > 1
            && totals
                .iter()
                .all(|total| (total - 1.0).abs() < PROBABILITY_ERROR)
            && least_scores.iter().all(|&least| least > -PROBABILITY_ERROR)
    }

    /// Of two probabilities, the second says all.
    fn keep_second(&mut self) {
        self.bias.remove(0);
        for of_sum in &mut self.weights {
            of_sum.remove(0);
        }
    }
}
