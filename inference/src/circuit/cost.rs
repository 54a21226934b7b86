//! The size of a circuit, counted by running its gadgets on one lane, and the choice of its primes.

use garble_core::{Basis, Block, Bundle, Clear, Number};
use onn_model::{Op, Plan, Reveal, Sum, Tensor};

use super::linear::{BUNDLE_BYTES, Factors, Totals};
use super::{EXTENSION, fan_out, network};
use crate::Cost;
use crate::garbled::{answer, inputs};

/// A private weight hashes `p` pads for each prime. One takes about as long as so many bytes do on a
/// 10 Gbit/s link, which keeps the choice from saving a ciphertext with much larger primes.
const BYTES_PER_PAD: usize = 1;

/// The cheapest basis for each stage that has a sum, and what the circuit then costs.
pub fn choose(plan: &Plan, reveal: Reveal, public: bool) -> (Vec<Option<Basis>>, Cost) {
    count(plan, reveal, public, |_, sum| {
        let enough: Vec<Basis> = Basis::all().filter(|basis| basis.holds(sum.bits)).collect();
        let smallest = enough
            .iter()
            .map(|basis| basis.modulus())
            .min()
            .unwrap_or(0);
        enough
            .into_iter()
            .filter(|basis| basis.modulus() <= 3 * smallest)
            .collect()
    })
}

/// The same, among the `candidates` for each stage.
pub fn count(
    plan: &Plan,
    reveal: Reveal,
    public: bool,
    candidates: impl Fn(usize, &Sum) -> Vec<Basis>,
) -> (Vec<Option<Basis>>, Cost) {
    let tensors = plan.tensors();
    let mut counter = Counter {
        tensors: &tensors,
        public,
        samples: vec![Number::new(vec![Clear::input_bit([0]); 8])],
    };
    let (mut bases, mut stage_bytes) = (Vec::new(), Vec::new());
    for (stage, op) in plan.ops.iter().enumerate() {
        let (mut clear, mut basis) = (Clear::default(), None);
        let (mut bytes, size) = (0, tensors[stage + 1].shape.size());
        let sample = match op {
            Op::Clamp(clamp) => {
                let finish = |clear: &mut Clear, sums: &Bundle| {
                    network::activate(clear, sums, clamp, plan.approximate)
                };
                let (chosen, total) =
                    counter.cheapest(&clamp.sum, candidates(stage, &clamp.sum), finish);
                (basis, bytes) = (Some(chosen), total);
                Number::secret(&clear, &[0], clamp.bits as usize + 1)
            }
            Op::Max(max) => {
                let input = &counter.samples[max.input];
                (1..max.axis.size).fold(input.clone(), |best, _| best.max(&mut clear, input))
            }
            Op::Table(table) => {
                counter.samples[table.input].look_up(&mut clear, &[], table.bits as usize + 1)
            }
        };
        counter.samples.push(sample);
        bases.push(basis);
        stage_bytes.push((bytes + clear.bytes() * size) as u64);
    }
    let sum = &plan.output.sum;
    let (basis, bytes) = counter.cheapest(sum, candidates(plan.ops.len(), sum), |clear, sums| {
        sums.to_number(clear, sum.bits)
    });
    bases.push(Some(basis));
    stage_bytes.push((bytes + answer::bytes(&plan.output, reveal)) as u64);

    let transfers = 8 * plan.input.shape.size();
    let sent = (EXTENSION.bytes(transfers) + inputs::chosen_length(transfers)) as u64;
    stage_bytes[0] += sent + inputs::sealed_length(transfers) as u64;
    let bytes = stage_bytes.iter().sum();
    let cost = Cost {
        bytes,
        stage_bytes,
        round_trips: 1,
        hint_bytes: 0,
        memory: memory(plan, &tensors) as u64,
        memory_per_image: (transfers * size_of::<Block>()) as u64,
        // `bytes` leaves out only what each piece adds: its hash key, and the keeping of it.
        client_memory: bytes * 9 / 8 + (2 << 20),
        unread_per_image: sent,
    };
    (bases, cost)
}

/// The labels of every tensor, and the working memory of the operation that needs most.
fn memory(plan: &Plan, tensors: &[Tensor]) -> usize {
    let labels =
        |tensor: &Tensor| tensor.shape.size() * tensor.width() as usize * size_of::<Block>();
    let sums = plan.sums().map(|(_, sum)| sum_memory(sum, tensors));
    let maxima = plan
        .ops
        .iter()
        .zip(&tensors[1..])
        .map(|(op, result)| match op {
            Op::Max(max) => max.axis.size * result.shape.size() * size_of::<usize>(),
            _ => 0,
        });
    // A result is held twice more while its pieces are joined and put in order.
    let joining = 2 * tensors.iter().map(labels).max().unwrap_or(0);
    tensors.iter().map(labels).sum::<usize>() + joining + sums.chain(maxima).max().unwrap_or(0)
}

/// The partial sums, and the inputs of one term at a time.
fn sum_memory(sum: &Sum, tensors: &[Tensor]) -> usize {
    let term_memory = |term: &onn_model::Term| {
        let input = tensors[term.input].shape;
        let read = term.channels.len() * input.area();
        // Residues, and 129 one-hot labels. Pooling can make more values than it reads.
        let factors = 4 * BUNDLE_BYTES * read.max(term.source_shape(input).size());
        factors + fan_out::memory(term, sum.shape)
    };
    // A thread's products can be a quarter as large as its partial sums.
    let partial_sums = Totals::parts(sum.shape) * sum.shape.size() * BUNDLE_BYTES * 5 / 4;
    partial_sums + sum.terms.iter().map(term_memory).max().unwrap_or(0)
}

struct Counter<'a> {
    tensors: &'a [Tensor],
    public: bool,
    /// One lane of each tensor so far.
    samples: Vec<Number>,
}

impl Counter<'_> {
    fn cheapest(
        &self,
        sum: &Sum,
        candidates: Vec<Basis>,
        finish: impl Fn(&mut Clear, &Bundle) -> Number,
    ) -> (Basis, usize) {
        let products = |term: &onn_model::Term| {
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
        let price = |basis: Basis| {
            let mut clear = Clear::default();
            let zero = Bundle::zero(&clear, basis, 1);
            finish(&mut clear, &zero);
            let ciphertexts = private_products * basis.primes().count();
            let bytes = clear.bytes() * sum.shape.size()
                + ciphertexts * size_of::<Block>()
                + self.factor_bytes(sum, basis);
            let pads = private_products
                * basis
                    .primes()
                    .map(|prime| usize::from(prime.get()))
                    .sum::<usize>();
            (bytes + pads * BYTES_PER_PAD, basis, bytes)
        };
        let (_, basis, bytes) = candidates
            .into_iter()
            .map(price)
            .min_by_key(|&(price, ..)| price)
            .expect("ten primes hold any sum");
        (basis, bytes)
    }

    fn factor_bytes(&self, sum: &Sum, basis: Basis) -> usize {
        let term_bytes = |term: &onn_model::Term| {
            let (shape, sample) = (self.tensors[term.input].shape, &self.samples[term.input]);
            let (mut each_input, mut each_pooled) = (Clear::default(), Clear::default());
            if term.pool.is_some() {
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
        };
        sum.terms.iter().map(term_bytes).sum()
    }
}
