//! The party that holds the labels of the true values, and reads the garbled tables.
//!
//! No gate fails, branches or chooses an address by a label, whatever the tables hold. Otherwise a
//! garbler could read the inputs by garbling something else and watching.

use std::borrow::Cow;

use super::hasher::Hasher;
use super::{Party, clear_colours, equal};
use crate::bit::update;
use crate::digits::{PadSum, TILE, with_field};
use crate::gadget::{OneHot, one_hot};
use crate::{Bit, Block, Prime, Residue};

/// The tables were longer or shorter than the circuit needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the garbled tables have the wrong length")]
pub struct WrongLength;

/// Evaluates one piece of a circuit.
pub struct Evaluator<'a> {
    hasher: Hasher,
    /// What is left to read, or nothing once the tables have run out.
    tables: Option<&'a [u8]>,
}

impl<'a> Evaluator<'a> {
    /// Starts on what a [`Garbler`](super::Garbler) finished with.
    pub fn new(tables: &'a [u8]) -> Self {
        let parts = tables.split_first_chunk::<16>();
        let key = parts.map_or(Block::ZERO, |(&key, _)| bytemuck::cast(key));
        Self {
            hasher: Hasher::new(key),
            tables: parts.map(|(_, rest)| rest),
        }
    }

    /// Checks that the gates read the tables exactly. If not, their results mean nothing.
    ///
    /// # Errors
    ///
    /// If the tables were too long or too short.
    pub fn finish(self) -> Result<(), WrongLength> {
        match self.rest()? {
            [] => Ok(()),
            _ => Err(WrongLength),
        }
    }

    /// What follows the tables, unless the gates ran past the end.
    ///
    /// # Errors
    ///
    /// If the tables were too short.
    pub fn rest(self) -> Result<&'a [u8], WrongLength> {
        self.tables.ok_or(WrongLength)
    }

    fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        let (bytes, rest) = self.tables.take()?.split_at_checked(count)?;
        self.tables = Some(rest);
        Some(bytes)
    }

    fn rows(&mut self, count: usize) -> Cow<'a, [Block]> {
        match self.bytes(count * size_of::<Block>()) {
            Some(bytes) => Cow::Borrowed(bytemuck::cast_slice(bytes)),
            None => Cow::Owned(vec![Block::ZERO; count]),
        }
    }

    /// The hashes of `labels`, each of which is one of so many `choices`.
    fn hashes(&mut self, labels: &[Block], choices: usize) -> Vec<Block> {
        let gate = self.hasher.gate(choices);
        self.hasher.blocks(gate, labels.to_vec())
    }

    /// Reads a row for each of `indices`, and XORs into each lane of `blocks` the row of its own index.
    fn add_own_rows(
        &mut self,
        blocks: &mut [Block],
        own: &[u16],
        indices: impl Iterator<Item = u16>,
    ) {
        for index in indices {
            let rows = self.rows(blocks.len());
            update(blocks, rows.iter().zip(own), |block, (row, &own)| {
                block ^ row.times(equal(own, index))
            });
        }
    }

    fn project_keys(
        &mut self,
        keys: &[Block],
        colours: &[u16],
        modulus: u16,
        to: Prime,
    ) -> Residue {
        let gate = self.hasher.gate(modulus.into());
        let mut labels = self.hasher.pads(gate, keys, to);
        let mut rows = vec![Block::ZERO; keys.len()];
        self.add_own_rows(&mut rows, colours, 1..modulus);
        labels += &Residue::unpack(to, &rows);
        labels
    }
}

