//! The tables that digits are looked up in.

use std::collections::HashMap;

use onn_model::confidence::{GAP_BITS, ODDS, ODDS_BITS};

use crate::argument::bits_for;

/// A digit, its part of the output, and the states before and after it.
#[derive(Clone, Copy, Default)]
pub struct Row<T = u16> {
    pub digit: T,
    pub output: T,
    pub state_before: T,
    pub state_after: T,
}

/// What the digits so far, from the top, say of a clamp's input.
mod state {
    pub const NEGATIVE: u16 = 0;
    pub const INSIDE: u16 = 1;
    pub const ABOVE: u16 = 2;
    pub const COUNT: usize = 3;
    pub const BITS: u32 = 2;
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Table {
    /// Every digit of so many bits.
    Range(u32),
    Clamp(ClampDigit),
    /// The odds of each gap between two logits.
    Odds,
    /// The committed entries of a stage, which are at most `2^bits`.
    Secret {
        stage: usize,
        entries: usize,
        bits: u32,
    },
}

/// A digit of a clamp's input, with bits that are dropped, then kept, then beyond the result's range.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ClampDigit {
    pub width: u32,
    pub dropped: u32,
    pub kept: u32,
    /// Whether its top bit is the sign, inverted. No state comes before it then.
    pub has_sign: bool,
    /// Whether it has the lowest bit beyond the range. It then gives all of a saturated result.
    pub saturates: bool,
    /// Whether the next digit needs its state.
    pub passes_state: bool,
}

/// Those of a program, each once.
#[derive(Default)]
pub struct Tables {
    pub all: Vec<Table>,
    numbers: HashMap<Table, usize>,
}

impl<T> Row<T> {
    pub fn cells(self) -> [T; 4] {
        [self.digit, self.output, self.state_before, self.state_after]
    }

    pub fn map<U>(self, change: impl FnMut(T) -> U) -> Row<U> {
        let [digit, output, state_before, state_after] = self.cells().map(change);
        Row {
            digit,
            output,
            state_before,
            state_after,
        }
    }
}

impl Tables {
    pub fn number(&mut self, table: Table) -> usize {
        *self.numbers.entry(table).or_insert_with(|| {
            self.all.push(table);
            self.all.len() - 1
        })
    }
}

impl Table {
    /// How many values its digit can take.
    pub fn digits(self) -> usize {
        match self {
            Self::Range(width) | Self::Clamp(ClampDigit { width, .. }) => 1 << width,
            Self::Odds => (1 << GAP_BITS) + 1,
            Self::Secret { entries, .. } => entries,
        }
    }

    /// Row `state_before · digits + digit` is that of these two.
    pub fn rows(self) -> usize {
        match self.bits().state_before {
            0 => self.digits(),
            _ => self.digits() * state::COUNT,
        }
    }

    /// The bits of each cell. One of no bits is 0 in every row, and is not committed.
    pub fn bits(self) -> Row<u32> {
        let digit = bits_for(self.digits()) as u32;
        let stateless = |output| Row {
            digit,
            output,
            ..Row::default()
        };
        match self {
            Self::Range(_) => stateless(0),
            Self::Odds => stateless(ODDS_BITS + 1),
            Self::Secret { bits, .. } => stateless(bits + 1),
            Self::Clamp(own) => Row {
                digit,
                output: own.kept + u32::from(own.saturates),
                state_before: if own.has_sign { 0 } else { state::BITS },
                state_after: if own.passes_state { state::BITS } else { 0 },
            },
        }
    }

    /// A secret table takes its output from `entries`, and gives 0 without them.
    #[inline]
    pub fn row(self, digit: u16, state_before: u16, entries: &[i32]) -> Row {
        let output = match self {
            Self::Range(_) => 0,
            Self::Clamp(own) => return own.row(digit, state_before),
            Self::Odds => ODDS[usize::from(digit).min(ODDS.len() - 1)] as u16,
            Self::Secret { .. } => entries
                .get(usize::from(digit))
                .map_or(0, |&entry| entry as u16),
        };
        Row {
            digit,
            output,
            ..Row::default()
        }
    }
}

impl ClampDigit {
    /// It is arithmetic on flags, since a branch would follow the witness.
    #[inline]
    fn row(self, digit: u16, state_before: u16) -> Row {
        let mut beyond = digit >> (self.dropped + self.kept);
        let mut state = state_before;
        if self.has_sign {
            let sign = self.width - self.dropped - self.kept - 1;
            state = state::NEGATIVE + (beyond >> sign);
            beyond &= (1 << sign) - 1;
        }
        state += u16::from(state == state::INSIDE) & u16::from(beyond != 0);
        let kept = (digit >> self.dropped) & ((1 << self.kept) - 1);
        let saturated = u16::from(self.saturates) << self.kept;
        Row {
            digit,
            output: u16::from(state == state::INSIDE) * kept
                + u16::from(state == state::ABOVE) * saturated,
            state_before,
            state_after: u16::from(self.passes_state) * state,
        }
    }
}
