//! A linear stage, and a clamp that only compares its sums.

use garble_core::chain::{Function, Sign};
use onn_model::{Clamp, Sum};

use super::{Context, Need, OnShares, Shares, Step};
use crate::Error;
use crate::layered::with_guard_bit;

/// Comparisons come in few stages, so their bytes count for more than a deep network's do.
const ROUND_TRIP_BYTES: u64 = crate::ROUND_TRIP_BYTES / 2;

pub(super) struct SharedComparison {
    sum: Sum,
    /// The least sum that passes, with its guard bit.
    least: u32,
    sign: Sign,
}

impl SharedComparison {
    pub fn new(clamp: &Clamp, need: Need, context: &mut Context) -> Self {
        context.read_by(&clamp.sum);
        Self {
            sum: clamp.sum.clone(),
            least: with_guard_bit(1 << clamp.shift),
            sign: Sign {
                operand_ring: clamp.sum.bits as usize + 1 - spare_bits(&clamp.sum),
                ring: need.ring,
            },
        }
    }
}

/// Without a private term or a product, the guard bit of both shares is zero.
fn spare_bits(sum: &Sum) -> usize {
    usize::from(sum.terms.is_empty() && sum.products.is_empty())
}

impl OnShares for SharedComparison {
    fn sum(&self) -> Option<&Sum> {
        Some(&self.sum)
    }

    fn steps(&self) -> Vec<Step> {
        vec![Step {
            function: Function::Sign(self.sign),
            values: self.sum.shape.size(),
            round_trip_bytes: ROUND_TRIP_BYTES,
        }]
    }

    fn run(&self, shares: &mut dyn Shares) -> Result<Vec<u32>, Error> {
        let least = shares.constant(self.least);
        let mut excess = shares.linear(&self.sum)?;
        for share in &mut excess {
            *share = share.wrapping_sub(least) >> spare_bits(&self.sum);
        }
        shares.activate(&[&excess])
    }
}
