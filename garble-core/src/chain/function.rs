//! The functions on shares, each written once for both parties.
//!
//! Each can be built in several *pieces*: more of them take more messages and fewer bytes. With an
//! even number, the result is made in the narrowest ring that holds it, and then widened.

use super::circuit::{Bit, Circuit, Number};
use super::ripple::{Link, Ripple, alternating};
use super::shared::{Shared, SharedBit};
use super::{Both, Side};

/// Top bits of a sum that are worth a piece of their own.
const TOP_PIECE: usize = 6;

/// A function from shares to shares modulo `2^ring`. No width is above 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each is described at its type")]
pub enum Function {
    Clamp(Clamp),
    Sign(Sign),
    Max(Max),
    Table(Table),
}

/// `min(max(y >> low, 0), 2^value)`, for shares of `y` modulo `2^(low + value + top)`.
///
/// It is exact for `−2^(low+value)·(2^(top−1) − 1) ≤ y < 2^(low+value+top−1)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Clamp {
    /// Bits that are dropped.
    pub low: usize,
    /// At least 1.
    pub value: usize,
    /// At least 2.
    pub top: usize,
    /// Whether it stops at `2^value − 1` instead, which halves a table that reads it.
    pub is_exclusive: bool,
    /// Bits in a share of the result.
    pub ring: usize,
}

/// 1 if `y` is zero or more, and otherwise 0, for shares of `y` in two's complement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sign {
    /// Bits in a share of `y`, at least 2.
    pub operand_ring: usize,
    /// Bits in a share of the result.
    pub ring: usize,
}

/// The larger of two operands that differ by less than `2^value`. To be widened, it must be from 0 to that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Max {
    /// At least 1.
    pub value: usize,
    /// Bits in a share of an operand, which is more than `value`.
    pub operand_ring: usize,
    /// Bits in a share of the result.
    pub ring: usize,
}

/// The server's table, for shares of the index modulo `2^index`. Entries that it lacks are 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Table {
    /// At most 16.
    pub index: usize,
    /// Each aligned run of `2^straight` entries lies on a line.
    pub straight: usize,
    /// No entry is above `2^value`.
    pub value: usize,
    /// Bits in a share of the result.
    pub ring: usize,
}

impl Function {
    /// The numbers of pieces that it is worth building in, from the fewest round trips up.
    ///
    /// In its last round trip the server either garbles a piece or widens the result.
    pub fn pieces(self) -> impl Iterator<Item = usize> {
        let most = match self {
            Self::Clamp(clamp) => (clamp.low + clamp.value).div_ceil(2),
            Self::Sign(sign) => sign.operand_ring / 2,
            Self::Max(max) => max.value.div_ceil(2),
            Self::Table(table) => 1 + usize::from(table.straight > 0),
        };
        let widens = match self {
            Self::Clamp(clamp) => clamp.ring > clamp.value + 1,
            Self::Sign(_) => false,
            Self::Max(max) => max.ring > max.operand_ring,
            Self::Table(table) => table.ring > table.value + 1,
        };
        (1..=most).filter(move |&pieces| pieces == 1 || pieces.is_multiple_of(2) == widens)
    }

    pub(super) fn build(self, circuit: &mut Circuit, pieces: usize) -> Shared {
        match self {
            Self::Clamp(clamp) => clamp.build(circuit, pieces),
            Self::Sign(sign) => sign.build(circuit, pieces),
            Self::Max(max) => max.build(circuit, pieces),
            Self::Table(table) => table.build(circuit, pieces),
        }
    }
}

/// The ring in which a result of at most `2^value` is first made.
fn first_ring(is_narrow: bool, value: usize, ring: usize) -> usize {
    if is_narrow { ring.min(value + 1) } else { ring }
}

/// What a clamp learns from the carries of its shares.
struct Verdicts {
    /// The carry out of the low bits.
    carry: SharedBit,
    /// Whether `carry` comes in the same message as `keep`.
    is_carry_late: bool,
    /// Whether the sum needs no clamping.
    keep: SharedBit,
    /// Whether the top bits alone sum to zero or more.
    above: SharedBit,
}

