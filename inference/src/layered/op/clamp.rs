//! A linear stage, and the clamp of its sums.

use garble_core::chain::{self, Function};
use onn_model::{Clamp, Sum};

use super::{Context, Need, OnShares, Shares, Step};
use crate::Error;
use crate::layered::linear;

pub(super) struct SharedClamp {
    sum: Sum,
    /// There is none if a later maximum applies it.
    clamp: Option<chain::Clamp>,
    /// Low bits that each party drops from its own share, with no carry.
    dropped: usize,
    round_trip_bytes: u64,
}

/// The exact clamp of shares of the sum. Their guard bit is one more low bit.
pub(super) fn exact(clamp: &Clamp, need: Need) -> chain::Clamp {
    chain::Clamp {
        low: clamp.shift as usize + 1,
        value: clamp.bits as usize,
        top: (clamp.sum.bits - clamp.shift - clamp.bits) as usize,
        is_exclusive: need.is_exclusive,
        ring: need.ring,
    }
}

/// The sum with one bit more, if the linear stage has room for it.
pub(super) fn wider_sum(sum: &Sum) -> Option<Sum> {
    let mut sum = sum.clone();
    sum.bits += 1;
    linear::fits(&sum).then_some(sum)
}

impl SharedClamp {
    pub fn new(clamp: &Clamp, need: Need, context: &mut Context) -> Self {
        let exact = exact(clamp, need);
        let round_trip_bytes = context.round_trip_bytes;
        let shared = match wider_sum(&clamp.sum) {
            // The difference of two sums takes a bit more.
            Some(sum) if need.deferred.is_some() => Self {
                sum,
                clamp: None,
                dropped: 0,
                round_trip_bytes,
            },
            // So does a value that is off by one at the end of its range.
            Some(sum) if context.plan.approximate && clamp.shift > 1 => Self {
                sum,
                clamp: Some(chain::Clamp {
                    low: 0,
                    top: exact.top + 1,
                    ..exact
                }),
                dropped: exact.low,
                // Pieces save far less here. This keeps about as many, so that the gain is all in bytes.
                round_trip_bytes: round_trip_bytes / 5,
            },
            _ => Self {
                sum: clamp.sum.clone(),
                clamp: Some(exact),
                dropped: 0,
                round_trip_bytes,
            },
        };
        context.read_by(&shared.sum);
        shared
    }
}

impl OnShares for SharedClamp {
    fn sum(&self) -> Option<&Sum> {
        Some(&self.sum)
    }

    fn steps(&self) -> Vec<Step> {
        Vec::from_iter(self.clamp.map(|clamp| Step {
            round_trip_bytes: self.round_trip_bytes,
            function: Function::Clamp(clamp),
            values: self.sum.shape.size(),
        }))
    }

    fn run(&self, shares: &mut dyn Shares) -> Result<Vec<u32>, Error> {
        let mut sums = shares.linear(&self.sum)?;
        if self.dropped > 0 {
            // The bias holds half a step, to round. With the rest of a step, the lost carry evens out.
            let half = shares.constant((1 << (self.dropped - 1)) - 1);
            for sum in &mut sums {
                *sum = sum.wrapping_add(half) >> self.dropped;
            }
        }
        match self.clamp {
            Some(_) => shares.activate(&[&sums]),
            None => Ok(sums),
        }
    }
}
