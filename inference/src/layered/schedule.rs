//! The public course of a query: each operation on shares, its activations, and the transfers.

use std::ops::Range;
use std::sync::Arc;

use garble_core::chain::{Both, Side};
use onn_model::{Plan, Reveal, Tensor};
use onn_ot::Extension;

use super::catalogue::{self, Catalogue};
use super::ending;
use super::linear::{Allowance, Stages};
use super::op::{self, OnShares};
use super::product::{self, Method};
use super::work::Work;
use crate::Error;

/// A query of so many transfers computes for seconds, and spends a seventh more bytes to shorten that.
/// One of more sends over half a gigabyte, and waits for most links whatever it computes.
const FAST_TRANSFERS: Range<usize> = (16 << 20)..(384 << 20);

/// The most bytes of activations that a plan may have built.
const CATALOGUE_BYTES: usize = 1 << 30;

pub struct Schedule {
    pub tensors: Vec<Tensor>,
    pub stages: Stages,
    /// Each operation, and last the output.
    pub ops: Vec<Box<dyn OnShares>>,
    /// How each product is made, for each operation and last for the output.
    pub products: Vec<Vec<Arc<Method>>>,
    /// Of both directions.
    pub extension: Extension,
    /// Transfers for the answer of one image.
    pub answer_transfers: usize,
    /// If so, the client must have the whole of each input.
    pub has_look_ups: bool,
    pub(super) catalogue: Catalogue,
}

impl Schedule {
    /// The schedule of a valid plan.
    pub fn new(plan: &Plan, reveal: Reveal) -> Result<Self, Error> {
        let tensors = plan.tensors();
        let catalogue = Catalogue::default();

        let is_full = || catalogue.most_memory() > CATALOGUE_BYTES;
        // Past the limit the plan is refused below, so nothing more is built for its sake.
        let price = |step: &_| if is_full() { 0 } else { catalogue.price(step) };
        let ops = op::on_shares(plan, reveal, &tensors, &price);
        let mut works = Vec::new();
        for step in ops.iter().flat_map(|op| op.steps()) {
            works.push(catalogue.choose(&step, 1));
            if is_full() {
                return Err(Error::TablesTooLarge);
            }
        }
        let sums = Vec::from_iter(ops.iter().map(|op| op.sum()));
        let products = product::choose(&sums)?;
        let methods = || products.iter().flatten();

        let answer_transfers = ending::transfers(&plan.output, reveal);
        let mut demand = catalogue::transfers(works.iter());
        demand[Side::Client] += answer_transfers;
        let of_products = methods().flat_map(|method| method.transfers().0);
        let transfers: usize = demand.0.into_iter().chain(of_products).sum();
        let extension = if FAST_TRANSFERS.contains(&transfers) {
            Extension::SilentFast
        } else {
            Extension::Silent
        };

        let sums: Vec<_> = sums
            .into_iter()
            .enumerate()
            .filter_map(|(stage, sum)| Some((stage, sum?.clone())))
            .filter(|(_, sum)| !sum.terms.is_empty())
            .collect();
        let other_bytes = works.iter().map(Work::silent_bytes).sum::<u64>()
            + methods().map(|method| method.silent_bytes()).sum::<u64>()
            + ending::least_bytes(&plan.output, reveal) as u64;
        let allowance = Allowance::new(other_bytes, plan.text().is_some());
        let mut stages = Stages::new(&sums, &tensors, allowance)?;
        for (term, times) in methods().flat_map(|method| method.ring_terms()) {
            stages.admit(term, times)?;
        }
        Ok(Self {
            stages,
            tensors,
            ops,
            products,
            extension,
            answer_transfers,
            has_look_ups: plan.has_look_ups(),
            catalogue,
        })
    }

    /// The activations of each stage, for a batch. A large batch repays more round trips.
    pub fn works(&self, images: usize) -> Vec<Vec<Work>> {
        let of_op = |op: &dyn OnShares| {
            op.steps()
                .into_iter()
                .map(|step| self.catalogue.choose(&step, images))
                .collect()
        };
        self.ops.iter().map(|op| of_op(op.as_ref())).collect()
    }

    /// The transfers that a batch with these `works` takes, by receiver.
    pub fn demand(&self, works: &[Vec<Work>], images: usize) -> Both<usize> {
        let mut demand = catalogue::transfers(works.iter().flatten());
        demand[Side::Client] += images * self.answer_transfers;
        for method in self.products.iter().flatten() {
            for receiver in Side::BOTH {
                demand[receiver] += images * method.transfers()[receiver];
            }
        }
        demand
    }
}
