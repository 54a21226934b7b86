//! Binary integers on Boolean wires: addition, comparison, rescaling, max and argmax.

use super::Bundle;
use crate::{Basis, Bit, Party};

/// An integer in each lane, as bits from the lowest up. Unsigned, unless a method says otherwise.
#[derive(Clone, Debug)]
pub struct Number(Vec<Bit>);

impl Number {
    /// A number from at least one bit, all with the same lanes.
    ///
    /// # Panics
    ///
    /// If there is no bit, or their lanes differ.
    pub fn new(bits: Vec<Bit>) -> Self {
        assert!(!bits.is_empty() && bits.iter().all(|bit| bit.lanes() == bits[0].lanes()));
        Self(bits)
    }

    /// The low `width` bits of each of the garbler's `values`. Free.
    pub fn secret(party: &impl Party, values: &[i64], width: usize) -> Self {
        Self::new(
            (0..width)
                .map(|place| party.secret(&plane(values, place)))
                .collect(),
        )
    }

    /// The bits, lowest first.
    pub fn bits(&self) -> &[Bit] {
        &self.0
    }

    /// The bits, lowest first.
    pub fn into_bits(self) -> Vec<Bit> {
        self.0
    }

    /// The number of bits.
    pub fn width(&self) -> usize {
        self.0.len()
    }

    /// The number of lanes.
    pub fn lanes(&self) -> usize {
        self.0[0].lanes()
    }

    /// Whether the evaluator may see the value.
    pub fn is_known(&self) -> bool {
        self.0.iter().all(|bit| bit.known)
    }

    /// The colours of each lane's bits, as an integer. The two parties' colours XOR to the value.
    pub fn colours(&self) -> Vec<u64> {
        let colour = |lane: usize| {
            self.0
                .iter()
                .rev()
                .fold(0, |value, bit| (value << 1) | bit.labels[lane].colour())
        };
        (0..self.lanes()).map(colour).collect()
    }

    /// The given lanes, in the given order.
    pub fn gather(&self, lanes: impl IntoIterator<Item = usize> + Clone) -> Self {
        Self(self.0.iter().map(|bit| bit.gather(lanes.clone())).collect())
    }

    /// The given lanes, with the constant 0 where none is given.
    pub fn gather_padded(&self, lanes: &[Option<u32>]) -> Self {
        Self(self.0.iter().map(|bit| bit.gather_padded(lanes)).collect())
    }

    /// Adds the lanes of `other` after these.
    ///
    /// # Panics
    ///
    /// If the widths differ.
    pub fn append(&mut self, other: &Self) {
        assert_eq!(self.width(), other.width());
        for (bit, other) in self.0.iter_mut().zip(&other.0) {
            bit.append(other);
        }
    }

    /// `self >> shift`, which rescales and rounds down. Free.
    ///
    /// # Panics
    ///
    /// If no bit is left.
    pub fn rescale(mut self, shift: usize) -> Self {
        Self::new(self.0.split_off(shift))
    }

    /// The low `width` bits, with zeros above if there are fewer. Free.
    pub fn resize(mut self, width: usize) -> Self {
        self.0.resize(width, Bit::zero(self.lanes()));
        Self::new(self.0)
    }

    /// Flips the top bit, which turns two's complement into an unsigned number of the same order. Free.
    pub fn flip_sign(mut self, party: &impl Party) -> Self {
        let top = self.width() - 1;
        self.0[top] = party.not(&self.0[top]);
        self
    }

    /// Every bit inverted. Free.
    pub fn not(&self, party: &impl Party) -> Self {
        Self(self.0.iter().map(|bit| party.not(bit)).collect())
    }

    /// The sum modulo `2^width`, at one AND per bit but the last.
    ///
    /// # Panics
    ///
    /// If the widths differ.
    pub fn add(&self, party: &mut impl Party, other: &Self) -> Self {
        assert_eq!(self.width(), other.width());
        let mut carry = Bit::zero(self.lanes());
        let bit = |(place, (left, right)): (usize, (&Bit, &Bit))| {
            let left = left ^ &carry;
            let sum = &left ^ right;
            if place + 1 < self.width() {
                carry ^= &party.and(&left, &(right ^ &carry));
            }
            sum
        };
        Self(self.0.iter().zip(&other.0).enumerate().map(bit).collect())
    }

