//! The garbler's global secrets, and the encoding of inputs under them.

use rand::RngExt;
use zeroize::{Zeroize, ZeroizeOnDrop};

use crate::{Bit, Block, Prime, Residue};

/// The offsets `Δ` of one circuit: one for Boolean wires, and one for each prime.
///
/// Whoever holds two labels of one wire learns its offset, so a circuit may be evaluated on one
/// input only.
#[derive(Zeroize, ZeroizeOnDrop)]
pub struct Offsets {
    boolean: Block,
    primes: Vec<Vec<u16>>,
}

impl Offsets {
    /// Fresh offsets, from a generator that the operating system seeds.
    pub fn random() -> Self {
        let offset = |prime: Prime| {
            let mut digits = random_digits(prime, prime.digits());
            digits[0] = 1;
            digits
        };
        Self {
            boolean: Block::random(&mut rand::rng()).with_colour(1),
            primes: Prime::all().map(offset).collect(),
        }
    }

    /// The garbler's side of a new Boolean input of the evaluator's.
    pub fn input_bit(&self, lanes: usize) -> Bit {
        let mut rng = rand::rng();
        Bit::from_input_labels(
            (0..lanes)
                .map(|_| Block::random(&mut rng).with_colour(0))
                .collect(),
        )
    }

    /// The evaluator's side of `wire`, for the lowest bit of each of `values`.
    pub fn encode_bit(&self, wire: &Bit, values: impl IntoIterator<Item = u64>) -> Bit {
        let mut encoded = wire.clone();
        let offset = self.boolean;
        encoded.update(values, |label, value| label ^ offset.times(value));
        encoded
    }

    /// The garbler's side of a new input modulo `prime`.
    pub fn input_residue(&self, prime: Prime, lanes: usize) -> Residue {
        let mut wire = Residue::zero(prime, prime.digits(), lanes);
        for digit in 0..prime.digits() {
            wire.at_mut(digit, 0)[..lanes].copy_from_slice(&random_digits(prime, lanes));
        }
        wire
    }

    /// The evaluator's side of `wire`, for `values` modulo its prime.
    pub fn encode_residue(&self, wire: &Residue, values: &[i64]) -> Residue {
        let values: Vec<u16> = values.iter().copied().map(wire.prime().reducer()).collect();
        let mut encoded = wire.clone();
        encoded.add_offset(self.of(wire.prime()), &values);
        encoded
    }

    pub(super) fn boolean(&self) -> Block {
        self.boolean
    }

    pub(super) fn of(&self, prime: Prime) -> &[u16] {
        &self.primes[prime.index()]
    }
}

/// `Uniform` rejects where `random_range` would leave a small bias.
fn random_digits(prime: Prime, count: usize) -> Vec<u16> {
    let digit = rand::distr::Uniform::new(0, prime.get()).expect("a prime is positive");
    rand::rng().sample_iter(digit).take(count).collect()
}
