//! Tying each gadget to the nodes that it reads, for a whole batch at once.
//!
//! The samples are *blended*: added up with random weights whose total is 1. All that lies between
//! two gadgets is affine, so it holds of the blend, and costs what one sample costs.
//!
//! The nodes are visited last first. Each constraint leaves a weight on each value that it reads.
//! A linear node passes its weights back, and a gadget turns them into an opening of its columns.

use std::mem::take;

use super::Columns;
use crate::argument::vector::{combine, dot, generate, scaled};
use crate::argument::{Constraint, Field, Matrix, Session, Weighting, Wide, bits_for, sumcheck};
use crate::parameters::Parameters;
use crate::program::{Gadget, Linear, Program, Source, Step, Witness};
use crate::{Result, Sample};

pub struct Batch<'a, 's> {
    pub session: &'a mut Session<'s>,
    pub program: &'a Program<'a>,
    pub parameters: &'a Parameters<'a>,
    pub samples: &'a [Sample],
    /// The weight of each sample in the blend.
    pub shares: Vec<Field>,
    pub witness: &'a Witness,
    blend: Weighting,
    columns: &'a Columns<'a>,
    /// For each node, the weights with which its blend has yet to enter the balance.
    pending: Vec<Vec<Field>>,
}

impl<'a, 's> Batch<'a, 's> {
    /// The number of `samples` is a power of two, and all `columns` and claims are in the transcript.
    pub fn new(
        session: &'a mut Session<'s>,
        program: &'a Program<'a>,
        parameters: &'a Parameters<'a>,
        samples: &'a [Sample],
        witness: &'a Witness,
        columns: &'a Columns<'a>,
    ) -> Self {
        let point: Vec<_> = (0..bits_for(samples.len()))
            .map(|_| session.challenge())
            .collect();
        let blend = Weighting::at_point(&point);
        let shares = blend.first(samples.len());
        let pending = vec![Vec::new(); program.nodes.len()];
        Self {
            session,
            program,
            parameters,
            samples,
            shares,
            blend,
            witness,
            columns,
            pending,
        }
    }

    /// `claimed` has the last node's values for each sample, if they are shown. Any noise on each
    /// sample's logits is left with its `weights_of_noise`.
    pub fn check(mut self, claimed: &[Vec<i64>], weights_of_noise: &mut [Field]) -> Result<()> {
        let program = self.program;
        if !claimed.is_empty() {
            self.check_claims(claimed);
        }
        for (index, node) in program.nodes.iter().enumerate().rev() {
            let weights = take(&mut self.pending[index]);
            match &node.step {
                Step::Input { start } => self.add_public(&weights, |sample| {
                    sample.values[*start..][..node.size].to_vec()
                }),
                Step::Truth => {
                    let head = &program.plan.output.task.head;
                    self.add_public(&weights, |sample| sample.decisions(head));
                }
                Step::Linear(linear) => self.pass_back(linear, &weights),
                Step::Gadget(gadget) => {
                    self.add_output(index, gadget, weights)?;
                    self.check_digits(index, gadget, weights_of_noise)?;
                }
            }
        }
        Ok(())
    }

    /// The prover's blend of a tensor.
    pub fn blended(&self, tensor: usize) -> Vec<Field> {
        let each = self
            .witness
            .tensors
            .iter()
            .map(|tensors| &tensors[tensor][..]);
        combine(&Vec::from_iter(self.shares.iter().copied().zip(each)))
    }

    /// The pending weights of a tensor's values.
    pub fn weights_of_tensor(&mut self, tensor: usize) -> &mut [Field] {
        self.weights_of(self.program.tensor_nodes[tensor])
    }

    fn weights_of(&mut self, node: usize) -> &mut [Field] {
        self.pending[node].resize(self.program.nodes[node].size, Field::ZERO);
        &mut self.pending[node]
    }

    fn check_claims(&mut self, claimed: &[Vec<i64>]) {
        let last = self.program.nodes.len() - 1;
        let size = self.program.nodes[last].size;
        let weights = Weighting::powers(self.session.challenge(), size).first(size);
        let blended = generate(size, |index| {
            self.shares
                .iter()
                .zip(claimed)
                .map(|(share, own)| share.times(own[index]))
                .sum()
        });
        let weight = self
            .session
            .equate(Constraint::Claims, dot(&weights, &blended).into());
        self.pending[last] = scaled(&weights, weight);
    }

