//! The size of a circuit, counted by running its gadgets on one lane, and the choice of its primes.

use garble_core::{Basis, Block, Bundle, Clear, Number};
use onn_model::{Plan, PublicTerm, Reveal, Sum, Tensor, Term};

use super::linear::{BUNDLE_BYTES, Factors, Totals};
use super::product::{self, Gates};
use super::{EXTENSION, fan_out, look_up, op, sample_transfers, transfers, valid};
use crate::Cost;
use crate::garbled::{answer, inputs};

/// A private weight hashes `p` pads for each prime. One takes about as long as so many bytes do on a
/// 10 Gbit/s link, which keeps the choice from saving a ciphertext with much larger primes.
const BYTES_PER_PAD: usize = 1;

/// A basis is a candidate if its modulus is at most so many times the least that holds the sum.
const MODULUS_SLACK: i64 = 3;

/// The cheapest basis for each stage that has a sum, and what the circuit then costs.
pub fn choose(plan: &Plan, reveal: Reveal, public: bool) -> (Vec<Option<Basis>>, Cost) {
    count(plan, reveal, public, &|_, sum| {
        let enough: Vec<Basis> = Basis::all().filter(|basis| basis.holds(sum.bits)).collect();
        let smallest = enough
            .iter()
            .map(|basis| basis.modulus())
            .min()
            .unwrap_or(0);
        enough
            .into_iter()
            .filter(|basis| basis.modulus() <= MODULUS_SLACK * smallest)
            .collect()
    })
}

/// The bases from which to choose for a stage and its sum.
type Candidates<'a> = &'a dyn Fn(usize, &Sum) -> Vec<Basis>;

/// What one stage costs.
pub struct Counted {
    /// One lane of its result, which shows later stages its width and whether it is known.
    pub lane: Number,
    pub basis: Option<Basis>,
    pub bytes: usize,
    /// Working memory, beside the labels of its inputs and its result.
    pub memory: usize,
}

/// The same, among the `candidates` for each stage.
pub fn count(
    plan: &Plan,
    reveal: Reveal,
    public: bool,
    candidates: Candidates,
) -> (Vec<Option<Basis>>, Cost) {
    let input_lane =
        |input: Tensor| Number::new(vec![Clear::input_bit([0]); input.width() as usize]);
    let mut counter = Counter {
        plan,
        tensors: plan.tensors(),
        lanes: plan.input_tensors().map(input_lane).collect(),
        public,
        candidates,
    };
    let mut stages = Vec::new();
    for (stage, op) in plan.ops.iter().enumerate() {
        let counted = op::count(op, &counter, stage);
        counter.lanes.push(counted.lane.clone());
        stages.push(counted);
    }
    let sum = &plan.output.sum;
    let mut last = counter.linear(plan.ops.len(), sum, |clear, sums| {
        sums.to_number(clear, sum.bits)
    });
    last.bytes += answer::bytes(&plan.output, reveal);
    stages.push(last);

    let each_input = |length: fn(usize) -> usize| {
        plan.input_tensors()
            .map(transfers)
            .map(length)
            .sum::<usize>()
    };
    let sent = EXTENSION.bytes(sample_transfers(plan)) + each_input(inputs::chosen_length);
    stages[0].bytes += sent + each_input(inputs::sealed_length) + valid::bytes(plan);
    let stage_bytes: Vec<u64> = stages.iter().map(|stage| stage.bytes as u64).collect();
    let bytes = stage_bytes.iter().sum();
    let working_memory = stages.iter().map(|stage| stage.memory).max().unwrap_or(0);
    let cost = Cost {
        bytes,
        stage_bytes,
        round_trips: 1,
        hint_bytes: 0,
        memory: (label_memory(&counter.tensors) + working_memory) as u64,
        memory_per_image: (sample_transfers(plan) * size_of::<Block>()) as u64,
        memory_ahead: 0,
        // `bytes` leaves out only what each piece adds: its hash key, and the keeping of it.
        client_memory: bytes * 9 / 8 + (2 << 20),
        unread_per_image: sent as u64,
    };
    (stages.iter().map(|stage| stage.basis).collect(), cost)
}

/// The labels of every tensor. A result is held twice more while its pieces are joined and put in order.
fn label_memory(tensors: &[Tensor]) -> usize {
    let each = tensors
        .iter()
        .map(|tensor| tensor.shape.size() * tensor.width() as usize * size_of::<Block>());
    each.clone().sum::<usize>() + 2 * each.max().unwrap_or(0)
}

