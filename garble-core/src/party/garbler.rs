//! The party that knows the labels of 0, and writes the garbled tables.

use std::iter::repeat;

use rand::RngExt;

use super::hasher::Hasher;
use super::{Offsets, Party, clear_colours, equal};
use crate::bit::update;
use crate::digits::{PadSum, TILE, with_field};
use crate::gadget::{OneHot, one_hot};
use crate::residue::tiles;
use crate::{Bit, Block, Prime, Residue};

/// Garbles one piece of a circuit. Pieces that share [`Offsets`] share wires, and can run in parallel.
pub struct Garbler<'a> {
    offsets: &'a Offsets,
    hasher: Hasher,
    tables: Vec<u8>,
}

impl<'a> Garbler<'a> {
    /// Starts a piece under a fresh hash key, which heads its tables.
    pub fn new(offsets: &'a Offsets) -> Self {
        let key = Block::random(&mut rand::rng());
        Self {
            offsets,
            hasher: Hasher::new(key),
            tables: bytemuck::bytes_of(&key).to_vec(),
        }
    }

    /// What the [`Evaluator`](super::Evaluator) of this piece needs.
    pub fn finish(self) -> Vec<u8> {
        self.tables
    }

    fn send(&mut self, rows: &[Block]) {
        self.tables.extend_from_slice(bytemuck::cast_slice(rows));
    }

    /// The labels of 0 and of 1.
    fn both_labels(&self, wire: &Bit) -> [Vec<Block>; 2] {
        [
            wire.labels.clone(),
            self.offsets.encode_bit(wire, repeat(1)).labels,
        ]
    }

    fn both_hashes(&mut self, wire: &Bit) -> [Vec<Block>; 2] {
        let gate = self.hasher.gate(2);
        self.both_labels(wire)
            .map(|labels| self.hasher.blocks(gate, labels))
    }

    /// The packed labels of `wire`, in the order of their colours.
    fn labels_by_colour(&self, wire: &Residue) -> Vec<Vec<Block>> {
        let mut label = wire.clone();
        let ones = vec![1; wire.lanes()];
        self.add_secret(&mut label, wire.colours());
        let next = |_| {
            let packed = label.pack();
            label.add_offset(self.offsets.of(wire.prime()), &ones);
            packed
        };
        (0..wire.prime().get()).map(next).collect()
    }

    /// A gate that takes the key of each colour to the label of that colour's value.
    /// The first colour's row is its pad alone, and is not sent.
    fn project_keys(&mut self, keys: &[Vec<Block>], values: &[Vec<u16>], to: Prime) -> Residue {
        let gate = self.hasher.gate(keys.len());
        let mut zero = self.hasher.pads(gate, &keys[0], to);
        self.add_secret(&mut zero, &values[0]);
        for (keys, values) in keys.iter().zip(values).skip(1) {
            let mut row = zero.clone();
            row.add_offset(self.offsets.of(to), values);
            row.add_multiple(&self.hasher.pads(gate, keys, to), -1);
            self.send(&row.pack());
        }
        zero
    }

    /// Gives each of `keys` the label of its index's lowest bit.
    fn parity_gate(&mut self, keys: &[Vec<Block>]) -> Bit {
        let gate = self.hasher.gate(keys.len());
        let mut zero = self.hasher.blocks(gate, keys[0].clone());
        clear_colours(&mut zero);
        for (index, keys) in keys.iter().enumerate().skip(1) {
            let mut row = self.hasher.blocks(gate, keys.clone());
            let offset = self.offsets.boolean().times(index as u64);
            update(&mut row, &zero, |hash, &zero| {
                hash.with_colour(0) ^ zero ^ offset
            });
            self.send(&row);
        }
        Bit::from_input_labels(zero)
    }

    /// Gives each pair of `keys` one key in common.
    fn pairing_gate(&mut self, keys: Vec<Vec<Block>>) -> Vec<Vec<Block>> {
        let gate = self.hasher.gate(keys.len());
        let mut parents: Vec<Vec<Block>> = Vec::new();
        for (index, keys) in keys.into_iter().enumerate() {
            let mut hashes = self.hasher.blocks(gate, keys);
            if index % 2 == 0 {
                parents.push(hashes);
            } else {
                update(&mut hashes, &parents[index / 2], |hash, &parent| {
                    hash ^ parent
                });
                self.send(&hashes);
            }
        }
        parents
    }
}