impl Clamp {
    /// `keep·(a + b + carry − 2^value) + above·2^value`, where `a` and `b` are the shares' value bits.
    ///
    /// Where the sum is kept, the top bits sum to 0 if the value bits do not carry, and to −1 if they do.
    fn build(self, circuit: &mut Circuit, pieces: usize) -> Shared {
        debug_assert!(self.top >= 2);
        let first_top = self.low + self.value;
        let sum = circuit.operand(0, first_top + self.top);
        let verdicts = self.verdicts(circuit, &sum, pieces);
        let width = first_ring(pieces.is_multiple_of(2), self.value, self.ring);

        let mut kept = sum.bits(self.low..first_top).resized(width);
        for bit in kept[Side::Server].iter_mut().skip(self.value) {
            *bit = Bit::ONE;
        }
        let ceiling = if self.is_exclusive {
            // This takes `above` off the result, so a kept sum gets it back. There it is a parity.
            let is_even = circuit.bit_as_number(sum.bit(first_top).inverted(), width);
            kept = circuit.add_shared(&kept, &is_even);
            let above = circuit.bit_as_number(verdicts.above, width);
            circuit.subtract_shared(&above.shifted(self.value).resized(width), &above)
        } else {
            let above = circuit.bit_as_number(verdicts.above, width.saturating_sub(self.value));
            above.shifted(self.value)
        };
        let kept = verdicts.keep_with_carry(circuit, &kept);
        let result = circuit.add_shared(&kept, &ceiling);
        circuit.in_ring(&result, self.ring)
    }

    /// With the carry into them, the top bits sum to no multiple of `2^(top−1)` but 0 in the range of
    /// `y`. So the sign bits take no transfer.
    fn verdicts(self, circuit: &mut Circuit, sum: &Shared, pieces: usize) -> Verdicts {
        let first_top = self.low + self.value;
        let sign = sum.width() - 1;
        let [carries, near_zero] = circuit.gray_links(&sum.bits(first_top..sign));
        let top_pieces = (pieces / 2).clamp(1, carries.len().div_ceil(TOP_PIECE));
        let ripple_beside = |circuit: &mut Circuit, start, links: &[Link]| {
            let ripple = Ripple {
                start,
                steps: links.len(),
                garblers: vec![Side::Server; top_pieces],
                tap: 0,
            };
            circuit.ripple(&ripple, |_, _, step| vec![links[step]]).last
        };
        let top_carry = ripple_beside(circuit, Bit::ZERO, &carries);
        let above = circuit.xor_shared(top_carry, sum.bit(sign)).inverted();

        // `keep` is that the top bits sum to 0 or −1, and to an even number with the carry into them.
        // One piece runs on through the first test. Several have the time to make it beside them.
        let is_near_zero = (pieces > 1).then(|| ripple_beside(circuit, Bit::ONE, &near_zero));
        let test_steps = if is_near_zero.is_some() {
            1
        } else {
            near_zero.len()
        };
        let ripple = Ripple {
            start: Bit::ZERO,
            steps: first_top + test_steps,
            garblers: alternating(pieces),
            tap: self.low,
        };
        let states = circuit.ripple(&ripple, |circuit, garbler, step| {
            let Some(place) = step.checked_sub(first_top) else {
                return vec![Link::carry(circuit, garbler, sum.bit(step))];
            };
            let parity = (place == 0).then(|| Link::xor(garbler, sum.bit(first_top).inverted()));
            let test = is_near_zero.map_or(near_zero[place], |bit| Link::and(garbler, bit));
            parity.into_iter().chain([test]).collect()
        });
        Verdicts {
            carry: states.tapped,
            is_carry_late: states.is_tap_late,
            keep: states.last,
            above,
        }
    }
}

