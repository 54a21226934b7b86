//! What one query costs, in bytes, round trips and memory.

use garble_core::chain::{Both, Side};
use onn_model::{Plan, Reveal};

use super::product::Method;
use super::supply::Supply;
use super::work::Work;
use super::{Schedule, ending, transfers};
use crate::Cost;

/// The client sends one masked bit for each transfer of the answer.
const CHOICE_BYTES: f64 = 1.0 / 8.0;

impl Schedule {
    pub fn cost(&self, plan: &Plan, reveal: Reveal) -> Cost {
        let works = self.works(1);
        let most = |measure: &dyn Fn(&Work) -> usize| {
            works.iter().flatten().map(measure).max().unwrap_or(0)
        };

        let methods = || self.products.iter().flatten().map(|method| method.as_ref());
        let most_of_products =
            |measure: fn(&Method) -> usize| methods().map(measure).max().unwrap_or(0);

        let demand = self.demand(&works, 1);
        let per_transfer = Both(
            demand
                .0
                .map(|demand| Supply::bytes_per_transfer(self.extension, demand)),
        );
        let answer_bytes = ending::bytes(&plan.output, reveal)
            + (self.answer_transfers as f64 * (per_transfer[Side::Client] + CHOICE_BYTES)) as usize;
        let activations = works.iter().map(|works| {
            works
                .iter()
                .map(|work| work.bytes(per_transfer))
                .sum::<u64>()
        });
        let uploads = (0..=plan.ops.len()).map(|index| self.stages.upload_length(index));
        let products = self.products.iter().map(|methods| {
            methods
                .iter()
                .map(|method| method.bytes(per_transfer))
                .sum::<u64>()
        });
        let mut stage_bytes: Vec<u64> = activations
            .zip(uploads)
            .zip(products)
            .map(|((activation, upload), products)| activation + upload as u64 + products)
            .collect();
        stage_bytes[plan.ops.len()] += answer_bytes as u64;

        let stocks: usize = demand.0.map(Supply::memory).iter().sum();
        let working = self
            .stages
            .memory_per_image()
            .max(most(&Work::memory))
            .max(most_of_products(Method::memory));
        let extensions = 2 * self.extension.memory();
        let own: usize = self.ops.iter().map(|op| op.memory()).sum();
        // Beside uploads, there are at most the messages of the steps before and after, and a refill's.
        let unread = self.unread_uploads(&works)
            + 2 * most(&|work| work.bytes_sent(Side::Client)).max(most_of_products(Method::unread))
            + stocks / 4
            + 3 * self.answer_transfers;
        Cost {
            bytes: stage_bytes.iter().sum(),
            stage_bytes,
            round_trips: 1
                + works.iter().flatten().map(Work::round_trips).sum::<usize>()
                + methods().map(Method::round_trips).sum::<usize>(),
            hint_bytes: self.stages.hint_length() as u64,
            memory: most(&Work::spare_memory) as u64,
            memory_per_image: (stocks + working + self.shares_memory(plan, &works) + answer_bytes)
                as u64,
            memory_ahead: transfers::waves_ahead(&works)
                .map(|(.., bytes)| bytes as u64)
                .sum(),
            client_memory: (self.stages.client_memory()
                + self.catalogue.most_memory()
                + own
                + extensions) as u64,
            unread_per_image: 2 * unread as u64,
        }
    }

    /// The most bytes of uploads that the client sends without waiting. A stage with no step or
    /// product waits for nothing, so its upload stays unread with the next.
    fn unread_uploads(&self, works: &[Vec<Work>]) -> usize {
        let mut run = 0;
        let mut longest_run = 0;
        for (stage, works) in works.iter().enumerate() {
            run += self.stages.upload_length(stage);
            longest_run = longest_run.max(run);
            if !works.is_empty() || !self.products[stage].is_empty() {
                run = 0;
            }
        }
        longest_run
    }

    /// The most bytes of shares that are held at once.
    fn shares_memory(&self, plan: &Plan, works: &[Vec<Work>]) -> usize {
        let size = |tensor: usize| self.tensors[tensor].shape.size();
        let first_result = plan.result_of(0);
        let mut freed = vec![0; plan.ops.len() + 1];
        for (tensor, reader) in plan.last_readers().into_iter().enumerate() {
            // A tensor that nothing reads stays to the end.
            let is_read = first_result + reader > tensor;
            let last_stage = if is_read { reader } else { plan.ops.len() };
            freed[last_stage] += size(tensor);
        }
        // A batch is also held as it was given, until it is split into its inputs.
        let mut live = plan.sample_size();
        let mut most = 2 * plan.sample_size();
        for (stage, works) in works.iter().enumerate() {
            // An operation copies its inputs, and a step holds two operands and its results.
            let steps: usize = works.iter().map(|work| 3 * work.values).sum();
            most = most.max(2 * live + steps);
            if stage < plan.ops.len() {
                live = live + size(first_result + stage) - freed[stage];
            }
        }
        most.max(2 * live) * size_of::<u32>()
    }
}
