//! The back end that runs in the clear, and defines what the protocols must compute.

use rayon::prelude::*;

use crate::{Coefficients, Model, Op, Parameters, Shape, Sum, Tensor, Term, matrix};

/// Output positions that are unrolled and multiplied at a time.
const TILE: usize = 256;

impl Model {
    /// The fixed-point logits for an image; [`crate::Output::answer`] reads them.
    ///
    /// # Panics
    ///
    /// If `pixels` is not of the plan's input size.
    pub fn evaluate(&self, pixels: &[u8]) -> Vec<i32> {
        let (plan, stages) = (self.plan(), &self.weights().stages);
        assert_eq!(
            pixels.len(),
            plan.input.shape.size(),
            "the image has the wrong size"
        );
        let tensors = plan.tensors();
        let mut values: Vec<Vec<u32>> = vec![pixels.iter().map(|&pixel| pixel.into()).collect()];
        for (index, parameters) in stages.iter().enumerate() {
            let result = match (plan.ops.get(index), parameters) {
                (None, Parameters::Sum(coefficients)) => {
                    return coefficients.apply(&plan.output.sum, &tensors, &values);
                }
                (Some(Op::Clamp(clamp)), Parameters::Sum(coefficients)) => {
                    let sums = coefficients.apply(&clamp.sum, &tensors, &values);
                    sums.into_iter()
                        .map(|y| (y >> clamp.shift).clamp(0, 1 << clamp.bits) as u32)
                        .collect()
                }
                (Some(Op::Max(max)), _) => {
                    let mut largest = vec![0; tensors[index + 1].shape.size()];
                    for tap in 0..max.axis.size {
                        for (best, source) in largest
                            .iter_mut()
                            .zip(max.sources(tensors[max.input].shape, tap))
                        {
                            *best = values[max.input][source].max(*best);
                        }
                    }
                    largest
                }
                (Some(Op::Table(table)), Parameters::Table(entries)) => values[table.input]
                    .iter()
                    .map(|&value| entries[value as usize])
                    .collect(),
                _ => break,
            };
            values.push(result);
        }
        unreachable!("a model's weights match its plan")
    }
}

impl Coefficients {
    /// The value of `sum`, given the `values` of the `tensors` that it reads.
    pub fn apply(&self, sum: &Sum, tensors: &[Tensor], values: &[Vec<u32>]) -> Vec<i32> {
        let area = sum.shape.area();
        let mut totals = self.bias.clone();
        for (term, kernel) in sum.terms.iter().zip(&self.kernels) {
            let input = tensors[term.input].shape;
            let (shape, source) = (
                term.source_shape(input),
                term.source(input, &values[term.input]),
            );
            totals[term.outputs.start * area..term.outputs.end * area]
                .par_chunks_mut(term.group_outputs() * area)
                .zip(kernel.par_chunks(term.group_outputs() * term.fan_in()))
                .zip(source.par_chunks(term.group_inputs() * shape.area()))
                .for_each(|((totals, kernel), source)| {
                    convolve(term, kernel, shape, source, sum.shape, totals)
                });
        }
        totals
    }
}

/// Adds one group's convolution to its `totals`.
fn convolve(
    term: &Term,
    kernel: &[i32],
    input: Shape,
    source: &[u32],
    output: Shape,
    totals: &mut [i32],
) {
    let kernel: Vec<f64> = kernel.iter().map(|&weight| weight.into()).collect();
    let (rows, columns) = (term.window.rows, term.window.columns);
    let mut unrolled = Vec::new();
    for first in (0..output.area()).step_by(TILE) {
        let places: Vec<_> = (first..output.area().min(first + TILE))
            .map(|place| (place / output.width, place % output.width))
            .collect();
        unrolled.clear();
        for plane in source.chunks_exact(input.area()) {
            for (row_tap, column_tap) in
                (0..rows.size).flat_map(|row| (0..columns.size).map(move |column| (row, column)))
            {
                unrolled.extend(places.iter().map(|&(y, x)| {
                    let at = rows.source(y, row_tap, input.height).zip(columns.source(
                        x,
                        column_tap,
                        input.width,
                    ));
                    at.map_or(0.0, |(row, column)| {
                        f64::from(plane[row * input.width + column])
                    })
                }));
            }
        }
        let mut product = vec![0.0; term.group_outputs() * places.len()];
        matrix::multiply_add(&kernel, &unrolled, &mut product, places.len());
        for (channel, products) in totals
            .chunks_exact_mut(output.area())
            .zip(product.chunks_exact(places.len()))
        {
            for (total, &value) in channel[first..].iter_mut().zip(products) {
                *total = total.wrapping_add(value as i64 as i32);
            }
        }
    }
}
