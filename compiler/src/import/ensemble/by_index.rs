//! `TreeEnsemble`, which lists splits and leaves apart, and refers to each by its place.

use super::{
    Ending, Ensemble, Mode, Node, OTHER_AGGREGATE, OTHER_TRANSFORM, Test, Transform, index,
    integers, numbers, sum_count, takes_missing,
};
use crate::error::{Outcome, require};
use crate::import::call::Call;

/// By their codes. One more code stands for a set.
const MODES: [Mode; 6] = [
    Mode::AtMost,
    Mode::Below,
    Mode::AtLeast,
    Mode::Above,
    Mode::Among,
    Mode::Unequal,
];

pub fn read(call: &Call) -> Outcome<Ensemble> {
    let mut nodes = splits(call)?;
    let roots: Vec<usize> = call
        .ints("tree_roots")
        .unwrap_or_default()
        .iter()
        .copied()
        .map(index)
        .collect();
    require(
        roots.iter().all(|&root| root < nodes.len()),
        "a root is no split",
    )?;
    let weights = numbers(call, "leaf_weights")?;
    let targets = integers(call, "leaf_targetids", weights.len())?;
    nodes.extend(
        targets
            .iter()
            .zip(weights)
            .map(|(&sum, weight)| Node::Leaf(vec![(index(sum), weight)])),
    );

    let transform = match call.int("post_transform", 0) {
        0 => Transform::None,
        1 => Transform::Softmax,
        2 => Transform::Logistic,
        _ => return Err(OTHER_TRANSFORM.into()),
    };
    let mut ensemble = Ensemble {
        nodes,
        roots,
        base: vec![0.0; sum_count(call.int("n_targets", 1))?],
        ending: Ending {
            transform,
            labels: None,
        },
    };
    match call.int("aggregate_function", 1) {
        0 => ensemble.average(),
        1 => {}
        _ => return Err(OTHER_AGGREGATE.into()),
    }
    Ok(ensemble)
}

/// Their children are numbered as if the leaves followed them.
fn splits(call: &Call) -> Outcome<Vec<Node>> {
    let modes = numbers(call, "nodes_modes")?;
    let thresholds = numbers(call, "nodes_splits")?;
    let count = modes.len();
    require(
        thresholds.len() == count,
        "its modes and its splits differ in number",
    )?;
    let list = |name: &str| integers(call, name, count);
    let features = list("nodes_featureids")?;
    let sides = [
        (list("nodes_falsenodeids")?, list("nodes_falseleafs")?),
        (list("nodes_truenodeids")?, list("nodes_trueleafs")?),
    ];
    let takes_missing = takes_missing(call, count)?;
    let members = numbers(call, "membership_values")?;
    let mut sets = members.split(|member| member.is_nan());

    let split = |node: usize| {
        let (mode, levels) = match MODES.get(modes[node] as usize) {
            Some(&mode) => (mode, vec![thresholds[node]]),
            None if modes[node] == MODES.len() as f64 => (
                Mode::Among,
                sets.next().ok_or("it has too few sets")?.to_vec(),
            ),
            None => return Err(format!("mode {} is not known", modes[node])),
        };
        let child = |(places, are_leaves): (&[i64], &[i64])| match (
            index(places[node]),
            are_leaves[node],
        ) {
            (place, 0) if place < count => place,
            (_, 0) => usize::MAX,
            (place, _) => place.saturating_add(count),
        };
        Ok(Node::Split {
            feature: index(features[node]),
            test: Test {
                mode,
                levels,
                takes_missing: takes_missing[node],
            },
            children: sides.map(child),
        })
    };
    (0..count).map(split).collect()
}