/// The partial sums, and the inputs of one term at a time.
fn sum_memory(sum: &Sum, tensors: &[Tensor]) -> usize {
    let term_memory = |term: &Term| {
        let input = tensors[term.input].shape;
        let read = term.channels.len() * input.area();
        // Residues, and 129 one-hot labels. Pooling can make more values than it reads.
        let factors = 4 * BUNDLE_BYTES * read.max(term.source_shape(input).size());
        factors + fan_out::memory(term, sum.shape)
    };
    // A thread's products can be a quarter as large as its partial sums.
    let partial_sums = Totals::parts(sum.shape) * sum.shape.size() * BUNDLE_BYTES * 5 / 4;
    // A public term's inputs are held twice while they are joined, and its result while it is added.
    let public_memory = |term: &PublicTerm| {
        2 * BUNDLE_BYTES * (tensors[term.input].shape.size() + sum.shape.size())
    };
    let terms = sum
        .terms
        .iter()
        .map(term_memory)
        .chain(sum.public_terms.iter().map(public_memory))
        .chain(
            sum.products
                .iter()
                .map(|one| product::memory(one, sum.shape)),
        );
    partial_sums + terms.max().unwrap_or(0)
}

pub struct Counter<'a> {
    pub plan: &'a Plan,
    pub tensors: Vec<Tensor>,
    /// One lane of each tensor so far.
    pub lanes: Vec<Number>,
    public: bool,
    candidates: Candidates<'a>,
}

impl Counter<'_> {
    /// A stage that applies `finish` to each value of its `sum`, on the cheapest basis.
    pub fn linear(
        &self,
        stage: usize,
        sum: &Sum,
        finish: impl Fn(&mut Clear, &Bundle) -> Number,
    ) -> Counted {
        let products = |term: &Term| {
            fan_out::products(
                term,
                term.source_shape(self.tensors[term.input].shape),
                sum.shape,
            )
        };
        let private_products: usize = if self.public {
            0
        } else {
            sum.terms.iter().map(products).sum()
        };
        let gates = Gates::of(&sum.products, &self.lanes);
        let price = |basis: Basis| {
            let mut clear = Clear::default();
            let zero = Bundle::zero(&clear, basis, 1);
            let width = finish(&mut clear, &zero).width();
            let ciphertexts = private_products * basis.primes().count();
            let bytes = clear.bytes() * sum.shape.size()
                + ciphertexts * size_of::<Block>()
                + self.factor_bytes(sum, basis)
                + gates.bytes(basis);
            let pads_per_product: usize =
                basis.primes().map(|prime| usize::from(prime.get())).sum();
            let pads = (private_products + gates.halves) * pads_per_product;
            let counted = Counted {
                lane: Number::secret(&clear, &[0], width),
                basis: Some(basis),
                bytes,
                memory: sum_memory(sum, &self.tensors),
            };
            (bytes + pads * BYTES_PER_PAD, counted)
        };
        let prices = (self.candidates)(stage, sum).into_iter().map(price);
        let (_, cheapest) = prices
            .min_by_key(|&(price, _)| price)
            .expect("ten primes hold any sum");
        cheapest
    }

    fn factor_bytes(&self, sum: &Sum, basis: Basis) -> usize {
        let term_bytes = |term: &Term| {
            let shape = self.tensors[term.input].shape;
            let sample = &self.lanes[term.input];
            let mut each_input = Clear::default();
            let mut each_pooled = Clear::default();
            let mut of_rows = 0;
            if term.is_look_up {
                let (lane, bytes) = look_up::count(term, sample, shape);
                Factors::from_number(&mut each_input, &lane, basis, self.public);
                of_rows = bytes;
            } else if term.pool.is_some() {
                Factors::from_bundle(
                    &mut each_pooled,
                    sample.to_bundle(&mut each_input, basis),
                    self.public,
                );
            } else {
                Factors::from_number(&mut each_input, sample, basis, self.public);
            }
            each_input.bytes() * term.channels.len() * shape.area()
                + each_pooled.bytes() * term.source_shape(shape).size()
                + of_rows
        };
        let public_bytes = |term: &PublicTerm| {
            let mut each_input = Clear::default();
            self.lanes[term.input].to_bundle(&mut each_input, basis);
            each_input.bytes() * self.tensors[term.input].shape.size()
        };
        sum.terms
            .iter()
            .map(term_bytes)
            .chain(sum.public_terms.iter().map(public_bytes))
            .sum()
    }
}
