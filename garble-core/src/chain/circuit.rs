//! The two parties' gates as one graph, with constants folded, and arithmetic within one party.
//!
//! Messages are numbered from 1, and the client sends the odd ones. A gate's *flight* is the first
//! message that its owner could put its value in, so the round trips follow from the data flow.

use std::collections::HashMap;
use std::ops::Not;

use super::Side;
use super::product::Transfer;

/// A public constant, or the value of a gate, which only its owner knows. Either may be inverted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Bit(u32);

impl Bit {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(1);

    /// Its place in [`Circuit::nodes`]. That of a constant is 0.
    pub fn node(self) -> usize {
        self.0 as usize >> 1
    }

    pub fn is_constant(self) -> bool {
        self.node() == 0
    }

    /// [`Bit::ONE`] if it inverts its gate.
    pub fn inversion(self) -> Self {
        Self(self.0 & 1)
    }

    pub fn upright(self) -> Self {
        Self(self.0 & !1)
    }
}

impl Not for Bit {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

/// Bits of one party, lowest first. Arithmetic wraps at the length of the first operand.
pub(super) type Number = Vec<Bit>;

/// Which string of a transfer a pad is cut from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PadOf {
    /// The one that the receiver has.
    Chosen,
    Zero,
    One,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Gate {
    Zero,
    /// A bit of the owner's share of an operand.
    Share {
        operand: u8,
        place: u8,
    },
    /// A bit of the server's table.
    Entry {
        index: u16,
        place: u8,
    },
    /// The random choice of a transfer.
    Choice {
        transfer: u32,
    },
    /// The pad of a row.
    Pad {
        row: u32,
        of: PadOf,
    },
    Xor(Bit, Bit),
    And(Bit, Bit),
    /// A bit that the other party sends.
    Received(Bit),
}

impl Gate {
    pub fn inputs(self) -> impl Iterator<Item = Bit> {
        let inputs = match self {
            Self::Xor(left, right) | Self::And(left, right) => [Some(left), Some(right)],
            Self::Received(sent) => [Some(sent), None],
            _ => [None, None],
        };
        inputs.into_iter().flatten()
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    pub gate: Gate,
    pub flight: u32,
}

impl Node {
    pub fn owner(self) -> Side {
        if self.flight % 2 == 1 {
            Side::Client
        } else {
            Side::Server
        }
    }
}

pub(super) struct Circuit {
    /// Each after its inputs.
    pub nodes: Vec<Node>,
    /// The receiver of each transfer.
    pub receivers: Vec<Side>,
    /// The transfer that pads each bit of a row.
    pub rows: Vec<u32>,
    /// The transfer of each node that has one, so that no bit is masked twice.
    pub transfers: HashMap<usize, Transfer>,
}

impl Circuit {
    pub fn new() -> Self {
        let zero = Node {
            gate: Gate::Zero,
            flight: 0,
        };
        Self {
            nodes: vec![zero],
            receivers: Vec::new(),
            rows: Vec::new(),
            transfers: HashMap::new(),
        }
    }

    pub fn push(&mut self, gate: Gate, flight: u32) -> Bit {
        self.nodes.push(Node { gate, flight });
        Bit(2 * (self.nodes.len() as u32 - 1))
    }

    pub fn flight(&self, bit: Bit) -> u32 {
        self.nodes[bit.node()].flight
    }

    /// The low `width` bits of a party's share of an `operand`.
    pub fn share(&mut self, side: Side, operand: u8, width: usize) -> Number {
        (0..width as u8)
            .map(|place| self.push(Gate::Share { operand, place }, first_flight(side)))
            .collect()
    }

    /// The low `width` bits of an entry of the server's table.
    pub fn entry(&mut self, index: u16, width: usize) -> Number {
        (0..width as u8)
            .map(|place| self.push(Gate::Entry { index, place }, first_flight(Side::Server)))
            .collect()
    }

    fn join(&mut self, gate: Gate, left: Bit, right: Bit) -> Bit {
        let owner = |bit: Bit| self.nodes[bit.node()].owner();
        assert_eq!(owner(left), owner(right), "a gate has one owner");
        self.push(gate, self.flight(left).max(self.flight(right)))
    }

