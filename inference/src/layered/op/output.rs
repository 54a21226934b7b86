//! The last linear stage and, among many classes, the choice of the best.
//!
//! A garbled circuit takes some kilobytes for each class. On shares, one tournament finds the greatest
//! logit, and another the first class that has it.

use garble_core::chain::{self, Function, Sign};
use onn_model::{Axis, Head, Output, Reveal, Sum, limits};

use super::clamp::wider_sum;
use super::tournament::{Tournament, swap_axes};
use super::{Context, OnShares, Shares, Step};
use crate::Error;

/// It gives the logits, with their guard bit.
struct SharedLogits(Sum);

/// It gives the indices of the best classes, in order.
struct SharedRanking {
    /// With a bit to spare, for the difference of two logits.
    sum: Sum,
    ranks: usize,
    tournament: Tournament,
    round_trip_bytes: u64,
}

/// How many classes are chosen on shares, if any are.
pub fn ranks_on_shares(output: &Output, reveal: Reveal) -> Option<usize> {
    let is_worth_it = output.task.head == Head::Classes
        && output.sum.shape.size() >= limits::MANY_CLASSES
        && wider_sum(&output.sum).is_some();
    match reveal {
        Reveal::Label if is_worth_it => Some(1),
        Reveal::Top(count) if is_worth_it => Some(count.into()),
        _ => None,
    }
}

pub(super) fn new(reveal: Reveal, context: &mut Context) -> Box<dyn OnShares> {
    let output = &context.plan.output;
    let Some((ranks, sum)) = ranks_on_shares(output, reveal).zip(wider_sum(&output.sum)) else {
        context.read_by(&output.sum);
        return Box::new(SharedLogits(output.sum.clone()));
    };
    context.read_by(&sum);
    let classes = sum.shape.size();
    Box::new(SharedRanking {
        sum,
        ranks,
        tournament: Tournament::new(Axis::dense(classes), classes, 1),
        round_trip_bytes: context.round_trip_bytes,
    })
}

impl OnShares for SharedLogits {
    fn sum(&self) -> Option<&Sum> {
        Some(&self.0)
    }

    fn steps(&self) -> Vec<Step> {
        Vec::new()
    }

    fn run(&self, shares: &mut dyn Shares) -> Result<Vec<u32>, Error> {
        shares.linear(&self.0)
    }
}

impl SharedRanking {
    fn classes(&self) -> usize {
        self.sum.shape.size()
    }

    /// It holds the difference of two logits, with their guard bit.
    fn logit_ring(&self) -> usize {
        self.sum.bits as usize + 1
    }

    /// It holds the difference of two keys, each of which is within the number of classes of zero.
    fn key_ring(&self) -> usize {
        self.classes().ilog2() as usize + 3
    }

    /// The greatest of each sample's `values`.
    fn greatest(&self, shares: &mut dyn Shares, values: &[u32]) -> Result<Vec<u32>, Error> {
        let slots = swap_axes(values, self.classes(), 1);
        self.tournament.play(shares, slots, self.classes())
    }

    /// Whether each of the `values` is at least its sample's `least`.
    fn reach(
        &self,
        shares: &mut dyn Shares,
        values: &[u32],
        least: &[u32],
    ) -> Result<Vec<u32>, Error> {
        let excess =
            |(index, value): (usize, &u32)| value.wrapping_sub(least[index / self.classes()]);
        shares.activate(&[&Vec::from_iter(values.iter().enumerate().map(excess))])
    }

