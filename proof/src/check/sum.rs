//! A linear stage, at the powers of a challenge.

use onn_model::{Map, PublicTerm, View};

use super::batch::Batch;
use crate::Result;
use crate::argument::vector::add_each;
use crate::argument::{Field, Weighting};

impl Batch<'_, '_> {
    /// Adds value `i` of a stage's sum to the balance, times `factor · base^i`.
    pub(super) fn add_sum(&mut self, stage: usize, factor: Field, base: Field) -> Result<()> {
        let sum = self.program.sum(stage);
        let secrets = self.parameters.sum(stage);
        let powers = Weighting::powers(base, sum.shape.size());
        self.session
            .add_weighted(&[(factor, secrets.bias)], &powers, 0)?;
        for (term, kernel) in sum.terms.iter().zip(&secrets.kernels) {
            self.add_term(term, kernel, sum.shape, factor, base)?;
        }
        if sum.public_terms.is_empty() && sum.products.is_empty() {
            return Ok(());
        }
        let weights = powers.first(sum.shape.size());
        for term in &sum.public_terms {
            self.add_public_term(term, &weights, factor);
        }
        for (product, zeros) in sum.products.iter().zip(&secrets.zeros) {
            self.add_product(product, zeros, &weights, factor)?;
        }
        Ok(())
    }

    fn add_public_term(&mut self, term: &PublicTerm, weights: &[Field], factor: Field) {
        let of_input = self.weights_of_tensor(term.input);
        let own = match &term.map {
            Map::Identity => weights,
            Map::Paths(nodes) => &weights_of_splits(nodes, weights),
            Map::Spread { view, .. } => &weights_of_sources(view, weights, of_input.len()),
        };
        let factor = factor.times(1 << term.map.shift());
        add_each(of_input, |index| own[index] * factor);
    }
}

/// The transpose of a `view` of so many `sources`.
pub fn weights_of_sources(view: &View, weights: &[Field], sources: usize) -> Vec<Field> {
    let mut of_sources = vec![Field::ZERO; sources];
    for (source, &weight) in view.sources(sources).into_iter().zip(weights) {
        if let Some(source) = source {
            of_sources[source as usize] += weight;
        }
    }
    of_sources
}

/// The transpose of [`Map::Paths`]: each input of a split has the weight of the leaves to its right,
/// less that of the leaves to its left.
fn weights_of_splits(nodes: &[u16], of_leaves: &[Field]) -> Vec<Field> {
    let mut leaves = of_leaves.iter().copied().rev();
    let mut subtrees = Vec::new();
    let mut weights = Vec::new();
    for &inputs in nodes.iter().rev() {
        if inputs == 0 {
            subtrees.extend(leaves.next());
            continue;
        }
        let left = subtrees.pop().expect("the plan's trees are whole");
        let right = subtrees.pop().expect("the plan's trees are whole");
        weights.resize(weights.len() + usize::from(inputs), right - left);
        subtrees.push(left + right);
    }
    weights.reverse();
    weights
}
