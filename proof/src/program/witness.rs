//! Running a program on the prover's side.

use std::mem::take;

use onn_model::Model;
use rayon::prelude::*;

use super::{Gadget, Program, Source, Step, Table};
use crate::Sample;
use crate::cheat::Cheat;

/// What the prover knows of a batch of samples. The verifier's is empty.
#[derive(Default)]
pub struct Witness {
    /// For each sample, the values of each tensor.
    pub tensors: Vec<Vec<Vec<u32>>>,
    /// For each sample, those of the last node.
    pub results: Vec<Vec<i64>>,
    /// For each node, its columns, which lie as `[value][sample]`.
    columns: Vec<Vec<Vec<u16>>>,
}

impl Witness {
    /// `noise` is empty, or has a value for each logit of each sample.
    pub fn new(
        program: &Program,
        model: &Model,
        samples: &[Sample],
        noise: &[i64],
        cheat: &Cheat,
    ) -> Self {
        let last_reads = program.last_reads();
        let logits = noise.len() / samples.len();
        let of_sample = |(index, sample)| {
            let noise = &noise[index * logits..][..logits];
            Self::of_sample(program, &last_reads, model, sample, noise, cheat)
        };
        let mut each: Vec<_> = samples.par_iter().enumerate().map(of_sample).collect();
        if each.len() == 1 {
            return each.remove(0);
        }
        let interleave = |node: usize, column: usize| {
            let own: Vec<_> = each.iter().map(|one| one.column(node, column)).collect();
            let mut joined = Vec::with_capacity(own.len() * own[0].len());
            for index in 0..own[0].len() {
                joined.extend(own.iter().map(|values| values[index]));
            }
            joined
        };
        let of_node = |node: usize| {
            (0..each[0].columns[node].len())
                .into_par_iter()
                .map(|column| interleave(node, column))
                .collect()
        };
        Self {
            columns: (0..program.nodes.len()).map(of_node).collect(),
            tensors: each
                .iter_mut()
                .flat_map(|one| take(&mut one.tensors))
                .collect(),
            results: each.into_iter().flat_map(|one| one.results).collect(),
        }
    }

    pub fn column(&self, node: usize, column: usize) -> &[u16] {
        self.columns
            .get(node)
            .map_or(&[], |columns| &columns[column])
    }

    fn of_sample(
        program: &Program,
        last_reads: &[Vec<usize>],
        model: &Model,
        sample: &Sample,
        noise: &[i64],
        cheat: &Cheat,
    ) -> Self {
        let mut values: Vec<Vec<i64>> = Vec::new();
        let mut tensors: Vec<Vec<u32>> = Vec::new();
        let mut columns = vec![Vec::new(); program.nodes.len()];
        for (index, node) in program.nodes.iter().enumerate() {
            let own = match &node.step {
                Step::Input { start } => widened(&sample.values[*start..][..node.size]),
                Step::Truth => widened(&sample.decisions(&program.plan.output.task.head)),
                Step::Linear(linear) => {
                    let mut result = linear.constants.clone();
                    result.resize(node.size, 0);
                    for part in &linear.parts {
                        part.apply(&values[part.input], &mut result);
                    }
                    result
                }
                Step::Gadget(gadget) => {
                    let mut input = match gadget.source {
                        Source::Node(node) => values[node].clone(),
                        Source::Sum(stage) => {
                            let coefficients = model.weights().stages[stage]
                                .coefficients()
                                .expect("it is a sum");
                            widened(&coefficients.apply(
                                program.sum(stage),
                                &program.tensors,
                                &tensors,
                            ))
                        }
                    };
                    if gadget.source == Source::Sum(program.plan.ops.len()) {
                        for (sum, noise) in input.iter_mut().zip(noise) {
                            *sum += noise;
                        }
                    }
                    cheat.alter_input(index, &mut input);
                    columns[index] = gadget.fill(&input, &program.tables.all, model);
                    cheat.alter_columns(index, &mut columns[index]);
                    gadget.result(&columns[index])
                }
            };
            if program.tensor_nodes.get(tensors.len()) == Some(&index) {
                tensors.push(own.iter().map(|&value| value as u32).collect());
            }
            values.push(own);
            if index + 1 < program.nodes.len() {
                for &node in &last_reads[index] {
                    values[node] = Vec::new();
                }
            }
        }
        Self {
            tensors: vec![tensors],
            results: Vec::from_iter(values.pop()),
            columns,
        }
    }
}

impl Gadget {
    fn fill(&self, input: &[i64], tables: &[Table], model: &Model) -> Vec<Vec<u16>> {
        let mut columns = vec![vec![0; input.len()]; self.columns.len()];
        for digit in &self.digits {
            let table = tables[digit.table];
            let entries = match table {
                Table::Secret { stage, .. } => model.weights().stages[stage].entries(),
                _ => None,
            };
            let entries = bytemuck::cast_slice(entries.unwrap_or_default());
            let mask = (1 << table.bits().digit) - 1;
            for (index, &value) in input.iter().enumerate() {
                let own = ((value + self.input_offset) >> digit.low_bit) as u16 & mask;
                let state = digit
                    .columns
                    .state_before
                    .map_or(0, |column| columns[column][index]);
                let cells = table.row(own, state, entries).cells();
                for (column, cell) in digit.columns.cells().into_iter().zip(cells) {
                    if let Some(column) = column {
                        columns[column][index] = cell;
                    }
                }
            }
        }
        columns
    }

    fn result(&self, columns: &[Vec<u16>]) -> Vec<i64> {
        let mut result = vec![self.output_offset; columns[0].len()];
        for &(column, factor) in &self.output {
            for (total, &cell) in result.iter_mut().zip(&columns[column]) {
                *total += factor * i64::from(cell);
            }
        }
        result
    }
}

fn widened<T: Copy + Into<i64>>(values: &[T]) -> Vec<i64> {
    values.iter().map(|&value| value.into()).collect()
}
