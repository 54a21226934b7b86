//! The whole model on additive shares, written once for both parties.
//!
//! A tensor holds the shares of every image of the batch, one image after another. Shares are words
//! modulo 2^32, of which only the tensor's ring is meaningful.

use garble_core::chain::Side;
use onn_model::{Coefficients, Plan, Product, Sum, Term, Zeros};
use onn_ot::Channel;
use zeroize::Zeroizing;

use super::activate::{Ahead, activate};
use super::conveyor::Conveyor;
use super::op::Shares;
use super::product::{Method, RingParty};
use super::schedule::Schedule;
use super::with_guard_bit;
use super::work::Work;
use crate::Error;

/// What the two parties do differently.
pub trait Role {
    /// Shares of a sum's bias and private terms, with the guard bit, from each image's shares of each term's input.
    fn linear(
        &self,
        stage: usize,
        sources: Vec<Vec<Vec<u32>>>,
        channel: &mut dyn Channel,
    ) -> Result<Vec<u32>, Error>;

    /// What it makes the cross terms of a product from.
    fn ring(&self) -> RingParty<'_>;

    /// Those of a sum, which only the server has.
    fn coefficients(&self, _stage: usize) -> Option<&Coefficients> {
        None
    }

    /// Fresh noise for one sample's sums, which only the server adds.
    fn noise(&self, _stage: usize) -> Option<Zeroizing<Vec<i32>>> {
        None
    }

    /// The entries of a table, which only the server has.
    fn table(&self, _stage: usize) -> &[u32] {
        &[]
    }
}

/// This party's shares of what the ending takes, from its shares of the samples.
pub fn run(
    role: &dyn Role,
    conveyor: &mut Conveyor,
    ahead: Ahead,
    plan: &Plan,
    schedule: &Schedule,
    works: &[Vec<Work>],
    shares: Vec<u32>,
) -> Result<Vec<u32>, Error> {
    let mut batch = Batch {
        role,
        conveyor,
        ahead,
        stage: 0,
        works: &[],
        samples: shares.len() / plan.sample_size(),
        schedule,
        values: by_input(plan, shares),
    };
    let last_readers = plan.last_readers();
    let (output, ops) = schedule.ops.split_last().expect("there is an output");
    for (op, works) in ops.iter().zip(works) {
        batch.works = works;
        let result = op.run(&mut batch)?;
        batch.values.push(result);
        for input in plan.ops[batch.stage].inputs() {
            if last_readers[input] == batch.stage {
                batch.values[input] = Vec::new();
            }
        }
        batch.stage += 1;
    }
    batch.works = &works[ops.len()];
    output.run(&mut batch)
}

/// From one sample after another to one input after another.
fn by_input(plan: &Plan, shares: Vec<u32>) -> Vec<Vec<u32>> {
    let mut inputs = vec![Vec::new(); plan.result_of(0)];
    for sample in shares.chunks_exact(plan.sample_size()) {
        for (input, part) in inputs.iter_mut().zip(plan.split(sample)) {
            input.extend_from_slice(part);
        }
    }
    inputs
}

struct Batch<'a, 'c> {
    role: &'a dyn Role,
    conveyor: &'a mut Conveyor<'c>,
    ahead: Ahead,
    stage: usize,
    /// The steps that the stage has left.
    works: &'a [Work],
    samples: usize,
    schedule: &'a Schedule,
    values: Vec<Vec<u32>>,
}

impl Batch<'_, '_> {
    /// One sample's shares of a tensor.
    fn of_sample(&self, tensor: usize, sample: usize) -> &[u32] {
        let size = self.schedule.tensors[tensor].shape.size();
        &self.values[tensor][sample * size..][..size]
    }

    /// Shares of a sum's bias and private terms, with the guard bit.
    fn private_part(&mut self, sum: &Sum) -> Result<Vec<u32>, Error> {
        if sum.terms.is_empty() {
            let bias = self
                .role
                .coefficients(self.stage)
                .into_iter()
                .flat_map(|own| &own.bias);
            let mut shares: Vec<u32> = bias
                .map(|&bias| with_guard_bit(bias.cast_unsigned()))
                .collect();
            shares.resize(sum.shape.size(), 0);
            return Ok(shares.repeat(self.samples));
        }
        let source = |sample: usize, term: &Term| {
            let shape = self.schedule.tensors[term.input].shape;
            match self.conveyor.side {
                // The client has the whole of an input, and so of its one-hot rows.
                Side::Server if term.is_look_up => vec![0; term.source_shape(shape).size()],
                _ => term.source(shape, self.of_sample(term.input, sample)),
            }
        };
        let sources = (0..self.samples)
            .map(|sample| sum.terms.iter().map(|term| source(sample, term)).collect())
            .collect();
        self.role.linear(self.stage, sources, self.conveyor.channel)
    }

    /// Adds shares of a product, with the guard bit, to the `totals` of its sum. Only the server has `zeros`.
    fn add_product(
        &mut self,
        product: &Product,
        method: &Method,
        zeros: Option<&Zeros>,
        totals: &mut [u32],
    ) -> Result<(), Error> {
        let matrices = [0, 1].map(|side| {
            let factor = &product.factors[side];
            let shape = self.schedule.tensors[factor.input].shape;
            let zeros = zeros.map_or(&[][..], |zeros| &zeros[side]);
            let of_sample =
                |sample| factor.matrices(shape, self.of_sample(factor.input, sample), zeros);
            Vec::from_iter((0..self.samples).map(of_sample)).concat()
        });
        let factors = matrices.each_ref().map(Vec::as_slice);
        let results = method.multiply(self.conveyor, self.role.ring(), factors)?;
        let totals = totals.chunks_exact_mut(product.result.size());
        for (totals, results) in totals.zip(results.chunks_exact(product.sizes.results())) {
            for (total, value) in totals.iter_mut().zip(product.result.apply(results)) {
                *total = total.wrapping_add(value);
            }
        }
        Ok(())
    }
}

impl Shares for Batch<'_, '_> {
    fn side(&self) -> Side {
        self.conveyor.side
    }

    fn tensor(&self, index: usize) -> &[u32] {
        &self.values[index]
    }

    fn linear(&mut self, sum: &Sum) -> Result<Vec<u32>, Error> {
        let mut shares = self.private_part(sum)?;
        let own = self.role.coefficients(self.stage);
        let methods = &self.schedule.products[self.stage];
        for (index, (product, method)) in sum.products.iter().zip(methods).enumerate() {
            self.add_product(
                product,
                method,
                own.map(|own| &own.zeros[index]),
                &mut shares,
            )?;
        }
        for (sample, totals) in shares.chunks_exact_mut(sum.shape.size()).enumerate() {
            let noise = self.role.noise(self.stage).unwrap_or_default();
            for (total, noise) in totals.iter_mut().zip(noise.iter()) {
                *total = total.wrapping_add(with_guard_bit(noise.cast_unsigned()));
            }
            for term in &sum.public_terms {
                let values = term.map.apply(self.of_sample(term.input, sample));
                for (total, value) in totals.iter_mut().zip(values) {
                    *total = total.wrapping_add(with_guard_bit(value << term.map.shift()));
                }
            }
        }
        Ok(shares)
    }

    fn activate(&mut self, operands: &[&[u32]]) -> Result<Vec<u32>, Error> {
        let work = self.works.split_off_first().expect("each step is planned");
        let table = self.role.table(self.stage);
        activate(self.conveyor, &mut self.ahead, work, operands, table)
    }
}
