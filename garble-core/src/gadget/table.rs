//! Lookups in a table that only the garbler knows (Heath, Kolesnikov and Ng, 2024).
//!
//! The garbler reorders the table by the index's mask, pads it and sends it. Entry `j` is padded by
//! one fresh word, and for each index bit by an entry of a random table of which the evaluator sees
//! the half on its own side. So every entry but its own has a pad that it never sees, at the highest
//! bit where they differ, and the fresh word covers its own. The circuit takes the pads off again.

use super::{Number, one_hot};
use crate::{Bit, Party};

impl Number {
    /// `table[self]`, in `width ≤ 16` bits. Entries that the table lacks are 0.
    ///
    /// Costs two bytes for each possible index, and `width + 1` ciphertexts for each bit of it.
    pub fn look_up(&self, party: &mut impl Party, table: &[u32], width: usize) -> Number {
        let lanes = self.lanes();
        let own_pads = party.random_words(lanes);
        let entry = |index| table.get(index).map_or(0, |&entry| entry as u16);
        let mut entries: Vec<u16> = (0..1 << self.width())
            .flat_map(|index| own_pads.iter().map(move |pad| entry(index) ^ pad))
            .collect();
        let own_pads: Vec<i64> = own_pads.into_iter().map(i64::from).collect();
        let mut result = Number::secret(party, &own_pads, width).into_bits();

        let (colours, masks): (Vec<Bit>, Vec<_>) =
            self.bits().iter().map(|bit| party.unmask(bit)).unzip();
        for (place, masks) in masks.iter().enumerate() {
            swap_halves(&mut entries, lanes << place, masks);
        }
        let mut hot = vec![party.one(lanes)];
        for (place, colour) in colours.iter().enumerate() {
            let (pad, pads) = party.half_hidden_table(&hot, colour, width);
            for (bit, pad) in result.iter_mut().zip(&pad) {
                *bit ^= pad;
            }
            for entries in entries.chunks_exact_mut(pads.len()) {
                for (entry, pad) in entries.iter_mut().zip(&pads) {
                    *entry ^= pad;
                }
            }
            one_hot::grow(party, &mut hot, colour, 1 << place);
        }
        party.publish(&mut entries);
        Number::new(
            result
                .into_iter()
                .zip(0..)
                .map(|(bit, place)| bit ^ &one_hot::select(&hot, &entries, place))
                .collect(),
        )
    }
}

/// Swaps neighbouring runs of `half` entries in the lanes whose mask is set, without a branch.
fn swap_halves(entries: &mut [u16], half: usize, masks: &[u64]) {
    for run in entries.chunks_exact_mut(2 * half) {
        let (lower, upper) = run.split_at_mut(half);
        for (lower, upper) in lower
            .chunks_exact_mut(masks.len())
            .zip(upper.chunks_exact_mut(masks.len()))
        {
            for ((lower, upper), mask) in lower.iter_mut().zip(upper).zip(masks) {
                let difference = (*lower ^ *upper) & mask.wrapping_neg() as u16;
                *lower ^= difference;
                *upper ^= difference;
            }
        }
    }
}