impl Party for Evaluator<'_> {
    fn one(&self, lanes: usize) -> Bit {
        Bit::from_input_labels(vec![Block::ONE; lanes])
    }

    fn secret(&self, secrets: &[u64]) -> Bit {
        Bit {
            known: false,
            ..Bit::zero(secrets.len())
        }
    }

    fn unmask(&self, wire: &Bit) -> (Bit, Vec<u64>) {
        (
            Bit::from_input_labels(wire.labels.clone()),
            vec![0; wire.lanes()],
        )
    }

    fn and_known(&mut self, known: &Bit, other: &Bit) -> Bit {
        let mut labels = self.hashes(&known.labels, 2);
        let rows = self.rows(known.lanes());
        if other.known {
            clear_colours(&mut labels);
        }
        let inputs = rows.iter().zip(&known.labels).zip(&other.labels);
        update(&mut labels, inputs, |hash, ((&row, known), &other)| {
            hash ^ (row ^ other).times(known.colour())
        });
        Bit {
            labels,
            known: other.known,
        }
    }

    fn and_secret(&mut self, wire: &Bit, _: &[u64]) -> Bit {
        let mut labels = self.hashes(&wire.labels, 2);
        let rows = self.rows(wire.lanes());
        update(
            &mut labels,
            rows.iter().zip(&wire.labels),
            |hash, (row, label)| hash ^ row.times(label.colour()),
        );
        Bit {
            labels,
            known: false,
        }
    }

    fn and_one_hot(&mut self, hot: &[Bit], bit: &Bit) -> Vec<Bit> {
        // Every hash is right but the hot wire's, and the row gives the sum of all the right labels.
        let mut products = self.hasher.known_wires(hot);
        let row = Bit::from_input_labels(self.rows(bit.lanes()).into_owned());
        let error = products
            .iter()
            .fold(row ^ bit, |error, product| error ^ product);
        for (product, hot) in products.iter_mut().zip(hot) {
            product.update(
                error.labels.iter().zip(&hot.labels),
                |hash, (error, hot)| hash ^ error.times(hot.colour()),
            );
        }
        products
    }

    fn half_hidden_table(&mut self, hot: &[Bit], bit: &Bit, width: usize) -> (Vec<Bit>, Vec<u16>) {
        let gate = self.hasher.gate(2);
        let half = self.hasher.words(gate, &bit.labels, hot.len());
        let output = |place| self.and_secret(bit, &[]) ^ &one_hot::select(hot, &half, place);
        ((0..width).map(output).collect(), vec![0; 2 * half.len()])
    }

    fn random_words(&mut self, count: usize) -> Vec<u16> {
        vec![0; count]
    }

    fn publish(&mut self, words: &mut [u16]) {
        if let Some(bytes) = self.bytes(size_of_val(words)) {
            bytemuck::cast_slice_mut(words).copy_from_slice(bytes);
        }
    }

    fn add_secret(&self, _: &mut Residue, _: &[u16]) {}

    fn project(&mut self, wire: &Residue, to: Prime, _: &[u16]) -> Residue {
        self.project_keys(&wire.pack(), wire.colours(), wire.prime().get(), to)
    }

    fn lift(&mut self, wire: &Bit, to: Prime) -> Residue {
        let colours: Vec<u16> = wire.colours().map(|colour| colour as u16).collect();
        self.project_keys(&wire.labels, &colours, 2, to)
    }

    fn colour_bits(&mut self, wire: &Residue) -> Vec<Bit> {
        let mut keys = wire.pack();
        let mut own = wire.colours().to_vec();
        let mut count = wire.prime().get();
        let mut bits = Vec::new();
        loop {
            let mut labels = self.hashes(&keys, count.into());
            clear_colours(&mut labels);
            self.add_own_rows(&mut labels, &own, 1..count);
            bits.push(Bit::from_input_labels(labels));
            if count == 2 {
                return bits;
            }
            keys = self.hashes(&keys, count.into());
            self.add_own_rows(&mut keys, &own, (1..count).step_by(2));
            for index in &mut own {
                *index /= 2;
            }
            count = count.div_ceil(2);
        }
    }

    fn times_secrets(&mut self, wire: &OneHot, lane: usize, weights: &[u16]) -> Residue {
        let prime = wire.prime();
        let seeds = wire.labels(lane);
        let colour = wire.colour(lane);
        let mut products = self.zero(prime, weights.len());
        let mut sums = vec![PadSum::default(); prime.digits()];
        let rows = self.rows(weights.len());
        for (rows, first) in rows.chunks(TILE).zip((0..).step_by(TILE)) {
            self.hasher.sum_pads(&seeds, prime, &mut sums);
            // The label is c·row + Σ (j − c)·T_j, in which the one wrong pad counts zero times.
            with_field!(prime, field => field.unpack(rows, #[inline(always)] |digit, row| {
                let PadSum { plain, weighted } = &sums[digit];
                let difference = row + field.complement(field.reduce(field.load(plain)));
                let label = field.reduce(field.splat(colour) * difference + field.load(weighted));
                field.store(label, products.at_mut(digit, first));
            }));
        }
        products
    }

    fn colours_times(&mut self, wire: &Residue, other: &Residue) -> Residue {
        let mut products = self.project(wire, wire.prime(), &[]);
        products.add_multiples(other, wire.colours());
        products
    }

    fn hot_colour_times(&mut self, wire: &OneHot, lane: usize, others: &Residue) -> Residue {
        // These rows hold `−K` where those of a secret weight hold `w·Δ`.
        let mut products = self.times_secrets(wire, lane, &vec![0; others.lanes()]);
        products.add_multiple(others, wire.colour(lane).into());
        products
    }
}
