//! The functions that chains compute, each written once for both parties and the cost counter.
//!
//! Each party runs a formula on its own share, and [`Side::pick`] keeps the half that is its own.

use super::automaton::Automaton;
use super::words::Words;

/// One party's view of a tile of activations. Transfer `i` carries bit `i` of the client's share.
///
/// A result is this party's share: of a bit by XOR, and of a number by addition.
pub(super) trait Side {
    /// `client` for the evaluator, and `server` for the garbler.
    fn pick(&self, client: Words, server: Words) -> Words;

    /// The last state of an automaton.
    fn chain(&mut self, automaton: &Automaton, share: Words) -> Words;

    /// Bit `transfer` of the client's share, times the server's `value << shift`.
    fn product(&mut self, transfer: u32, share: Words, value: Words, shift: u32) -> Words;

    /// The same for a `bit` that the client has only now learnt. It takes a random transfer of its
    /// own, and the server's share is complete once the client has sent a correction.
    fn late_product(&mut self, bit: Words, value: Words, shift: u32) -> Words;

    /// The server's table at the sum of the shares' low `bits`.
    fn look_up(&mut self, share: Words, bits: u32) -> Words;
}

#[derive(Clone, Debug)]
pub(super) enum Function {
    Clamp {
        low: u32,
        value: u32,
        top: u32,
        carry: Automaton,
        inside: Automaton,
        top_carry: Automaton,
    },
    Relu {
        value: u32,
        carry: Automaton,
    },
    Table {
        index: u32,
    },
}

/// `1 − 2·bit`. A bit shared as `k ⊕ m` equals `m + k·flip(m)`.
#[inline(always)]
fn flip(bit: Words) -> Words {
    Words::ONE - (bit << 1)
}

impl Function {
    /// Bits of a share that the function reads.
    pub fn input_bits(&self) -> u32 {
        match *self {
            Function::Clamp {
                low, value, top, ..
            } => low + value + top,
            Function::Relu { value, .. } => value + 1,
            Function::Table { index } => index,
        }
    }

    #[inline(always)]
    pub fn run(&self, side: &mut impl Side, share: Words) -> Words {
        let sign = (share >> (self.input_bits() - 1)).low(1);
        match *self {
            // x = keep·(a + b − 2^n + c) + z·2^n, where a and b are the shares' value bits, c is the
            // low bits' carry, keep says that the upper bits sum to within 0..2^n, and z that the
            // top bits alone sum to zero or more.
            Function::Clamp {
                low,
                value,
                ref carry,
                ref inside,
                ref top_carry,
                ..
            } => {
                let c = side.chain(carry, share);
                let keep = side.chain(inside, share);
                let z = side.chain(top_carry, share) ^ sign ^ side.pick(Words::ZERO, Words::ONE);
                let known = (share >> low).low(value) - (Words::ONE << value) + c;
                keep_sum(side, keep, share, low..low + value, known)
                    + side.pick(Words::ZERO, z << value)
                    + side.late_product(z, flip(z), value)
                    + side.late_product(c, keep * flip(c), 0)
                    + side.late_product(keep & c, flip(keep) * flip(c), 0)
            }
            // x = keep·(a + b − 2^n·(s ⊕ t)), where s and t are the shares' sign bits: if the sum is
            // not negative, that is the carry out of the value bits.
            Function::Relu { value, ref carry } => {
                let keep = side.chain(carry, share) ^ sign ^ side.pick(Words::ZERO, Words::ONE);
                keep_sum(
                    side,
                    keep,
                    share,
                    0..value,
                    share.low(value) - (sign << value),
                ) + side.product(value, share, -keep * flip(sign), value)
                    + side.late_product(keep & sign, -flip(keep) * flip(sign), value)
            }
            Function::Table { index } => side.look_up(share, index),
        }
    }
}

/// `keep·(a + known)`, where `a` is these `bits` of the client's share and `known` is the server's.
#[inline(always)]
fn keep_sum(
    side: &mut impl Side,
    keep: Words,
    share: Words,
    bits: std::ops::Range<u32>,
    known: Words,
) -> Words {
    let mut masked = Words::ZERO;
    for transfer in bits.clone() {
        masked = masked + side.product(transfer, share, keep, transfer - bits.start);
    }
    let own = (share >> bits.start).low(bits.len() as u32);
    side.pick(keep * own + flip(keep) * masked, keep * known + masked)
        + side.late_product(keep, flip(keep) * known - (masked << 1), 0)
}

/// Counts what one activation takes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Count {
    /// Bits in a share of the result.
    pub ring: u32,
    /// Bits that the garbler sends.
    pub bits: u32,
    pub late_products: u32,
}

impl Side for Count {
    fn pick(&self, client: Words, _: Words) -> Words {
        client
    }

    fn chain(&mut self, automaton: &Automaton, share: Words) -> Words {
        self.bits += automaton.bits();
        share
    }

    fn product(&mut self, _: u32, share: Words, _: Words, shift: u32) -> Words {
        self.bits += self.ring.saturating_sub(shift);
        share
    }

    fn late_product(&mut self, bit: Words, value: Words, shift: u32) -> Words {
        self.late_products += 1;
        self.product(0, bit, value, shift)
    }

    fn look_up(&mut self, share: Words, bits: u32) -> Words {
        self.bits += ((1 << bits) - 1) * self.ring;
        share
    }
}
