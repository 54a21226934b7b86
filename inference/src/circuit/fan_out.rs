//! A convolution seen from one input: the outputs that it feeds, and through which weights.
//!
//! Outputs are numbered by position and then by channel, so that they come in long runs.

use std::ops::Range;

use onn_model::{Axis, Shape, Term};

pub struct FanOut<'a> {
    term: &'a Term,
    input: Shape,
    output: Shape,
    /// For each input row, the output rows that read it, ascending, each with its tap.
    rows: Vec<Vec<(usize, usize)>>,
    columns: Vec<Vec<(usize, usize)>>,
}

fn readers(axis: Axis, inputs: usize, outputs: usize) -> Vec<Vec<(usize, usize)>> {
    let mut readers = vec![Vec::new(); inputs];
    for output in 0..outputs {
        for tap in 0..axis.size {
            if let Some(input) = axis.source(output, tap, inputs) {
                readers[input].push((output, tap));
            }
        }
    }
    readers
}

/// Multiplications by `term`, leaving out those on padding.
pub fn products(term: &Term, input: Shape, output: Shape) -> usize {
    let reads = |axis: Axis, inputs, outputs| {
        (0..outputs)
            .map(|output| {
                (0..axis.size)
                    .filter_map(|tap| axis.source(output, tap, inputs))
                    .count()
            })
            .sum::<usize>()
    };
    reads(term.window.rows, input.height, output.height)
        * reads(term.window.columns, input.width, output.width)
        * input.channels
        * term.group_outputs()
}

/// The most bytes in the [`FanOut`] of `term`, with the room that its lists grow into.
pub fn memory(term: &Term, output: Shape) -> usize {
    let taps = term.window.rows.size * output.height + term.window.columns.size * output.width;
    2 * taps * size_of::<(usize, usize)>()
}

impl<'a> FanOut<'a> {
    /// `input` is the shape that the kernel slides over.
    pub fn new(term: &'a Term, input: Shape, output: Shape) -> Self {
        let rows = readers(term.window.rows, input.height, output.height);
        Self {
            term,
            input,
            output,
            rows,
            columns: readers(term.window.columns, input.width, output.width),
        }
    }

    /// The runs of outputs that input `index` feeds, and the weight for each output in turn.
    /// Without a `kernel` the weights are zero.
    pub fn of(&self, index: usize, kernel: Option<&[i32]>) -> (Vec<Range<usize>>, Vec<i32>) {
        let term = self.term;
        let channel = index / self.input.area();
        let place = index % self.input.area();
        let count = term.group_outputs();
        let fan_in = term.fan_in();
        let first_output = channel / term.group_inputs() * count;
        let first_weight =
            first_output * fan_in + channel % term.group_inputs() * term.window.taps();
        let mut runs: Vec<Range<usize>> = Vec::new();
        let mut weights = Vec::new();
        for &(row, row_tap) in &self.rows[place / self.input.width] {
            for &(column, column_tap) in &self.columns[place % self.input.width] {
                let start = (row * self.output.width + column) * self.output.channels
                    + term.outputs.start
                    + first_output;
                match runs.last_mut() {
                    Some(run) if run.end == start => run.end += count,
                    _ => runs.push(start..start + count),
                }
                let first = first_weight + row_tap * term.window.columns.size + column_tap;
                match kernel {
                    Some(kernel) => {
                        weights.extend(kernel[first..].iter().step_by(fan_in).take(count))
                    }
                    None => weights.resize(weights.len() + count, 0),
                }
            }
        }
        (runs, weights)
    }
}
