//! A convolution or a look-up of weights, at the powers of a challenge.
//!
//! The power for channel `o` and position `p` is a product of one for each. Combining the kernel's
//! lines by the first, and the unrolled input by the second, leaves one inner product. That is the
//! matrix-product sumcheck (Thaler, 2013), over a group, a channel and the two taps.

use onn_model::{Axis, Shape, Term};
use rayon::prelude::*;

use super::batch::Batch;
use crate::Result;
use crate::argument::vector::{add_each, combine, generate, outer, scaled};
use crate::argument::{Axes, Constraint, Field, Weighting, sumcheck};
use crate::parameters::Kernel;

/// One axis of a window over a source.
struct Sliding {
    axis: Axis,
    /// Of the source.
    extent: usize,
    /// The weight of each output along it.
    weights: Vec<Field>,
}

impl Batch<'_, '_> {
    /// Adds what a term gives to value `i` of a sum of that `shape`, times `factor · base^i`.
    pub(super) fn add_term(
        &mut self,
        term: &Term,
        kernel: &Kernel,
        shape: Shape,
        factor: Field,
        base: Field,
    ) -> Result<()> {
        let powers =
            |step: usize, count: usize| Weighting::powers(base.power(step), count).first(count);
        let first_line = base.power(term.outputs.start * shape.area());
        let factor = factor * first_line;
        let lines = powers(shape.area(), term.outputs.len());
        if term.is_look_up {
            let entries = self.weights_of_entries(term, &powers(1, shape.area()));
            return kernel.add(self.session, factor, &lines, &entries);
        }
        let input = self.program.tensors[term.input].shape;
        let source = term.source_shape(input);
        let rows = Sliding {
            axis: term.window.rows,
            extent: source.height,
            weights: powers(shape.width, shape.height),
        };
        let columns = Sliding {
            axis: term.window.columns,
            extent: source.width,
            weights: powers(1, shape.width),
        };

        let axes = Axes([
            term.groups,
            term.group_inputs(),
            rows.axis.size,
            columns.axis.size,
        ]);
        let mut pair = Default::default();
        if self.session.channel.is_prover() {
            let planes = pooled(term, input, self.blended(term.input));
            let unrolled = planes
                .par_chunks(source.area())
                .flat_map_iter(|plane| by_taps(plane, &rows, &columns));
            pair = [
                combined_lines(term, kernel.values, &lines),
                unrolled.collect(),
            ]
            .map(|vector| axes.pad(vector));
            self.session.cheat.alter_term(&mut pair);
        }
        let (point, [of_kernel, of_source]) =
            sumcheck::add_product(self.session, pair, axes.bits(), factor)?;
        let [groups, channels, row_taps, column_taps] = axes.weights(&point);

        let weight = self.session.equate(Constraint::Weights, of_kernel);
        let lines = generate(lines.len(), |line| {
            lines[line] * groups[line / term.group_outputs()]
        });
        kernel.add(
            self.session,
            weight,
            &lines,
            &outer(&channels, &outer(&row_taps, &column_taps)),
        )?;

        let weight = self.session.equate(Constraint::Source, of_source);
        let channels = outer(&scaled(&groups, weight), &channels);
        let plane = outer(
            &rows.weights_of_source(&row_taps),
            &columns.weights_of_source(&column_taps),
        );
        let plane = before_pooling(term, input, plane);
        let read = &mut self.weights_of_tensor(term.input)
            [term.channels.start * plane.len()..term.channels.end * plane.len()];
        add_each(read, |index| {
            channels[index / plane.len()] * plane[index % plane.len()]
        });
        Ok(())
    }

    /// A look-up reads an input, so both sides know which entry each position takes.
    fn weights_of_entries(&self, term: &Term, positions: &[Field]) -> Vec<Field> {
        let input = self.program.tensors[term.input].shape;
        let mut weights = vec![Field::ZERO; term.fan_in()];
        for (sample, &share) in self.samples.iter().zip(&self.shares) {
            let bytes = self.program.plan.split(&sample.values)[term.input];
            let entries = term.entries(input, bytes, |byte| byte as u8);
            for (entry, &weight) in entries.into_iter().zip(positions) {
                if let Some(entry) = entry {
                    weights[entry] += weight * share;
                }
            }
        }
        weights
    }
}

impl Sliding {
    /// Each position of the source that a `tap` reads, with the weight of the output that it goes to.
    fn reads(&self, tap: usize) -> impl Iterator<Item = (usize, Field)> {
        self.weights
            .iter()
            .enumerate()
            .filter_map(move |(output, &weight)| {
                Some((self.axis.source(output, tap, self.extent)?, weight))
            })
    }

    /// The sum of all that `tap` reads, by the weights of the outputs.
    fn total(&self, tap: usize, value_at: impl Fn(usize) -> Field) -> Field {
        self.reads(tap)
            .map(|(position, weight)| weight * value_at(position))
            .sum()
    }

    /// Padding is no position, so it gets no weight.
    fn weights_of_source(&self, taps: &[Field]) -> Vec<Field> {
        let mut weights = vec![Field::ZERO; self.extent];
        for (tap, &of_tap) in taps.iter().enumerate() {
            for (position, weight) in self.reads(tap) {
                weights[position] += weight * of_tap;
            }
        }
        weights
    }
}

/// For each tap of a window, the weighted sum of what it reads in one `plane`.
fn by_taps(plane: &[Field], rows: &Sliding, columns: &Sliding) -> Vec<Field> {
    let width = columns.axis.size;
    let of_row = |row: &[Field]| {
        Vec::from_iter((0..width).map(|tap| columns.total(tap, |column| row[column])))
    };
    let by_rows: Vec<_> = plane.chunks(columns.extent).flat_map(of_row).collect();
    let of_tap = |tap: usize| rows.total(tap / width, |row| by_rows[row * width + tap % width]);
    (0..rows.axis.size * width).map(of_tap).collect()
}

/// For each group, the sum of its lines by their `weights`.
fn combined_lines(term: &Term, kernel: &[i32], weights: &[Field]) -> Vec<Field> {
    let lines: Vec<_> = weights
        .iter()
        .copied()
        .zip(kernel.chunks(term.fan_in()))
        .collect();
    lines
        .par_chunks(term.group_outputs())
        .flat_map_iter(combine)
        .collect()
}

/// The planes that a term's kernel slides over.
fn pooled(term: &Term, input: Shape, mut values: Vec<Field>) -> Vec<Field> {
    values.truncate(term.channels.end * input.area());
    values.drain(..term.channels.start * input.area());
    let Some(pool) = &term.pool else {
        return values;
    };
    let mut pooled = vec![Field::ZERO; term.source_shape(input).size()];
    pool.for_each_tap(input, term.channels.len(), |to, from, factor| {
        pooled[to] += values[from].times(factor.into())
    });
    pooled
}

/// The transpose of that, for the `weights` of one plane.
fn before_pooling(term: &Term, input: Shape, weights: Vec<Field>) -> Vec<Field> {
    let Some(pool) = &term.pool else {
        return weights;
    };
    let mut before = vec![Field::ZERO; input.area()];
    pool.for_each_tap(input, 1, |to, from, factor| {
        before[from] += weights[to].times(factor.into())
    });
    before
}
