//! The client's side of a tile: it holds one key of every transfer, and reads the rows.
//!
//! It reads every row and keeps its own by masking, so no branch or address depends on a share or
//! on what the rows hold.

use super::automaton::{Automaton, DIGIT_BITS};
use super::function::Side;
use super::pads::Pads;
use super::words::{BitReader, Words, read_word};

pub(super) struct Evaluator<'a> {
    pub pads: &'a mut Pads<1>,
    pub bytes: &'a [u8],
    pub rows: BitReader,
    pub lanes: usize,
    pub ring: u32,
    pub next_late: u32,
    /// For each late product, its transfer's random choice; afterwards, the correction to it.
    pub late_choices: std::slice::IterMut<'a, Words>,
    /// Scratch: each colour's row, opened for the client's own digit.
    pub opened: &'a mut Vec<Words>,
}

impl Evaluator<'_> {
    #[inline(always)]
    fn row(&mut self, length: u32) -> Words {
        self.rows.take(
            length,
            #[inline(always)]
            || read_word(&mut self.bytes, self.lanes),
        )
    }

    #[inline(always)]
    fn open_product(&mut self, transfer: u32, choice: Words, shift: u32) -> Words {
        let length = self.ring.saturating_sub(shift);
        let [pad] = self.pads.take(transfer, length);
        (pad + (self.row(length) & -choice)) << shift
    }

    /// Reads a row for each digit but 0, and takes the pad off that of the client's digit.
    #[inline(always)]
    fn open(&mut self, share: Words, first: u32, length: u32, pads: &mut [Words]) -> Words {
        self.pads.take_digit(first, length, pads);
        let own = (share >> first).low(pads.len().ilog2());
        let mut opened = pads[0] & own.is(0);
        for (&pad, digit) in pads.iter().zip(0..).skip(1) {
            opened = opened | (pad ^ self.row(length)) & own.is(digit);
        }
        opened
    }
}

impl Side for Evaluator<'_> {
    #[inline(always)]
    fn pick(&self, client: Words, _: Words) -> Words {
        client
    }

    #[inline(always)]
    fn chain(&mut self, automaton: &Automaton, share: Words) -> Words {
        let mut pads = [Words::ZERO; 1 << DIGIT_BITS];
        self.opened.clear();
        for level in &automaton.levels {
            for _ in 0..1 << level.width {
                let row = self.open(
                    share,
                    level.first,
                    level.length,
                    &mut pads[..1 << level.size],
                );
                self.opened.push(row);
            }
        }
        let (mut label, mut end) = (self.row(automaton.first_length()), self.opened.len());
        for level in automaton.levels.iter().rev() {
            let (start, colour) = (end - (1 << level.width), label.low(level.width));
            label = label >> level.width;
            for (&row, index) in self.opened[start..end].iter().zip(0..) {
                label = label ^ row & colour.is(index);
            }
            end = start;
        }
        label
    }

    #[inline(always)]
    fn product(&mut self, transfer: u32, share: Words, _: Words, shift: u32) -> Words {
        self.open_product(transfer, (share >> transfer).low(1), shift)
    }

    #[inline(always)]
    fn late_product(&mut self, bit: Words, _: Words, shift: u32) -> Words {
        let choice = self
            .late_choices
            .next()
            .expect("each late product has a transfer");
        let share = self.open_product(self.next_late, *choice, shift);
        self.next_late += 1;
        *choice = *choice ^ bit;
        share.select(*choice, -share)
    }

    #[inline(always)]
    fn look_up(&mut self, share: Words, bits: u32) -> Words {
        self.open(share, 0, self.ring, &mut vec![Words::ZERO; 1 << bits])
    }
}
