//! The automata that add the client's share to the server's, a digit of up to three bits at a time.

use std::collections::HashMap;
use std::ops::Range;

use super::words::Words;

/// The most bits in a digit.
pub(super) const DIGIT_BITS: u32 = 3;

/// What a level keeps as its state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// The carry.
    Carry,
    /// The carry, and above it whether any tested bit of the sum was set.
    CarryAndAny,
    /// Whether no tested bit of the sum was set. It ends a chain.
    None,
}

/// One step of an automaton.
#[derive(Clone, Copy, Debug)]
pub(super) struct Level {
    /// The lowest bit of its digit, which is also the transfer that the bit chose.
    pub first: u32,
    /// Bits in its digit.
    pub size: u32,
    /// Bits in the state before it.
    pub width: u32,
    /// Bits in a label of the state after it: that state's colour, and a key for the rest.
    pub length: u32,
    state: State,
}

impl Level {
    /// The level that reads `digit`, in a chain over `bits` that tests those from `tested` up.
    fn new(digit: Range<u32>, length: u32, tested: u32, bits: &Range<u32>) -> Self {
        let state = match (digit.end > tested, digit.end == bits.end) {
            (false, _) => State::Carry,
            (true, false) => State::CarryAndAny,
            (true, true) => State::None,
        };
        let width = u32::from(digit.start > bits.start) + u32::from(digit.start > tested);
        Self {
            first: digit.start,
            size: digit.len() as u32,
            width,
            length,
            state,
        }
    }

    /// The state after `state`, where the client's digit is `digit` and the server's share is `share`.
    #[inline(always)]
    pub fn step(&self, state: Words, digit: u32, share: Words) -> Words {
        let total = state.low(1) + Words::splat(digit) + (share >> self.first).low(self.size);
        if self.state == State::Carry {
            return total >> self.size;
        }
        let any = state >> 1 | (!total.low(self.size).is(0)).low(1);
        if self.state == State::None {
            any ^ Words::ONE
        } else {
            total >> self.size | any << 1
        }
    }

    fn row_bits(&self) -> u32 {
        (1 << self.width) * ((1 << self.size) - 1) * self.length
    }
}

/// An automaton whose last state is one bit.
#[derive(Clone, Debug)]
pub(super) struct Automaton {
    /// From the last level back to the first, which is the order of garbling.
    pub levels: Vec<Level>,
}

impl Automaton {
    /// The carry out of the sum of these bits.
    pub fn carry(bits: Range<u32>) -> Self {
        Self::zero_from(bits.end, bits)
    }

    /// Whether the sum of these bits is zero from bit `tested` up.
    ///
    /// A row is as long as all the states after it, so the digits are cut to send the fewest bits.
    pub fn zero_from(tested: u32, bits: Range<u32>) -> Self {
        // The cheapest levels that cover `place..`, for each place and each length of label there.
        let mut best = HashMap::from([((bits.end, 1), Self { levels: Vec::new() })]);
        for end in (bits.start + 1..=bits.end).rev() {
            let lowest = if end > tested { tested } else { bits.start };
            for length in 1..30 {
                let Some(later) = best.remove(&(end, length)) else {
                    continue;
                };
                for first in lowest.max(end.saturating_sub(DIGIT_BITS))..end {
                    let (mut longer, level) =
                        (later.clone(), Level::new(first..end, length, tested, &bits));
                    longer.levels.push(level);
                    let slot = best
                        .entry((first, length + level.width))
                        .or_insert_with(|| longer.clone());
                    if longer.bits() < slot.bits() {
                        *slot = longer;
                    }
                }
            }
        }
        let complete = best
            .into_iter()
            .filter(|((place, _), _)| *place == bits.start);
        complete
            .min_by_key(|((_, length), chain)| (chain.bits(), *length))
            .expect("31 bits fit in short labels")
            .1
    }

    /// The same with digits of the given sizes, from the lowest.
    #[cfg(test)]
    pub fn in_digits(sizes: &[u32], tested: u32) -> Self {
        let bits = 0..sizes.iter().sum();
        let (mut end, mut length, mut levels) = (bits.end, 1, Vec::new());
        for size in sizes.iter().rev() {
            let level = Level::new(end - size..end, length, tested, &bits);
            (end, length) = (level.first, length + level.width);
            levels.push(level);
        }
        Self { levels }
    }

    /// Bits in the label of the first state, which has no colour.
    pub fn first_length(&self) -> u32 {
        self.levels.last().map_or(0, |level| level.length)
    }

    /// Bits that the garbler sends.
    pub fn bits(&self) -> u32 {
        self.levels.iter().map(Level::row_bits).sum::<u32>() + self.first_length()
    }
}
