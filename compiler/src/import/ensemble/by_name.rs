//! `TreeEnsembleClassifier` and `TreeEnsembleRegressor`, which name each node by its tree and a number.

use std::collections::{BTreeMap, HashMap};

use super::{
    Ending, Ensemble, Mode, Node, OTHER_AGGREGATE, OTHER_TRANSFORM, Test, Transform, index,
    integers, numbers, sum_count, takes_missing,
};
use crate::error::{Outcome, require};
use crate::import::call::Call;
use crate::onnx::proto::AttributeType;

pub fn regressor(call: &Call) -> Outcome<Ensemble> {
    let mut ensemble = read(call, "target")?;
    let targets = sum_count(call.int("n_targets", 1))?;
    ensemble.base = base(ensemble.base, targets)?;
    match call.text("aggregate_function", "SUM") {
        "AVERAGE" => ensemble.average(),
        "SUM" => {}
        _ => return Err(OTHER_AGGREGATE.into()),
    }
    Ok(ensemble)
}

pub fn classifier(call: &Call) -> Outcome<Ensemble> {
    let mut ensemble = read(call, "class")?;
    let names = call.attribute("classlabels_strings", AttributeType::Strings);
    let codes = call.attribute("classlabels_int64s", AttributeType::Ints);
    let mut labels = names
        .filter(|names| !names.strings.is_empty())
        .or(codes)
        .cloned()
        .ok_or("it names no classes")?;
    labels.name = labels.name.replace("int64s", "ints");
    let classes = sum_count((labels.strings.len() + labels.ints.len()) as i64)?;
    require(classes > 1, "it has only one class")?;
    ensemble.ending.labels = Some(labels);

    let voted = call.ints("class_ids").unwrap_or_default();
    match voted.first() {
        Some(&class @ (0 | 1)) if classes == 2 && voted.iter().all(|&other| other == class) => {
            make_binary(&mut ensemble, class as usize)?;
        }
        _ => ensemble.base = base(ensemble.base, classes)?,
    }
    Ok(ensemble)
}

/// Where all leaves vote for one `class` of two, whichever it is, their sum tells of the second. With no
/// transform, it is a probability if no leaf is negative, as onnxruntime has it, and otherwise a logit.
fn make_binary(ensemble: &mut Ensemble, class: usize) -> Outcome<()> {
    ensemble.base = match ensemble.base[..] {
        [] => vec![0.0],
        [base] if class == 0 || base == 0.0 => vec![base],
        _ => return Err("runtimes differ on which of its base values its one score takes".into()),
    };
    let mut has_negative = false;
    for node in &mut ensemble.nodes {
        if let Node::Leaf(votes) = node {
            for (sum, weight) in votes {
                *sum = 0;
                has_negative |= *weight < 0.0;
            }
        }
    }
    let transform = &mut ensemble.ending.transform;
    require(
        *transform != Transform::Softmax,
        "runtimes differ on the softmax of its one score",
    )?;
    if has_negative {
        *transform = Transform::Logistic;
    }
    Ok(())
}

fn base(given: Vec<f64>, sums: usize) -> Outcome<Vec<f64>> {
    if given.is_empty() {
        return Ok(vec![0.0; sums]);
    }
    require(
        given.len() == sums,
        "its base values do not match its targets or classes",
    )?;
    Ok(given)
}

/// A list of floats, or else a tensor of doubles.
fn reals(call: &Call, name: &str) -> Outcome<Vec<f64>> {
    let mut reals = numbers(call, &format!("{name}_as_tensor"))?;
    reals.extend(call.floats(name).iter().copied().map(f64::from));
    Ok(reals)
}

/// With the base values as they are given. The attributes of its leaves start with `prefix`.
fn read(call: &Call, prefix: &str) -> Outcome<Ensemble> {
    let modes = call.strings("nodes_modes");
    let thresholds = reals(call, "nodes_values")?;
    let count = modes.len();
    require(
        thresholds.len() == count,
        "its modes and its values differ in number",
    )?;
    let list = |name: &str| integers(call, name, count);
    let trees = list("nodes_treeids")?;
    let numbers = list("nodes_nodeids")?;
    let places: HashMap<(i64, i64), usize> = (0..count)
        .map(|node| ((trees[node], numbers[node]), node))
        .collect();
    require(
        places.len() == count,
        "two of its nodes have the same number",
    )?;
    let place = |tree: i64, number: i64| places.get(&(tree, number)).copied().unwrap_or(usize::MAX);

    let features = list("nodes_featureids")?;
    let sides = [list("nodes_falsenodeids")?, list("nodes_truenodeids")?];
    let takes_missing = takes_missing(call, count)?;
    let node = |node: usize| {
        let mode = match &modes[node][..] {
            b"LEAF" => return Ok(Node::Leaf(Vec::new())),
            b"BRANCH_LEQ" => Mode::AtMost,
            b"BRANCH_LT" => Mode::Below,
            b"BRANCH_GTE" => Mode::AtLeast,
            b"BRANCH_GT" => Mode::Above,
            b"BRANCH_EQ" => Mode::Among,
            b"BRANCH_NEQ" => Mode::Unequal,
            other => {
                return Err(format!(
                    "mode {:?} is not known",
                    String::from_utf8_lossy(other)
                ));
            }
        };
        Ok(Node::Split {
            feature: index(features[node]),
            test: Test {
                mode,
                levels: vec![thresholds[node]],
                takes_missing: takes_missing[node],
            },
            children: sides.map(|children| place(trees[node], children[node])),
        })
    };
    let mut nodes: Vec<Node> = (0..count).map(node).collect::<Outcome<_>>()?;

    let weights = reals(call, &format!("{prefix}_weights"))?;
    let of_votes = |name: &str| integers(call, &format!("{prefix}_{name}"), weights.len());
    let voting_trees = of_votes("treeids")?;
    let leaves = of_votes("nodeids")?;
    let sums = of_votes("ids")?;
    for (vote, &weight) in weights.iter().enumerate() {
        match nodes.get_mut(place(voting_trees[vote], leaves[vote])) {
            Some(Node::Leaf(votes)) => votes.push((index(sums[vote]), weight)),
            // Old exporters gave splits a weight too, which no runtime reads.
            Some(Node::Split { .. }) => {}
            None => return Err("it gives a weight to a node that it does not have".into()),
        }
    }

    // A tree's root is the first of its nodes.
    let roots: BTreeMap<i64, usize> = (0..count).rev().map(|node| (trees[node], node)).collect();
    let transform = match call.text("post_transform", "NONE") {
        "NONE" => Transform::None,
        "SOFTMAX" => Transform::Softmax,
        "LOGISTIC" => Transform::Logistic,
        _ => return Err(OTHER_TRANSFORM.into()),
    };
    Ok(Ensemble {
        nodes,
        roots: roots.into_values().collect(),
        base: reals(call, "base_values")?,
        ending: Ending {
            transform,
            labels: None,
        },
    })
}