    fn add_public(&mut self, weights: &[Field], values_of: impl Fn(&Sample) -> Vec<u32>) {
        let each: Vec<_> = self.samples.iter().map(values_of).collect();
        let each = self
            .shares
            .iter()
            .copied()
            .zip(each.iter().map(Vec::as_slice));
        self.session
            .add(dot(weights, &combine(&Vec::from_iter(each))));
    }

    fn pass_back(&mut self, linear: &Linear, weights: &[Field]) {
        if weights.is_empty() {
            return;
        }
        let constants = weights
            .iter()
            .zip(&linear.constants)
            .map(|(weight, &constant)| weight.times(constant));
        self.session.add(constants.sum::<Field>());
        for part in &linear.parts {
            part.pass_back(weights, self.weights_of(part.input));
        }
    }

    /// Adds a gadget's results by their `weights`. A sumcheck turns those into weights that suit its rows.
    fn add_output(&mut self, node: usize, gadget: &Gadget, weights: Vec<Field>) -> Result<()> {
        if weights.is_empty() {
            return Ok(());
        }
        if gadget.output_offset != 0 {
            let total_weight: Field = weights.iter().copied().sum();
            self.session.add(total_weight.times(gadget.output_offset));
        }
        let parts: Vec<_> = gadget
            .output
            .iter()
            .map(|&(column, factor)| (factor, self.columns[node][column]))
            .collect();
        let results = self.blend_columns(&parts);
        let total = self.session.hide(dot(&weights, &results))?;
        self.session.add(total.clone());
        let mut pairs = Vec::new();
        if self.session.channel.is_prover() {
            pairs.push([weights.clone(), results]);
        }
        let (point, product) =
            sumcheck::with_public(self.session, total, pairs, bits_for(weights.len()))?;

        let at_point = Weighting::at_point(&point);
        let factor = self.session.equate(Constraint::Step, product) * at_point.apply(&weights);
        self.add_columns(&parts, factor, &at_point)
    }

    /// Requires that a gadget's digits add up to its input, at the powers of a challenge.
    fn check_digits(
        &mut self,
        node: usize,
        gadget: &Gadget,
        weights_of_noise: &mut [Field],
    ) -> Result<()> {
        let size = self.program.nodes[node].size;
        let base = self.session.challenge();
        let powers = Weighting::powers(base, size);
        let offsets = powers.total(size).times(gadget.input_offset);
        let factor = self.session.equate(Constraint::Digits, (-offsets).into());
        let parts: Vec<_> = gadget
            .digits
            .iter()
            .map(|digit| (1 << digit.low_bit, self.columns[node][digit.column()]))
            .collect();
        self.add_columns(&parts, -factor, &powers)?;
        match gadget.source {
            Source::Sum(stage) => {
                if stage == self.program.plan.ops.len() {
                    for (weights, &share) in weights_of_noise.chunks_mut(size).zip(&self.shares) {
                        powers.add_to(weights, factor * share);
                    }
                }
                self.add_sum(stage, factor, base)
            }
            Source::Node(input) => {
                powers.add_to(self.weights_of(input), factor);
                Ok(())
            }
        }
    }

    /// Adds the blend of some multiples of columns, by a `weighting` of their values and times `factor`.
    fn add_columns(
        &mut self,
        parts: &[(i64, Matrix<u16>)],
        factor: Field,
        weighting: &Weighting,
    ) -> Result<()> {
        let matrices: Vec<_> = parts
            .iter()
            .map(|&(multiple, matrix)| (factor.times(multiple), matrix))
            .collect();
        self.session
            .add_weighted(&matrices, &self.blend.below(weighting), 0)
    }

    /// The prover's blend of the sum of some multiples of columns.
    fn blend_columns(&self, parts: &[(i64, Matrix<u16>)]) -> Vec<Field> {
        let samples = self.samples.len();
        let shares: Vec<Vec<_>> = parts
            .iter()
            .map(|&(multiple, _)| {
                self.shares
                    .iter()
                    .map(|share| share.times(multiple))
                    .collect()
            })
            .collect();
        generate(parts[0].1.values.len() / samples, |index| {
            let mut sum = Wide::default();
            for ((_, matrix), shares) in parts.iter().zip(&shares) {
                for (&share, &cell) in shares.iter().zip(&matrix.values[index * samples..]) {
                    sum.add(share, cell.into());
                }
            }
            sum.reduce()
        })
    }
}