    /// For each class that has the greatest logit and is not `taken`, its distance from the end. The
    /// other keys are zero or less.
    fn keys(
        &self,
        shares: &mut dyn Shares,
        logits: &[u32],
        taken: &[u32],
    ) -> Result<Vec<u32>, Error> {
        // The guard bit is noise, which must not break a tie.
        let greatest = self.greatest(shares, logits)?;
        let guard_as_sign = Vec::from_iter(greatest.iter().map(|share| share << 1));
        let is_even = shares.activate(&[&guard_as_sign])?;
        let one = shares.constant(1);
        let least = greatest
            .iter()
            .zip(is_even)
            .map(|(greatest, is_even)| greatest.wrapping_add(is_even).wrapping_sub(one));
        let is_best = self.reach(shares, logits, &Vec::from_iter(least))?;

        let distances = (1..=self.classes() as u32).rev().cycle();
        let flags = is_best
            .iter()
            .zip(taken)
            .map(|(is_best, &taken)| is_best.wrapping_sub(taken));
        Ok(flags
            .zip(distances)
            .map(|(flag, distance)| flag.wrapping_mul(distance))
            .collect())
    }

    /// The `logits`, with the least that there can be for the classes that are `taken`.
    fn without(
        &self,
        shares: &mut dyn Shares,
        logits: &[u32],
        taken: &[u32],
    ) -> Result<Vec<u32>, Error> {
        let highest = (1u32 << (self.sum.bits - 1)) - 1;
        let span = 2 * highest + 1;
        let highest = shares.constant(highest);
        let negated = |values: &[u32]| Vec::from_iter(values.iter().map(|one| one.wrapping_neg()));
        let ceiling = |taken: &u32| highest.wrapping_sub(taken.wrapping_mul(span));
        let ceilings = Vec::from_iter(taken.iter().map(ceiling));
        // The step is a maximum, and `min(a, b)` is `−max(−a, −b)`.
        let greater = shares.activate(&[&negated(logits), &negated(&ceilings)])?;
        Ok(negated(&greater))
    }
}

impl OnShares for SharedRanking {
    fn sum(&self) -> Option<&Sum> {
        Some(&self.sum)
    }

    fn steps(&self) -> Vec<Step> {
        // These are in the order in which `run` takes them.
        let logits = self.logit_ring();
        let keys = self.key_ring();
        let classes = self.classes();
        let step = |function, values| Step {
            function,
            values,
            round_trip_bytes: self.round_trip_bytes,
        };
        let sign = |operand_ring, ring| Function::Sign(Sign { operand_ring, ring });
        let max = |ring: usize| {
            Function::Max(chain::Max {
                value: ring - 1,
                operand_ring: ring,
                ring,
            })
        };
        let tournament = |ring| {
            self.tournament
                .levels
                .iter()
                .map(move |matches| step(max(ring), matches.len()))
        };
        let mut steps = Vec::new();
        for rank in 1..=self.ranks {
            steps.extend(tournament(logits));
            steps.extend([step(sign(2, logits), 1), step(sign(logits, keys), classes)]);
            steps.extend(tournament(keys));
            if rank < self.ranks {
                steps.push(step(sign(keys, logits.max(keys)), classes));
                steps.push(step(max(logits), classes));
            }
        }
        steps
    }

    fn memory(&self) -> usize {
        self.tournament.memory()
    }

    fn run(&self, shares: &mut dyn Shares) -> Result<Vec<u32>, Error> {
        let mut logits = shares.linear(&self.sum)?;
        let mut taken = vec![0; logits.len()];
        let mut indices = vec![0; logits.len() / self.classes() * self.ranks];
        for rank in 0..self.ranks {
            let keys = self.keys(shares, &logits, &taken)?;
            let distances = self.greatest(shares, &keys)?;
            let end = shares.constant(self.classes() as u32);
            for (own, &distance) in indices.chunks_mut(self.ranks).zip(&distances) {
                own[rank] = end.wrapping_sub(distance);
            }
            if rank + 1 < self.ranks {
                let is_chosen = self.reach(shares, &keys, &distances)?;
                for (taken, is_chosen) in taken.iter_mut().zip(is_chosen) {
                    *taken = is_chosen.wrapping_add(*taken);
                }
                logits = self.without(shares, &logits, &taken)?;
            }
        }
        Ok(indices)
    }
}
