//! One-hot form (Heath and Kolesnikov, 2021): a known wire for each possible value of a colour.
//!
//! The evaluator then holds the label of 0 of every wire but one. That makes any public function of
//! the colour free, and a product with a secret of the garbler's one ciphertext.

use super::Number;
use crate::{Basis, Bit, Block, Party, Prime, Residue};

/// A residue in one-hot form.
#[derive(Clone)]
pub struct OneHot {
    prime: Prime,
    hot: Vec<Bit>,
    /// This party's colours: masks for the garbler, and masked values for the evaluator.
    colours: Vec<u16>,
}

impl OneHot {
    /// Expands the colour of `wire`.
    pub fn new(party: &mut impl Party, wire: &Residue) -> Self {
        let bits = party.colour_bits(wire);
        Self {
            prime: wire.prime(),
            hot: expand(party, &bits, wire.prime().get().into()),
            colours: wire.colours().to_vec(),
        }
    }

    /// The residues of a short number that the evaluator knows, which need no mask and no projection.
    pub fn of_known(party: &mut impl Party, number: &Number, basis: Basis) -> Vec<Self> {
        let values = expand(party, number.bits(), 1 << number.width());
        let residue = |prime: Prime| {
            let mut hot = vec![Bit::zero(number.lanes()); prime.get().into()];
            for (value, wire) in values.iter().enumerate() {
                hot[value % usize::from(prime.get())] ^= wire;
            }
            let colours = number
                .colours()
                .into_iter()
                .map(|value| prime.reducer()(value as i64))
                .collect();
            Self {
                prime,
                hot,
                colours,
            }
        };
        basis.primes().map(residue).collect()
    }

    /// The modulus.
    pub fn prime(&self) -> Prime {
        self.prime
    }

    pub(crate) fn colour(&self, lane: usize) -> u16 {
        self.colours[lane]
    }

    /// One lane's label for each colour.
    pub(crate) fn labels(&self, lane: usize) -> Vec<Block> {
        self.hot.iter().map(|wire| wire.labels[lane]).collect()
    }

    /// A public function of the colour. Free.
    pub(super) fn look_up(&self, width: usize, table: impl Fn(i64) -> i64) -> Number {
        look_up(&self.hot, width, table)
    }
}

/// One wire for each value below `count`, which the known `bits` must not reach.
pub(super) fn expand(party: &mut impl Party, bits: &[Bit], count: usize) -> Vec<Bit> {
    let mut hot = vec![party.one(bits[0].lanes())];
    for bit in bits {
        let new = hot.len().min(count - hot.len());
        grow(party, &mut hot, bit, new);
    }
    hot
}

/// Takes `bit` as the next higher bit of the index of `hot`, which gains `new` wires.
pub(super) fn grow(party: &mut impl Party, hot: &mut Vec<Bit>, bit: &Bit, new: usize) {
    assert!(bit.known, "only a known wire has a one-hot form");
    let upper = if new == 1 {
        vec![bit.clone()]
    } else {
        party.and_one_hot(&hot[..new], bit)
    };
    for (lower, upper) in hot.iter_mut().zip(&upper) {
        *lower ^= upper;
    }
    hot.extend(upper);
}

/// A public function of the index of `hot`, in two's complement. Free.
pub(super) fn look_up(hot: &[Bit], width: usize, table: impl Fn(i64) -> i64) -> Number {
    let mut bits = vec![Bit::zero(hot[0].lanes()); width];
    for (wire, entry) in hot.iter().zip((0..).map(table)) {
        for (place, bit) in bits.iter_mut().enumerate() {
            if (entry >> place) & 1 == 1 {
                *bit ^= wire;
            }
        }
    }
    Number::new(bits)
}

/// Bit `place` of the entry at the index of `hot`, where each lane has its own `entries`. Free.
pub(crate) fn select(hot: &[Bit], entries: &[u16], place: usize) -> Bit {
    let mut bit = Bit::zero(hot[0].lanes());
    for (wire, entries) in hot.iter().zip(entries.chunks_exact(bit.lanes())) {
        bit.update(wire.labels.iter().zip(entries), |sum, (label, &entry)| {
            sum ^ label.times(u64::from(entry) >> place)
        });
    }
    bit
}