impl Verdicts {
    /// `keep·(value + carry)`.
    fn keep_with_carry(&self, circuit: &mut Circuit, value: &Shared) -> Shared {
        let keep = self.keep;
        let carry = self.carry;
        let width = value.width();
        if !self.is_carry_late {
            let carry = circuit.bit_as_number(carry, width);
            let value = circuit.add_shared(value, &carry);
            return circuit.shared_times(keep, &value);
        }
        // Making a number of the carry first would take another message. So each party adds its own
        // bit, and 2 comes off if both are set and exactly one party's bit of `keep` is.
        let value = circuit.add_shared(value, &Both::from_fn(|side| vec![carry[side]]));
        let mut result = circuit.shared_times(keep, &value);
        for keeper in Side::BOTH {
            let wanted = Both::of(keeper, keep[keeper], !keep[keeper.other()]);
            let bits = Both::from_fn(|side| circuit.and(carry[side], wanted[side]));
            let excess = circuit.both_set(bits, width - 1).shifted(1);
            result = circuit.subtract_shared(&result, &excess);
        }
        result
    }
}

impl Sign {
    fn build(self, circuit: &mut Circuit, pieces: usize) -> Shared {
        let operand = circuit.operand(0, self.operand_ring);
        let is_not_negative = circuit.is_not_negative(&operand, pieces);
        circuit.bit_as_number(is_not_negative, self.ring)
    }
}

impl Max {
    /// `x + [y ≥ x]·(y − x)`.
    fn build(self, circuit: &mut Circuit, pieces: usize) -> Shared {
        let [first, second] = [0, 1].map(|operand| circuit.operand(operand, self.operand_ring));
        let lead = circuit.subtract_shared(&second, &first);
        let is_ahead = circuit.is_not_negative(&lead.bits(0..self.value + 1), pieces);
        let gain = circuit.shared_times(is_ahead, &lead);
        let larger = circuit.add_shared(&first, &gain);
        circuit.in_ring(&larger, self.ring)
    }
}

impl Table {
    fn build(self, circuit: &mut Circuit, pieces: usize) -> Shared {
        let index = circuit.operand(0, self.index);
        // Widening costs a plain table no message.
        let width = first_ring(pieces > 1 || self.straight == 0, self.value, self.ring);
        let result = if self.straight == 0 {
            let entries = self.entries(circuit, 0, width);
            circuit.look_up(entries, &index)
        } else {
            self.interpolate(circuit, &index, width)
        };
        circuit.in_ring(&result, self.ring)
    }

    /// The entry at `offset` in each run.
    fn entries(self, circuit: &mut Circuit, offset: usize, width: usize) -> Vec<Number> {
        let indices = (offset..1 << self.index).step_by(1 << self.straight);
        indices
            .map(|index| circuit.entry(index as u16, width))
            .collect()
    }

    /// `base + slope·(a + b − carry·2^straight)`, where `a` and `b` are the shares' low bits.
    fn interpolate(self, circuit: &mut Circuit, index: &Shared, width: usize) -> Shared {
        let low = index.bits(0..self.straight);
        let carry = circuit.carry(&low, 1);
        let carried = circuit.bit_as_number(carry, self.index - self.straight);
        let run = circuit.add_shared(&index.bits(self.straight..self.index), &carried);

        // The server's own part of the offset goes into the bases.
        let [firsts, seconds] = [0, 1].map(|offset| self.entries(circuit, offset, width));
        let mut bases = Vec::new();
        let mut slopes = Vec::new();
        for (first, second) in firsts.iter().zip(&seconds) {
            let slope = circuit.subtract(second, first);
            let rise = circuit.multiply(&slope, &low[Side::Server]);
            bases.push(circuit.add(first, &rise));
            slopes.push(slope);
        }
        let mut result = circuit.look_up(bases, &run);
        let slope = circuit.look_up(slopes, &run);
        let slope_at = |place: usize| slope.resized(width.saturating_sub(place));
        for (place, &bit) in low[Side::Client].iter().enumerate() {
            let rise = circuit.client_times(bit, &slope_at(place));
            result = circuit.add_shared(&result, &rise.shifted(place));
        }
        let excess = circuit.shared_times(carry, &slope_at(self.straight));
        circuit.subtract_shared(&result, &excess.shifted(self.straight))
    }
}
