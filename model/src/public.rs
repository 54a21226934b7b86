//! Linear maps that both parties know. They cost no message under either protocol.

use std::ops::Range;

use minicbor::{Decode, Encode};

use crate::validate::{Checked, Checker, Quantity, Rule, require};
use crate::{Shape, View, limits};

/// A part of a [`Sum`](crate::Sum) that has no weights. It adds to every value of the sum.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct PublicTerm {
    /// The tensor that is read.
    #[n(0)]
    pub input: usize,
    /// What is made of it.
    #[n(1)]
    pub map: Map,
}

/// A public linear map, whose coefficients are 1, 0 and −1, times `2^shift`.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub enum Map {
    /// Each value as it is.
    #[n(0)]
    Identity,
    /// The paths through a forest of binary trees. For each leaf: the inputs of the splits at which
    /// its path turns right, less those of the splits at which it turns left.
    ///
    /// It lists the nodes, each before its left and then its right subtree. A leaf is 0, and a split
    /// is the number of inputs that it has. Inputs and leaves are numbered in that order.
    #[n(1)]
    Paths(#[n(0)] Vec<u16>),
    /// The values in another arrangement, as when a padding mask is spread over an attention's scores.
    #[n(2)]
    Spread {
        /// Where each value comes from.
        #[n(0)]
        view: View,
        /// Each is multiplied by two to this power.
        #[n(1)]
        shift: u32,
    },
}

impl Map {
    /// The power of two by which the results of [`Map::apply`] are then multiplied.
    pub fn shift(&self) -> u32 {
        match self {
            Self::Spread { shift, .. } => *shift,
            _ => 0,
        }
    }

    /// The map of `values` before its shift, modulo 2^32, so it suits shares too.
    pub fn apply(&self, values: &[u32]) -> Vec<u32> {
        let nodes = match self {
            Self::Identity => return values.to_vec(),
            Self::Spread { view, .. } => return view.apply(values),
            Self::Paths(nodes) => nodes,
        };
        along_paths(nodes, 0u32, |total, inputs| {
            let own = values[inputs]
                .iter()
                .fold(0u32, |sum, &value| sum.wrapping_add(value));
            [total.wrapping_sub(own), total.wrapping_add(own)]
        })
    }

    /// For each of its `outputs`, how many inputs are subtracted and how many are added.
    pub fn counts(&self, outputs: usize) -> Vec<[usize; 2]> {
        let Self::Paths(nodes) = self else {
            return vec![[0, 1]; outputs];
        };
        along_paths(nodes, [0, 0], |[subtracted, added], inputs| {
            [
                [subtracted + inputs.len(), added],
                [subtracted, added + inputs.len()],
            ]
        })
    }

    /// Its inputs, if it has so many `outputs` and is well formed.
    fn inputs(&self, outputs: usize) -> Option<usize> {
        let Self::Paths(nodes) = self else {
            return Some(outputs);
        };
        // The subtrees that the last tree still lacks. A new tree lacks one.
        let lacking = nodes.iter().fold(0usize, |lacking, &inputs| match inputs {
            0 => lacking.max(1) - 1,
            _ => lacking.max(1) + 1,
        });
        let leaves = nodes.iter().filter(|&&inputs| inputs == 0).count();
        (lacking == 0 && leaves == outputs).then(|| nodes.iter().copied().map(usize::from).sum())
    }
}

/// The state at each leaf. `turn` gives the states to the left and to the right of a split.
fn along_paths<T: Copy>(
    nodes: &[u16],
    at_root: T,
    turn: impl Fn(T, Range<usize>) -> [T; 2],
) -> Vec<T> {
    let mut pending = Vec::new();
    let mut leaves = Vec::new();
    let mut next_input = 0;
    for inputs in nodes.iter().copied().map(usize::from) {
        let state = pending.pop().unwrap_or(at_root);
        if inputs == 0 {
            leaves.push(state);
        } else {
            let [left, right] = turn(state, next_input..next_input + inputs);
            pending.extend([right, left]);
            next_input += inputs;
        }
    }
    leaves
}

impl PublicTerm {
    pub(crate) fn check(&self, output: Shape, checker: &mut Checker) -> Checked {
        let input = checker.tensor(self.input)?.shape.size();
        checker.count(Quantity::Reads, input + output.size())?;
        if let Map::Spread { view, shift } = &self.map {
            require(*shift < limits::SUM_BITS, Rule::PublicMap)?;
            return view.check(output.size(), checker);
        }
        require(
            self.map.inputs(output.size()) == Some(input),
            Rule::PublicMap,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_adds_right_turns_and_subtracts_left_ones() {
        // A tree with a split of two inputs under its root, a lone leaf, and a stump.
        let paths = Map::Paths(vec![1, 2, 0, 0, 0, 0, 1, 0, 0]);
        assert_eq!(paths.inputs(6), Some(4));
        let totals = paths.apply(&[1, 10, 100, 1000]);
        let totals: Vec<i32> = totals.into_iter().map(u32::cast_signed).collect();
        assert_eq!(totals, [-111, 109, 1, 0, -1000, 1000]);
        assert_eq!(
            paths.counts(6),
            [[3, 0], [1, 2], [0, 1], [0, 0], [1, 0], [0, 1]]
        );
    }

    #[test]
    fn a_tree_that_is_cut_short_is_refused() {
        assert_eq!(Map::Paths(vec![0, 1, 1, 0, 0]).inputs(3), None);
    }
}
