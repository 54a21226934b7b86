//! Puts nodes in an order in which each tensor is made before it is read.
//!
//! The format asks for that order, but onnxruntime does not, and its own tools write files without it.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use super::proto::{Graph, Node};
use crate::error::{Outcome, require};

/// Sorts a graph and its branches. Nodes that are in order already stay as they are.
pub fn sort(graph: &mut Graph) -> Outcome<()> {
    for node in &mut graph.node {
        node.branches_mut().try_for_each(sort)?;
    }
    let order = order(&graph.node)?;
    let mut nodes = std::mem::take(&mut graph.node);
    graph.node = order
        .into_iter()
        .map(|index| std::mem::take(&mut nodes[index]))
        .collect();
    Ok(())
}

/// Kahn's algorithm, always taking the earliest node that is ready.
fn order(nodes: &[Node]) -> Outcome<Vec<usize>> {
    let mut makers = HashMap::new();
    for (index, node) in nodes.iter().enumerate() {
        for name in node.output.iter().filter(|name| !name.is_empty()) {
            require(
                makers.insert(name.as_str(), index).is_none(),
                format!("the model is damaged: tensor {name:?} is made twice"),
            )?;
        }
    }
    let mut readers = vec![Vec::new(); nodes.len()];
    let mut awaited = vec![0; nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        for &maker in reads(node).into_iter().filter_map(|name| makers.get(name)) {
            readers[maker].push(index);
            awaited[index] += 1;
        }
    }
    let mut ready: BinaryHeap<_> = (0..nodes.len())
        .filter(|&index| awaited[index] == 0)
        .map(Reverse)
        .collect();
    let mut order = Vec::new();
    while let Some(Reverse(index)) = ready.pop() {
        order.push(index);
        for &reader in &readers[index] {
            awaited[reader] -= 1;
            if awaited[reader] == 0 {
                ready.push(Reverse(reader));
            }
        }
    }
    require(
        order.len() == nodes.len(),
        "the model is damaged: its nodes form a cycle",
    )?;
    Ok(order)
}

/// A node's inputs, and the tensors that its branches take from outside.
fn reads(node: &Node) -> Vec<&str> {
    let mut names: Vec<&str> = node.input.iter().map(String::as_str).collect();
    for branch in node.branches() {
        let made = branch.node.iter().flat_map(|inner| &inner.output);
        let stored = branch.initializer.iter().map(|tensor| &tensor.name);
        let own: HashSet<&str> = made.chain(stored).map(String::as_str).collect();
        let results = branch.output.iter().map(|output| output.name.as_str());
        let read = branch.node.iter().flat_map(reads).chain(results);
        names.extend(read.filter(|name| !own.contains(name)));
    }
    names
}
