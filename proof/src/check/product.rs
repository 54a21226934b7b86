//! The product of two tensors, in a batch of one sample.
//!
//! One sumcheck moves the results' weights to a random group, row and column. A second, over the
//! group and the depth, leaves a weighted sum of each factor.

use onn_model::{Factor, Product, Sizes};

use super::batch::Batch;
use super::sum::weights_of_sources;
use crate::Result;
use crate::argument::sumcheck::{self, Terms};
use crate::argument::vector::{add_each, dot, generate, outer};
use crate::argument::{Axes, Constraint, Field, Matrix, Small, Wide};

impl Batch<'_, '_> {
    /// Adds what a product gives to each value of its sum, times `factor` and that value's weight.
    pub(super) fn add_product(
        &mut self,
        product: &Product,
        zeros: &[Matrix<i32>; 2],
        weights: &[Field],
        factor: Field,
    ) -> Result<()> {
        debug_assert_eq!(self.samples.len(), 1);
        let Sizes {
            groups,
            rows,
            columns,
            depth,
        } = product.sizes;
        let matrices = [0, 1].map(|side| self.matrices(&product.factors[side], zeros[side].values));
        let weights = weights_of_sources(&product.result, weights, product.sizes.results());

        let axes = Axes([groups, rows, columns]);
        let mut pairs = Vec::new();
        if self.session.channel.is_prover() {
            // A sum's range bounds every partial sum by 2^32, so floats hold them exactly.
            let [left, right] = matrices
                .each_ref()
                .map(|values| Vec::from_iter(values.iter().copied().map(f64::from)));
            let results = product.sizes.multiply(&left, &right);
            let results = generate(results.len(), |index| Field::from(results[index] as i64));
            pairs.push([weights.clone(), results].map(|vector| axes.pad(vector)));
        }
        let own_total = pairs.iter().map(|[weights, results]| dot(weights, results));
        let total = self.session.hide(own_total.sum())?;
        self.session.add(total.clone() * factor);
        let (point, weighted) = sumcheck::with_public(self.session, total, pairs, axes.bits())?;
        let [of_groups, of_rows, of_columns] = axes.weights(&point);
        let weight = dot(&weights, &outer(&outer(&of_groups, &of_rows), &of_columns));

        // The first factor takes the weight of the groups, and that of the results.
        let scales = [
            generate(groups, |group| of_groups[group] * weight),
            vec![Field::ONE; groups],
        ];
        let lines = [of_rows, of_columns];
        let axes = Axes([groups, depth]);
        let pair = [0, 1].map(|side| {
            axes.pad(combined(
                &matrices[side],
                depth,
                &scales[side],
                &lines[side],
            ))
        });
        let (point, [ends]) =
            sumcheck::of_secrets(self.session, weighted, [pair], Terms::Plain(axes.bits()))?;
        let [of_groups, of_depth] = axes.weights(&point);

        for (side, end) in ends.into_iter().enumerate() {
            let weight = self.session.equate(Constraint::Source, end);
            let of_groups = generate(groups, |group| {
                of_groups[group] * scales[side][group] * weight
            });
            let weights = outer(&outer(&of_groups, &lines[side]), &of_depth);
            self.add_factor(&product.factors[side], zeros[side], &weights)?;
        }
        Ok(())
    }

    /// The prover's matrices of a factor.
    fn matrices(&self, factor: &Factor, zeros: &[i32]) -> Vec<i32> {
        let shape = self.program.tensors[factor.input].shape;
        let own = |tensors: &Vec<Vec<u32>>| {
            factor.matrices(shape, &tensors[factor.input], bytemuck::cast_slice(zeros))
        };
        bytemuck::cast_vec(self.witness.tensors.first().map(own).unwrap_or_default())
    }

    /// Adds the matrices of a factor by these `weights`.
    fn add_factor(&mut self, factor: &Factor, zeros: Matrix<i32>, weights: &[Field]) -> Result<()> {
        let shape = self.program.tensors[factor.input].shape;
        let weights = weights_of_sources(&factor.view, weights, shape.size());
        add_each(self.weights_of_tensor(factor.input), |index| weights[index]);
        let of_zeros = weights
            .chunks(shape.area())
            .map(|plane| -plane.iter().copied().sum::<Field>());
        self.session.add_each(zeros, &Vec::from_iter(of_zeros))
    }
}

/// For each group of `matrices`, the sum of its lines by their weights, times its scale.
fn combined(matrices: &[i32], depth: usize, scales: &[Field], lines: &[Field]) -> Vec<Field> {
    let excess = lines.iter().copied().sum::<Field>().times(i32::OFFSET);
    generate(matrices.len() / lines.len(), |index| {
        let group = index / depth;
        let first = group * lines.len() * depth + index % depth;
        let mut sum = Wide::default();
        for (&weight, value) in lines.iter().zip(matrices[first..].iter().step_by(depth)) {
            sum.add(weight, value.unsigned());
        }
        (sum.reduce() - excess) * scales[group]
    })
}
