//! Products of two residues, by half gates (Ball, Carmer, Malkin, Rosulek and Schimanski, 2019).
//!
//! The evaluator knows the colour `c = x + r` and the garbler the mask `r`, so `x·y = c·y − r·y` is two
//! products in each of which one party knows a factor. Each lane may have a *run* of partners, all
//! of one length, which lie one after another.

use std::iter::repeat_n;

use super::OneHot;
use crate::{Party, Residue};

impl Residue {
    /// From a run of this length on, the one-hot form of a lane costs less than it saves.
    pub const LONG_RUN: usize = 4;

    /// Each lane's colour, as the evaluator has it, times its run of `others`.
    ///
    /// Costs `p − 1` for each product of a short run, and 1 for each of a long one beyond a [`OneHot`].
    ///
    /// # Panics
    ///
    /// Unless the lanes of `others` are a multiple of these.
    pub fn colours_times(&self, party: &mut impl Party, others: &Self) -> Self {
        let run = others.lanes() / self.lanes();
        assert_eq!(others.lanes(), run * self.lanes(), "runs differ in length");
        if run < Self::LONG_RUN {
            let lanes = (0..self.lanes()).flat_map(|lane| repeat_n(lane, run));
            return party.colours_times(&self.gather(&Vec::from_iter(lanes)), others);
        }
        let hot = OneHot::new(party, self);
        let mut products = party.zero(self.prime(), others.lanes());
        for (lane, first) in (0..others.lanes()).step_by(run).enumerate() {
            let own = party.hot_colour_times(&hot, lane, &others.slice(first..first + run));
            products.add_lanes(first, &own, 0..run);
        }
        products
    }

    /// Each lane times minus each mask of its run of `others`, at the cost of [`Self::colours_times`].
    pub fn times_negated_masks(&self, party: &mut impl Party, others: &Self) -> Self {
        let zero = party.zero(self.prime(), others.lanes());
        self.unmasked_product(party, zero, &party.masks(others))
    }

    /// The square of each lane. Both halves are keyed by one colour, so it costs `p − 1`.
    pub fn square(&self, party: &mut impl Party) -> Self {
        self.unmasked_product(party, self.clone(), &party.masks(self))
    }

    /// `c·(base − m) + r·m`, which is `c·base − x·m`, for the garbler's `masks` `m`.
    fn unmasked_product(&self, party: &mut impl Party, mut base: Self, masks: &[u16]) -> Self {
        let reduce = self.prime().reducer();
        let run = masks.len() / self.lanes();
        let negated = Vec::from_iter(masks.iter().map(|&mask| reduce(-i64::from(mask))));
        party.add_secret(&mut base, &negated);
        let mut products = self.colours_times(party, &base);
        let own = party
            .masks(self)
            .into_iter()
            .flat_map(|mask| repeat_n(mask, run));
        let both = own
            .zip(masks)
            .map(|(own, mask)| reduce((own * mask).into()));
        party.add_secret(&mut products, &Vec::from_iter(both));
        products
    }
}
