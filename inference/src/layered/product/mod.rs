//! Products of two shared tensors. `docs/layered-products.md` has the constructions.
//!
//! Each party multiplies its own shares of the two factors. That leaves two *cross terms*, of one
//! party's share with the other's, which take ring-LWE or oblivious transfers. Those of a sum of
//! squares are equal, so one is made, a bit narrower, and doubled.

mod by_ring;
mod by_transfers;
mod matrices;
mod scaling;
mod streams;
#[cfg(test)]
mod tests;
mod trees;

use std::collections::HashMap;
use std::sync::Arc;

use garble_core::chain::{Both, Side};
use onn_model::{Sizes, Sum};
use onn_ot::Extension;

use self::by_ring::ByRing;
pub use self::by_ring::RingParty;
use self::by_transfers::ByTransfers;
use super::conveyor::Conveyor;
use super::linear::CrossTerm;
use super::pace::Pace;
use super::with_guard_bit;
use crate::Error;

/// The most that all the products of a query may take.
const QUERY_BYTES: u64 = 1 << 34;
const QUERY_TRANSFERS: usize = 1 << 31;

/// All that the course of a product depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Form {
    sizes: Sizes,
    /// Of its sum.
    bits: u32,
    is_square: bool,
}

impl Form {
    /// The bits of each cross term.
    fn cross_bits(self) -> u32 {
        self.bits - u32::from(self.is_square)
    }
}

/// How one product is made.
pub struct Method {
    sizes: Sizes,
    way: Way,
    load: Load,
}

enum Way {
    /// Its shares are rounded, so it can be the only such part of its sum.
    Ring(ByRing),
    Transfers(ByTransfers),
}

/// What the cross terms of one sample take.
#[derive(Clone, Copy)]
struct Load {
    tiles: usize,
    /// The most bytes that a party holds for a tile between its turns, messages included.
    tile_memory: usize,
    /// The further bytes in which a party takes a tile's turn.
    turn_memory: usize,
    /// The bytes that each party sends, without the extension's.
    sent: Both<usize>,
    /// By receiver.
    transfers: Both<usize>,
}

/// The method for each product of each of the `sums`.
///
/// # Errors
///
/// If they would take too many bytes or transfers.
pub fn choose(sums: &[Option<&Sum>]) -> Result<Vec<Vec<Arc<Method>>>, Error> {
    let mut known = HashMap::new();
    let mut bytes = 0;
    let mut transfers = 0;
    let mut of_sum = |sum: &Sum| {
        let products = sum.products.iter().enumerate();
        // Only one part of a sum may be rounded: its private terms, or else its largest product.
        let largest = products
            .clone()
            .max_by_key(|(_, product)| product.sizes.products());
        let roundable = largest
            .filter(|_| sum.terms.is_empty())
            .map(|(index, _)| index);
        let mut methods = Vec::new();
        for (index, product) in products {
            let form = Form {
                sizes: product.sizes,
                bits: sum.bits,
                is_square: product.is_square(),
            };
            let may_round = roundable == Some(index);
            let method = known
                .entry((form, may_round))
                .or_insert_with(|| Arc::new(Method::cheapest(form, may_round)));
            bytes += method.silent_bytes();
            transfers += method.transfers().0.iter().sum::<usize>();
            if bytes > QUERY_BYTES || transfers > QUERY_TRANSFERS {
                return Err(Error::ProductsTooLarge);
            }
            methods.push(method.clone());
        }
        Ok(methods)
    };
    sums.iter()
        .map(|sum| sum.map_or(Ok(Vec::new()), &mut of_sum))
        .collect()
}

impl Method {
    fn cheapest(form: Form, may_round: bool) -> Self {
        let exact = Self::by_transfers(ByTransfers::cheapest(form));
        match may_round.then(|| Self::by_ring(form)).flatten() {
            Some(rounded) if rounded.silent_bytes() < exact.silent_bytes() => rounded,
            _ => exact,
        }
    }

    fn by_ring(form: Form) -> Option<Self> {
        let way = ByRing::new(form)?;
        Some(Self {
            sizes: form.sizes,
            load: way.load(),
            way: Way::Ring(way),
        })
    }

    fn by_transfers(way: ByTransfers) -> Self {
        Self {
            sizes: way.form.sizes,
            load: way.load(),
            way: Way::Transfers(way),
        }
    }

    /// Shares of the results, with a guard bit, from this party's shares of the matrices of a batch.
    pub fn multiply(
        &self,
        conveyor: &mut Conveyor,
        party: RingParty,
        factors: [&[u32]; 2],
    ) -> Result<Vec<u32>, Error> {
        let mut shares = match &self.way {
            Way::Ring(way) => way.cross_terms(conveyor, party, self.pace(), factors)?,
            Way::Transfers(way) => way.cross_terms(conveyor, self.pace(), factors)?,
        };
        let own_products = matrices::multiply(self.sizes, factors);
        for (share, own) in shares.iter_mut().zip(own_products) {
            *share = share.wrapping_add(with_guard_bit(own));
        }
        Ok(shares)
    }

    /// Its cross terms in the ring, and how often one sample takes each.
    pub fn ring_terms(&self) -> Vec<(&CrossTerm, usize)> {
        match &self.way {
            Way::Ring(way) => way.terms().collect(),
            Way::Transfers(_) => Vec::new(),
        }
    }

    /// Those of one sample, by receiver.
    pub fn transfers(&self) -> Both<usize> {
        self.load.transfers
    }

    /// The bytes of one sample both ways, with so many `per_transfer` of each receiver.
    pub fn bytes(&self, per_transfer: Both<f64>) -> u64 {
        let Load {
            sent, transfers, ..
        } = self.load;
        let bytes = |side| sent[side] as u64 + (transfers[side] as f64 * per_transfer[side]) as u64;
        Side::BOTH.map(bytes).iter().sum()
    }

    /// Its bytes in a long session.
    pub fn silent_bytes(&self) -> u64 {
        self.bytes(Both([Extension::Silent.bytes_per_ot(); 2]))
    }

    /// The times that the client waits, if the link has no limit but its delay.
    pub fn round_trips(&self) -> usize {
        self.load.tiles.div_ceil(self.pace().tiles_in_flight())
    }

    /// The most bytes that either party holds for one sample.
    pub fn memory(&self) -> usize {
        // Factors and results are each copied on their way through a view and a transposition.
        let values = 3 * (self.sizes.factors().iter().sum::<usize>() + self.sizes.results());
        let turns = self.load.tiles.min(self.pace().wave_tiles) * self.load.turn_memory;
        values * size_of::<u32>() + self.memory_in_flight() + turns
    }

    /// The most bytes for one sample that the client sends before it waits.
    pub fn unread(&self) -> usize {
        self.load.sent[Side::Client].min(self.memory_in_flight())
    }

    fn memory_in_flight(&self) -> usize {
        self.load.tiles.min(self.pace().tiles_in_flight()) * self.load.tile_memory
    }

    fn pace(&self) -> Pace {
        Pace::new(self.load.tile_memory)
    }
}