impl Party for Garbler<'_> {
    fn one(&self, lanes: usize) -> Bit {
        Bit::from_input_labels(vec![self.offsets.boolean() ^ Block::ONE; lanes])
    }

    fn secret(&self, secrets: &[u64]) -> Bit {
        Bit {
            labels: secrets
                .iter()
                .map(|&secret| self.offsets.boolean().times(secret))
                .collect(),
            known: false,
        }
    }

    fn unmask(&self, wire: &Bit) -> (Bit, Vec<u64>) {
        let masks: Vec<u64> = wire.colours().collect();
        (
            Bit::from_input_labels(self.offsets.encode_bit(wire, masks.iter().copied()).labels),
            masks,
        )
    }

    fn and_known(&mut self, known: &Bit, other: &Bit) -> Bit {
        assert!(known.known && known.lanes() == other.lanes());
        let [mut zero, mut row] = self.both_hashes(known);
        if other.known {
            clear_colours(&mut zero);
            clear_colours(&mut row);
        }
        update(
            &mut row,
            zero.iter().zip(&other.labels),
            |one, (&zero, &other)| one ^ zero ^ other,
        );
        self.send(&row);
        Bit {
            labels: zero,
            known: other.known,
        }
    }

    fn and_secret(&mut self, wire: &Bit, secrets: &[u64]) -> Bit {
        assert_eq!(wire.lanes(), secrets.len());
        let [mut zero, mut row] = self.both_hashes(wire);
        let offset = self.offsets.boolean();
        update(
            &mut row,
            zero.iter().zip(secrets),
            |one, (&zero, &secret)| one ^ zero ^ offset.times(secret),
        );
        update(
            &mut zero,
            row.iter().zip(&wire.labels),
            |zero, (row, label)| zero ^ row.times(label.colour()),
        );
        self.send(&row);
        Bit {
            labels: zero,
            known: false,
        }
    }

    fn and_one_hot(&mut self, hot: &[Bit], bit: &Bit) -> Vec<Bit> {
        let products = self.hasher.known_wires(hot);
        let row = products
            .iter()
            .fold(bit.clone(), |row, product| row ^ product);
        self.send(&row.labels);
        products
    }

    fn half_hidden_table(&mut self, hot: &[Bit], bit: &Bit, width: usize) -> (Vec<Bit>, Vec<u16>) {
        let gate = self.hasher.gate(2);
        let halves = self
            .both_labels(bit)
            .map(|labels| self.hasher.words(gate, &labels, hot.len()));
        let output = |place| {
            let [mut zero, mut row] = self.both_hashes(bit).map(|labels| Bit {
                labels,
                known: false,
            });
            zero ^= &one_hot::select(hot, &halves[0], place);
            row ^= &one_hot::select(hot, &halves[1], place);
            self.send(&(row ^ &zero).labels);
            zero
        };
        ((0..width).map(output).collect(), halves.concat())
    }

    fn random_words(&mut self, count: usize) -> Vec<u16> {
        rand::rng().random_iter().take(count).collect()
    }

    fn publish(&mut self, words: &mut [u16]) {
        self.tables.extend_from_slice(bytemuck::cast_slice(words));
    }

    fn masks(&self, wire: &Residue) -> Vec<u16> {
        wire.colours().to_vec()
    }

    fn add_secret(&self, wire: &mut Residue, secrets: &[u16]) {
        let negated: Vec<u16> = secrets
            .iter()
            .map(|secret| wire.prime().get() - secret)
            .collect();
        wire.add_offset(self.offsets.of(wire.prime()), &negated);
    }

    fn project(&mut self, wire: &Residue, to: Prime, table: &[u16]) -> Residue {
        assert_eq!(
            table.len(),
            wire.prime().get().into(),
            "a table has one entry for each residue"
        );
        let reduce = wire.prime().reducer();
        let entries: Vec<u16> = table
            .iter()
            .map(|&entry| to.reducer()(entry.into()))
            .collect();
        let value = |colour: u16, mask: u16| {
            let input = reduce(i64::from(colour) - i64::from(mask));
            entries
                .iter()
                .zip(0..)
                .map(|(entry, index)| entry * equal(index, input) as u16)
                .sum()
        };
        let values: Vec<Vec<u16>> = (0..wire.prime().get())
            .map(|colour| {
                wire.colours()
                    .iter()
                    .map(|&mask| value(colour, mask))
                    .collect()
            })
            .collect();
        self.project_keys(&self.labels_by_colour(wire), &values, to)
    }

    fn lift(&mut self, wire: &Bit, to: Prime) -> Residue {
        let (colour, masks) = self.unmask(wire);
        let values = [0, 1].map(|colour| masks.iter().map(|mask| (mask ^ colour) as u16).collect());
        self.project_keys(&self.both_labels(&colour), &values, to)
    }

    fn colour_bits(&mut self, wire: &Residue) -> Vec<Bit> {
        let mut keys = self.labels_by_colour(wire);
        let mut bits = Vec::new();
        loop {
            bits.push(self.parity_gate(&keys));
            if keys.len() == 2 {
                return bits;
            }
            keys = self.pairing_gate(keys);
        }
    }

    fn times_secrets(&mut self, wire: &OneHot, lane: usize, weights: &[u16]) -> Residue {
        let prime = wire.prime();
        let seeds = wire.labels(lane);
        let mask = wire.colour(lane);
        let mut products = self.zero(prime, weights.len());
        let offset = self.offsets.of(prime);
        let mut sums = vec![PadSum::default(); prime.digits()];
        let mut rows = [Block::ZERO; TILE];
        for (first, tile) in tiles(weights) {
            self.hasher.sum_pads(&seeds, prime, &mut sums);
            with_field!(prime, field => {
                let weights = field.load(&tile);
                let masked = field.reduce(weights * field.splat(mask));
                // The row is Σ T_j + w·Δ, and the label of 0 is Σ j·T_j + r·w·Δ.
                field.pack(#[inline(always)] |digit| {
                    let PadSum { plain, weighted } = &sums[digit];
                    let offset = field.splat(offset[digit]);
                    field.store(field.reduce(field.load(weighted) + masked * offset), products.at_mut(digit, first));
                    field.reduce(field.load(plain) + weights * offset)
                }, &mut rows);
            });
            self.send(&rows[..TILE.min(weights.len() - first)]);
        }
        products
    }

    fn colours_times(&mut self, wire: &Residue, other: &Residue) -> Residue {
        let keys = self.labels_by_colour(wire);
        let prime = wire.prime();
        let gate = self.hasher.gate(keys.len());
        let zero = self.hasher.pads(gate, &keys[0], prime);
        // Row `c` cancels the `c·K` that the evaluator gets with `c` times its label of `other`.
        let mut label = zero.clone();
        for keys in &keys[1..] {
            label.add_multiple(other, -1);
            let mut row = label.clone();
            row.add_multiple(&self.hasher.pads(gate, keys, prime), -1);
            self.send(&row.pack());
        }
        zero
    }

    fn hot_colour_times(&mut self, wire: &OneHot, lane: usize, others: &Residue) -> Residue {
        let prime = wire.prime();
        let seeds = wire.labels(lane);
        let mut products = self.zero(prime, others.lanes());
        let mut sums = vec![PadSum::default(); prime.digits()];
        let mut rows = [Block::ZERO; TILE];
        for first in (0..others.lanes()).step_by(TILE) {
            self.hasher.sum_pads(&seeds, prime, &mut sums);
            // The row is Σ T_j − K, and the label of 0 is Σ j·T_j.
            with_field!(prime, field => field.pack(#[inline(always)] |digit| {
                let PadSum { plain, weighted } = &sums[digit];
                field.store(field.reduce(field.load(weighted)), products.at_mut(digit, first));
                field.reduce(field.load(plain) + field.complement(field.load(others.at(digit, first))))
            }, &mut rows));
            self.send(&rows[..TILE.min(others.lanes() - first)]);
        }
        products
    }
}