    /// Whether `self > other`, at one AND per bit.
    ///
    /// # Panics
    ///
    /// If the widths differ.
    pub fn greater_than(&self, party: &mut impl Party, other: &Self) -> Bit {
        assert_eq!(self.width(), other.width());
        self.0
            .iter()
            .zip(&other.0)
            .fold(Bit::zero(self.lanes()), |greater, (left, right)| {
                party.and(&(left ^ &greater), &(right ^ &greater)) ^ left
            })
    }

    /// `other` where `choice` is set, and `self` elsewhere.
    ///
    /// # Panics
    ///
    /// If the widths differ.
    pub fn select(&self, party: &mut impl Party, choice: &Bit, other: &Self) -> Self {
        assert_eq!(self.width(), other.width());
        Self(
            self.0
                .iter()
                .zip(&other.0)
                .map(|(kept, other)| party.and(choice, &(kept ^ other)) ^ kept)
                .collect(),
        )
    }

    /// Whether every bit is set.
    pub fn all_ones(&self, party: &mut impl Party) -> Bit {
        self.0[1..]
            .iter()
            .fold(self.0[0].clone(), |all, bit| party.and(&all, bit))
    }

    /// `min(max(self, 0), 2^bits)` in `bits + 1` bits, for two's complement wider than `bits`.
    pub fn clamp(&self, party: &mut impl Party, bits: usize) -> Self {
        let inside = Self::new(self.0[bits..].to_vec())
            .not(party)
            .all_ones(party);
        let mut clamped: Vec<Bit> = self.0[..bits]
            .iter()
            .map(|bit| party.and(&inside, bit))
            .collect();
        clamped.push(party.not(&self.0[self.width() - 1]) ^ &inside);
        Self(clamped)
    }

    /// The larger of the two in each lane.
    ///
    /// # Panics
    ///
    /// If the widths differ.
    pub fn max(&self, party: &mut impl Party, other: &Self) -> Self {
        let greater = other.greater_than(party, self);
        self.select(party, &greater, other)
    }

    /// Across the lanes, the largest value and the first lane that holds it, each in one lane.
    pub fn argmax(&self, party: &mut impl Party) -> (Self, Self) {
        // Each round appends to a winner the next bit of its index.
        let mut entries = self.clone();
        while entries.lanes() > 1 {
            let paired = entries.lanes() / 2 * 2;
            let [left, right] = [0, 1].map(|side| entries.gather((side..paired).step_by(2)));
            let right_wins = right
                .clone()
                .resize(self.width())
                .greater_than(party, &left.clone().resize(self.width()));
            let mut winners = left.select(party, &right_wins, &right);
            winners.0.push(right_wins);
            winners.append(
                &entries
                    .gather(paired..entries.lanes())
                    .resize(winners.width()),
            );
            entries = winners;
        }
        let width = entries.width().max(self.width() + 1);
        (
            entries.clone().resize(self.width()),
            entries.resize(width).rescale(self.width()),
        )
    }

    /// The same value in residues, at one ciphertext for each bit and prime.
    pub fn to_bundle(&self, party: &mut impl Party, basis: Basis) -> Bundle {
        let mut bundle = Bundle::zero(party, basis, self.lanes());
        for residue in bundle.residues_mut() {
            let prime = residue.prime();
            for (place, bit) in self.0.iter().enumerate() {
                // Modulo 2, only the lowest bit counts.
                if place == 0 || prime.get() > 2 {
                    residue.add_multiple(&party.lift(bit, prime), 1 << place);
                }
            }
        }
        bundle
    }
}

/// Each value with its bit `place` moved lowest.
pub(super) fn plane(values: &[i64], place: usize) -> Vec<u64> {
    values.iter().map(|value| (value >> place) as u64).collect()
}
