//! The gates, and the three parties that run them.
//!
//! A gadget is written once against [`Party`]. Arguments that hold the garbler's secrets are read
//! by the [`Garbler`] and by [`Clear`]; the [`Evaluator`] passes anything of the same length.

mod clear;
mod evaluator;
mod garbler;
mod hasher;
mod offsets;

pub use clear::Clear;
pub use evaluator::{Evaluator, WrongLength};
pub use garbler::Garbler;
pub use offsets::Offsets;

use crate::gadget::OneHot;
use crate::{Bit, Block, Prime, Residue};

/// One side of a garbled circuit. Costs are in 16-byte ciphertexts per lane.
pub trait Party {
    /// The constant 1. Free.
    fn one(&self, lanes: usize) -> Bit;

    /// The lowest bit of each of the garbler's `secrets`. Free.
    fn secret(&self, secrets: &[u64]) -> Bit;

    /// Splits a wire into a known wire of its colour and the garbler's masks, which XOR to it. Free.
    fn unmask(&self, wire: &Bit) -> (Bit, Vec<u64>);

    /// AND with a known wire: the evaluator's half gate (Zahur, Rosulek and Evans, 2015). Costs 1.
    fn and_known(&mut self, known: &Bit, other: &Bit) -> Bit;

    /// AND with the lowest bit of each of the garbler's `secrets`: the garbler's half gate. Costs 1.
    fn and_secret(&mut self, wire: &Bit, secrets: &[u64]) -> Bit;

    /// ANDs `bit` with each of `hot`, all known, given that exactly one of `hot` is set wherever
    /// `bit` is, and at most one elsewhere (Heath and Kolesnikov, 2021). Costs 1.
    fn and_one_hot(&mut self, hot: &[Bit], bit: &Bit) -> Vec<Bit>;

    /// Looks up a random table at the index whose low bits are one-hot in `hot` and whose top bit
    /// is `bit`, all known. The evaluator learns the half of the table that `bit` selects, and the
    /// garbler gets all of it, entry by entry and then lane by lane. Costs `width`.
    fn half_hidden_table(&mut self, hot: &[Bit], bit: &Bit, width: usize) -> (Vec<Bit>, Vec<u16>);

    /// Words that only the garbler knows, uniformly random.
    fn random_words(&mut self, count: usize) -> Vec<u16>;

    /// Gives the garbler's `words` to the evaluator, at two bytes each.
    fn publish(&mut self, words: &mut [u16]);

    /// The constant 0 modulo `prime`. Free.
    fn zero(&self, prime: Prime, lanes: usize) -> Residue {
        Residue::zero(prime, prime.digits(), lanes)
    }

    /// What the garbler's colours add to the values of `wire`; zeros for any other party.
    fn masks(&self, wire: &Residue) -> Vec<u16> {
        vec![0; wire.lanes()]
    }

    /// Adds the garbler's `secrets`, which are reduced. Free.
    fn add_secret(&self, wire: &mut Residue, secrets: &[u16]);

    /// A projection gate: `table[x]` modulo `to`, for a table that only the garbler needs. Costs `p − 1`.
    fn project(&mut self, wire: &Residue, to: Prime, table: &[u16]) -> Residue;

    /// A bit as a residue: a projection from modulus 2. Costs 1.
    fn lift(&mut self, wire: &Bit, to: Prime) -> Residue;

    /// The bits of the wire's colour, as known wires, lowest first. Costs under `3p`.
    fn colour_bits(&mut self, wire: &Residue) -> Vec<Bit>;

    /// One lane of `wire` times each of the garbler's `weights`, which are reduced (Heath, 2024).
    /// Costs 1 per weight.
    fn times_secrets(&mut self, wire: &OneHot, lane: usize, weights: &[u16]) -> Residue;

    /// Each lane of `other` times the evaluator's colour of that lane of `wire`: the evaluator's half
    /// gate (Ball, Carmer, Malkin, Rosulek and Schimanski, 2019). Costs `p − 1`.
    fn colours_times(&mut self, wire: &Residue, other: &Residue) -> Residue;

    /// Every lane of `others` times the evaluator's colour of one lane of `wire`. Costs 1.
    fn hot_colour_times(&mut self, wire: &OneHot, lane: usize, others: &Residue) -> Residue;

    /// NOT. Free.
    fn not(&self, wire: &Bit) -> Bit {
        self.one(wire.lanes()) ^ wire
    }

    /// AND. Costs 1 if either wire is known, and otherwise 2.
    fn and(&mut self, left: &Bit, right: &Bit) -> Bit {
        if left.known {
            self.and_known(left, right)
        } else if right.known {
            self.and_known(right, left)
        } else {
            let (colour, masks) = self.unmask(left);
            self.and_known(&colour, right) ^ &self.and_secret(right, &masks)
        }
    }
}

/// 1 if two small values are equal and otherwise 0, without a branch.
#[inline(always)]
fn equal(left: u16, right: u16) -> u64 {
    u64::from(left ^ right).wrapping_sub(1) >> 63
}

/// Clears the colours of hashes that become labels of a known wire.
fn clear_colours(blocks: &mut [Block]) {
    for block in blocks {
        *block = block.with_colour(0);
    }
}