    pub fn xor(&mut self, left: Bit, right: Bit) -> Bit {
        if left.is_constant() || right.is_constant() || left.node() == right.node() {
            // Node 0 is the constant, so the nodes' numbers combine by XOR as the inversions do.
            return Bit(left.0 ^ right.0);
        }
        let upright = self.join(Gate::Xor(left.upright(), right.upright()), left, right);
        if left.inversion() == right.inversion() {
            upright
        } else {
            !upright
        }
    }

    pub fn and(&mut self, left: Bit, right: Bit) -> Bit {
        if left == Bit::ZERO || right == Bit::ZERO || left == !right {
            Bit::ZERO
        } else if left == Bit::ONE || left == right {
            right
        } else if right == Bit::ONE {
            left
        } else {
            self.join(Gate::And(left, right), left, right)
        }
    }

    pub fn xor_each(&mut self, left: &[Bit], right: &[Bit]) -> Number {
        left.iter()
            .zip(right)
            .map(|(&left, &right)| self.xor(left, right))
            .collect()
    }

    /// `number`, or zero unless `bit` is set.
    pub fn times(&mut self, bit: Bit, number: &[Bit]) -> Number {
        number.iter().map(|&own| self.and(bit, own)).collect()
    }

    /// `set` if `bit` is set, and otherwise `clear`.
    pub fn select(&mut self, bit: Bit, clear: &[Bit], set: &[Bit]) -> Number {
        let difference = self.xor_each(clear, set);
        let change = self.times(bit, &difference);
        self.xor_each(clear, &change)
    }

    /// `left + right + carry`. The bits that `right` lacks are 0.
    pub fn add_with_carry(&mut self, left: &[Bit], right: &[Bit], mut carry: Bit) -> Number {
        let mut sum = Number::new();
        for (&left, right) in left.iter().zip(resized(right, left.len())) {
            let odd = self.xor(left, right);
            sum.push(self.xor(odd, carry));
            let made = self.and(left, right);
            let passed = self.and(odd, carry);
            carry = self.xor(made, passed);
        }
        sum
    }

    pub fn add(&mut self, left: &[Bit], right: &[Bit]) -> Number {
        self.add_with_carry(left, right, Bit::ZERO)
    }

    pub fn subtract(&mut self, left: &[Bit], right: &[Bit]) -> Number {
        self.add_with_carry(left, &inverted(&resized(right, left.len())), Bit::ONE)
    }

    /// `−number` if `bit` is set, and otherwise `number`.
    pub fn negate_if(&mut self, bit: Bit, number: &[Bit]) -> Number {
        let flipped = self.xor_each(number, &vec![bit; number.len()]);
        self.add_with_carry(&flipped, &[], bit)
    }

    /// The wrapping product of two numbers of one party.
    pub fn multiply(&mut self, left: &[Bit], right: &[Bit]) -> Number {
        let mut product = vec![Bit::ZERO; left.len()];
        for (place, &bit) in right.iter().enumerate() {
            let term = self.times(bit, left);
            product = self.add(&product, &shifted(&term, place));
        }
        product
    }

    /// The reflected Gray code of `number`.
    pub fn gray(&mut self, number: &[Bit]) -> Number {
        self.xor_each(number, &resized(&number[1..], number.len()))
    }
}

/// The first message of a party.
pub(super) fn first_flight(side: Side) -> u32 {
    match side {
        Side::Client => 1,
        Side::Server => 2,
    }
}

/// `number`, cut or filled with zeros to `width` bits.
pub(super) fn resized(number: &[Bit], width: usize) -> Number {
    let mut resized = number.to_vec();
    resized.resize(width, Bit::ZERO);
    resized
}

/// `number · 2^places`, which is longer by as many bits.
pub(super) fn shifted(number: &[Bit], places: usize) -> Number {
    [&vec![Bit::ZERO; places], number].concat()
}

pub(super) fn inverted(number: &[Bit]) -> Number {
    number.iter().map(|&bit| !bit).collect()
}
