//! Probabilities in sixteenths, by integer steps that a circuit can take too.

use std::sync::LazyLock;

use crate::answer::FRACTION_BITS;
use crate::{Output, Scores, limits};

/// A confidence is a count of these.
pub const SIXTEENTHS: usize = 16;
/// Each logit's gap to the best is measured in units of 2^-this.
pub const GAP_FRACTION_BITS: i32 = 3;
/// A gap saturates at `2^GAP_BITS − 1` units.
pub const GAP_BITS: u32 = 7;
/// The odds of the best class against itself are `2^ODDS_BITS`.
pub const ODDS_BITS: u32 = 14;

/// Gaps are first measured in half units, so that adding one and halving rounds to the nearest unit.
const HALF_UNIT_BITS: i32 = GAP_FRACTION_BITS + 1;
/// A gap is shifted left by this first, so that rescaling it is a shift to the right at any scale.
const HEADROOM_BITS: i32 = 32;

const _: () = assert!(HEADROOM_BITS + *FRACTION_BITS.start() >= HALF_UNIT_BITS);
// The odds of all classes add up within a `u32`.
const _: () = assert!((limits::CLASSES as u64) << ODDS_BITS <= u32::MAX as u64);

/// The odds of a class against the best, for each gap.
pub static ODDS: LazyLock<[u32; 1 << GAP_BITS]> = LazyLock::new(|| {
    let unit = f64::from(-GAP_FRACTION_BITS).exp2();
    std::array::from_fn(|gap| {
        (f64::from(1 << ODDS_BITS) * (-(gap as f64) * unit).exp()).round() as u32
    })
});

/// For `k` from 1 to 16, the largest total of odds at which the probability rounds to `k/16` or more.
pub fn odds_thresholds() -> [u32; SIXTEENTHS] {
    // The probability is `best_odds / total`, and rounds to `k/16` from `(2k − 1)/32` on.
    let best_odds = 1 << ODDS_BITS;
    std::array::from_fn(|index| {
        let k = index as u32 + 1;
        2 * SIXTEENTHS as u32 * best_odds / (2 * k - 1)
    })
}

impl Output {
    /// The probability of the best of `logits`.
    pub(crate) fn sixteenths_of_best(&self, logits: &[i32]) -> u8 {
        let best = logits.iter().copied().max().unwrap_or(0);
        if self.task.scores == Scores::Probabilities {
            return self.sixteenths_of_yes(best);
        }
        let best = i64::from(best);
        let odds = |&logit: &i32| {
            let gap = i128::from(best - i64::from(logit));
            let widened = gap << HEADROOM_BITS;
            let half_units = widened >> (HEADROOM_BITS + self.fraction_bits - HALF_UNIT_BITS);
            let units = (half_units + 1) >> 1;
            ODDS[units.min(ODDS.len() as i128 - 1) as usize]
        };
        let total: u32 = logits.iter().map(odds).sum();
        let reached = odds_thresholds()
            .into_iter()
            .filter(|&threshold| total <= threshold);
        reached.count() as u8
    }

    /// The probability that one `logit` stands for. Its sigmoid is its softmax against 0.
    pub(crate) fn sixteenths_of_yes(&self, logit: i32) -> u8 {
        if self.task.scores == Scores::Probabilities {
            let probability = self.logits(&[logit])[0].clamp(0.0, 1.0);
            return (probability * SIXTEENTHS as f64).round() as u8;
        }
        let best = self.sixteenths_of_best(&[0, logit]);
        if logit > 0 {
            best
        } else {
            SIXTEENTHS as u8 - best
        }
    }

    /// A logit's probability has as many sixteenths as there are of these below it.
    pub fn sixteenth_cuts(&self) -> [i64; SIXTEENTHS] {
        std::array::from_fn(|level| {
            let range = self.sum.range();
            // The probability is at most `level` at `low`, and more than that at `high`.
            let mut low = range.start - 1;
            let mut high = range.end;
            while high - low > 1 {
                let middle = low.midpoint(high);
                if usize::from(self.sixteenths_of_yes(middle as i32)) <= level {
                    low = middle;
                } else {
                    high = middle;
                }
            }
            low
        })
    }
}
