//! The party that computes on plain values, and counts what garbling them would send.

use super::Party;
use crate::gadget::OneHot;
use crate::{Bit, Block, Prime, Residue};

/// Runs a gadget in the clear: every mask is 0, so a wire's colour is its value.
#[derive(Clone, Debug, Default)]
pub struct Clear {
    ciphertexts: usize,
    words: usize,
}

impl Clear {
    /// A Boolean input of the evaluator's, from the lowest bit of each of `values`.
    pub fn input_bit(values: impl IntoIterator<Item = u64>) -> Bit {
        Bit::from_input_labels(
            values
                .into_iter()
                .map(|value| Block::ONE.times(value))
                .collect(),
        )
    }

    /// An input modulo `prime`.
    pub fn input_residue(prime: Prime, values: &[i64]) -> Residue {
        let mut wire = Residue::zero(prime, 1, values.len());
        let reduced: Vec<u16> = values.iter().copied().map(prime.reducer()).collect();
        wire.add_offset(&[1], &reduced);
        wire
    }

    /// The ciphertexts of the gates so far, over all lanes.
    pub fn ciphertexts(&self) -> usize {
        self.ciphertexts
    }

    /// The size of the tables of the gates so far, without the hash key.
    pub fn bytes(&self) -> usize {
        self.ciphertexts * size_of::<Block>() + self.words * size_of::<u16>()
    }
}

fn product(left: &Bit, right: &Bit) -> Bit {
    let mut product = Bit {
        labels: left.labels.clone(),
        known: left.known && right.known,
    };
    product.update(&right.labels, |left, &right| left & right);
    product
}

impl Party for Clear {
    fn one(&self, lanes: usize) -> Bit {
        Bit::from_input_labels(vec![Block::ONE; lanes])
    }

    fn secret(&self, secrets: &[u64]) -> Bit {
        Bit {
            known: false,
            ..Self::input_bit(secrets.iter().copied())
        }
    }

    fn unmask(&self, wire: &Bit) -> (Bit, Vec<u64>) {
        (Self::input_bit(wire.colours()), vec![0; wire.lanes()])
    }

    fn and_known(&mut self, known: &Bit, other: &Bit) -> Bit {
        self.ciphertexts += known.lanes();
        product(known, other)
    }

    fn and_secret(&mut self, wire: &Bit, secrets: &[u64]) -> Bit {
        self.ciphertexts += wire.lanes();
        product(wire, &self.secret(secrets))
    }

    fn and_one_hot(&mut self, hot: &[Bit], bit: &Bit) -> Vec<Bit> {
        self.ciphertexts += bit.lanes();
        hot.iter().map(|hot| product(hot, bit)).collect()
    }

    fn half_hidden_table(&mut self, hot: &[Bit], bit: &Bit, width: usize) -> (Vec<Bit>, Vec<u16>) {
        self.ciphertexts += width * bit.lanes();
        (
            vec![self.secret(&vec![0; bit.lanes()]); width],
            vec![0; 2 * hot.len() * bit.lanes()],
        )
    }

    fn random_words(&mut self, count: usize) -> Vec<u16> {
        vec![0; count]
    }

    fn publish(&mut self, words: &mut [u16]) {
        self.words += words.len();
    }

    fn zero(&self, prime: Prime, lanes: usize) -> Residue {
        Residue::zero(prime, 1, lanes)
    }

    fn add_secret(&self, wire: &mut Residue, secrets: &[u16]) {
        wire.add_offset(&[1], secrets);
    }

    fn project(&mut self, wire: &Residue, to: Prime, table: &[u16]) -> Residue {
        self.ciphertexts += usize::from(wire.prime().get() - 1) * wire.lanes();
        let values: Vec<i64> = wire
            .colours()
            .iter()
            .map(|&value| table[usize::from(value)].into())
            .collect();
        Self::input_residue(to, &values)
    }

    fn lift(&mut self, wire: &Bit, to: Prime) -> Residue {
        self.ciphertexts += wire.lanes();
        Self::input_residue(
            to,
            &wire.colours().map(|value| value as i64).collect::<Vec<_>>(),
        )
    }

    fn colour_bits(&mut self, wire: &Residue) -> Vec<Bit> {
        let bit = |place: usize| {
            let keys = usize::from(wire.prime().get()).div_ceil(1usize << place);
            let parity_rows = keys - 1;
            let pairing_rows = if keys > 2 { keys / 2 } else { 0 };
            self.ciphertexts += (parity_rows + pairing_rows) * wire.lanes();
            Self::input_bit(
                wire.colours()
                    .iter()
                    .map(|&value| u64::from(value) >> place),
            )
        };
        (0..wire.prime().bits()).map(bit).collect()
    }

    fn times_secrets(&mut self, wire: &OneHot, lane: usize, weights: &[u16]) -> Residue {
        self.ciphertexts += weights.len();
        let products: Vec<i64> = weights
            .iter()
            .map(|weight| (weight * wire.colour(lane)).into())
            .collect();
        Self::input_residue(wire.prime(), &products)
    }

    fn colours_times(&mut self, wire: &Residue, other: &Residue) -> Residue {
        self.ciphertexts += usize::from(wire.prime().get() - 1) * wire.lanes();
        let mut products = self.zero(wire.prime(), wire.lanes());
        products.add_multiples(other, wire.colours());
        products
    }

    fn hot_colour_times(&mut self, wire: &OneHot, lane: usize, others: &Residue) -> Residue {
        self.times_secrets(wire, lane, others.colours())
    }
}
