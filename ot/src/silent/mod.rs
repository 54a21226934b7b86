//! Ferret (Yang, Weng, Lan, Zhang and Wang, 2020) with regular noise.
//!
//! An iteration spends some OTs to make 14 to 26 times as many, whose choices are LPN samples.
//! SoftSpokenOT feeds the first iteration, and each feeds the next. Which instance runs when depends
//! on public counts alone, so the parties agree on it without a message.

mod check;
mod code;
mod forest;
mod iteration;
mod parameters;

use std::collections::VecDeque;

use garble_core::Block;

use self::iteration::Iteration;
use self::parameters::{LADDER, Parameters};
use crate::pool::Pool;
use crate::secret::Secret;
use crate::softspoken::{self, COLUMN, Extender};
use crate::{Channel, Error};

/// The bootstrap is small, so it trades time for the fewest bytes.
pub const BOOTSTRAP_K: usize = 8;

/// The bytes that a new session spends to reserve `ots` at once.
pub fn bytes(ots: usize) -> usize {
    if ots == 0 {
        return 0;
    }
    let mut last = LADDER[0];
    let mut bytes = softspoken::bytes(BOOTSTRAP_K, last.inputs()) + last.bytes();
    let mut ready = last.net();
    while ready < ots {
        let next = Parameters::choose(ots - ready, last.outputs());
        let carried = next.inputs().next_multiple_of(last.leaves());
        ready = ready + last.held_back() + next.net() - carried;
        bytes += next.bytes();
        last = next;
    }
    bytes
}

/// The round trips that `ots` add in a long session, to the nearest. An iteration's trees and its
/// check each wait for the other party.
pub fn round_trips(ots: usize) -> usize {
    let each = LADDER[LADDER.len() - 1].net();
    (2 * ots + each / 2) / each
}

/// Either party's state.
pub struct Ferret {
    extender: Extender,
    /// The first iteration's inputs, between a prefetch and that iteration.
    bootstrap: Option<Secret>,
    /// Oldest first. The last holds back the inputs of the next.
    iterations: VecDeque<Iteration>,
    started: u64,
    /// What is left of the last tree computed.
    pool: Pool,
    taken: usize,
    /// What `taken` will reach, going by the prefetches.
    expected: usize,
}

impl Ferret {
    pub fn new(extender: Extender) -> Self {
        Self {
            extender,
            bootstrap: None,
            iterations: VecDeque::new(),
            started: 0,
            pool: Pool::default(),
            taken: 0,
            expected: 0,
        }
    }

    pub fn prefetch(&mut self, count: usize, channel: &mut dyn Channel) -> Result<(), Error> {
        self.expected = self.expected.max(self.taken.saturating_add(count));
        if count > 0 && self.started == 0 && self.bootstrap.is_none() {
            let mut inputs = Secret::zeroed(LADDER[0].inputs().next_multiple_of(COLUMN));
            self.extender.extend(&mut inputs, channel)?;
            self.bootstrap = Some(inputs);
        }
        Ok(())
    }

    pub fn reserve(&mut self, count: usize, channel: &mut dyn Channel) -> Result<(), Error> {
        self.prefetch(count, channel)?;
        while self.ready() < count {
            // A session that has used many OTs is likely to use as many again.
            let demand = (self.expected - self.taken - self.ready()).max(self.taken);
            let (parameters, inputs) = match self.iterations.back_mut() {
                Some(last) => {
                    let parameters = Parameters::choose(demand, last.remaining());
                    (parameters, last.carry(parameters.inputs()))
                }
                None => (LADDER[0], self.bootstrap.take().expect("just prefetched")),
            };
            let session = self.extender.session.then(self.started, &[]);
            self.started += 1;
            let delta = self.extender.delta.as_deref().copied();
            let iteration = Iteration::start(&session, parameters, delta, &inputs, channel)?;
            self.iterations.retain(|earlier| earlier.remaining() > 0);
            self.iterations.push_back(iteration);
        }
        Ok(())
    }

    pub fn take(&mut self, count: usize) -> Vec<Block> {
        assert!(count <= self.ready(), "took more OTs than were reserved");
        self.taken += count;
        let mut missing = count.saturating_sub(self.pool.len());
        if missing > 0 {
            let shares: Vec<_> = (self.iterations.iter())
                .map(|iteration| {
                    let whole_trees = missing.next_multiple_of(iteration.parameters().leaves());
                    let share = whole_trees.min(iteration.remaining());
                    missing = missing.saturating_sub(share);
                    share
                })
                .collect();
            let mut outputs = self.pool.grow(shares.iter().sum());
            for (iteration, share) in self.iterations.iter_mut().zip(shares) {
                iteration.fill(outputs.split_off_mut(..share).expect("the shares fit"));
            }
            self.iterations.retain(|earlier| earlier.remaining() > 0);
        }
        self.pool.take(count)
    }

    /// The OTs that can be taken without a message.
    fn ready(&self) -> usize {
        let remaining: usize = self.iterations.iter().map(Iteration::remaining).sum();
        let last = self.iterations.back();
        self.pool.len() + remaining - last.map_or(0, |last| last.parameters().held_back())
    }
}
